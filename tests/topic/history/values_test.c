#include <stdio.h>

#include "tests/topic/history/valuing.h"
#include "topic/history/write/carry.h"

#define HOUR_US UINT64_C(3600000000)

static struct alder_error err;

static const struct value_totals *totals(const struct party *party)
{
    return &party_state(party)->values;
}

static struct party *create_private(void)
{
    const struct peer_id readers[] = {party_person(ALICE)->id, party_person(BOB)->id};
    struct party *owner = party_create((struct rules_change){.add_readers = {readers, 2}, .anyone_publishes = true});
    history_set_in_touch(owner->history, true);
    return owner;
}

static void get_in_touch(struct party *party)
{
    history_set_in_touch(party->history, true);
    party_settle(party);
}

static void a_write_sets_or_unsets_its_subject_and_other_events_do_not(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct publication plain = {.draft = {slice_from_text("noise"), slice_from_text("tea")}};
    assert_ok(party_try_publish(alice, ALICE, &plain, 1, 0, &err));
    assert_int_equal(totals(alice)->changes, 0);
    valuing_write(alice, ALICE, "tea", "3");
    valuing_write(alice, ALICE, "cafe\xcc\x81", "4");
    valuing_write(alice, ALICE, "caf\xc3\xa9", "5");
    valuing_write(alice, ALICE, "bun", "1");
    valuing_write(alice, ALICE, "bun", NULL);
    assert_ok(party_try_publish(alice, ALICE, &plain, 1, 0, &err));
    assert_string_equal(valuing_all(alice), "caf\xc3\xa9=5 tea=3 ");
    assert_string_equal(valuing_get(alice, "cafe\xcc\x81"), "5");
    assert_int_equal(totals(alice)->set, 2);
    valuing_finish(alice);
}

static void a_listing_is_sorted_and_keeps_to_its_prefix(void **state)
{
    (void)state;
    static const char *const sorted[] = {"a", "b", "b.x", "b.y", "ba", "c"};
    struct party *alice = party_new(NOBODY, ALICE, 1);
    char long_subject[SUBJECT_SIZE_MAX + 1] = {0};
    for (size_t i = COUNT_OF(sorted); i-- > 0;)
        valuing_write(alice, ALICE, sorted[i], "1");
    for (int last = 1; last <= 2; last++) {
        memset(long_subject, 'z', SUBJECT_SIZE_MAX - 1);
        long_subject[SUBJECT_SIZE_MAX - 1] = (char)('0' + last);
        valuing_write(alice, ALICE, long_subject, "long");
    }
    assert_string_equal(valuing_get(alice, long_subject), "long");
    assert_int_equal(totals(alice)->set, COUNT_OF(sorted) + 2);
    struct history_view view = party_view(alice);
    struct values_listing listing;
    struct slot_row row;
    values_list_start(&listing, slice_from_text("b"));
    for (size_t i = 1; i < 5; i++) {
        assert_ok(values_list_next(&view, &listing, &row, &err));
        assert_true(slice_equal(label_view(&row.label), slice_from_text(sorted[i])));
    }
    assert_int_equal(values_list_next(&view, &listing, &row, &err), ALDER_END);
    valuing_finish(alice);
}

static void drafts_that_cannot_be_writes_are_refused(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    struct publication bad = {.draft = valuing_draft("", "1")};
    assert_fails(party_try_publish(owner, OWNER, &bad, 1, 0, &err), ALDER_INVALID, "needs a subject");
    bad.draft = valuing_draft("tea", NULL);
    bad.draft.payload = slice_from_text("1");
    assert_fails(party_try_publish(owner, OWNER, &bad, 1, 0, &err), ALDER_INVALID, "takes no payload");

    struct publication keyed = {.draft = valuing_draft("tea", "1"), .key = slice_from_text("id")};
    assert_ok(party_try_publish(owner, OWNER, &keyed, 1, 0, &err));
    keyed.draft.write = WRITE_NONE;
    assert_fails(party_try_publish(owner, OWNER, &keyed, 1, 0, &err), ALDER_CONFLICT, "other content");
    valuing_finish(owner);

    SCOPED(buffer_free) struct buffer bundle = {0};
    owner = party_create((struct rules_change){.ephemeral = true});
    bad.draft = valuing_draft("tea", "1");
    assert_fails(history_publish_ephemeral(owner->history, party_person(OWNER), &bad, 1, owner->now, &(size_t){0},
                                           &bundle, &err),
                 ALDER_REJECTED, "an ephemeral topic has no values");
    party_free(owner);
}

