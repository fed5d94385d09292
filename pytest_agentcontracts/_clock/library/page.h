/* The clock of a scenario, as its native code and its child processes see it. It is loaded by LD_PRELOAD.
 *
 * Every clock of libc shows the time that stands in a page of memory, which is shared with the harness. That
 * time stands still until the harness moves it. A timed wait publishes its deadline in the page, and then
 * sleeps as if it had none. When every thread of the scenario sleeps, the harness moves the time to the
 * earliest deadline, and sends a signal, the bell, to the threads that are then due.
 *
 * Until a process has joined a page, and in the harness's own threads, each function does what libc's does.
 * ../page.py is the other side, and has the same layout. Times are nanoseconds since the scenario began.
 */
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define MILLISECOND INT64_C(1000000)
#define MICROSECOND INT64_C(1000)
#define FOR_EVER (4000000000 * SECOND)
#define BELL (SIGRTMAX - 3)

#define SLOTS 1024
#define JUMPS 32768
#define GIVEN_STAMPS 4096
#define PEERS 256
#define PORTS 65536

struct page {
  _Atomic int64_t now;
  int64_t origin, date;                      /* what the monotonic and the wall clock showed at time zero */
  _Atomic int64_t last_monotonic, last_wall; /* the latest readings: no two are equal */
  _Atomic int64_t slots_used, jumps_used, given_used, peers_used;
  int64_t began;                /* the real date at time zero */
  _Atomic int64_t newest_stamp; /* of any file that has been looked at */
  int64_t spare[5];
  struct slot { /* one timed wait */
    _Atomic int64_t thread, deadline, span;
  } slots[SLOTS];
  struct jump { /* from this real date on, the time was that */
    int64_t real, now;
  } jumps[JUMPS];
  int64_t given[GIVEN_STAMPS]; /* the dates that programs have put on files themselves */
  struct peer {                /* a connection to a server that is no part of the scenario */
    _Atomic int64_t process, file, inode, address, moves, is_owed;
    char request[24];
  } peers[PEERS];
  char listening[2 * PORTS]; /* by address: whether the scenario itself listens there */
  int32_t calling[PORTS];    /* by port: the process that the library has last seen connect from it */
};

#define HIDDEN __attribute__((visibility("hidden")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

extern HIDDEN struct page *page;
extern HIDDEN PER_THREAD int keeps_real_time;
#define FOLLOWS (page && !keeps_real_time)

/* libc's own function of that name. */
#define NEXT(name) \
  ({ \
    static __typeof__(name) *found; \
    found ? found : (found = dlsym(RTLD_NEXT, #name)); \
  })

/* The same for a function of which older machines also keep an obsolete version. */
#define NEXT_OF(version, name) \
  ({ \
    static __typeof__(name) *newest; \
    newest ? newest : (newest = dlvsym(RTLD_NEXT, #name, version) ?: NEXT(name)); \
  })

static inline int64_t from_timespec(const struct timespec *t) {
  return t->tv_sec >= FOR_EVER / SECOND ? FOR_EVER : t->tv_sec * SECOND + t->tv_nsec;
}

static inline struct timespec to_timespec(int64_t n) { return (struct timespec){n / SECOND, n % SECOND}; }

static inline int is_valid(const struct timespec *t) {
  return t && t->tv_sec >= 0 && t->tv_nsec >= 0 && t->tv_nsec < SECOND;
}

static inline void raise_to(_Atomic int64_t *word, int64_t least) {
  for (int64_t old = *word; old < least && !atomic_compare_exchange_weak(word, &old, least);) {
  }
}

/* Takes a word that is zero. */
static inline int take(_Atomic int64_t *word, int64_t value) {
  return atomic_compare_exchange_strong(word, &(int64_t){0}, value);
}

/* clocks.c */
HIDDEN int is_followed(clockid_t clock);
HIDDEN int64_t real_now(clockid_t clock);
HIDDEN int64_t after(int64_t span);
HIDDEN int64_t at(clockid_t clock, const struct timespec *t);
HIDDEN int64_t left(int64_t deadline);
HIDDEN clockid_t clock_of(const struct timespec *t);

/* Each part's share of joining a page, and of the calls that are made through syscall(). */
HIDDEN void listen_for_the_bell(void);
HIDDEN void take_over_the_alarm(void);
HIDDEN void remember_variables(void);
HIDDEN long timed_system_call(long number, long a[6]);
HIDDEN int dated_statx(int result, struct statx *found);
HIDDEN void note_given(const struct timespec times[2]);
