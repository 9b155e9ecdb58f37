/* Which signed records a topic takes, how facts reach it from the node's memory, and what damage does to them. */
#include "tests/event/samples.h"
#include "tests/topic/history/party.h"
#include "tests/topic/history/sample_records.h"
#include "topic/history/write/tallying.h"

enum { LATER_KIND = 99, MIB = 1 << 20 };

static struct alder_error err;

static const struct peer_id *key_of(enum person person)
{
    return identity_key(party_person(person));
}

static enum alder_status add(struct party *party, const struct topic_record *record)
{
    enum alder_status status = history_add_record(party->history, record, RECORD_OF_OTHERS, &err);
    party_commit(party);
    return status;
}

static enum alder_status write_as(struct party *party, const struct identity *signer, uint64_t kind, size_t size)
{
    return add(party, sample_record(kind, &party->topic, signer, size, NULL));
}

static size_t fill(struct party *party, const struct identity *signer, uint64_t kind, size_t size)
{
    size_t count = 0;
    while (write_as(party, signer, kind, size) == ALDER_OK)
        assert_in_range(++count, 1, 100);
    return count;
}

static struct known_device find(struct party *party, bool in_topic, enum person peer, const struct peer_id *device)
{
    struct history_view view = party_view(party);
    struct known_device known;
    assert_ok(devices_find(in_topic ? devices_of_topic(&view) : devices_of_node(view.store), key_of(peer), device,
                           &known, &err));
    return known;
}

static void remember(struct party *party, const struct topic_record *fact)
{
    assert_ok(facts_remember(&party->node, fact, &err));
    party_settle(party);
}

static void say_on_alices_phone(struct party *owner)
{
    struct party *phone = party_join(owner, ALICE_PHONE);
    party_say(phone, ALICE_PHONE, "hello");
    party_send(phone, owner);
    party_free(phone);
}

/* ---- What is taken ---- */

static void a_public_topic_takes_only_revocations_and_cuts_of_those_with_a_part_in_it(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.anyone_publishes = true});
    const struct identity *alice = party_person(ALICE);
    assert_fails(write_as(owner, party_person(OWNER), RECORD_GRANT, 0), ALDER_REJECTED, "a public topic takes no");
    assert_fails(add(owner, sample_certificate(party_person(OWNER), key_of(BOB))), ALDER_REJECTED, "a public topic");
    assert_ok(add(owner, sample_revocation(party_person(OWNER), key_of(OWNER_PHONE))));
    assert_fails(add(owner, sample_revocation(alice, key_of(ALICE_TABLET))), ALDER_REJECTED, "has no part");
    say_on_alices_phone(owner);
    assert_ok(add(owner, sample_revocation(alice, key_of(ALICE_TABLET))));
    assert_fails(add(owner, sample_record(RECORD_CUT, &(struct cid){{1}}, alice, 0, NULL)), ALDER_REJECTED,
                 "another topic");
    party_free(owner);
}

static void nobody_can_use_up_anothers_quota(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    assert_int_equal(fill(owner, party_person(ALICE_PHONE), LATER_KIND, MIB), 3);
    assert_non_null(strstr(err.message, "used up its quota"));
    assert_fails(write_as(owner, party_person(ALICE_PHONE), LATER_KIND + 1, MIB), ALDER_REJECTED, "quota");
    assert_ok(write_as(owner, party_person(ALICE_PHONE), RECORD_WISH, MIB));
    party_rebuild(owner);
    assert_fails(write_as(owner, party_person(ALICE_PHONE), LATER_KIND, MIB), ALDER_REJECTED, "quota");

    size_t by_devices = 3;
    for (uint8_t i = 20; i < 45; i++) {
        struct identity device = sample_device(party_person(ALICE), i);
        by_devices += fill(owner, &device, LATER_KIND, MIB);
    }
    assert_int_equal(by_devices, 63);
    assert_ok(write_as(owner, party_person(ALICE), LATER_KIND, MIB));
    party_free(owner);
}

