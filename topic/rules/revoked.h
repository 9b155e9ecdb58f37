/* The revocations that a descriptor lists, and the rank that they give it. */
#ifndef ALDER_TOPIC_RULES_REVOKED_H
#define ALDER_TOPIC_RULES_REVOKED_H

#include "event/topic_record.h"

enum { REVOKED_OF_OWNER_MAX = 1023, REVOKED_OF_OTHERS_MAX = 255, TERM_MAX = 8191 };

struct revocation {
    struct peer_id peer;
    struct peer_id device;
    uint8_t signature[SIGNATURE_SIZE];
};

/* Zeroed is empty. A failed allocation sets `failed`. */
struct revocation_set {
    ARRAY_OF(struct revocation) entries; /* By peer, then device. */
    bool failed;
};

struct revocation revocation_of_record(const struct topic_record *record);
void revocation_set_add(struct revocation_set *set, const struct revocation *revocation);
void revocation_set_free(struct revocation_set *set);
/* The list borrows from storage, which must be empty. With a peer, it has only the entries of that one. */
struct dag_list revocation_set_write(struct buffer *storage, const struct revocation_set *set,
                                     const struct peer_id *peer);

/* Checks form, order and limits, but no signature, and counts the owner's entries. */
enum alder_status revoked_check(struct dag_list list, const struct peer_id *owner, size_t *of_owner,
                                struct alder_error *err);

/* The rest are for a list that has passed that. */

/* for (struct dag_list rest = descriptor->revoked; revoked_next(&rest, &revocation);) */
bool revoked_next(struct dag_list *rest, struct revocation *out);
bool revoked_has(struct dag_list list, const struct peer_id *peer, const struct peer_id *device);
void revoked_add_checks(struct signature_batch *batch, struct dag_list list);

/* A rank, from its weightiest part down. Only a root can raise the first, and only the owner the second. */
static inline uint64_t rank_of(size_t revoked_of_owner, uint64_t term, size_t revoked_of_others, uint64_t version)
{
    return (uint64_t)revoked_of_owner << 53 | term << 40 | (uint64_t)revoked_of_others << 32 |
           min_u64(version, UINT32_MAX);
}

/* Whether one rank is greater in a way that no number of versions makes up for. */
static inline bool rank_overrules(uint64_t rank, uint64_t other)
{
    return rank >> 32 > other >> 32;
}

#endif
