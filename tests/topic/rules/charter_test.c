/* What an admin may sign, and what a descriptor with admins or revocations must show by itself. */
#include "event/schema.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/features.h"
#include "topic/rules/peer_set.h"
#include "topic/rules/succession.h"

static struct alder_error err;
static struct buffer storage[8];
static size_t stored;

static int tear_down(void **state)
{
    while (stored > 0)
        buffer_free(&storage[--stored]);
    return cast_clear(state);
}

/* A owns it, B and C are admins and publish, and D publishes. */
static struct descriptor *create(void)
{
    return cast_create("news", CHANGE(.add_admins = cast_peers("BC"), .add_publishers = cast_peers("BCD"),
                                      .add_requesters = cast_peers("CD")));
}

static struct dag_list list_of(const char *letters)
{
    SCOPED(peer_set_free) struct peer_set set = {0};
    peer_set_add(&set, cast_peers(letters).items, strlen(letters));
    return form_write_peers(&storage[stored++], set.peers.items, set.peers.count);
}

static struct dag_list revocation_of(char root, char signer, const struct peer_id *device)
{
    struct identity forger = *cast_identity(signer);
    forger.id = *cast_id(root);
    topic_record_write_revocation(&storage[stored], &forger, device);
    return (struct dag_list){1, buffer_view(&storage[stored++])};
}

static struct descriptor_form child_of(const struct descriptor *parent, char admin)
{
    struct descriptor_form form = descriptor_form_of(parent);
    form.parent = parent->cid;
    form.version++;
    form.signer = admin ? *cast_id(admin) : (struct peer_id){{0}};
    form.signature = (struct slice){0};
    return form;
}

/* Signs the form, and judges it as a receiver does. With no inherited version, as one does that has no ancestors. */
static enum alder_status judge(const struct descriptor_form *form, const struct identity *signer,
                               const struct descriptor *inherited)
{
    SCOPED(buffer_free) struct buffer bare = {0}, whole = {0};
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    schema_write(&bare, &descriptor_schema, form);
    assert_ok(signature_write_object(&whole, DESCRIPTOR_PREFIX, buffer_view(&bare), signer, &err));
    TRY(descriptor_decode_verified(&next, buffer_view(&whole), NULL, &err));
    return inherited ? descriptor_check_succession(next, inherited, &err) : ALDER_OK;
}

static void an_admin_changes_the_lists_and_nothing_else(void **state)
{
    (void)state;
    struct descriptor *current = create();
    struct peer_ids a = cast_peers("A"), c = cast_peers("C"), d = cast_peers("D");
    const struct rules_change refused[] = {
        {.remove = a},
        {.remove = c},
        {.add_admins = d},
        {.anyone_publishes = true},
        {.nobody_requests = true},
        {.make_private = true},
        {.set_linking = true, .linking = LINKING_CUSTOM},
        {.set_retain = true, .retain = {1, 0}},
        {.link_subtopic = cast_create("sport", NO_CHANGE)},
    };
    struct signing signing = *cast_signing();
    signing.signer = cast_identity('B');
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (descriptor_update(&next, current, &refused[i], &signing, &err) != ALDER_REJECTED)
            fail_msg("change %zu was not refused", i);
    assert_ok(descriptor_update(&next, current, CHANGE(.remove = d), &signing, &err));
    assert_string_equal(cast_rights(next), "ABC/C/ABCD");
    assert_ok(descriptor_verify(&next, NULL, &err));
}