static void strangers_share_one_quota_and_past_readers_are_none(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    assert_ok(add(owner, sample_certificate(party_person(STRANGER), key_of(BOB))));
    assert_int_equal(find(owner, false, STRANGER, key_of(BOB)).certificate, 0);
    assert_int_equal(fill(owner, party_person(STRANGER), RECORD_GRANT, MIB), 63);
    assert_fails(write_as(owner, party_person(BOB), RECORD_GRANT, MIB), ALDER_REJECTED, "quota");
    assert_ok(write_as(owner, party_person(ALICE), RECORD_GRANT, MIB));
    party_free(owner);
}

static void no_quota_keeps_out_the_revocation_and_cut_of_a_device_with_work(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(ALICE)});
    const struct identity *alice = party_person(ALICE);
    say_on_alices_phone(owner);
    owner->node.topic_quota_bytes = 1;
    uint64_t number = 0;
    for (struct peer_id idle = sample_key(0); add(owner, sample_revocation(alice, &idle)) == ALDER_OK;)
        idle = sample_key(++number);
    assert_int_equal(err.status, ALDER_LIMIT);
    assert_in_range(number, 30, 100);

    size_t by_thief = 0;
    while (add(owner, sample_record(RECORD_CUT, &owner->topic, party_person(ALICE_TABLET), 1000,
                                    key_of(ALICE_PHONE))) == ALDER_OK)
        assert_in_range(++by_thief, 1, 64);
    assert_ok(add(owner, sample_revocation(alice, key_of(ALICE_PHONE))));
    assert_ok(add(owner, sample_record(RECORD_CUT, &owner->topic, alice, 1000, key_of(ALICE_PHONE))));
    party_free(owner);
}

static void records_count_towards_the_quota_on_disk_and_outlast_retention(void **state)
{
    (void)state;
    struct party *owner =
        party_create((struct rules_change){.make_private = true, .set_retain = true, .retain = {.size_bytes = 65536}});
    party_say(owner, OWNER, "one");
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    owner->node.topic_quota_bytes = MIB + MIB / 2;
    assert_int_equal(fill(owner, party_person(OWNER), LATER_KIND, MIB), 1);
    assert_int_equal(err.status, ALDER_LIMIT);
    party_settle(owner);
    assert_true(seal_key_is_zero(&party_state(owner)->floor));
    party_free(owner);
}

static void the_heads_digest_covers_the_records(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.make_private = true});
    uint8_t before[FINGERPRINT_SIZE], after[FINGERPRINT_SIZE];
    history_digest(before, party_state(owner));
    assert_ok(write_as(owner, party_person(OWNER), LATER_KIND, 0));
    history_digest(after, party_state(owner));
    assert_memory_not_equal(before, after, FINGERPRINT_SIZE);
    party_free(owner);
}

/* ---- The node's memory ---- */

static void facts_follow_a_reader_into_a_private_topic(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    remember(owner, sample_certificate(party_person(ALICE), key_of(ALICE_PHONE)));
    remember(owner, sample_certificate(party_person(BOB), key_of(STRANGER)));
    remember(owner, sample_revocation(party_person(BOB), key_of(ALICE)));
    assert_int_not_equal(find(owner, true, ALICE, key_of(ALICE_PHONE)).certificate, 0);
    assert_int_equal(find(owner, true, BOB, key_of(STRANGER)).certificate, 0);
    assert_int_equal(find(owner, true, BOB, key_of(ALICE)).revocation, 0);

    party_restart(owner);
    party_update(owner, (struct rules_change){.add_readers = party_only(BOB)});
    party_settle(owner);
    assert_int_not_equal(find(owner, true, BOB, key_of(STRANGER)).certificate, 0);
    assert_int_not_equal(find(owner, true, BOB, key_of(ALICE)).revocation, 0);
    party_free(owner);
}

static void a_known_revocation_follows_work_into_a_public_topic(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.anyone_publishes = true});
    remember(owner, sample_certificate(party_person(ALICE), key_of(ALICE_TABLET)));
    remember(owner, sample_revocation(party_person(ALICE), key_of(ALICE_PHONE)));
    assert_int_equal(party_state(owner)->records.count, 0);
    say_on_alices_phone(owner);
    assert_int_equal(party_state(owner)->revocations, 1);
    remember(owner, sample_revocation(party_person(ALICE), key_of(ALICE_TABLET)));
    assert_int_equal(party_state(owner)->records.count, 2);

    remember(owner, sample_revocation(party_person(BOB), key_of(STRANGER)));
    struct peer_id idle = sample_key(1);
    assert_ok(facts_remember(&owner->node, sample_revocation(party_person(BOB), &idle), &err));
    party_commit(owner);
    assert_ok(history_tick(owner->history, owner->now, &err));
    assert_true(overlay_is_empty(owner->node.overlay));
    party_free(owner);
}

