/* Who can read what in a private topic. Every party is handed all seals and records, as by a leaking neighbour, so
 * only the keys keep anyone out. */
#include "event/schema.h"
#include "tests/topic/history/party.h"
#include "topic/history/graph/facts.h"
#include "topic/history/tables/grants.h"
#include "topic/history/write/keys/epoch_key.h"
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/records.h"

static struct alder_error err;
static struct party *parties[16];
static size_t party_count;

static struct party *keep(struct party *party)
{
    assert_true(party_count < COUNT_OF(parties));
    return parties[party_count++] = party;
}

static int free_parties(void **state)
{
    (void)state;
    while (party_count > 0)
        party_free(parties[--party_count]);
    return 0;
}

static struct party *in_touch(struct party *party)
{
    history_set_in_touch(party->history, true);
    party_settle(party);
    return party;
}

/* The owner's, in touch, with Alice and Bob as readers who publish. */
static struct party *create(bool joined)
{
    const struct peer_id readers[] = {party_person(ALICE)->id, party_person(BOB)->id};
    struct rules_change rules = {.add_readers = {readers, 2}, .anyone_publishes = true, .set_history = true};
    rules.hides_history = joined;
    return in_touch(keep(party_create(rules)));
}

static struct party *join(struct party *from, enum person self)
{
    return keep(party_join(from, self));
}

static void add(struct party *owner, enum person reader)
{
    party_update(owner, (struct rules_change){.add_readers = party_only(reader)});
}

static void expel(struct party *owner, enum person reader)
{
    party_update(owner, (struct rules_change){.remove = party_only(reader)});
}

static void certify(struct party *party, enum person device)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    topic_record_write_certificate(&encoded, &party_person(device)->id, &party_person(device)->certificate);
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    assert_ok(history_add_record(party->history, &record, RECORD_OF_OTHERS, &err));
    party_settle(party);
}

/* What that person's key opens among the events that a replay gives. Valid until the next call. */
static const char *read_as(enum person reader, struct party *party, struct replay *replay)
{
    static char text[1024];
    SCOPED(keyring_free) struct keyring keyring = {0};
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    SCOPED(buffer_free) struct buffer plain = {0};
    struct history_view view = party_view(party);
    size_t len = 0;
    assert_ok(keyring_add(&keyring, party_person(reader), &err));
    for (struct replay_item item; replay_next(replay, party->now.steady_ms, &item, &err) == ALDER_OK;) {
        if (item.kind != REPLAY_EVENT || topic_keys_decrypt(&(struct key_holder){&keys, &view, &keyring}, NULL,
                                                            &item.event, &plain, NULL) != ALDER_OK)
            continue;
        assert_true(len + item.event.payload.len < sizeof text);
        memcpy(text + len, item.event.payload.data, item.event.payload.len);
        len += item.event.payload.len;
    }
    text[len] = 0;
    return text;
}

/* The same for all that the party holds. */
static const char *opens(enum person reader, struct party *party)
{
    struct replay *replay = party_follow(party, (struct replay_options){0});
    const char *text = read_as(reader, party, replay);
    replay_close(replay);
    return text;
}

static void pass(struct party *party, uint64_t ms)
{
    party_settle(party);
    party->now.steady_ms += ms;
    party_settle(party);
}

static size_t count_records(struct party *party, enum topic_record_kind kind)
{
    struct history_view view = party_view(party);
    size_t count = 0;
    for (struct held_record held = {0}; records_next_of(&view, kind, NULL, &held, &err) == ALDER_OK;)
        count++;
    return count;
}

static struct key_epoch epoch_of(struct party *party)
{
    struct epoch_facts facts;
    assert_ok(recipients_epoch(party->history, &facts, &err));
    return facts.epoch;
}

static struct cipher_key key_of_epoch(struct party *party)
{
    struct key_epoch epoch = epoch_of(party);
    struct cipher_key key;
    assert_ok(epoch_key_find(party->history, &epoch, NULL, &key, &err));
    return key;
}

/* A grant made by hand, to the owner, Alice, Bob and the stranger, as far as `count` goes. */
static void forge_grant(struct party *party, enum person signer, struct grant_draft draft, size_t count)
{
    struct peer_id recipients[PERSON_COUNT];
    for (enum person each = 0; each < PERSON_COUNT; each++)
        recipients[each] = party_person(each)->id;
    SCOPED(buffer_free) struct buffer fields = {0};
    draft.topic = party->topic;
    draft.signer = party_person(signer);
    draft.key_count = 1;
    draft.recipients = draft.recipients ? draft.recipients : recipients;
    draft.recipient_count = count;
    assert_ok(grant_write(&fields, &draft, &party->random, &err));
    assert_ok(history_write_record(party->history, RECORD_GRANT, buffer_view(&fields), draft.signer, NULL, &err));
    party_commit(party);
}

