/* Descriptors: one version of a topic's rules. New versions are made in topic/rules/change.h. */
#ifndef ALDER_TOPIC_RULES_DESCRIPTOR_H
#define ALDER_TOPIC_RULES_DESCRIPTOR_H

#include "base/timestamp.h"
#include "topic/rules/charter.h"
#include "topic/rules/revoked.h"

struct access_rule {
    enum access access;
    struct dag_list peers; /* Not empty exactly if ACCESS_LISTED. See peer_list_has and peer_list_at. */
};

/* Immutable, and counted: share one with descriptor_hold, on one thread. Its slices point into its own encoding. */
struct descriptor {
    struct cid cid;
    struct cid topic;
    struct slice encoded;
    struct topic_name name;
    enum name_kind kind;
    struct peer_id owner;  /* None if derived. */
    struct peer_id signer; /* The owner, or an admin. */
    struct peer_id device; /* The signer's that signed; none for its root. */
    struct cid parent;     /* None in a first version. */
    uint64_t version;      /* 0 if derived; a first version is 1. */
    uint64_t rank;         /* What versions are ordered by, before their CIDs. */
    struct timestamp created;
    struct access_rule publishers; /* Never ACCESS_NOBODY. */
    struct access_rule requesters;
    enum linking linking;
    bool ephemeral;
    struct retention retain;
    struct readers readers;    /* No peers unless private. */
    struct dag_list subtopics; /* See subtopic_next. */
    struct dag_list admins;
    struct peer_id charter_device; /* The owner's that signed the charter; none for the root. */
    uint64_t term;
    struct dag_list revoked; /* See revoked_next. */
    size_t revoked_of_owner;
    struct dag_list merges; /* Links to the versions whose changes it repeats. */
    uint8_t signature[SIGNATURE_SIZE];
    size_t holders;
};

/* A sub-topic has its parent's owner, so its id is topic_id_of(&parent->owner, name.text). */
struct subtopic {
    struct topic_name name;
    struct cid descriptor;
};

/* Who makes a version, and when. */
struct signing {
    const struct identity *signer;
    uint64_t wall_us;
    struct random *random;
};

/* Copies the bytes and checks all that they show by themselves, but for the signature: see descriptor_verify.
 * One without an owner must be exactly what its name derives. The caller releases *out. */
enum alder_status descriptor_decode(struct descriptor **out, struct slice encoded, struct alder_error *err);
/* The descriptor of an open topic, or of a reserved name that holds users. ALDER_REJECTED for any other name. */
enum alder_status descriptor_derive(struct descriptor **out, const char *name, struct alder_error *err);
struct descriptor *descriptor_hold(struct descriptor *descriptor);
/* Accepts NULL. */
void descriptor_release(struct descriptor *descriptor);
#define SCOPED_DESCRIPTOR SCOPED(scope_release_descriptor)
static inline void scope_release_descriptor(struct descriptor **variable)
{
    descriptor_release(*variable);
}

/* Checks the signatures, if the descriptor has an owner. A failure releases the descriptor and leaves NULL. */
enum alder_status descriptor_verify(struct descriptor **descriptor, const struct verifier *verifier,
                                    struct alder_error *err);
/* descriptor_decode, then descriptor_verify. */
enum alder_status descriptor_decode_verified(struct descriptor **out, struct slice encoded,
                                             const struct verifier *verifier, struct alder_error *err);
/* It borrows from the descriptor. */
struct descriptor_form descriptor_form_of(const struct descriptor *descriptor);
/* None unless the peer is an admin. */
struct appointment descriptor_appointment(const struct descriptor *descriptor, const struct peer_id *peer);
/* Whether they differ at most in their place among the versions, their signatures and their revocations. */
bool descriptor_has_same_rules(const struct descriptor *a, const struct descriptor *b);
/* By (rank, CID): the greatest is current. */
int descriptor_compare(const struct descriptor *a, const struct descriptor *b);

/* for (struct dag_list rest = descriptor->subtopics; subtopic_next(&rest, &subtopic);) */
bool subtopic_next(struct dag_list *rest, struct subtopic *out);

static inline bool descriptor_is_derived(const struct descriptor *descriptor)
{
    return descriptor->version == 0;
}

static inline bool descriptor_takes_files(const struct descriptor *descriptor)
{
    return !descriptor->ephemeral && descriptor->kind != NAME_INBOX;
}

static inline bool descriptor_takes_values(const struct descriptor *descriptor)
{
    return descriptor_takes_files(descriptor);
}

static inline bool descriptor_is_private(const struct descriptor *descriptor)
{
    return descriptor->readers.peers.count > 0;
}

static inline bool descriptor_is_by_admin(const struct descriptor *descriptor)
{
    return !peer_id_equal(&descriptor->signer, &descriptor->owner);
}

/* Whether the peer is the owner or an admin. */
static inline bool descriptor_is_run_by(const struct descriptor *descriptor, const struct peer_id *peer)
{
    return peer_id_equal(peer, &descriptor->owner) || peer_list_has(descriptor->admins, peer);
}

/* Whether a reader gets only what was said while it was one. */
static inline bool descriptor_hides_history(const struct descriptor *descriptor)
{
    return descriptor->readers.history.len > 0;
}

/* Versions of one era may share a key. */
static inline const struct cid *descriptor_era(const struct descriptor *descriptor)
{
    return cid_is_none(&descriptor->readers.since) ? &descriptor->cid : &descriptor->readers.since;
}

#endif