static void a_burst_fills_seals_within_their_size_and_the_last_write_wins(void **state)
{
    (void)state;
    enum { COUNT = 900 };
    static struct publication burst[COUNT];
    static char texts[COUNT][2][8];
    struct party *alice = party_new(NOBODY, ALICE_PHONE, 1);
    for (size_t i = 0; i < COUNT; i++) {
        snprintf(texts[i][0], 8, "s%zu", i % 3 == 0 ? 0 : i);
        snprintf(texts[i][1], 8, "%zu", i);
        burst[i].draft = valuing_draft(texts[i][0], texts[i][1]);
    }
    for (size_t round = 0; round < 2; round++)
        assert_ok(party_try_publish(alice, ALICE_PHONE, burst, COUNT, 0, &err));
    struct party *bob = party_join(alice, BOB);
    assert_string_equal(valuing_get(bob, "s0"), "897");
    assert_int_equal(valuing_row(bob, "s0").conflict_count, 0);
    assert_int_equal(totals(bob)->set, 601);
    /* A copy fits on top of any heads. */
    struct history_view view = party_view(bob);
    for (struct held_seal seal = {0}; history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err) == ALDER_OK;) {
        struct seal_record record;
        struct bundle bundle;
        assert_ok(record_require(view.store, seal.arrival, &record, &err));
        assert_ok(record_read_bundle(view.store, &record, &bundle, &err));
        assert_true(bundle.seal.events.items.len + bundle.seal.values.items.len <= SEAL_ITEMS_SIZE_FIT);
    }
    valuing_finish(alice);
    valuing_finish(bob);
}

static void the_later_clock_wins_a_split_and_the_loser_is_listed_until_a_write_has_seen_it(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    valuing_write(alice, ALICE, "tea", "100");
    struct party *bob = party_join(alice, BOB), *both[] = {alice, bob};
    valuing_write(alice, ALICE, "tea", "101");
    struct cid loser = valuing_write(alice, ALICE, "tea", "103");
    bob->now.wall_us += HOUR_US;
    valuing_write(bob, BOB, "tea", "120");
    party_meet(alice, bob);
    for (size_t i = 0; i < 2; i++) {
        struct slot_row row = valuing_row(both[i], "tea");
        assert_string_equal(valuing_get(both[i], "tea"), "120");
        assert_int_equal(row.conflict_count, 1);
        assert_memory_equal(&row.conflicts[0].cid, &loser, CID_SIZE);
    }
    valuing_write(alice, ALICE, "tea", "99");
    party_meet(alice, bob);
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(valuing_get(both[i], "tea"), "99");
        assert_int_equal(valuing_row(both[i], "tea").conflict_count, 0);
        valuing_finish(both[i]);
    }
}

static void a_fast_clock_affects_only_the_subjects_that_it_wrote(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1), *bob = party_join(alice, BOB);
    alice->now.wall_us += HOUR_US;
    valuing_write(alice, ALICE, "tea", "fast");
    alice->now.wall_us -= HOUR_US;
    valuing_write(alice, ALICE, "bun", "earlier");
    bob->now.wall_us += HOUR_US / 2;
    valuing_write(bob, BOB, "bun", "later");
    valuing_write(bob, BOB, "tea", "later");
    party_meet(alice, bob);
    assert_string_equal(valuing_all(alice), "bun=later tea=fast ");
    valuing_finish(alice);
    valuing_finish(bob);
}

