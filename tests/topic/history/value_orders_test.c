/* Seeded plays in which members write, delete and meet in any order, under wrong clocks, while a publisher is removed
 * and comes back and a device is revoked. All must end on the values that a plain reading of the standing seals gives:
 * so must a node that retains nothing, a follower, and a rebuilt store. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/topic/history/valuing.h"
#include "topic/history/graph/values/kept_values.h"
#include "topic/history/graph/values/write_source.h"
#include "topic/rules/policy.h"

enum { MEMBERS = 4, SUBJECTS = 4, ROUNDS = 3, STEPS = 14, BURST_MAX = 4, TTL_MS = 15000, SLOTS_MAX = 256 };

static const enum person people[MEMBERS] = {OWNER, ALICE, ALICE_PHONE, BOB};
static const char *const subjects[SUBJECTS] = {"a", "b", "c", "d"};
static struct alder_error err;

struct play {
    uint64_t seed;
    struct random random;
    struct party *members[MEMBERS], *forgetful;
    bool is_private, has_revoked, has_returned;
    struct cid written[MEMBERS];
    unsigned next_value;
    /* What a follower at the last member knows. */
    struct values_cursor cursor;
    struct map followed; /* From slot to its write's rank, which is zeroed if that gives no value. */
};

static bool chance(struct play *play, uint64_t one_in)
{
    return random_below(&play->random, one_in) == 0;
}

static void expect(const struct play *play, const char *what, const char *got, const char *wanted)
{
    if (strcmp(got, wanted) != 0)
        fail_msg("seed %" PRIu64 ": %s has \"%s\", expected \"%s\"", play->seed, what, got, wanted);
}

/* ---- The plain reading ---- */

struct reading {
    struct value_slot slot;
    struct write_rank rank;
    char subject, value[16]; /* No subject if the slot is empty. */
};

static void read_write(struct party *party, struct slice body, struct reading *out)
{
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    SCOPED(buffer_free) struct buffer plain = {0};
    struct history_view view = party_view(party);
    struct event event;
    if (event_decode(&event, body, NULL) != ALDER_OK ||
        topic_keys_decrypt(&(struct key_holder){&keys, &view, &party->keyring}, NULL, &event, &plain, NULL) != ALDER_OK)
        return;
    out->subject = (char)event.subject.data[0];
    if (event_write_kind(&event) == WRITE_SET)
        snprintf(out->value, sizeof out->value, "%c=%.*s ", out->subject, (int)event.payload.len, event.payload.data);
}

static size_t read_slots(struct party *party, struct reading *slots)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view = party_view(party);
    size_t count = 0;
    for (struct held_seal seal = {0}; history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err) == ALDER_OK;) {
        struct seal_record record;
        struct bundle bundle;
        assert_ok(record_require(view.store, seal.arrival, &record, &err));
        assert_ok(record_copy_bundle(view.store, &record, &storage, &bundle, &err));
        struct value_entries entries = {bundle.seal.values, .clock = bundle.seal.clock};
        for (struct value_entry entry; value_entries_next(&entries, &entry);) {
            struct reading write = {entry.slot, .rank = {entry.stamp, dag_link_at(bundle.seal.events, entry.index)}};
            struct dag_list rest = bundle.bodies;
            struct slice body = {0};
            size_t at = 0;
            for (size_t i = 0; i <= entry.index; i++)
                bundle_next_body(&rest, &body);
            if (record_has(&record, SEAL_VOID) || (body.len > 0 && event_set_has(&record.voided, entry.index)))
                continue;
            if (!entry.vacates)
                read_write(party, body, &write);
            while (at < count && !value_slot_equal(&slots[at].slot, &entry.slot))
                at++;
            assert_true(at < SLOTS_MAX);
            if (at == count || write_rank_compare(&write.rank, &slots[at].rank) > 0)
                slots[at] = write;
            count += at == count;
        }
    }
    return count;
}

static const char *read_plainly(struct party *party)
{
    static struct buffer text;
    struct reading slots[SLOTS_MAX];
    size_t count = read_slots(party, slots);
    buffer_clear(&text);
    for (size_t i = 0; i < SUBJECTS; i++) {
        struct reading best = {0};
        for (size_t at = 0; at < count; at++)
            if (slots[at].subject == subjects[i][0] && write_rank_compare(&slots[at].rank, &best.rank) > 0)
                best = slots[at];
        buffer_append_text(&text, best.value);
    }
    buffer_append_byte(&text, 0);
    return (const char *)text.data;
}

