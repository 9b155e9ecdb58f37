/* The messages about one topic. Each is an array: its type, then its fields in a fixed order. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_MESSAGE_H
#define ALDER_TOPIC_REPLICATE_COMMON_MESSAGE_H

#include "base/scope.h"
#include "topic/history/read/parcel.h"
#include "topic/history/tables/seal_key.h"
#include "topic/replicate/common/driver.h"

/* The values are those of the wire. */
enum message_type {
    MESSAGE_JOIN,
    MESSAGE_ACCEPT,
    MESSAGE_LEAVE,
    MESSAGE_HAVE,
    MESSAGE_GRAFT,
    MESSAGE_PRUNE,
    MESSAGE_SEALS,
    MESSAGE_COMPARE,
    MESSAGE_RANGES,
    MESSAGE_FETCH,
    MESSAGE_WATCH,
    MESSAGE_RECEIPT,
    MESSAGE_REQUEST_TO_PUBLISH,
    MESSAGE_OFFER,
    MESSAGE_WANT,
    MESSAGE_REFUSALS,
    MESSAGE_EPHEMERAL,
    MESSAGE_SURVEY,
    MESSAGE_PROVE,
    MESSAGE_PROOF,
    MESSAGE_TAKEN,
    MESSAGE_CHECK,
    MESSAGE_CONFIRM,
    MESSAGE_RECORDS,
    MESSAGE_HAVE_RECORDS,
    MESSAGE_COMPARE_RECORDS,
    MESSAGE_RECORD_SUMS,
    MESSAGE_FETCH_RECORDS,
    MESSAGE_ERASE,
    MESSAGE_ROOM,
    MESSAGE_WITHHELD,
    MESSAGE_FILES,
    MESSAGE_ASK_MAP,
    MESSAGE_MAP,
    MESSAGE_GET,
    MESSAGE_BLOCK,
    MESSAGE_DENY,
    MESSAGE_LOCATE,
    MESSAGE_FOUND,
    MESSAGE_GUEST,
    MESSAGE_HAVE_VALUES = 48,
    MESSAGE_COMPARE_VALUES,
    MESSAGE_VALUE_RANGES,
    MESSAGE_FETCH_VALUES,
    MESSAGE_VALUES,
    MESSAGE_BEAT = 56,
    MESSAGE_NEW_TALLY,
    MESSAGE_HAVE_TALLIES,
    MESSAGE_COMPARE_TALLIES,
    MESSAGE_TALLY_SUMS,
    MESSAGE_FETCH_TALLIES,
    MESSAGE_TALLIES,
    MESSAGE_LEVEL,
    MESSAGE_UNKNOWN, /* Any later type. */
};

/* On the bulk lane a long message cannot hold up the rest. */
static inline enum replica_lane message_lane(enum message_type type)
{
    bool bulk = type == MESSAGE_SEALS || type == MESSAGE_REQUEST_TO_PUBLISH || type == MESSAGE_EPHEMERAL ||
                type == MESSAGE_TALLIES || type == MESSAGE_RECORDS || type == MESSAGE_ERASE ||
                type == MESSAGE_WITHHELD || type == MESSAGE_BLOCK || type == MESSAGE_VALUES;
    return bulk ? REPLICA_BULK : REPLICA_CONTROL;
}

static inline bool message_is_about_files(enum message_type type)
{
    return type >= MESSAGE_FILES && type <= MESSAGE_GUEST;
}

static inline bool message_is_about_groups(enum message_type type)
{
    return type >= MESSAGE_BEAT && type <= MESSAGE_LEVEL;
}

/* All that a node which is not admitted to an inbox may send there, once it is depositing. */
static inline bool message_suits_depositor(enum message_type type)
{
    return (type >= MESSAGE_REQUEST_TO_PUBLISH && type <= MESSAGE_REFUSALS) || type == MESSAGE_TAKEN ||
           type == MESSAGE_RECORDS;
}

enum join_reason { JOIN_VISIT, JOIN_SHORT, JOIN_ALONE, JOIN_DEPOSIT, JOIN_STARVED };
enum leave_reason { LEAVE_NO_MEMBER, LEAVE_FULL, LEAVE_UNNEEDED, LEAVE_UNPROVEN };

enum receipt_reason { RECEIPT_HELD, RECEIPT_LACKING, RECEIPT_TOO_OLD };

enum {
    HOLDER_SIZE = 16,
    MESSAGE_BATCH_BYTES = 256 << 10, /* A list of seals or requests is sent once it is this long. */
};

