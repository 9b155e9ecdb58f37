#include "topic/history/graph/values/kept_values.h"

#include "tests/topic/history/valuing.h"
#include "topic/history/repair/audit_values.h"
#include "topic/history/retention/loans.h"
#include "topic/history/retention/releasing.h"
#include "topic/history/write/files.h"

static struct alder_error err;

static const struct value_totals *totals(const struct party *party)
{
    return &party_state(party)->values;
}

/* Retention never drops the newest seal. */
static void drop_all(struct party *party, enum person who)
{
    party_say(party, who, "newest");
    valuing_retain_nothing(party);
}

static enum alder_status get(struct party *party, const struct cid *cid)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    return history_get(memory_store_view(party->memory), cid, party->now.steady_ms, &storage, &(struct found_object){0},
                       &err);
}

static void retention_keeps_the_holders_and_nothing_else(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct publication first[] = {{.draft = valuing_draft("tea", "beaten")},
                                  {.draft.payload = slice_from_text("chatter")},
                                  {.draft = valuing_draft("bun", "stale")},
                                  {.draft = valuing_draft("jam", NULL)}};
    assert_ok(party_try_publish(alice, ALICE, first, COUNT_OF(first), 0, &err));
    valuing_write(alice, ALICE, "tea", "hot");
    drop_all(alice, ALICE);
    assert_int_equal(party_state(alice)->events, 1);
    assert_int_equal(totals(alice)->kept, 3);
    assert_string_equal(valuing_all(alice), "bun=stale tea=hot ");
    assert_false(valuing_store_has(alice, "beaten") || valuing_store_has(alice, "chatter"));
    assert_ok(get(alice, &first[2].cid));
    assert_true(topic_state_disk_bytes(party_state(alice)) > party_state(alice)->bytes + totals(alice)->kept_bytes);

    party_restart(alice);
    valuing_write(alice, ALICE, "bun", "fresh");
    assert_false(valuing_store_has(alice, "stale"));
    valuing_write(alice, ALICE, "jam", "1");
    valuing_write(alice, ALICE, "tea", "2");
    assert_int_equal(totals(alice)->kept_bytes, 0);
    valuing_finish(alice);
}

static void a_kept_write_can_be_deleted_and_expires(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct publication brief = {.draft = valuing_draft("fleeting", "1")};
    struct cid regretted = valuing_write(alice, ALICE, "regretted", "1");
    assert_ok(party_try_publish(alice, ALICE, &brief, 1, 60000, &err));
    uint64_t expires_ms = alice->now.steady_ms + 60000;
    drop_all(alice, ALICE);
    assert_fails(party_try_delete(alice, BOB, &regretted, &err), ALDER_REJECTED, "only its author");
    assert_ok(party_try_delete(alice, ALICE, &regretted, &err));
    assert_fails(get(alice, &regretted), ALDER_NOT_FOUND, "it was deleted");
    drop_all(alice, ALICE);
    party_restart(alice);
    party_settle(alice);
    assert_string_equal(valuing_all(alice), "fleeting=1 ");
    assert_int_equal(history_deadline_ms(alice->history), expires_ms);
    alice->now.steady_ms = expires_ms;
    party_settle(alice);
    assert_int_equal(valuing_row(alice, "regretted").holding, HOLDING_DELETED);
    assert_int_equal(valuing_row(alice, "fleeting").holding, HOLDING_EXPIRED);
    assert_false(valuing_store_has(alice, "regretted") || valuing_store_has(alice, "fleeting"));
    valuing_finish(alice);
}

static void a_write_that_only_a_removed_publisher_beat_is_still_there(void **state)
{
    (void)state;
    for (int is_dropped_first = 0; is_dropped_first < 2; is_dropped_first++) {
        struct party *owner = party_create((struct rules_change){.add_publishers = party_only(BOB)});
        valuing_write(owner, OWNER, "tea", "first");
        valuing_write(owner, OWNER, "tea", "second");
        party_say(owner, OWNER, "on");
        struct party *bob = party_join(owner, BOB), *alice = party_join(owner, ALICE);
        if (is_dropped_first)
            valuing_retain_nothing(alice);
        valuing_write(bob, BOB, "tea", "bob's");
        party_send(bob, alice);
        valuing_retain_nothing(alice);
        assert_string_equal(valuing_all(alice), "tea=bob's ");
        assert_int_equal(totals(alice)->kept, 1);
        owner->now.wall_us = bob->now.wall_us + 1000;
        party_update(owner, (struct rules_change){.remove = party_only(BOB)});
        party_send(owner, alice);
        assert_string_equal(valuing_all(alice), "tea=second ");
        valuing_finish(alice);
        party_free(owner);
        party_free(bob);
    }
}