/* A seal of one event by a stranger, with one entry for the slot of "tea". */
static void forge(struct party *party, struct event event, uint64_t stamp, uint64_t clock)
{
    SCOPED(buffer_free) struct buffer body = {0}, values = {0};
    event.topic = party->topic;
    event.publisher = party_person(STRANGER)->id;
    event.author = peer_id_is_none(&event.author) ? event.publisher : event.author;
    event.created = slice_from_text("2026-12-25T08:00:00.000Z");
    assert_ok(event_encode(&body, &event, &err));
    value_entry_write(&values,
                      &(struct value_entry){.slot = value_slot_of_subject(slice_from_text("tea")), .stamp = stamp});
    struct slice bodies[] = {buffer_view(&body)};
    struct forgery forgery = {STRANGER, .clock = clock, .bodies = bodies, .body_count = 1,
                              .values = {1, buffer_view(&values)}};
    assert_int_equal(party_offer_forgery(party, forgery).verdict, ADMIT_NEW);
}

static struct event forged_write(const char *subject, enum write_kind kind)
{
    return (struct event){
        .payload = slice_from_text("forged"), .subject = slice_from_text(subject), .write = write_kind_encoded(kind)};
}

static void no_stamp_can_freeze_a_subject(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    valuing_write(alice, ALICE, "tea", "1");
    forge(alice, forged_write("tea", WRITE_SET), SEAL_CLOCK_WALL_MAX, SEAL_CLOCK_WALL_MAX - 1);
    assert_string_equal(valuing_get(alice, "tea"), "1");
    forge(alice, forged_write("tea", WRITE_SET), SEAL_CLOCK_WALL_MAX, SEAL_CLOCK_WALL_MAX);
    assert_string_equal(valuing_get(alice, "tea"), "forged");
    for (char value[] = "2"; value[0] < '9'; value[0]++) {
        valuing_write(alice, ALICE, "tea", value);
        assert_string_equal(valuing_get(alice, "tea"), value);
    }
    valuing_finish(alice);
}

static void an_entry_that_its_event_does_not_bear_out_leaves_the_slot_empty(void **state)
{
    (void)state;
    struct event events[] = {forged_write("bun", WRITE_SET), forged_write("tea", WRITE_NONE),
                             forged_write("tea", WRITE_SET)};
    events[2].author = party_person(BOB)->id;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct party *alice = party_new(NOBODY, ALICE, 1);
        valuing_write(alice, ALICE, "tea", "1");
        forge(alice, events[i], alice->now.wall_us + 1, alice->now.wall_us + 1);
        assert_int_equal(valuing_row(alice, "tea").holding, HOLDING_INVALID);
        assert_string_equal(valuing_all(alice), "");
        valuing_finish(alice);
    }
}

static void a_deleted_or_expired_write_holds_its_slot_and_its_subject_is_erased(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1), *bob = party_join(alice, BOB);
    struct publication brief = {.draft = valuing_draft("fleeting", "new")};
    valuing_write(bob, BOB, "regretted", "old");
    valuing_write(bob, BOB, "fleeting", "old");
    alice->now.wall_us += HOUR_US;
    struct cid regretted = valuing_write(alice, ALICE, "regretted", "new");
    assert_ok(party_try_publish(alice, ALICE, &brief, 1, 500, &err));
    assert_ok(party_try_delete(alice, ALICE, &regretted, &err));
    assert_string_equal(valuing_all(alice), "fleeting=new ");
    alice->now.steady_ms += 500;
    assert_string_equal(valuing_all(alice), "");
    party_settle(alice);
    assert_false(valuing_store_has(alice, "regretted") || valuing_store_has(alice, "fleeting"));
    party_meet(alice, bob);
    assert_string_equal(valuing_all(alice), "");
    assert_string_equal(valuing_all(bob), "");
    assert_memory_equal(&totals(alice)->holders, &totals(bob)->holders, sizeof(struct seal_sum));
    valuing_finish(alice);
    valuing_finish(bob);
}

