/* How the history lies in the store: every key, and the encoding of its two kinds of record.
 *
 *   TOPICS       topic id                                    the topic's state
 *   NAMES        name, 0, owner                              topic id
 *   SEALS        arrival                                     a record: a seal's bookkeeping, or a notice
 *   BODIES       arrival                                     the seal's bundle, as it travels
 *
 * All other keys start with the topic's number and a tag, which selects a section of a table: see enum section. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_LAYOUT_H
#define ALDER_TOPIC_HISTORY_TABLES_LAYOUT_H

#include "topic/history/store/store.h"
#include "topic/history/tables/event_set.h"
#include "topic/history/tables/topic_state.h"

/* The rest of the key, and the value. Numbers take 8 bytes. */
enum section {
    SECTION_STANDING = SHELF_STANDING,   /* seal key: arrival */
    SECTION_WITHDRAWN = SHELF_WITHDRAWN, /* likewise */
    SECTION_HOLES = SHELF_HOLES,         /* likewise */
    SECTION_WANTED,                      /* likewise, for the withdrawn seals that are due to stand */
    SECTION_HEADS,                       /* descriptor version and CID, clock, arrival: nothing */
    SECTION_RUNS,                        /* the first of a run of consecutive arrivals: nothing */
    SECTION_SUMS,                        /* level (1 byte), last seal key of the range: struct seal_sum */
    SECTION_EXPIRY,                      /* time, arrival: nothing */
    SECTION_DESCRIPTORS,                 /* under number 0, CID: the descriptor */
    SECTION_VERSIONS,                    /* version, CID: nothing */
    SECTION_OPEN_VERSIONS,               /* start of the CID: version, CID */
    SECTION_KEYS,                        /* hash of publisher and key: arrival, event CID, optional content tag */
    SECTION_OUTCOMES,                    /* session, first sequence: arrival, first index, count */
    SECTION_COPIES,                      /* request id, arrival, index (1 byte): event CID */
    SECTION_NOTES,                       /* arrival: the keys that the seal has in the three sections above */
    SECTION_PURGES,                      /* under number 0, a purged topic's number: nothing */
    SECTION_SPARES,     /* CID: a descriptor again, since retention drops the bundle that holds its other copy */
    SECTION_TWINS,      /* hash of a messageUuid, arrival, index (1 byte): event CID. A note, as COPIES is. */
    SECTION_LEAD,       /* nothing: see graph/lead.h */
    SECTION_SUCCESSORS, /* predecessor's arrival, publisher: how many standing seals; see forks.h */
    SECTION_RECOUNT,    /* nothing: struct recount */
    SECTION_DELETIONS,  /* target, start of the deleter, arrival: the deletion. A note; see deletions.h */
    SECTION_CLAIMS,     /* As COPIES, for a request id that a seal lists and no valid event bears out. */
    SECTION_REVIEWS,    /* arrival of a seal that lists deletions: how far graph/erasure.c has got with them */
    SECTION_LACKING,    /* seal key: arrival, of a standing seal that lacks events */
    SECTION_ORIGINS,    /* origin, arrival: nothing; see graph/origins.h */
    SECTION_FEATURES,   /* nothing: a descriptor that this release cannot follow; see outdated.h */

    /* Signed records: see topic_records.h. The first two sections also hold, under number 0, the node's facts. */
    SECTION_RECORDS = 64,  /* serial: CID, the record */
    SECTION_DEVICES,       /* peer, device: the serials of its certificate and its revocation */
    SECTION_RECORD_IDS,    /* CID: serial */
    SECTION_RECORD_KINDS,  /* kind (1 byte), peer, serial: nothing */
    SECTION_RECORD_SUMS,   /* branch: struct seal_sum. See record_sums.h */
    SECTION_RECORD_QUOTAS, /* hash of an account: bytes. See write/record_quota.h */
    SECTION_RECORD_PLACES, /* place: serial */
    SECTION_NEW_WORKERS,   /* peer: nothing. See facts_note_worker */

    /* The keys of a private topic. */
    SECTION_GRANTS = 80, /* key id, serial: struct grant_facts. See grants.h */
    SECTION_EPOCHS,      /* epoch, serial of a grant: key id */
    SECTION_FRESH_KEYS,  /* key id: see fresh_keys.h */
    SECTION_LOCKS,       /* key id, arrival: the events. A note; see graph/locks.h */
    SECTION_LOCKS_TRIED, /* nothing: how far they have been tried */
    SECTION_WISHES,      /* signing key, slot (1 byte): the serial of a wish that is yet to be answered */
    SECTION_WISHED,      /* nothing: see write/keys/wishes.c */
    SECTION_SERVED,      /* nothing: see write/keys/newcomers.c */