static void a_kept_write_that_ceases_to_count_waits_and_can_count_again(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(BOB)});
    valuing_write(owner, OWNER, "tea", "owner's");
    struct party *bob = party_join(owner, BOB), *alice = party_join(owner, ALICE);
    valuing_write(bob, BOB, "tea", "bob's");
    party_say(bob, BOB, "newest");
    party_send(bob, alice);
    valuing_retain_nothing(alice);
    owner->now.wall_us = bob->now.wall_us + 1000;
    for (int counts = 0; counts < 2; counts++) {
        party_update(owner, counts ? (struct rules_change){.add_publishers = party_only(BOB)}
                                   : (struct rules_change){.remove = party_only(BOB)});
        party_send(owner, alice);
        party_settle(alice);
        assert_string_equal(valuing_get(alice, "tea"), counts ? "bob's" : "owner's");
        assert_int_equal(totals(alice)->kept, 2);
    }
    valuing_write(owner, OWNER, "tea", "final");
    party_send(owner, alice);
    assert_int_equal(totals(alice)->kept, 0);
    valuing_finish(alice);
    party_free(owner);
    party_free(bob);
}

static void a_keeper_keeps_the_holders_of_its_stubs_and_a_reader_opens_them_later(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    history_set_in_touch(owner->history, true);
    for (char value[] = "1"; value[0] < '6'; value[0]++) {
        valuing_write(owner, OWNER, "tea", value);
        valuing_write(owner, OWNER, "bun", value);
    }
    party_say(owner, OWNER, "newest");
    struct party *keeper = party_new(OWNER, NOBODY, 2);
    assert_ok(history_set_membership(keeper->history, false, true, &err));
    party_send(owner, keeper);
    assert_ok(history_release(keeper->history, party_state(keeper)->last_arrival, &err));
    while (history_shed(keeper->history, UINT64_MAX, keeper->now, &err) == ALDER_OK)
        continue;
    party_commit(keeper);
    assert_int_equal(totals(keeper)->kept, 2);
    assert_int_equal(totals(keeper)->locked, 2);
    party_rebuild(keeper);
    assert_memory_equal(&totals(keeper)->holders, &totals(owner)->holders, sizeof(struct seal_sum));

    assert_ok(keyring_add(&keeper->keyring, party_person(ALICE), &err));
    assert_ok(history_set_membership(keeper->history, true, true, &err));
    party_settle(keeper);
    assert_string_equal(valuing_all(keeper), "bun=5 tea=5 ");
    valuing_finish(keeper);
    party_free(owner);
}

static void a_seal_too_old_for_its_events_leaves_a_newcomer_lacking_them(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.set_retain = true, .retain.age_ms = 1000});
    struct publication lasting = {.draft = valuing_draft("tea", "1")};
    assert_ok(party_try_publish(owner, OWNER, &lasting, 1, 60000, &err));
    assert_ok(history_mark_shared(owner->history, lasting.arrival, &err));
    owner->now.steady_ms += 1000;
    party_settle(owner);
    assert_int_equal(party_state(owner)->events, 0);
    assert_string_equal(valuing_all(owner), "tea=1 ");
    struct party *alice = party_join(owner, ALICE);
    assert_int_equal(valuing_row(alice, "tea").holding, HOLDING_LACKING);
    party_rebuild(owner);
    assert_string_equal(valuing_all(owner), "tea=1 ");
    valuing_finish(owner);
    valuing_finish(alice);
}

static void a_kept_write_keeps_its_file_outside_the_window(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct party *alice = party_new(NOBODY, ALICE, 1);
    file_description_write(&encoded,
                           &(struct file_description){.root = cid_of(slice_from_text("root")), .size = 1 << 20});
    struct publication firmware = {.draft = valuing_draft("firmware", "v1")};
    firmware.draft.file = buffer_view(&encoded);
    assert_ok(party_try_publish(alice, ALICE, &firmware, 1, 0, &err));
    drop_all(alice, ALICE);
    for (int is_rebuilt = 0; is_rebuilt < 2; is_rebuilt++) {
        const struct topic_state *topic = party_state(alice);
        assert_int_equal(totals(alice)->kept, 1);
        assert_int_equal(topic->files.count, 1);
        assert_true(topic->files.charged_bytes > 1 << 20);
        assert_int_equal(loans_window_bytes(topic, 1), topic->bytes);
        assert_int_equal(party_verify(alice, false).faults, 0);
        party_rebuild(alice);
    }
    valuing_write(alice, ALICE, "firmware", NULL);
    assert_int_equal(party_state(alice)->files.charged_bytes, 0);
    assert_ok(files_next_doomed(memory_store_view(alice->memory), &(struct file_id){{0}}, &err));
    valuing_finish(alice);
}

