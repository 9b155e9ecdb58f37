/* A neighbour that sends what it should not: none of it is delivered, it is counted, and honest traffic goes on. */
#include <stdlib.h>

#include "event/bundle.h"
#include "tests/topic/replicate/club.h"

static struct alder_error err;
static struct guest *owner;
static struct guest *reader;
static struct guest *rogue;

static void meet(uint64_t seed, const struct rules_change *rules)
{
    club_begin((struct cluster_options){.seed = seed});
    owner = club_host(rules);
    reader = club_add(owner, ORDINARY);
    rogue = club_add(reader, ORDINARY);
    guest_say(owner, "first");
    assert_soon(3000, club_agrees(1) && guest_status(reader).neighbours == 2);
}

struct forgery {
    const struct identity *publisher;
    struct cid parent;
    struct seal_key after;
    bool alters_payload;
};

/* Appends a parcel of one event, and returns its seal's key. */
static struct seal_key forge(struct message_list *parcels, struct forgery forgery)
{
    static uint64_t nonce;
    struct event event = {.topic = *club_topic(),
                          .parent = forgery.parent,
                          .payload = slice_from_text("bad"),
                          .author = forgery.publisher->id,
                          .publisher = forgery.publisher->id,
                          .created = slice_from_text("2026-01-01T00:00:00.000Z")};
    bytes_put_uint(event.nonce, 8, ++nonce);
    struct buffer body = {0}, seal = {0}, bodies = {0}, bundle = {0};
    assert_ok(event_encode(&body, &event, &err));
    struct cid cid = cid_of(buffer_view(&body));
    struct seal_draft draft = {.topic = *club_topic(),
                               .descriptor = guest_state(reader).descriptor.cid,
                               .after = &forgery.after.cid,
                               .after_count = 1,
                               .events = &cid,
                               .event_count = 1,
                               .clock = forgery.after.clock + 1};
    assert_ok(seal_encode(&seal, &draft, forgery.publisher, &err));
    if (forgery.alters_payload)
        memcpy(memmem(body.data, body.len, "bad", 3), "sad", 3);
    dag_write_bytes(&bodies, buffer_view(&body));
    bundle_write(&bundle, buffer_view(&seal), (struct slice){0}, (struct dag_list){1, buffer_view(&bodies)});
    message_write_parcel(&parcels->items, &(struct parcel){.bundle = buffer_view(&bundle)});
    parcels->count++;
    struct seal_key key = {draft.clock, cid_of(buffer_view(&seal))};
    buffer_free(&body);
    buffer_free(&seal);
    buffer_free(&bodies);
    buffer_free(&bundle);
    return key;
}

static void send_list(enum message_type type, struct message_list *list)
{
    guest_inject(rogue, reader, &(struct message){.type = type, .list = message_list_view(list)});
    buffer_free(&list->items);
    list->count = 0;
    club_run(20);
}

static void push(struct forgery forgery)
{
    struct message_list parcels = {0};
    forge(&parcels, forgery);
    send_list(MESSAGE_SEALS, &parcels);
}

static void forged_altered_unlisted_and_misparented_events_are_not_delivered(void **state)
{
    (void)state;
    meet(1, &(struct rules_change){0});
    struct identity impostor = rogue->node->identity;
    impostor.id = *guest_id(owner);
    const struct seal_key head = guest_state(reader).highest;
    const struct forgery refused[] = {
        {&impostor, owner->last_cid, head, false},
        {&owner->node->identity, owner->last_cid, head, true},
        {&rogue->node->identity, owner->last_cid, head, false},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        push(refused[i]);
        assert_int_equal(guest_counters(reader).seals_refused, i + 1);
    }
    assert_non_null(strstr(reader->last_notice, "signature"));
    push((struct forgery){&owner->node->identity, {{0}}, head, false});
    assert_int_equal(guest_state(reader).invalid, 1);

    club_run(5000);
    guest_say(owner, "second");
    assert_soon(1000, club_agrees(2));
    assert_string_equal(guest_log(reader), "first second ");
    /* The same, done right, is delivered: the faults alone kept the others out. */
    push((struct forgery){&owner->node->identity, owner->last_cid, guest_state(reader).highest, false});
    assert_string_equal(guest_log(reader), "first second bad ");
}

