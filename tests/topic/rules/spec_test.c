#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "event/file_tree.h"
#include "event/headers.h"
#include "event/seal.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/descriptor_keys.h"
#include "topic/rules/privacy.h"

/* The text of SPEC.md; the caller frees it. */
static char *read_spec(void)
{
    char path[4200];
    const char *source = getenv("ALDER_SOURCE");
    snprintf(path, sizeof path, "%s/SPEC.md", source ? source : ".");
    struct buffer text = test_read_file(path);
    buffer_append_byte(&text, 0);
    return (char *)text.data;
}

/* The bytes of the block that is fenced as "hex NAME". */
static struct buffer example(const char *name)
{
    char fence[64], *spec = read_spec();
    snprintf(fence, sizeof fence, "```hex %s\n", name);
    char *start = strstr(spec, fence);
    assert_non_null(start);
    start += strlen(fence);
    start[strcspn(start, "`")] = '\0';
    struct buffer bytes = test_from_hex(start);
    free(spec);
    return bytes;
}

static void assert_spec_says(const char *text)
{
    char *spec = read_spec();
    bool found = strstr(spec, text) != NULL;
    free(spec);
    if (!found)
        fail_msg("SPEC.md does not mention %s", text);
}

static struct cid assert_example(const char *name, struct slice made)
{
    struct buffer shown = example(name);
    char hex[2048];
    if (!slice_equal(buffer_view(&shown), made))
        fail_msg("the example %s should be %s", name, sodium_bin2hex(hex, sizeof hex, made.data, made.len));
    buffer_free(&shown);
    return cid_of(made);
}

/* Checks the example and its CID, and empties the buffer. */
static struct cid assert_object(const char *name, struct buffer *made)
{
    struct cid cid = assert_example(name, buffer_view(made));
    assert_spec_says(cid_format(&cid).text);
    buffer_clear(made);
    return cid;
}

static struct cid assert_descriptor(const char *name, const struct descriptor *descriptor)
{
    assert_spec_says(cid_format(&descriptor->cid).text);
    return assert_example(name, descriptor->encoded);
}

static void the_worked_examples_are_what_alder_writes(void **state)
{
    (void)state;
    struct alder_error err = {0};
    const struct identity *owner = cast_identity('A'), *asker = cast_identity('B');
    assert_spec_says(peer_id_format(&owner->id).text);
    assert_spec_says(peer_id_format(&asker->id).text);
    assert_descriptor("open-descriptor", cast_derive("news"));

    struct buffer made = {0}, headers = {0}, request = {0};
    topic_id_write(&made, &owner->id, "news");
    struct seal_draft draft = {.topic = assert_object("topic", &made), .clock = SAMPLE_TIME_US};
    draft.descriptor = assert_descriptor("descriptor", cast_create("news", CHANGE(.anyone_requests = true)));
    assert_ok(seal_encode(&made, &draft, owner, &err));
    struct cid root = assert_object("first-seal", &made), events[2];

    struct event event = sample_event(draft.topic, owner, "hello");
    assert_ok(headers_encode(&headers, &(struct header){slice_from_text("lang"), slice_from_text("en")}, 1, &err));
    event.subject = slice_from_text("a/b");
    event.headers = buffer_view(&headers);
    assert_ok(event_encode(&made, &event, &err));
    events[0] = assert_object("event", &made);

    event = sample_event(draft.topic, asker, "me too");
    assert_ok(request_encode(&request, &event, asker, &err));
    assert_ok(request_publish(&made, buffer_view(&request), &owner->id, &events[0], &err));
    struct cid id = assert_object("request", &request);
    events[1] = assert_object("published-request", &made);

    draft = (struct seal_draft){draft.topic, draft.descriptor, &root, 1, events, 2, .clock = SAMPLE_TIME_US + 1};
    seal_write_request(&request, 1, &id, &asker->id);
    draft.requests = (struct dag_list){1, buffer_view(&request)};
    assert_ok(seal_encode(&made, &draft, owner, &err));
    assert_object("second-seal", &made);
    assert_ok(deletion_encode(&made, &draft.topic, &id, asker, &err));
    assert_object("deletion", &made);
    buffer_free(&made);
    buffer_free(&headers);
    buffer_free(&request);
}

static void the_private_example_is_what_alder_writes(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *direct = cast_derive(name_for_users(NAME_DIRECT, cast_id('A'), cast_id('B')).text);
    struct key_set keys = {0};
    assert_ok(descriptor_open_keys(&keys, direct, cast_identity('B'), &err));
    struct cipher_key key = keys.items[0];
    assert_example("direct-key", (struct slice){key.secret, sizeof key.secret});

    struct random random;
    random_init_number(&random, 1);
    struct buffer storage = {0}, made = {0};
    struct event event = sample_event(direct->topic, cast_identity('A'), "hello");
    assert_ok(privacy_encrypt(&event, &storage, &key, &random, &err));
    assert_ok(event_encode(&made, &event, &err));
    assert_object("private-event", &made);
    key_set_free(&keys);
    buffer_free(&storage);
    buffer_free(&made);
}

static void the_worked_file_is_what_alder_makes(void **state)
{
    (void)state;
    static uint8_t leaf[FILE_BLOCK_SIZE_MAX];
    uint8_t key[FILE_KEY_SIZE];
    memset(key, 3, sizeof key);
    const size_t lens[] = {FILE_LEAF_SIZE, 5};
    struct cid leaves[COUNT_OF(lens)];
    for (uint32_t i = 0; i < COUNT_OF(lens); i++) {
        memset(leaf, 'a', lens[i]);
        file_leaf_encrypt(leaf, (struct slice){leaf, lens[i]}, i, key);
        leaves[i] = cid_of((struct slice){leaf, lens[i] + FILE_LEAF_TAG_SIZE});
    }
    assert_example("file-leaf", (struct slice){leaf, lens[1] + FILE_LEAF_TAG_SIZE});

    SCOPED(buffer_free) struct buffer made = {0}, shown = example("event");
    struct file_description file = {.size = lens[0] + lens[1],
                                    .name = slice_from_text("a.txt"),
                                    .type = slice_from_text("text/plain"),
                                    .key = {key, sizeof key}};
    memset(file.salt, 4, sizeof file.salt);
    file_inner_write(&made, 1, file.size, leaves, COUNT_OF(leaves));
    file.root = assert_object("file-root", &made);
    file_description_write(&made, &file);
    assert_example("file", buffer_view(&made));
    struct event event;
    assert_int_equal(event_decode(&event, buffer_view(&shown), NULL), ALDER_OK);
    assert_example("file-id", (struct slice){file_ref_make(&file, &event.topic, &event.author).id.bytes, FILE_ID_SIZE});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worked_examples_are_what_alder_writes),
        cmocka_unit_test(the_private_example_is_what_alder_writes),
        cmocka_unit_test(the_worked_file_is_what_alder_makes),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
