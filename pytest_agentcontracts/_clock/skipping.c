/* The skipping clock, as one process of a foreign program sees it. It is loaded by LD_PRELOAD.
 *
 * Every clock shows real time plus an offset, which lives in a page that is shared with the harness. Every
 * timed wait publishes its deadline in that page. While the whole program sleeps, the harness raises the
 * offset to the earliest deadline, and signals the threads that are then due. preload.py is the other side.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 1023
#define SECOND INT64_C(1000000000)
#define MILLISECOND INT64_C(1000000)
#define FOR_EVER (4000000000 * SECOND)
#define BELL (SIGRTMAX - 3)

/* Deadlines are in nanoseconds of the shifted monotonic clock. No slot from `used` on has ever been taken. */
struct page {
  _Atomic int64_t offset, used;
  struct slot {
    _Atomic int64_t thread, deadline, span;
  } slots[SLOTS];
};

static struct page unshared, *page = &unshared;

#define NEXT(name) \
  ({ \
    static __typeof__(name) *found; \
    found ? found : (found = dlsym(RTLD_NEXT, #name)); \
  })

/* Time */

static int64_t from_timespec(const struct timespec *t) {
  return t->tv_sec >= FOR_EVER / SECOND ? FOR_EVER : t->tv_sec * SECOND + t->tv_nsec;
}

static struct timespec to_timespec(int64_t n) { return (struct timespec){n / SECOND, n % SECOND}; }

static int is_valid(const struct timespec *t) {
  return t && t->tv_sec >= 0 && t->tv_nsec >= 0 && t->tv_nsec < SECOND;
}

static int is_shifted(clockid_t clock) {
  return clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

static int64_t real_now(clockid_t clock) {
  struct timespec t = {0};
  NEXT(clock_gettime)(clock, &t);
  return from_timespec(&t);
}

static int64_t now(clockid_t clock) { return real_now(clock) + page->offset; }

int clock_gettime(clockid_t clock, struct timespec *t) {
  int result = NEXT(clock_gettime)(clock, t);
  if (result == 0 && is_shifted(clock)) *t = to_timespec(from_timespec(t) + page->offset);
  return result;
}

int gettimeofday(struct timeval *restrict t, void *restrict zone) {
  int result = NEXT(gettimeofday)(t, zone);
  struct timeval *volatile given = t; /* glibc declares that it is never null, but accepts that */
  int64_t n = now(CLOCK_REALTIME);
  if (given) *given = (struct timeval){n / SECOND, n % SECOND / 1000};
  return result;
}

time_t time(time_t *t) {
  time_t seconds = now(CLOCK_REALTIME) / SECOND;
  if (t) *t = seconds;
  return seconds;
}

/* Waits */

/* The real timeout of the calling thread's wait, and whether the bell has rung since that was set. */
static __thread __attribute__((tls_model("initial-exec"))) struct timespec timeout;
static __thread __attribute__((tls_model("initial-exec"))) volatile sig_atomic_t has_rung;

/* glibc goes back to sleep on a condition variable after a signal. It then reads the timeout again. */
static void ring(int number) {
  (void)number;
  has_rung = 1;
  timeout = (struct timespec){0};
}

__attribute__((constructor)) static void attach(void) {
  const char *path = getenv("AGENTCONTRACTS_CLOCK");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return;
  void *shared = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return;
  sigaction(BELL, &(struct sigaction){.sa_handler = ring, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
  page = shared;
}

struct wait {
  int64_t deadline;
  struct slot *slot;
};

static struct wait begin(int64_t span) {
  struct wait wait = {now(CLOCK_MONOTONIC) + span, NULL};
  if (span <= 0 || page == &unshared) return wait;
  sigset_t bell; /* many runtimes start their threads with every signal blocked */
  sigemptyset(&bell);
  sigaddset(&bell, BELL);
  pthread_sigmask(SIG_UNBLOCK, &bell, NULL);
  int64_t thread = gettid();
  for (int64_t i = 0; i < SLOTS && !wait.slot; i++) {
    int64_t vacant = 0, used = page->used;
    if (!__atomic_compare_exchange_n(&page->slots[i].thread, &vacant, thread, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      continue;
    wait.slot = &page->slots[i];
    wait.slot->deadline = wait.deadline;
    wait.slot->span = span;
    while (used <= i && !__atomic_compare_exchange_n(&page->used, &used, i + 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    }
  }
  return wait;
}

static int64_t left(const struct wait *wait) {
  int64_t span = wait->deadline - now(CLOCK_MONOTONIC);
  return span > 0 ? span : 0;
}

/* The timeout for one try, in the three forms that calls take. A bell that rings just before the thread
 * sleeps may be lost, so the harness rings until the slot is free. */
static struct timespec *relative(const struct wait *wait) {
  has_rung = 0;
  timeout = to_timespec(left(wait));
  return &timeout;
}

static struct timespec *absolute(const struct wait *wait, clockid_t clock) {
  has_rung = 0;
  timeout = to_timespec(real_now(clock) + left(wait));
  return &timeout;
}

static int milliseconds(const struct wait *wait) {
  has_rung = 0;
  return (left(wait) + MILLISECOND - 1) / MILLISECOND;
}

/* Makes `call` until it has a result, one of the program's own signals interrupts it, or `span` has passed.
 * After the bell there is always one more try, so that a timeout is reported in the call's own way. */
#define WAIT(span, call, timed_out) \
  ({ \
    struct wait wait = begin(span); \
    long result; \
    do result = (call); \
    while ((result == -1 && errno == EINTR && has_rung) || ((timed_out) && left(&wait) > 0)); \
    if (wait.slot) wait.slot->thread = 0; \
    result; \
  })
#define POLL(span, call) WAIT(span, call, result == 0)
#define BLOCK(span, call) WAIT(span, call, result == -1 && errno == ETIMEDOUT)

static const sigset_t *without_bell(const sigset_t *mask, sigset_t *copy) {
  if (!mask) return NULL;
  *copy = *mask;
  sigdelset(copy, BELL);
  return copy;
}
#define AUDIBLE(mask) without_bell(mask, &(sigset_t){0})

int epoll_pwait(int file, struct epoll_event *events, int count, int ms, const sigset_t *mask) {
  if (ms <= 0) return NEXT(epoll_pwait)(file, events, count, ms, mask);
  return POLL(ms * MILLISECOND, NEXT(epoll_pwait)(file, events, count, milliseconds(&wait), AUDIBLE(mask)));
}

int epoll_wait(int file, struct epoll_event *events, int count, int ms) {
  return epoll_pwait(file, events, count, ms, NULL);
}

#ifdef SYS_epoll_pwait2
int epoll_pwait2(int file, struct epoll_event *events, int count, const struct timespec *t, const sigset_t *mask) {
  return syscall(SYS_epoll_pwait2, (long)file, events, (long)count, t, mask, (long)(_NSIG / 8));
}
#endif

int ppoll(struct pollfd *files, nfds_t count, const struct timespec *t, const sigset_t *mask) {
  if (!is_valid(t)) return NEXT(ppoll)(files, count, t, mask);
  return POLL(from_timespec(t), NEXT(ppoll)(files, count, relative(&wait), AUDIBLE(mask)));
}

int poll(struct pollfd *files, nfds_t count, int ms) {
  if (ms <= 0) return NEXT(poll)(files, count, ms);
  return POLL(ms * MILLISECOND, NEXT(poll)(files, count, milliseconds(&wait)));
}

/* A timeout empties the sets, so only an interrupted call, which leaves them alone, is made again. */
int pselect(int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *t, const sigset_t *mask) {
  if (!is_valid(t)) return NEXT(pselect)(count, in, out, other, t, mask);
  return WAIT(from_timespec(t), NEXT(pselect)(count, in, out, other, relative(&wait), AUDIBLE(mask)), 0);
}

int select(int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *t) {
  if (!t || t->tv_sec < 0 || t->tv_usec < 0) return NEXT(select)(count, in, out, other, t);
  struct timespec span = {t->tv_sec + t->tv_usec / 1000000, t->tv_usec % 1000000 * 1000};
  struct wait whole = {now(CLOCK_MONOTONIC) + from_timespec(&span), NULL};
  int result = pselect(count, in, out, other, &span, NULL);
  span = to_timespec(left(&whole));
  *t = (struct timeval){span.tv_sec, span.tv_nsec / 1000};
  return result;
}

int nanosleep(const struct timespec *t, struct timespec *rest) {
  if (!is_valid(t)) return NEXT(nanosleep)(t, rest);
  struct wait whole = {now(CLOCK_MONOTONIC) + from_timespec(t), NULL};
  int result = POLL(from_timespec(t), NEXT(nanosleep)(relative(&wait), NULL));
  if (result != 0 && rest) *rest = to_timespec(left(&whole));
  return result;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *t, struct timespec *rest) {
  if (!is_shifted(clock) || !is_valid(t)) return NEXT(clock_nanosleep)(clock, flags, t, rest);
  int64_t span = from_timespec(t) - (flags & TIMER_ABSTIME ? now(clock) : 0);
  struct timespec relative_span = to_timespec(span > 0 ? span : 0);
  return nanosleep(&relative_span, flags & TIMER_ABSTIME ? NULL : rest) == 0 ? 0 : errno;
}

int usleep(useconds_t microseconds) {
  struct timespec span = to_timespec(microseconds * INT64_C(1000));
  return nanosleep(&span, NULL);
}

unsigned sleep(unsigned seconds) {
  struct timespec span = {seconds, 0};
  return nanosleep(&span, &span) == 0 ? 0 : span.tv_sec;
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *t) {
  if (!is_valid(t)) return NEXT(sem_clockwait)(semaphore, clock, t);
  return BLOCK(from_timespec(t) - now(clock), NEXT(sem_clockwait)(semaphore, clock, absolute(&wait, clock)));
}

int sem_timedwait(sem_t *semaphore, const struct timespec *t) { return sem_clockwait(semaphore, CLOCK_REALTIME, t); }

/* One try only, since a notification between two would be missed. An early end is a spurious wake-up. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *t) {
  if (!is_valid(t)) return NEXT(pthread_cond_clockwait)(condition, mutex, clock, t);
  int64_t span = from_timespec(t) - now(clock);
  int result = WAIT(span, NEXT(pthread_cond_clockwait)(condition, mutex, clock, absolute(&wait, clock)), 0);
  return result == ETIMEDOUT && now(clock) < from_timespec(t) ? 0 : result;
}

/* Some calls do not say which clock a time is of. But only the real-time clock has counted thirty years. */
static clockid_t clock_of(const struct timespec *t) { return t->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC; }

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *t) {
  return pthread_cond_clockwait(condition, mutex, clock_of(t), t);
}

/* Timer files. The kernel would fire them by real time. So each is set to fire never, and a thread of ours,
 * which waits by the shifted clock, fires it when it is due. */

#define TIMER_FILES 1024
static struct {
  int64_t deadline, interval;
} timers[TIMER_FILES];
static pthread_mutex_t timers_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t timers_changed = PTHREAD_COND_INITIALIZER;
static pid_t timers_served_in;

static void fire(int file) {
  struct itimerspec set;
  int is_armed = NEXT(timerfd_gettime)(file, &set) == 0 && from_timespec(&set.it_value); /* and not closed */
  set = (struct itimerspec){to_timespec(timers[file].interval ? FOR_EVER : 0), to_timespec(1)};
  if (is_armed) NEXT(timerfd_settime)(file, 0, &set, NULL);
  timers[file].deadline = is_armed && timers[file].interval ? timers[file].deadline + timers[file].interval : 0;
}

static void *serve_timers(void *unused) {
  pthread_mutex_lock(&timers_lock);
  for (;;) {
    int64_t next = FOR_EVER;
    for (int file = 0; file < TIMER_FILES; file++) {
      if (timers[file].deadline && timers[file].deadline <= now(CLOCK_MONOTONIC)) fire(file);
      if (timers[file].deadline && timers[file].deadline < next) next = timers[file].deadline;
    }
    struct timespec until = to_timespec(next);
    pthread_cond_clockwait(&timers_changed, &timers_lock, CLOCK_MONOTONIC, &until);
  }
  return unused;
}

static void start_serving_timers(void) {
  sigset_t all, before; /* the program's signals are not for our thread */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&(pthread_t){0}, NULL, serve_timers, NULL) == 0) timers_served_in = getpid();
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int timerfd_gettime(int file, struct itimerspec *t) {
  int result = NEXT(timerfd_gettime)(file, t);
  if (result == 0 && file < TIMER_FILES && timers[file].deadline && from_timespec(&t->it_value))
    *t = (struct itimerspec){to_timespec(timers[file].interval), to_timespec(left(&(struct wait){timers[file].deadline, NULL}) ?: 1)};
  return result;
}

int timerfd_settime(int file, int flags, const struct itimerspec *t, struct itimerspec *old) {
  if (page == &unshared || file < 0 || file >= TIMER_FILES || !is_valid(&t->it_value) || !is_valid(&t->it_interval))
    return NEXT(timerfd_settime)(file, flags, t, old);
  int64_t value = from_timespec(&t->it_value), interval = from_timespec(&t->it_interval);
  int64_t origin = flags & TFD_TIMER_ABSTIME ? now(clock_of(&t->it_value)) : 0;
  if (old) timerfd_gettime(file, old);
  pthread_mutex_lock(&timers_lock);
  int result = NEXT(timerfd_settime)(file, 0, &(struct itimerspec){{0}, to_timespec(value ? FOR_EVER : 0)}, NULL);
  if (result == 0) {
    timers[file].deadline = value ? now(CLOCK_MONOTONIC) + (value > origin ? value - origin : 0) : 0;
    timers[file].interval = interval;
    if (timers_served_in != getpid()) start_serving_timers();
    pthread_cond_signal(&timers_changed);
  }
  pthread_mutex_unlock(&timers_lock);
  return result;
}

/* Rust's standard library, libuv and Bun make some calls through this function. */
long syscall(long number, ...) {
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) a[i] = va_arg(arguments, long);
  va_end(arguments);
  const struct timespec *t = (const struct timespec *)a[3];
  int operation = a[1] & FUTEX_CMD_MASK;

  if (number == SYS_clock_gettime) return clock_gettime(a[0], (struct timespec *)a[1]);
  if (number == SYS_timerfd_settime) return timerfd_settime(a[0], a[1], (void *)a[2], (void *)a[3]);
  if (number == SYS_futex && operation == FUTEX_WAIT && is_valid(t))
    return BLOCK(from_timespec(t), NEXT(syscall)(number, a[0], a[1], a[2], relative(&wait), a[4], a[5]));
  if (number == SYS_futex && operation == FUTEX_WAIT_BITSET && is_valid(t)) {
    clockid_t clock = a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    int64_t span = from_timespec(t) - now(clock);
    return BLOCK(span, NEXT(syscall)(number, a[0], a[1], a[2], absolute(&wait, clock), a[4], a[5]));
  }
#ifdef SYS_epoll_pwait2
  if (number == SYS_epoll_pwait2 && is_valid(t))
    return POLL(from_timespec(t), NEXT(syscall)(number, a[0], a[1], a[2], relative(&wait), AUDIBLE((sigset_t *)a[4]), a[5]));
#endif
  return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
