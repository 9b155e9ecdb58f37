/* What POSIX and libuv do not offer for sockets. */
#ifndef ALDER_PLATFORM_SOCKET_H
#define ALDER_PLATFORM_SOCKET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The user who runs the other end of a Unix socket. */
bool socket_peer_user(int fd, uid_t *user);
/* Whether this process is at the other end of a Unix socket. */
bool socket_peer_is_self(int fd);
/* Whether the process at the other end of a Unix socket is known to be stopped, by a signal or a debugger. */
bool socket_peer_is_suspended(int fd);
/* Whether the other end has stopped sending, also while its bytes wait to be read. */
bool socket_has_hung_up(int fd);
/* At least the bytes that were written and that the other end has not taken; the kernel adds its overhead. */
bool socket_count_untaken(int fd, int *bytes);
/* Makes a TCP socket writable only while fewer bytes than this wait in the kernel to be sent. */
void socket_limit_unsent(int fd, int bytes);
/* A caller's socket, which does not block and is closed on exec; or -1 with errno. */
int socket_accept(int listener, struct sockaddr_storage *remote);

enum socket_sharing { SOCKET_SHARE_WITH_CONNECTIONS, SOCKET_SHARE_WITH_LISTENER };
/* Lets a TCP socket have one local port with other sockets of this user that allow it too. The second kind includes the
 * first. */
bool socket_share_port(int fd, enum socket_sharing sharing);

/* A Unix address that lies in no file system, and is free again once its socket is closed. */
struct sockaddr_un socket_abstract_address(const char *name, size_t len);
/* Has a UDP socket send to the group on that interface, and hear the group there and nowhere else. False with errno. */
bool socket_join_group(int fd, struct in_addr group, unsigned interface, struct in_addr local);

#endif