static void forge_wish(struct party *party, enum person signer, const struct cipher_key *key)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    dag_write_map(&fields, 3);
    dag_write_text(&fields, slice_from_text("keys"));
    dag_write_array(&fields, 1);
    dag_write_bytes(&fields, (struct slice){key->id, KEY_ID_SIZE});
    dag_write_text(&fields, slice_from_text("nonce"));
    dag_write_bytes(&fields, slice_from_text("twelve bytes"));
    dag_write_text(&fields, slice_from_text("spoilt"));
    dag_write_bool(&fields, true);
    assert_ok(
        history_write_record(party->history, RECORD_WISH, buffer_view(&fields), party_person(signer), NULL, &err));
    pass(party, 60000);
}

/* ---- Removing and adding ---- */

static void under_all_a_newcomer_reads_everything_and_a_removed_reader_nothing_new(void **state)
{
    (void)state;
    struct party *owner = create(false);
    party_say(owner, OWNER, "a");
    expel(owner, BOB);
    party_say(owner, OWNER, "b");
    history_set_in_touch(owner->history, false);
    party_say(owner, OWNER, "c");
    add(owner, STRANGER);
    assert_string_equal(opens(STRANGER, owner), "abc");
    party_say(owner, OWNER, "d");
    assert_string_equal(opens(STRANGER, owner), "abc");
    assert_string_equal(opens(BOB, in_touch(owner)), "a");
    add(owner, BOB);
    assert_string_equal(opens(BOB, owner), "abcd");

    size_t grants = count_records(owner, RECORD_GRANT);
    struct party *newcomer = in_touch(join(owner, STRANGER));
    party_say(newcomer, STRANGER, "e");
    assert_int_equal(count_records(newcomer, RECORD_GRANT), grants);
    assert_string_equal(opens(ALICE, newcomer), "abcde");
}

static void under_joined_a_reader_gets_only_what_was_said_while_it_was_one(void **state)
{
    (void)state;
    struct party *owner = create(true);
    party_say(owner, OWNER, "a");
    add(owner, STRANGER);
    party_say(owner, OWNER, "b");
    expel(owner, BOB);
    party_say(owner, OWNER, "c");
    add(owner, BOB);
    party_say(owner, OWNER, "d");
    struct party *newcomer = in_touch(join(owner, STRANGER));
    pass(newcomer, 60000);
    assert_int_equal(count_records(newcomer, RECORD_WISH), 0);
    assert_string_equal(opens(ALICE, owner), "abcd");
    assert_string_equal(opens(BOB, owner), "abd");
    assert_string_equal(opens(STRANGER, owner), "bcd");
}

/* ---- Fresh keys ---- */

static void what_is_written_out_of_touch_goes_to_the_readers_that_are_known_later(void **state)
{
    (void)state;
    for (int joined = 0; joined <= 1; joined++) {
        struct party *owner = create(joined), *alice = join(owner, ALICE);
        expel(owner, BOB);
        add(owner, STRANGER);
        party_say(alice, ALICE, "a");
        party_restart(alice);
        party_say(alice, ALICE, "b");
        party_rebuild(alice);
        party_meet(alice, owner);
        assert_string_equal(opens(ALICE, alice), "ab");
        assert_string_equal(opens(OWNER, alice), "");
        assert_true(history_owes_keys(alice->history));
        assert_false(history_owes_keys(in_touch(alice)->history));
        assert_string_equal(opens(ALICE, alice), "ab");
        assert_string_equal(opens(OWNER, alice), "ab");
        assert_string_equal(opens(BOB, alice), "");
        assert_string_equal(opens(STRANGER, alice), joined ? "" : "ab");
    }
}

static void under_joined_a_fresh_key_skips_a_reader_who_was_out_meanwhile(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE);
    party_say(alice, ALICE, "a");
    expel(owner, BOB);
    add(owner, BOB);
    party_send(owner, alice);
    assert_string_equal(opens(OWNER, in_touch(alice)), "a");
    assert_string_equal(opens(BOB, alice), "");
}