static void a_new_topic_gets_what_was_known_before_even_if_ephemeral(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    remember(owner, sample_certificate(party_person(ALICE), key_of(ALICE_PHONE)));
    struct history *later;
    assert_ok(history_open(&later, &owner->node, key_of(OWNER), "later", &err));
    assert_ok(history_create(later, &(struct rules_change){.ephemeral = true, .add_readers = party_only(ALICE)},
                             owner->now, &err));
    while (history_has_standing_work(later))
        assert_ok(history_tick(later, owner->now, &err));
    struct device_keys devices;
    assert_ok(devices_list(devices_of_topic(history_pending(later)), key_of(ALICE), &devices, &err));
    assert_int_equal(devices.count, 1);
    history_close(later);
    party_free(owner);
}

static void a_root_cannot_fill_the_memory_by_signing_with_ever_new_devices(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    for (uint64_t i = 0; i < 300; i++) {
        struct peer_id key = sample_key(i);
        struct certificate certificate = certificate_make(party_person(ALICE), &key);
        assert_ok(facts_remember_certificate(&owner->node, key_of(ALICE), &certificate, &err));
    }
    assert_int_equal(owner->node.last_fact, 256);
    party_free(owner);
}

static void at_most_32_devices_are_heeded(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.make_private = true});
    struct peer_id key;
    for (uint64_t i = 40; i > 0; i--) {
        key = sample_key(i);
        assert_ok(add(owner, sample_certificate(party_person(OWNER), &key)));
    }
    assert_ok(add(owner, sample_revocation(party_person(OWNER), &key)));
    struct device_keys devices;
    assert_ok(devices_list(devices_of_node(party_view(owner).store), key_of(OWNER), &devices, &err));
    assert_int_equal(devices.count, 32);
    key = sample_key(2);
    assert_true(peer_id_equal(&devices.keys[0], &key));
    party_free(owner);
}

/* ---- Damage ---- */

static enum alder_status verify(struct party *party)
{
    struct history_view view = party_view(party);
    struct record_audit audit = {0};
    while (!audit.is_done)
        TRY(audit_records_step(&audit, &view, true, NULL, &err));
    return audit_catalogue(view.store, &err);
}

static void tallies_count_as_records_do_and_outlast_a_rebuild(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    uint64_t before = party_state(owner)->record_bytes;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct event_mark mark = {{1}};
    struct tally tally;
    assert_ok(tally_encode(&encoded, &party_state(owner)->id, 1, (struct slice){mark.bytes, MARK_SIZE},
                           party_person(ALICE), &err));
    assert_ok(tally_decode(&tally, buffer_view(&encoded), &err));
    assert_ok(history_add_tally(owner->history, &tally, &err));
    party_commit(owner);
    assert_ok(verify(owner));
    party_rebuild(owner);
    assert_ok(verify(owner));
    struct history_view view = party_view(owner);
    assert_ok(tallies_find_mark(&view, &mark, &err));
    assert_true(view.state.record_bytes > before + encoded.len);
    assert_ok(history_drop_tally(owner->history, &tally, &err));
    party_commit(owner);
    view = party_view(owner);
    assert_int_equal(tallies_find_mark(&view, &mark, &err), ALDER_END);
    assert_int_equal(view.state.record_bytes, before);
    party_free(owner);
}

static void a_listed_reader_may_work_but_not_with_a_revoked_device(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    const struct peer_id *alice = &party_person(ALICE)->id, root = {{0}};
    assert_true(history_may_work(owner->history, alice, key_of(ALICE_PHONE)));
    assert_false(history_may_work(owner->history, &party_person(BOB)->id, &root));
    assert_ok(add(owner, sample_revocation(party_person(ALICE), key_of(ALICE_PHONE))));
    assert_false(history_may_work(owner->history, alice, key_of(ALICE_PHONE)));
    assert_true(history_may_work(owner->history, alice, &root));
    party_free(owner);
}