static void a_withdrawn_write_gives_way_and_wins_again_when_it_returns(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(BOB)});
    valuing_write(owner, OWNER, "tea", "1");
    valuing_write(owner, OWNER, "tea", "2");
    struct party *bob = party_join(owner, BOB);
    valuing_write(bob, BOB, "tea", "bob's");
    valuing_write(bob, BOB, "bun", "bob's");
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    party_send(owner, bob);
    assert_string_equal(valuing_all(bob), "tea=2 ");
    party_update(owner, (struct rules_change){.add_publishers = party_only(BOB)});
    party_send(owner, bob);
    assert_string_equal(valuing_all(bob), "bun=bob's tea=bob's ");
    valuing_finish(owner);
    valuing_finish(bob);
}

static void a_write_made_during_a_rescan_beats_what_that_finds(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(BOB)});
    owner->now.wall_us += HOUR_US;
    valuing_write(owner, OWNER, "tea", "fast");
    owner->now.wall_us -= HOUR_US;
    struct party *bob = party_join(owner, BOB), *other = party_clone(owner, 2);
    valuing_write(bob, BOB, "tea", "bob's");
    party_update(other, (struct rules_change){.remove = party_only(BOB)});
    party_send(bob, owner);
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view = party_view(other);
    struct parcel parcel;
    assert_ok(history_read_parcel(&view, party_last_seal(other).arrival, NULL, 0, &storage, &parcel, &err));
    party_offer(owner, parcel);
    valuing_write(owner, OWNER, "tea", "last");
    assert_false(values_are_settled(party_state(owner)));
    party_restart(owner);
    party_settle(owner);
    assert_string_equal(valuing_all(owner), "tea=last ");
    valuing_finish(owner);
    party_free(other);
    party_free(bob);
}

static void a_carried_copy_repeats_the_stamps(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1), *bob = party_join(alice, BOB);
    struct publication late[] = {{.draft = valuing_draft("tea", "late")}, {.draft = valuing_draft("bun", "late")}};
    assert_ok(party_try_publish(alice, ALICE, late, 2, 0, &err));
    bob->now.wall_us += HOUR_US;
    valuing_write(bob, BOB, "tea", "newer");
    party_say(bob, BOB, "on");
    party_send(bob, alice);
    valuing_retain_nothing(bob);
    assert_ok(history_carry(alice->history, late[0].arrival, alice->now, &err));
    party_commit(alice);
    party_send(alice, bob);
    assert_string_equal(valuing_all(bob), "bun=late tea=newer ");
    assert_string_equal(valuing_all(alice), "bun=late tea=newer ");
    valuing_finish(alice);
    valuing_finish(bob);
}

static void a_write_whose_commit_fails_is_forgotten(void **state)
{
    (void)state;
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct cid first = valuing_write(alice, ALICE, "tea", "1");
    struct publication lost = {.draft = valuing_draft("tea", "lost")};
    assert_ok(history_publish(alice->history, party_person(ALICE), &lost, 1, 0, alice->now, &(size_t){0}, &err));
    overlay_discard(alice->node.overlay);
    assert_ok(history_reload(alice->history, &err));
    valuing_write(alice, ALICE, "tea", "2");
    struct slot_row row = valuing_row(alice, "tea");
    assert_true(replaced_writes_have(&row.replaced, &first));
    valuing_finish(alice);
}

/* ---- Private topics ---- */

static void a_keeper_agrees_on_the_holders_and_no_store_has_a_private_subject(void **state)
{
    (void)state;
    struct party *owner = create_private();
    valuing_write(owner, OWNER, "salary", "modest");
    /* Removing a reader changes the key, and the slot stays. */
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    valuing_write(owner, OWNER, "salary", "ample");
    struct party *alice = party_join(owner, ALICE), *keeper = party_join(owner, NOBODY),
                 *all[] = {owner, alice, keeper};
    assert_string_equal(valuing_all(alice), "salary=ample ");
    assert_string_equal(valuing_all(keeper), "");
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_int_equal(totals(all[i])->holders.count, 1);
        assert_memory_equal(&totals(all[i])->holders, &totals(keeper)->holders, sizeof(struct seal_sum));
        assert_false(valuing_store_has(all[i], "salary") || valuing_store_has(all[i], "ample"));
    }
    struct value_slot guess = value_slot_of_subject(slice_from_text("salary"));
    struct history_view view = party_view(keeper);
    assert_int_equal(value_slots_read(&view, &guess, &(struct slot_row){0}, &err), ALDER_END);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        valuing_finish(all[i]);
}

