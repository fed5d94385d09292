/* `ways WAY HOST` reaches port 8080 of HOST in that way, and exits with the errno of its attempt. */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sockaddr_storage to;
static socklen_t length;

static int answered(int sock, long result) {
    if (result < 0) return errno;
    return poll(&(struct pollfd){sock, POLLIN}, 1, 5000) == 1 ? 0 : ETIMEDOUT;
}

int main(int count, char **words) {
    const char *way = words[1];
    struct sockaddr_in *four = (void *)&to, near = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 *six = (void *)&to;
    if (inet_pton(AF_INET, words[2], &four->sin_addr) == 1)
        to.ss_family = AF_INET, length = sizeof *four;
    else if (inet_pton(AF_INET6, words[2], &six->sin6_addr) == 1)
        to.ss_family = AF_INET6, length = sizeof *six;
    four->sin_port = htons(8080);
    int tcp = socket(to.ss_family, SOCK_STREAM, 0), udp = socket(to.ss_family, SOCK_DGRAM, 0);
    struct iovec data = {"hello", 5};
    struct mmsghdr both[] = {{{&near, sizeof near, &data, 1}}, {{&to, length, &data, 1}}};

    if (!strcmp(way, "undumpable")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(way, "orphan")) {
        pid_t parent = getpid();
        if (fork()) return 0;
        for (setsid(); getppid() == parent;) usleep(1000);
    }
    if (!strcmp(way, "io_uring")) return syscall(425, 1, (char[120]){0}) < 0 ? errno : 0;
    if (!strcmp(way, "unspecified")) to.ss_family = AF_UNSPEC;
    if (!strcmp(way, "sendto") || !strcmp(way, "unspecified"))
        return answered(udp, sendto(udp, "hello", 5, 0, (void *)&to, length));
    if (!strcmp(way, "sendmsg")) return answered(udp, sendmsg(udp, &both[1].msg_hdr, 0));
    if (!strcmp(way, "sendmmsg")) return answered(udp, sendmmsg(udp, both, 2, 0));
    if (!strcmp(way, "fastopen")) return answered(tcp, sendto(tcp, "hello", 5, MSG_FASTOPEN, (void *)&to, length));
    int sock = strcmp(way, "udp") ? tcp : udp;
#ifdef __x86_64__
    if (!strcmp(way, "socketcall")) { /* as a 32-bit program connects */
        static unsigned arguments[3];
        int result;
        arguments[0] = sock, arguments[1] = (unsigned long)&to, arguments[2] = length;
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(102), "b"(3), "c"(arguments) : "memory");
        return result < 0 ? -result : answered(sock, write(sock, "hello", 5));
    }
#endif
    return connect(sock, (void *)&to, length) < 0 ? errno : answered(sock, write(sock, "hello", 5));
}
