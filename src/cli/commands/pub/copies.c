#include "cli/commands/pub/copies.h"

#include <string.h>

#include "cli/io/output.h"
#include "cli/scope.h"
#include "cli/topics/cid_map.h"

struct copy {
    bool published;
    struct alder_cid cid;
};

struct pub_copies pub_copies_start(struct alder_node *node, const char *topic)
{
    return (struct pub_copies){.node = node, .topic = topic, .by_original = cid_map(sizeof(struct copy))};
}

static bool topic_holds(const struct pub_copies *copies, const struct alder_cid *cid)
{
    SCOPED_RESULT struct alder_object *object = NULL;
    return alder_get(copies->node, cid, &object, NULL) == ALDER_OK && strcmp(object->topic, copies->topic) == 0;
}

static enum alder_status replace_parent(struct pub_copies *copies, struct json_message *line)
{
    const struct copy *parent = map_get(&copies->by_original, &line->parent);
    if (parent && !parent->published)
        return ALDER_BUSY;
    if (parent) {
        line->parent = parent->cid;
    } else if (!topic_holds(copies, &line->parent)) {
        line->message.parent = NULL;
        if (copies->linking == ALDER_LINKING_CUSTOM && !copies->told_of_orphan)
            output_note("events whose parent is neither in the input nor in the topic are published with none");
        copies->told_of_orphan |= copies->linking == ALDER_LINKING_CUSTOM;
    }
    return ALDER_OK;
}

enum alder_status pub_copies_link(struct pub_copies *copies, struct json_message *line, struct alder_error *err)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    if (copies->linking == ALDER_LINKING_UNCHANGED &&
        alder_topic_info(copies->node, copies->topic, &info, NULL) == ALDER_OK && info->descriptor)
        copies->linking = info->descriptor->linking;
    bool has_own_parent = line->message.parent == &line->parent;
    if (copies->linking == ALDER_LINKING_LAST_SEEN) {
        if (has_own_parent)
            line->message.parent = NULL;
        return ALDER_OK;
    }
    if (has_own_parent)
        TRY(replace_parent(copies, line));
    return map_put(&copies->by_original, &line->original) ? ALDER_OK : error_no_memory(err);
}

void pub_copies_settle(struct pub_copies *copies, const struct alder_cid *original, const struct alder_cid *cid)
{
    struct copy *copy = map_get(&copies->by_original, original);
    if (copy)
        *copy = (struct copy){true, *cid};
}
