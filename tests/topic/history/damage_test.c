/* Damage to any one row of a store: what readers make of it, and what a repair does. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/topic/history/party.h"
#include "topic/history/repair/audit.h"
#include "topic/history/repair/repair.h"

enum { TEXT_SIZE = 1024, ORDERS = 3 };

static struct alder_error err;
static const struct replay_options orders[ORDERS] = {{0}, {.backward = true}, {.live = true}};

static void say_all(struct party *party, enum person who, const char *letters, uint64_t ttl_ms)
{
    struct publication publications[8] = {0};
    size_t count = strlen(letters);
    for (size_t i = 0; i < count; i++)
        publications[i].key = publications[i].draft.payload = (struct slice){(const uint8_t *)letters + i, 1};
    assert_ok(party_try_publish(party, who, publications, count, ttl_ms, &err));
}

/* With a fork, a request sealed twice, a withdrawal, and events that have expired and that will. */
static struct party *make_eventful(void)
{
    struct party *owner =
        party_create((struct rules_change){.add_publishers = party_only(BOB), .anyone_requests = true});
    say_all(owner, OWNER, "abc", 0);
    say_all(owner, OWNER, "d", 10);
    struct party *bob = party_join(owner, BOB);
    struct buffer request = party_request(owner, STRANGER, "r");
    assert_ok(party_try_publish(owner, OWNER, &(struct publication){.request = buffer_view(&request)}, 1, 0, &err));
    assert_ok(party_try_publish(bob, BOB, &(struct publication){.request = buffer_view(&request)}, 1, 0, &err));
    party_meet(owner, bob);
    say_all(owner, OWNER, "e", 100000);
    say_all(bob, BOB, "w", 0);
    party_send(bob, owner);
    party_update(owner, (struct rules_change){.add_publishers = party_only(ALICE)});
    say_all(bob, BOB, "x", 0);
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    party_send(bob, owner);
    say_all(owner, OWNER, "fg", 0);
    owner->now.steady_ms += 1000;
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    party_settle(owner);
    buffer_free(&request);
    party_free(bob);
    return owner;
}

static struct party *make_windowed(void)
{
    struct party *owner = party_create((struct rules_change){.set_retain = true, .retain = {4000, 0}});
    for (const char *letter = "abcdefghij"; *letter; letter++)
        say_all(owner, OWNER, (char[]){*letter, 0}, 0);
    assert_ok(history_mark_shared(owner->history, UINT64_MAX, &err));
    party_settle(owner);
    assert_false(seal_key_is_zero(&party_state(owner)->floor));
    return owner;
}

/* The payloads, and "_" for a gap. False if reading ends in ALDER_CORRUPT, or the topic is not found. */
static bool read_all(struct party *party, const struct replay_options *options, char text[TEXT_SIZE])
{
    struct replay *replay = NULL;
    struct replay_item item;
    size_t len = 0;
    enum alder_status status = replay_open(&replay, memory_store_view(party->memory), &party->topic, options, &err);
    while (status == ALDER_OK && (status = replay_next(replay, party->now.steady_ms, &item, &err)) == ALDER_OK) {
        assert_true(len + 1 < TEXT_SIZE);
        if (item.kind == REPLAY_GAP)
            text[len++] = '_';
        if (item.kind != REPLAY_EVENT)
            continue;
        struct cid actual = cid_of(item.encoded);
        assert_memory_equal(&actual, &item.cid, CID_SIZE);
        text[len++] = (char)item.event.payload.data[0];
    }
    text[len] = '\0';
    replay_close(replay);
    assert_true(status == ALDER_END || status == ALDER_CORRUPT || status == ALDER_NOT_FOUND);
    return status == ALDER_END;
}

static size_t count_gaps(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '_';
    return count;
}

static bool has_events_of(const char *text, const char *whole)
{
    for (; *whole; whole++)
        if (*whole != '_' && !strchr(text, *whole))
            return false;
    return true;
}

struct trial {
    struct party *sound;
    char whole[ORDERS][TEXT_SIZE];
};

static void put_value(struct party *party, enum store_table table, struct slice key, const struct slice *value)
{
    assert_ok(value ? overlay_put(party->node.overlay, table, key, *value, &err)
                    : overlay_delete(party->node.overlay, table, key, &err));
    party_commit(party);
}

