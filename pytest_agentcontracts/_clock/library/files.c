/* The times of files. ../file_times.py explains the translation, and makes it where this library is not. */
#include "page.h"

#include <fcntl.h>
#include <sys/time.h>
#include <utime.h>

static int is_given(int64_t stamp) {
  for (int64_t i = 0; i < page->given_used && i < GIVEN_STAMPS; i++)
    if (page->given[i] == stamp) return 1;
  return 0;
}

static int64_t translated(int64_t stamp) {
  if (stamp < page->began || is_given(stamp) || stamp > real_now(CLOCK_REALTIME) + SECOND) return stamp;
  raise_to(&page->newest_stamp, stamp);
  struct jump *jump = page->jumps;
  for (int64_t count = page->jumps_used; count > 1; count -= count / 2)
    if (jump[count / 2].real <= stamp) jump += count / 2;
  return page->date + jump->now + (stamp - jump->real) / 1000;
}

#define TRANSLATE(t) \
  if (t.tv_sec > 0 && t.tv_sec < FOR_EVER / SECOND) { \
    int64_t date = translated(t.tv_sec * SECOND + t.tv_nsec); \
    t.tv_sec = date / SECOND, t.tv_nsec = date % SECOND; \
  }

static int dated(int result, struct stat *found) {
  if (result != 0 || !FOLLOWS) return result;
  TRANSLATE(found->st_atim) TRANSLATE(found->st_mtim) TRANSLATE(found->st_ctim)
  return result;
}

int dated_statx(int result, struct statx *found) {
  if (result != 0 || !FOLLOWS) return result;
  TRANSLATE(found->stx_atime) TRANSLATE(found->stx_mtime) TRANSLATE(found->stx_ctime) TRANSLATE(found->stx_btime)
  return result;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
  return dated_statx(NEXT(statx)(folder, path, flags, mask, found), found);
}

/* On a 64-bit machine each of these has four names. Programs built before glibc 2.33 use those with an x. */
#define STAT(name, old_name, call, ...) \
  int own_##name(__VA_ARGS__) __asm__(#name); \
  int own_##name(__VA_ARGS__) { return dated(call, found); } \
  int own_##name##64(__VA_ARGS__) __asm__(#name "64") __attribute__((alias(#name))); \
  int own##old_name(int version, __VA_ARGS__) __asm__(#old_name); \
  int own##old_name(int version, __VA_ARGS__) { return (void)version, dated(call, found); } \
  int own##old_name##64(int version, __VA_ARGS__) __asm__(#old_name "64") __attribute__((alias(#old_name)));

#define STAT_AT(folder, flags) NEXT(syscall)(SYS_newfstatat, (long)(folder), path, found, (long)(flags))

STAT(stat, __xstat, STAT_AT(AT_FDCWD, 0), const char *path, struct stat *found)
STAT(lstat, __lxstat, STAT_AT(AT_FDCWD, AT_SYMLINK_NOFOLLOW), const char *path, struct stat *found)
STAT(fstatat, __fxstatat, STAT_AT(folder, flags), int folder, const char *path, struct stat *found, int flags)
STAT(fstat, __fxstat, NEXT(syscall)(SYS_fstat, (long)file, found), int file, struct stat *found)

/* A date that a program gives is by the page's clock already. */
void note_given(const struct timespec times[2]) {
  for (int i = 0; FOLLOWS && times && i < 2; i++) {
    int64_t stamp = is_valid(&times[i]) ? from_timespec(&times[i]) : 0;
    if (stamp >= page->began && !is_given(stamp)) page->given[page->given_used++ % GIVEN_STAMPS] = stamp;
  }
}

static void note_given_microseconds(const struct timeval t[2]) {
  if (t) note_given((struct timespec[]){{t[0].tv_sec, t[0].tv_usec * MICROSECOND}, {t[1].tv_sec, t[1].tv_usec * MICROSECOND}});
}

int utimensat(int folder, const char *path, const struct timespec times[2], int flags) {
  return note_given(times), NEXT(utimensat)(folder, path, times, flags);
}

int futimens(int file, const struct timespec times[2]) { return note_given(times), NEXT(futimens)(file, times); }

int utimes(const char *path, const struct timeval times[2]) { return note_given_microseconds(times), NEXT(utimes)(path, times); }

int futimes(int file, const struct timeval times[2]) { return note_given_microseconds(times), NEXT(futimes)(file, times); }

int utime(const char *path, const struct utimbuf *times) {
  if (times) note_given((struct timespec[]){{times->actime, 0}, {times->modtime, 0}});
  return NEXT(utime)(path, times);
}
