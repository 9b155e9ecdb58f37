#include "core/topics/watch.h"

#include <stdlib.h>

#include "core/lookup/keys.h"
#include "topic/select/pattern.h"

/* Anyone can announce a name, so watching joins no more topics once the node has this many. */
enum { WATCHED_TOPICS_MAX = 4096 };

/* The patterns that share a first segment. */
struct segment_watch {
    struct watches *all;
    struct node_id key;
    struct interest *interest;
    bool searching;
    ARRAY_OF(char *) patterns; /* Once for each watches_add. */
};

void watches_init(struct watches *watches, struct interests *interests, struct topics *topics)
{
    *watches = (struct watches){.driver = topics->driver, .interests = interests, .topics = topics};
    map_init(&watches->all, sizeof(struct node_id), sizeof(struct segment_watch *), NULL);
}

static bool any_matches(const struct segment_watch *watch, struct slice name)
{
    for (size_t i = 0; i < watch->patterns.count; i++)
        if (pattern_matches(slice_from_text(watch->patterns.items[i]), PATTERN_TOPICS, name))
            return true;
    return false;
}

static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    (void)holder;
    struct segment_watch *watch = owner;
    struct watches *watches = watch->all;
    struct topic_name name;
    struct cid id;
    memcpy(id.bytes, record->contact.id.bytes, CID_SIZE);
    const struct topic *topic = topics_find(watches->topics, &id);
    if (record->kind != RECORD_NAME || (topic && topic->joined) || !any_matches(watch, record->value) ||
        watches->found.count == WATCHED_TOPICS_MAX || !keys_read_name(&name, &watch->key, record))
        return;
    (void)ARRAY_APPEND(&watches->found, name, NULL);
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)nearest;
    (void)count;
    ((struct segment_watch *)owner)->searching = false;
}

/* Our record carries the pattern, so that a topic's first publisher knows whether to wait for us. A node has one record
 * under a key, so with several patterns it carries none, which stands for any. */
static bool announce(struct segment_watch *watch)
{
    static const struct interest_listener listener = {on_found, on_searched};
    struct interest_options options = {
        .key = watch->key, .kind = RECORD_WATCHER, .listener = &listener, .owner = watch};
    if (watch->patterns.count == 1 && strlen(watch->patterns.items[0]) <= RECORD_VALUE_MAX)
        options.value = slice_from_text(watch->patterns.items[0]);
    interest_close(watch->interest);
    watch->interest = interest_open(watch->all->interests, &options, watch->all->driver->now.steady_ms);
    watch->searching = watch->interest != NULL;
    return watch->searching;
}

/* False if the pattern starts with a wildcard. */
static bool pattern_key(struct node_id *key, const char *pattern)
{
    struct slice head = pattern_literal_head(slice_from_text(pattern), PATTERN_TOPICS);
    if (head.len > 0)
        *key = keys_of_name(head);
    return head.len > 0;
}

static struct segment_watch *find(const struct watches *watches, const char *pattern)
{
    struct node_id key;
    return pattern_key(&key, pattern) ? map_object(&watches->all, &key) : NULL;
}

static void remove_watch(struct watches *watches, struct segment_watch *watch)
{
    map_remove(&watches->all, &watch->key);
    interest_close(watch->interest);
    for (size_t i = 0; i < watch->patterns.count; i++)
        free(watch->patterns.items[i]);
    free(watch->patterns.items);
    free(watch);
}

enum alder_status watches_add(struct watches *watches, const char *pattern, struct alder_error *err)
{
    struct node_id key;
    if (!pattern_key(&key, pattern))
        return ALDER_OK;
    struct segment_watch *watch = map_object(&watches->all, &key);
    if (!watch && !(watch = map_add_object(&watches->all, &key, sizeof *watch)))
        return error_no_memory(err);
    watch->all = watches;
    watch->key = key;
    char *copy = strdup(pattern);
    if (!copy || ARRAY_APPEND(&watch->patterns, copy, NULL) != ALDER_OK) {
        free(copy);
        return error_no_memory(err);
    }
    if (announce(watch))
        return ALDER_OK;
    watches_remove(watches, pattern);
    return error_no_memory(err);
}

void watches_remove(struct watches *watches, const char *pattern)
{
    struct segment_watch *watch = find(watches, pattern);
    for (size_t i = 0; watch && i < watch->patterns.count; i++) {
        if (strcmp(watch->patterns.items[i], pattern) != 0)
            continue;
        if (watch->patterns.count == 1) {
            remove_watch(watches, watch);
        } else {
            free(watch->patterns.items[i]);
            ARRAY_REMOVE(&watch->patterns, i, 1);
        }
        return;
    }
}

bool watches_searching(const struct watches *watches, const char *pattern)
{
    const struct segment_watch *watch = find(watches, pattern);
    return watch && (watch->searching || watches->found.count > 0);
}

static void join(struct watches *watches, const struct topic_name *name)
{
    struct cid id;
    struct alder_error err;
    if (watches->topics->all.count >= WATCHED_TOPICS_MAX) {
        if (!watches->warned_of_limit)
            driver_notify(watches->driver, CORE_NOTICE_NO_ROOM, NULL,
                          "patterns join no more topics, since this node has %d", WATCHED_TOPICS_MAX);
        watches->warned_of_limit = true;
    } else if (topics_join(watches->topics, NULL, name->text, &id, &err) != ALDER_OK) {
        driver_notify(watches->driver, CORE_NOTICE_STORE, NULL, "cannot join %s: %s", name->text, err.message);
    }
}

void watches_tick(struct watches *watches)
{
    for (size_t i = 0; i < watches->found.count; i++)
        join(watches, &watches->found.items[i]);
    free(watches->found.items);
    memset(&watches->found, 0, sizeof watches->found);
}

void watches_free(struct watches *watches)
{
    while (watches->all.count > 0)
        remove_watch(watches, map_object_at(&watches->all, 0));
    map_free(&watches->all);
    free(watches->found.items);
}