/* ---- Steps ---- */

static void write_burst(struct play *play, size_t who)
{
    struct party *party = play->members[who];
    struct publication burst[BURST_MAX];
    struct buffer requests[BURST_MAX] = {0};
    char values[BURST_MAX][8];
    size_t count = 1 + (size_t)random_below(&play->random, BURST_MAX);
    const char *subject = NULL;
    for (size_t i = 0; i < count; i++) {
        snprintf(values[i], sizeof values[i], "%u", play->next_value++);
        subject = subjects[random_below(&play->random, SUBJECTS)];
        burst[i] = (struct publication){.draft = valuing_draft(subject, chance(play, 6) ? NULL : values[i])};
        if (burst[i].draft.write == WRITE_UNSET)
            values[i][0] = 0;
        /* The phone asks the owner. */
        if (people[who] == OWNER && !play->is_private && !play->has_revoked && chance(play, 3)) {
            assert_ok(history_make_request(party->history, party_person(ALICE_PHONE), &burst[i].draft, party->now,
                                           &requests[i], &err));
            burst[i] = (struct publication){.request = buffer_view(&requests[i])};
        }
    }
    enum alder_status status = party_try_publish(party, people[who], burst, count, chance(play, 6) ? TTL_MS : 0, &err);
    assert_ok(status == ALDER_REJECTED ? ALDER_OK : status);
    party_settle(party);
    if (status == ALDER_OK && !(people[who] == ALICE_PHONE && play->has_revoked)) {
        expect(play, "the writer", valuing_get(party, subject), values[count - 1]);
        play->written[who] = burst[count - 1].cid;
    }
    for (size_t i = 0; i < count; i++)
        buffer_free(&requests[i]);
}

static void follow(struct play *play)
{
    struct party *party = play->members[MEMBERS - 1];
    struct history_view view = party_view(party);
    struct slot_row row;
    while (values_next_change(&view, &play->cursor, &row, &err) == ALDER_OK)
        *(struct write_rank *)map_put(&play->followed, &row.slot) =
            slot_has_value(&row, 0) ? row.holder.rank : (struct write_rank){0};
    enum alder_status status = value_slots_seek(&view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, &err);
    for (; status == ALDER_OK; status = value_slots_seek(&view, STORE_AFTER, row.slot, &row, &err)) {
        const struct write_rank *known = map_get(&play->followed, &row.slot);
        if (!known || write_rank_compare(known, slot_has_value(&row, 0) ? &row.holder.rank : &(struct write_rank){0}))
            fail_msg("seed %" PRIu64 ": the follower has missed a change", play->seed);
    }
}

static void step(struct play *play)
{
    size_t who = (size_t)random_below(&play->random, MEMBERS), other = (size_t)random_below(&play->random, MEMBERS);
    struct party *party = play->members[who], *owner = play->members[0];
    uint64_t kind = random_below(&play->random, 20);
    if (kind < 8) {
        write_burst(play, who);
    } else if (kind < 14 && who != other) {
        party_send(party, play->members[other]);
        party = play->members[other];
    } else if (kind == 14 && policy_stands(history_descriptor(party->history), &party_person(people[who])->id)) {
        party_try_delete(party, people[who], &play->written[who], &err);
    } else if (kind == 15) {
        party->now.wall_us += random_below(&play->random, 2000000) - 1000000;
    } else if (kind == 16 && !play->is_private) {
        bool has_bob = policy_stands(history_descriptor(owner->history), &party_person(BOB)->id);
        play->has_returned |= !has_bob;
        party_update(owner, has_bob ? (struct rules_change){.remove = party_only(BOB)}
                                    : (struct rules_change){.add_publishers = party_only(BOB)});
    } else if (kind == 17 && !play->is_private && chance(play, 2)) {
        play->has_revoked = true;
        party_revoke(play->members[1], ALICE_PHONE);
    } else if (kind == 18) {
        party_restart(party);
    } else if (kind == 19) {
        history_set_in_touch(party->history, chance(play, 2));
    }
    party_settle(party);
    expect(play, "a member", valuing_all(party), read_plainly(party));
    if (chance(play, 4))
        follow(play);
}

static void meet_all(struct play *play)
{
    for (size_t i = 0; i < MEMBERS; i++) {
        history_set_in_touch(play->members[i]->history, true);
        party_settle(play->members[i]);
    }
    for (size_t news = 1; news > 0;) {
        news = 0;
        for (size_t i = 0; i < (size_t)2 * MEMBERS; i++)
            news += party_send(play->members[i % MEMBERS], play->members[(i + 1) % MEMBERS]);
    }
}

