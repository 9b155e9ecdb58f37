/* The topics that the folder holds, read on a connection of the caller's own, whether or not a host runs. */
#ifndef ALDER_NODE_CLIENT_TOPICS_HELD_H
#define ALDER_NODE_CLIENT_TOPICS_HELD_H

#include "node/client/node.h"
#include "store/database.h"
#include "topic/history/tables/catalogue.h"

typedef ARRAY_OF(struct topic_ref) topic_refs;

/* Appends every held topic by (name, owner), or those that a bare name can mean: not what is only kept for others,
 * since any peer can add to that. The caller frees out->items in any case. */
enum alder_status held_list_topics(struct alder_node *node, const char *bare_name, topic_refs *out,
                                   struct alder_error *err);

/* For reading. *out is NULL if nothing was ever stored in the folder. */
enum alder_status held_open_database(struct database **out, struct alder_node *node, struct alder_error *err);
/* The same, with a view of one topic. ALDER_NOT_FOUND if that is not held. Close *out in any case. */
enum alder_status held_open_topic(struct database **out, struct history_view *view, struct alder_node *node,
                                  const struct cid *topic, struct alder_error *err);
/* Gives ALDER_NOT_FOUND, and says that the topic is not held. */
enum alder_status held_not_found(const struct topic_ref *topic, struct alder_error *err);

/* pattern_expand, where the user is by default the identity `as`. A pattern over topic names is put into NFC, as they
 * are. The caller frees *out. */
enum alder_status held_expand_pattern(char **out, struct alder_node *node, const char *pattern, char separator,
                                      const struct alder_principal *principal, const char *as, struct alder_error *err);

static inline struct topic_ref topic_ref_of_state(const struct topic_state *state)
{
    return (struct topic_ref){.id = state->id, .owner = state->owner, .name = state->name};
}

#endif
