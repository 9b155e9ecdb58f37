/* The items of a seal's `values`: which of its events are writes, and the slots that they contend for. An entry
 * outlasts its event, and needs no key to read. */
#ifndef ALDER_EVENT_VALUE_ENTRY_H
#define ALDER_EVENT_VALUE_ENTRY_H

#include "event/cipher.h"

enum { VALUE_SLOT_SIZE = 16, VALUE_REPLACED_MAX = 4, VALUE_SHORT_ID_SIZE = 4 };

struct value_slot {
    uint8_t bytes[VALUE_SLOT_SIZE];
};

/* The writes that one has seen and replaces, each by the start of its CID's digest. */
struct replaced_writes {
    size_t count;
    uint8_t ids[VALUE_REPLACED_MAX][VALUE_SHORT_ID_SIZE];
};

struct value_entry {
    size_t index;
    struct value_slot slot;
    uint64_t stamp;
    bool vacates; /* It is not its event's first entry, so it leaves its slot empty. */
    struct replaced_writes replaced;
};

/* Both take the subject in NFC. A private topic's writers take the second only for a subject that is new to them. */
struct value_slot value_slot_of_subject(struct slice subject);
struct value_slot value_slot_under_key(const struct cipher_key *key, struct slice subject);

static inline bool value_slot_equal(const struct value_slot *a, const struct value_slot *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* Does nothing if the list is full. */
void replaced_writes_add(struct replaced_writes *replaced, const struct cid *write);
bool replaced_writes_have(const struct replaced_writes *replaced, const struct cid *write);

/* Appends one item. Indexes must not descend. */
void value_entry_write(struct buffer *out, const struct value_entry *entry);
size_t value_entry_size(const struct value_entry *entry);
bool value_entries_have_form(struct dag_list list, size_t event_count);

/* Goes through a list that has its form. Start from {seal->values, seal->clock}. */
struct value_entries {
    struct dag_list rest;
    uint64_t clock;
    size_t next_index; /* One more than the last item's. */
};

/* Passes over the entries that do not count, since their stamp is 0 or later than the seal's clock. */
bool value_entries_next(struct value_entries *entries, struct value_entry *out);

#endif