    /* The work of revoked devices. A worker is a peer and a device: see work.h. */
    SECTION_WORKERS = 96, /* worker: the least clock among the seals with its work */
    SECTION_REVOKED,      /* worker: struct revoked_device */
    SECTION_SWEEPS,       /* worker: nothing */
    SECTION_AWAITED,      /* a seal's CID, hash of a worker: the worker */
    SECTION_VERDICTS,     /* arrival, worker: enum work_state */

    SECTION_BRINGERS = 112, /* rank and CID of a version that a device signed, arrival of a seal that brings it in */

    /* Files: see files.h. A place is the inverted arrival of the file's first seal, and its id. */
    SECTION_FILES = 128,        /* id: struct file_entry */
    SECTION_FILE_NAMES,         /* arrival, index (1 byte): id, whether the event stands (1 byte) */
    SECTION_FILES_LACKING,      /* size, place: nothing */
    SECTION_FILES_OWN,          /* whether another node holds it, place: nothing */
    SECTION_FILE_LEASES,        /* the arrival at which it began, id: nothing */
    SECTION_FILE_LOANS,         /* the time at which it ends, id: nothing */
    SECTION_FILE_CONFIRMATIONS, /* id, reader: nothing */
    SECTION_FILE_TOPICS,        /* under number 0, id: the topic's number */
    SECTION_FILES_DOOMED,       /* under number 0, id: nothing */

    /* Values: see value_slots.h and kept_writes.h. */
    SECTION_SLOTS = 144,   /* slot: struct slot_row */
    SECTION_LABELS,        /* label, 0, slot: nothing */
    SECTION_VALUE_CHANGES, /* the number of a change: its slot, and those of the next. See graph/values/books.h */
    SECTION_KEPT_SEALS,    /* arrival: CID, the seal */
    SECTION_KEPT_WRITES,   /* arrival, index (1 byte): struct kept_write */
    SECTION_KEPT_EXPIRY,   /* time, arrival, index (1 byte): nothing */
    SECTION_VOUCHES, /* CID, the serial of a record that lists it: its peer and device. See graph/values/warrant.h */

    /* What shared groups have finished: see tallies.h. */
    SECTION_TALLIES = 176,  /* place: the tally */
    SECTION_TALLY_PLACES,   /* place: 0 */
    SECTION_TALLY_SUMS,     /* branch: struct seal_sum */
    SECTION_TALLY_ACCOUNTS, /* peer, device: bytes */
    SECTION_MARKS,          /* mark, start of a tally's CID: nothing */
    SECTION_COUNT,
};

enum { SECTION_PREFIX_SIZE = TOPIC_NUMBER_SIZE + 1, KEY_REST_MAX = 80, RIVALS_MAX = 4 };

struct key {
    enum store_table table;
    size_t len;
    uint8_t bytes[SECTION_PREFIX_SIZE + KEY_REST_MAX];
};

struct key key_start(uint64_t topic_number, enum section section);
void key_add_number(struct key *key, uint64_t number);
void key_add_bytes(struct key *key, const void *bytes, size_t len);
struct key key_of_seal(uint64_t topic_number, enum section section, const struct seal_key *seal);
struct key key_of_number(uint64_t topic_number, enum section section, uint64_t number);
struct key key_of_pair(uint64_t topic_number, enum section section, uint64_t first, uint64_t second);
struct key key_of_cid(uint64_t topic_number, enum section section, const struct cid *cid);

/* In REQUESTS, this tag and a request's id hold the author's own copy of it, which is offered again if its seal is
 * withdrawn. The replica writes that row, and the history erases it with the event. */
enum { TAG_SEALED_REQUEST = 'w' };
struct key key_of_sealed_request(uint64_t topic_number, const struct cid *id);

enum { NAME_KEY_MAX = NAME_SIZE_MAX + 1 + PEER_ID_SIZE };
struct slice key_of_name(uint8_t out[NAME_KEY_MAX], const char *name, const struct peer_id *owner);
/* In SETTINGS: the last arrival given out (written only when records are deleted), and the last topic number. */
#define SETTING_LAST_ARRIVAL "history.arrival"
#define SETTING_LAST_TOPIC "history.topic"
/* The serial of the latest fact that the node remembers. */
#define SETTING_LAST_FACT "history.fact"

