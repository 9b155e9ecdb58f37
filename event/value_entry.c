#include "event/value_entry.h"

#include <nettle/sha2.h>
#include <nettle/version.h>
#include <sodium.h>

#define SLOT_PREFIX "alder/slot/1"

/* An item is a byte string of the event's index, the slot, the stamp and the short ids. */
enum {
    STAMP_SIZE = 7,
    STAMP_AT = 1 + VALUE_SLOT_SIZE,
    REPLACED_AT = STAMP_AT + STAMP_SIZE,
    ITEM_SIZE_MAX = REPLACED_AT + VALUE_REPLACED_MAX * VALUE_SHORT_ID_SIZE,
    ITEM_HEAD_SIZE = 2,
};

struct value_slot value_slot_of_subject(struct slice subject)
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct value_slot slot;
    sha256_init(&hash);
    sha256_update(&hash, strlen(SLOT_PREFIX), (const uint8_t *)SLOT_PREFIX);
    if (subject.len > 0)
        sha256_update(&hash, subject.len, subject.data);
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&hash, digest);
#else
    sha256_digest(&hash, sizeof digest, digest);
#endif
    memcpy(slot.bytes, digest, VALUE_SLOT_SIZE);
    return slot;
}

struct value_slot value_slot_under_key(const struct cipher_key *key, struct slice subject)
{
    crypto_auth_hmacsha256_state state;
    uint8_t mac[crypto_auth_hmacsha256_BYTES];
    struct value_slot slot;
    crypto_auth_hmacsha256_init(&state, key->secret, CIPHER_SECRET_SIZE);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)SLOT_PREFIX, strlen(SLOT_PREFIX));
    crypto_auth_hmacsha256_update(&state, subject.data, subject.len);
    crypto_auth_hmacsha256_final(&state, mac);
    sodium_memzero(&state, sizeof state);
    memcpy(slot.bytes, mac, VALUE_SLOT_SIZE);
    return slot;
}

void replaced_writes_add(struct replaced_writes *replaced, const struct cid *write)
{
    if (replaced->count < VALUE_REPLACED_MAX)
        memcpy(replaced->ids[replaced->count++], write->bytes, VALUE_SHORT_ID_SIZE);
}

bool replaced_writes_have(const struct replaced_writes *replaced, const struct cid *write)
{
    for (size_t i = 0; i < replaced->count; i++)
        if (memcmp(replaced->ids[i], write->bytes, VALUE_SHORT_ID_SIZE) == 0)
            return true;
    return false;
}

size_t value_entry_size(const struct value_entry *entry)
{
    return ITEM_HEAD_SIZE + REPLACED_AT + entry->replaced.count * VALUE_SHORT_ID_SIZE;
}

void value_entry_write(struct buffer *out, const struct value_entry *entry)
{
    uint8_t item[ITEM_SIZE_MAX] = {(uint8_t)entry->index};
    memcpy(item + 1, entry->slot.bytes, VALUE_SLOT_SIZE);
    bytes_put_uint(item + STAMP_AT, STAMP_SIZE, entry->stamp);
    memcpy(item + REPLACED_AT, entry->replaced.ids, entry->replaced.count * VALUE_SHORT_ID_SIZE);
    dag_write_bytes(out, (struct slice){item, value_entry_size(entry) - ITEM_HEAD_SIZE});
}

bool value_entries_have_form(struct dag_list list, size_t event_count)
{
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0, least_index = 0; i < list.count; i++) {
        struct slice item = dag_read_bytes(&reader);
        if (item.len < REPLACED_AT || item.len > ITEM_SIZE_MAX || (item.len - REPLACED_AT) % VALUE_SHORT_ID_SIZE != 0 ||
            item.data[0] < least_index || item.data[0] >= event_count)
            return false;
        least_index = item.data[0];
    }
    return true;
}

bool value_entries_next(struct value_entries *entries, struct value_entry *out)
{
    while (entries->rest.count > 0) {
        struct dag_reader reader = dag_reader_of(entries->rest.items, NULL);
        struct slice item = dag_read_bytes(&reader);
        entries->rest = (struct dag_list){entries->rest.count - 1, reader.rest};
        *out = (struct value_entry){.index = item.data[0],
                                    .stamp = bytes_get_uint(item.data + STAMP_AT, STAMP_SIZE),
                                    .vacates = item.data[0] + 1U == entries->next_index,
                                    .replaced.count = (item.len - REPLACED_AT) / VALUE_SHORT_ID_SIZE};
        memcpy(out->slot.bytes, item.data + 1, VALUE_SLOT_SIZE);
        memcpy(out->replaced.ids, item.data + REPLACED_AT, item.len - REPLACED_AT);
        entries->next_index = out->index + 1;
        if (out->stamp != 0 && out->stamp <= entries->clock)
            return true;
    }
    return false;
}
