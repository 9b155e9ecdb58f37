#include <stdio.h>
#include <stdlib.h>

#include "event/schema.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/form.h"
#include "topic/rules/succession.h"

static enum alder_status decode(struct slice encoded, struct alder_error *err)
{
    struct descriptor *descriptor;
    enum alder_status status = descriptor_decode_verified(&descriptor, encoded, NULL, err);
    descriptor_release(descriptor);
    return status;
}

static void no_byte_of_a_descriptor_can_be_changed(void **state)
{
    (void)state;
    struct descriptor *owned =
        cast_create("news", CHANGE(.add_readers = cast_peers("B"), .link_subtopic = cast_create("sport", NO_CHANGE)));
    struct descriptor *derived = cast_derive(name_for_users(NAME_INBOX, cast_id('B'), NULL).text);
    for (size_t which = 0; which < 2; which++) {
        struct buffer copy = {0};
        struct slice encoded = (which ? owned : derived)->encoded;
        buffer_append(&copy, encoded.data, encoded.len);
        assert_int_equal(decode(buffer_view(&copy), NULL), ALDER_OK);
        for (size_t i = 0; i < copy.len; i++) {
            copy.data[i] ^= 1;
            assert_int_not_equal(decode(buffer_view(&copy), NULL), ALDER_OK);
            copy.data[i] ^= 1;
        }
        buffer_free(&copy);
    }
}

static struct descriptor_form form_of(const struct descriptor *descriptor)
{
    struct descriptor_form form;
    assert_int_equal(schema_decode(&form, &descriptor_schema, descriptor->encoded, NULL), ALDER_OK);
    form.signature = (struct slice){0};
    return form;
}

/* Signs what the builder would never write, and judges it as a receiver does. */
static enum alder_status receive(const struct descriptor_form *form, const struct descriptor *parent,
                                 struct alder_error *err)
{
    struct buffer plain = {0}, encoded = {0};
    schema_write(&plain, &descriptor_schema, form);
    assert_int_equal(signature_write_object(&encoded, DESCRIPTOR_PREFIX, buffer_view(&plain), cast_identity('A'), err),
                     ALDER_OK);
    struct descriptor *descriptor;
    enum alder_status status = descriptor_decode_verified(&descriptor, buffer_view(&encoded), NULL, err);
    if (status == ALDER_OK)
        status = descriptor_check_succession(descriptor, parent, err);
    descriptor_release(descriptor);
    buffer_free(&plain);
    buffer_free(&encoded);
    return status;
}

#define assert_refused_with(assignment, status, cause)                                                                 \
    do {                                                                                                               \
        struct descriptor_form form = form_of(second);                                                                 \
        form.assignment; /* NOLINT(bugprone-macro-parentheses) */                                                      \
        assert_fails(receive(&form, first, &err), status, cause);                                                      \
    } while (0)

