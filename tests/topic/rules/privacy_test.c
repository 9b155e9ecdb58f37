#include "event/file.h"
#include "event/headers.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"
#include "tests/topic/rules/cast.h"
#include "topic/rules/descriptor_keys.h"
#include "topic/rules/grant.h"
#include "topic/rules/privacy.h"

static struct alder_error err;

static struct random *randomness(void)
{
    return cast_signing()->random;
}

static struct cipher_key new_key(void)
{
    struct cipher_key key;
    cipher_key_generate(&key, randomness());
    return key;
}

/* An event that says "secret" in its payload and subject. */
static struct event secret_event(void)
{
    struct event event = sample_event(sample_cid("topic"), cast_identity('A'), "secret");
    event.subject = slice_from_text("secret/subject");
    return event;
}

static void a_stranger_writes_to_an_inbox_that_only_its_user_and_the_named_devices_read(void **state)
{
    (void)state;
    struct identity phone = sample_device(cast_identity('B'), 1), tablet = sample_device(cast_identity('B'), 2);
    SCOPED(buffer_free) struct buffer storage = {0}, encoded = {0}, plain = {0};
    struct event event = secret_event();
    assert_ok(privacy_encrypt_for_inbox(&event, &storage, cast_id('B'), identity_key(&phone), 1, randomness(), &err));
    assert_ok(event_encode(&encoded, &event, &err));
    assert_null(memmem(encoded.data, encoded.len, "secret", 6));
    const struct identity *readers[] = {cast_identity('B'), &phone, &tablet, cast_identity('A')};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        struct cipher_key key;
        assert_ok(event_decode(&event, buffer_view(&encoded), &err));
        assert_int_equal(privacy_unwrap_inbox_key(&key, &event, readers[i]), i < 2);
        if (i < 2) {
            assert_ok(privacy_decrypt_in_inbox(&event, &plain, &key, &err));
            assert_slice_is(event.subject, "secret/subject");
        }
    }
}

static void only_the_roots_of_its_two_users_have_a_direct_conversations_old_key(void **state)
{
    (void)state;
    struct descriptor *direct = cast_derive(name_for_users(NAME_DIRECT, cast_id('B'), cast_id('C')).text);
    struct identity phone = sample_device(cast_identity('B'), 1);
    const struct identity *readers[] = {cast_identity('A'), &phone, cast_identity('B'), cast_identity('C')};
    SCOPED(key_set_free) struct key_set keys = {0};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_ok(descriptor_open_keys(&keys, direct, readers[i], &err));
        assert_int_equal(keys.count, i >= 2);
    }
}

static void encrypted_content_cannot_be_altered_or_moved(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer storage = {0}, plain = {0};
    struct event event = secret_event();
    assert_ok(privacy_encrypt(&event, &storage, &key, randomness(), &err));
    uint8_t *const targets[] = {event.topic.bytes, event.author.bytes, event.nonce, storage.data,
                                storage.data + event.payload.len - 1};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        *targets[i] ^= 1;
        assert_int_equal(privacy_decrypt(&event, &plain, &key, &err), ALDER_MALFORMED);
        *targets[i] ^= 1;
    }
    struct event cut = event;
    cut.payload.len = 10;
    assert_fails(privacy_decrypt(&cut, &plain, &key, &err), ALDER_MALFORMED, "too short");
    assert_fails(privacy_decrypt_in_inbox(&cut, &plain, &key, &err), ALDER_MALFORMED, "too short");
    assert_ok(privacy_decrypt(&event, &plain, &key, &err));
}

