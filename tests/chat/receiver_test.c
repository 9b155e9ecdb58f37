/* What a node does with seals under the reserved names, when their sender ignored the rules. */
#include "chat/live/signal.h"
#include "chat/record.h"
#include "event/headers.h"
#include "node/read/presenter.h"
#include "tests/topic/history/party.h"
#include "topic/rules/privacy.h"

static struct alder_error err;

static const struct peer_id *id_of(enum person person)
{
    return &party_person(person)->id;
}

/* Alice's node, on a topic of that name. She is the owner of those that have one. */
static struct party *open_topic(const char *name, const struct rules_change *rules)
{
    struct party *party = party_new(NOBODY, ALICE, 1);
    history_close(party->history);
    assert_ok(history_open(&party->history, &party->node, rules ? id_of(ALICE) : NULL, name, &err));
    party->topic = party_state(party)->id;
    if (rules)
        assert_ok(history_create(party->history, rules, party->now, &err));
    party_settle(party);
    return party;
}

/* The cause for which a seal with one plain event is refused, or NULL. *invalid counts its undeliverable events. */
static const char *refusal_of(struct party *party, enum person publisher, size_t *invalid)
{
    bool ephemeral = history_descriptor(party->history)->ephemeral;
    struct buffer event = party_forge_event(party, publisher, publisher, NULL, "plain");
    struct slice body = buffer_view(&event);
    struct buffer bundle = party_forge_seal(
        party, (struct forgery){.publisher = publisher, .root = ephemeral, .bodies = &body, .body_count = 1});
    const char *cause = NULL;
    *invalid = 0;
    if (ephemeral && history_check_ephemeral(party->history, buffer_view(&bundle), &err) != ALDER_OK)
        cause = err.message;
    if (!ephemeral) {
        struct admission admission = party_offer(party, (struct parcel){.bundle = buffer_view(&bundle)});
        cause = admission.verdict == ADMIT_NEW ? NULL : party->cause.message;
        *invalid = admission.invalid;
    }
    buffer_free(&event);
    buffer_free(&bundle);
    return cause;
}

static void check_name(const char *name, const struct rules_change *rules, enum person outsider, bool is_private)
{
    struct party *party = open_topic(name, rules);
    size_t invalid;
    const char *cause = refusal_of(party, outsider, &invalid);
    if (!cause || !strstr(cause, "is not allowed to publish"))
        fail_msg("%s: an outsider's seal gave \"%s\"", name, cause ? cause : "no refusal");
    cause = refusal_of(party, ALICE, &invalid);
    bool delivered = !cause && invalid == 0;
    if (delivered == is_private || (cause && !strstr(cause, "events are invalid")))
        fail_msg("%s: a member's plain event gave \"%s\", %zu invalid", name, cause ? cause : "no refusal", invalid);
    party_free(party);
}

static void names_that_hold_users_take_only_their_seals(void **state)
{
    (void)state;
    check_name(name_for_users(NAME_DIRECT, id_of(ALICE), id_of(BOB)).text, NULL, STRANGER, true);
    check_name(name_for_users(NAME_DIRECT_TYPING, id_of(ALICE), id_of(BOB)).text, NULL, STRANGER, true);
    check_name(name_for_users(NAME_INBOX, id_of(ALICE), NULL).text, NULL, BOB, true);
    check_name(name_for_users(NAME_PRESENCE, id_of(ALICE), NULL).text, NULL, BOB, false);
}

static void owned_names_take_only_their_publishers_seals(void **state)
{
    (void)state;
    const struct rules_change members = {.add_publishers = party_only(BOB)};
    check_name("chat.group.crew", &members, STRANGER, true);
    check_name("system.news", &(struct rules_change){0}, BOB, false);
    struct party *group = open_topic("chat.group.crew", &members);
    check_name("typing.crew", &(struct rules_change){.under = history_descriptor(group->history)}, STRANGER, true);
    party_free(group);
}

