/* Requests to publish: order, durability, absent publishers, vetting and withdrawal. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/event/samples.h"
#include "tests/topic/replicate/club.h"
#include "topic/history/graph/facts.h"
#include "topic/history/graph/writer.h"
#include "topic/history/write/records.h"
#include "topic/replicate/requests/refusal.h"

static const struct rules_change anyone_asks = {.anyone_requests = true};

static void say_numbered(struct guest *guest, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        char text[48];
        snprintf(text, sizeof text, "%zu:%zu", guest->node->machine.index, i);
        guest_say(guest, text);
    }
}

static void assert_each_author_in_order(const struct guest *reader)
{
    size_t next[16] = {0};
    for (const char *at = guest_log(reader); *at != 0;) {
        char *end;
        size_t author = strtoul(at, &end, 10);
        assert_int_equal(strtoul(end + 1, &end, 10), next[author]++);
        at = end + 1;
    }
}

static size_t pending(void)
{
    size_t count = 0;
    for (size_t i = 0; i < club_size(); i++)
        if (cluster_is_running(club_guest(i)->node))
            count += guest_status(club_guest(i)).requests_own + guest_status(club_guest(i)).requests_held;
    return count;
}

static void ten_authors_get_one_chain_although_the_publisher_is_killed_twice(void **state)
{
    (void)state;
    size_t each = getenv("ALDER_SOAK") != NULL ? 1000 : 150;
    club_begin((struct cluster_options){.seed = 1, .jitter_ms = 4, .bandwidth = 1 << 20});
    struct guest *publisher = club_host(&anyone_asks);
    for (size_t i = 1; i <= 10; i++)
        club_add(club_guest(i - 1), ORDINARY);
    club_run(3000);
    for (size_t third = 0; third < 3; third++) {
        uint64_t before = guest_state(publisher).events;
        for (size_t i = 1; i <= 10; i++)
            say_numbered(club_guest(i), each * third / 3, each * (third + 1) / 3);
        if (third == 2)
            break;
        assert_soon(30000, guest_state(publisher).events > before);
        assert_true(guest_state(publisher).events < 10 * each * (third + 1) / 3);
        cluster_stop(publisher->node, CLUSTER_KILL);
        club_run(300);
        club_start(publisher);
    }
    assert_soon(60000, club_agrees(10 * each) && pending() == 0);
    assert_int_equal(guest_state(publisher).forks, 0);
    assert_int_equal(guest_state(publisher).invalid, 0);
    for (size_t i = 1; i <= 10; i++) {
        assert_int_equal(club_guest(i)->published, each);
        assert_false(club_guest(i)->out_of_order);
    }
    assert_each_author_in_order(club_guest(5));
}

static void with_a_publisher_at_hand_a_request_is_not_flooded(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *publisher = club_host(&anyone_asks);
    for (size_t i = 1; i < 20; i++)
        club_add(club_guest(i - 1), ORDINARY);
    club_run(5000);
    guest_say(publisher, "0:0");
    club_run(1000);
    guest_say(club_guest(19), "19:0");
    assert_soon(200, club_guest(19)->published == 1);
    club_run(10000);
    size_t sends = 0;
    for (size_t i = 0; i < 20; i++) {
        sends += club_guest(i)->sent[MESSAGE_REQUEST_TO_PUBLISH];
        assert_int_equal(club_guest(i)->sent[MESSAGE_OFFER], 0);
    }
    assert_in_range(sends, 1, 9);
    assert_true(guest_status(club_guest(19)).copies >= 1);
}

static void a_keeper_carries_requests_and_a_refusal_between_nodes_that_never_meet(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3});
    club_forbid_relays();
    struct guest *publisher = club_host(&anyone_asks);
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    assert_int_equal(cluster_introduce(publisher->node, keeper->node, NULL), ALDER_OK);
    assert_soon(5000, guest_state(keeper).seals == 1);
    cluster_stop(publisher->node, CLUSTER_QUIT);

    struct guest *author = club_add(keeper, UNDIALLABLE);
    say_numbered(author, 0, 3);
    assert_soon(5000, author->requested == 3 && guest_status(keeper).requests_held == 3);
    club_run(100);
    cluster_stop(author->node, CLUSTER_KILL);
    cluster_stop(keeper->node, CLUSTER_KILL);
    club_start(keeper);
    club_start(publisher);
    replica_set_vetting(guest_replica(publisher), true, cluster_moment(publisher->node));
    assert_soon(5000, publisher->to_vet.count == 3);
    for (size_t i = 3; i-- > 0;) {
        assert_int_equal(guest_state(publisher).events, 0);
        replica_verdict(guest_replica(publisher), &publisher->to_vet.items[i], i == 1 ? "off topic" : NULL,
                        cluster_moment(publisher->node));
        club_run(100);
    }
    assert_string_equal(guest_log(keeper), "2:0 2:2 ");
    cluster_stop(publisher->node, CLUSTER_QUIT);

    club_start(author);
    assert_int_equal(guest_status(author).requests_own, 3);
    assert_soon(5000, pending() == 0 && guest_state(author).events == 2);
    assert_int_equal(author->notices[CORE_NOTICE_REFUSED], 1);
    assert_non_null(strstr(author->last_notice, "refused the request: off topic"));
}

static void only_a_publisher_can_refuse(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 4});
    struct guest *publisher = club_host(&anyone_asks);
    struct guest *author = club_add(publisher, ORDINARY);
    struct guest *meddler = club_add(author, ORDINARY);
    replica_set_vetting(guest_replica(publisher), true, cluster_moment(publisher->node));
    guest_say(author, "please");
    assert_soon(3000, publisher->to_vet.count == 1 && guest_status(author).neighbours == 2);
    const struct cid id = publisher->to_vet.items[0];

    struct identity impostor = meddler->node->identity;
    for (int forged = 0; forged < 2; forged++) {
        impostor.id = *guest_id(forged ? publisher : meddler);
        struct buffer refusal = {0};
        assert_int_equal(refusal_encode(&refusal, club_topic(), &id, "no", &impostor, NULL), ALDER_OK);
        guest_inject(meddler, author, &(struct message){.type = MESSAGE_REFUSALS, .list = {1, buffer_view(&refusal)}});
        buffer_free(&refusal);
    }
    club_run(100);
    assert_int_equal(author->failed, 0);

    replica_set_vetting(guest_replica(publisher), true, cluster_moment(publisher->node));
    assert_soon(100, publisher->to_vet.count == 2);
    replica_verdict(guest_replica(publisher), &id, "not today", cluster_moment(publisher->node));
    assert_soon(100, author->failed == 1);
    assert_int_equal(author->last_failure.status, ALDER_REJECTED);
    assert_non_null(strstr(author->last_failure.message, "not today"));
    assert_soon(10000, pending() == 0);
    assert_true(club_agrees(0));
}

static void a_retry_adds_nothing_before_or_after_sealing(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 5});
    struct guest *publisher = club_host(&anyone_asks);
    struct guest *author = club_add(publisher, ORDINARY);
    club_run(2000);
    cluster_stop(publisher->node, CLUSTER_QUIT);
    const struct replica_publish keyed = {.key = slice_from_text("order-7")};
    const struct replica_publish numbered = {.session = 9, .sequence = 1};
    for (size_t round = 1; round <= 2; round++) {
        cluster_stop(author->node, CLUSTER_KILL);
        club_start(author);
        guest_publish(author, keyed, "keyed");
        guest_publish(author, numbered, "numbered");
        assert_soon(3000, author->requested == 2 * round);
    }
    assert_int_equal(guest_status(author).requests_own, 2);
    club_start(publisher);
    assert_soon(10000, author->published == 2);
    struct cid first = author->last_cid;
    guest_publish(author, keyed, "keyed");
    guest_publish(author, numbered, "numbered");
    assert_soon(100, author->published == 4);
    assert_true(cid_equal(&author->last_cid, &first));
    club_run(5000);
    assert_string_equal(guest_log(publisher), "keyed numbered ");
}

static void several_publishers_take_turns(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 6});
    struct guest *owner = club_host(&anyone_asks);
    struct peer_id deputies[] = {*guest_id(club_add(owner, ORDINARY)), *guest_id(club_add(owner, ORDINARY))};
    struct guest *author = club_add(owner, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {deputies, 2}});
    club_run(3000);
    for (size_t i = 0; i < 30; i++) {
        say_numbered(author, i, i + 1);
        club_run(200);
    }
    uint64_t sealed = 0;
    for (size_t p = 0; p < 3; p++) {
        sealed += guest_state(club_guest(p)).own_events;
        if (guest_state(club_guest(p)).own_events > 15)
            cluster_stop(club_guest(p)->node, CLUSTER_VANISH);
    }
    assert_in_range(sealed, 30, 33);

    say_numbered(author, 30, 40);
    assert_soon(10000, club_agrees(40) && author->published == 40);
    assert_each_author_in_order(author);
}

static void a_request_is_offered_again_when_its_seal_is_withdrawn(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add_author_behind_removed_deputy(owner);
    say_numbered(author, 0, 3);
    assert_soon(5000, author->published == 3);
    cluster_stop(author->node, CLUSTER_QUIT);
    club_start(author);

    cluster_set_side(owner->node, 0);
    assert_soon(30000, guest_state(owner).own_events == 3 && club_agrees(3) && pending() == 0);
    assert_string_equal(guest_log(author), "2:0 2:1 2:2 ");
}

static void a_request_fails_when_its_author_loses_the_right_to_ask(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add(owner, ORDINARY);
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    guest_say(author, "too late");
    assert_soon(3000, owner->to_vet.count == 1);
    club_update(owner, &(struct rules_change){.nobody_requests = true});
    assert_soon(1000, author->failed == 1 && pending() == 0);
    assert_non_null(strstr(author->last_failure.message, "no longer let"));
}

static void a_limited_author_gets_through_in_turns_and_a_blocked_one_never(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 9});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *eager = club_add(owner, ORDINARY);
    struct guest *pest = club_add(owner, ORDINARY);
    replica_limit_requests(guest_replica(owner), 2);
    assert_int_equal(replica_block(guest_replica(owner), guest_id(pest), true, NULL), ALDER_OK);
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    say_numbered(eager, 0, 8);
    say_numbered(pest, 0, 1);
    club_run(5000);
    assert_int_equal(guest_status(owner).requests_held, 2);
    replica_set_vetting(guest_replica(owner), false, cluster_moment(owner->node));
    assert_soon(60000, club_agrees(8));
    assert_each_author_in_order(owner);
    club_run(60000);
    assert_int_equal(pest->published, 0);
}

static void a_request_that_was_not_stored_fails_aloud(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 10});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add(owner, ORDINARY);
    club_run(5000);
    author->node->machine.traits.disk_full = true;
    guest_say(author, "lost");
    assert_soon(5000, author->failed == 1);
    author->node->machine.traits.disk_full = false;
    guest_say(author, "kept");
    assert_soon(30000, author->published == 1);
    assert_int_equal(author->requested, 1);
    assert_string_equal(guest_log(owner), "kept ");
}

/* Has the guest hear that the root has revoked its device. */
static void tell_revoked(struct guest *guest, const struct identity *root, const struct identity *device)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    struct alder_error err;
    topic_record_write_revocation(&encoded, root, &device->certificate.device);
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    assert_ok(facts_remember(replica_history(guest_replica(guest))->node, &record, &err));
    replica_history_written(guest_replica(guest), cluster_moment(guest->node));
}

