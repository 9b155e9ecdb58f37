/* The routes that list, show, create, update, join and leave topics. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "gateway/api/handlers.h"
#include "json/event.h"
#include "json/info.h"

enum { PREVIEW_BYTES_MAX = 4096, LEAVING_MS = 2000 };

static struct alder_node *node_of(const struct request *request)
{
    return request->hub->options.node;
}

static enum alder_status admit(struct request *request, const char *typed, char **topic, struct alder_error *err)
{
    return admit_topic(&request->hub->admission, &request->caller, ACCESS_READ, typed, topic, err);
}

static enum alder_status put_topic(struct request *request, const char *topic, struct alder_error *err)
{
    struct alder_topic_info *info;
    TRY(alder_topic_info(node_of(request), topic, &info, err));
    enum alder_status status = json_put_topic(&request->answer, info, err);
    alder_free(info);
    return status;
}

/* Adds "last" to the object that the answer ends with. A topic that the caller cannot decrypt has none. */
static void add_last_event(struct request *request, const char *topic)
{
    struct buffer *out = &request->answer;
    if (out->failed)
        return;
    out->len--;
    struct alder_read_options options =
        ALDER_OPTIONS(alder_read_options, .as = caller_identity(&request->caller), .backward = true);
    struct alder_reader *reader = NULL;
    const struct alder_event *event;
    if (alder_log(&reader, node_of(request), topic, &options, NULL) == ALDER_OK &&
        alder_reader_next(reader, &event, 0, NULL) == ALDER_OK && event->kind == ALDER_EVENT) {
        struct alder_event preview = *event;
        if (preview.payload.len > PREVIEW_BYTES_MAX)
            preview.payload.len = 0;
        json_put_open(out, "last", '{');
        json_put_event_members(out, &preview, &(struct json_event_cache){0});
        json_put_close(out, '}');
    } else {
        json_put_json(out, "last", "null");
    }
    alder_reader_close(reader);
    json_put_close(out, '}');
}

static enum alder_status put_topics(struct request *request, const struct alder_strings *topics, bool with_last,
                                    struct alder_error *err)
{
    json_put_open(&request->answer, NULL, '{');
    json_put_open(&request->answer, "topics", '[');
    for (size_t i = 0; i < topics->count; i++) {
        enum alder_status status =
            admit_canonical(&request->hub->admission, &request->caller, ACCESS_READ, topics->items[i], err);
        if (status == ALDER_OK)
            status = put_topic(request, topics->items[i], err);
        if (status == ALDER_REJECTED || status == ALDER_NOT_FOUND) /* The second: it was purged meanwhile. */
            continue;
        TRY(status);
        if (with_last)
            add_last_event(request, topics->items[i]);
    }
    json_put_close(&request->answer, ']');
    json_put_close(&request->answer, '}');
    return ALDER_OK;
}

enum alder_status route_topics_list(struct request *request, struct alder_error *err)
{
    bool with_last = false;
    TRY(request_query_flag(&with_last, request, "last", err));
    struct alder_strings *topics;
    TRY(alder_topic_list(node_of(request), request_query(request, "pattern"), &topics, err));
    enum alder_status status = put_topics(request, topics, with_last, err);
    alder_free(topics);
    return status;
}

enum alder_status route_topics_show(struct request *request, struct alder_error *err)
{
    char *topic;
    TRY(admit(request, request->argument, &topic, err));
    enum alder_status status = put_topic(request, topic, err);
    alder_free(topic);
    return status;
}

enum alder_status route_topics_leave(struct request *request, struct alder_error *err)
{
    char *topic;
    TRY(admit(request, request->argument, &topic, err));
    enum alder_status status = alder_topic_leave(node_of(request), topic, false, err);
    alder_free(topic);
    return status;
}

