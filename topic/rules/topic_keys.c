#include "topic/rules/topic_keys.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>

#define EARLIER_KEYS_BINDING "alder/earlier-keys/1"

/* A two-byte head, then the sealed box. */
enum { WRAPPED_ITEM_SIZE = 2 + CIPHER_WRAPPED_SIZE };

struct slice readers_wrapped_key(const struct readers *readers, const struct peer_id *peer)
{
    size_t index;
    if (!peer_list_find(readers->peers, peer, &index))
        return (struct slice){0};
    const uint8_t *end = readers->wrapped_keys.items.data + (index + 1) * WRAPPED_ITEM_SIZE;
    return (struct slice){end - CIPHER_WRAPPED_SIZE, CIPHER_WRAPPED_SIZE};
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(((const struct cipher_key *)a)->id, ((const struct cipher_key *)b)->id, KEY_ID_SIZE);
}

const struct cipher_key *topic_keys_find(const struct topic_keys *keys, const uint8_t id[KEY_ID_SIZE])
{
    struct cipher_key wanted;
    memcpy(wanted.id, id, KEY_ID_SIZE);
    return keys->known.count > 0 ? bsearch(&wanted, keys->known.items, keys->known.count, sizeof wanted, compare_ids)
                                 : NULL;
}

static int compare_pointed(const void *a, const void *b)
{
    return compare_ids(*(const struct cipher_key *const *)a, *(const struct cipher_key *const *)b);
}

static void wipe_and_free(struct cipher_key *keys, size_t count)
{
    if (keys != NULL)
        sodium_memzero(keys, count * sizeof *keys);
    free(keys);
}

/* Sorts once, so that a long list of earlier keys takes no quadratic time. It sorts pointers, into a new array, because
 * realloc and qsort would leave copies of the keys in freed memory. */
static enum alder_status add_keys(struct topic_keys *keys, struct slice secrets, struct alder_error *err)
{
    size_t added_count = secrets.len / CIPHER_SECRET_SIZE, count = keys->known.count + added_count;
    SCOPED_MEMORY struct cipher_key *added = calloc(added_count, sizeof *added);
    SCOPED_MEMORY const struct cipher_key **order = calloc(count, sizeof(struct cipher_key *));
    struct cipher_key *merged = added && order ? calloc(count, sizeof *merged) : NULL;
    if (merged == NULL)
        return error_no_memory(err);
    for (size_t i = 0; i < added_count; i++)
        cipher_key_from_secret(&added[i], secrets.data + i * CIPHER_SECRET_SIZE);
    for (size_t i = 0; i < count; i++)
        order[i] = i < added_count ? &added[i] : &keys->known.items[i - added_count];
    qsort(order, count, sizeof(struct cipher_key *), compare_pointed);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_ids(&merged[kept - 1], order[i]) != 0)
            merged[kept++] = *order[i];
    sodium_memzero(added, added_count * sizeof *added);
    wipe_and_free(keys->known.items, keys->known.count);
    keys->known.items = merged;
    keys->known.count = kept;
    return ALDER_OK;
}

/* A direct conversation and its typing topic share the conversation's key. */
static enum alder_status agree(struct cipher_key *out, const struct descriptor *descriptor,
                               const struct identity *reader, struct alder_error *err)
{
    struct name_parts parts = name_split(descriptor->name.text);
    assert(parts.user_count == 2);
    struct cid conversation = topic_id_of(NULL, name_for_users(NAME_DIRECT, &parts.users[0], &parts.users[1]).text);
    const struct peer_id *other = &parts.users[peer_id_equal(&reader->id, &parts.users[0]) ? 1 : 0];
    return cipher_key_agree(out, reader, other, &conversation, err);
}

static enum alder_status unwrap(struct cipher_key *out, struct buffer *earlier, const struct readers *readers,
                                const struct identity *reader, struct alder_error *err)
{
    struct slice wrapped = readers_wrapped_key(readers, &reader->id);
    assert(wrapped.len > 0);
    TRY(cipher_key_unwrap(out, wrapped.data, reader, err));
    if (memcmp(out->id, readers->key_id.data, KEY_ID_SIZE) != 0)
        return error_set(err, ALDER_MALFORMED, "the wrapped key is not the one that is named");
    if (readers->earlier_keys.len == 0)
        return ALDER_OK;
    return cipher_decrypt(earlier, readers->earlier_keys, out, slice_from_text(EARLIER_KEYS_BINDING), err);
}

static enum alder_status learn(struct topic_keys *keys, struct cipher_key *current, const struct descriptor *descriptor,
                               const struct identity *reader, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer secrets = {0};
    buffer_reserve(&secrets, descriptor->readers.earlier_keys.len + CIPHER_SECRET_SIZE);
    enum alder_status status = descriptor_is_derived(descriptor)
                                   ? agree(current, descriptor, reader, err)
                                   : unwrap(current, &secrets, &descriptor->readers, reader, err);
    TRY(status == ALDER_MALFORMED ? error_wrap(err, ALDER_REJECTED, "the keys of \"%s\"", descriptor->name.text)
                                  : status);
    buffer_append(&secrets, current->secret, CIPHER_SECRET_SIZE);
    return secrets.failed ? error_no_memory(err) : add_keys(keys, buffer_view(&secrets), err);
}

enum alder_status topic_keys_open(struct topic_keys *keys, struct cipher_key *current,
                                  const struct descriptor *descriptor, const struct identity *reader,
                                  struct alder_error *err)
{
    for (size_t i = keys->opened.count; i-- > 0;) {
        if (cid_equal(&keys->opened.items[i].descriptor, &descriptor->cid)) {
            *current = *topic_keys_find(keys, keys->opened.items[i].key_id);
            return ALDER_OK;
        }
    }
    TRY(learn(keys, current, descriptor, reader, err));
    struct opened_descriptor *opened = ARRAY_PUSH(&keys->opened);
    if (opened == NULL)
        return error_no_memory(err);
    opened->descriptor = descriptor->cid;
    memcpy(opened->key_id, current->id, KEY_ID_SIZE);
    return ALDER_OK;
}

void topic_keys_write_earlier(struct buffer *out, const struct topic_keys *keys, const struct cipher_key *current,
                              struct random *random)
{
    size_t count = keys->known.count - (topic_keys_find(keys, current->id) != NULL);
    /* With the room reserved, no reallocation leaves a copy of the secrets behind. */
    if (count == 0 || !buffer_reserve(out, CIPHER_OVERHEAD + count * CIPHER_SECRET_SIZE))
        return;
    size_t start = cipher_begin(out, random);
    for (size_t i = 0; i < keys->known.count; i++)
        if (compare_ids(&keys->known.items[i], current) != 0)
            buffer_append(out, keys->known.items[i].secret, CIPHER_SECRET_SIZE);
    cipher_end(out, start, current, slice_from_text(EARLIER_KEYS_BINDING));
}

void topic_keys_free(struct topic_keys *keys)
{
    wipe_and_free(keys->known.items, keys->known.count);
    free(keys->opened.items);
    *keys = (struct topic_keys){0};
}
