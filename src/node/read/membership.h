/* A subscription's place in a cursor group: it reads a topic only while it holds that topic's position. */
#ifndef ALDER_NODE_READ_MEMBERSHIP_H
#define ALDER_NODE_READ_MEMBERSHIP_H

#include "node/read/merge.h"

struct membership;

enum alder_status membership_open(struct membership **out, struct merge *merge, const char *group,
                                  struct alder_error *err);
/* Lets go of its positions. Accepts NULL. */
void membership_close(struct membership *membership);

/* Enables each source whose position is free, at that position. One that is new starts at the source's
 * cursor, and is saved there. Never waits for another reader. After ALDER_TIMEOUT, call it again before reading. */
enum alder_status membership_take(struct membership *membership, struct alder_error *err);
/* Whether another reader held a position at the last try. */
bool membership_is_waiting(const struct membership *membership);
/* Keeps membership_ack from passing merge->given. Releasing ends the oldest holds. */
enum alder_status membership_hold(struct membership *membership, struct alder_error *err);
void membership_release(struct membership *membership, size_t count);
/* Saves each of its positions at its source's cursor, or before the source's first hold. After ALDER_TIMEOUT a save
 * is under way, this one or the one before, and the handle is woken when it ends. */
enum alder_status membership_ack(struct membership *membership, uint64_t deadline_ms, struct alder_error *err);

#endif
