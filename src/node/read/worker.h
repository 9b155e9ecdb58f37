/* A subscription in a shared group. It offers the host every event that it reads, and gives the program those that the
 * host tells it to start. */
#ifndef ALDER_NODE_READ_WORKER_H
#define ALDER_NODE_READ_WORKER_H

#include "node/read/subscription.h"

struct worker;

/* Before the subscription is opened. ALDER_INVALID for options that a shared group cannot have. */
enum alder_status worker_check_options(const struct alder_read_options *options, struct alder_error *err);
/* Borrows a subscription that has given nothing yet. Close *out whatever this returns. */
enum alder_status worker_open(struct worker **out, struct subscription *subscription,
                              const struct alder_read_options *options, struct alder_error *err);
/* Accepts NULL. */
void worker_close(struct worker *worker);

/* As subscription_next, and the calls of alder.h. */
enum alder_status worker_next(struct worker *worker, struct alder_error *err);
enum alder_status worker_ack(struct worker *worker, struct alder_error *err);
bool worker_has_in_hand(struct worker *worker, const struct cid *event);
enum alder_status worker_finish(struct worker *worker, const struct cid *event, struct alder_error *err);
enum alder_status worker_hold(struct worker *worker, struct alder_error *err);
void worker_release(struct worker *worker, size_t count);
/* Lets go of the event last given. */
void worker_rest(struct worker *worker);

#endif
