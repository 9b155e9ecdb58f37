#include "chat/pointer.h"

#include <inttypes.h>
#include <stdio.h>

#include "chat/record.h"

enum alder_status pointer_encode(struct buffer *out, const struct pointer *pointer, const char *position,
                                 struct alder_error *err)
{
    const struct topic_ref *conversation = &pointer->conversation;
    struct topic_text topic = topic_format(&conversation->owner, conversation->name.text);
    struct cid_text descriptor = cid_format(&pointer->rules.cid);
    char version[RECORD_NUMBER_SIZE];
    (void)snprintf(version, sizeof version, "%" PRIu64, pointer->rules.rank);
    struct header headers[6] = {
        record_header("conversation", topic.text),
        record_header("partition", "0"),
        record_header("reason", pointer->added ? "added" : "message"),
    };
    size_t count = 3;
    if (*position)
        headers[count++] = record_header("position", position);
    if (!peer_id_is_none(&conversation->owner)) {
        headers[count++] = record_header("version", version);
        headers[count++] = record_header("descriptor", descriptor.text);
    }
    return headers_encode(out, headers, count, err);
}

enum alder_status pointer_parse_conversation(struct topic_ref *out, struct slice text, struct alder_error *err)
{
    const uint8_t *slash = text.len > 0 && text.data[0] == '@' ? memchr(text.data, '/', text.len) : NULL;
    if (!slash)
        return error_set(err, ALDER_MALFORMED, "it names no topic");
    struct slice owner_text = {text.data + 1, (size_t)(slash - text.data) - 1};
    struct peer_id owner = {0};
    if (!slice_equal(owner_text, slice_from_text("open")))
        TRY(peer_id_parse(&owner, owner_text, err));
    TRY(topic_ref_decode(out, &owner, (struct slice){slash + 1, text.len - owner_text.len - 2}, err));
    if (!name_is_conversation(name_split(out->name.text).kind))
        return error_set(err, ALDER_MALFORMED, "its topic is no conversation");
    return name_check_owner(out->name.text, &owner, err);
}

static enum alder_status read_pointer(struct pointer *out, struct slice headers, struct alder_error *err)
{
    TRY(pointer_parse_conversation(&out->conversation, record_text(headers, "conversation"), err));
    if (peer_id_is_none(&out->conversation.owner))
        return ALDER_OK;
    out->added = slice_equal(record_text(headers, "reason"), slice_from_text("added"));
    if (!record_number(headers, "version", &out->rules.rank))
        return error_set(err, ALDER_MALFORMED, "it names no version of the group's rules");
    return cid_parse(&out->rules.cid, record_text(headers, "descriptor"), err);
}

enum alder_status pointer_decode(struct pointer *out, struct slice headers, struct alder_error *err)
{
    *out = (struct pointer){0};
    return read_pointer(out, headers, err) == ALDER_OK ? ALDER_OK : error_wrap(err, ALDER_MALFORMED, "pointer");
}

enum alder_status pointer_check_record(const struct descriptor *rules, const struct event *record,
                                       struct alder_error *err)
{
    struct pointer pointer;
    if (!rules || rules->kind != NAME_INBOX || peer_list_has(rules->readers.peers, &record->author))
        return ALDER_OK;
    if (record->payload.len == 0 && record->subject.len == 0 && record->headers.len > 0 &&
        headers_check(record->headers, NULL) == ALDER_OK && pointer_decode(&pointer, record->headers, NULL) == ALDER_OK)
        return ALDER_OK;
    return error_set(
        err, ALDER_REJECTED,
        "%s is not allowed to publish to another's inbox, which takes only pointers; write to chat.direct.me:PEER",
        peer_id_format(&record->author).text);
}
