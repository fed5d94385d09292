/* Waits with a timeout. */
#include "page.h"

#include <link.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <threads.h>

/* The real time after which a waiting thread looks at the clock without the bell, which may have been lost. */
#define RECHECK (2 * SECOND)

/* In place of a deadline: the thread waits for Python's interpreter lock, and so is as good as running. */
#define WANTS_TO_RUN (-1)

static PER_THREAD struct slot *volatile slot;
static PER_THREAD struct timespec timeout; /* the real one, of the current try */
static PER_THREAD volatile sig_atomic_t has_rung;

static void withdraw(void) {
  struct slot *own = __atomic_exchange_n(&slot, NULL, __ATOMIC_SEQ_CST);
  if (own) own->thread = 0;
}

static void publish(int64_t deadline, int64_t span) {
  withdraw(); /* a signal handler may have jumped out of an earlier wait */
  int64_t thread = gettid();
  for (int i = 0; i < SLOTS; i++) {
    if (!take(&page->slots[i].thread, thread)) continue;
    page->slots[i].deadline = deadline;
    page->slots[i].span = span;
    raise_to(&page->slots_used, i + 1);
    slot = &page->slots[i];
    return;
  }
}

/* glibc goes back to sleep on a lock or a condition after a signal. It then reads the timeout again. */
static void ring(int number) {
  (void)number;
  has_rung = 1;
  timeout = (struct timespec){0};
  withdraw();
}

/* A program that puts every signal back to its default would otherwise die of the bell. */
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  return NEXT(sigaction)(number, page && number == BELL ? NULL : action, old);
}

static uintptr_t python_begins, python_ends;

static int find_python(struct dl_phdr_info *object, size_t size, void *function) {
  (void)size;
  for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
    uintptr_t begins = object->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_LOAD && (uintptr_t)function - begins < part->p_memsz)
      python_begins = begins, python_ends = begins + part->p_memsz;
  }
  return python_ends != 0;
}

