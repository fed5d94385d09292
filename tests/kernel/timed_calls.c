/* Waits for an hour in the way that its argument names, and fails unless every clock shows that hour. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#define WAY(name) if (strcmp(argv[1], name) == 0)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void nothing(int number) { (void)number; }
static void *never_ends(void *unused) { pause(); return unused; }

int main(int argc, char **argv) {
  struct timespec hour = {3600, 0}, until, began, ended;
  struct itimerspec thrice = {{1200, 0}, {1200, 0}};
  int pair[2], word = 0, result = 0;
  long ticks;
  pthread_t thread;
  sigset_t signals;
  time_t date = time(NULL);
  clock_gettime(CLOCK_MONOTONIC, &began);
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += 3600;
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  struct pollfd files[] = {{pair[0], POLLIN, 0}};
  signal(SIGALRM, nothing);
  sigemptyset(&signals);

  WAY("sleep") sleep(3600);
  WAY("thrd_sleep") thrd_sleep(&hour, NULL);
  WAY("clock_nanosleep") clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
  WAY("fortified-poll") result = poll(files, argc - 1, 3600000);
  WAY("select") result = select(0, NULL, NULL, NULL, &(struct timeval){3600, 0});
  WAY("epoll") result = epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 3600000);
  WAY("futex") syscall(SYS_futex, &word, FUTEX_WAIT, 0, &hour, NULL, 0);
  WAY("sigtimedwait") sigtimedwait(&signals, NULL, &hour);
  WAY("alarm") alarm(3600), pause();
  WAY("alarm-across-exec") alarm(3600), execl(argv[0], argv[0], "pause", (char *)NULL);
  WAY("pause") pause();
  WAY("setitimer") {
    setitimer(ITIMER_REAL, &(struct itimerval){{1200, 0}, {1200, 0}}, NULL);
    pause(), pause(), pause();
  }
  WAY("timer_settime") {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_settime(timer, 0, &thrice, NULL);
    pause(), pause(), pause();
  }
  WAY("timerfd") {
    int file = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(file, 0, &thrice, NULL);
    for (int i = 0; i < 3; i++) result |= read(file, &ticks, sizeof ticks) < 0;
  }
  WAY("SO_RCVTIMEO") {
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){3600, 0}, sizeof(struct timeval));
    result = read(dup(pair[0]), &word, 1) != -1;
  }
  WAY("semaphore") {
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    sem_timedwait(&semaphore, &until);
  }
  WAY("condition") {
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (pthread_cond_timedwait(&condition, &mutex, &until) == 0) {
    }
  }
  WAY("mutex") pthread_mutex_lock(&mutex), pthread_mutex_timedlock(&mutex, &until);
  WAY("join") pthread_create(&thread, NULL, never_ends, NULL), pthread_timedjoin_np(thread, NULL, &until);

  clock_gettime(CLOCK_MONOTONIC, &ended);
  return result || labs(ended.tv_sec - began.tv_sec - 3600) > 1 || labs(time(NULL) - date - 3600) > 1;
}
