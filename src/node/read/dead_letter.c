/* Setting an event aside in another topic, with headers that say why it failed and where it came from. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "node/client/topics/resolve.h"
#include "node/folder/groups.h"
#include "node/options.h"
#include "topic/rules/policy.h"

enum { NUMBER_SIZE = 24 };
/* More than the encoding adds to one header, or to the map. */
enum { HEADER_OVERHEAD = 10 };

static const char PREFIX[] = "dead-letter-";

struct letter {
    ARRAY_OF(struct alder_header) headers;
    size_t header_bytes;
    char cid[ALDER_CID_TEXT_SIZE], author[ALDER_PEER_TEXT_SIZE];
    char tries[NUMBER_SIZE], exit_code[NUMBER_SIZE], file_size[NUMBER_SIZE];
    char reason[ALDER_FAILURE_TEXT_MAX + 1], detail[ALDER_FAILURE_TEXT_MAX + 1];
};

/* *out stays NULL if the rules are not here. */
static enum alder_status load_rules(struct descriptor **out, struct alder_node *node, const struct topic_ref *topic,
                                    struct alder_error *err)
{
    if (peer_id_is_none(&topic->owner))
        return descriptor_derive(out, topic->name.text, err);
    struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &topic->id, err);
    if (status == ALDER_OK && !cid_is_none(&view.state.descriptor.cid))
        status = history_load_descriptor(out, view.store, &view.state.descriptor, err);
    database_close(database);
    return status == ALDER_NOT_FOUND ? ALDER_OK : status;
}

static bool has_more_readers(const struct descriptor *target, const struct descriptor *source)
{
    if (!descriptor_is_private(target))
        return descriptor_is_private(source);
    for (size_t i = 0; i < target->readers.peers.count; i++) {
        struct peer_id reader = peer_list_at(target->readers.peers, i);
        if (!policy_may_read(source, &reader))
            return true;
    }
    return false;
}

static enum alder_status check_source(struct alder_node *node, const char *from, const struct descriptor *target,
                                      bool needs_rules, struct alder_error *err)
{
    struct topic_ref topic;
    SCOPED_DESCRIPTOR struct descriptor *source = NULL;
    TRY(node_resolve_topic(node, from, &topic, err));
    if (cid_equal(&topic.id, &target->topic))
        return error_set(err, ALDER_INVALID, "dead letters cannot go to the topic that they come from");
    TRY(load_rules(&source, node, &topic, err));
    if (!source)
        return needs_rules ? held_not_found(&topic, err) : ALDER_OK;
    if (has_more_readers(target, source))
        return error_set(err, ALDER_REJECTED, "%s is private, so its dead letters need a topic with no other readers",
                         topic_format(&topic.owner, topic.name.text).text);
    return ALDER_OK;
}

static enum alder_status check(struct alder_node *node, const char *from, bool needs_rules,
                               const struct alder_failure *failure, struct alder_error *err)
{
    if (!failure->topic)
        return error_set(err, ALDER_INVALID, "no topic was given for dead letters");
    if (failure->group)
        TRY(group_check_name(failure->group, err));
    struct topic_ref topic;
    SCOPED_DESCRIPTOR struct descriptor *target = NULL;
    TRY(node_resolve_topic(node, failure->topic, &topic, err));
    TRY(load_rules(&target, node, &topic, err));
    if (!target)
        return error_set(err, ALDER_NOT_FOUND, "the rules of %s are not on this node; sync it first",
                         topic_format(&topic.owner, topic.name.text).text);
    if (target->ephemeral)
        return error_set(err, ALDER_INVALID, "an ephemeral topic cannot keep dead letters");
    const struct identity *author;
    bool must_request;
    TRY(node_identity(node, failure->as, &author, err));
    TRY(policy_check_author(target, &author->id, &must_request, err));
    return from ? check_source(node, from, target, needs_rules, err) : ALDER_OK;
}

enum alder_status alder_dead_letter_check(struct alder_node *node, const char *from,
                                          const struct alder_failure *failure, struct alder_error *err)
{
    struct alder_failure known;
    TRY(OPTIONS_READ(&known, failure, err));
    return check(node, from, false, &known, err);
}