static void a_private_topic_has_the_limits_of_a_public_one(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer headers = {0}, encoded = {0}, storage = {0};
    assert_ok(headers_encode(&headers, &(struct header){slice_from_text("key"), sample_filler(HEADERS_SIZE_MAX - 8)}, 1,
                             &err));
    struct event event = secret_event(), read;
    event.headers = buffer_view(&headers);
    event.subject = sample_filler(SUBJECT_SIZE_MAX);
    event.payload = sample_filler(PAYLOAD_SIZE_MAX + 1);
    assert_fails(privacy_encrypt(&event, &storage, &key, randomness(), &err), ALDER_LIMIT, "payload");
    event.payload.len--;
    read = event;
    assert_ok(privacy_encrypt(&read, &storage, &key, randomness(), &err));
    assert_ok(event_encode(&encoded, &read, &err));
    assert_ok(event_decode(&read, buffer_view(&encoded), &err));
    assert_ok(privacy_decrypt(&read, &storage, &key, &err));
    assert_true(slice_equal(read.payload, event.payload) && slice_equal(read.headers, event.headers));
}

/* ---- Grants ---- */

/* By A, to B and C. The grant borrows from storage. */
static struct grant make_grant(struct buffer *storage, struct grant_draft draft)
{
    const struct peer_id recipients[] = {*cast_id('B'), *cast_id('C'), *cast_id('B'), {{1}}};
    SCOPED(buffer_free) struct buffer fields = {0};
    struct topic_record record;
    struct grant grant;
    draft.topic = sample_cid("topic");
    draft.signer = cast_identity('A');
    draft.recipients = recipients;
    draft.recipient_count = COUNT_OF(recipients);
    assert_ok(grant_write(&fields, &draft, randomness(), &err));
    assert_ok(topic_record_encode(storage, RECORD_GRANT, &draft.topic, buffer_view(&fields), draft.signer, &err));
    assert_ok(topic_record_decode(&record, buffer_view(storage), &err));
    assert_true(grant_decode(&grant, &record));
    return grant;
}

static size_t count_opened(const struct grant *grant, char reader, const struct cipher_key *under)
{
    SCOPED(key_set_free) struct key_set keys = {0};
    assert_ok(end_is_ok(under ? grant_open_under(&keys, grant, under, &err)
                              : grant_open_box(&keys, grant, cast_identity(reader), &err)));
    return keys.count;
}

static void a_grant_opens_for_its_recipients_and_under_its_key(void **state)
{
    (void)state;
    struct cipher_key keys[] = {new_key(), new_key(), new_key()}, under = new_key();
    for (size_t count = 1; count <= COUNT_OF(keys); count += 2) {
        SCOPED(buffer_free) struct buffer storage = {0};
        struct grant grant = make_grant(&storage, (struct grant_draft){.keys = keys, count, .under = &under});
        assert_null(memmem(storage.data, storage.len, keys[0].secret, CIPHER_SECRET_SIZE));
        assert_int_equal(grant_box_count(&grant), 3);
        assert_int_equal(count_opened(&grant, 'B', NULL), count);
        assert_int_equal(count_opened(&grant, 'C', NULL), count);
        assert_int_equal(count_opened(&grant, 'D', NULL), 0);
        assert_int_equal(count_opened(&grant, 0, &under), count);
        assert_int_equal(count_opened(&grant, 0, &keys[0]), 0);
    }
}

static void a_box_opens_in_no_other_grant(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer storage = {0};
    struct grant grant = make_grant(&storage, (struct grant_draft){.keys = &key, 1, {{7}}, .under = &key});
    uint8_t *boxes = storage.data + (grant.to.boxes.data - storage.data);
    uint8_t *const targets[] = {grant.topic.bytes, grant.signer.bytes, grant.epoch.bytes, boxes + 7, boxes + 56 + 7};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        *targets[i] ^= 1;
        assert_int_equal(count_opened(&grant, 'B', NULL) + count_opened(&grant, 'C', NULL), 0);
        assert_int_equal(count_opened(&grant, 0, &key), i > 0);
        *targets[i] ^= 1;
    }
}

static void a_key_that_is_not_the_one_named_is_ignored(void **state)
{
    (void)state;
    struct cipher_key keys[] = {new_key(), new_key()};
    keys[0].secret[0] ^= 1;
    for (size_t count = 1; count <= COUNT_OF(keys); count++) {
        SCOPED(buffer_free) struct buffer storage = {0};
        struct grant grant = make_grant(&storage, (struct grant_draft){.keys = keys, .key_count = count});
        assert_int_equal(count_opened(&grant, 'B', NULL), count - 1);
    }
}

