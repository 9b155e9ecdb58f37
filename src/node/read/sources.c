/* Which topics a merge reads. */
#include <sodium.h>
#include <stdlib.h>

#include "node/client/settling.h"
#include "node/read/merge.h"
#include "topic/select/pattern.h"

static enum alder_status select_topics(struct merge *merge, const char *topic, const struct alder_read_options *options,
                                       struct alder_error *err)
{
    struct alder_node *node = merge->presenter.node;
    if (options->pattern)
        return held_expand_pattern(&merge->pattern, node, topic, PATTERN_TOPICS, options->principal, options->as, err);
    struct topic_ref root;
    TRY(node_resolve_topic(node, topic, &root, err));
    merge->has_root = true;
    return merge_add(merge, &root) ? ALDER_OK : error_no_memory(err);
}

static enum alder_status add_filter(struct merge *merge, const char *filter, const struct alder_read_options *options,
                                    struct alder_error *err)
{
    if (!filter)
        return error_set(err, ALDER_INVALID, "one of the filters is NULL");
    struct slice *slot = ARRAY_PUSH(&merge->filters);
    if (!slot)
        return error_no_memory(err);
    char *expanded = NULL;
    TRY(held_expand_pattern(&expanded, merge->presenter.node, filter, PATTERN_SUBJECTS, options->principal, options->as,
                            err));
    *slot = slice_from_text(expanded);
    return ALDER_OK;
}

enum alder_status merge_init(struct merge *merge, struct alder_node *node, const char *topic,
                             const struct alder_read_options *options, struct alder_error *err)
{
    *merge = (struct merge){.presenter.node = node,
                            .recursive = options->recursive,
                            .partition = options->partition,
                            .partitions = options->partitions};
    struct random random;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    map_init(&merge->by_id, sizeof(struct cid), sizeof(struct source *), &random);

    if (options->partition > 0 && options->partition >= options->partitions)
        return error_set(err, ALDER_INVALID, "there is no partition %u of %u; they are numbered from 0",
                         options->partition, options->partitions);
    if (options->as)
        TRY(node_identity(node, options->as, &merge->presenter.only, err));
    if (options->filter)
        TRY(add_filter(merge, options->filter, options, err));
    for (size_t i = 0; i < options->filters.count; i++)
        TRY(add_filter(merge, options->filters.items[i], options, err));
    return topic ? select_topics(merge, topic, options, err) : ALDER_OK;
}

void merge_free(struct merge *merge)
{
    for (size_t i = 0; i < merge->sources.count; i++) {
        replay_close(merge->sources.items[i]->replay);
        topic_access_free(&merge->sources.items[i]->access);
        free(merge->sources.items[i]);
    }
    free(merge->sources.items);
    map_free(&merge->by_id);
    free(merge->pattern);
    for (size_t i = 0; i < merge->filters.count; i++)
        free((void *)merge->filters.items[i].data);
    free(merge->filters.items);
    presenter_free(&merge->presenter);
    database_close(merge->database);
}

struct source *merge_find(const struct merge *merge, const struct cid *topic)
{
    struct source **slot = map_get(&merge->by_id, topic);
    return slot ? *slot : NULL;
}

struct source *merge_add(struct merge *merge, const struct topic_ref *topic)
{
    struct source *source = merge_find(merge, &topic->id);
    if (source)
        return source;
    source = calloc(1, sizeof *source);
    struct source **by_id = source ? map_put(&merge->by_id, &topic->id) : NULL;
    struct source **listed = by_id ? ARRAY_PUSH(&merge->sources) : NULL;
    if (!listed) {
        map_remove(&merge->by_id, &topic->id);
        free(source);
        return NULL;
    }
    source->topic = *topic;
    source->access.text = topic_format(&topic->owner, topic->name.text);
    return *by_id = *listed = source;
}

static enum alder_status add_matching(struct merge *merge, struct alder_error *err)
{
    struct history_view view = {.store = database_store(merge->database)};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        struct topic_ref topic = topic_ref_of_state(&view.state);
        if (pattern_matches(slice_from_text(merge->pattern), PATTERN_TOPICS, slice_from_text(topic.name.text)) &&
            !merge_add(merge, &topic))
            return error_no_memory(err);
    }
    return end_is_ok(status);
}

static enum alder_status add_subtopics(struct merge *merge, const struct descriptor *parent, struct alder_error *err)
{
    struct subtopic subtopic;
    for (struct dag_list rest = parent->subtopics; subtopic_next(&rest, &subtopic);) {
        struct topic_ref topic = topic_ref_of(&parent->owner, &subtopic.name);
        if (!merge_add(merge, &topic))
            return error_no_memory(err);
    }
    return ALDER_OK;
}

static enum alder_status refresh_source(struct merge *merge, struct source *source, bool *waited,
                                        struct alder_error *err)
{
    struct history_view view;
    struct alder_error cause;
    enum alder_status status = history_view_open(&view, database_store(merge->database), &source->topic.id, &cause);
    if (status == ALDER_NOT_FOUND) {
        source->held = false;
        source_rewind(source);
        return ALDER_OK;
    }
    if (status != ALDER_OK)
        return error_set(err, status, "%s", cause.message);
    if (!source->held) {
        if (merge->live)
            TRY(settling_await_forks(merge->presenter.node, merge->database, &view, waited, err));
        *waited |= !topic_state_is_settled(&view.state);
        TRY(settling_await(merge->presenter.node, merge->database, &view, err));
        source->first_held = replay_moment_of(&view.state);
    }
    const struct descriptor *known = source->access.current;
    bool new_rules = !known || !cid_equal(&known->cid, &view.state.descriptor.cid);
    TRY(presenter_update(&merge->presenter, &source->access, &view, err));
    if (source->number != view.state.number || (new_rules && source->state == SOURCE_KEYLESS))
        source_rewind(source);
    if (source->state == SOURCE_AT_END && (new_rules || source->last_arrival != view.state.last_arrival))
        source->state = SOURCE_UNREAD;
    source->held = true;
    source->joined = view.state.joined;
    source->number = view.state.number;
    source->last_arrival = view.state.last_arrival;
    if (merge->horizon < source->last_arrival)
        merge->horizon = source->last_arrival;
    if (merge->recursive && new_rules && source->access.current)
        return add_subtopics(merge, source->access.current, err);
    return ALDER_OK;
}

enum alder_status merge_refresh(struct merge *merge, struct alder_error *err)
{
    merge->current = NULL;
    for (bool waited = true; waited;) { /* A wait ends the snapshot. */
        waited = false;
        if (merge->pattern)
            TRY(add_matching(merge, err));
        for (size_t i = 0; i < merge->sources.count; i++) /* Sub-topics lengthen the list, and get their turn. */
            TRY(refresh_source(merge, merge->sources.items[i], &waited, err));
    }
    return ALDER_OK;
}
