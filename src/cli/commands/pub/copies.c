#include "cli/commands/pub/copies.h"

#include <sodium.h>
#include <string.h>

#include "cli/io/output.h"

struct copy {
    bool published;
    struct alder_cid cid;
};

static void learn_linking(struct pub_copies *copies)
{
    struct alder_topic_info *info = NULL;
    if (alder_topic_info(copies->node, copies->topic, &info, NULL) == ALDER_OK && info->descriptor)
        copies->linking = info->descriptor->linking;
    alder_free(info);
}

static void open_map(struct pub_copies *copies)
{
    struct random random;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    map_init(&copies->by_original, sizeof(struct alder_cid), sizeof(struct copy), &random);
    copies->has_map = true;
}

static bool topic_holds(const struct pub_copies *copies, const struct alder_cid *cid)
{
    struct alder_object *object = NULL;
    bool holds = alder_get(copies->node, cid, &object, NULL) == ALDER_OK && strcmp(object->topic, copies->topic) == 0;
    alder_free(object);
    return holds;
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
    if (copies->linking == ALDER_LINKING_UNCHANGED)
        learn_linking(copies);
    bool has_own_parent = line->message.parent == &line->parent;
    if (copies->linking == ALDER_LINKING_LAST_SEEN) {
        if (has_own_parent)
            line->message.parent = NULL;
        return ALDER_OK;
    }
    if (!copies->has_map)
        open_map(copies);
    if (has_own_parent)
        TRY(replace_parent(copies, line));
    return map_put(&copies->by_original, &line->original) ? ALDER_OK : error_no_memory(err);
}

void pub_copies_settle(struct pub_copies *copies, const struct alder_cid *original, const struct alder_cid *cid)
{
    struct copy *copy = copies->has_map ? map_get(&copies->by_original, original) : NULL;
    if (copy)
        *copy = (struct copy){true, *cid};
}

void pub_copies_free(struct pub_copies *copies)
{
    if (copies->has_map)
        map_free(&copies->by_original);
}
