/* A tally is a worker's signed list of events that its shared group has finished. Each is named by a mark, which only
 * those can make who know the group's name and the event's key. */
#ifndef ALDER_EVENT_TALLY_H
#define ALDER_EVENT_TALLY_H

#include "event/cipher.h"
#include "event/signature.h"

enum { MARK_SIZE = 16, TALLY_MARKS_MAX = 256, TALLY_SIZE_MAX = 5 << 10 };

struct event_mark {
    uint8_t bytes[MARK_SIZE];
};

struct tally {
    struct cid topic;
    struct peer_id peer;
    uint32_t era;       /* Of the latest of its events' seals. */
    struct slice marks; /* End to end. */
    uint8_t signature[SIGNATURE_SIZE];

    /* Set by decoding. */
    struct slice encoded;
    struct peer_id device;
    struct cid cid;
};

/* A seal's clock in units of about four seconds. */
static inline uint32_t era_of(uint64_t clock)
{
    return clock >> 22 > UINT32_MAX ? UINT32_MAX : (uint32_t)(clock >> 22);
}

static inline size_t marks_count(struct slice marks)
{
    return marks.len / MARK_SIZE;
}

static inline const struct event_mark *marks_at(struct slice marks, size_t index)
{
    return (const struct event_mark *)marks.data + index;
}

/* The key is the event's, or zeroed if it has none. The id is its request's, or else its CID. */
struct event_mark mark_make(const struct cipher_key *key, const struct cid *id, struct slice group);

enum alder_status tally_encode(struct buffer *out, const struct cid *topic, uint32_t era, struct slice marks,
                               const struct identity *signer, struct alder_error *err);
/* Leaves the signature to tally_add_check. */
enum alder_status tally_decode(struct tally *out, struct slice encoded, struct alder_error *err);
void tally_add_check(struct signature_batch *batch, const struct tally *tally);

#endif
