/* A topic's slots: one row for each, with the write that holds it. It only reads, so it serves any process.
 *
 * A second table lists the slots by label, which is how subjects are found and sorted. A label is one of these:
 *
 *   the subject in NFC, cut at LABEL_SIZE_MAX     until a private write has been opened here
 *   LABEL_PRIVATE, a MAC of the subject           under one of the topic's keys, which value_totals.label_key names
 *   LABEL_LOCKED, the id of a key                 for a holder that this node cannot open
 *
 * A slot whose holder has no subject here has no label. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_VALUE_SLOTS_H
#define ALDER_TOPIC_HISTORY_TABLES_VALUE_SLOTS_H

#include "event/value_entry.h"
#include "topic/history/tables/layout.h"
#include "topic/history/tables/topic_keys.h"

enum { SLOT_CONFLICTS_MAX = VALUE_REPLACED_MAX - 1, SLOT_RESERVES_MAX = 2, LABEL_SIZE_MAX = 400 };
enum { LABEL_PRIVATE = 0xfe, LABEL_LOCKED = 0xff }; /* No UTF-8 text has either byte. */

/* What a write makes of its slot. Only the first gives its subject a value. */
enum holding {
    HOLDING_SET,
    HOLDING_UNSET,
    HOLDING_LOCKED,  /* This node lacks its key. */
    HOLDING_LACKING, /* This node lacks its event, which another may have. */
    HOLDING_INVALID, /* Its event is invalid, is no write, or is of another slot's subject. */
    HOLDING_GARBLED, /* Its event is private, and this node's key does not open it to a write. */
    HOLDING_VACATED, /* Its subject has moved to another slot. */
    HOLDING_DELETED,
    HOLDING_EXPIRED,
    HOLDING_COUNT,
};

/* The greater wins. */
struct write_rank {
    uint64_t stamp;
    struct cid cid;
};

static inline int write_rank_compare(const struct write_rank *a, const struct write_rank *b)
{
    return a->stamp != b->stamp ? (a->stamp < b->stamp ? -1 : 1) : cid_compare(&a->cid, &b->cid);
}

struct held_write {
    struct write_rank rank;
    uint64_t arrival; /* Of its seal, */
    bool is_kept;     /* which is among those of kept_writes.h, and not in the history. */
    size_t index;
    uint64_t signer; /* Tells apart those whose writes can be withdrawn or become void together. 0 if it cannot. */
};

struct label {
    size_t len;
    uint8_t bytes[LABEL_SIZE_MAX];
};

struct slot_row {
    struct value_slot slot;
    struct held_write holder; /* Zeroed if no write is left that counts. */
    enum holding holding;
    uint64_t expires_ms; /* 0 for never. */
    uint64_t change;     /* The topic's count of changes when the holder or its holding last changed. */
    struct replaced_writes replaced;
    /* Writes that have lost, and that none has named as replaced. The greatest is first. */
    size_t conflict_count;
    struct write_rank conflicts[SLOT_CONFLICTS_MAX];
    /* Kept writes that have lost, in case the holder ceases to count. Likewise ordered. */
    size_t reserve_count;
    struct held_write reserves[SLOT_RESERVES_MAX];
    struct label label;
};

/* Spares the unused part of the label. */
static inline void slot_row_copy(struct slot_row *out, const struct slot_row *row)
{
    memcpy(out, row, offsetof(struct slot_row, label.bytes) + row->label.len);
}

static inline bool slot_is_held(const struct slot_row *row)
{
    return row->holder.rank.stamp != 0;
}

/* A value that has expired is hidden before any host has erased it. */
static inline bool slot_has_value(const struct slot_row *row, uint64_t now_ms)
{
    return slot_is_held(row) && row->holding == HOLDING_SET && (row->expires_ms == 0 || now_ms < row->expires_ms);
}

static inline struct slice label_view(const struct label *label)
{
    return (struct slice){label->bytes, label->len};
}

/* ALDER_END, with *out a row that nothing holds, if the slot has none. */
enum alder_status value_slots_read(const struct history_view *view, const struct value_slot *slot, struct slot_row *out,
                                   struct alder_error *err);
/* The row nearest to that slot, in the order of their bytes, or ALDER_END. It may have no holder. */
enum alder_status value_slots_seek(const struct history_view *view, enum store_seek seek, struct value_slot slot,
                                   struct slot_row *out, struct alder_error *err);

/* What nodes compare of a slot. Two seals can list one write, and the listing with the greater grade holds it. A grade
 * needs no key, and does not change as time passes, but where expiry ends a write that had a greater one. */
enum grade { GRADE_LACKING, GRADE_PRESENT, GRADE_EXPIRING, GRADE_EMPTY, GRADE_DELETED };
enum { SLOT_MARK_SIZE = VALUE_SLOT_SIZE + 7 + CID_SIZE };

struct slot_mark {
    struct write_rank rank;
    unsigned grade;
};

enum grade holding_grade(enum holding holding, uint64_t expires_ms);

static inline enum grade slot_grade(const struct slot_row *row)
{
    return holding_grade(row->holding, row->expires_ms);
}

/* The slot, the grade in 3 bits and the stamp in 53, and the CID's digest. */
void value_slots_write_mark(uint8_t out[SLOT_MARK_SIZE], const struct slot_row *row);
struct slot_mark value_slots_read_mark(const uint8_t mark[SLOT_MARK_SIZE]);
/* What a held slot adds to value_totals.holders: the SHA-256 of its mark. */
struct cid value_slots_digest(const struct slot_row *row);

/* A place in the table of labels. */
struct label_place {
    struct label label;
    struct value_slot slot;
};

/* Moves *place to the nearest that is listed, or gives ALDER_END. */
enum alder_status value_slots_seek_label(const struct history_view *view, enum store_seek seek,
                                         struct label_place *place, struct alder_error *err);
/* For a subject in NFC. The second gives ALDER_END if the topic has no label key, or the holder cannot open it. */
void value_slots_public_label(struct slice subject, struct label *out);
enum alder_status value_slots_private_label(const struct key_holder *holder, struct slice subject, struct label *out,
                                            struct alder_error *err);

/* For the modules that file them. */

struct label_key {
    enum store_table table;
    size_t len;
    uint8_t bytes[SECTION_PREFIX_SIZE + LABEL_SIZE_MAX + 1 + VALUE_SLOT_SIZE];
};

struct key value_slots_key(uint64_t topic_number, const struct value_slot *slot);
void value_slots_label_key(struct label_key *out, uint64_t topic_number, const struct label *label,
                           const struct value_slot *slot);
void value_slots_write_row(struct buffer *out, const struct slot_row *row);
/* An empty value stands for no row, as in value_slots_read. */
enum alder_status value_slots_read_row(struct slot_row *out, struct value_slot slot, struct slice value,
                                       struct alder_error *err);
/* Adds a row to the totals, or takes it off. */
void value_slots_count(struct value_totals *totals, const struct slot_row *row, bool add);
/* Adds a write to the conflicts, unless it is there or they are all greater. */
void value_slots_add_conflict(struct slot_row *row, const struct write_rank *loser);
enum alder_status value_slots_damaged(struct alder_error *err);

#endif