static void the_requests_of_a_revoked_device_are_dropped_and_not_taken_again(void **state)
{
    (void)state;
    static struct identity root, phone;
    root = sample_identity(7);
    phone = sample_device(&root, 1);
    club_begin((struct cluster_options){.seed = 11});
    struct guest *publisher = club_host(&anyone_asks);
    struct guest *holder = club_add(publisher, ORDINARY), *thief = club_add(holder, ORDINARY);
    assert_soon(5000, guest_state(thief).seals == 1);
    replica_set_vetting(guest_replica(publisher), true, cluster_moment(publisher->node));
    guest_publish(thief, (struct replica_publish){.author = &phone}, "stolen");
    guest_say(holder, "honest");
    assert_soon(30000, guest_status(publisher).requests_held == 2);

    tell_revoked(publisher, &root, &phone);
    replica_set_vetting(guest_replica(publisher), false, cluster_moment(publisher->node));
    guest_publish(thief, (struct replica_publish){.author = &phone}, "again");
    club_run(60000);
    assert_string_equal(guest_log(publisher), "honest ");
    assert_int_equal(guest_status(publisher).requests_held, 0);

    tell_revoked(thief, &root, &phone);
    assert_soon(1000, thief->failed == 2);
    assert_non_null(strstr(thief->last_failure.message, "has been revoked"));
}

