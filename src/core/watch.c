#include <stdlib.h>

#include "core/state.h"
#include "topic/select/pattern.h"

/* Anyone can announce a name, so watching joins no more topics once the node has this many. */
enum { WATCHED_TOPICS_MAX = 4096 };

/* The patterns that share a first segment. */
struct watch {
    struct core *core;
    struct node_id key;
    struct interest *interest;
    bool searching;
    ARRAY_OF(char *) patterns; /* Once for each core_watch. */
};

static bool any_matches(const struct watch *watch, struct slice name)
{
    for (size_t i = 0; i < watch->patterns.count; i++)
        if (pattern_matches(slice_from_text(watch->patterns.items[i]), PATTERN_TOPICS, name))
            return true;
    return false;
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    struct watch *watch = owner;
    struct watches *watches = &watch->core->watches;
    struct topic_name name;
    struct cid id;
    memcpy(id.bytes, record->contact.id.bytes, CID_SIZE);
    if (record->kind != RECORD_NAME || core_is_joined(watch->core, &id) || !any_matches(watch, record->value) ||
        watches->found.count == WATCHED_TOPICS_MAX || !discovery_read_name(&name, &watch->key, record))
        return;
    struct topic_name *slot = ARRAY_PUSH(&watches->found);
    if (slot)
        *slot = name;
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    ((struct watch *)owner)->searching = false;
}

/* Our record carries the pattern, so that a topic's first publisher knows whether to wait for us. A node has one record
 * under a key, so with several patterns it carries none, which stands for any. */
static bool announce(struct watch *watch)
{
    static const struct interest_listener listener = {on_found, on_searched};
    struct interest_options options = {
        .key = watch->key, .kind = RECORD_WATCHER, .listener = &listener, .owner = watch};
    if (watch->patterns.count == 1 && strlen(watch->patterns.items[0]) <= RECORD_VALUE_MAX)
        options.value = slice_from_text(watch->patterns.items[0]);
    interest_close(watch->interest);
    watch->interest = interest_open(dht_interests(watch->core->dht), &options, watch->core->now.steady_ms);
    watch->searching = watch->interest != NULL;
    return watch->searching;
}

/* False if the pattern starts with a wildcard. */
static bool key_of(struct node_id *key, const char *pattern)
{
    struct slice head = pattern_literal_head(slice_from_text(pattern), PATTERN_TOPICS);
    if (head.len > 0)
        *key = discovery_name_key(head);
    return head.len > 0;
}

static struct watch *find(const struct watches *watches, const char *pattern)
{
    struct node_id key;
    if (!key_of(&key, pattern))
        return NULL;
    for (size_t i = 0; i < watches->all.count; i++)
        if (node_id_equal(&watches->all.items[i]->key, &key))
            return watches->all.items[i];
    return NULL;
}

static struct watch *add(struct core *core, const struct node_id *key)
{
    struct watch *watch = calloc(1, sizeof *watch);
    struct watch **slot = watch ? ARRAY_PUSH(&core->watches.all) : NULL;
    if (!slot) {
        free(watch);
        return NULL;
    }
    *watch = (struct watch){.core = core, .key = *key};
    return *slot = watch;
}

static void remove_watch(struct watches *watches, struct watch *watch)
{
    for (size_t i = watches->all.count; i-- > 0;)
        if (watches->all.items[i] == watch)
            ARRAY_REMOVE(&watches->all, i, 1);
    interest_close(watch->interest);
    for (size_t i = 0; i < watch->patterns.count; i++)
        free(watch->patterns.items[i]);
    free(watch->patterns.items);
    free(watch);
}

enum alder_status core_watch(struct core *core, const char *pattern, struct moment now, struct alder_error *err)
{
    core->now = now;
    struct node_id key;
    if (!key_of(&key, pattern))
        return ALDER_OK;
    struct watch *watch = find(&core->watches, pattern);
    if (!watch && !(watch = add(core, &key)))
        return error_no_memory(err);
    char *copy = strdup(pattern);
    char **slot = copy ? ARRAY_PUSH(&watch->patterns) : NULL;
    if (!slot) {
        free(copy);
        return error_no_memory(err);
    }
    *slot = copy;
    if (announce(watch))
        return ALDER_OK;
    core_unwatch(core, pattern);
    return error_no_memory(err);
}

void core_unwatch(struct core *core, const char *pattern)
{
    struct watch *watch = find(&core->watches, pattern);
    for (size_t i = 0; watch && i < watch->patterns.count; i++) {
        if (strcmp(watch->patterns.items[i], pattern) != 0)
            continue;
        if (watch->patterns.count == 1) {
            remove_watch(&core->watches, watch);
        } else {
            free(watch->patterns.items[i]);
            ARRAY_REMOVE(&watch->patterns, i, 1);
        }
        return;
    }
}

bool core_watch_searching(const struct core *core, const char *pattern)
{
    const struct watch *watch = find(&core->watches, pattern);
    return watch && (watch->searching || core->watches.found.count > 0);
}

static void join(struct core *core, const struct topic_name *name)
{
    struct cid id;
    struct alder_error err;
    if (core->topics.all.count >= WATCHED_TOPICS_MAX) {
        if (!core->watches.warned_of_limit)
            core_notify(core, CORE_NOTICE_NO_ROOM, NULL, "patterns join no more topics, since this node has %d",
                        WATCHED_TOPICS_MAX);
        core->watches.warned_of_limit = true;
    } else if (core_join(core, NULL, name, &id, core->now, &err) != ALDER_OK) {
        core_notify(core, CORE_NOTICE_STORE, NULL, "cannot join %s: %s", name->text, err.message);
    }
}

void watches_tick(struct core *core)
{
    struct watches *watches = &core->watches;
    for (size_t i = 0; i < watches->found.count; i++)
        join(core, &watches->found.items[i]);
    free(watches->found.items);
    memset(&watches->found, 0, sizeof watches->found);
}

void watches_free(struct watches *watches)
{
    while (watches->all.count > 0)
        remove_watch(watches, watches->all.items[0]);
    free(watches->all.items);
    free(watches->found.items);
}