/* Gives a node every write below its floor, as kept ones, whether it has had them or not. */
static void hand_over(struct party *from, struct party *to)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view = party_view(from);
    for (struct held_seal seal = {.key = party_state(to)->floor};
         history_seek_seal(&view, STORE_BEFORE, &seal.key, &seal, &err) == ALDER_OK;) {
        struct seal_record record;
        struct bundle bundle;
        struct offered_write offered[BURST_MAX];
        struct write_source source;
        struct value_entry entry;
        size_t count = 0;
        assert_ok(record_require(view.store, seal.arrival, &record, &err));
        assert_ok(record_copy_bundle(view.store, &record, &storage, &bundle, &err));
        struct seal_writes writes = write_source_start(&record, &bundle);
        for (bool counts; write_source_next(&writes, &entry, &source, &counts);)
            if (counts && !entry.vacates)
                offered[count++] =
                    (struct offered_write){entry.index, source.fate, source.content, source.expires_ms, true};
        assert_ok(
            transaction_finish(to->history, kept_values_take(to->history, &bundle.seal, offered, count, &err), &err));
    }
    party_settle(to);
}

static void end_round(struct play *play)
{
    struct party *owner = play->members[0];
    meet_all(play);
    /* Nothing that the forgetful node drops can then be withdrawn. */
    party_say(owner, OWNER, "on");
    meet_all(play);
    party_send(owner, play->forgetful);
    valuing_retain_nothing(play->forgetful);
    for (size_t i = 0; i < MEMBERS; i++) {
        play->members[i]->now.steady_ms = play->forgetful->now.steady_ms;
        party_settle(play->members[i]);
    }
    char *wanted = strdup(read_plainly(owner));
    for (size_t i = 0; i < MEMBERS; i++) {
        expect(play, "a member that has met all", valuing_all(play->members[i]), wanted);
        assert_memory_equal(&party_state(owner)->values.holders, &party_state(play->members[i])->values.holders,
                            sizeof(struct seal_sum));
        history_set_in_touch(play->members[i]->history, chance(play, 2));
    }
    if (chance(play, 2)) {
        party_rebuild(play->forgetful);
        party_settle(play->forgetful);
    }
    /* What has come to stand again below its floor reaches it no other way. */
    if (!play->has_returned)
        expect(play, "the forgetful node", valuing_all(play->forgetful), wanted);
    if (play->has_returned || chance(play, 3))
        hand_over(owner, play->forgetful);
    expect(play, "the forgetful node, given all writes again", valuing_all(play->forgetful), wanted);
    free(wanted);
    follow(play);
}

static void play_seed(uint64_t seed, bool is_private)
{
    const struct peer_id others[] = {party_person(ALICE)->id, party_person(BOB)->id};
    struct play play = {.seed = seed, .is_private = is_private};
    random_init_number(&play.random, seed);
    map_init(&play.followed, sizeof(struct value_slot), sizeof(struct write_rank), NULL);
    play.members[0] = party_create(
        (struct rules_change){.add_publishers = {others, 2}, .anyone_requests = true, .make_private = is_private});
    for (size_t i = 1; i < MEMBERS; i++)
        play.members[i] = party_join(play.members[0], is_private && people[i] == ALICE_PHONE ? ALICE : people[i]);
    play.forgetful = party_join(play.members[0], ALICE);
    play.cursor = values_cursor_at(party_state(play.members[MEMBERS - 1]));
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < STEPS; i++)
            step(&play);
        end_round(&play);
    }
    struct party *rebuilt = play.members[1];
    assert_int_equal(party_verify(rebuilt, false).faults, 0);
    party_rebuild(rebuilt);
    party_settle(rebuilt);
    expect(&play, "a rebuilt store", valuing_all(rebuilt), read_plainly(play.members[0]));
    for (size_t i = 0; i < MEMBERS; i++)
        valuing_finish(play.members[i]);
    valuing_finish(play.forgetful);
    map_free(&play.followed);
}

static void any_order_gives_the_same_values_in_a_public_topic(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= test_seed_count(30, 200); seed++)
        play_seed(seed, false);
}

static void any_order_gives_the_same_values_in_a_private_topic(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= test_seed_count(10, 150); seed++)
        play_seed(seed, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_order_gives_the_same_values_in_a_public_topic),
        cmocka_unit_test(any_order_gives_the_same_values_in_a_private_topic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
