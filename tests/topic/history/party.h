/* A node reduced to one topic's history on a store in memory. Every helper commits, and fails the test on an error. */
#ifndef ALDER_TESTS_TOPIC_HISTORY_PARTY_H
#define ALDER_TESTS_TOPIC_HISTORY_PARTY_H

#include "event/bundle.h"
#include "tests/support/memory_store.h"
#include "tests/support/test.h"
#include "topic/history/history.h"
#include "topic/history/read/ranges.h"
#include "topic/history/read/replay.h"
#include "topic/history/repair/verify.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/publish.h"

enum person {
    OWNER,
    ALICE,
    BOB,
    STRANGER,
    PERSON_COUNT,
    NOBODY = PERSON_COUNT,
    /* Devices, which sign as their person does. */
    ALICE_PHONE,
    ALICE_TABLET,
    OWNER_PHONE,
    OWNER_TABLET,
    SIGNER_COUNT,
};

const struct identity *party_person(enum person person);
/* A list of one. */
struct peer_ids party_only(enum person person);

struct party {
    struct random random;
    struct keyring keyring;
    struct memory_store *memory;
    struct history_node node;
    struct history *history;
    struct cid topic;
    struct moment now;
    struct alder_error cause; /* Of the latest parcel that was turned away. */
};

/* On the topic "news" of that owner, holding one identity. Either can be NOBODY. */
struct party *party_new(enum person owner, enum person self, uint64_t seed);
/* The owner's, with the topic created. */
struct party *party_create(struct rules_change rules);
/* Another member, which has been sent all that `from` holds. */
struct party *party_join(struct party *from, enum person self);
/* A copied data folder. */
struct party *party_clone(struct party *from, uint64_t seed);
void party_free(struct party *party);

void party_commit(struct party *party);
/* Forgets what is not committed, and opens the history afresh. */
void party_restart(struct party *party);
/* Ticks until nothing is due. */
void party_settle(struct party *party);
void party_update(struct party *party, struct rules_change change);
struct history_view party_view(struct party *party);
const struct topic_state *party_state(const struct party *party);

/* Publishes them all, in as many seals as it takes, and stops at a refusal. */
enum alder_status party_try_publish(struct party *party, enum person who, struct publication *publications,
                                    size_t count, uint64_t ttl_ms, struct alder_error *cause);
struct cid party_say(struct party *party, enum person who, const char *text);
enum alder_status party_try_delete(struct party *party, enum person who, const struct cid *event,
                                   struct alder_error *cause);
/* The caller frees it. */
struct buffer party_request(struct party *party, enum person author, const char *text);

struct admission party_offer(struct party *to, struct parcel parcel);
/* Has the party learn that the device's root has revoked it. */
void party_revoke(struct party *party, enum person device);
/* Offers the records that `to` lacks. Returns how many there were. */
size_t party_send_records(struct party *from, struct party *to);
/* One sync round: the records, then in order every standing seal that `to` lacks, and those whose events it lacks.
 * Returns how many brought something. */
size_t party_send(struct party *from, struct party *to);
/* Both ways, until neither has news. */
void party_meet(struct party *a, struct party *b);
struct held_seal party_last_seal(struct party *party);

/* Payloads and notices ("-text", "fork", "gap", "deleted", "expired"), each followed by a space. Valid until the next
 * call. */
const char *party_read(struct party *party, struct replay *replay);
struct replay *party_follow(struct party *party, struct replay_options options);
const char *party_replay(struct party *party, struct replay_options options);
const char *party_log(struct party *party);
/* With repair, also repairs what it finds. */
struct verify_counts party_verify(struct party *party, bool repair);
/* Replaces its store with one that is rebuilt from it. */
void party_rebuild(struct party *party);
void party_assert_agree(struct party *a, struct party *b);

/* A seal made by hand, free of the checks that publishing makes. Zeroed members take what the party would use. */
struct forgery {
    enum person publisher;
    const struct held_seal *after; /* Default: the party's last seal, if it has one. */
    size_t after_count;
    bool root;
    uint64_t clock;
    const struct descriptor *descriptor;
    bool brings_descriptor;
    const struct slice *bodies;
    size_t body_count;
    uint64_t ttl_ms;
    struct dag_list requests, values, deletes;
    struct cid carried;
};

/* The caller frees both results. */
struct buffer party_forge_seal(struct party *party, struct forgery forgery);
struct buffer party_forge_event(struct party *party, enum person author, enum person publisher,
                                const struct cid *parent, const char *text);
struct admission party_offer_forgery(struct party *to, struct forgery forgery);

#endif
