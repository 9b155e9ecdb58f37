#include "tests/support/test.h"
#include "tests/topic/history/party.h"

static void a_parcel_has_up_to_65_witnesses(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, NOBODY, 1), *receiver = party_new(NOBODY, NOBODY, 2);
    party_say(sender, ALICE, "dropped");
    party_say(sender, ALICE, "kept");
    assert_ok(history_set_retention(receiver->history, (struct retention){1 << 20, 0}, &err));
    struct history_view view = party_view(sender);
    struct held_seal last = party_last_seal(sender);
    struct buffer storage = {0}, copies = {0};
    struct parcel parcel;
    assert_ok(history_read_parcel(&view, last.arrival, &last.key, 0, &storage, &parcel, &err));
    struct slice witness = parcel.witnesses.items;
    for (int i = 0; i < 66; i++)
        buffer_append(&copies, witness.data, witness.len);

    parcel.witnesses = (struct dag_list){66, buffer_view(&copies)};
    assert_int_not_equal(party_offer(receiver, parcel).verdict, ADMIT_NEW);
    parcel.witnesses = (struct dag_list){65, {copies.data, 65 * witness.len}};
    assert_int_equal(party_offer(receiver, parcel).verdict, ADMIT_NEW);
    buffer_free(&copies);
    buffer_free(&storage);
    party_free(sender);
    party_free(receiver);
}

static struct parcel last_with_witness(struct party *sender, struct buffer *storage)
{
    struct alder_error err;
    struct history_view view = party_view(sender);
    struct held_seal last = party_last_seal(sender);
    struct parcel parcel;
    assert_ok(history_read_parcel(&view, last.arrival, &last.key, 0, storage, &parcel, &err));
    return parcel;
}

static void a_topic_that_does_not_retain_takes_witnesses_only_when_it_asked(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, NOBODY, 1), *receiver = party_new(NOBODY, NOBODY, 2);
    party_say(sender, ALICE, "old");
    party_say(sender, ALICE, "new");
    struct buffer storage = {0};
    struct admission pushed = {.parcel = last_with_witness(sender, &storage), .way = PARCEL_PUSHED};
    assert_ok(history_admit(receiver->history, &pushed, 1, receiver->now, NULL, &err));
    assert_int_equal(pushed.verdict, ADMIT_MISSING_ANCESTORS);
    assert_int_equal(party_offer(receiver, pushed.parcel).verdict, ADMIT_NEW);
    assert_true(history_has_gaps(party_state(receiver)));

    party_send(sender, receiver);
    party_settle(receiver);
    assert_false(history_has_gaps(party_state(receiver)));
    assert_string_equal(party_log(receiver), "old new ");
    buffer_free(&storage);
    party_free(sender);
    party_free(receiver);
}

/* Offers a seal whose only parent is a made-up witness with that clock. */
static enum admit_verdict offer_leap(struct party *to, uint64_t clock)
{
    struct alder_error err;
    struct forgery forgery = {.publisher = STRANGER, .root = true, .clock = clock};
    struct buffer witness = party_forge_seal(to, forgery);
    struct bundle bundle;
    assert_ok(bundle_decode(&bundle, buffer_view(&witness), &err));
    struct held_seal parent = {.key = {clock, cid_of(bundle.seal.encoded)}};
    forgery = (struct forgery){.publisher = STRANGER, .after = &parent, .after_count = 1, .clock = clock + 1};
    struct buffer seal = party_forge_seal(to, forgery);
    struct parcel parcel = {.bundle = buffer_view(&seal), .witnesses = {1, buffer_view(&witness)}};
    enum admit_verdict verdict = party_offer(to, parcel).verdict;
    buffer_free(&witness);
    buffer_free(&seal);
    return verdict;
}

static void witnesses_raise_the_clock_only_so_fast(void **state)
{
    (void)state;
    struct party *party = party_new(NOBODY, NOBODY, 1);
    uint64_t burst = SEAL_CLOCK_WALL_MAX + (1 << 24);
    assert_int_equal(offer_leap(party, OBJECT_NUMBER_MAX - 1), ADMIT_MISSING_ANCESTORS);
    assert_int_equal(offer_leap(party, burst + 1), ADMIT_MISSING_ANCESTORS);
    assert_int_equal(offer_leap(party, burst), ADMIT_NEW);
    assert_int_equal(offer_leap(party, burst + 1 + 4096), ADMIT_MISSING_ANCESTORS);
    party->now.steady_ms++;
    assert_int_equal(offer_leap(party, burst + 1 + 4096), ADMIT_NEW);
    party_free(party);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parcel_has_up_to_65_witnesses),
        cmocka_unit_test(a_topic_that_does_not_retain_takes_witnesses_only_when_it_asked),
        cmocka_unit_test(witnesses_raise_the_clock_only_so_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
