/* Expiry, retention, repair and purging. */
#include <stdio.h>

#include "tests/topic/history/party.h"

enum { WINDOW_BYTES = 20000 };

static struct alder_error err;
static const struct replay_options live = {.live = true};
static const struct rules_change windowed = {.anyone_publishes = true, .set_retain = true, .retain = {WINDOW_BYTES, 0}};

static void say_numbers(struct party *party, enum person who, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        char text[16];
        snprintf(text, sizeof text, "%u", i);
        struct publication publication = {.draft.payload = slice_from_text(text), .key = slice_from_text(text)};
        assert_ok(party_try_publish(party, who, &publication, 1, 0, &err));
    }
}

static void assert_window_ends_with(const char *log, const char *last)
{
    size_t len = strlen(log);
    if (strncmp(log, "gap ", 4) != 0 || strstr(log + 1, "gap") || strcmp(log + len - strlen(last), last) != 0)
        fail_msg("\"%s\" is not one gap and a window that ends with \"%s\"", log, last);
}

static void a_ttl_counts_on_each_node_and_leaves_the_seal(void **state)
{
    (void)state;
    struct party *sender = party_new(NOBODY, NOBODY, 1), *receiver = party_new(NOBODY, NOBODY, 2);
    struct publication brief = {.draft.payload = slice_from_text("brief")};
    assert_ok(party_try_publish(sender, ALICE, &brief, 1, 100, &err));
    party_say(sender, ALICE, "lasting");
    sender->now.steady_ms += 60;
    receiver->now = (struct moment){.steady_ms = 5, .wall_us = UINT64_MAX / 2};
    party_send(sender, receiver);
    party_restart(receiver);
    assert_int_equal(history_deadline_ms(receiver->history), 45);
    receiver->now.steady_ms = 44;
    assert_string_equal(party_log(receiver), "brief lasting ");
    receiver->now.steady_ms = 45;
    assert_string_equal(party_log(receiver), "lasting ");
    struct party *late = party_join(receiver, NOBODY);

    uint64_t bytes = party_state(receiver)->bytes;
    party_settle(receiver);
    assert_true(party_state(receiver)->bytes < bytes);
    assert_int_equal(history_deadline_ms(receiver->history), MOMENT_NEVER);
    party_assert_agree(receiver, late);
    assert_int_equal(party_state(late)->seals, 2);
    assert_int_equal(party_verify(late, false).faults, 0);
    struct buffer storage = {0};
    struct found_object found;
    assert_fails(history_get(memory_store_view(receiver->memory), &brief.cid, 0, &storage, &found, &err),
                 ALDER_NOT_FOUND, "does not hold");
    buffer_free(&storage);
    party_free(sender);
    party_free(receiver);
    party_free(late);
}

static void retention_waits_for_another_copy_and_then_holds_the_size(void **state)
{
    (void)state;
    struct party *owner = party_create(windowed), *member = party_join(owner, ALICE);
    struct replay *prompt = party_follow(member, live), *slow = party_follow(member, live);
    say_numbers(owner, OWNER, 0, 100);
    party_settle(owner);
    assert_int_equal(party_state(owner)->events, 100);
    assert_int_equal(party_state(owner)->own_events - party_state(owner)->shared_events, 100);
    party_send(owner, member);
    party_settle(owner);
    party_read(member, prompt);
    assert_int_equal(party_state(owner)->shared_events, 100);

    for (unsigned first = 100; first < 400; first += 5) {
        say_numbers(first % 2 ? owner : member, first % 2 ? OWNER : ALICE, first, 5);
        party_meet(owner, member);
        party_settle(owner);
        assert_null(strstr(party_read(member, prompt), "gap"));
        assert_in_range(party_state(member)->bytes, WINDOW_BYTES * 3 / 4, WINDOW_BYTES);
    }
    party_assert_agree(owner, member);
    assert_window_ends_with(party_log(member), "398 399 ");
    assert_window_ends_with(party_read(member, slow), "398 399 ");
    assert_non_null(strstr(party_replay(member, (struct replay_options){.backward = true}), " gap "));
    assert_int_equal(party_verify(member, false).faults, 0);
    replay_close(prompt);
    replay_close(slow);
    party_free(owner);
    party_free(member);
}

