/* How a group names itself and its events without showing its name: by hashes under the keys of the events. A private
 * topic has no lasting key, so a worker tags its beats under several: those of the latest events that it was offered,
 * and any that it takes from a worker which does not know it yet. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_NAMING_H
#define ALDER_TOPIC_REPLICATE_GROUPS_NAMING_H

#include "topic/replicate/common/env.h"
#include "topic/replicate/groups/beat.h"

struct naming {
    struct env *env;
    uint8_t name[SHARED_GROUP_NAME_MAX];
    size_t name_len;
    struct group_tag tags[BEAT_TAGS_MAX]; /* The latest last. */
    size_t tag_count;
    bool has_new_tag; /* For the caller to clear. */
};

enum kinship { KIN_OTHER_GROUP, KIN_SAME_GROUP, KIN_UNKNOWN /* No tag is under a key that this node has. */ };

/* ALDER_END if this node lacks the event's key. */
enum alder_status naming_mark(struct naming *naming, const struct chore *chore, struct event_mark *out,
                              struct alder_error *err);
/* With `adopts`, a tag of the same group becomes one of ours too. */
enum kinship naming_judge(struct naming *naming, const struct beat *beat, bool adopts);

static inline struct slice naming_tags(const struct naming *naming)
{
    return (struct slice){(const uint8_t *)naming->tags, naming->tag_count * sizeof naming->tags[0]};
}

#endif
