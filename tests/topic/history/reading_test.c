/* Replay from a position or cursor, look-ups, the catalogue and range sums. */
#include <stdlib.h>

#include "tests/topic/history/party.h"
#include "topic/history/graph/filing.h"

static struct alder_error err;

static const char letters[] = "a b c d e f ", reversed[] = "f e d c b a ";

/* Seals of three, one and two events, with another topic's arrivals between them. */
static struct party *six_letters(struct history **other)
{
    struct party *party = party_new(NOBODY, NOBODY, 1);
    assert_ok(history_open(other, &party->node, NULL, "alerts", &err));
    static const size_t sizes[] = {3, 1, 2};
    for (size_t seal = 0, letter = 0, taken; seal < COUNT_OF(sizes); seal++) {
        struct publication batch[3] = {0};
        assert_ok(history_publish(*other, party_person(BOB), batch, 1, 0, party->now, &taken, &err));
        for (size_t i = 0; i < sizes[seal]; i++)
            batch[i].draft.payload = (struct slice){(const uint8_t *)letters + 2 * letter++, 1};
        assert_ok(party_try_publish(party, ALICE, batch, sizes[seal], 0, &err));
    }
    return party;
}

static void reading_resumes_just_past_any_event_in_every_order(void **state)
{
    (void)state;
    struct history *other;
    struct party *party = six_letters(&other);
    struct replay *replay = party_follow(party, (struct replay_options){0});
    for (size_t i = 0; i < 6; i++) {
        struct replay_item item;
        assert_ok(replay_next(replay, 0, &item, &err));
        assert_string_equal(party_replay(party, (struct replay_options){.after = &item.position}), letters + 2 * i + 2);
        assert_string_equal(party_replay(party, (struct replay_options){.live = true, .cursor = item.cursor}),
                            letters + 2 * i + 2);
        assert_string_equal(party_replay(party, (struct replay_options){.backward = true, .after = &item.position}),
                            reversed + 12 - 2 * i);
    }
    struct replay_position since = {.seal.clock = party_last_seal(party).key.clock};
    assert_string_equal(party_replay(party, (struct replay_options){.after = &since}), "e f ");
    assert_string_equal(party_replay(party, (struct replay_options){.backward = true}), reversed);

    struct live_position now = {.index = UINT32_MAX};
    assert_ok(history_last_arrival(memory_store_view(party->memory), &now.arrival, &err));
    party_say(party, ALICE, "g");
    assert_string_equal(party_replay(party, (struct replay_options){.live = true, .cursor = now}), "g ");
    replay_close(replay);
    history_close(other);
    party_free(party);
}

static void the_catalogue_lists_by_name_and_remembers_membership(void **state)
{
    (void)state;
    struct history *other;
    struct party *party = six_letters(&other);
    assert_ok(history_set_membership(other, true, false, &err));
    party_commit(party);
    struct history_view view = {.store = memory_store_view(party->memory)}, named = view, prefix = view;
    assert_ok(history_view_next(&view, NULL, &err));
    assert_true(strcmp(view.state.name.text, "alerts") == 0 && view.state.joined && view.state.events == 3);
    assert_ok(history_view_next(&view, NULL, &err));
    assert_true(strcmp(view.state.name.text, "news") == 0 && !view.state.joined && view.state.events == 6);
    assert_int_equal(history_view_next(&view, NULL, &err), ALDER_END);
    assert_ok(history_view_next(&named, "alerts", &err));
    assert_int_equal(history_view_next(&named, "alerts", &err), ALDER_END);
    assert_int_equal(history_view_next(&prefix, "alert", &err), ALDER_END);
    history_close(other);
    party_free(party);
}

static void any_object_is_found_by_its_cid(void **state)
{
    (void)state;
    struct party *party = party_create((struct rules_change){0});
    struct cid cids[] = {
        [FOUND_EVENT] = party_say(party, OWNER, "hi"),
        [FOUND_DESCRIPTOR] = party_state(party)->descriptor.cid,
    };
    cids[FOUND_SEAL] = party_last_seal(party).key.cid;
    struct buffer storage = {0};
    for (size_t kind = 0; kind < COUNT_OF(cids); kind++) {
        struct found_object found;
        assert_ok(history_get(memory_store_view(party->memory), &cids[kind], 0, &storage, &found, &err));
        assert_int_equal(found.kind, kind);
        assert_memory_equal(cid_of(found.encoded).bytes, &cids[kind], CID_SIZE);
        assert_memory_equal(&found.topic, &party->topic, CID_SIZE);
    }
    buffer_free(&storage);
    party_free(party);
}