static void the_charter_binds_an_admin_even_where_its_ancestors_are_unknown(void **state)
{
    (void)state;
    struct descriptor *current = cast_update(create(), CHANGE(.make_private = true));
    struct descriptor_form honest = child_of(current, 'B'), forms[12];
    assert_ok(judge(&honest, cast_identity('B'), NULL));
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        forms[i] = honest;
    forms[0].term++;
    forms[1].admins = list_of("BD");
    forms[2].retain.age_ms = 1;
    forms[3].linking = form_linking_name(LINKING_CUSTOM);
    forms[4].ephemeral = true;
    forms[5].publishers.enabled = false;
    forms[6].requesters.peers = (struct dag_list){0};
    forms[7].readers = (struct readers){0};
    forms[8].readers.history = slice_from_text(HISTORY_JOINED);
    forms[9].readers.under = current->cid;
    forms[10].revoked = revocation_of('A', 'A', cast_id('D'));
    forms[11].name = slice_from_text("other");
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (judge(&forms[i], cast_identity('B'), NULL) != ALDER_MALFORMED)
            fail_msg("form %zu passed", i);

    struct descriptor_form form = child_of(current, 'D');
    assert_int_equal(judge(&form, cast_identity('D'), NULL), ALDER_MALFORMED);
    form = honest;
    form.readers.peers = list_of("ABD");
    assert_int_equal(judge(&form, cast_identity('B'), NULL), ALDER_MALFORMED);
    form = honest;
    form.appointments = descriptor_form_of(cast_create("other", CHANGE(.add_admins = cast_peers("BC")))).appointments;
    assert_int_equal(judge(&form, cast_identity('B'), NULL), ALDER_MALFORMED);
}

static void an_admins_version_must_keep_what_its_inherited_one_has_of_the_owners(void **state)
{
    (void)state;
    struct descriptor *current = create();
    struct descriptor_form forms[] = {child_of(current, 'B'), child_of(current, 'B'), child_of(current, 'B'),
                                      child_of(current, 'B'), child_of(current, 'B')};
    forms[0].publishers.peers = list_of("BCD");
    forms[1].requesters.peers = list_of("D");
    forms[2].revoked = revocation_of('D', 'D', cast_id('A'));
    forms[3].version = 100;
    forms[4] = child_of(cast_update(current, CHANGE(.set_retain = true, .retain = {1, 0})), 'B');
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (judge(&forms[i], cast_identity('B'), current) != ALDER_REJECTED)
            fail_msg("form %zu passed", i);
}

static void a_revocation_must_hold_and_shuts_its_device_out(void **state)
{
    (void)state;
    struct descriptor *current = create();
    struct identity phone = sample_device(cast_identity('B'), 9), owners = sample_device(cast_identity('A'), 8);
    struct descriptor_form form = child_of(current, 'B');
    form.revoked = revocation_of('B', 'B', &phone.certificate.device);
    form.version = 7;
    assert_ok(judge(&form, cast_identity('B'), current));
    assert_int_equal(judge(&form, &phone, current), ALDER_REJECTED);
    form.revoked = revocation_of('C', 'B', &phone.certificate.device);
    assert_int_equal(judge(&form, cast_identity('B'), current), ALDER_MALFORMED);

    /* A stolen device that lists its own revocation in a charter, for an accomplice to sign. */
    form.revoked = revocation_of('A', 'A', &owners.certificate.device);
    assert_ok(charter_sign(&form, &storage[stored++], &current->topic, &owners, &err));
    assert_int_equal(judge(&form, cast_identity('B'), NULL), ALDER_REJECTED);
}

static void the_owner_goes_on_after_the_greatest_version(void **state)
{
    (void)state;
    struct descriptor *current = create();
    struct descriptor_form form = child_of(current, 'B');
    form.version = OBJECT_NUMBER_MAX;
    form.revoked = revocation_of('B', 'B', cast_id('D'));
    SCOPED(buffer_free) struct buffer bare = {0}, whole = {0};
    SCOPED_DESCRIPTOR struct descriptor *greatest = NULL;
    schema_write(&bare, &descriptor_schema, &form);
    assert_ok(signature_write_object(&whole, DESCRIPTOR_PREFIX, buffer_view(&bare), cast_identity('B'), &err));
    assert_ok(descriptor_decode_verified(&greatest, buffer_view(&whole), NULL, &err));
    struct descriptor *next = cast_update(greatest, CHANGE(.remove = cast_peers("D")));
    assert_true(descriptor_compare(next, greatest) > 0 && next->version == 2);
}