/* A NULL value loses the row. */
static void try_damage(struct trial *trial, enum store_table table, struct slice key, const struct slice *value,
                       size_t offset)
{
    char text[TEXT_SIZE];
    struct party *copy = party_clone(trial->sound, 2);
    put_value(copy, table, key, value);
    for (size_t i = 0; i < ORDERS; i++)
        if (read_all(copy, &orders[i], text) && !has_events_of(text, trial->whole[i]) &&
            count_gaps(text) <= count_gaps(trial->whole[i]) && !strchr(trial->whole[i], '_'))
            fail_msg("%s, byte %zu: order %zu gives \"%s\" for \"%s\"", store_table_name(table), offset, i, text,
                     trial->whole[i]);

    party_rebuild(copy);
    assert_int_equal(party_verify(copy, false).faults, 0);
    assert_ok(audit_catalogue(memory_store_view(copy->memory), &err));
    if (table == STORE_BODIES)
        party_send(trial->sound, copy);
    for (size_t i = 0; i < ORDERS; i++)
        if (!read_all(copy, &orders[i], text) || !has_events_of(text, trial->whole[i]))
            fail_msg("%s, byte %zu: after a rebuild, order %zu gives \"%s\" for \"%s\"", store_table_name(table),
                     offset, i, text, trial->whole[i]);
    party_say(copy, OWNER, "z");
    party_free(copy);
}

static void try_every_row(struct party *sound)
{
    struct trial trial = {.sound = sound};
    for (size_t i = 0; i < ORDERS; i++)
        assert_true(read_all(sound, &orders[i], trial.whole[i]));
    /* One byte in `stride` is changed, and every one in the long runs. */
    uint64_t stride = 200 / test_seed_count(5, 200), seen = 0;
    struct store *store = memory_store_view(sound->memory);
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        struct store_row row;
        for (enum alder_status s = store_first(store, table, (struct slice){0}, &row, &err); s == ALDER_OK;
             s = store_next(store, table, 0, &row, &err)) {
            struct buffer value = {0};
            buffer_append(&value, row.value.data, row.value.len);
            try_damage(&trial, table, row.key, NULL, SIZE_MAX);
            for (size_t at = 0; at < value.len; at++) {
                if (seen++ % (table == STORE_BODIES ? 7 * stride : stride) != 0)
                    continue;
                value.data[at] ^= (uint8_t)(1 << seen / stride % 3);
                try_damage(&trial, table, row.key, &(struct slice){value.data, value.len}, at);
                value.data[at] = row.value.data[at];
            }
            buffer_free(&value);
        }
    }
    party_free(sound);
}

static void no_lost_row_or_changed_byte_hides_an_event_or_outlasts_a_rebuild(void **state)
{
    (void)state;
    try_every_row(make_eventful());
    try_every_row(make_windowed());
}

static void a_rebuild_of_a_sound_store_changes_nothing_that_a_reader_or_peer_sees(void **state)
{
    (void)state;
    struct party *parties[] = {make_eventful(), make_windowed()};
    for (size_t p = 0; p < COUNT_OF(parties); p++) {
        struct party *sound = parties[p], *copy = party_clone(sound, 2);
        party_rebuild(copy);
        party_assert_agree(sound, copy);
        const struct topic_state *was = party_state(sound), *is = party_state(copy);
        assert_int_equal(is->events, was->events);
        assert_int_equal(is->withdrawn, was->withdrawn);
        assert_int_equal(is->forks, was->forks);
        assert_int_equal(is->open_versions, was->open_versions);
        for (uint64_t arrival = 0; arrival <= was->last_arrival; arrival++) {
            struct replay_options resumed = {.live = true, .cursor = {arrival, 0}};
            char before[TEXT_SIZE];
            snprintf(before, sizeof before, "%s", party_replay(sound, resumed));
            assert_string_equal(party_replay(copy, resumed), before);
        }
        uint64_t events = is->events;
        say_all(copy, OWNER, p == 0 ? "g" : "j", 0);
        assert_int_equal(is->events, events);
        party_free(sound);
        party_free(copy);
    }
}

