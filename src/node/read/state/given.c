#include "node/read/state/given.h"

#include <sodium.h>
#include <stdlib.h>

enum { WRITE_ID_SIZE = 12 };

struct given_value {
    uint8_t write[WRITE_ID_SIZE]; /* The start of its CID, or zeros for no value. */
    char subject[];
};

void given_init(struct given_values *given, struct random *random)
{
    map_init(&given->by_subject, sizeof(struct value_slot), sizeof(struct given_value *), random);
    map_init(&given->subjects, sizeof(struct value_slot), sizeof(struct value_slot), random);
}

static void free_value(struct given_value *value)
{
    sodium_memzero(value->subject, strlen(value->subject));
    free(value);
}

void given_free(struct given_values *given)
{
    for (size_t i = 0; i < given->by_subject.count; i++)
        free_value(map_object_at(&given->by_subject, i));
    map_free(&given->by_subject);
    map_free(&given->subjects);
}

enum alder_status given_note(struct given_values *given, struct slice subject, const struct slot_row *row,
                             bool has_value, bool *is_news, struct alder_error *err)
{
    struct value_slot key = value_slot_of_subject(subject);
    struct given_value *value = map_object(&given->by_subject, &key);
    const uint8_t none[WRITE_ID_SIZE] = {0}, *write = has_value ? row->holder.rank.cid.bytes : none;
    *is_news = memcmp(value ? value->write : none, write, WRITE_ID_SIZE) != 0;
    /* A private unset is remembered too: if it is deleted, a value in another slot can come to count. */
    bool is_elsewhere = row && memcmp(&row->slot, &key, sizeof key) != 0;
    if (!has_value && !is_elsewhere) {
        if (value) {
            free_value(value);
            map_remove(&given->by_subject, &key);
        }
        return ALDER_OK;
    }
    struct value_slot *link = is_elsewhere ? map_put(&given->subjects, &row->slot) : &key;
    if (link && !value && (value = map_add_object(&given->by_subject, &key, sizeof *value + subject.len + 1)))
        memcpy(value->subject, subject.data, subject.len);
    if (!link || !value)
        return error_no_memory(err);
    *link = key;
    memcpy(value->write, write, WRITE_ID_SIZE);
    return ALDER_OK;
}

const char *given_subject_of(const struct given_values *given, const struct value_slot *slot)
{
    const struct value_slot *key = map_get(&given->subjects, slot);
    const struct given_value *value = map_object(&given->by_subject, key ? key : slot);
    return value ? value->subject : NULL;
}

const char *given_subject_at(const struct given_values *given, size_t index)
{
    const struct given_value *value = map_object_at(&given->by_subject, index);
    return value->subject;
}
