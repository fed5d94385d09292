/* The kernel's timers: timer files, POSIX timers and the alarm.
 *
 * The kernel would fire them by real time. So each is set to fire never, and a thread of ours, which waits by
 * the page's time like any other, fires it when it is due.
 */
#include "page.h"

#include <sys/time.h>
#include <sys/timerfd.h>

#define TIMERS 1024
#define NEVER (SECOND * 86400 * 365 * 100)

enum kind { TIMER_FILE, POSIX_TIMER, ALARM };

static struct timer {
  enum kind kind;
  intptr_t id;
  int64_t deadline, interval;
} timers[TIMERS];
static int count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int is_served;

static struct timeval to_timeval(int64_t n) { return (struct timeval){n / SECOND, n % SECOND / MICROSECOND}; }
static int64_t from_timeval(struct timeval t) { return from_timespec(&(struct timespec){t.tv_sec, t.tv_usec * MICROSECOND}); }

static int set_real(const struct timer *timer, int64_t value, int64_t interval) {
  struct itimerspec t = {to_timespec(interval), to_timespec(value)};
  if (timer->kind == TIMER_FILE) return NEXT(timerfd_settime)(timer->id, 0, &t, NULL);
  if (timer->kind == POSIX_TIMER) return NEXT_OF("GLIBC_2.3.3", timer_settime)((timer_t)timer->id, 0, &t, NULL);
  /* An alarm outlasts exec, and our table does not. So the deadline is kept in its unused interval. */
  return NEXT(setitimer)(ITIMER_REAL, &(struct itimerval){to_timeval(value ? timer->deadline : 0), to_timeval(value)}, NULL);
}

/* All zero if it has been closed. */
static struct itimerspec get_real(const struct timer *timer) {
  struct itimerspec t = {0};
  if (timer->kind == TIMER_FILE) NEXT(timerfd_gettime)(timer->id, &t);
  if (timer->kind == POSIX_TIMER) NEXT_OF("GLIBC_2.3.3", timer_gettime)((timer_t)timer->id, &t);
  return t;
}

static int is_never(struct timespec t) { return from_timespec(&t) > NEVER / 2; }

/* False also if it has been closed, or if its id is now that of another timer. */
static int is_set(const struct timer *timer) { return timer->kind == ALARM || is_never(get_real(timer).it_value); }

static void fire(const struct timer *timer) {
  if (timer->kind == ALARM) {
    if (!timer->interval) set_real(timer, 0, 0);
    kill(getpid(), SIGALRM);
    return;
  }
  /* The kernel fires it in an interrupt, which may be late. If we slept before that, the process would seem to
   * rest. Once it has fired, it shows its interval as the time that is left. */
  set_real(timer, 1, NEVER);
  for (struct itimerspec t; t = get_real(timer), is_never(t.it_interval) && !is_never(t.it_value);) {
  }
}

static void *serve(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    int64_t next = FOR_EVER;
    for (struct timer *timer = timers + count; timer-- > timers;) {
      if (!left(timer->deadline)) {
        int lives = is_set(timer);
        if (lives) fire(timer);
        if (!lives || !timer->interval) {
          *timer = timers[--count];
          continue;
        }
        timer->deadline += ((after(0) - timer->deadline) / timer->interval + 1) * timer->interval;
      }
      if (timer->deadline < next) next = timer->deadline;
    }
    struct timespec until = to_timespec(page->date + next);
    pthread_cond_clockwait(&changed, &lock, CLOCK_REALTIME, &until);
  }
  return unused;
}

