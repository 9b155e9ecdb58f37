/* Which drafts with a file a history takes, and which events' files a reader is shown. */
#include "node/read/presenter.h"
#include "tests/topic/history/party.h"

static struct alder_error err;
static struct buffer described;

/* As each try is: with a salt of its own, and if it is encrypted, a root of its own. */
static struct publication new_try(struct party *party, const char *name, const char *text, bool encrypts)
{
    static const uint8_t key[FILE_KEY_SIZE] = {1};
    struct cid digest = cid_of(slice_from_text(text));
    struct file_description file = {digest, 5, .name = slice_from_text(name), .key = {key, encrypts ? sizeof key : 0}};
    random_fill(&party->random, file.salt, sizeof file.salt);
    if (encrypts)
        random_fill(&party->random, &file.root, sizeof file.root);
    buffer_clear(&described);
    file_description_write(&described, &file);
    return (struct publication){{.file = buffer_view(&described), .file_digest = digest}, .key = slice_from_text("id")};
}

static enum alder_status publish(struct party *party, struct publication publication, struct cid *cid)
{
    enum alder_status status = party_try_publish(party, OWNER, &publication, 1, 0, &err);
    *cid = publication.cid;
    return status;
}

static void a_retry_is_known_by_the_files_text_and_name(void **state)
{
    (void)state;
    struct party *party = party_create((struct rules_change){.add_readers = party_only(ALICE)});
    struct cid first, again;
    assert_fails(publish(party, new_try(party, "a", "hello", false), &first), ALDER_REJECTED, "unencrypted");
    assert_ok(publish(party, new_try(party, "a", "hello", true), &first));
    assert_ok(publish(party, new_try(party, "a", "hello", true), &again));
    assert_true(cid_equal(&first, &again));
    assert_fails(publish(party, new_try(party, "a", "other", true), &again), ALDER_CONFLICT, "other content");
    assert_fails(publish(party, new_try(party, "b", "hello", true), &again), ALDER_CONFLICT, "other content");
    assert_fails(publish(party, (struct publication){.key = slice_from_text("id")}, &again), ALDER_CONFLICT,
                 "other content");
    assert_fails(publish(party, (struct publication){.draft.file = slice_from_text("\x01")}, &again), ALDER_INVALID,
                 "malformed");
    party_free(party);
    buffer_free(&described);
}

static void an_ephemeral_topic_neither_takes_a_file_nor_shows_one(void **state)
{
    (void)state;
    struct party *party = party_create((struct rules_change){.ephemeral = true});
    struct publication publication = new_try(party, "a", "hello", false);
    SCOPED(buffer_free) struct buffer bundle = {0};
    assert_fails(history_publish_ephemeral(party->history, party_person(OWNER), &publication, 1, party->now,
                                           &(size_t){0}, &bundle, &err),
                 ALDER_REJECTED, "takes no files");

    struct topic_access access = {.current = &(struct descriptor){.ephemeral = true}};
    struct replay_item item = {.event.file = publication.draft.file};
    assert_ok(presenter_decrypt(&(struct presenter){0}, &access, NULL, &item, &err));
    assert_int_equal(item.event.file.len, 0);
    party_free(party);
    buffer_free(&described);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_retry_is_known_by_the_files_text_and_name),
        cmocka_unit_test(an_ephemeral_topic_neither_takes_a_file_nor_shows_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
