#include "event/headers.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/privacy.h"

/* One person's node, with nothing remembered. */
struct device {
    struct keyring keyring;
    struct topic_keys keys;
    struct buffer storage;
};

static struct device device_of(char letter)
{
    struct device device = {0};
    assert_int_equal(keyring_add(&device.keyring, cast_identity(letter), NULL), ALDER_OK);
    return device;
}

static void device_free(struct device *device)
{
    keyring_free(&device->keyring);
    topic_keys_free(&device->keys);
    buffer_free(&device->storage);
}

static enum alder_status encrypt_and_encode(struct buffer *out, struct event event, char author,
                                            const struct descriptor *descriptor, struct alder_error *err)
{
    struct device device = device_of(author);
    enum alder_status status = privacy_encrypt(&event, &device.storage, &device.keys, descriptor, &device.keyring,
                                               cast_signing()->random, err);
    if (status == ALDER_OK)
        status = event_encode(out, &event, err);
    device_free(&device);
    return status;
}

/* An event that says "secret" in its payload and subject. */
struct message {
    uint8_t bytes[512];
    size_t len;
};

static struct message write_as(char author, const struct descriptor *descriptor)
{
    struct alder_error err = {0};
    struct event event = sample_event(descriptor->topic, cast_identity(author), "secret");
    event.subject = slice_from_text("secret/subject");
    struct buffer encoded = {0};
    assert_ok(encrypt_and_encode(&encoded, event, author, descriptor, &err));
    assert_null(memmem(encoded.data, encoded.len, "secret", 6));
    struct message message = {.len = encoded.len};
    assert_true(encoded.len <= sizeof message.bytes);
    memcpy(message.bytes, encoded.data, encoded.len);
    buffer_free(&encoded);
    return message;
}

/* The letters of those who can read the message, given these descriptors in turn. */
static const char *readers_given(struct message message, struct descriptor *const *descriptors, size_t count)
{
    static char letters[5];
    memset(letters, 0, sizeof letters);
    for (const char *who = "ABCD"; *who; who++) {
        struct device device = device_of(*who);
        struct event event;
        assert_int_equal(event_decode(&event, (struct slice){message.bytes, message.len}, NULL), ALDER_OK);
        enum alder_status status = ALDER_REJECTED;
        for (size_t i = 0; i < count && status == ALDER_REJECTED; i++)
            status = privacy_decrypt(&event, &device.storage, &device.keys, descriptors[i], &device.keyring, NULL);
        if (status == ALDER_OK) {
            assert_slice_is(event.payload, "secret");
            assert_slice_is(event.subject, "secret/subject");
            letters[strlen(letters)] = *who;
        } else {
            assert_int_equal(status, ALDER_REJECTED);
        }
        device_free(&device);
    }
    return letters;
}

#define READERS(message, ...)                                                                                          \
    readers_given(message, (struct descriptor *[]){__VA_ARGS__}, COUNT_OF(((struct descriptor *[]){__VA_ARGS__})))

static void a_newcomer_reads_the_history_and_a_removed_reader_nothing_new(void **state)
{
    (void)state;
    struct descriptor *first = cast_create("news", CHANGE(.add_publishers = cast_peers("BC"), .make_private = true));
    struct descriptor *second = cast_update(first, CHANGE(.remove = cast_peers("B")));
    struct descriptor *third = cast_update(second, CHANGE(.remove = cast_peers("C")));
    struct descriptor *fourth = cast_update(third, CHANGE(.add_readers = cast_peers("D")));
    assert_true(slice_equal(third->readers.key_id, fourth->readers.key_id));
    assert_null(cast_update(fourth, CHANGE(.add_readers = cast_peers("D"))));
    assert_string_equal(READERS(write_as('B', first), first), "ABC");
    assert_string_equal(READERS(write_as('B', first), fourth), "AD");
    assert_string_equal(READERS(write_as('C', second), fourth, third, second, first), "ACD");
    assert_string_equal(READERS(write_as('A', fourth), first, second, third, fourth), "AD");

    struct alder_error err = {0};
    struct buffer unused = {0};
    assert_fails(encrypt_and_encode(&unused, sample_event(first->topic, cast_identity('B'), ""), 'B', fourth, &err),
                 ALDER_REJECTED, "is private");
}