static void a_subject_that_two_began_has_two_slots_until_its_next_write(void **state)
{
    (void)state;
    struct party *owner = create_private(), *alice = party_join(owner, ALICE), *bob = party_join(owner, BOB);
    struct cid loser = valuing_write(alice, ALICE, "tea", "alice's");
    bob->now.wall_us += HOUR_US;
    valuing_write(bob, BOB, "tea", "bob's");
    party_send(bob, alice);
    assert_int_equal(totals(alice)->locked, 1);
    assert_string_equal(valuing_all(alice), "tea=alice's ");
    get_in_touch(bob);
    get_in_touch(alice);
    party_meet(alice, bob);
    assert_int_equal(totals(alice)->set, 2);
    assert_string_equal(valuing_all(alice), "tea=bob's ");
    struct slot_row row = valuing_row(alice, "tea");
    assert_int_equal(row.conflict_count, 1);
    assert_memory_equal(&row.conflicts[0].cid, &loser, CID_SIZE);

    struct cid next = valuing_write(alice, ALICE, "tea", "agreed");
    party_send(alice, bob);
    assert_int_equal(totals(bob)->set, 1);
    assert_string_equal(valuing_all(bob), "tea=agreed ");
    assert_int_equal(valuing_row(bob, "tea").conflict_count, 0);
    assert_ok(party_try_delete(alice, ALICE, &next, &err));
    assert_string_equal(valuing_all(alice), "");
    valuing_finish(alice);
    valuing_finish(bob);
    party_free(owner);
}

static void a_private_request_that_writes_waits_for_its_key(void **state)
{
    (void)state;
    SCOPED(buffer_free) struct buffer request = {0};
    struct party *owner =
        party_create((struct rules_change){.add_readers = party_only(ALICE), .anyone_requests = true});
    struct party *alice = party_join(owner, ALICE);
    struct draft draft = valuing_draft("tea", "asked");
    assert_ok(history_make_request(alice->history, party_person(ALICE), &draft, alice->now, &request, &err));
    struct publication publication = {.request = buffer_view(&request)};
    assert_fails(party_try_publish(owner, OWNER, &publication, 1, 0, &err), ALDER_NOT_FOUND, "its key has not come");
    get_in_touch(alice);
    party_send(alice, owner);
    assert_ok(party_try_publish(owner, OWNER, &publication, 1, 0, &err));
    party_send(owner, alice);
    assert_string_equal(valuing_all(alice), "tea=asked ");
    valuing_finish(owner);
    valuing_finish(alice);
}

static void values_go_on_when_a_topic_becomes_private(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){0});
    valuing_write(owner, OWNER, "tea", "public");
    valuing_write(owner, OWNER, "bun", "public");
    party_update(owner, (struct rules_change){.make_private = true});
    struct cid hidden = valuing_write(owner, OWNER, "tea", "private");
    party_settle(owner);
    assert_string_equal(valuing_all(owner), "bun=public tea=private ");
    assert_string_equal(valuing_get(owner, "bun"), "public");
    assert_ok(party_try_delete(owner, OWNER, &hidden, &err));
    assert_string_equal(valuing_all(owner), "bun=public ");
    valuing_finish(owner);
}

/* ---- Following ---- */