static void a_removed_publisher_cannot_push_the_window_out(void **state)
{
    (void)state;
    struct party *owner = party_create(
        (struct rules_change){.add_publishers = party_only(BOB), .set_retain = true, .retain = windowed.retain});
    struct party *removed = party_join(owner, BOB);
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    say_numbers(owner, OWNER, 0, 5);
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    removed->now.wall_us *= 2;
    say_numbers(removed, BOB, 5, 100);
    party_send(removed, owner);
    assert_string_equal(party_log(owner), "0 1 2 3 4 ");
    assert_in_range(party_state(owner)->bytes, 0, WINDOW_BYTES);
    party_free(owner);
    party_free(removed);
}

static size_t count_rows(struct party *party, enum store_table table)
{
    struct store *store = memory_store_view(party->memory);
    struct store_row row;
    size_t count = 0;
    for (enum alder_status s = store_first(store, table, (struct slice){0}, &row, &err); s == ALDER_OK;
         s = store_next(store, table, 0, &row, &err))
        count++;
    return count;
}

static void retention_leaves_no_rows_behind(void **state)
{
    (void)state;
    struct party *owner = party_create(windowed);
    say_numbers(owner, OWNER, 0, 2000);
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    party_settle(owner);
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        if (table != STORE_INDEX_TAIL && table != STORE_INDEX_RUNS)
            assert_in_range(count_rows(owner, table), 0, 2 * party_state(owner)->seals + 1);
    party_free(owner);
}

static void a_newcomer_and_a_member_that_was_away_join_the_window(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.anyone_publishes = true});
    say_numbers(owner, OWNER, 0, 3);
    struct party *away = party_join(owner, BOB);
    say_numbers(owner, OWNER, 3, 100);
    party_update(owner, windowed);
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    party_settle(owner);

    struct party *newcomer = party_join(owner, ALICE);
    party_assert_agree(owner, newcomer);
    assert_window_ends_with(party_replay(newcomer, live), "102 ");
    struct history_view view = party_view(newcomer);
    struct held_seal first;
    uint64_t start;
    assert_ok(history_seek_seal(&view, STORE_AFTER, &(struct seal_key){0}, &first, &err));
    assert_ok(history_window_start(&view, &start, &err));
    assert_in_range(start, first.key.clock - 1000, first.key.clock);

    party_meet(owner, away);
    party_say(newcomer, ALICE, "new");
    party_send(newcomer, away);
    party_say(away, BOB, "back");
    party_meet(away, owner);
    party_meet(owner, newcomer);
    party_settle(away);
    party_assert_agree(owner, away);
    party_assert_agree(owner, newcomer);
    assert_window_ends_with(party_log(owner), "102 new back ");
    assert_int_equal(party_verify(away, false).faults + party_verify(newcomer, false).faults, 0);
    party_free(owner);
    party_free(away);
    party_free(newcomer);
}

static void a_removal_made_while_away_reaches_members_whose_floor_has_passed_it(void **state)
{
    (void)state;
    struct party *owner = party_create(windowed), *alice = party_join(owner, ALICE);
    party_update(owner, (struct rules_change){.add_publishers = party_only(ALICE)});
    alice->now.wall_us += 1000000;
    say_numbers(alice, ALICE, 0, 100);
    assert_ok(history_mark_shared(alice->history, UINT64_MAX, &err));
    party_settle(alice);
    party_meet(owner, alice);
    assert_int_equal(party_state(alice)->descriptor.rank, 2);
    party_free(owner);
    party_free(alice);
}

static void a_member_that_keeps_more_fills_in_what_its_first_peer_had_dropped(void **state)
{
    (void)state;
    struct party *owner = party_create(windowed), *archive = party_new(OWNER, NOBODY, 2);
    struct party *late = party_new(OWNER, NOBODY, 3);
    assert_ok(history_set_retention(archive->history, (struct retention){UINT64_MAX, 0}, &err));
    assert_ok(history_set_retention(late->history, (struct retention){UINT64_MAX, 0}, &err));
    say_numbers(owner, OWNER, 0, 100);
    party_send(owner, archive);
    party_settle(owner);
    party_send(owner, late);
    assert_true(history_has_gaps(party_state(late)));
    party_send(archive, late);
    assert_false(history_has_gaps(party_state(late)));
    party_assert_agree(archive, late);
    assert_int_equal(party_state(late)->events, 100);
    party_free(owner);
    party_free(archive);
    party_free(late);
}