static inline struct slice key_view(const struct key *key)
{
    return (struct slice){key->bytes, key->len};
}

/* What a read of a section gives: the key without its prefix, and the value. Borrowed as a store_row is. */
struct entry {
    const uint8_t *key;
    const uint8_t *value;
};

/* Each gives ALDER_END if there is no such row. All but section_read, which is for values that vary in size, give
 * ALDER_CORRUPT unless the row has its section's sizes. section_get takes NULL to ask only whether the row exists. */
enum alder_status section_read(struct store *store, struct key key, struct slice *value, struct alder_error *err);
enum alder_status section_get(struct store *store, struct key key, const uint8_t **value, struct alder_error *err);
/* *value is 0 if the row is absent. */
enum alder_status section_get_number(struct store *store, struct key key, uint64_t *value, struct alder_error *err);
/* Both seek among the keys that share the first `shared` bytes after the prefix. A step moves *key to the row. */
enum alder_status section_seek(struct store *store, enum store_seek seek, struct key key, size_t shared,
                               struct entry *out, struct alder_error *err);
enum alder_status section_step(struct store *store, enum store_seek seek, struct key *key, size_t shared,
                               struct entry *out, struct alder_error *err);
/* The number that the section's least key starts with. */
enum alder_status section_first(struct store *store, uint64_t topic_number, enum section section, uint64_t *number,
                                struct alder_error *err);
/* *value is 0 if the setting is absent, which is no failure. */
enum alder_status setting_read(struct store *store, const char *name, uint64_t *value, struct alder_error *err);

/* Of a seal and its ancestors, the last event of the greatest seal that lists any. Zeroed if none does. */
struct last_seen {
    struct seal_key source;
    struct cid event;
    bool unknown; /* It lies behind `source`, an empty witness. */
};

enum record_kind {
    SEAL_STANDING,
    SEAL_WITHDRAWN,
    SEAL_WITNESS,     /* Only the seal is held: retention dropped the rest, here or at the sender. */
    NOTICE_WITHDRAWN, /* A notice is no seal: it tells cursors of a change to one. */
    NOTICE_STANDS,
    NOTICE_SUCCEEDS, /* The seal's copy of a request replaces a withdrawn one, or the seal was mended late. */
    NOTICE_DELETED,
    NOTICE_EXPIRED,
    NOTICE_FILLED, /* Events that the seal lacked have come, or their key has. */
    NOTICE_VOIDED, /* Events have left the replay, since a revoked device signed them. Their seal may still stand. */
    RECORD_KIND_COUNT,
};

enum record_flag {
    SEAL_OWN = 1 << 0,
    SEAL_ROOT = 1 << 1,
    SEAL_HAS_BODIES = 1 << 2,
    SEAL_TRIMMED = 1 << 3,  /* Retention by age took its bodies. */
    SEAL_DAMAGED = 1 << 4,  /* Its bundle is gone, or sound only in part, until a peer sends it again. */
    SEAL_FORKS = 1 << 5,    /* It was not the first to stand after its predecessor: see forks.h. */
    SEAL_REQUESTS = 1 << 6, /* It has notes of copies. */
    SEAL_REPEATS = 1 << 7,  /* One of its events is, or was, in another seal too. */
    SEAL_NOTES = 1 << 8,
    SEAL_REBUILT = 1 << 9,     /* By a repair of release 0.1.0, which could not take its events off the counts. */
    SEAL_PASSED = 1 << 10,     /* Cursors have been let past it while it was damaged. */
    SEAL_STRANDED = 1 << 11,   /* See stranding.h. */
    SEAL_DELETES = 1 << 12,    /* It lists deletions. */
    SEAL_TOMBSTONES = 1 << 13, /* Its record has `erased` and `lacking`. */
    SEAL_CARRIED = 1 << 14,    /* It is a copy: it lists an earlier seal's events again. */
    SEAL_HAS_ORIGIN = 1 << 15, /* See graph/origins.h. */
    SEAL_FILES = 1 << 16,      /* An event of it has named a file: see graph/file_books.h. */
    SEAL_VALUES = 1 << 17,     /* It lists writes, and has not handed them over to be kept: see graph/values/. */
    SEAL_STUB = 1 << 20,       /* Trimmed by a keeper, and so sent only as a witness: see retention/releasing.h. */
    SEAL_LATE = 1 << 22,       /* Cursors get some of its events at a later notice. */
    SEAL_BY_DEVICE = 1 << 24,  /* Its record has `device`. */
    SEAL_GUESTS = 1 << 25,     /* It holds requests or deletions that a device signed. */
    SEAL_JUDGED = 1 << 26,     /* A revoked device has work in it, and its record has `voided` and `doubted`. */
    SEAL_IN_DOUBT = 1 << 27,   /* This and the next are the verdict on its own signer: see work.h. */
    SEAL_VOID = 1 << 28,
    SEAL_BRINGS_RULES = 1 << 29, /* Set only once it has been judged. */
};

