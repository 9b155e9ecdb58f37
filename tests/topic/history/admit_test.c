/* The rules, at the receiving side: every seal here is made by hand, past the checks that publishing makes. */

#include "tests/topic/history/party.h"

static struct alder_error err;

static void assert_turned_away(struct party *party, struct admission admission, enum admit_verdict verdict,
                               const char *cause)
{
    if (admission.verdict != verdict || !strstr(party->cause.message, cause))
        fail_msg("got verdict %d, \"%s\"; wanted %d, \"%s\"", admission.verdict, party->cause.message, verdict, cause);
}

static struct admission offer_event(struct party *party, enum person author, enum person publisher,
                                    const struct cid *parent, const char *text)
{
    struct buffer event = party_forge_event(party, author, publisher, parent, text);
    struct slice body = buffer_view(&event);
    struct admission admission =
        party_offer_forgery(party, (struct forgery){publisher, .bodies = &body, .body_count = 1});
    buffer_free(&event);
    return admission;
}

/* ALICE is the one listed publisher and BOB the one listed requester. */
static struct party *receiver_under(enum access publishers, enum access requesters, enum linking linking)
{
    struct party *owner = party_create((struct rules_change){
        .add_publishers = publishers == ACCESS_LISTED ? party_only(ALICE) : (struct peer_ids){0},
        .anyone_publishes = publishers == ACCESS_ANYONE,
        .add_requesters = requesters == ACCESS_LISTED ? party_only(BOB) : (struct peer_ids){0},
        .anyone_requests = requesters == ACCESS_ANYONE,
        .set_linking = true,
        .linking = linking,
    });
    struct party *receiver = party_join(owner, NOBODY);
    party_free(owner);
    return receiver;
}

static void check_combination(enum access publishers, enum access requesters, enum linking linking)
{
    struct party *rules = receiver_under(publishers, requesters, linking);
    struct cid stray = cid_of(slice_from_text("no such event"));
    for (int i = 0; i < PERSON_COUNT * PERSON_COUNT * 2; i++) {
        enum person publisher = i % PERSON_COUNT, author = i / PERSON_COUNT % PERSON_COUNT;
        bool stray_parent = i >= PERSON_COUNT * PERSON_COUNT;
        bool admitted =
            publishers == ACCESS_ANYONE || publisher == OWNER || (publishers == ACCESS_LISTED && publisher == ALICE);
        bool may_ask = requesters == ACCESS_ANYONE || (requesters == ACCESS_LISTED && author == BOB);
        bool delivered = admitted && (author == publisher || may_ask) && (!stray_parent || linking == LINKING_CUSTOM);

        struct party *receiver = party_clone(rules, 1);
        struct admission got = offer_event(receiver, author, publisher, stray_parent ? &stray : NULL, "hi");
        const struct history_counters *counted = &receiver->node.counters;
        if (got.verdict != (admitted ? ADMIT_NEW : ADMIT_REFUSED) ||
            counted->events_invalid != (admitted && !delivered) || party_state(receiver)->events != delivered ||
            strcmp(party_log(receiver), delivered ? "hi " : "") != 0 ||
            strcmp(party_replay(receiver, (struct replay_options){.live = true}), delivered ? "hi " : "") != 0)
            fail_msg("publishers %d, requesters %d, linking %d; publisher %d, author %d, stray parent %d: verdict %d",
                     publishers, requesters, linking, publisher, author, stray_parent, got.verdict);
        party_free(receiver);
    }
    party_free(rules);
}

static void every_combination_of_rules_holds_for_every_publisher_and_author(void **state)
{
    (void)state;
    for (enum access publishers = ACCESS_NOBODY; publishers <= ACCESS_ANYONE; publishers++)
        for (enum access requesters = ACCESS_NOBODY; requesters <= ACCESS_ANYONE; requesters++)
            for (enum linking linking = LINKING_LAST_SEEN; linking <= LINKING_CUSTOM; linking++)
                check_combination(publishers, requesters, linking);
}

