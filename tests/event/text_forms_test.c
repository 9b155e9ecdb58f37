#include <ctype.h>
#include <jansson.h>
#include <stdio.h>

#include "base/timestamp.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

#define EMPTY_MAP_CID "bafyreigbtj4x7ip5legnfznufuopl4sg4knzc2cof6duas4b3q2fy6swua"

static void a_cid_is_read_however_it_was_pasted(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct cid wanted = sample_cid("\xa0"), got;
    assert_string_equal(cid_format(&wanted).text, EMPTY_MAP_CID);
    static const char *const spellings[] = {EMPTY_MAP_CID, " \t" EMPTY_MAP_CID "\r\n", "\xef\xbb\xbf" EMPTY_MAP_CID,
                                            "BAFYREIGBTJ4X7IP5LEGNFZNUFUOPL4SG4KNZC2COF6DUAS4B3Q2FY6SWUA"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_ok(cid_parse(&got, slice_from_text(spellings[i]), &err));
        assert_true(cid_equal(&got, &wanted));
    }
}

static void a_wrong_cid_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "0 characters"},
        {EMPTY_MAP_CID "a", "60 characters"},
        {"bafyreigbtj4x7ip5legnfznufuopl4sg4knzc2cof6duas4b3q2fy6sw1a", "not base32"},
        {"bafyreigbtj4x7ip5legnfznufuopl4sg4knzc2cof6duas4b3q2fy6swub", "not base32"},
        {"bafkreiebzrnroamgos2adnbpgw5apo3z4iishhbdx77gldnbk57d4zdio4", "alder object"},
        {"bafyreiaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "alder object"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err = {0};
        struct cid cid;
        assert_fails(cid_parse(&cid, slice_from_text(cases[i][0]), &err), ALDER_INVALID, cases[i][1]);
    }
}

static const char *field(json_t *vector, const char *name)
{
    return json_string_value(json_object_get(vector, name));
}

static void the_libp2p_vector_gives_its_peer_id(void **state)
{
    (void)state;
    struct alder_error err = {0};
    json_t *vector = json_load_file(test_fixture_path("peer-id/ed25519.json"), 0, NULL);
    struct buffer seed = test_from_hex(field(vector, "seed")), key = test_from_hex(field(vector, "public_key"));
    struct identity identity;
    identity_from_seed(&identity, seed.data);
    assert_memory_equal(identity.id.bytes, key.data, PEER_ID_SIZE);
    assert_string_equal(peer_id_format(&identity.id).text, field(vector, "peer_id_base58btc"));
    struct peer_id parsed;
    assert_ok(peer_id_parse(&parsed, slice_from_text(field(vector, "peer_id_cidv1_base32")), &err));
    assert_true(peer_id_equal(&parsed, &identity.id));
    buffer_free(&seed);
    buffer_free(&key);
    json_decref(vector);
}

static void peer_ids_survive_text_and_sort_as_their_keys_do(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct random random;
    random_init_number(&random, 1);
    struct peer_id previous = {{[31] = 1}}, peer, parsed;
    memset(peer.bytes, 0xff, PEER_ID_SIZE);
    for (int i = 0; i < 500; i++) {
        char pasted[64];
        snprintf(pasted, sizeof pasted, "  %s\r\n", peer_id_format(&previous).text);
        assert_ok(peer_id_parse(&parsed, slice_from_text(pasted), &err));
        assert_true(peer_id_equal(&parsed, &previous));
        assert_int_equal(peer_id_compare(&previous, &peer) < 0,
                         strcmp(peer_id_format(&previous).text, peer_id_format(&peer).text) < 0);
        previous = peer;
        random_fill(&random, &peer, sizeof peer);
    }
}

static void a_wrong_peer_id_is_refused(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct peer_id peer = sample_identity(1).id;
    struct peer_id_text id = peer_id_format(&peer), lower = id, stray = id;
    for (char *at = lower.text; *at; at++)
        *at = (char)tolower(*at);
    stray.text[20] = '0';
    id.text[PEER_ID_TEXT_LEN - 1] = '\0';
    struct peer_id_text none = peer_id_format(&(struct peer_id){{0}});
    const char *cases[] = {"", "bob", id.text, lower.text, stray.text, none.text, EMPTY_MAP_CID};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(peer_id_parse(&peer, slice_from_text(cases[i]), &err), ALDER_INVALID, "not a peer id");
}

static void a_keyring_finds_exactly_what_was_added(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct keyring keyring = {0};
    for (uint8_t i = 0; i < 40; i++) {
        struct identity identity = sample_identity(i % 20);
        assert_int_equal(keyring_find(&keyring, &identity.id) != NULL, i >= 20);
        assert_ok(keyring_add(&keyring, &identity, &err));
        assert_memory_equal(keyring_find(&keyring, &identity.id), &identity, sizeof identity);
    }
    assert_int_equal(keyring.identities.count, 20);
    keyring_free(&keyring);
}

static void times_are_written_in_one_form(void **state)
{
    (void)state;
    assert_string_equal(timestamp_format(0).text, "1970-01-01T00:00:00.000Z");
    assert_string_equal(timestamp_format(SAMPLE_TIME_US + 12999).text, "2026-12-25T08:00:00.012Z");
    assert_string_equal(timestamp_format(4102444800000000).text, "2100-01-01T00:00:00.000Z");
    assert_string_equal(timestamp_format(UINT64_MAX).text, "9999-12-31T23:59:59.999Z");
    assert_true(timestamp_is_canonical(slice_from_text(SAMPLE_TIME)));
    assert_false(timestamp_is_canonical(slice_from_text("2026-12-25T08:00:00Z")));
    assert_false(timestamp_is_canonical(slice_from_text("2026-12-25T08:00:00.\"00Z")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cid_is_read_however_it_was_pasted),
        cmocka_unit_test(a_wrong_cid_is_refused_with_its_cause),
        cmocka_unit_test(the_libp2p_vector_gives_its_peer_id),
        cmocka_unit_test(peer_ids_survive_text_and_sort_as_their_keys_do),
        cmocka_unit_test(a_wrong_peer_id_is_refused),
        cmocka_unit_test(a_keyring_finds_exactly_what_was_added),
        cmocka_unit_test(times_are_written_in_one_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