void listen_for_the_bell(void) {
  NEXT(sigaction)(BELL, &(struct sigaction){.sa_handler = ring, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
  void *of_python = dlsym(RTLD_DEFAULT, "PyEval_SaveThread");
  if (of_python) dl_iterate_phdr(find_python, of_python);
  else dlerror();
}

/* Begins one try at a wait, and gives its real length. */
static int64_t begin(int64_t deadline, int64_t span) {
  has_rung = 0;
  if (!left(deadline)) return 0;
  sigset_t bell; /* many runtimes start their threads with every signal blocked */
  sigemptyset(&bell);
  sigaddset(&bell, BELL);
  pthread_sigmask(SIG_UNBLOCK, &bell, NULL);
  publish(deadline, span);
  return slot ? RECHECK : 10 * MILLISECOND;
}

static struct timespec *set_timeout(int64_t n) {
  timeout = to_timespec(n);
  return &timeout;
}

/* The timeout for a try, in the three forms that calls take. */
#define RELATIVE set_timeout(length)
#define ABSOLUTE(clock) set_timeout(real_now(clock) + length)
#define MILLISECONDS ((int)(length / MILLISECOND))

/* Makes `call` until it has a result, one of the program's own signals interrupts it, or the deadline has
 * come. After the bell there is always one more try, so that a timeout is reported in the call's own way. */
#define WAIT(until, call, timed_out) \
  ({ \
    int64_t deadline = (until), span = left(deadline); \
    long result; \
    do { \
      int64_t length = begin(deadline, span); \
      result = (call); \
      withdraw(); \
    } while ((result == -1 && errno == EINTR && has_rung) || ((timed_out) && left(deadline))); \
    result; \
  })
#define POLL(until, call) WAIT(until, call, result == 0)
#define BLOCK(until, call) WAIT(until, call, result == -1 && (errno == ETIMEDOUT || errno == EAGAIN))
#define LOCK(until, call) WAIT(until, call, result == ETIMEDOUT)

#define IS_TIMED(t) (FOLLOWS && is_valid(t))
#define AFTER(t) after(from_timespec(t))

static const sigset_t *without_bell(const sigset_t *mask, sigset_t *copy) {
  if (!mask) return NULL;
  *copy = *mask;
  sigdelset(copy, BELL);
  return copy;
}
#define AUDIBLE(mask) without_bell(mask, &(sigset_t){0})

/* Files */

int epoll_pwait(int file, struct epoll_event *events, int count, int ms, const sigset_t *mask) {
  if (ms <= 0 || !FOLLOWS) return NEXT(epoll_pwait)(file, events, count, ms, mask);
  return POLL(after(ms * MILLISECOND), NEXT(epoll_pwait)(file, events, count, MILLISECONDS, AUDIBLE(mask)));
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
  if (!IS_TIMED(t)) return NEXT(ppoll)(files, count, t, mask);
  return POLL(AFTER(t), NEXT(ppoll)(files, count, RELATIVE, AUDIBLE(mask)));
}

int poll(struct pollfd *files, nfds_t count, int ms) {
  if (ms <= 0 || !FOLLOWS) return NEXT(poll)(files, count, ms);
  return POLL(after(ms * MILLISECOND), NEXT(poll)(files, count, MILLISECONDS));
}

/* What a program that was built with _FORTIFY_SOURCE calls instead. */
int __poll_chk(struct pollfd *files, nfds_t count, int ms, size_t room) {
  if (room / sizeof *files < count) abort();
  return poll(files, count, ms);
}

int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *t, const sigset_t *mask, size_t room) {
  if (room / sizeof *files < count) abort();
  return ppoll(files, count, t, mask);
}

/* A timeout empties the sets, so each try begins with a copy of them. */
int pselect(int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *t, const sigset_t *mask) {
  if (!IS_TIMED(t) || count < 0) return NEXT(pselect)(count, in, out, other, t, mask);
  fd_set *sets[] = {in, out, other};
  size_t size = (count + 7) / 8;
  char asked[3][size + 1];
  for (int i = 0; i < 3; i++)
    if (sets[i]) memcpy(asked[i], sets[i], size);
  return POLL(AFTER(t), ({
                for (int i = 0; i < 3; i++)
                  if (sets[i]) memcpy(sets[i], asked[i], size);
                NEXT(pselect)(count, in, out, other, RELATIVE, AUDIBLE(mask));
              }));
}

int select(int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *t) {
  if (!FOLLOWS || !t || t->tv_sec < 0 || t->tv_usec < 0) return NEXT(select)(count, in, out, other, t);
  struct timespec span = {t->tv_sec + t->tv_usec / 1000000, t->tv_usec % 1000000 * MICROSECOND};
  int64_t end = AFTER(&span);
  int result = pselect(count, in, out, other, &span, NULL);
  span = to_timespec(left(end));
  *t = (struct timeval){span.tv_sec, span.tv_nsec / MICROSECOND};
  return result;
}

/* Sleeps */

static int sleep_until(int64_t end, struct timespec *rest) {
  int failed = POLL(end, NEXT(nanosleep)(RELATIVE, NULL));
  if (failed && rest) *rest = to_timespec(left(end));
  return failed;
}

int nanosleep(const struct timespec *t, struct timespec *rest) {
  return IS_TIMED(t) ? sleep_until(AFTER(t), rest) : NEXT(nanosleep)(t, rest);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *t, struct timespec *rest) {
  if (!is_followed(clock) || !is_valid(t)) return NEXT(clock_nanosleep)(clock, flags, t, rest);
  return (flags & TIMER_ABSTIME ? sleep_until(at(clock, t), NULL) : sleep_until(AFTER(t), rest)) ? errno : 0;
}

int usleep(useconds_t microseconds) {
  struct timespec span = to_timespec(microseconds * MICROSECOND);
  return nanosleep(&span, NULL);
}

unsigned sleep(unsigned seconds) {
  struct timespec span = {seconds, 0};
  return nanosleep(&span, &span) == 0 ? 0 : span.tv_sec;
}

int sigtimedwait(const sigset_t *wanted, siginfo_t *found, const struct timespec *t) {
  if (!IS_TIMED(t)) return NEXT(sigtimedwait)(wanted, found, t);
  return BLOCK(AFTER(t), NEXT(sigtimedwait)(AUDIBLE(wanted), found, RELATIVE));
}

/* Semaphores, queues, locks and conditions */

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *t) {
  if (!IS_TIMED(t)) return NEXT(sem_clockwait)(semaphore, clock, t);
  return BLOCK(at(clock, t), NEXT(sem_clockwait)(semaphore, clock, ABSOLUTE(clock)));
}

int sem_timedwait(sem_t *semaphore, const struct timespec *t) { return sem_clockwait(semaphore, CLOCK_REALTIME, t); }

int semtimedop(int set, struct sembuf *operations, size_t count, const struct timespec *t) {
  if (!IS_TIMED(t) || !count || operations->sem_flg & IPC_NOWAIT) return NEXT(semtimedop)(set, operations, count, t);
  return BLOCK(AFTER(t), NEXT(semtimedop)(set, operations, count, RELATIVE));
}