static void witnesses_count_only_if_signed(void **state)
{
    (void)state;
    struct party *sender = party_new(NOBODY, NOBODY, 1), *receiver = party_new(NOBODY, NOBODY, 2);
    say_numbers(sender, ALICE, 0, 3);
    struct history_view view = party_view(sender);
    struct held_seal last = party_last_seal(sender);
    struct buffer storage = {0};
    struct parcel parcel;
    assert_ok(history_read_parcel(&view, last.arrival, &last.key, 0, &storage, &parcel, &err));
    assert_int_equal(parcel.witnesses.count, 1);
    assert_ok(history_set_retention(receiver->history, (struct retention){WINDOW_BYTES, 0}, &err));
    for (size_t i = parcel.bundle.len; i < storage.len; i++) {
        storage.data[i] ^= 1;
        assert_int_not_equal(party_offer(receiver, parcel).verdict, ADMIT_NEW);
        storage.data[i] ^= 1;
    }
    assert_int_equal(party_offer(receiver, parcel).verdict, ADMIT_NEW);
    assert_string_equal(party_log(receiver), "gap 2 ");
    buffer_free(&storage);
    party_free(sender);
    party_free(receiver);
}

static void age_travels_with_a_seal_and_an_emptied_topic_can_still_be_joined(void **state)
{
    (void)state;
    struct party *owner =
        party_create((struct rules_change){.anyone_publishes = true, .set_retain = true, .retain = {0, 5000}});
    party_say(owner, OWNER, "old");
    owner->now.steady_ms += 3000;
    party_say(owner, OWNER, "new");
    struct party *member = party_join(owner, ALICE);
    member->now.steady_ms += 1999;
    party_settle(member);
    assert_string_equal(party_log(member), "old new ");
    member->now.steady_ms += 1;
    party_settle(member);
    assert_string_equal(party_log(member), "gap new ");
    member->now.steady_ms += 3000;
    party_settle(member);
    assert_string_equal(party_log(member), "gap ");

    struct party *newcomer = party_join(member, BOB);
    party_say(newcomer, BOB, "hello");
    party_send(newcomer, owner);
    assert_string_equal(party_log(owner), "old new hello ");
    assert_int_equal(party_verify(newcomer, false).faults, 0);
    party_free(owner);
    party_free(member);
    party_free(newcomer);
}

static void damage(struct party *party, enum store_table table, uint64_t arrival, size_t offset)
{
    uint8_t key[STORE_NUMBER_SIZE];
    struct slice stored;
    struct buffer value = {0};
    assert_ok(store_get(memory_store_view(party->memory), table, store_number(key, arrival), &stored, &err));
    buffer_append(&value, stored.data, stored.len);
    value.data[offset % value.len] ^= 0x80;
    assert_ok(overlay_put_buffer(party->node.overlay, table, store_number(key, arrival), &value, &err));
    party_commit(party);
    party_restart(party);
}

static void verify_finds_damage_and_after_a_repair_sync_restores_it(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    say_numbers(owner, OWNER, 0, 3);
    for (uint64_t arrival = 1; arrival <= 4; arrival++) {
        for (size_t offset = 0; offset < 700; offset += 23) {
            struct party *copy = party_clone(owner, 2);
            damage(copy, offset == 0 ? STORE_SEALS : STORE_BODIES, arrival, offset);
            assert_int_equal(party_verify(copy, true).faults, 1);
            assert_int_equal(party_verify(copy, false).faults, 0);
            uint8_t digests[2][FINGERPRINT_SIZE];
            history_digest(digests[0], party_state(owner));
            history_digest(digests[1], party_state(copy));
            /* A record, and the descriptor in the first bundle, can be restored from what is left. */
            bool is_whole = memcmp(digests[0], digests[1], FINGERPRINT_SIZE) == 0;
            assert_true(offset == 0 ? is_whole : !is_whole || arrival == 1);
            assert_int_equal(party_send(owner, copy), !is_whole);
            party_assert_agree(owner, copy);
            assert_int_equal(party_verify(copy, false).events, 3);
            party_free(copy);
        }
    }
    party_free(owner);
}

