#include "topic/history/write/retry.h"

#include <sodium.h>

#include "event/file.h"
#include "topic/history/graph/writer.h"
#include "topic/history/read/replay.h"

static void add_parts(crypto_generichash_state *state, const struct slice *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t len[8];
        bytes_put_uint(len, sizeof len, parts[i].len);
        crypto_generichash_update(state, len, sizeof len);
        crypto_generichash_update(state, parts[i].data, parts[i].len);
    }
}

/* Each try has a salt and a key of its own, so an encrypted file is known by the digest of its plain text. */
static void add_file(crypto_generichash_state *state, const struct draft *draft)
{
    struct file_description file;
    if (!file_description_read(&file, draft->file))
        return;
    const struct cid *digest = cid_is_none(&draft->file_digest) && file.size > 0 ? &file.root : &draft->file_digest;
    const struct slice parts[] = {{digest->bytes, CID_SIZE}, file.name, file.type};
    add_parts(state, parts, sizeof parts / sizeof parts[0]);
}

struct content_tag retry_tag(const struct identity *author, const struct publication *publication)
{
    const struct draft *draft = &publication->draft;
    const struct slice parts[] = {
        publication->key, {draft->parent.bytes, CID_SIZE}, draft->subject, draft->headers, draft->payload};
    crypto_generichash_state state;
    crypto_generichash_init(&state, author->retry_key, sizeof author->retry_key, CONTENT_TAG_SIZE);
    add_parts(&state, parts, sizeof parts / sizeof parts[0]);
    add_file(&state, draft);
    if (draft->write != WRITE_NONE)
        add_parts(&state, (const struct slice[]){write_kind_encoded(draft->write)}, 1);
    struct content_tag tag;
    crypto_generichash_final(&state, tag.bytes, CONTENT_TAG_SIZE);
    sodium_memzero(&state, sizeof state);
    return tag;
}

struct cid retry_key_hash(const struct peer_id *author, struct slice key)
{
    struct cid hash;
    crypto_generichash(hash.bytes, CID_SIZE, key.data, key.len, author->bytes, PEER_ID_SIZE);
    return hash;
}

enum alder_status retry_find(struct history *h, const struct peer_id *author, struct slice key, struct first_try *out,
                             struct alder_error *err)
{
    struct cid hash = retry_key_hash(author, key);
    struct slice value;
    TRY(section_read(h->view.store, key_of_cid(writer_number(h), SECTION_KEYS, &hash), &value, err));
    *out = (struct first_try){0};
    if (!content_tag_read(&out->tag, value, 8 + CID_SIZE))
        return error_set(err, ALDER_CORRUPT, "the stored record of an id is %zu bytes long", value.len);
    out->arrival = bytes_get_uint(value.data, 8);
    memcpy(out->cid.bytes, value.data + 8, CID_SIZE);
    return ALDER_OK;
}

static enum alder_status refuse(const struct first_try *first, struct alder_error *err)
{
    return error_set(err, ALDER_CONFLICT, "the id is taken by %s %s, which has other content; use a new id",
                     first->request.len > 0 ? "the waiting request" : "event", cid_format(&first->cid).text);
}

/* The first try in the clear, with the parent that its author chose. *out borrows from both buffers.
 * ALDER_NOT_FOUND or ALDER_REJECTED if this node can no longer read it. */
static enum alder_status read_first_try(struct history *h, const struct first_try *first, uint64_t now_ms,
                                        struct buffer *stored, struct buffer *plain, struct event *out,
                                        struct alder_error *err)
{
    if (first->request.len > 0) {
        TRY(request_decode(out, first->request, err));
    } else {
        struct found_object found;
        struct descriptor *rules;
        TRY(history_get(h->view.store, &first->cid, now_ms, stored, &found, err));
        if (!found.valid)
            return ALDER_NOT_FOUND;
        TRY(writer_descriptor(h, &found.item.descriptor.cid, &rules, err));
        *out = found.item.event;
        if (rules->linking == LINKING_LAST_SEEN)
            out->parent = (struct cid){{0}};
    }
    struct key_holder holder = writer_key_holder(h);
    return topic_keys_decrypt(&holder, NULL, out, plain, err);
}

static enum alder_status compare_with_stored(struct history *h, const struct draft *draft,
                                             const struct first_try *first, uint64_t now_ms, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer stored = {0}, plain = {0};
    struct event event;
    enum alder_status status = read_first_try(h, first, now_ms, &stored, &plain, &event, err);
    /* The first try can no longer be read, so take this as a retry, as release 0.1.0 did for any repeated key. */
    if (status == ALDER_NOT_FOUND || status == ALDER_REJECTED)
        return ALDER_OK;
    TRY(status);
    bool same = slice_equal(event.payload, draft->payload) && slice_equal(event.subject, draft->subject) &&
                slice_equal(event.headers, draft->headers) && cid_equal(&event.parent, &draft->parent) &&
                (event.file.len > 0) == (draft->file.len > 0) && event_write_kind(&event) == draft->write;
    return same ? ALDER_OK : refuse(first, err);
}

enum alder_status retry_check(struct history *h, const struct identity *author, const struct publication *publication,
                              const struct first_try *first, uint64_t now_ms, struct alder_error *err)
{
    if (sodium_is_zero(first->tag.bytes, CONTENT_TAG_SIZE))
        return compare_with_stored(h, &publication->draft, first, now_ms, err);
    struct content_tag tag = retry_tag(author, publication);
    return sodium_memcmp(tag.bytes, first->tag.bytes, CONTENT_TAG_SIZE) == 0 ? ALDER_OK : refuse(first, err);
}