static struct party *with_kept_and_sealed_values(void)
{
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct publication brief = {.draft = valuing_draft("bun", "kept")};
    assert_ok(party_try_publish(alice, ALICE, &brief, 1, 600000, &err));
    valuing_write(alice, ALICE, "tea", "sealed");
    valuing_retain_nothing(alice);
    return alice;
}

static void verifying_finds_each_lost_row_and_a_rebuild_makes_what_it_can(void **state)
{
    (void)state;
    for (enum section section = SECTION_SLOTS; section <= SECTION_KEPT_EXPIRY; section++) {
        struct party *alice = with_kept_and_sealed_values();
        struct key key = key_start(party_state(alice)->number, section);
        struct store_row row;
        assert_ok(store_first(overlay_view(alice->node.overlay), key.table, key_view(&key), &row, &err));
        assert_ok(overlay_delete(alice->node.overlay, key.table, row.key, &err));
        party_commit(alice);
        struct history_view view = party_view(alice);
        assert_fails(audit_values(&view, &err), ALDER_CORRUPT, "the table of values is damaged");
        party_verify(alice, true);
        bool is_lost = section == SECTION_KEPT_SEALS || section == SECTION_KEPT_WRITES;
        assert_string_equal(valuing_all(alice), is_lost ? "tea=sealed " : "bun=kept tea=sealed ");
        valuing_finish(alice);
    }
}

static void spoil(struct party *party, enum store_table table, struct slice key, const char *text)
{
    struct slice value;
    struct buffer copy = {0};
    assert_ok(store_get(memory_store_view(party->memory), table, key, &value, &err));
    buffer_append(&copy, value.data, value.len);
    *(uint8_t *)memmem(copy.data, copy.len, text, strlen(text)) ^= 1;
    assert_ok(overlay_put_buffer(party->node.overlay, table, key, &copy, &err));
    party_commit(party);
}

static void a_damaged_write_is_never_read_and_ends_as_lacking(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer storage = {0};
    struct party *alice = with_kept_and_sealed_values();
    struct slot_row rows[] = {valuing_row(alice, "bun"), valuing_row(alice, "tea")};
    struct key kept = kept_writes_key(party_state(alice)->number, rows[0].holder.arrival, 0);
    uint8_t number[STORE_NUMBER_SIZE];
    spoil(alice, kept.table, key_view(&kept), "kept");
    spoil(alice, STORE_BODIES, store_number(number, rows[1].holder.arrival), "sealed");
    struct history_view view = party_view(alice);
    for (size_t i = 0; i < 2; i++) {
        struct seal_key seal;
        assert_fails(values_read(&view, &rows[i], &storage, &(struct replay_item){0}, &seal, &err), ALDER_CORRUPT,
                     "is damaged");
        assert_int_equal(seal_key_is_zero(&seal), i == 0);
    }
    party_verify(alice, true);
    assert_int_equal(valuing_row(alice, "bun").holding, HOLDING_LACKING);
    assert_string_equal(valuing_all(alice), "");
    party_free(alice);
}

static void a_purge_leaves_no_value(void **state)
{
    (void)state;
    struct party *alice = with_kept_and_sealed_values();
    assert_ok(history_purge(&alice->node, &alice->topic, &err));
    while (history_has_sweeping(&alice->node))
        assert_ok(history_sweep(&alice->node, &err));
    party_commit(alice);
    assert_false(valuing_store_has(alice, "bun") || valuing_store_has(alice, "sealed"));
    party_free(alice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(retention_keeps_the_holders_and_nothing_else),
        cmocka_unit_test(a_kept_write_can_be_deleted_and_expires),
        cmocka_unit_test(a_write_that_only_a_removed_publisher_beat_is_still_there),
        cmocka_unit_test(a_kept_write_that_ceases_to_count_waits_and_can_count_again),
        cmocka_unit_test(a_keeper_keeps_the_holders_of_its_stubs_and_a_reader_opens_them_later),
        cmocka_unit_test(a_seal_too_old_for_its_events_leaves_a_newcomer_lacking_them),
        cmocka_unit_test(a_kept_write_keeps_its_file_outside_the_window),
        cmocka_unit_test(verifying_finds_each_lost_row_and_a_rebuild_makes_what_it_can),
        cmocka_unit_test(a_damaged_write_is_never_read_and_ends_as_lacking),
        cmocka_unit_test(a_purge_leaves_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