static void a_lost_index_is_rebuilt_and_no_seal_is_dropped_for_it(void **state)
{
    (void)state;
    struct party *party = party_create((struct rules_change){0});
    struct store *store = memory_store_view(party->memory);
    struct cid first = party_say(party, OWNER, "first");
    party_say(party, OWNER, "second");
    struct store_row row;
    for (enum alder_status s = store_first(store, STORE_INDEX_TAIL, (struct slice){0}, &row, &err); s == ALDER_OK;
         s = store_next(store, STORE_INDEX_TAIL, 0, &row, &err))
        assert_ok(overlay_delete(party->node.overlay, STORE_INDEX_TAIL, row.key, &err));
    party_commit(party);
    assert_int_equal(party_verify(party, true).faults, 3);
    assert_int_equal(party_verify(party, false).faults, 0);
    struct buffer storage = {0};
    struct found_object found;
    assert_ok(history_get(memory_store_view(party->memory), &first, 0, &storage, &found, &err));
    assert_string_equal(party_log(party), "first second ");
    buffer_free(&storage);
    party_free(party);
}

static void a_damaged_head_that_nobody_else_has_does_not_block_what_follows(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    say_numbers(owner, OWNER, 0, 2);
    damage(owner, STORE_BODIES, party_last_seal(owner).arrival, 50);
    party_verify(owner, true);
    party_say(owner, OWNER, "next");
    struct party *member = party_join(owner, NOBODY);
    assert_string_equal(party_log(member), "0 next ");
    party_free(owner);
    party_free(member);
}

static void a_purge_frees_every_row_and_spares_the_topic_joined_again(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    struct cid first = party_say(owner, OWNER, "kept");
    struct party *party = party_clone(owner, 2), *fresh = party_join(owner, NOBODY);
    struct store *store = memory_store_view(party->memory);
    say_numbers(party, OWNER, 0, 600);
    struct replay *subscriber = party_follow(party, live);
    party_read(party, subscriber);
    history_close(party->history);
    assert_ok(history_purge(&party->node, &party->topic, &err));
    party_commit(party);
    struct buffer storage = {0};
    struct found_object found;
    assert_fails(history_get(store, &first, 0, &storage, &found, &err), ALDER_NOT_FOUND, "does not hold");
    assert_fails(history_purge(&party->node, &party->topic, &err), ALDER_NOT_FOUND, "does not hold");

    assert_ok(history_open(&party->history, &party->node, &party_person(OWNER)->id, "news", &err));
    party_send(owner, party);
    size_t steps = 0;
    while (history_sweep(&party->node, &err) == ALDER_OK)
        steps++;
    assert_in_range(steps, 2, 20);
    party_commit(party);
    party_assert_agree(owner, party);
    assert_string_equal(party_read(party, subscriber), "kept ");
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        if (table != STORE_INDEX_TAIL && table != STORE_INDEX_RUNS && table != STORE_SETTINGS)
            assert_int_equal(count_rows(party, table), count_rows(fresh, table));
    replay_close(subscriber);
    buffer_free(&storage);
    party_free(owner);
    party_free(party);
    party_free(fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ttl_counts_on_each_node_and_leaves_the_seal),
        cmocka_unit_test(retention_waits_for_another_copy_and_then_holds_the_size),
        cmocka_unit_test(a_removed_publisher_cannot_push_the_window_out),
        cmocka_unit_test(retention_leaves_no_rows_behind),
        cmocka_unit_test(a_newcomer_and_a_member_that_was_away_join_the_window),
        cmocka_unit_test(a_removal_made_while_away_reaches_members_whose_floor_has_passed_it),
        cmocka_unit_test(a_member_that_keeps_more_fills_in_what_its_first_peer_had_dropped),
        cmocka_unit_test(witnesses_count_only_if_signed),
        cmocka_unit_test(age_travels_with_a_seal_and_an_emptied_topic_can_still_be_joined),
        cmocka_unit_test(verify_finds_damage_and_after_a_repair_sync_restores_it),
        cmocka_unit_test(a_lost_index_is_rebuilt_and_no_seal_is_dropped_for_it),
        cmocka_unit_test(a_damaged_head_that_nobody_else_has_does_not_block_what_follows),
        cmocka_unit_test(a_purge_frees_every_row_and_spares_the_topic_joined_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