static void a_grant_of_a_later_form_is_ignored(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer storage = {0};
    struct grant grant = make_grant(&storage, (struct grant_draft){.keys = &key, .key_count = 1});
    struct topic_record record;
    storage.data[dag_map_get(buffer_view(&storage), "form").data - storage.data] = 2;
    assert_ok(topic_record_decode(&record, buffer_view(&storage), &err));
    assert_false(grant_decode(&grant, &record));
}

static const uint8_t file_key[FILE_KEY_SIZE] = "secret key of the file";

static struct file_description secret_file(void)
{
    return (struct file_description){
        sample_cid("root"),         5, {1}, slice_from_text("secret.txt"), slice_from_text("text/secret"),
        {file_key, sizeof file_key}};
}

static struct slice describe(struct buffer *out, struct file_description file)
{
    buffer_clear(out);
    file_description_write(out, &file);
    return buffer_view(out);
}

static void only_readers_learn_a_files_name_type_and_key_and_all_agree_on_its_id(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer described = {0}, storage = {0}, encoded = {0}, plain = {0};
    struct event event = secret_event();
    struct file_ref sent, kept, read;
    event.file = describe(&described, secret_file());
    assert_true(file_ref_of_event(&sent, &event));
    assert_ok(privacy_encrypt(&event, &storage, &key, randomness(), &err));
    assert_ok(event_encode(&encoded, &event, &err));
    assert_null(memmem(encoded.data, encoded.len, "secret", 6));
    assert_ok(event_decode(&event, buffer_view(&encoded), &err));
    assert_true(file_ref_of_event(&kept, &event));
    assert_ok(privacy_decrypt(&event, &plain, &key, &err));
    assert_true(file_ref_of_event(&read, &event));
    assert_true(slice_equal(event.file, buffer_view(&described)));
    assert_true(kept.encrypted && file_id_equal(&sent.id, &kept.id) && file_id_equal(&sent.id, &read.id));
}

static void a_private_event_takes_no_plain_file_and_shows_none_that_keepers_do_not_see(void **state)
{
    (void)state;
    struct cipher_key key = new_key();
    SCOPED(buffer_free) struct buffer described = {0}, storage = {0}, plain = {0};
    struct file_description keyless = secret_file(), other = secret_file();
    keyless.key = (struct slice){0};
    other.salt[0]++;
    struct event event = secret_event();
    event.file = describe(&described, keyless);
    assert_fails(privacy_encrypt(&event, &storage, &key, randomness(), &err), ALDER_REJECTED, "unencrypted");

    event.file = describe(&described, secret_file());
    assert_ok(privacy_encrypt(&event, &storage, &key, randomness(), &err));
    const struct slice outside[] = {{0}, describe(&described, other)};
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        struct event changed = event;
        changed.file = outside[i];
        assert_ok(privacy_decrypt(&changed, &plain, &key, &err));
        assert_int_equal(changed.file.len, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stranger_writes_to_an_inbox_that_only_its_user_and_the_named_devices_read),
        cmocka_unit_test(only_the_roots_of_its_two_users_have_a_direct_conversations_old_key),
        cmocka_unit_test(encrypted_content_cannot_be_altered_or_moved),
        cmocka_unit_test(a_private_topic_has_the_limits_of_a_public_one),
        cmocka_unit_test(only_readers_learn_a_files_name_type_and_key_and_all_agree_on_its_id),
        cmocka_unit_test(a_private_event_takes_no_plain_file_and_shows_none_that_keepers_do_not_see),
        cmocka_unit_test(a_grant_opens_for_its_recipients_and_under_its_key),
        cmocka_unit_test(a_box_opens_in_no_other_grant),
        cmocka_unit_test(a_key_that_is_not_the_one_named_is_ignored),
        cmocka_unit_test(a_grant_of_a_later_form_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, cast_clear);
}