static void a_fresh_key_needs_no_boxes_unless_a_reader_or_a_device_was_lost(void **state)
{
    (void)state;
    for (int revokes = 0; revokes <= 1; revokes++) {
        struct party *owner = create(true);
        certify(owner, OWNER_PHONE);
        struct party *alice = join(owner, ALICE);
        party_say(alice, ALICE, "a");
        add(owner, STRANGER);
        if (revokes)
            party_revoke(owner, OWNER_PHONE);
        party_send(owner, alice);
        struct history_view view = party_view(in_touch(alice));
        struct grant grant;
        assert_ok(grants_read(&view, view.state.own_record, &grant, &err));
        assert_int_equal(grant_box_count(&grant) > 0, revokes);
        assert_string_equal(opens(BOB, alice), "a");
        assert_string_equal(opens(STRANGER, alice), "");
        assert_string_equal(opens(OWNER_PHONE, alice), revokes ? "" : "a");
    }
}

static void a_restored_backup_does_not_use_a_fresh_key_that_was_granted_since(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE);
    party_say(alice, ALICE, "a");
    struct party *backup = keep(party_clone(alice, 99));
    party_send(in_touch(alice), owner);
    expel(owner, BOB);
    party_say(backup, ALICE, "b");
    party_send(owner, backup);
    assert_string_equal(opens(BOB, in_touch(backup)), "a");
    assert_string_equal(opens(OWNER, backup), "ab");
}

static void many_runs_out_of_touch_share_one_grant_of_bounded_size(void **state)
{
    (void)state;
    struct party *alice = join(create(false), ALICE);
    for (size_t run = 0; run < 80; run++) {
        party_say(alice, ALICE, "a");
        party_restart(alice);
    }
    assert_ok(history_grant_owed(alice->history, &err));
    party_commit(alice);
    struct history_view view = party_view(alice);
    struct grant grant;
    assert_ok(grants_read(&view, view.state.own_record, &grant, &err));
    assert_int_equal(grant_key_count(&grant), 64);
    assert_int_equal(strlen(opens(BOB, alice)), 80);
}

/* ---- Which key a sender trusts ---- */

static void a_sender_takes_no_key_on_the_word_of_one_who_is_out(void **state)
{
    (void)state;
    struct party *owner = create(false);
    expel(owner, BOB);
    party_revoke(owner, ALICE_PHONE); /* Nobody has started a key for the epoch after this. */
    struct cipher_key key;
    for (size_t i = 0; i < 2; i++) {
        cipher_key_generate(&key, &owner->random);
        forge_grant(owner, i ? BOB : ALICE_PHONE, (struct grant_draft){.keys = &key, .epoch = epoch_of(owner)}, 3);
    }
    party_say(owner, OWNER, "a");
    assert_string_equal(opens(BOB, owner), "");
    assert_string_equal(opens(ALICE, owner), "a");
}

static void a_sender_takes_no_key_that_another_epoch_has_had(void **state)
{
    (void)state;
    struct party *owner = create(false);
    struct cipher_key old = key_of_epoch(owner);
    expel(owner, BOB);
    party_revoke(owner, OWNER_PHONE);
    forge_grant(owner, ALICE, (struct grant_draft){.keys = &old, .epoch = epoch_of(owner)}, 2);
    party_say(owner, OWNER, "a");
    assert_string_equal(opens(BOB, owner), "");
}

static void a_newcomer_cannot_offer_a_key_for_the_epoch_before_it_came(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE);
    struct key_epoch before = epoch_of(owner);
    struct cipher_key junk = key_of_epoch(owner), own;
    party_say(alice, ALICE, "a");
    add(owner, STRANGER);
    junk.secret[0] ^= 1;
    cipher_key_generate(&own, &owner->random);
    forge_grant(owner, STRANGER, (struct grant_draft){.keys = &junk, .epoch = {{1}}}, 1);
    forge_grant(owner, STRANGER, (struct grant_draft){.keys = &own, .epoch = before}, PERSON_COUNT);
    party_send(owner, alice);
    assert_string_equal(opens(BOB, in_touch(alice)), "a");
    assert_string_equal(opens(STRANGER, alice), "");
}

/* ---- Devices ---- */