static void only_the_root_can_make_a_topic_need_a_newer_release(void **state)
{
    (void)state;
    struct descriptor *current = cast_create("news", NO_CHANGE);
    struct descriptor_form form = child_of(current, 0);
    form.features = slice_from_text("\x81\x61x");
    const struct identity signers[] = {*cast_identity('A'), sample_device(cast_identity('A'), 8)};
    for (size_t i = 0; i < COUNT_OF(signers); i++) {
        SCOPED(buffer_free) struct buffer bare = {0}, whole = {0};
        schema_write(&bare, &descriptor_schema, &form);
        assert_ok(signature_write_object(&whole, DESCRIPTOR_PREFIX, buffer_view(&bare), &signers[i], &err));
        assert_int_equal(features_prove_unknown(buffer_view(&whole), &current->topic, NULL, &err),
                         i ? ALDER_END : ALDER_OK);
    }
}

static void an_era_ends_when_a_key_has_to_change(void **state)
{
    (void)state;
    for (int hides = 0; hides < 2; hides++) {
        struct descriptor *first =
            cast_create("news", CHANGE(.add_readers = cast_peers("BC"), .set_history = true, .hides_history = hides));
        struct descriptor *same = cast_update(first, CHANGE(.add_publishers = cast_peers("B")));
        assert_true(cid_equal(descriptor_era(same), &first->cid));
        struct descriptor *next[] = {cast_update(same, CHANGE(.remove = cast_peers("C"))),
                                     cast_update(same, CHANGE(.add_readers = cast_peers("D")))};
        for (size_t i = 0; i < COUNT_OF(next); i++) {
            bool may_keep = i == 1 && !hides;
            assert_int_equal(cid_equal(descriptor_era(next[i]), &first->cid), may_keep);
            struct descriptor_form form = descriptor_form_of(next[i]);
            form.signature = (struct slice){0};
            form.readers.since = first->cid;
            assert_int_equal(judge(&form, cast_identity('A'), same), may_keep ? ALDER_OK : ALDER_REJECTED);
        }
    }
}

static void a_subtopic_gains_no_reader_from_a_parent_that_lags(void **state)
{
    (void)state;
    struct descriptor *old =
        cast_create("news", CHANGE(.add_readers = cast_peers("BC"), .add_admins = cast_peers("D")));
    struct descriptor *new = cast_update(old, CHANGE(.remove = cast_peers("B")));
    struct descriptor *sport = cast_create("sport", CHANGE(.under = new));
    assert_true(peer_list_has(sport->admins, cast_id('D')));
    assert_true(descriptor_is_ahead(sport, old) && !descriptor_is_ahead(sport, new));
    struct descriptor *apart = cast_update(old, CHANGE(.remove = cast_peers("C")));
    if (descriptor_compare(apart, new) > 0)
        assert_string_equal(
            cast_rights(cast_update(cast_create("sport", CHANGE(.under = apart)), CHANGE(.under = new))), "A//AD");
    else
        assert_string_equal(cast_rights(cast_update(sport, CHANGE(.under = apart))), "A//AD");
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_admin_changes_the_lists_and_nothing_else),
        TEST(the_charter_binds_an_admin_even_where_its_ancestors_are_unknown),
        TEST(an_admins_version_must_keep_what_its_inherited_one_has_of_the_owners),
        TEST(a_revocation_must_hold_and_shuts_its_device_out),
        TEST(the_owner_goes_on_after_the_greatest_version),
        TEST(only_the_root_can_make_a_topic_need_a_newer_release),
        TEST(an_era_ends_when_a_key_has_to_change),
        TEST(a_subtopic_gains_no_reader_from_a_parent_that_lags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