static void a_fingerprint_is_the_one_in_the_specification(void **state)
{
    (void)state;
    struct cid a = cid_of(slice_from_text("a")), b = cid_of(slice_from_text("b"));
    struct seal_sum sum = seal_sum_of(&a), more = seal_sum_of(&b);
    struct buffer wanted = test_from_hex("cb57bd646f4d07271da0744eac4e9aa1");
    uint8_t fingerprint[FINGERPRINT_SIZE];
    seal_sum_add(&sum, &more);
    seal_sum_fingerprint(fingerprint, &sum);
    assert_memory_equal(fingerprint, wanted.data, FINGERPRINT_SIZE);
    buffer_free(&wanted);
}

/* A store that counts its reads. */
struct counting_store {
    struct store store;
    struct store *inner;
    size_t reads;
};

static enum alder_status counted_seek(struct store *store, enum store_table table, enum store_seek seek,
                                      struct slice key, size_t prefix_len, struct store_row *row,
                                      struct alder_error *cause)
{
    struct counting_store *counting = (struct counting_store *)store;
    counting->reads++;
    return store_seek(counting->inner, table, seek, key, prefix_len, row, cause);
}

enum { SEALS = 80000, BOUNDS = 17 };

static int by_key(const void *a, const void *b)
{
    return seal_key_compare(a, b);
}

static void check_sums(struct party *party, const struct seal_key *keys, const bool *present)
{
    party_commit(party);
    struct seal_key bounds[BOUNDS] = {{0}, {.clock = UINT64_MAX}};
    for (size_t i = 2; i < BOUNDS; i++)
        bounds[i] = keys[random_below(&party->random, SEALS)];
    qsort(bounds, BOUNDS, sizeof *bounds, by_key);
    struct seal_sum got[BOUNDS - 1], wanted[BOUNDS - 1] = {0};
    for (size_t i = 0; i < SEALS; i++) {
        size_t range = 0;
        while (seal_key_compare(&keys[i], &bounds[range + 1]) >= 0)
            range++;
        struct seal_sum one = seal_sum_of(&keys[i].cid);
        if (present[i])
            seal_sum_add(&wanted[range], &one);
    }
    struct counting_store counting = {{.seek = counted_seek}, memory_store_view(party->memory), 0};
    struct history_view view = party_view(party);
    view.store = &counting.store;
    assert_ok(history_sum_ranges(&view, bounds, BOUNDS - 1, got, &err));
    assert_memory_equal(got, wanted, sizeof got);
    assert_in_range(counting.reads, 1, BOUNDS * 120);
}

/* Records go straight onto the shelf here, since signing this many would take seconds. */
static void shelve(struct party *party, const struct seal_key *key, size_t index, bool present)
{
    struct history *h = party->history;
    struct seal_record record = {.arrival = index + 1, .topic = writer_number(h), .live_at = index + 1, .key = *key};
    assert_ok(transaction_finish(h, filing_change(h, present ? NULL : &record, present ? &record : NULL, &err), &err));
}

static void range_sums_are_exact_and_cheap_in_any_order_of_arrival(void **state)
{
    (void)state;
    static struct seal_key keys[SEALS];
    static bool present[SEALS];
    struct party *party = party_new(NOBODY, NOBODY, 1);
    for (size_t i = 0; i < SEALS; i++) {
        /* In order, then anywhere in the past, then all at one clock, as siblings are. */
        keys[i].clock = i < SEALS / 2 ? i + 1 : i < SEALS * 3 / 4 ? 1 + random_below(&party->random, SEALS / 4) : 7;
        random_fill(&party->random, &keys[i].cid, CID_SIZE);
        shelve(party, &keys[i], i, present[i] = true);
    }
    check_sums(party, keys, present);
    for (size_t i = 0; i < SEALS; i++)
        if (keys[i].clock < SEALS / 16 || keys[i].clock > SEALS / 2 - 2000 || i % 5 == 0)
            shelve(party, &keys[i], i, present[i] = false);
    check_sums(party, keys, present);
    for (size_t i = 0; i < SEALS; i += 3)
        if (!present[i])
            shelve(party, &keys[i], i, present[i] = true);
    check_sums(party, keys, present);
    party_free(party);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_resumes_just_past_any_event_in_every_order),
        cmocka_unit_test(the_catalogue_lists_by_name_and_remembers_membership),
        cmocka_unit_test(any_object_is_found_by_its_cid),
        cmocka_unit_test(a_fingerprint_is_the_one_in_the_specification),
        cmocka_unit_test(range_sums_are_exact_and_cheap_in_any_order_of_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
