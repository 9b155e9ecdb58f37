/* Looking up a host name, on a thread that nobody joins. A look-up cannot be stopped, and libuv's own run two at a time
 * and hold up the loop's end, so there one slow name would delay other peers and the exit. */
#ifndef ALDER_NET_RESOLUTION_H
#define ALDER_NET_RESOLUTION_H

#include <uv.h>

struct resolution;

/* Runs on the loop, and ends the resolution. Both are borrowed; `failure` is NULL unless nothing was found. */
typedef void resolution_done(void *context, struct resolution *resolution, const struct addrinfo *found,
                             const char *failure);

/* `family` may be AF_UNSPEC. NULL if memory or threads ran out. */
struct resolution *resolution_start(uv_loop_t *loop, const char *host, int family, resolution_done *done,
                                    void *context);
/* Instead of `done`. Accepts NULL. */
void resolution_abandon(struct resolution *resolution);

#endif