/* Changes the payload of that one-letter event, and has a repair find it. */
static struct seal_key spoil(struct party *party, char letter)
{
    struct replay *replay = party_follow(party, orders[0]);
    struct replay_item item;
    do
        assert_ok(replay_next(replay, 0, &item, &err));
    while (item.event.payload.data[0] != (uint8_t)letter);
    uint8_t number[STORE_NUMBER_SIZE];
    struct slice key = store_number(number, item.cursor.arrival), stored;
    struct buffer value = {0};
    assert_ok(store_get(memory_store_view(party->memory), STORE_BODIES, key, &stored, &err));
    buffer_append(&value, stored.data, stored.len);
    uint8_t *event = memmem(value.data, value.len, item.encoded.data, item.encoded.len);
    event[item.event.payload.data - item.encoded.data] = '!';
    put_value(party, STORE_BODIES, key, &(struct slice){value.data, value.len});
    assert_int_equal(party_verify(party, true).faults, 1);
    buffer_free(&value);
    replay_close(replay);
    return item.position.seal;
}

static void a_cursor_waits_at_a_damaged_seal_and_is_given_it_even_after_passing(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    say_all(owner, OWNER, "a", 0);
    say_all(owner, OWNER, "bcd", 0);
    say_all(owner, OWNER, "e", 0);
    struct party *member = party_join(owner, NOBODY);
    struct seal_key damaged = spoil(member, 'c');
    assert_string_equal(party_log(member), "a gap b d e ");

    const struct replay_options patient = {.live = true, .awaits_mending = true};
    struct replay *waiting = party_follow(member, patient), *passing = party_follow(member, patient);
    struct replay_item item;
    assert_ok(replay_next(waiting, 0, &item, &err));
    assert_fails(replay_next(waiting, 0, &item, &err), ALDER_CORRUPT, "is damaged");
    assert_true(replay_fault(waiting).awaited);
    assert_ok(repair_pass_over(member->history, &damaged, &err));
    party_commit(member);
    assert_string_equal(party_read(member, passing), "a gap b d e ");

    assert_int_equal(party_send(owner, member), 1);
    assert_string_equal(party_read(member, passing), "b c d ");
    assert_string_equal(party_replay(member, patient), "a b c d e ");
    assert_memory_equal(party_read(member, waiting), "b c d e ", 8);
    party_assert_agree(owner, member);
    replay_close(waiting);
    replay_close(passing);
    party_free(owner);
    party_free(member);
}

static void the_loss_of_an_only_copy_strands_what_was_sealed_on_it_until_a_copy_turns_up(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    say_all(owner, OWNER, "a", 0);
    say_all(owner, OWNER, "bc", 0);
    struct party *unknown_holder = party_clone(owner, 2);
    say_all(owner, OWNER, "d", 0);
    spoil(owner, 'b');
    say_all(owner, OWNER, "e", 0);
    for (int rebuilds = 0; rebuilds < 2; rebuilds++) {
        assert_string_equal(party_log(owner), "a gap c d e ");
        struct verify_counts counts = party_verify(owner, false);
        assert_int_equal(counts.faults, 0);
        assert_int_equal(counts.events_lost, 1);
        struct party *newcomer = party_join(owner, NOBODY);
        assert_string_equal(party_log(newcomer), "a e ");
        party_free(newcomer);
        party_rebuild(owner);
    }
    party_meet(unknown_holder, owner);
    assert_string_equal(party_log(owner), "a b c d e ");
    party_assert_agree(owner, unknown_holder);
    assert_int_equal(party_verify(owner, false).faults, 0);
    party_free(owner);
    party_free(unknown_holder);
}

static void a_retry_under_the_id_of_a_lost_event_stores_it_again(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    say_all(owner, OWNER, "a", 0);
    spoil(owner, 'a');
    say_all(owner, OWNER, "a", 0);
    assert_string_equal(party_log(owner), "gap a ");
    assert_int_equal(party_verify(owner, false).faults, 0);
    party_free(owner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rebuild_of_a_sound_store_changes_nothing_that_a_reader_or_peer_sees),
        cmocka_unit_test(a_cursor_waits_at_a_damaged_seal_and_is_given_it_even_after_passing),
        cmocka_unit_test(the_loss_of_an_only_copy_strands_what_was_sealed_on_it_until_a_copy_turns_up),
        cmocka_unit_test(a_retry_under_the_id_of_a_lost_event_stores_it_again),
        cmocka_unit_test(no_lost_row_or_changed_byte_hides_an_event_or_outlasts_a_rebuild),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