static void a_revoked_device_gets_no_new_key(void **state)
{
    (void)state;
    struct party *owner = create(false);
    party_say(owner, OWNER, "a");
    certify(owner, ALICE_PHONE);
    assert_string_equal(opens(ALICE_PHONE, owner), "a");
    struct party *bob = in_touch(join(owner, BOB));
    party_say(bob, BOB, "b");
    party_revoke(bob, ALICE_PHONE);
    party_say(bob, BOB, "c");
    struct cipher_key key = key_of_epoch(bob);
    assert_ok(
        history_grant_to_device(bob->history, party_person(ALICE), identity_key(party_person(ALICE_PHONE)), &err));
    forge_wish(bob, ALICE_PHONE, &key);
    assert_string_equal(opens(ALICE_PHONE, bob), "ab");
    assert_string_equal(opens(ALICE, bob), "abc");
}

static void facts_count_though_they_came_before_their_peer_was_added(void **state)
{
    (void)state;
    struct party *owner =
        keep(party_create((struct rules_change){.add_readers = party_only(BOB), .anyone_publishes = true}));
    struct party *bob = join(owner, BOB);
    add(owner, ALICE);
    certify(owner, ALICE_TABLET);
    party_revoke(owner, ALICE_PHONE);
    party_send_records(owner, bob);
    party_send(owner, bob);
    party_say(in_touch(bob), BOB, "a");
    struct cipher_key key = key_of_epoch(bob);
    assert_string_equal(opens(ALICE_TABLET, bob), "a");
    forge_wish(bob, ALICE_PHONE, &key);
    assert_string_equal(opens(ALICE_PHONE, bob), "");
}

static void a_new_device_gets_what_its_peer_has_and_no_more(void **state)
{
    (void)state;
    for (int is_adding = 0; is_adding <= 1; is_adding++) {
        struct party *owner = create(true);
        party_say(owner, OWNER, "a");
        expel(owner, ALICE);
        party_say(owner, OWNER, "b");
        add(owner, ALICE);
        party_say(owner, OWNER, "c");
        struct party *alice = join(owner, ALICE);
        assert_ok(keyring_add(&alice->keyring, party_person(BOB), &err));
        party_say(alice, ALICE, "d");
        certify(alice, ALICE_PHONE);
        assert_string_equal(opens(ALICE_PHONE, alice), "");
        if (is_adding)
            assert_ok(history_grant_to_device(alice->history, party_person(ALICE),
                                              identity_key(party_person(ALICE_PHONE)), &err));
        else
            in_touch(alice);
        party_commit(alice);
        assert_string_equal(opens(ALICE_PHONE, alice), "acd");
    }
}

static void a_fresh_key_is_granted_though_its_folder_has_gained_or_given_up_the_root(void **state)
{
    (void)state;
    static const enum person turns[][2] = {{ALICE_PHONE, ALICE}, {ALICE, ALICE_PHONE}};
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        struct party *owner = create(false);
        certify(owner, ALICE_PHONE);
        struct party *alice = join(owner, turns[i][0]);
        party_say(alice, turns[i][0], "a");
        keyring_replace(&alice->keyring, party_person(turns[i][1]));
        party_restart(alice);
        assert_string_equal(opens(BOB, in_touch(alice)), "a");
    }
}

/* ---- Wishes ---- */

static void a_device_that_was_overlooked_wishes_and_any_holder_grants(void **state)
{
    (void)state;
    for (int joined = 0; joined <= 1; joined++) {
        struct party *owner = create(joined), *bob = in_touch(join(owner, BOB));
        party_say(owner, OWNER, "a");
        struct party *phone = in_touch(join(owner, ALICE_PHONE));
        struct replay *live = party_follow(phone, (struct replay_options){.live = true});
        assert_string_equal(read_as(ALICE_PHONE, phone, live), "");
        pass(phone, 2000);
        assert_int_equal(count_records(phone, RECORD_WISH), 1);
        party_send(phone, bob);
        pass(bob, 60000);
        party_send(bob, phone);
        assert_string_equal(read_as(ALICE_PHONE, phone, live), "a");
        replay_close(live);
    }
}

static void wishes_that_nobody_grants_come_ever_more_rarely_and_end(void **state)
{
    (void)state;
    struct party *owner = create(false);
    party_say(owner, OWNER, "a");
    struct party *phone = join(owner, ALICE_PHONE);
    for (uint64_t hour = 0; hour < 1000; hour++) {
        party_restart(phone);
        pass(in_touch(phone), 3600000);
        assert_true(hour > 24 || count_records(phone, RECORD_WISH) <= 7);
    }
    assert_int_equal(count_records(phone, RECORD_WISH), 9);
}

