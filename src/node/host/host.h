/* The host of a data folder: the threads that run its node. Everyone, this process too, talks to it through the
 * folder's socket. */
#ifndef ALDER_NODE_HOST_HOST_H
#define ALDER_NODE_HOST_HOST_H

#include "node/host/options.h"

struct host;

/* Takes over the descriptor from lock_take_host, also on failure. It does not wait: opening the store can take
 * as long as another process keeps that locked. */
enum alder_status host_start(struct host **out, const struct host_options *options, int lock_fd,
                             struct alder_error *err);
/* Becomes readable once the host serves the socket, or has failed to start. Then ask host_start_outcome, once. */
int host_started_fd(const struct host *host);
enum alder_status host_start_outcome(struct host *host, struct alder_error *err);
/* False once it has begun to give way to another host. */
bool host_is_running(const struct host *host);
/* Once it is not running: where it listened, if it ended only to start afresh on a rebuilt store; else NULL. */
const char *host_address_to_resume(const struct host *host);
/* Commits what is under way, releases the folder and frees the host. Accepts NULL. */
void host_stop(struct host *host);

#endif
