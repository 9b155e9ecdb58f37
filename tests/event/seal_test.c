#include "event/bundle.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

static struct cid links[SEAL_EVENTS_MAX + 1];

static struct seal_draft draft_of(size_t after_count, size_t event_count)
{
    for (size_t i = 0; i < COUNT_OF(links); i++)
        links[i] = cid_of(sample_filler(i));
    return (struct seal_draft){sample_cid("topic"), sample_cid("descriptor"), links, after_count, links,
                               event_count,         .clock = SAMPLE_TIME_US};
}

static struct buffer make_seal(struct seal_draft draft)
{
    struct alder_error err = {0};
    struct identity publisher = sample_identity(1);
    struct buffer encoded = {0};
    assert_ok(seal_encode(&encoded, &draft, &publisher, &err));
    return encoded;
}

static bool is_sound(struct slice encoded)
{
    struct seal seal;
    if (seal_decode(&seal, encoded, NULL) != ALDER_OK)
        return false;
    struct signature_batch batch = {0};
    seal_add_check(&batch, &seal);
    return signature_batch_require(&batch, NULL, NULL) == ALDER_OK;
}

static void no_byte_of_a_seal_can_be_changed(void **state)
{
    (void)state;
    struct seal_draft draft = draft_of(2, 1);
    draft.ttl_ms = 5000;
    struct buffer encoded = make_seal(draft);
    assert_true(is_sound(buffer_view(&encoded)));
    for (size_t i = 0; i < encoded.len; i++) {
        encoded.data[i] ^= 1;
        assert_false(is_sound(buffer_view(&encoded)));
        encoded.data[i] ^= 1;
    }
    buffer_free(&encoded);
}

static enum alder_status decode_with_links(struct slice seal, const char *key, size_t count, struct alder_error *err)
{
    struct buffer value = {0}, changed = {0};
    dag_write_array(&value, count);
    for (size_t i = 0; i < count; i++)
        dag_write_link(&value, &links[0]);
    dag_write_map_with(&changed, seal, key, buffer_view(&value));
    struct seal decoded;
    enum alder_status status = seal_decode(&decoded, buffer_view(&changed), err);
    buffer_free(&value);
    buffer_free(&changed);
    return status;
}

static void a_seal_stops_at_its_limits_on_both_ends(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct seal_draft draft = draft_of(SEAL_AFTER_MAX, SEAL_EVENTS_MAX);
    draft.clock = draft.ttl_ms = OBJECT_NUMBER_MAX;
    struct buffer full = make_seal(draft), unused = {0};
    struct seal seal;
    assert_ok(seal_decode(&seal, buffer_view(&full), &err));
    struct cid last = dag_link_at(seal.events, SEAL_EVENTS_MAX - 1);
    assert_true(cid_equal(&last, &links[SEAL_EVENTS_MAX - 1]) && seal.after.count == SEAL_AFTER_MAX &&
                seal.ttl_ms == OBJECT_NUMBER_MAX);

    assert_fails(decode_with_links(seal.encoded, "after", SEAL_AFTER_MAX + 1, &err), ALDER_LIMIT, "limit of 64");
    assert_fails(decode_with_links(seal.encoded, "events", SEAL_EVENTS_MAX + 1, &err), ALDER_LIMIT, "limit of 256");
    assert_fails(decode_with_links(seal.encoded, "after", 2, &err), ALDER_MALFORMED, "repeats");
    assert_fails(seal_decode(&seal, sample_filler(SEAL_SIZE_MAX + 1), &err), ALDER_LIMIT, "limit of 16384");

    struct identity publisher = sample_identity(1);
    draft.clock++;
    assert_fails(seal_encode(&unused, &draft, &publisher, &err), ALDER_LIMIT, "2^53");
    draft = draft_of(SEAL_AFTER_MAX + 1, 0);
    assert_fails(seal_encode(&unused, &draft, &publisher, &err), ALDER_LIMIT, "limit of 64");
    draft = draft_of(0, SEAL_EVENTS_MAX + 1);
    assert_fails(seal_encode(&unused, &draft, &publisher, &err), ALDER_LIMIT, "limit of 256");
    assert_int_equal(unused.len, 0);
    buffer_free(&full);
}