static void under_joined_no_wish_and_no_forged_tag_gets_a_newcomer_an_old_key(void **state)
{
    (void)state;
    struct party *owner = create(true);
    struct cipher_key old = key_of_epoch(owner), junk = old;
    party_say(owner, OWNER, "a");
    add(owner, STRANGER);
    junk.secret[0] ^= 1;
    forge_grant(owner, STRANGER, (struct grant_draft){.keys = &junk}, PERSON_COUNT);
    forge_wish(owner, STRANGER, &old);
    assert_string_equal(opens(STRANGER, owner), "");
}

static void a_grant_that_overtakes_a_removal_gets_the_removed_reader_nothing(void **state)
{
    (void)state;
    /* The holder's own version may outrank the one that it lacks. */
    for (int is_concurrent = 0; is_concurrent <= 1; is_concurrent++) {
        struct party *owner = create(false);
        struct party *holder = in_touch(is_concurrent ? keep(party_clone(owner, 99)) : join(owner, ALICE));
        if (is_concurrent) {
            add(holder, STRANGER);
            expel(holder, STRANGER);
        }
        expel(owner, BOB);
        party_say(owner, OWNER, "a");
        struct cipher_key key = key_of_epoch(owner);
        party_send_records(owner, holder);
        forge_wish(holder, BOB, &key);
        party_send_records(holder, owner);
        assert_string_equal(opens(BOB, owner), "");
    }
}

static void a_box_that_does_not_open_is_made_good(void **state)
{
    (void)state;
    struct party *owner = create(false);
    struct cipher_key junk = key_of_epoch(owner);
    party_say(owner, OWNER, "a");
    junk.secret[0] ^= 1;
    const struct peer_id *victim = identity_key(party_person(ALICE_PHONE));
    forge_grant(owner, BOB, (struct grant_draft){.keys = &junk, .recipients = victim}, 1);
    struct party *alice = in_touch(join(owner, ALICE)), *phone = in_touch(join(owner, ALICE_PHONE));
    pass(phone, 2000);
    party_send(phone, alice);
    pass(alice, 60000);
    assert_string_equal(opens(ALICE_PHONE, alice), "a");
}

static void a_node_out_of_touch_grants_no_wish(void **state)
{
    (void)state;
    struct party *owner = create(false);
    struct cipher_key key = key_of_epoch(owner);
    party_say(owner, OWNER, "a");
    struct party *bob = join(owner, BOB);
    forge_wish(bob, ALICE_PHONE, &key);
    assert_string_equal(opens(ALICE_PHONE, bob), "");
    party_restart(bob);
    assert_string_equal(opens(ALICE_PHONE, in_touch(bob)), "a");
}

/* ---- A reader that floods the topic with grants ---- */

static struct store plain_store;
static size_t seeks;

static enum alder_status count_seek(struct store *store, enum store_table table, enum store_seek seek, struct slice key,
                                    size_t prefix_len, struct store_row *row, struct alder_error *cause)
{
    seeks++;
    return plain_store.seek(store, table, seek, key, prefix_len, row, cause);
}

static void start_counting_seeks(struct party *party)
{
    struct store *store = memory_store_view(party->memory);
    plain_store = *store;
    store->seek = count_seek;
    seeks = 0;
}

enum { FLOOD = 400, SEEKS_PER_GRANT = 10 };

static void grants_under_much_granted_keys_cost_no_more_than_their_number(void **state)
{
    (void)state;
    struct party *owner = create(false), *bob = join(owner, BOB);
    party_say(bob, BOB, "a");
    struct cipher_key fresh = bob->history->keying.sending.key, decoys[8];
    for (size_t i = 0; i < COUNT_OF(decoys); i++)
        cipher_key_generate(&decoys[i], &bob->random);
    for (size_t i = 0; i < FLOOD; i++) {
        const struct cipher_key *decoy = &decoys[i % COUNT_OF(decoys)];
        forge_grant(bob, BOB, (struct grant_draft){.keys = decoy}, 1);
        forge_grant(bob, BOB, (struct grant_draft){.keys = &fresh, .under = decoy}, 0);
    }
    struct party *alice = in_touch(join(bob, ALICE));
    party_restart(alice);
    start_counting_seeks(alice);
    assert_string_equal(opens(ALICE, alice), "");
    pass(in_touch(alice), 60000);
    assert_int_not_equal(count_records(alice, RECORD_WISH), 0);
    assert_in_range(seeks, FLOOD, 2 * FLOOD * SEEKS_PER_GRANT);
}