/* What a member holds, in brief. */
struct summary {
    uint8_t digest[FINGERPRINT_SIZE];
    struct seal_key latest; /* The standing seal that it stored last; zero if none. */
    struct seal_key floor;
};

/* Each type uses a few of the members. Slices are borrowed. */
struct message {
    enum message_type type;
    uint64_t reason;        /* JOIN, LEAVE, RECEIPT, FILES, GUEST. */
    struct summary summary; /* JOIN, ACCEPT, HAVE. FETCH has the floor, WATCH digest and latest, RECEIPT the digest. */
    bool skipped;           /* HAVE: there are seals that the sender will not push. LEVEL: it dropped beats. */
    bool has_kept;          /* HAVE_VALUES: the sender has kept writes. */
    uint64_t round;         /* COMPARE, RANGES, FETCH, SEALS: the asker's number for the exchange; 0 in a push. */
    bool last;              /* SEALS: it ends the answer to a FETCH. */
    uint64_t bytes;         /* ROOM, WITHHELD, which have a `round` too. */
    uint64_t origin;        /* WATCH, RECEIPT: these two name the watch. */
    uint64_t serial;        /* SURVEY, LOCATE and FOUND too: its number. */
    bool parent;            /* SURVEY: the sender first heard of it from the receiver. */
    uint64_t mark;          /* WATCH, RECEIPT: the origin's own number for the seal. CHECK, CONFIRM: the keeper's. */
    bool since_meeting;     /* CHECK: the keeper has stored nothing since the two met. */
    uint64_t wanted;        /* WATCH: how many receipts are of use. */
    /* WATCH, EPHEMERAL, LOCATE: how often it may still be passed on. RECEIPT: how often it was. SURVEY: how many more
     * levels of the tree take only a few children. */
    uint64_t hops;
    bool narrow; /* RECEIPT: the holder retains by its own choice. summary.floor is the key from which it covers. */
    uint8_t holder[HOLDER_SIZE]; /* RECEIPT, FILES. */
    bool admitted;               /* PROOF: the sender would let the receiver join. */
    struct slice credentials;    /* PROVE, PROOF, GUEST, and JOIN if they came before it: an encoded map. */
    struct slice record;         /* WATCH: if it names the origin's latest signed record, that CID as an encoded id. */
    struct file_id file;         /* From ASK_MAP to FOUND. */
    uint64_t segment, slot;
    bool insists; /* GET: also on leaves that the receiver has given to others. */
    /* BLOCK: the block. MAP, DENY: a set of slots. BEAT, NEW_TALLY: the object. VALUES: where it stopped. */
    struct slice data;
    struct dag_list list; /* The last field, in the types that have one. */
};

/* Checks the fields, and that the list is well-formed DAG-CBOR. Fields past the known ones are ignored. */
enum alder_status message_decode(struct message *out, struct slice encoded, struct alder_error *err);
/* Appends all but the items of the list, which follow it on the wire. */
void message_write_head(struct buffer *out, const struct message *message);
/* MESSAGE_UNKNOWN too if it is no message. */
enum message_type message_peek_type(struct slice encoded);

/* A list in the making. Count each item as it is appended. */
struct message_list {
    struct buffer items;
    size_t count;
};

static inline struct dag_list message_list_view(const struct message_list *list)
{
    return (struct dag_list){list->count, buffer_view(&list->items)};
}

static inline void message_list_free(struct message_list *list)
{
    buffer_free(&list->items);
}

#define SCOPED_LIST SCOPED(message_list_free)

/* Reads the head of an array that must have exactly `count` items. */
void message_read_tuple(struct dag_reader *reader, size_t count);
/* A key travels as its bytes, without the zeros at their end. */
void message_write_key(struct buffer *out, const struct seal_key *key);
struct seal_key message_read_key(struct dag_reader *reader);
/* An id travels as its digest, and none as no bytes. */
void message_write_id(struct buffer *out, const struct cid *id);
struct cid message_read_id(struct dag_reader *reader);
void message_write_parcel(struct buffer *out, const struct parcel *parcel);
struct parcel message_read_parcel(struct dag_reader *reader);

#define KEY_END ((struct seal_key){.clock = UINT64_MAX})

/* From `from` up to but not including `to`. */
struct key_range {
    struct seal_key from;
    struct seal_key to;
};

/* The least key that is greater. */
struct seal_key message_key_after(const struct seal_key *key);

#endif
