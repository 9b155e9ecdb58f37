/* What a topic's rules say of a new file, asked before any of it is copied. The host judges again when it is published.
 */
#ifndef ALDER_NODE_TRANSFERS_TERMS_H
#define ALDER_NODE_TRANSFERS_TERMS_H

#include "node/client/topics/held.h"

/* Zeroed is empty. */
struct terms {
    struct topic_state state;
    struct descriptor *rules;
};

/* Joins the topic, and fails as alder_upload_open does. */
enum alder_status terms_await(struct terms *out, struct alder_node *node, const struct topic_ref *topic,
                              const struct peer_id *author, uint64_t deadline_ms, struct alder_error *err);
/* ALDER_LIMIT if a file of that size is larger than the topic's window here. Only the host knows its quota. */
enum alder_status terms_check_size(const struct terms *terms, uint64_t size, struct alder_error *err);
void terms_free(struct terms *terms);

#endif