/* How Alice's reader takes a record that was encrypted for her inbox. */
static enum alder_status read_record(enum person author, const char *payload, const char *conversation)
{
    struct topic_access access = {0};
    assert_ok(descriptor_derive(&access.current, name_for_users(NAME_INBOX, id_of(ALICE), NULL).text, &err));
    struct presenter presenter = {0};
    char *folder = test_make_folder();
    assert_ok(alder_open(&presenter.node, &(struct alder_options)ALDER_OPTIONS(alder_options, .folder = folder), &err));
    assert_ok(keyring_add(&presenter.keyring, party_person(ALICE), &err));
    struct buffer headers = {0}, encrypted = {0};
    struct header header = {slice_from_text("conversation"), slice_from_text(conversation)};
    assert_ok(headers_encode(&headers, &header, conversation[0] != '\0', &err));
    struct replay_item item = {.event = {.topic = access.current->topic,
                                         .author = *id_of(author),
                                         .payload = slice_from_text(payload),
                                         .headers = buffer_view(&headers)}};
    struct random random;
    random_init(&random, (uint8_t[RANDOM_SEED_SIZE]){1});
    assert_ok(privacy_encrypt_for_inbox(&item.event, &encrypted, id_of(ALICE), NULL, 0, &random, &err));
    struct party *party = party_new(NOBODY, ALICE, 1);
    struct history *inbox;
    assert_ok(history_open(&inbox, &party->node, NULL, access.current->name.text, &err));
    enum alder_status status = presenter_decrypt(&presenter, &access, overlay_view(party->node.overlay), &item, &err);
    history_close(inbox);
    party_free(party);
    buffer_free(&headers);
    buffer_free(&encrypted);
    presenter_free(&presenter);
    alder_close(presenter.node);
    test_remove_folder(folder);
    topic_access_free(&access);
    return status;
}

static void an_inbox_shows_only_pointers_from_others(void **state)
{
    (void)state;
    struct topic_text direct =
        topic_format(&(struct peer_id){{0}}, name_for_users(NAME_DIRECT, id_of(ALICE), id_of(BOB)).text);
    assert_ok(read_record(BOB, "", direct.text));
    assert_ok(read_record(ALICE, "a note to herself", ""));
    assert_int_equal(read_record(BOB, "spam", direct.text), ALDER_REJECTED);
    const char *const not_conversations[] = {"", "@open/news", "@open/chat.group.others", "no topic"};
    for (size_t i = 0; i < sizeof not_conversations / sizeof not_conversations[0]; i++)
        assert_int_equal(read_record(BOB, "", not_conversations[i]), ALDER_REJECTED);
}

static void a_signal_lasts_two_minutes_at_most(void **state)
{
    (void)state;
    static const struct {
        const char *asked;
        uint32_t lasts_ms;
    } cases[] = {{"119999", 119999}, {"120000", 120000}, {"120001", 120000}, {"4294967297", 120000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct header headers[] = {{slice_from_text("typing"), slice_from_text("true")},
                                   {slice_from_text("lasts"), slice_from_text(cases[i].asked)}};
        struct buffer encoded = {0};
        struct signal signal;
        assert_ok(headers_encode(&encoded, headers, COUNT_OF(headers), &err));
        assert_true(signal_decode(&signal, SIGNAL_TYPING, buffer_view(&encoded)));
        assert_int_equal(signal.lasts_ms, cases[i].lasts_ms);
        buffer_free(&encoded);
    }
}

static void a_number_in_a_header_has_1_to_19_digits(void **state)
{
    (void)state;
    for (size_t digits = 0; digits <= 20; digits++) {
        struct header header = {slice_from_text("lasts"), {(const uint8_t *)"99999999999999999999", digits}};
        struct buffer encoded = {0};
        uint64_t number;
        assert_ok(headers_encode(&encoded, &header, 1, &err));
        assert_int_equal(record_number(buffer_view(&encoded), "lasts", &number), digits >= 1 && digits <= 19);
        buffer_free(&encoded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_that_hold_users_take_only_their_seals),
        cmocka_unit_test(owned_names_take_only_their_publishers_seals),
        cmocka_unit_test(an_inbox_shows_only_pointers_from_others),
        cmocka_unit_test(a_signal_lasts_two_minutes_at_most),
        cmocka_unit_test(a_number_in_a_header_has_1_to_19_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