static void corrupt_bodies(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    uint8_t *text = from == rogue && message->type == MESSAGE_SEALS && message->list.count > 0
                        ? memmem(message->list.items.data, message->list.items.len, "first", 5)
                        : NULL;
    if (text != NULL)
        *text = 'w';
}

static void bodies_that_a_relay_corrupts_are_fetched_from_another(void **state)
{
    (void)state;
    meet(2, NULL);
    club_tap(corrupt_bodies);
    owner->mutes = reader->mutes = 1 << MESSAGE_ACCEPT | 1 << MESSAGE_JOIN;
    struct guest *late = club_add(rogue, ORDINARY);
    assert_soon(3000, guest_counters(late).seals_refused > 0);
    assert_int_equal(guest_state(late).events, 0);
    assert_false(guest_status(late).caught_up);
    owner->mutes = reader->mutes = 0;
    assert_soon(30000, club_agrees(1));
    assert_string_equal(guest_log(late), "first ");
}

static void a_persistent_forger_is_dropped_and_kept_out(void **state)
{
    (void)state;
    meet(3, &(struct rules_change){0});
    for (size_t i = 0; i < 16; i++) {
        assert_int_equal(guest_status(reader).neighbours, 2);
        push((struct forgery){&rogue->node->identity, owner->last_cid, guest_state(reader).highest, false});
    }
    club_run(200000);
    assert_int_equal(guest_status(reader).neighbours, 1);
    assert_int_equal(reader->notices[CORE_NOTICE_PEER], 1);
}

static void a_seal_that_overtakes_its_ancestors_waits_for_them(void **state)
{
    (void)state;
    meet(4, &(struct rules_change){.anyone_publishes = true, .set_linking = true, .linking = LINKING_CUSTOM});
    struct message_list parcels[3] = {0};
    struct seal_key after = guest_state(reader).highest;
    for (size_t i = 0; i < 3; i++)
        after = forge(&parcels[i], (struct forgery){.publisher = &rogue->node->identity, .after = after});
    for (size_t i = 3; i-- > 0;) {
        assert_int_equal(guest_state(reader).events, 1);
        send_list(MESSAGE_SEALS, &parcels[i]);
    }
    assert_int_equal(guest_state(reader).events, 4);
}

static void orphans_take_bounded_memory_and_then_none(void **state)
{
    (void)state;
    meet(5, &(struct rules_change){.anyone_publishes = true});
    struct message_list parcels = {0};
    for (size_t i = 0; i < 1000; i++)
        forge(&parcels, (struct forgery){.publisher = &rogue->node->identity, .after = {5, {{1}}}});
    send_list(MESSAGE_SEALS, &parcels);
    assert_in_range(replica_node(guest_replica(reader))->parked_bytes, 1, 128 * 1024);
    guest_say(owner, "second");
    assert_soon(100, club_agrees(2));
    assert_soon(30000, replica_node(guest_replica(reader))->parked_bytes == 0);
}

/* All in one turn, so that no allowance comes back in between. */
static void send_twice_around_a_join(struct message message, void (*send)(struct message))
{
    size_t accepted = reader->sent[MESSAGE_ACCEPT];
    send(message);
    guest_inject(rogue, reader, &(struct message){.type = MESSAGE_JOIN, .reason = JOIN_SHORT});
    message.origin++;
    send(message);
    club_run(20);
    assert_int_equal(reader->sent[MESSAGE_ACCEPT], accepted + 1);
}

static void send_once(struct message message)
{
    guest_inject(rogue, reader, &message);
}

static void send_60_watches(struct message watch)
{
    for (watch.serial = 1; watch.serial <= 60; watch.serial++)
        send_once(watch);
}

static void joining_again_does_not_renew_the_allowance_for_orphans(void **state)
{
    (void)state;
    meet(11, &(struct rules_change){.anyone_publishes = true});
    SCOPED_LIST struct message_list parcels = {0};
    for (size_t i = 0; i < 600; i++)
        forge(&parcels, (struct forgery){.publisher = &rogue->node->identity, .after = {5, {{1}}}});
    uint64_t before = guest_counters(reader).seals_received;
    send_twice_around_a_join((struct message){.type = MESSAGE_SEALS, .list = message_list_view(&parcels)}, send_once);
    assert_in_range(guest_counters(reader).seals_received - before, 500, 599);
}