static void after_a_merge_nobody_removed_on_either_side_holds_the_key(void **state)
{
    (void)state;
    struct descriptor *base = cast_create("news", CHANGE(.add_readers = cast_peers("BC")));
    struct descriptor *without_b = cast_update(base, CHANGE(.remove = cast_peers("B")));
    struct descriptor *without_c = cast_update(base, CHANGE(.remove = cast_peers("C")));
    struct descriptor *with_d = cast_update(base, CHANGE(.add_readers = cast_peers("D")));
    const struct {
        struct descriptor *sides[2];
        const char *readers;
    } cases[] = {
        {{without_b, without_c}, "A"},
        {{without_b, with_d}, "ACD"},
        /* D came and went on one side, and knows the key that the other side still uses. */
        {{cast_update(with_d, CHANGE(.remove = cast_peers("D"))), cast_update(base, CHANGE(.anyone_requests = true))},
         "ABC"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct descriptor *winner = cases[i / 2].sides[i % 2], *loser = cases[i / 2].sides[1 - i % 2];
        struct descriptor *merged = cast_merge(base, winner, loser);
        assert_string_equal(READERS(write_as('A', merged), base, i < 2 ? base : with_d, winner, loser, merged),
                            cases[i / 2].readers);
        assert_string_equal(READERS(write_as('A', winner), merged), cases[i / 2].readers);
        assert_string_equal(READERS(write_as('A', loser), merged), cases[i / 2].readers);
    }
}

static void a_subtopic_follows_its_parents_readers_and_key(void **state)
{
    (void)state;
    struct descriptor *group =
        cast_create("chat.group.eng", CHANGE(.add_publishers = cast_peers("B"), .add_readers = cast_peers("C")));
    struct descriptor *typing = cast_create("typing.eng", CHANGE(.under = group));
    struct descriptor *notes = cast_create("notes", CHANGE(.under = group, .add_publishers = cast_peers("B")));
    assert_true(typing->ephemeral && slice_equal(typing->readers.key_id, group->readers.key_id));
    assert_string_equal(cast_rights(typing), "ABC//ABC");
    assert_false(descriptor_lags(notes, group));

    struct descriptor *smaller = cast_update(group, CHANGE(.remove = cast_peers("B"), .add_readers = cast_peers("D")));
    assert_true(descriptor_lags(notes, smaller));
    struct descriptor *followed = cast_update(notes, CHANGE(.under = smaller));
    assert_false(descriptor_lags(followed, smaller));
    assert_string_equal(cast_rights(followed), "A//ACD");
    assert_string_equal(READERS(write_as('A', followed), notes, followed), "ACD");
    assert_string_equal(READERS(write_as('B', notes), followed), "ACD");
}

static void only_its_two_users_read_a_direct_conversation(void **state)
{
    (void)state;
    struct descriptor *direct = cast_derive(name_for_users(NAME_DIRECT, cast_id('B'), cast_id('C')).text);
    struct descriptor *typing = cast_derive(name_for_users(NAME_DIRECT_TYPING, cast_id('B'), cast_id('C')).text);
    struct descriptor *notes = cast_derive(name_for_users(NAME_DIRECT, cast_id('B'), cast_id('B')).text);
    assert_string_equal(READERS(write_as('B', direct), direct), "BC");
    assert_string_equal(READERS(write_as('C', typing), typing), "BC");
    assert_string_equal(READERS(write_as('C', typing), direct), "BC");
    assert_string_equal(READERS(write_as('B', notes), direct, notes), "B");
}

static void a_stranger_writes_to_an_inbox_that_only_its_user_reads(void **state)
{
    (void)state;
    struct descriptor *inbox = cast_derive(name_for_users(NAME_INBOX, cast_id('B'), NULL).text);
    assert_string_equal(READERS(write_as('D', inbox), inbox), "B");
}

static void encrypted_content_cannot_be_altered_or_moved(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *descriptors[] = {cast_create("news", CHANGE(.make_private = true)),
                                        cast_derive(name_for_users(NAME_INBOX, cast_id('A'), NULL).text)};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        struct message message = write_as('A', descriptors[i]);
        struct device device = device_of('A');
        struct event event;
        assert_ok(event_decode(&event, (struct slice){message.bytes, message.len}, &err));
        uint8_t *payload = message.bytes + (event.payload.data - message.bytes);
        uint8_t *const targets[] = {event.topic.bytes, event.author.bytes, event.nonce, payload,
                                    payload + event.payload.len - 1};
        for (size_t j = 0; j < COUNT_OF(targets); j++) {
            *targets[j] ^= 1;
            assert_int_equal(
                privacy_decrypt(&event, &device.storage, &device.keys, descriptors[i], &device.keyring, &err),
                ALDER_MALFORMED);
            *targets[j] ^= 1;
        }
        struct event cut = event;
        cut.payload.len = 10;
        assert_fails(privacy_decrypt(&cut, &device.storage, &device.keys, descriptors[i], &device.keyring, &err),
                     ALDER_MALFORMED, "too short");
        assert_ok(privacy_decrypt(&event, &device.storage, &device.keys, descriptors[i], &device.keyring, &err));
        device_free(&device);
    }
}

static void a_private_topic_has_the_limits_of_a_public_one(void **state)
{
    (void)state;
    struct alder_error err = {0};
    struct descriptor *descriptor = cast_create("news", CHANGE(.make_private = true));
    struct buffer headers = {0}, encoded = {0};
    assert_ok(headers_encode(&headers, &(struct header){slice_from_text("key"), sample_filler(HEADERS_SIZE_MAX - 8)}, 1,
                             &err));
    struct event event = sample_event(descriptor->topic, cast_identity('A'), ""), read;
    event.headers = buffer_view(&headers);
    event.subject = sample_filler(SUBJECT_SIZE_MAX);
    event.payload = sample_filler(PAYLOAD_SIZE_MAX + 1);
    assert_fails(encrypt_and_encode(&encoded, event, 'A', descriptor, &err), ALDER_LIMIT, "payload");
    event.payload.len--;
    assert_ok(encrypt_and_encode(&encoded, event, 'A', descriptor, &err));

    struct device device = device_of('A');
    assert_ok(event_decode(&read, buffer_view(&encoded), &err));
    assert_ok(privacy_decrypt(&read, &device.storage, &device.keys, descriptor, &device.keyring, &err));
    assert_true(slice_equal(read.payload, event.payload) && slice_equal(read.headers, event.headers));
    device_free(&device);
    buffer_free(&headers);
    buffer_free(&encoded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_newcomer_reads_the_history_and_a_removed_reader_nothing_new),
        cmocka_unit_test(after_a_merge_nobody_removed_on_either_side_holds_the_key),
        cmocka_unit_test(a_subtopic_follows_its_parents_readers_and_key),
        cmocka_unit_test(only_its_two_users_read_a_direct_conversation),
        cmocka_unit_test(a_stranger_writes_to_an_inbox_that_only_its_user_reads),
        cmocka_unit_test(encrypted_content_cannot_be_altered_or_moved),
        cmocka_unit_test(a_private_topic_has_the_limits_of_a_public_one),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