static void no_changed_byte_of_a_bundle_is_admitted(void **state)
{
    (void)state;
    struct party *receiver = party_new(NOBODY, NOBODY, 1);
    struct buffer event = party_forge_event(receiver, ALICE, ALICE, NULL, "hi");
    struct slice body = buffer_view(&event);
    struct buffer bundle = party_forge_seal(receiver, (struct forgery){ALICE, .bodies = &body, .body_count = 1});
    uint64_t bytes = memory_store_bytes(receiver->memory);
    for (size_t i = 0; i < bundle.len; i++) {
        bundle.data[i] ^= 1;
        enum admit_verdict verdict = party_offer(receiver, (struct parcel){.bundle = buffer_view(&bundle)}).verdict;
        assert_int_not_equal(verdict, ADMIT_NEW);
        if (i >= bundle.len - event.len)
            assert_int_equal(verdict, ADMIT_MISSING_BODIES);
        bundle.data[i] ^= 1;
    }
    assert_int_equal(memory_store_bytes(receiver->memory), bytes);
    assert_int_equal(party_offer(receiver, (struct parcel){.bundle = buffer_view(&bundle)}).verdict, ADMIT_NEW);
    assert_int_equal(party_offer(receiver, (struct parcel){.bundle = buffer_view(&bundle)}).verdict, ADMIT_KNOWN);
    assert_string_equal(party_log(receiver), "hi ");
    buffer_free(&event);
    buffer_free(&bundle);
    party_free(receiver);
}

static void a_publisher_cannot_alter_a_request(void **state)
{
    (void)state;
    struct party *receiver = receiver_under(ACCESS_NOBODY, ACCESS_ANYONE, LINKING_LAST_SEEN);
    struct buffer event = party_forge_event(receiver, BOB, OWNER, NULL, "pay 100");
    *(char *)memmem(event.data, event.len, "100", 3) = '9';
    struct slice body = buffer_view(&event);
    struct admission got = party_offer_forgery(receiver, (struct forgery){OWNER, .bodies = &body, .body_count = 1});
    assert_int_equal(got.verdict, ADMIT_NEW);
    assert_int_equal(got.invalid, 1);
    assert_string_equal(party_log(receiver), "");
    buffer_free(&event);
    party_free(receiver);
}

static bool is_that_request(void *known, const struct cid *id)
{
    return cid_equal(known, id);
}

static void a_request_that_was_checked_before_vouches_for_no_other(void **state)
{
    (void)state;
    struct party *receiver = receiver_under(ACCESS_NOBODY, ACCESS_ANYONE, LINKING_CUSTOM);
    struct buffer checked = party_forge_event(receiver, BOB, OWNER, NULL, "checked"), resigned = {0};
    struct buffer fresh = party_forge_event(receiver, BOB, OWNER, NULL, "fresh");
    struct cid known;
    assert_ok(request_id(&known, buffer_view(&checked), LINKING_CUSTOM, &err));
    history_set_verified_requests(receiver->history, (struct verified_requests){is_that_request, &known});
    buffer_append(&resigned, checked.data, checked.len);
    const char field[] = "authorSignature";
    ((char *)memmem(resigned.data, resigned.len, field, strlen(field)))[strlen(field) + SIGNATURE_SIZE / 2] ^= 1;

    struct slice bodies[] = {buffer_view(&checked), buffer_view(&resigned), buffer_view(&fresh)};
    struct forgery seal = {OWNER, .bodies = bodies, .body_count = COUNT_OF(bodies)};
    assert_int_equal(party_offer_forgery(receiver, seal).invalid, 1);
    assert_string_equal(party_log(receiver), "checked fresh ");
    buffer_free(&checked);
    buffer_free(&resigned);
    buffer_free(&fresh);
    party_free(receiver);
}

