/* A beat is a worker's signed word that it lives, whom it hears, and which events it holds. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_BEAT_H
#define ALDER_TOPIC_REPLICATE_GROUPS_BEAT_H

#include "event/cipher.h"
#include "event/tally.h"

enum {
    BEAT_SIZE_MAX = 12 << 10,
    BEAT_TAGS_MAX = 8,
    BEAT_ECHOES_MAX = 63,
    BEAT_BUSY_MAX = 512,
    BEAT_CLAIMS_MAX = 64,
    BEAT_LIFE_MS = 10000,
};

/* The group's name under one key. These and echoes travel as their bytes. */
struct group_tag {
    struct key_id key;
    struct event_mark hash;
};

/* The latest beat that the signer has heard from another worker. */
struct echo {
    uint8_t worker[8], serial[8];
    uint8_t is_live;
};

struct beat {
    struct cid topic;
    struct peer_id peer;
    uint64_t nonce;
    uint64_t serial;
    uint64_t asks; /* The others are to beat at once, unless they have echoed this serial. */
    bool leaves;
    struct slice tags, echoes;
    struct slice busy, claims; /* Marks. */
    uint32_t era;              /* These two are the place of its latest tally, if it has one. */
    struct cid tally;
    uint8_t signature[SIGNATURE_SIZE];

    /* Set by decoding. */
    struct slice encoded;
    struct peer_id device;
    uint64_t worker;
};

/* A worker's id depends on its signer, so that no other can beat under it. */
uint64_t beat_worker_of(const struct peer_id *peer, const struct peer_id *device, uint64_t nonce);
enum alder_status beat_encode(struct buffer *out, const struct beat *beat, const struct identity *signer,
                              struct alder_error *err);
/* Leaves the signature to beat_add_check. */
enum alder_status beat_decode(struct beat *out, struct slice encoded, struct alder_error *err);
void beat_add_check(struct signature_batch *batch, const struct beat *beat);

#endif
