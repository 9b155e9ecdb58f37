/* Signing a seal on top of the heads. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_SEALING_H
#define ALDER_TOPIC_HISTORY_WRITE_SEALING_H

#include "topic/history/graph/validity.h"

/* What a new seal holds. An empty one needs only `notes`. */
struct seal_content {
    struct descriptor *version; /* The descriptor that the seal brings in, or NULL. */
    const struct cid *events;
    struct dag_list bodies;
    struct dag_list requests, values, deletes; /* As in a seal_draft. */
    note_list *notes;
    uint64_t ttl_ms;
    struct event_marks marks;
    struct cid carried; /* With age_ms, for a copy. */
    uint64_t age_ms;
};

/* Whether a seal can be made now: standing is settled, so that nothing is built on a seal that is about to be
 * withdrawn, and one seal can name all the heads. */
bool sealing_is_ready(const struct history *h);
/* A bounded step towards being ready: settles standing, and joins surplus heads with empty seals. The publisher is the
 * owner, or one whom the current descriptor allows. */
enum alder_status sealing_prepare(struct history *h, const struct identity *publisher, struct moment now,
                                  struct alder_error *err);
/* As many heads as a seal can name, one with the current descriptor among them. Writes nothing. */
enum alder_status sealing_gather_heads(struct history *h, struct lineage *out, struct alder_error *err);
/* Appends the signed seal. */
enum alder_status sealing_sign(const struct history *h, const struct identity *publisher, const struct lineage *lineage,
                               const struct seal_content *content, struct moment now, struct buffer *out,
                               struct alder_error *err);
/* Signs the seal and inserts it. Its arrival is then the last_arrival of the topic. */
enum alder_status sealing_write(struct history *h, const struct identity *publisher, const struct lineage *lineage,
                                const struct seal_content *content, struct moment now, struct alder_error *err);
/* A seal with no events on top of the heads, which brings in `version` unless that is NULL. */
enum alder_status sealing_write_empty(struct history *h, const struct identity *publisher, struct descriptor *version,
                                      struct moment now, struct alder_error *err);

#endif