static void a_clock_must_pass_its_ancestors_and_beyond_the_wall_by_one(void **state)
{
    (void)state;
    static const struct {
        uint64_t after, clock;
        bool valid;
    } cases[] = {
        {5, 4, false},
        {5, 5, false},
        {5, 6, true},
        {5, SEAL_CLOCK_WALL_MAX, true},
        {5, SEAL_CLOCK_WALL_MAX + 1, false},
        {SEAL_CLOCK_WALL_MAX, SEAL_CLOCK_WALL_MAX + 1, true},
        {SEAL_CLOCK_WALL_MAX, SEAL_CLOCK_WALL_MAX + 2, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct party *receiver = party_new(NOBODY, NOBODY, 1);
        party_offer_forgery(receiver, (struct forgery){ALICE, .clock = cases[i].after});
        assert_turned_away(receiver, party_offer_forgery(receiver, (struct forgery){ALICE, .clock = cases[i].clock}),
                           cases[i].valid ? ADMIT_NEW : ADMIT_REFUSED, cases[i].valid ? "" : "cannot follow");
        party_free(receiver);
    }
}

static void a_seal_must_name_the_greatest_descriptor_of_its_ancestors(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(ALICE)});
    struct descriptor *first = descriptor_hold(history_descriptor(owner->history)), *third;
    struct held_seal root = party_last_seal(owner);
    party_update(owner, (struct rules_change){.add_publishers = party_only(BOB)});
    struct signing signing = {party_person(OWNER), 0, &owner->random};
    assert_ok(descriptor_update(&third, history_descriptor(owner->history),
                                &(struct rules_change){.anyone_requests = true}, &signing, &err));
    const struct {
        struct forgery forgery;
        const char *cause;
    } cases[] = {
        {{ALICE, .descriptor = first}, "does not bring them"},
        {{ALICE, .descriptor = first, .brings_descriptor = true}, "only the owner"},
        {{OWNER, .descriptor = first, .brings_descriptor = true}, "version"},
        {{ALICE, .descriptor = third, .brings_descriptor = true}, "only the owner"},
        {{ALICE, .root = true, .descriptor = first, .brings_descriptor = true}, "only the owner"},
        {{OWNER, &root, 1, .descriptor = third, .brings_descriptor = true}, "version"},
        {{BOB, &root, .after_count = 1}, "does not bring them"},
        {{BOB, &root, 1, .descriptor = first}, "publish"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_turned_away(owner, party_offer_forgery(owner, cases[i].forgery), ADMIT_REFUSED, cases[i].cause);
    struct forgery update = {OWNER, .descriptor = third, .brings_descriptor = true};
    assert_int_equal(party_offer_forgery(owner, update).verdict, ADMIT_NEW);
    assert_int_equal(party_state(owner)->descriptor.rank, 3);
    descriptor_release(first);
    descriptor_release(third);
    party_free(owner);
}

static void last_seen_counts_invalid_events_and_looks_through_empty_seals(void **state)
{
    (void)state;
    struct party *party = party_new(NOBODY, NOBODY, 1);
    struct cid first = party_say(party, ALICE, "first");
    struct slice junk = slice_from_text("not an event");
    struct cid junk_cid = cid_of(junk);
    assert_int_equal(party_offer_forgery(party, (struct forgery){BOB, .bodies = &junk, .body_count = 1}).invalid, 1);
    party_offer_forgery(party, (struct forgery){.publisher = BOB});
    struct party *other = party_clone(party, 2);
    assert_int_equal(offer_event(other, BOB, BOB, &first, "skips").invalid, 1);
    assert_int_equal(offer_event(party, BOB, BOB, &junk_cid, "follows").invalid, 0);
    assert_string_equal(party_log(party), "first follows ");
    assert_int_equal(party_verify(party, false).invalid_events, 1);
    party_free(party);
    party_free(other);
}

static void a_batch_is_judged_in_order_and_names_what_is_missing(void **state)
{
    (void)state;
    struct party *sender = party_new(NOBODY, NOBODY, 1), *receiver = party_new(NOBODY, NOBODY, 2);
    struct buffer storage[2] = {0};
    struct parcel parcels[2];
    for (size_t i = 0; i < 2; i++) {
        party_say(sender, ALICE, i ? "two" : "one");
        struct history_view view = party_view(sender);
        assert_ok(history_read_parcel(&view, party_last_seal(sender).arrival, NULL, 0, &storage[i], &parcels[i], &err));
    }
    struct admission batch[] = {{.parcel = parcels[1]},
                                {.parcel = parcels[0]},
                                {.parcel = {.bundle = {0}}},
                                {.parcel = parcels[0]},
                                {.parcel = parcels[1]}};
    static const enum admit_verdict wanted[] = {ADMIT_MISSING_ANCESTORS, ADMIT_NEW, ADMIT_REFUSED, ADMIT_KNOWN,
                                                ADMIT_NEW};
    assert_ok(history_admit(receiver->history, batch, COUNT_OF(batch), receiver->now, NULL, &err));
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        assert_int_equal(batch[i].verdict, wanted[i]);
    assert_memory_equal(&batch[0].missing, &batch[1].key.cid, CID_SIZE);
    assert_string_equal(party_log(receiver), "");
    party_commit(receiver);
    assert_string_equal(party_log(receiver), "one two ");

    struct party *elsewhere = party_new(OWNER, NOBODY, 3);
    assert_turned_away(elsewhere, party_offer(elsewhere, parcels[0]), ADMIT_REFUSED, "another topic");
    buffer_free(&storage[0]);
    buffer_free(&storage[1]);
    party_free(sender);
    party_free(receiver);
    party_free(elsewhere);
}

static void only_an_expired_seal_comes_without_its_events(void **state)
{
    (void)state;
    static const struct {
        uint64_t ttl_ms, left_ms;
        enum admit_verdict verdict;
    } cases[] = {{0, 0, ADMIT_MISSING_BODIES}, {50, 1, ADMIT_MISSING_BODIES}, {50, 0, ADMIT_NEW}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct party *party = party_new(NOBODY, NOBODY, 1);
        struct slice body = slice_from_text("body");
        struct buffer full = party_forge_seal(
            party, (struct forgery){ALICE, .bodies = &body, .body_count = 1, .ttl_ms = cases[i].ttl_ms});
        struct buffer bare = {0};
        struct bundle bundle;
        assert_ok(bundle_decode(&bundle, buffer_view(&full), &err));
        bundle_write(&bare, bundle.seal.encoded, (struct slice){0}, (struct dag_list){0});
        struct parcel parcel = {.bundle = buffer_view(&bare), .ttl_left_ms = cases[i].left_ms};
        assert_int_equal(party_offer(party, parcel).verdict, cases[i].verdict);
        buffer_free(&full);
        buffer_free(&bare);
        party_free(party);
    }
}

static void the_quota_refuses_past_its_last_byte_but_not_the_owners_rules(void **state)
{
    (void)state;
    struct party *party = receiver_under(ACCESS_ANYONE, ACCESS_NOBODY, LINKING_CUSTOM), *probe = party_clone(party, 1);
    offer_event(probe, BOB, BOB, NULL, "fits");
    party->node.topic_quota_bytes = party_state(probe)->bytes - 1;
    assert_turned_away(party, offer_event(party, BOB, BOB, NULL, "fits"), ADMIT_OVER_QUOTA, "quota");
    party->node.topic_quota_bytes++;
    assert_int_equal(offer_event(party, BOB, BOB, NULL, "fits").verdict, ADMIT_NEW);
    assert_fails(party_try_publish(party, BOB, &(struct publication){0}, 1, 0, &err), ALDER_LIMIT, "quota");
    assert_int_equal(party_offer_forgery(party, (struct forgery){.publisher = OWNER}).verdict, ADMIT_NEW);
    party_free(party);
    party_free(probe);
}

static void ephemeral_events_are_checked_and_never_stored(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.ephemeral = true, .add_publishers = party_only(ALICE)});
    struct party *member = party_join(owner, ALICE);
    uint64_t bytes = memory_store_bytes(member->memory);
    struct publication two[2] = {{.draft.payload = slice_from_text("a")}, {.draft.payload = slice_from_text("b")}};
    struct buffer bundle = {0};
    size_t taken;
    assert_ok(
        history_publish_ephemeral(member->history, party_person(ALICE), two, 2, member->now, &taken, &bundle, &err));
    assert_int_equal(taken, 2);
    assert_ok(history_check_ephemeral(owner->history, buffer_view(&bundle), &err));
    assert_int_equal(party_offer(member, (struct parcel){.bundle = buffer_view(&bundle)}).verdict, ADMIT_REFUSED);
    assert_turned_away(member, offer_event(member, ALICE, ALICE, NULL, "kept"), ADMIT_REFUSED, "ephemeral");
    assert_fails(party_try_publish(member, ALICE, two, 1, 0, &err), ALDER_REJECTED, "ephemeral");
    assert_int_equal(memory_store_bytes(member->memory), bytes);

    party_update(owner, (struct rules_change){.add_publishers = party_only(BOB)});
    assert_ok(history_check_ephemeral(owner->history, buffer_view(&bundle), &err));
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    assert_fails(history_check_ephemeral(owner->history, buffer_view(&bundle), &err), ALDER_REJECTED, "publish");
    bundle.data[bundle.len - 1] ^= 1;
    assert_fails(history_check_ephemeral(member->history, buffer_view(&bundle), &err), ALDER_MALFORMED, "hash");
    buffer_free(&bundle);
    party_free(owner);
    party_free(member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_combination_of_rules_holds_for_every_publisher_and_author),
        cmocka_unit_test(no_changed_byte_of_a_bundle_is_admitted),
        cmocka_unit_test(a_publisher_cannot_alter_a_request),
        cmocka_unit_test(a_request_that_was_checked_before_vouches_for_no_other),
        cmocka_unit_test(a_clock_must_pass_its_ancestors_and_beyond_the_wall_by_one),
        cmocka_unit_test(a_seal_must_name_the_greatest_descriptor_of_its_ancestors),
        cmocka_unit_test(last_seen_counts_invalid_events_and_looks_through_empty_seals),
        cmocka_unit_test(a_batch_is_judged_in_order_and_names_what_is_missing),
        cmocka_unit_test(only_an_expired_seal_comes_without_its_events),
        cmocka_unit_test(the_quota_refuses_past_its_last_byte_but_not_the_owners_rules),
        cmocka_unit_test(ephemeral_events_are_checked_and_never_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