static void joining_again_does_not_renew_the_allowance_for_watches(void **state)
{
    (void)state;
    meet(12, NULL);
    size_t before = reader->sent[MESSAGE_WATCH];
    send_twice_around_a_join((struct message){.type = MESSAGE_WATCH, .hops = 1}, send_60_watches);
    assert_in_range(reader->sent[MESSAGE_WATCH] - before, 50, 59);
}

/* The topic is not ephemeral, so each copy of the seal is checked and refused. */
static void joining_again_does_not_renew_the_allowance_for_ephemeral_seals(void **state)
{
    (void)state;
    meet(13, &(struct rules_change){0});
    SCOPED_LIST struct message_list parcels = {0};
    forge(&parcels, (struct forgery){&owner->node->identity, owner->last_cid, guest_state(reader).highest, false});
    struct dag_reader forged = dag_reader_of(buffer_view(&parcels.items), NULL);
    struct slice bundle = message_read_parcel(&forged).bundle;
    SCOPED_LIST struct message_list copies = {0};
    for (; copies.count < 2100; copies.count++)
        buffer_append(&copies.items, bundle.data, bundle.len);
    send_twice_around_a_join((struct message){.type = MESSAGE_EPHEMERAL, .list = message_list_view(&copies)},
                             send_once);
    assert_in_range(guest_counters(reader).seals_refused, 2000, 2099);
}

/* They share one clock, so sync has to tell them apart by CID. */
static void a_thousand_sibling_heads_are_synced_and_joined(void **state)
{
    (void)state;
    meet(8, &(struct rules_change){.anyone_publishes = true});
    struct forgery sibling = {&rogue->node->identity, owner->last_cid, guest_state(reader).highest, false};
    struct message_list parcels = {0};
    for (size_t batch = 0; batch < 2; batch++) {
        for (size_t i = 0; i < (batch == 0 ? 990U : 10U); i++) {
            if (parcels.items.len >= MESSAGE_BATCH_BYTES)
                send_list(MESSAGE_SEALS, &parcels);
            forge(&parcels, sibling);
        }
        send_list(MESSAGE_SEALS, &parcels);
        club_run(30000);
        cluster_stop(owner->node, CLUSTER_QUIT);
    }
    club_start(owner);
    assert_soon(2000, guest_state(owner).events == 1001);
    assert_int_equal(guest_counters(owner).seals_received, 10);
    guest_say(owner, "joined");
    assert_soon(30000, club_agrees(1002));
    assert_int_equal(guest_state(reader).heads.count, 1);
}

/* Valid seals of the owner's, as one message: each after the one before, or all after the same one. */
static void push_many(size_t count, bool chained)
{
    struct message_list parcels = {0};
    struct forgery forgery = {&owner->node->identity, owner->last_cid, guest_state(reader).highest, false};
    for (size_t i = 0; i < count; i++) {
        struct seal_key key = forge(&parcels, forgery);
        if (chained)
            forgery.after = key;
    }
    send_list(MESSAGE_SEALS, &parcels);
}

static void only_heads_beyond_one_merge_count_as_waste(void **state)
{
    (void)state;
    meet(9, &(struct rules_change){0});
    push_many(100, true);
    push_many(SEAL_AFTER_MAX, false);
    assert_int_equal(guest_state(reader).heads.count, SEAL_AFTER_MAX);
    assert_int_equal(replica_node(guest_replica(reader))->heads_piled, 0);
    push_many(4, false);
    assert_int_equal(replica_node(guest_replica(reader))->heads_piled, 3);
}

static void the_end_of_an_overlong_list_is_left_for_sync(void **state)
{
    (void)state;
    meet(10, &(struct rules_change){0});
    struct message_list one = {0};
    forge(&one, (struct forgery){&owner->node->identity, owner->last_cid, guest_state(reader).highest, false});
    size_t taken = (2 * (size_t)MESSAGE_BATCH_BYTES + one.items.len - 1) / one.items.len;
    buffer_free(&one.items);
    uint64_t received = guest_counters(reader).seals_received;
    size_t compared = reader->sent[MESSAGE_COMPARE];
    push_many(taken, true);
    assert_int_equal(guest_counters(reader).seals_received, received + taken);
    assert_int_equal(reader->sent[MESSAGE_COMPARE], compared);
    push_many(taken + 1, true);
    assert_int_equal(guest_counters(reader).seals_received, received + 2 * taken);
    assert_soon(5000, reader->sent[MESSAGE_COMPARE] > compared);
}

