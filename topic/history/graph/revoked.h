/* The devices that a topic's records revoke, and how far their work has been judged. The verdict on a new seal is
 * mostly plain from its key. For the rest, and whenever a revocation or a cut comes, the device is listed for a sweep
 * (write/sweep.h). */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_REVOKED_H
#define ALDER_TOPIC_HISTORY_GRAPH_REVOKED_H

#include "event/topic_record.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/work.h"

struct revoked_device {
    bool is_listed; /* A record of the topic revokes it. If not, only this node knows, since it is one of its own. */
    bool has_cut;
    struct seal_key doubt_through; /* With a cut, work up to this key that is not kept is in doubt, and later void. */
    /* For a device of one of this node's identities: the topic's last arrival, plus one, when it heard of that, and
     * when it had next caught up. Otherwise 0. */
    uint64_t heard, synced;
    struct descriptor_ref rules_through; /* With a cut, the device's greater versions are void. */
};

/* ALDER_END, with *out zeroed, if the device is not known to be revoked. */
enum alder_status revoked_read(const struct history_view *view, const struct worker *worker, struct revoked_device *out,
                               struct alder_error *err);
void revoked_write(struct history *h, const struct worker *worker, const struct revoked_device *device);
/* Whether a cut of the device counts, as of its last sweep. */
enum alder_status revoked_has_cut(const struct history *h, const struct worker *worker, bool *has_cut,
                                  struct alder_error *err);

void revoked_list_for_sweep(struct history *h, const struct worker *worker);
/* Has the device swept again when that seal comes. */
void revoked_await(struct history *h, const struct worker *worker, const struct seal_key *seal);
enum alder_status revoked_note_seal(struct history *h, const struct seal_key *seal, struct alder_error *err);
/* For a revocation or a cut that has just been filed. */
enum alder_status revoked_note_record(struct history *h, const struct topic_record *record, struct alder_error *err);

#endif