static void many_grants_of_an_unfit_key_cost_a_sender_no_more_than_their_number(void **state)
{
    (void)state;
    struct party *owner = create(false);
    party_revoke(owner, OWNER_PHONE);
    struct cipher_key key;
    cipher_key_generate(&key, &owner->random);
    struct key_epoch epoch = epoch_of(owner);
    for (size_t i = 0; i < FLOOD; i++)
        forge_grant(owner, BOB, (struct grant_draft){.keys = &key}, 1);
    for (size_t i = 0; i < FLOOD; i++)
        forge_grant(owner, BOB, (struct grant_draft){.keys = &key, .epoch = epoch}, 1);
    start_counting_seeks(owner);
    assert_ok(end_is_ok(epoch_key_find(owner->history, &epoch, NULL, &key, &err)));
    assert_in_range(seeks, FLOOD, 2 * FLOOD * SEEKS_PER_GRANT);
}

/* ---- Late keys ---- */

static void cursors_get_late_events_once_and_in_order_wherever_they_stand(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE);
    struct replay *early = party_follow(owner, (struct replay_options){.live = true});
    for (const char *text = "abcdef"; *text; text++) {
        party_say(alice, ALICE, (char[]){*text, 0});
        party_restart(alice);
    }
    party_send(alice, owner);
    party_say(owner, OWNER, "X");
    assert_string_equal(read_as(OWNER, owner, early), "X");
    party_say(in_touch(alice), ALICE, "g");
    party_send(alice, owner);
    assert_string_equal(read_as(OWNER, owner, early), "abcdefg");
    replay_close(early);
    struct replay *late = party_follow(owner, (struct replay_options){.live = true});
    assert_string_equal(read_as(OWNER, owner, late), "Xabcdefg");
    replay_close(late);
}

static void an_event_still_waits_for_its_key_after_a_rebuild(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE);
    party_say(alice, ALICE, "a");
    party_send(alice, owner);
    party_rebuild(owner);
    party_send(in_touch(alice), owner);
    party_rebuild(owner);
    party_settle(owner);
    struct replay *live = party_follow(owner, (struct replay_options){.live = true});
    assert_string_equal(read_as(OWNER, owner, live), "a");
    replay_close(live);
}

#define TEST(name) cmocka_unit_test_teardown(name, free_parties)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(under_all_a_newcomer_reads_everything_and_a_removed_reader_nothing_new),
        TEST(under_joined_a_reader_gets_only_what_was_said_while_it_was_one),
        TEST(what_is_written_out_of_touch_goes_to_the_readers_that_are_known_later),
        TEST(under_joined_a_fresh_key_skips_a_reader_who_was_out_meanwhile),
        TEST(a_fresh_key_needs_no_boxes_unless_a_reader_or_a_device_was_lost),
        TEST(a_restored_backup_does_not_use_a_fresh_key_that_was_granted_since),
        TEST(many_runs_out_of_touch_share_one_grant_of_bounded_size),
        TEST(a_sender_takes_no_key_on_the_word_of_one_who_is_out),
        TEST(a_sender_takes_no_key_that_another_epoch_has_had),
        TEST(a_newcomer_cannot_offer_a_key_for_the_epoch_before_it_came),
        TEST(a_revoked_device_gets_no_new_key),
        TEST(facts_count_though_they_came_before_their_peer_was_added),
        TEST(a_new_device_gets_what_its_peer_has_and_no_more),
        TEST(a_fresh_key_is_granted_though_its_folder_has_gained_or_given_up_the_root),
        TEST(a_device_that_was_overlooked_wishes_and_any_holder_grants),
        TEST(wishes_that_nobody_grants_come_ever_more_rarely_and_end),
        TEST(under_joined_no_wish_and_no_forged_tag_gets_a_newcomer_an_old_key),
        TEST(a_grant_that_overtakes_a_removal_gets_the_removed_reader_nothing),
        TEST(a_box_that_does_not_open_is_made_good),
        TEST(a_node_out_of_touch_grants_no_wish),
        TEST(grants_under_much_granted_keys_cost_no_more_than_their_number),
        TEST(many_grants_of_an_unfit_key_cost_a_sender_no_more_than_their_number),
        TEST(cursors_get_late_events_once_and_in_order_wherever_they_stand),
        TEST(an_event_still_waits_for_its_key_after_a_rebuild),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
