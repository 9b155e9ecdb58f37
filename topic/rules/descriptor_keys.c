#include "topic/rules/descriptor_keys.h"

#define EARLIER_KEYS_BINDING "alder/earlier-keys/1"

/* A two-byte head, then the sealed box. */
enum { WRAPPED_ITEM_SIZE = 2 + CIPHER_WRAPPED_SIZE };

bool descriptor_has_keys(const struct descriptor *descriptor)
{
    return descriptor->kind == NAME_DIRECT || descriptor->readers.key_id.len > 0;
}

static enum alder_status agree(struct key_set *out, const struct descriptor *descriptor, const struct identity *reader,
                               struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct name_parts parts = name_split(descriptor->name.text);
    const struct peer_id *other = &parts.users[peer_id_equal(&reader->id, &parts.users[0]) ? 1 : 0];
    return cipher_key_agree(&key, reader, other, &descriptor->topic, NULL) == ALDER_OK ? key_set_add(out, &key, err)
                                                                                       : ALDER_OK;
}

static enum alder_status unwrap(struct key_set *out, const struct readers *readers, size_t index,
                                const struct identity *reader, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    SCOPED(buffer_wipe_and_free) struct buffer earlier = {0};
    const uint8_t *end = readers->wrapped_keys.items.data + (index + 1) * WRAPPED_ITEM_SIZE;
    if (cipher_key_unwrap(&key, end - CIPHER_WRAPPED_SIZE, reader, NULL) != ALDER_OK ||
        memcmp(key.id, readers->key_id.data, KEY_ID_SIZE) != 0)
        return ALDER_OK;
    TRY(key_set_add(out, &key, err));
    cipher_decrypt(&earlier, readers->earlier_keys, &key, slice_from_text(EARLIER_KEYS_BINDING), NULL);
    TRY(buffer_status(&earlier, err));
    return key_set_add_secrets(out, buffer_view(&earlier), err);
}

enum alder_status descriptor_open_keys(struct key_set *out, const struct descriptor *descriptor,
                                       const struct identity *reader, struct alder_error *err)
{
    size_t index;
    if (!descriptor_has_keys(descriptor) || !identity_is_root(reader) ||
        !peer_list_find(descriptor->readers.peers, &reader->id, &index))
        return ALDER_OK;
    return descriptor_is_derived(descriptor) ? agree(out, descriptor, reader, err)
                                             : unwrap(out, &descriptor->readers, index, reader, err);
}
