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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_parcel_has_up_to_65_witnesses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