static void one_who_announces_and_never_sends_is_replaced(void **state)
{
    (void)state;
    meet(6, NULL);
    for (uint64_t i = 1; guest_status(reader).neighbours == 2; i++) {
        assert_in_range(i, 1, 10);
        guest_inject(rogue, reader, &(struct message){.type = MESSAGE_HAVE, .summary = {{1}, {i, {{1}}}}});
        guest_say(owner, "more");
        assert_soon(100, guest_state(reader).events == i + 1);
        club_run(1000);
    }
}

static struct buffer samples[MESSAGE_UNKNOWN];

static void remember(struct guest *from, struct guest *to, const struct message *message)
{
    (void)from;
    (void)to;
    if (samples[message->type].len > 0 && message->list.count == 0)
        return;
    buffer_clear(&samples[message->type]);
    message_write_head(&samples[message->type], message);
    buffer_append(&samples[message->type], message->list.items.data, message->list.items.len);
}

static bool is_neighbour(const struct guest *guest, const struct node_id *id)
{
    struct contact contact;
    bool eager;
    for (size_t i = 0; replica_neighbour(guest_replica(guest), i, &contact, &eager); i++)
        if (node_id_equal(&contact.id, id))
            return true;
    return false;
}

/* The sender is soon dropped for this, and then comes back as a new node. */
static void damaged_copies_of_real_messages_do_no_harm(void **state)
{
    (void)state;
    club_tap(remember);
    meet(7, &(struct rules_change){.anyone_requests = true});
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    guest_say(rogue, "refused");
    club_run(3000);
    replica_verdict(guest_replica(owner), &owner->to_vet.items[0], "no", cluster_moment(owner->node));
    club_run(1000);
    club_tap(NULL);

    struct random random;
    random_init_number(&random, 7);
    for (size_t round = 0; round < (getenv("ALDER_SOAK") != NULL ? 20000U : 600U); round++) {
        struct contact from = rogue->node->contact;
        struct buffer copy = {0};
        const struct buffer *sample = &samples[MESSAGE_HAVE + round % (MESSAGE_EPHEMERAL - MESSAGE_HAVE)];
        if (sample->len == 0)
            continue;
        buffer_append(&copy, sample->data, sample->len);
        copy.data[random_below(&random, copy.len)] ^= (uint8_t)(1 << random_below(&random, 8));
        replica_receive(guest_replica(reader), &from, buffer_view(&copy), cluster_moment(reader->node));
        buffer_free(&copy);
        club_run(10);
        if (!is_neighbour(reader, &from.id)) {
            cluster_stop(rogue->node, CLUSTER_QUIT);
            club_start(rogue);
            club_run(500);
        }
    }
    assert_true(guest_counters(reader).messages_malformed > 50);
    guest_say(owner, "second");
    assert_soon(10000, club_agrees(2));
    assert_string_equal(guest_log(reader), "first second ");
    for (size_t i = 0; i < MESSAGE_UNKNOWN; i++)
        buffer_free(&samples[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(forged_altered_unlisted_and_misparented_events_are_not_delivered),
        CLUB_TEST(bodies_that_a_relay_corrupts_are_fetched_from_another),
        CLUB_TEST(a_persistent_forger_is_dropped_and_kept_out),
        CLUB_TEST(a_seal_that_overtakes_its_ancestors_waits_for_them),
        CLUB_TEST(orphans_take_bounded_memory_and_then_none),
        CLUB_TEST(joining_again_does_not_renew_the_allowance_for_orphans),
        CLUB_TEST(joining_again_does_not_renew_the_allowance_for_watches),
        CLUB_TEST(joining_again_does_not_renew_the_allowance_for_ephemeral_seals),
        CLUB_TEST(a_thousand_sibling_heads_are_synced_and_joined),
        CLUB_TEST(only_heads_beyond_one_merge_count_as_waste),
        CLUB_TEST(the_end_of_an_overlong_list_is_left_for_sync),
        CLUB_TEST(one_who_announces_and_never_sends_is_replaced),
        CLUB_TEST(damaged_copies_of_real_messages_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