static void a_well_signed_descriptor_must_still_be_well_formed(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *first = cast_create("news", CHANGE(.make_private = true));
    struct descriptor *second = cast_update(first, CHANGE(.add_publishers = cast_peers("B")));
    struct buffer storage = {0};
    struct dag_list repeated = form_write_peers(&storage, cast_peers("BB").items, 2), none = {0};

    assert_refused_with(version = 2, ALDER_OK, "");
    assert_refused_with(version = 3, ALDER_REJECTED, "not the next version");
    assert_refused_with(version = 1, ALDER_MALFORMED, "has no parent");
    assert_refused_with(parent = sample_cid("other"), ALDER_REJECTED, "not the next version");
    assert_refused_with(name = slice_from_text("other"), ALDER_REJECTED, "not the next version");
    assert_refused_with(ephemeral = true, ALDER_REJECTED, "fixed when it is created");
    assert_refused_with(readers = (struct readers){0}, ALDER_REJECTED, "cannot become public");
    assert_refused_with(readers.peers = none, ALDER_MALFORMED, "author is not among them");
    assert_refused_with(readers.key_id = sample_filler(KEY_ID_SIZE), ALDER_MALFORMED, "wrong size");
    assert_refused_with(readers.earlier_keys = sample_filler(41), ALDER_MALFORMED, "wrong size");
    assert_refused_with(publishers.peers = none, ALDER_MALFORMED, "has no peers");
    assert_refused_with(publishers.peers = repeated, ALDER_MALFORMED, "repeated");
    assert_refused_with(linking = slice_from_text("NEWEST"), ALDER_MALFORMED, "eventLinking");
    assert_refused_with(created = slice_from_text("today"), ALDER_MALFORMED, "created");
    assert_refused_with(author = sample_filler(31), ALDER_MALFORMED, "31");
    assert_refused_with(author = (struct slice){0}, ALDER_MALFORMED, "its name derives");
    assert_refused_with(subtopics = slice_from_text("\xa1\x61x\x01"), ALDER_MALFORMED, "#: expected a link");
    assert_refused_with(retain.age_ms = OBJECT_NUMBER_MAX + 1, ALDER_LIMIT, "2^53");
    assert_refused_with(protocol_version = slice_from_text("2"), ALDER_UNSUPPORTED, "protocolVersion");
    assert_fails(descriptor_check_succession(second, NULL, &err), ALDER_REJECTED, "not a first version");
    assert_true(descriptor_compare(first, second) < 0);
    buffer_free(&storage);

    struct descriptor_form group = form_of(cast_create("chat.group.eng", NO_CHANGE));
    group.readers = (struct readers){0};
    assert_fails(receive(&group, NULL, &err), ALDER_REJECTED, "must be private");
}

static void a_list_holds_ten_thousand_peers_and_no_more(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct peer_id *peers = calloc(PEER_LIST_MAX + 1, sizeof *peers);
    for (size_t i = 0; i <= PEER_LIST_MAX; i++)
        bytes_put_uint(peers[i].bytes, 4, i + 1);
    struct descriptor *full = cast_create("news", CHANGE(.add_requesters = {peers, PEER_LIST_MAX})), *over;
    for (size_t i = 0; i <= PEER_LIST_MAX; i++)
        assert_int_equal(peer_list_has(full->requesters.peers, &peers[i]), i < PEER_LIST_MAX);
    assert_fails(descriptor_update(&over, full, CHANGE(.add_requesters = cast_peers("B")), cast_signing(), &err),
                 ALDER_LIMIT, "10001 requesters is over the limit of 10000");

    struct buffer storage = {0};
    struct descriptor_form form = form_of(full);
    form.requesters.peers = form_write_peers(&storage, peers, PEER_LIST_MAX + 1);
    assert_fails(receive(&form, NULL, &err), ALDER_LIMIT, "10001 peers");
    assert_fails(decode(sample_filler(DESCRIPTOR_SIZE_MAX + 1), &err), ALDER_LIMIT, "limit of 4194304");
    buffer_free(&storage);
    free(peers);
}

static void subtopics_stop_at_their_limit(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *parent = cast_create("news", NO_CHANGE);
    for (unsigned count = SUBTOPICS_MAX; count <= SUBTOPICS_MAX + 1; count++) {
        struct buffer map = {0};
        dag_write_map(&map, count);
        for (unsigned i = 0; i < count; i++) {
            char name[16];
            snprintf(name, sizeof name, "%05u", i);
            dag_write_text(&map, slice_from_text(name));
            dag_write_link(&map, &parent->cid);
        }
        struct descriptor_form form = form_of(parent);
        form.subtopics = buffer_view(&map);
        assert_int_equal(receive(&form, NULL, &err), count > SUBTOPICS_MAX ? ALDER_LIMIT : ALDER_OK);
        buffer_free(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_byte_of_a_descriptor_can_be_changed),
        cmocka_unit_test(a_well_signed_descriptor_must_still_be_well_formed),
        cmocka_unit_test(a_list_holds_ten_thousand_peers_and_no_more),
        cmocka_unit_test(subtopics_stop_at_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