static void clocks_follow_the_wall_only_up_to_their_ceiling(void **state)
{
    (void)state;
    const uint64_t top = SEAL_CLOCK_WALL_MAX;
    const struct {
        uint64_t after, wall, next;
    } cases[] = {{0, 0, 1},     {5, 100, 100},        {100, 100, 101},
                 {100, 5, 101}, {5, UINT64_MAX, top}, {top, UINT64_MAX, top + 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(seal_next_clock(cases[i].after, cases[i].wall), cases[i].next);
        assert_true(seal_clock_is_valid(cases[i].next, cases[i].after));
    }
    assert_false(seal_clock_is_valid(100, 100));
    assert_false(seal_clock_is_valid(top + 1, 5));
    assert_false(seal_clock_is_valid(top + 2, top));
}

static void count_and_verify(void *calls, struct signature_check *checks, size_t count)
{
    ++*(int *)calls;
    for (size_t i = 0; i < count; i++)
        checks[i].holds = signature_holds(&checks[i]);
}

static void a_batch_goes_to_the_verifier_at_once_and_answers_each_check(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct signature_batch batch = {0};
    for (size_t i = 0; i < 20; i++) {
        struct buffer encoded = make_seal(draft_of(0, i));
        struct seal seal;
        assert_ok(seal_decode(&seal, buffer_view(&encoded), &err));
        seal.signature[0] ^= i % 3 == 0;
        seal_add_check(&batch, &seal);
        buffer_free(&encoded);
    }
    int calls = 0;
    assert_ok(signature_batch_run(&batch, &(struct verifier){count_and_verify, &calls, NULL}, &err));
    assert_int_equal(calls, 1);
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(batch.checks.items[i].holds, i % 3 != 0);
    signature_batch_free(&batch);
}

static void the_most_requests_or_deletions_fit_beside_the_most_ancestors(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct identity author = sample_identity(2);
    struct seal_draft drafts[] = {draft_of(SEAL_AFTER_MAX, SEAL_REQUESTS_FIT), draft_of(SEAL_AFTER_MAX, 0)};
    SCOPED(buffer_free) struct buffer requests = {0}, deletes = {0};
    for (size_t i = 0; i < SEAL_REQUESTS_FIT; i++)
        seal_write_request(&requests, i, &links[i + 1], &author.id);
    for (size_t i = 0; i < SEAL_DELETES_MAX; i++)
        assert_ok(deletion_encode(&deletes, &drafts[1].topic, &links[i], &author, &err));
    drafts[0].requests = (struct dag_list){SEAL_REQUESTS_FIT, buffer_view(&requests)};
    drafts[1].deletes = (struct dag_list){SEAL_DELETES_MAX, buffer_view(&deletes)};
    for (struct seal_draft *draft = drafts; draft < drafts + COUNT_OF(drafts); draft++) {
        draft->carried = links[0];
        draft->unlinked = true;
        draft->ttl_ms = OBJECT_NUMBER_MAX;
        SCOPED(buffer_free) struct buffer encoded = make_seal(*draft);
        struct seal seal;
        assert_ok(seal_decode(&seal, buffer_view(&encoded), &err));
        assert_int_equal(seal.deletes.count, draft->deletes.count);
        for (size_t i = 0; i < seal.events.count; i++) {
            struct listed_event event = seal_listed_event(&seal, i);
            assert_true(cid_equal(&event.request, &links[i + 1]) && peer_id_equal(&event.author, &author.id));
        }
    }
}

/* The seal lists `listed` events, of which the nth is n letters long; the bundle carries bodies of these sizes. */
static enum alder_status check_bundle(size_t listed, const char *descriptor, const size_t *sizes, size_t count,
                                      struct alder_error *err)
{
    struct buffer seal = make_seal(draft_of(0, listed)), bodies = {0}, packed = {0};
    for (size_t i = 0; i < count; i++)
        dag_write_bytes(&bodies, sample_filler(sizes[i]));
    bundle_write(&packed, buffer_view(&seal), slice_from_text(descriptor),
                 (struct dag_list){count, buffer_view(&bodies)});
    struct bundle bundle;
    enum alder_status status = bundle_decode(&bundle, buffer_view(&packed), err);
    if (status == ALDER_OK) {
        assert_int_equal(bundle_lacks_bodies(&bundle), count < listed);
        status = bundle_check_hashes(&bundle, err);
    }
    buffer_free(&seal);
    buffer_free(&bodies);
    buffer_free(&packed);
    return status;
}

static void a_bundle_holds_all_of_its_events_or_none(void **state)
{
    (void)state;
    struct alder_error err = {0};
    assert_ok(check_bundle(3, "descriptor", (size_t[]){0, 1, 2}, 3, &err));
    assert_ok(check_bundle(3, "", NULL, 0, &err));
    assert_fails(check_bundle(3, "", (size_t[]){0, 1}, 2, &err), ALDER_MALFORMED, "2 events, but its seal lists 3");
    assert_fails(check_bundle(3, "another", NULL, 0, &err), ALDER_MALFORMED, "descriptor bafy");
    assert_fails(check_bundle(3, "", (size_t[]){0, 1, 9}, 3, &err), ALDER_MALFORMED, "does not hash");
    assert_non_null(strstr(err.message, cid_format(&links[2]).text));
}

static void only_a_lone_event_may_pass_a_mebibyte(void **state)
{
    (void)state;
    struct alder_error err = {0};
    /* A bundle within the limits gets as far as its hashes. */
    assert_fails(check_bundle(2, "", (size_t[]){1, SEAL_BODIES_SIZE_MAX - 1}, 2, &err), ALDER_MALFORMED,
                 "does not hash");
    assert_fails(check_bundle(2, "", (size_t[]){1, SEAL_BODIES_SIZE_MAX}, 2, &err), ALDER_LIMIT, "limit of 1048576");
    assert_fails(check_bundle(1, "", (size_t[]){EVENT_SIZE_MAX}, 1, &err), ALDER_MALFORMED, "does not hash");
    assert_fails(check_bundle(1, "", (size_t[]){EVENT_SIZE_MAX + 1}, 1, &err), ALDER_LIMIT, "over the limit");
}

static void one_altered_body_is_found_wherever_it_lies(void **state)
{
    (void)state;
    enum { BODY_SIZE = 200, ENCODED_SIZE = 2 + BODY_SIZE };
    struct buffer bodies = {0}, links = {0};
    for (size_t i = 0; i < SEAL_EVENTS_MAX; i++) {
        struct slice body = {(uint8_t[BODY_SIZE]){(uint8_t)i}, BODY_SIZE};
        struct cid cid = cid_of(body);
        dag_write_bytes(&bodies, body);
        dag_write_link(&links, &cid);
    }
    struct bundle bundle = {.seal.events = {SEAL_EVENTS_MAX, buffer_view(&links)},
                            .bodies = {SEAL_EVENTS_MAX, buffer_view(&bodies)}};
    struct alder_error err;
    for (size_t i = 0; i < SEAL_EVENTS_MAX; i += 15) {
        uint8_t *last_byte = &bodies.data[(i + 1) * ENCODED_SIZE - 1];
        struct cid altered = dag_link_at(bundle.seal.events, i);
        *last_byte = 1;
        assert_int_equal(bundle_check_hashes(&bundle, &err), ALDER_MALFORMED);
        assert_non_null(strstr(err.message, cid_format(&altered).text));
        *last_byte = 0;
        assert_int_equal(bundle_check_hashes(&bundle, &err), ALDER_OK);
    }
    buffer_free(&bodies);
    buffer_free(&links);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_byte_of_a_seal_can_be_changed),
        cmocka_unit_test(a_seal_stops_at_its_limits_on_both_ends),
        cmocka_unit_test(the_most_requests_or_deletions_fit_beside_the_most_ancestors),
        cmocka_unit_test(clocks_follow_the_wall_only_up_to_their_ceiling),
        cmocka_unit_test(one_altered_body_is_found_wherever_it_lies),
        cmocka_unit_test(a_batch_goes_to_the_verifier_at_once_and_answers_each_check),
        cmocka_unit_test(a_bundle_holds_all_of_its_events_or_none),
        cmocka_unit_test(only_a_lone_event_may_pass_a_mebibyte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