static const char *follow(struct party *party, struct values_cursor *cursor)
{
    static struct buffer text;
    struct history_view view = party_view(party);
    struct slot_row row;
    enum alder_status status;
    buffer_clear(&text);
    while ((status = values_next_change(&view, cursor, &row, &err)) == ALDER_OK)
        buffer_append_text(&text, slot_has_value(&row, 0) ? valuing_show(party, &row) : "gone ");
    assert_ok(end_is_ok(status));
    buffer_append_byte(&text, 0);
    return (const char *)text.data;
}

static void a_follower_gets_what_changed_however_far_behind_it_is(void **state)
{
    (void)state;
    enum { SUBJECTS = 100, ROUNDS = 30 };
    static struct publication burst[SUBJECTS];
    static char subjects[SUBJECTS][8];
    struct party *alice = party_new(NOBODY, ALICE, 1);
    struct cid bun = valuing_write(alice, ALICE, "bun", "0");
    valuing_write(alice, ALICE, "untouched", "0");
    struct values_cursor near = values_cursor_at(party_state(alice)), far = near;
    valuing_write(alice, ALICE, "tea", "1");
    assert_ok(party_try_delete(alice, ALICE, &bun, &err));
    valuing_write(alice, ALICE, "tea", "2");
    assert_string_equal(follow(alice, &near), "gone tea=2 ");
    assert_string_equal(follow(alice, &near), "");

    for (size_t i = 0; i < (size_t)SUBJECTS * ROUNDS; i++) {
        snprintf(subjects[i % SUBJECTS], 8, "s%02zu", i % SUBJECTS);
        burst[i % SUBJECTS].draft = valuing_draft(subjects[i % SUBJECTS], "1");
        if (i % SUBJECTS == SUBJECTS - 1)
            assert_ok(party_try_publish(alice, ALICE, burst, SUBJECTS, 0, &err));
    }
    valuing_retain_nothing(alice);
    assert_true(totals(alice)->forgotten > far.after);
    const char *caught_up = follow(alice, &far);
    assert_int_equal(strlen(caught_up), strlen("gone tea=2 ") + SUBJECTS * strlen("s00=1 "));
    assert_non_null(strstr(caught_up, "tea=2 "));
    valuing_write(alice, ALICE, "tea", "3");
    assert_string_equal(follow(alice, &far), "tea=3 ");

    party_rebuild(alice);
    struct history_view view = party_view(alice);
    assert_fails(values_next_change(&view, &far, &(struct slot_row){0}, &err), ALDER_NOT_FOUND, "rebuilt");
    valuing_finish(alice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_sets_or_unsets_its_subject_and_other_events_do_not),
        cmocka_unit_test(a_listing_is_sorted_and_keeps_to_its_prefix),
        cmocka_unit_test(drafts_that_cannot_be_writes_are_refused),
        cmocka_unit_test(a_burst_fills_seals_within_their_size_and_the_last_write_wins),
        cmocka_unit_test(the_later_clock_wins_a_split_and_the_loser_is_listed_until_a_write_has_seen_it),
        cmocka_unit_test(a_fast_clock_affects_only_the_subjects_that_it_wrote),
        cmocka_unit_test(no_stamp_can_freeze_a_subject),
        cmocka_unit_test(an_entry_that_its_event_does_not_bear_out_leaves_the_slot_empty),
        cmocka_unit_test(a_deleted_or_expired_write_holds_its_slot_and_its_subject_is_erased),
        cmocka_unit_test(a_withdrawn_write_gives_way_and_wins_again_when_it_returns),
        cmocka_unit_test(a_write_made_during_a_rescan_beats_what_that_finds),
        cmocka_unit_test(a_carried_copy_repeats_the_stamps),
        cmocka_unit_test(a_write_whose_commit_fails_is_forgotten),
        cmocka_unit_test(a_keeper_agrees_on_the_holders_and_no_store_has_a_private_subject),
        cmocka_unit_test(a_subject_that_two_began_has_two_slots_until_its_next_write),
        cmocka_unit_test(a_private_request_that_writes_waits_for_its_key),
        cmocka_unit_test(values_go_on_when_a_topic_becomes_private),
        cmocka_unit_test(a_follower_gets_what_changed_however_far_behind_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
