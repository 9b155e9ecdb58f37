/* The members of one topic on a simulated cluster, with all that they told their application. */
#ifndef ALDER_TESTS_TOPIC_REPLICATE_CLUB_H
#define ALDER_TESTS_TOPIC_REPLICATE_CLUB_H

#include "sim/worker.h"
#include "tests/sim/meddling.h"
#include "tests/sim/racks.h"
#include "tests/support/test.h"
#include "topic/replicate/common/message.h"

struct guest {
    struct cluster_node *node;
    size_t published, requested, failed;
    uint64_t last_ticket;
    bool out_of_order; /* Results came in another order than their tickets. */
    struct cid last_cid, last_request;
    uint64_t last_arrival;
    struct alder_error last_failure;
    size_t ephemeral;
    ARRAY_OF(struct cid) to_vet;
    size_t notices[CORE_NOTICE_STORE + 1];
    char last_notice[ALDER_ERROR_SIZE];
    size_t sent[MESSAGE_UNKNOWN + 1];
    uint64_t sent_bytes[MESSAGE_UNKNOWN + 1];
    uint64_t mutes; /* A bit for each type of message that the network drops when this one sends it. */
    uint64_t tickets;
    struct sim_worker workers[2];
};

#define CLUB_TEST(function) cmocka_unit_test_teardown(function, club_end)
int club_end(void **state);
/* Links take 5 ms and commits 2 ms, unless the options say otherwise. */
void club_begin(struct cluster_options options);
/* No guest that is added from now on relays, so two that cannot be dialled cannot be neighbours. */
void club_forbid_relays(void);
/* Sees every message of the topic, and may rewrite it in place. */
void club_tap(void (*tap)(struct guest *from, struct guest *to, const struct message *message));

/* The first guest makes the topic, with these rules; or with NULL joins the open one. */
struct guest *club_host(const struct rules_change *rules);
struct guest *club_host_at(const struct guest *peer, struct cluster_traits traits, const struct rules_change *rules);
/* A running node that has been told of one other (unless that is NULL), and has joined. */
struct guest *club_add(const struct guest *peer, struct cluster_traits traits);
/* The same without joining. */
struct guest *club_add_outsider(const struct guest *peer, struct cluster_traits traits);
void club_join(struct guest *guest);
struct guest *club_guest(size_t index);
size_t club_size(void);
void club_start(struct guest *guest);
void club_update(struct guest *owner, const struct rules_change *change);
/* Adds a deputy publisher and an author who reaches it. The owner, cut off on side 1, then removes the deputy. */
struct guest *club_add_author_behind_removed_deputy(struct guest *owner);
const struct cid *club_topic(void);

void club_run(uint64_t duration_ms);
uint64_t club_now_ms(void);

#define assert_soon(timeout_ms, condition)                                                                             \
    for (uint64_t end_ms = club_now_ms() + (timeout_ms); !(condition); club_run(10))                                   \
        if (club_now_ms() >= end_ms)                                                                                   \
    fail_msg("not within %s ms: %s", #timeout_ms, #condition)

struct rack *guest_rack(const struct guest *guest);
/* Makes a file of that size on the guest's rack, and publishes it. */
struct sample_file *guest_share(struct guest *guest, uint64_t size);

struct replica *guest_replica(const struct guest *guest);
struct replica_status guest_status(const struct guest *guest);
struct replica_counters guest_counters(const struct guest *guest);
const struct peer_id *guest_id(const struct guest *guest);
/* As committed; zero if it does not hold the topic. */
struct topic_state guest_state(const struct guest *guest);
/* Gives the next ticket, and the guest's identity and the text unless it has an author or a draft. Waits while the
 * queue is full. */
void guest_publish(struct guest *guest, struct replica_publish publish, const char *text);
void guest_say(struct guest *guest, const char *text);
/* Events of that size, in the same turn. */
void guest_flood(struct guest *guest, size_t count, size_t size);
/* Seals of one event each, straight into the history. */
void guest_seal(struct guest *guest, size_t count);
/* The payloads in replay order, each followed by a space. Lent until the next call. */
const char *guest_log(const struct guest *guest);
void guest_inject(struct guest *from, const struct guest *to, const struct message *message);

/* Whether every running, honest member has that many events and the same heads. */
bool club_agrees(uint64_t events);
/* Summed over the running nodes. */
struct replica_counters club_counters(void);

#define ORDINARY ((struct cluster_traits){0})
#define UNDIALLABLE ((struct cluster_traits){.undiallable = true})

#endif
