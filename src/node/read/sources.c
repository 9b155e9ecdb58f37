/* Making a merge from a reader's options, and the set of its sources. */
#include <stdlib.h>

#include "node/client/topics/resolve.h"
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
                            .deadline_ms = MOMENT_NEVER,
                            .recursive = options->recursive,
                            .partition = options->partition,
                            .partitions = options->partitions};
    struct random random = node_random();
    map_init(&merge->by_id, sizeof(struct cid), sizeof(struct source *), &random);
    map_init(&merge->survey.by_number, sizeof(uint64_t), sizeof(struct source *), &random);
    cache_join(node_cache(node));
    TRY(handle_open(&merge->handle, node_handles(node), err));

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
    merge_rewind(merge);
    for (size_t i = 0; i < merge->sources.count; i++) {
        topic_access_free(&merge->sources.items[i]->access);
        free(merge->sources.items[i]);
    }
    free(merge->sources.items);
    free(merge->ready.items);
    map_free(&merge->by_id);
    map_free(&merge->survey.by_number);
    free(merge->pattern);
    conduit_close(&merge->errands);
    handle_close(merge->handle);
    for (size_t i = 0; i < merge->filters.count; i++)
        free((void *)merge->filters.items[i].data);
    free(merge->filters.items);
    presenter_free(&merge->presenter);
    lease_close(&merge->lease);
    cache_leave(node_cache(merge->presenter.node));
}

struct topic_ref source_topic(const struct source *source)
{
    struct topic_ref topic = {.id = source->id, .owner = source->owner};
    const char *name = strchr(source->text, '/') + 1;
    memcpy(topic.name.text, name, strlen(name));
    return topic;
}

struct source *merge_find(const struct merge *merge, const struct cid *topic)
{
    return map_object(&merge->by_id, topic);
}

struct source *merge_add(struct merge *merge, const struct topic_ref *topic)
{
    struct source *source = merge_find(merge, &topic->id);
    if (source)
        return source;
    struct topic_text spelling = topic_format(&topic->owner, topic->name.text);
    size_t text_size = strlen(spelling.text) + 1;
    source = map_add_object(&merge->by_id, &topic->id, sizeof *source + text_size);
    if (!source || ARRAY_APPEND(&merge->sources, source, NULL) != ALDER_OK) {
        map_remove(&merge->by_id, &topic->id);
        free(source);
        return NULL;
    }
    source->merge = merge;
    source->id = topic->id;
    source->owner = topic->owner;
    source_enlist(source, SOURCES_STALE);
    memcpy(source->text, spelling.text, text_size);
    return source;
}