/* As much as fits, with '?' for each byte that a header cannot hold. NULL if there is nothing. */
static const char *make_text(char out[ALDER_FAILURE_TEXT_MAX + 1], struct slice text)
{
    size_t len = min_size(text.len, ALDER_FAILURE_TEXT_MAX);
    for (size_t at = 0, size; at < len; at += size) {
        for (size = 1; size <= 4 && at + size <= len && !text_is_utf8((struct slice){text.data + at, size});)
            size++;
        if (size <= 4 && at + size <= len && text.data[at] != '\0') {
            memcpy(out + at, text.data + at, size);
        } else {
            out[at] = '?';
            size = 1;
        }
    }
    out[len] = '\0';
    return len > 0 ? out : NULL;
}

static enum alder_status add_header(struct letter *letter, struct alder_header header, struct alder_error *err)
{
    if (!header.value)
        return ALDER_OK;
    letter->header_bytes += strlen(header.name) + strlen(header.value) + HEADER_OVERHEAD;
    return ARRAY_APPEND(&letter->headers, header, err);
}

static const char *make_number(char out[NUMBER_SIZE], uint64_t number)
{
    (void)snprintf(out, NUMBER_SIZE, "%" PRIu64, number);
    return out;
}

static enum alder_status add_own_headers(struct letter *letter, const struct alder_event *event,
                                         const struct alder_failure *failure, struct alder_error *err)
{
    alder_cid_text(letter->cid, &event->cid);
    alder_peer_text(letter->author, &event->author);
    struct slice detail = {failure->error_output.data, failure->error_output.len};
    if (detail.len > ALDER_FAILURE_TEXT_MAX)
        detail = (struct slice){detail.data + detail.len - ALDER_FAILURE_TEXT_MAX, ALDER_FAILURE_TEXT_MAX};
    const struct alder_header own[] = {
        {"dead-letter-topic", event->topic},
        {"dead-letter-cid", letter->cid},
        {"dead-letter-author", letter->author},
        {"dead-letter-group", failure->group},
        {"dead-letter-reason", make_text(letter->reason, slice_from_text(failure->reason))},
        {"dead-letter-stderr", make_text(letter->detail, detail)},
        {"dead-letter-exit", failure->exit_code ? make_number(letter->exit_code, failure->exit_code) : NULL},
        {"dead-letter-tries", failure->tries ? make_number(letter->tries, failure->tries) : NULL},
        {"dead-letter-file-size", event->file ? make_number(letter->file_size, event->file->size) : NULL},
    };
    for (size_t i = 0; i < sizeof own / sizeof own[0]; i++)
        TRY(add_header(letter, own[i], err));
    return ALDER_OK;
}

/* A uuid would make the letters of two groups count as one. */
static enum alder_status add_headers_of_event(struct letter *letter, const struct alder_event *event,
                                              struct alder_error *err)
{
    size_t own_count = letter->headers.count;
    for (size_t i = 0; i < event->header_count; i++) {
        const char *name = event->headers[i].name;
        if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 && strcmp(name, ALDER_MESSAGE_UUID) != 0)
            TRY(add_header(letter, event->headers[i], err));
    }
    if (letter->header_bytes + HEADER_OVERHEAD <= ALDER_HEADERS_MAX)
        return ALDER_OK;
    letter->headers.count = own_count;
    return add_header(letter, (struct alder_header){"dead-letter-omitted", "headers"}, err);
}

static void letter_free(struct letter *letter)
{
    free(letter->headers.items);
}

enum alder_status alder_dead_letter(struct alder_node *node, const struct alder_event *event,
                                    const struct alder_failure *failure, int timeout_ms, struct alder_error *err)
{
    struct alder_failure known;
    TRY(OPTIONS_READ(&known, failure, err));
    if (event->kind != ALDER_EVENT)
        return error_set(err, ALDER_INVALID, "a notice cannot be a dead letter");
    TRY(check(node, event->topic, true, &known, err));
    SCOPED(letter_free) struct letter letter = {0};
    TRY(add_own_headers(&letter, event, &known, err));
    TRY(add_headers_of_event(&letter, event, err));
    char id[sizeof PREFIX + ALDER_CID_TEXT_SIZE + GROUP_NAME_MAX];
    (void)snprintf(id, sizeof id, "%s%s-%s", PREFIX, letter.cid, known.group ? known.group : "");
    struct alder_message message =
        ALDER_OPTIONS(alder_message, .payload = event->payload, .as = known.as, .subject = event->subject,
                      .headers = letter.headers.items, .header_count = letter.headers.count,
                      .ttl_ms = event->expires_in_ms, .id = id);
    enum alder_status status = alder_publish(node, known.topic, &message, timeout_ms, NULL, err);
    return status == ALDER_CONFLICT ? ALDER_OK : status; /* An earlier run wrote it, with its own account of why. */
}