/* What a seal has in common with its siblings, and what it knows of those that came before it. */
struct origin {
    struct cid id;
    uint64_t first_arrival; /* The earliest of them all. */
    uint64_t sibling_clock; /* The greatest among those that came before, or 0. */
};

/* Steady times are stored this much later, so that a seal can have been born before the folder's clock began. */
#define SEAL_AGE_MAX_MS (UINT64_C(1) << 40)

/* One entry in the log of arrivals, which numbers the seals and notices of all topics in the order that this node
 * stored them. A notice has only the members up to passed_over. */
struct seal_record {
    uint64_t arrival;
    enum record_kind kind;
    uint64_t topic;
    uint64_t previous;   /* The topic's arrival before this one. If that is past a cursor, the cursor missed some. */
    uint64_t own_events; /* The topic's count, this record included. */
    uint64_t notice;     /* A seal's latest notice, or the one before a notice; or 0. */
    uint64_t live_at;    /* Where a seal last began to stand, or 0. In a notice, where it did so before. */
    uint64_t subject;    /* A notice's seal. */
    struct event_set passed_over; /* The events that a cursor is not given at this record. */

    struct seal_key key;
    struct descriptor_ref descriptor;
    struct peer_id publisher;
    struct peer_id device; /* The one that signed; none for the root. */
    uint64_t flags;
    /* Standing children. A standing seal's first child is not counted, so that a seal in a chain is written only once:
     * 0 means none if the seal is a head, and one otherwise. */
    uint64_t children;
    uint64_t children_withdrawn;
    uint64_t born_ms;    /* Plus SEAL_AGE_MAX_MS. */
    uint64_t expires_ms; /* 0 for never. */
    uint64_t bytes;
    uint64_t event_count;
    uint64_t invalid_count;
    struct event_set invalid;
    struct event_set understudies; /* Events of which cursors have been given another copy. */
    struct event_set erased;       /* Those with a tombstone in their place. None of them counts as invalid. */
    struct event_set lacking;      /* Of those, the ones that no standing deletion covers. */
    struct origin origin;
    struct event_set voided, doubted; /* Those that are the work of a revoked device, and are not kept. */
    struct last_seen last_seen;
    uint64_t rivals[RIVALS_MAX]; /* Open versions among its ancestors, besides its own: see versions.h. */
    uint64_t parent_count;
    uint64_t parents[SEAL_AFTER_MAX]; /* Arrivals, in the order of `after`. Retention can delete them. */
};

static inline bool record_has(const struct seal_record *record, enum record_flag flag)
{
    return (record->flags & flag) != 0;
}

void layout_write_record(struct buffer *out, const struct seal_record *record);
void layout_write_state(struct buffer *out, const struct topic_state *state);
/* Both fail with ALDER_CORRUPT. */
enum alder_status layout_read_record(struct seal_record *out, uint64_t arrival, struct slice value,
                                     struct alder_error *err);
enum alder_status layout_read_state(struct topic_state *out, struct slice value, struct alder_error *err);

/* For a read where what is damaged counts as absent. */
static inline enum alder_status damage_is_end(enum alder_status status)
{
    return status == ALDER_CORRUPT ? ALDER_END : status;
}

/* The tag that is stored with a publish key, to tell a retry from other content even when the event has expired or its
 * author cannot read it. It is a MAC under the author's secret, so the database gives no way to test a guess. */

enum { CONTENT_TAG_SIZE = 16 };

/* Zeroed is none. */
struct content_tag {
    uint8_t bytes[CONTENT_TAG_SIZE];
};

/* The tag that follows the first `offset` bytes of a stored value. False unless the value ends there or after one. */
static inline bool content_tag_read(struct content_tag *out, struct slice value, size_t offset)
{
    *out = (struct content_tag){0};
    if (value.len != offset + CONTENT_TAG_SIZE)
        return value.len == offset;
    memcpy(out->bytes, value.data + offset, CONTENT_TAG_SIZE);
    return true;
}

#endif