enum alder_status route_topics_leave_group(struct request *request, struct alder_error *err)
{
    char *topic;
    TRY(admit(request, request->argument, &topic, err));
    enum alder_status status =
        alder_group_leave(node_of(request), caller_identity(&request->caller), topic, LEAVING_MS, err);
    alder_free(topic);
    if (status != ALDER_OK && status != ALDER_TIMEOUT)
        return status;
    json_put_open(&request->answer, NULL, '{');
    json_put_bool(&request->answer, "heard", status == ALDER_OK);
    json_put_close(&request->answer, '}');
    return ALDER_OK;
}

enum alder_status route_topics_invite(struct request *request, struct alder_error *err)
{
    char *topic;
    char *link = NULL;
    TRY(admit(request, request->argument, &topic, err));
    enum alder_status status = alder_topic_invite(node_of(request), topic, &link, err);
    json_put_lone_member(&request->answer, "invite", link);
    alder_free(link);
    alder_free(topic);
    return status;
}

static enum alder_status read_file_policy(uint64_t *out, const struct caller *caller, struct json_document *body,
                                          struct alder_error *err)
{
    struct slice value = json_member(body->root, "files");
    if (json_kind_of(value) == JSON_KIND_NONE)
        return ALDER_OK;
    if (!caller_has_scope(caller, "admin"))
        return error_set(err, ALDER_REJECTED, "only an admin may choose which files the node fetches");
    if (json_kind_of(value) == JSON_KIND_STRING && (json_says(value, "all") || json_says(value, "none")))
        *out = json_says(value, "all") ? ALDER_FILES_ALL : 0;
    else if (document_count(out, body, "files", INT64_MAX, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "files must be \"all\", \"none\" or a number of bytes");
    *out = *out > 0 ? *out : ALDER_FILES_NONE;
    return ALDER_OK;
}

enum alder_status route_topics_join(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *typed;
    TRY(document_required(&typed, body, "topic", err));
    struct alder_join_options options = ALDER_OPTIONS(alder_join_options, .as = caller_identity(&request->caller));
    TRY(read_file_policy(&options.files, &request->caller, body, err));
    char *topic;
    TRY(admit(request, typed, &topic, err));
    enum alder_status status =
        alder_topic_join(node_of(request), alder_is_invite(typed) ? typed : topic, &options, err);
    if (status == ALDER_OK)
        status = put_topic(request, topic, err);
    alder_free(topic);
    return status;
}

/* free() releases out->items, also after a failure. A NULL audience does not take "anyone". */
static enum alder_status read_peers(struct alder_strings *out, enum alder_audience *audience,
                                    const struct caller *caller, struct json_document *body, const char *key,
                                    struct alder_error *err)
{
    struct slice list = json_member(body->root, key);
    if (json_kind_of(list) == JSON_KIND_NONE)
        return ALDER_OK;
    if (json_kind_of(list) != JSON_KIND_ARRAY)
        return error_set(err, ALDER_INVALID, "%s must be an array of peers", key);
    size_t count = 0;
    for (struct slice rest = list, item; json_next_item(&rest, &item);)
        count++;
    const char **items = calloc(count + 1, sizeof *items);
    if (!(out->items = items))
        return error_no_memory(err);
    for (struct slice item; json_next_item(&list, &item);) {
        const char *peer = json_text(body, item);
        if (!peer)
            return error_set(err, ALDER_INVALID, "%s must be an array of strings", key);
        if (audience && strcmp(peer, "anyone") == 0)
            *audience = ALDER_AUDIENCE_ANYONE;
        else
            items[out->count++] = admit_peer(caller, peer);
    }
    return ALDER_OK;
}

/* Sets *choice to 1 or 2, unless the member is absent. */
static enum alder_status read_choice(int *choice, struct json_document *body, const char *key, const char *first,
                                     const char *second, struct alder_error *err)
{
    const char *word = NULL;
    TRY(document_text(&word, body, key, err));
    if (word && strcasecmp(word, first) != 0 && strcasecmp(word, second) != 0)
        return error_set(err, ALDER_INVALID, "%s must be \"%s\" or \"%s\"", key, first, second);
    if (word)
        *choice = strcasecmp(word, first) == 0 ? 1 : 2;
    return ALDER_OK;
}

static void free_rules(struct alder_rules *rules)
{
    free((void *)rules->publishers.items);
    free((void *)rules->requesters.items);
    free((void *)rules->readers.items);
    free((void *)rules->admins.items);
    free((void *)rules->remove.items);
}

static enum alder_status read_rules(struct alder_rules *rules, const struct caller *caller, struct json_document *body,
                                    struct alder_error *err)
{
    int linking = 0, history = 0;
    TRY(read_choice(&linking, body, "linking", "last-seen", "custom", err));
    TRY(read_choice(&history, body, "history", "all", "joined", err));
    rules->linking =
        (enum alder_linking[]){ALDER_LINKING_UNCHANGED, ALDER_LINKING_LAST_SEEN, ALDER_LINKING_CUSTOM}[linking];
    rules->history = (enum alder_history[]){ALDER_HISTORY_UNCHANGED, ALDER_HISTORY_ALL, ALDER_HISTORY_JOINED}[history];
    TRY(read_peers(&rules->admins, NULL, caller, body, "admins", err));
    TRY(read_peers(&rules->remove, NULL, caller, body, "remove", err));
    TRY(document_flag(&rules->is_private, body, "private", err));
    TRY(document_flag(&rules->ephemeral, body, "ephemeral", err));
    TRY(read_peers(&rules->publishers, &rules->publishing, caller, body, "allow", err));
    TRY(read_peers(&rules->requesters, &rules->requesting, caller, body, "requests", err));
    return read_peers(&rules->readers, NULL, caller, body, "readers", err);
}

/* A misspelt "private" must not make a public topic. */
static enum alder_status check_members(struct json_document *body, const char *also, struct alder_error *err)
{
    const char *const known[] = {also,      "allow",   "requests", "readers",   "admins",
                                 "history", "private", "linking",  "ephemeral", NULL};
    for (struct slice rest = body->root, key, value; json_next_member(&rest, &key, &value);) {
        const char *const *name = known;
        while (*name && !json_says(key, *name))
            name++;
        if (!*name)
            return error_set(err, ALDER_INVALID, "unknown member %.*s", key.len < 100 ? (int)key.len : 100,
                             (const char *)key.data);
    }
    return ALDER_OK;
}

enum alder_status route_topics_create(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *name;
    TRY(check_members(body, "name", err));
    TRY(document_required(&name, body, "name", err));
    char *spelling;
    if (asprintf(&spelling, "@%s/%s", request->caller.peer, name) < 0)
        return error_no_memory(err);
    char *topic = NULL;
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .as = caller_identity(&request->caller));
    enum alder_status status =
        admit_topic(&request->hub->admission, &request->caller, ACCESS_WRITE, spelling, &topic, err);
    if (status == ALDER_OK)
        status = read_rules(&rules, &request->caller, body, err);
    if (status == ALDER_OK)
        status = alder_topic_create(node_of(request), strchr(topic, '/') + 1, &rules, NULL, err);
    if (status == ALDER_OK)
        status = put_topic(request, topic, err);
    free_rules(&rules);
    alder_free(topic);
    free(spelling);
    return status;
}

enum alder_status route_topics_update(struct request *request, struct json_document *body, struct alder_error *err)
{
    char *topic;
    TRY(check_members(body, "remove", err));
    TRY(admit_topic(&request->hub->admission, &request->caller, ACCESS_WRITE, request->argument, &topic, err));
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .as = caller_identity(&request->caller));
    enum alder_status status = read_rules(&rules, &request->caller, body, err);
    if (status == ALDER_OK)
        status = alder_topic_update(node_of(request), topic, &rules, err);
    if (status == ALDER_OK)
        status = put_topic(request, topic, err);
    free_rules(&rules);
    alder_free(topic);
    return status;
}
