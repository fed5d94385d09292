/* Sockets: their own timeouts, and what the harness has to know before it lets time pass.
 *
 * A thread that waits for a server of the scenario can be left to the clock. One that waits for any other
 * server has to be waited for, or its timeout would fire before the answer has had its chance. So the page
 * shows where the scenario listens, and which connections to other places are owed an answer.
 */
#include "page.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#define FILES 4096

static struct connection {
  int address; /* zero for a descriptor that is no client */
  ino_t inode;
  struct peer *peer;
} connections[FILES];

static int has_socket_timeouts;

/* A port, or from PORTS on the digest of a path. ../page.py computes the same. */
static int number_of(const struct sockaddr *address, socklen_t size) {
  if (address->sa_family == AF_INET || address->sa_family == AF_INET6) return ntohs(((struct sockaddr_in *)address)->sin_port);
  if (address->sa_family != AF_UNIX) return 0;
  const char *path = ((struct sockaddr_un *)address)->sun_path, *end = (char *)address + size;
  unsigned digest = 0;
  for (const char *letter = path; letter < end && (*letter || letter == path); letter++) digest = digest * 31 + (unsigned char)*letter;
  return PORTS + digest % PORTS;
}

static int own_number(int file) {
  struct sockaddr_storage own;
  socklen_t size = sizeof own;
  return getsockname(file, (struct sockaddr *)&own, &size) == 0 ? number_of((struct sockaddr *)&own, size) : 0;
}

static ino_t inode_of(int file) {
  struct stat found;
  return fstat(file, &found) == 0 ? found.st_ino : 0;
}

/* With Nagle's algorithm the kernel would hold bytes back for a while, and that looks like rest. */
static void send_at_once(int file) { NEXT(setsockopt)(file, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); }

int listen(int file, int backlog) {
  int result = NEXT(listen)(file, backlog);
  if (result == 0 && page) {
    page->listening[own_number(file)] = 1;
    send_at_once(file); /* the connections that it accepts inherit this */
  }
  return result;
}