ssize_t mq_timedreceive(mqd_t queue, char *message, size_t size, unsigned *priority, const struct timespec *t) {
  if (!IS_TIMED(t)) return NEXT(mq_timedreceive)(queue, message, size, priority, t);
  return WAIT(at(CLOCK_REALTIME, t), NEXT(mq_timedreceive)(queue, message, size, priority, ABSOLUTE(CLOCK_REALTIME)),
              result == -1 && errno == ETIMEDOUT);
}

#define TIMED_LOCK(type, by_any_clock, by_the_wall) \
  int by_any_clock(type *lock, clockid_t clock, const struct timespec *t) { \
    if (!IS_TIMED(t)) return NEXT(by_any_clock)(lock, clock, t); \
    return LOCK(at(clock, t), NEXT(by_any_clock)(lock, clock, ABSOLUTE(clock))); \
  } \
  int by_the_wall(type *lock, const struct timespec *t) { return by_any_clock(lock, CLOCK_REALTIME, t); }

TIMED_LOCK(pthread_mutex_t, pthread_mutex_clocklock, pthread_mutex_timedlock)
TIMED_LOCK(pthread_rwlock_t, pthread_rwlock_clockrdlock, pthread_rwlock_timedrdlock)
TIMED_LOCK(pthread_rwlock_t, pthread_rwlock_clockwrlock, pthread_rwlock_timedwrlock)

int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock, const struct timespec *t) {
  if (!IS_TIMED(t)) return NEXT(pthread_clockjoin_np)(thread, value, clock, t);
  return LOCK(at(clock, t), NEXT(pthread_clockjoin_np)(thread, value, clock, ABSOLUTE(clock)));
}

int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *t) {
  return pthread_clockjoin_np(thread, value, CLOCK_REALTIME, t);
}

/* One try only, since a notification between two would be missed. An early end is a spurious wake-up. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *t) {
  if (!IS_TIMED(t)) return NEXT(pthread_cond_clockwait)(condition, mutex, clock, t);
  int64_t end = at(clock, t);
  int outcome = WAIT(end, NEXT(pthread_cond_clockwait)(condition, mutex, clock, ABSOLUTE(clock)), 0);
  return outcome == ETIMEDOUT && left(end) ? 0 : outcome;
}

/* Python itself waits so only for its interpreter lock. After 5 ms it asks the holder to let go, and that has
 * to be real time, because the clock does not move while the holder runs. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *t) {
  uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  if (!FOLLOWS) return NEXT_OF("GLIBC_2.3.2", pthread_cond_timedwait)(condition, mutex, t);
  if (caller < python_begins || caller >= python_ends) return pthread_cond_clockwait(condition, mutex, clock_of(t), t);
  struct timespec soon = to_timespec(real_now(CLOCK_MONOTONIC) + 5 * MILLISECOND);
  publish(WANTS_TO_RUN, 0);
  int outcome = NEXT(pthread_cond_clockwait)(condition, mutex, CLOCK_MONOTONIC, &soon);
  withdraw();
  return outcome;
}

/* C11's threads, which glibc builds on its own pthreads without passing here. */

static int as_in_c11(int outcome) { return !outcome ? thrd_success : outcome == ETIMEDOUT ? thrd_timedout : thrd_error; }

int thrd_sleep(const struct timespec *t, struct timespec *rest) {
  return nanosleep(t, rest) == 0 ? 0 : errno == EINTR ? -1 : -2;
}

int mtx_timedlock(mtx_t *mutex, const struct timespec *t) {
  return as_in_c11(pthread_mutex_timedlock((pthread_mutex_t *)mutex, t));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *t) {
  return as_in_c11(pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, CLOCK_REALTIME, t));
}

long timed_system_call(long number, long a[6]) {
  const struct timespec *t = (const struct timespec *)a[3];
  int operation = a[1] & FUTEX_CMD_MASK;
  clockid_t clock = a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
#define FUTEX(until, form) \
  WAIT(until, NEXT(syscall)(number, a[0], a[1], a[2], form, a[4], a[5]), result == -1 && errno == ETIMEDOUT)
  if (number == SYS_futex && operation == FUTEX_WAIT && is_valid(t)) return FUTEX(AFTER(t), RELATIVE);
  if (number == SYS_futex && operation == FUTEX_WAIT_BITSET && is_valid(t)) return FUTEX(at(clock, t), ABSOLUTE(clock));
#ifdef SYS_epoll_pwait2
  if (number == SYS_epoll_pwait2 && is_valid(t))
    return POLL(AFTER(t), NEXT(syscall)(number, a[0], a[1], a[2], RELATIVE, AUDIBLE((sigset_t *)a[4]), a[5]));
#endif
  return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