static void a_request_is_offered_again_when_a_thief_has_sealed_it(void **state)
{
    (void)state;
    static struct identity phone;
    struct alder_error err;
    club_begin((struct cluster_options){.seed = 12});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add(owner, ORDINARY), *thief = club_add(author, ORDINARY);
    phone = sample_device(&owner->node->identity, 1);
    assert_ok(keyring_add(&thief->node->keyring, &phone, &err));
    assert_soon(5000, guest_state(thief).seals == 1);
    cluster_set_side(owner->node, 1);
    guest_say(author, "kept");
    assert_soon(60000, author->published == 1);
    cluster_stop(thief->node, CLUSTER_KILL);

    tell_revoked(owner, &owner->node->identity, &phone);
    assert_soon(120000, guest_state(owner).last_record > 0);
    cluster_set_side(owner->node, 0);
    assert_soon(120000, guest_state(owner).events == 1 && club_agrees(1));
    assert_string_equal(guest_log(author), "kept ");
    assert_int_equal(guest_state(author).withdrawn, 1);
}

/* The seal then goes on standing, with its events void. */
static void a_request_is_offered_again_also_when_a_publisher_has_built_on_the_thiefs_seal(void **state)
{
    (void)state;
    static struct identity phone;
    struct alder_error err;
    club_begin((struct cluster_options){.seed = 13});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add(owner, ORDINARY), *thief = club_add(author, ORDINARY);
    struct guest *deputy = club_add_outsider(author, ORDINARY);
    phone = sample_device(&owner->node->identity, 1);
    assert_ok(keyring_add(&thief->node->keyring, &phone, &err));
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(deputy), 1}});
    assert_soon(5000, guest_state(thief).seals == 2);
    cluster_set_side(owner->node, 1);
    tell_revoked(owner, &owner->node->identity, &phone);
    assert_soon(120000, guest_state(owner).last_record == 2); /* The revocation and the cut. */
    guest_say(author, "kept");
    assert_soon(60000, author->published == 1);
    cluster_stop(thief->node, CLUSTER_KILL);
    club_join(deputy);
    assert_soon(60000, guest_state(deputy).events == 1);
    guest_say(deputy, "above");
    assert_soon(60000, guest_state(author).events == 2);

    cluster_set_side(owner->node, 0);
    assert_soon(120000, strcmp(guest_log(owner), "above kept ") == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(ten_authors_get_one_chain_although_the_publisher_is_killed_twice),
        CLUB_TEST(with_a_publisher_at_hand_a_request_is_not_flooded),
        CLUB_TEST(a_keeper_carries_requests_and_a_refusal_between_nodes_that_never_meet),
        CLUB_TEST(only_a_publisher_can_refuse),
        CLUB_TEST(a_retry_adds_nothing_before_or_after_sealing),
        CLUB_TEST(several_publishers_take_turns),
        CLUB_TEST(a_request_is_offered_again_when_its_seal_is_withdrawn),
        CLUB_TEST(a_request_fails_when_its_author_loses_the_right_to_ask),
        CLUB_TEST(a_limited_author_gets_through_in_turns_and_a_blocked_one_never),
        CLUB_TEST(a_request_that_was_not_stored_fails_aloud),
        CLUB_TEST(the_requests_of_a_revoked_device_are_dropped_and_not_taken_again),
        CLUB_TEST(a_request_is_offered_again_when_a_thief_has_sealed_it),
        CLUB_TEST(a_request_is_offered_again_also_when_a_publisher_has_built_on_the_thiefs_seal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