static void any_lost_row_is_found_and_a_rebuild_mends_it(void **state)
{
    (void)state;
    static const struct {
        bool of_node;
        enum section section;
    } cases[] = {
        {false, SECTION_RECORDS},      {false, SECTION_DEVICES},     {false, SECTION_RECORD_IDS},
        {false, SECTION_RECORD_KINDS}, {false, SECTION_RECORD_SUMS}, {false, SECTION_RECORD_PLACES},
        {true, SECTION_RECORDS},       {true, SECTION_DEVICES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
        assert_ok(add(owner, sample_revocation(party_person(ALICE), key_of(ALICE_PHONE))));
        assert_ok(write_as(owner, party_person(ALICE), LATER_KIND, 10));
        uint64_t last = party_state(owner)->last_record, count = party_state(owner)->records.count;
        struct party *alice = party_join(owner, ALICE);
        assert_ok(verify(owner));

        struct store_row row;
        struct key start = key_start(cases[i].of_node ? 0 : party_state(owner)->number, cases[i].section);
        assert_ok(store_first(party_view(owner).store, start.table, key_view(&start), &row, &err));
        assert_ok(overlay_delete(owner->node.overlay, start.table, row.key, &err));
        party_commit(owner);
        assert_int_equal(verify(owner), ALDER_CORRUPT);

        party_rebuild(owner);
        assert_ok(verify(owner));
        assert_int_equal(party_state(owner)->records.count, count - (i == 0));
        struct history_view view = party_view(owner);
        struct held_record held;
        assert_ok(records_read(&view, last, &held, &err));
        assert_int_equal(held.record.kind, LATER_KIND);
        party_meet(owner, alice);
        party_assert_agree(owner, alice);
        assert_int_not_equal(find(owner, false, ALICE, key_of(ALICE_PHONE)).revocation, 0);
        party_free(alice);
        party_free(owner);
    }
}

static void a_purge_takes_the_records_and_leaves_the_nodes_memory(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    assert_ok(add(owner, sample_revocation(party_person(ALICE), key_of(ALICE_PHONE))));
    struct history_view view = party_view(owner);
    assert_ok(history_purge(&owner->node, &owner->topic, &err));
    while (history_has_sweeping(&owner->node))
        assert_ok(history_sweep(&owner->node, &err));
    party_commit(owner);
    for (enum section section = SECTION_RECORDS; section <= SECTION_NEW_WORKERS; section++) {
        struct key start = key_start(view.state.number, section);
        assert_int_equal(store_first(view.store, start.table, key_view(&start), &(struct store_row){0}, &err),
                         ALDER_END);
    }
    bool revoked;
    assert_ok(devices_is_revoked(devices_of_node(view.store), key_of(ALICE), key_of(ALICE_PHONE), &revoked, &err));
    assert_true(revoked);
    party_free(owner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_public_topic_takes_only_revocations_and_cuts_of_those_with_a_part_in_it),
        cmocka_unit_test(nobody_can_use_up_anothers_quota),
        cmocka_unit_test(strangers_share_one_quota_and_past_readers_are_none),
        cmocka_unit_test(no_quota_keeps_out_the_revocation_and_cut_of_a_device_with_work),
        cmocka_unit_test(records_count_towards_the_quota_on_disk_and_outlast_retention),
        cmocka_unit_test(the_heads_digest_covers_the_records),
        cmocka_unit_test(facts_follow_a_reader_into_a_private_topic),
        cmocka_unit_test(a_known_revocation_follows_work_into_a_public_topic),
        cmocka_unit_test(a_new_topic_gets_what_was_known_before_even_if_ephemeral),
        cmocka_unit_test(a_root_cannot_fill_the_memory_by_signing_with_ever_new_devices),
        cmocka_unit_test(at_most_32_devices_are_heeded),
        cmocka_unit_test(tallies_count_as_records_do_and_outlast_a_rebuild),
        cmocka_unit_test(a_listed_reader_may_work_but_not_with_a_revoked_device),
        cmocka_unit_test(any_lost_row_is_found_and_a_rebuild_mends_it),
        cmocka_unit_test(a_purge_takes_the_records_and_leaves_the_nodes_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
