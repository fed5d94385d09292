/* Joining a page, and reading its time. */
#include "page.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/timerfd.h>

/* Added to a clock's id, it asks for the real time. The harness's code runs on the runtime's threads too. */
#define REAL 1000

struct page *page;
PER_THREAD int keeps_real_time;
static int64_t origin;

/* A process that has been reading the real clock gives its own origin, so that its time does not go back. */
int agentcontracts_join(int64_t own_origin) {
  const char *path = getenv("AGENTCONTRACTS_CLOCK");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return 0;
  struct page *shared = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return 0;
  origin = own_origin ?: shared->origin;
  remember_variables();
  listen_for_the_bell();
  page = shared;
  take_over_the_alarm();
  return 1;
}

__attribute__((constructor)) static void join_at_the_start(void) { agentcontracts_join(0); }

/* Sets whether the calling thread is the harness's, and returns what it was. */
int agentcontracts_keep_real_time(int does) {
  int did = keeps_real_time;
  keeps_real_time = does;
  return did;
}

int is_followed(clockid_t clock) {
  return FOLLOWS && clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

static int is_wall(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
}

/* Some calls do not say which clock a time is of. But only the wall clock has counted thirty years. */
clockid_t clock_of(const struct timespec *t) { return t->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC; }

int64_t real_now(clockid_t clock) {
  struct timespec t = {0};
  NEXT(clock_gettime)(clock, &t);
  return from_timespec(&t);
}

/* Each reading is later than the last, in any process. Programs order their records by the clock, and some
 * watch it in a loop until it has moved. */
static int64_t read_on(_Atomic int64_t *last) {
  raise_to(last, page->now - MICROSECOND);
  return *last += MICROSECOND;
}

static int64_t reading(clockid_t clock) {
  return is_wall(clock) ? page->date + read_on(&page->last_wall) : origin + read_on(&page->last_monotonic);
}

static int64_t latest(void) {
  int64_t now = page->now, last = page->last_monotonic;
  return now > last ? now : last;
}

/* Deadlines */

int64_t after(int64_t span) { return latest() + span; }

int64_t at(clockid_t clock, const struct timespec *t) { return from_timespec(t) - (is_wall(clock) ? page->date : origin); }

int64_t left(int64_t deadline) {
  int64_t span = deadline - latest();
  return span > 0 ? span : 0;
}

/* libc's clocks */

int clock_gettime(clockid_t clock, struct timespec *t) {
  if (clock >= REAL) return NEXT(clock_gettime)(clock - REAL, t);
  int result = NEXT(clock_gettime)(clock, t);
  if (result == 0 && is_followed(clock)) *t = to_timespec(reading(clock));
  return result;
}

int gettimeofday(struct timeval *restrict t, void *restrict zone) {
  int result = NEXT(gettimeofday)(t, zone);
  struct timeval *volatile given = t; /* glibc declares that it is never null, but accepts that */
  if (given && FOLLOWS) {
    int64_t n = reading(CLOCK_REALTIME);
    *given = (struct timeval){n / SECOND, n % SECOND / MICROSECOND};
  }
  return result;
}

time_t time(time_t *t) {
  time_t seconds = (FOLLOWS ? reading(CLOCK_REALTIME) : real_now(CLOCK_REALTIME)) / SECOND;
  if (t) *t = seconds;
  return seconds;
}

int timespec_get(struct timespec *t, int base) {
  if (base != TIME_UTC) return NEXT(timespec_get)(t, base);
  return clock_gettime(CLOCK_REALTIME, t) == 0 ? base : 0;
}

/* Rust's standard library, libuv and Bun make some calls through this function. */
long syscall(long number, ...) {
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) a[i] = va_arg(arguments, long);
  va_end(arguments);
  if (!FOLLOWS) return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  if (number == SYS_clock_gettime) return clock_gettime(a[0], (void *)a[1]);
  if (number == SYS_timerfd_settime) return timerfd_settime(a[0], a[1], (void *)a[2], (void *)a[3]);
  if (number == SYS_utimensat) note_given((void *)a[2]);
  long result = timed_system_call(number, a);
  return number == SYS_statx ? dated_statx(result, (void *)a[4]) : result;
}