/* It is noted even before the process has joined a page, since an import may connect. */
int connect(int file, __CONST_SOCKADDR_ARG to, socklen_t size) {
  int result = NEXT(connect)(file, to, size), error = errno, type = 0;
  getsockopt(file, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  if ((result == 0 || error == EINPROGRESS) && type == SOCK_STREAM && !keeps_real_time) {
    int address = number_of(to.__sockaddr__, size);
    if (file < FILES) connections[file] = (struct connection){address, inode_of(file), NULL};
    if (page && address && address < PORTS) send_at_once(file), page->calling[own_number(file)] = getpid();
  }
  errno = error;
  return result;
}

static struct peer *peer_of(int file) {
  if (!FOLLOWS || file < 0 || file >= FILES) return NULL;
  struct connection *own = &connections[file];
  if (!own->address || page->listening[own->address]) return NULL;
  if (own->inode != inode_of(file)) { /* it has been closed, and the number is another file's now */
    *own = (struct connection){0};
    return NULL;
  }
  if (own->peer && own->peer->process == getpid() && own->peer->inode == (int64_t)own->inode) return own->peer;
  for (struct peer *peer = page->peers; peer < page->peers + PEERS; peer++) {
    if (!take(&peer->process, getpid())) continue;
    peer->file = file;
    peer->inode = own->inode;
    peer->address = own->address;
    peer->is_owed = 0;
    raise_to(&page->peers_used, peer - page->peers + 1);
    return own->peer = peer;
  }
  return NULL;
}

static ssize_t sent(ssize_t count, int file, const void *data, size_t size) {
  struct peer *peer = count > 0 ? peer_of(file) : NULL;
  if (peer && !peer->is_owed) {
    memset(peer->request, 0, sizeof peer->request);
    if (size) memcpy(peer->request, data, size < sizeof peer->request ? size : sizeof peer->request);
    peer->is_owed = 1;
    peer->moves++;
  }
  return count;
}

static ssize_t received(ssize_t count, int file) {
  struct peer *peer = count >= 0 ? peer_of(file) : NULL;
  if (peer) {
    peer->is_owed = 0;
    peer->moves++;
  }
  return count;
}

ssize_t write(int file, const void *data, size_t size) { return sent(NEXT(write)(file, data, size), file, data, size); }

ssize_t sendto(int file, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to, socklen_t length) {
  return sent(NEXT(sendto)(file, data, size, flags, to, length), file, data, size);
}

ssize_t send(int file, const void *data, size_t size, int flags) {
  return sent(NEXT(send)(file, data, size, flags), file, data, size);
}

ssize_t writev(int file, const struct iovec *parts, int count) {
  ssize_t done = NEXT(writev)(file, parts, count);
  return done > 0 ? sent(done, file, parts->iov_base, parts->iov_len) : done;
}

ssize_t sendmsg(int file, const struct msghdr *message, int flags) {
  ssize_t done = NEXT(sendmsg)(file, message, flags);
  return done > 0 ? sent(done, file, message->msg_iov->iov_base, message->msg_iov->iov_len) : done;
}

/* SO_RCVTIMEO stays with the kernel, which hands it on to copies of the socket. It never gets to fire there,
 * because we wait for input first. */

int setsockopt(int file, int level, int name, const void *value, socklen_t size) {
  has_socket_timeouts |= level == SOL_SOCKET && name == SO_RCVTIMEO;
  return NEXT(setsockopt)(file, level, name, value, size);
}

static int has_timed_out(int file, int flags) {
  struct timeval limit = {0};
  if (!has_socket_timeouts || !FOLLOWS || flags & MSG_DONTWAIT) return 0;
  int error = errno;
  getsockopt(file, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
  errno = error;
  if (!(limit.tv_sec || limit.tv_usec) || fcntl(file, F_GETFL) & O_NONBLOCK) return 0;
  int ready = ppoll(&(struct pollfd){file, POLLIN, 0}, 1, &(struct timespec){limit.tv_sec, limit.tv_usec * MICROSECOND}, NULL);
  if (ready == 0) errno = EAGAIN;
  return ready <= 0;
}

#define RECEIVE(flags, call) (has_timed_out(file, flags) ? -1 : received(call, file))

ssize_t read(int file, void *data, size_t size) { return RECEIVE(0, NEXT(read)(file, data, size)); }

ssize_t readv(int file, const struct iovec *parts, int count) { return RECEIVE(0, NEXT(readv)(file, parts, count)); }

ssize_t recv(int file, void *data, size_t size, int flags) { return RECEIVE(flags, NEXT(recv)(file, data, size, flags)); }

ssize_t recvfrom(int file, void *data, size_t size, int flags, __SOCKADDR_ARG from, socklen_t *length) {
  return RECEIVE(flags, NEXT(recvfrom)(file, data, size, flags, from, length));
}

ssize_t recvmsg(int file, struct msghdr *message, int flags) { return RECEIVE(flags, NEXT(recvmsg)(file, message, flags)); }

int accept4(int file, __SOCKADDR_ARG from, socklen_t *length, int flags) {
  return has_timed_out(file, 0) ? -1 : NEXT(accept4)(file, from, length, flags);
}

int accept(int file, __SOCKADDR_ARG from, socklen_t *length) { return accept4(file, from, length, 0); }

/* What a program that was built with _FORTIFY_SOURCE calls instead. */

ssize_t __read_chk(int file, void *data, size_t size, size_t room) {
  if (size > room) abort();
  return read(file, data, size);
}

ssize_t __recv_chk(int file, void *data, size_t size, size_t room, int flags) {
  if (size > room) abort();
  return recv(file, data, size, flags);
}

ssize_t __recvfrom_chk(int file, void *data, size_t size, size_t room, int flags, __SOCKADDR_ARG from, socklen_t *length) {
  if (size > room) abort();
  return recvfrom(file, data, size, flags, from, length);
}