/* Reads a timer into `old`, and sets it from `new`. Either may be null. A signal handler may call this. */
static int exchange(enum kind kind, intptr_t id, int is_absolute, const struct itimerspec *new, struct itimerspec *old) {
  sigset_t all, before; /* the new thread inherits that mask: the program's signals are not for it */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_mutex_lock(&lock);
  struct timer *timer = timers, set = {kind, id, 0, 0};
  while (timer < timers + count && (timer->kind != kind || timer->id != id)) timer++;
  int is_known = timer < timers + count, result = 0;
  int64_t value = new ? from_timespec(&new->it_value) : 0;
  if (new) {
    set.deadline = is_absolute ? at(clock_of(&new->it_value), &new->it_value) : after(value);
    set.interval = from_timespec(&new->it_interval);
  }
  if (old) *old = (struct itimerspec){0};
  if (old && is_known && is_set(timer)) *old = (struct itimerspec){to_timespec(timer->interval), to_timespec(left(timer->deadline) ?: MICROSECOND)};
  if (value && timer == timers + TIMERS) result = -1, errno = ENOMEM;
  else if (new && (result = set_real(&set, value ? NEVER : 0, 0)) == 0) {
    if (value) *timer = set, count += !is_known;
    else if (is_known) *timer = timers[--count];
    if (value && !is_served) is_served = pthread_create(&(pthread_t){0}, NULL, serve, NULL) == 0;
    if (value) pthread_cond_signal(&changed);
  }
  pthread_mutex_unlock(&lock);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return result;
}

static void forget_in_a_fork(void) {
  count = is_served = 0;
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

void take_over_the_alarm(void) {
  struct itimerval t;
  pthread_atfork(NULL, NULL, forget_in_a_fork);
  if (NEXT(getitimer)(ITIMER_REAL, &t) == 0 && from_timeval(t.it_value) > NEVER / 2)
    exchange(ALARM, 0, 0, &(struct itimerspec){{0}, to_timespec(left(from_timeval(t.it_interval)) ?: 1)}, NULL);
}

#define IS_OURS(t) (FOLLOWS && t && is_valid(&t->it_value) && is_valid(&t->it_interval))

int timerfd_settime(int file, int flags, const struct itimerspec *t, struct itimerspec *old) {
  if (!IS_OURS(t)) return NEXT(timerfd_settime)(file, flags, t, old);
  return exchange(TIMER_FILE, file, flags & TFD_TIMER_ABSTIME, t, old);
}

int timerfd_gettime(int file, struct itimerspec *t) {
  int result = NEXT(timerfd_gettime)(file, t);
  return result == 0 && FOLLOWS && is_never(t->it_value) ? exchange(TIMER_FILE, file, 0, NULL, t) : result;
}

int timer_settime(timer_t id, int flags, const struct itimerspec *t, struct itimerspec *old) {
  if (!IS_OURS(t)) return NEXT_OF("GLIBC_2.3.3", timer_settime)(id, flags, t, old);
  return exchange(POSIX_TIMER, (intptr_t)id, flags & TIMER_ABSTIME, t, old);
}

int timer_gettime(timer_t id, struct itimerspec *t) {
  int result = NEXT_OF("GLIBC_2.3.3", timer_gettime)(id, t);
  return result == 0 && FOLLOWS && is_never(t->it_value) ? exchange(POSIX_TIMER, (intptr_t)id, 0, NULL, t) : result;
}

static int exchange_alarm(const struct itimerval *t, struct itimerval *old) {
  struct itimerspec new = {0}, was;
  if (t) new = (struct itimerspec){to_timespec(from_timeval(t->it_interval)), to_timespec(from_timeval(t->it_value))};
  int result = exchange(ALARM, 0, 0, t ? &new : NULL, &was);
  if (old) *old = (struct itimerval){to_timeval(from_timespec(&was.it_interval)), to_timeval(from_timespec(&was.it_value))};
  return result;
}

int setitimer(__itimer_which_t which, const struct itimerval *t, struct itimerval *old) {
  return FOLLOWS && which == ITIMER_REAL && t ? exchange_alarm(t, old) : NEXT(setitimer)(which, t, old);
}

int getitimer(__itimer_which_t which, struct itimerval *t) {
  return FOLLOWS && which == ITIMER_REAL ? exchange_alarm(NULL, t) : NEXT(getitimer)(which, t);
}

unsigned alarm(unsigned seconds) {
  struct itimerval old = {0};
  setitimer(ITIMER_REAL, &(struct itimerval){{0}, {seconds, 0}}, &old);
  return old.it_value.tv_sec + (old.it_value.tv_usec > 0);
}

useconds_t ualarm(useconds_t value, useconds_t interval) {
  struct itimerval old = {0};
  setitimer(ITIMER_REAL, &(struct itimerval){to_timeval(interval * MICROSECOND), to_timeval(value * MICROSECOND)}, &old);
  return from_timeval(old.it_value) / MICROSECOND;
}
