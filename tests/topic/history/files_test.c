#include "topic/history/write/files.h"

#include "tests/topic/history/party.h"
#include "topic/history/repair/audit.h"
#include "topic/history/retention/file_pins.h"
#include "topic/history/retention/releasing.h"
#include "topic/rules/form.h"

enum { KIB = 1024, MIB = 1024 * KIB, LOAN_OVER_MS = 11 * 60 * 1000 };

struct posted {
    struct file_id id;
    struct cid event;
};

static struct file_description describe(struct party *party, uint64_t size)
{
    struct file_description file = {.root = cid_of(slice_from_text("root")), .size = size};
    random_fill(&party->random, file.salt, sizeof file.salt);
    return file;
}

static enum alder_status try_post(struct posted *out, struct party *party, enum person who, uint64_t size,
                                  uint64_t ttl_ms, struct alder_error *cause)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct file_description file = describe(party, size);
    file_description_write(&encoded, &file);
    struct publication publication = {.draft = {.payload = slice_from_text("f"), .file = buffer_view(&encoded)}};
    enum alder_status status = party_try_publish(party, who, &publication, 1, ttl_ms, cause);
    *out = (struct posted){file_ref_make(&file, &party->topic, &party_person(who)->id).id, publication.cid};
    return status;
}

static struct posted post(struct party *party, enum person who, uint64_t size)
{
    struct alder_error err;
    struct posted posted;
    assert_ok(try_post(&posted, party, who, size, 0, &err));
    return posted;
}

static const struct file_totals *totals(const struct party *party)
{
    return &party_state(party)->files;
}

static struct file_entry entry(struct party *party, const struct file_id *id)
{
    struct alder_error err;
    struct file_entry file;
    assert_ok(files_find(history_pending(party->history), id, &file, &err));
    return file;
}

/* A file has an entry or is listed for removal, never both. */
static bool is_doomed(struct party *party, const struct file_id *id)
{
    struct store *store = memory_store_view(party->memory);
    bool listed = false;
    party_commit(party);
    for (struct file_id next = {{0}}; files_next_doomed(store, &next, NULL) == ALDER_OK;)
        listed |= file_id_equal(&next, id);
    assert_int_equal(files_find_anywhere(store, id, NULL), listed ? ALDER_END : ALDER_OK);
    return listed;
}

static void hold(struct party *party, const struct file_id *id)
{
    struct alder_error err;
    assert_ok(history_note_file_held(party->history, id, 0, true, party->now.steady_ms, &err));
    party_settle(party);
}

static void check_and_free(struct party *party)
{
    party_commit(party);
    assert_int_equal(party_verify(party, false).faults, 0);
    party_free(party);
}

static void events_without_files_leave_no_trace(void **state)
{
    (void)state;
    struct party *party = party_new(NOBODY, ALICE, 1);
    struct publication odd = {.draft.payload = slice_from_text("file")};
    assert_int_equal(party_try_publish(party, ALICE, &odd, 1, 0, NULL), ALDER_OK);
    assert_memory_equal(totals(party), &(struct file_totals){0}, sizeof(struct file_totals));
    check_and_free(party);
}

static void the_policy_chooses_the_wanted_files_smallest_first(void **state)
{
    (void)state;
    static const struct {
        uint64_t policy;
        size_t count;
    } cases[] = {{FILES_POLICY_DEFAULT, 2}, {FILES_POLICY_NONE, 0}, {FILES_POLICY_ALL, 3}, {MIB - 1, 1}};
    static const uint64_t ascending[] = {0, MIB, MIB + 1};
    struct alder_error err;
    struct party *sender = party_new(NOBODY, ALICE, 1);
    post(sender, ALICE, MIB);
    post(sender, ALICE, MIB + 1);
    struct posted empty = post(sender, ALICE, 0);
    assert_true(totals(sender)->only_here == 3 && totals(sender)->lacking == 0);
    struct party *member = party_join(sender, BOB);
    assert_true(totals(member)->only_here == 0 && totals(member)->count == 3 && totals(member)->held_bytes == 0);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_ok(history_set_file_policy(member->history, cases[i].policy, &err));
        party_commit(member);
        party_restart(member);
        struct file_entry file = {0};
        size_t count = 0;
        while (files_next_wanted(history_pending(member->history), &file, NULL) == ALDER_OK)
            assert_int_equal(file.ref.size, ascending[count++]);
        assert_int_equal(count, cases[i].count);
    }
    hold(member, &empty.id);
    assert_int_equal(files_next_wanted(history_pending(member->history), &(struct file_entry){0}, NULL), ALDER_END);
    check_and_free(sender);
    check_and_free(member);
}

static void a_file_is_only_here_until_a_receipt_and_again_when_that_is_taken_back(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *party = party_new(NOBODY, ALICE, 1);
    struct posted file = post(party, ALICE, 10);
    static const struct {
        uint8_t holder;
        bool holds;
        uint64_t only_here;
    } steps[] = {{1, true, 0}, {1, true, 0}, {2, false, 0}, {2, true, 0}, {1, false, 0}, {2, false, 1}};
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        struct file_holder holder = {{steps[i].holder}};
        assert_ok(history_note_file_receipt(party->history, &file.id, &holder, steps[i].holds, &err));
        assert_int_equal(totals(party)->only_here, steps[i].only_here);
    }
    for (int i = 0; i <= FILE_HOLDERS_MAX; i++)
        assert_ok(history_note_file_receipt(party->history, &file.id, &(struct file_holder){{(uint8_t)i}}, true, &err));
    assert_int_equal(entry(party, &file.id).holder_count, FILE_HOLDERS_MAX);
    check_and_free(party);
}

static void deletion_expiry_and_a_purge_list_the_file_for_removal(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, ALICE, 1);
    struct posted deleted = post(sender, ALICE, 10), expiring, lasting = post(sender, ALICE, 10);
    assert_ok(try_post(&expiring, sender, ALICE, 10, 1000, &err));
    struct party *member = party_join(sender, BOB);
    assert_ok(party_try_delete(sender, ALICE, &deleted.event, &err));
    party_meet(sender, member);
    party_settle(member);
    assert_true(is_doomed(sender, &deleted.id) && is_doomed(member, &deleted.id) && !is_doomed(member, &expiring.id));
    member->now.steady_ms += 1000;
    party_settle(member);
    assert_true(is_doomed(member, &expiring.id) && !is_doomed(member, &lasting.id));
    assert_int_equal(totals(member)->count, 1);
    assert_int_equal(party_verify(member, false).faults, 0);

    history_close(member->history);
    member->history = NULL;
    assert_ok(history_purge(&member->node, &member->topic, &err));
    while (history_sweep(&member->node, NULL) == ALDER_OK) {
    }
    assert_true(is_doomed(member, &lasting.id));
    party_free(member);
    check_and_free(sender);
}

static void a_withdrawn_events_file_stays_but_does_not_stand(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(ALICE)});
    struct party *alice = party_join(owner, ALICE);
    struct posted file = post(alice, ALICE, 10);
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    party_meet(owner, alice);
    party_settle(alice);
    struct file_entry withdrawn = entry(alice, &file.id);
    assert_true(!file_entry_stands(&withdrawn) && withdrawn.is_whole && totals(alice)->standing_bytes == 0);
    assert_int_equal(files_next_own(history_pending(alice->history), &(struct file_entry){0}, NULL), ALDER_END);
    party_update(owner, (struct rules_change){.add_publishers = party_only(ALICE)});
    party_meet(owner, alice);
    party_settle(alice);
    assert_int_equal(entry(alice, &file.id).standing, 1);
    check_and_free(owner);
    check_and_free(alice);
}

static void a_waiting_request_holds_its_file_until_its_event_does(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *owner = party_create((struct rules_change){.add_requesters = party_only(ALICE)});
    struct party *alice = party_join(owner, ALICE);
    for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
        SCOPED(buffer_free) struct buffer encoded = {0}, request = {0};
        struct file_description file = describe(alice, 10);
        struct file_id id = file_ref_make(&file, &alice->topic, &party_person(ALICE)->id).id;
        file_description_write(&encoded, &file);
        struct draft draft = {.file = buffer_view(&encoded)};
        assert_ok(history_make_request(alice->history, party_person(ALICE), &draft, alice->now, &request, &err));
        assert_ok(history_hold_requested_file(alice->history, buffer_view(&request), &err));
        party_commit(alice);
        party_rebuild(alice);
        assert_true(totals(alice)->only_here == 1 && totals(alice)->count == 0);
        if (is_sealed) {
            assert_ok(
                party_try_publish(owner, OWNER, &(struct publication){.request = buffer_view(&request)}, 1, 0, &err));
            assert_true(totals(owner)->lacking == 1 && totals(owner)->only_here == 0);
            party_send(owner, alice);
        }
        assert_ok(history_drop_requested_file(alice->history, buffer_view(&request), &err));
        assert_int_equal(is_doomed(alice, &id), !is_sealed);
        assert_int_equal(totals(alice)->only_here, is_sealed);
    }
    check_and_free(owner);
    check_and_free(alice);
}

static void retain(struct party *party, uint64_t size_bytes)
{
    struct alder_error err;
    assert_ok(history_set_retention(party->history, (struct retention){.size_bytes = size_bytes}, &err));
    party_settle(party);
}

static void held_files_count_towards_the_window_and_a_larger_one_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, ALICE, 1);
    struct posted files[3], large = post(sender, ALICE, MIB + 1);
    for (size_t i = 0; i < 3; i++)
        files[i] = post(sender, ALICE, 400ULL * KIB);
    struct party *member = party_join(sender, BOB);
    retain(member, MIB);
    assert_int_equal(history_reserve_file(member->history, &large.id, NULL), ALDER_LIMIT);
    assert_int_equal(history_ask_for_file(member->history, &large.id, 0, &err), ALDER_LIMIT);
    assert_string_equal(err.message, "the file has 1048577 bytes, and the topic retains only 1048576 on this node");
    assert_int_equal(try_post(&(struct posted){0}, member, BOB, MIB + 1, 0, NULL), ALDER_LIMIT);
    hold(member, &files[2].id);
    hold(member, &files[1].id);
    assert_int_equal(party_state(member)->events, 4);
    hold(member, &files[0].id);
    assert_true(party_state(member)->events == 2 && is_doomed(member, &files[0].id));
    check_and_free(sender);
    check_and_free(member);
}

static void a_file_that_was_asked_for_outlasts_the_retention_that_it_causes(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, ALICE, 1);
    struct posted old = post(sender, ALICE, 900ULL * KIB), middle = post(sender, ALICE, 900ULL * KIB),
                  recent = post(sender, ALICE, 900ULL * KIB);
    struct party *member = party_join(sender, BOB);
    retain(member, MIB);
    hold(member, &recent.id);
    assert_ok(history_ask_for_file(member->history, &old.id, member->now.steady_ms, &err));
    hold(member, &old.id);
    hold(member, &middle.id);
    party_restart(member);
    party_settle(member);
    assert_int_equal(party_state(member)->events, 3);
    member->now.steady_ms += LOAN_OVER_MS;
    party_settle(member);
    assert_true(is_doomed(member, &old.id) && is_doomed(member, &middle.id) && !is_doomed(member, &recent.id));
    check_and_free(sender);
    check_and_free(member);
}

static void retention_waits_for_the_first_copy_of_a_file_that_is_being_taken(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *party = party_new(NOBODY, ALICE, 1);
    retain(party, MIB);
    struct posted first = post(party, ALICE, 900ULL * KIB);
    assert_ok(history_note_file_taken(party->history, &first.id, party->now.steady_ms, &err));
    post(party, ALICE, 900ULL * KIB);
    assert_ok(history_mark_shared(party->history, party_state(party)->last_arrival, &err));
    party_settle(party);
    assert_false(is_doomed(party, &first.id));
    assert_ok(history_note_file_receipt(party->history, &first.id, &(struct file_holder){{1}}, true, &err));
    party_settle(party);
    assert_true(is_doomed(party, &first.id));
    check_and_free(party);
}

static void a_quota_counts_what_is_reserved_and_keeps_room_for_events(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *sender = party_new(NOBODY, ALICE, 1);
    struct posted first = post(sender, ALICE, 500ULL * KIB), second = post(sender, ALICE, 450ULL * KIB),
                  third = post(sender, ALICE, 600ULL * KIB), large = post(sender, ALICE, MIB);
    struct party *member = party_join(sender, BOB);
    member->node.topic_quota_bytes = MIB;
    assert_int_equal(history_reserve_file(member->history, &large.id, NULL), ALDER_LIMIT);
    assert_ok(history_reserve_file(member->history, &first.id, &err));
    assert_int_equal(history_reserve_file(member->history, &second.id, NULL), ALDER_BUSY);
    assert_ok(history_ask_for_file(member->history, &second.id, 0, &err));
    assert_int_equal(history_ask_for_file(member->history, &third.id, 0, NULL), ALDER_LIMIT);
    assert_int_equal(try_post(&(struct posted){0}, member, BOB, 600ULL * KIB, 0, NULL), ALDER_LIMIT);
    party_say(member, BOB, "still fits");
    assert_ok(history_set_file_policy(member->history, FILES_POLICY_NONE, &err));
    assert_ok(history_ask_for_file(member->history, &third.id, 0, &err));
    check_and_free(sender);
    check_and_free(member);
}

static void shed_all(struct party *keeper)
{
    struct alder_error err;
    assert_ok(history_release(keeper->history, party_state(keeper)->last_arrival, &err));
    while (history_shed(keeper->history, UINT64_MAX, keeper->now, NULL) == ALDER_OK)
        party_commit(keeper);
}

static void a_keeper_sheds_around_a_file_until_it_is_confirmed_or_its_lease_ends(void **state)
{
    (void)state;
    enum ending { CONFIRMED, READER_REMOVED, LEASE_OVER, ENDING_COUNT };
    SCOPED(buffer_free) struct buffer storage = {0}, fewer = {0};
    struct peer_id ids[] = {party_person(ALICE)->id, party_person(BOB)->id};
    struct dag_list only_alice = form_write_peers(&fewer, ids, 1);
    if (peer_id_compare(&ids[0], &ids[1]) > 0) {
        ids[0] = party_person(BOB)->id;
        ids[1] = party_person(ALICE)->id;
    }
    struct dag_list readers = form_write_peers(&storage, ids, 2);
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        struct alder_error err;
        struct party *sender = party_new(NOBODY, ALICE, 1);
        party_say(sender, ALICE, "before");
        struct posted file = post(sender, ALICE, MIB);
        party_say(sender, ALICE, "after");
        party_say(sender, ALICE, "last");
        struct party *keeper = party_join(sender, NOBODY);
        assert_ok(history_set_membership(keeper->history, false, true, &err));
        assert_ok(history_reserve_file(keeper->history, &file.id, &err));
        assert_true(totals(keeper)->pinned_bytes > MIB);
        hold(keeper, &file.id);
        assert_ok(history_confirm_file(keeper->history, &file.id, &party_person(ALICE)->id, readers, &err));
        assert_ok(history_confirm_file(keeper->history, &file.id, &party_person(STRANGER)->id, readers, &err));
        /* Its lease began when the keeper took it, which was after its seal. */
        assert_ok(history_release_files(keeper->history, party_state(keeper)->last_arrival, &err));
        shed_all(keeper);
        assert_string_equal(party_log(keeper), "gap f gap last ");
        uint64_t held_back;
        assert_ok(history_measure_held_back(history_pending(keeper->history), &held_back, &err));
        assert_in_range(held_back, party_state(keeper)->bytes / 2, party_state(keeper)->bytes);
        if (ending == CONFIRMED)
            assert_ok(history_confirm_file(keeper->history, &file.id, &party_person(BOB)->id, readers, &err));
        else if (ending == READER_REMOVED)
            assert_int_equal(history_review_files(keeper->history, only_alice, &(struct file_entry){0}, NULL),
                             ALDER_END);
        else
            assert_ok(history_release_files(keeper->history, keeper->node.last_arrival, &err));
        assert_true(totals(keeper)->pinned_bytes == 0 && !is_doomed(keeper, &file.id));
        shed_all(keeper);
        assert_true(is_doomed(keeper, &file.id) && totals(keeper)->charged_bytes == 0);
        check_and_free(sender);
        check_and_free(keeper);
    }
}

static void a_rebuild_counts_the_disk_and_keeps_the_policy_and_receipts(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *party = party_new(NOBODY, ALICE, 1);
    struct posted shared = post(party, ALICE, 10), lost = post(party, ALICE, 11);
    post(party, ALICE, 20);
    assert_ok(history_note_file_receipt(party->history, &shared.id, &(struct file_holder){{1}}, true, &err));
    assert_ok(history_set_file_policy(party->history, FILES_POLICY_NONE, &err));
    party_commit(party);
    party_rebuild(party);
    const struct file_totals *after = totals(party);
    assert_true(after->count == 3 && after->held_bytes == 30 && after->only_here == 1);
    assert_true(after->policy == FILES_POLICY_NONE && !entry(party, &lost.id).is_whole);
    check_and_free(party);
}

static void verifying_finds_each_lost_row_and_a_rebuild_makes_it_again(void **state)
{
    (void)state;
    static const enum section sections[] = {SECTION_FILES, SECTION_FILE_NAMES, SECTION_FILES_OWN, SECTION_FILE_LEASES,
                                            SECTION_FILE_TOPICS};
    for (size_t i = 0; i < sizeof sections / sizeof sections[0]; i++) {
        struct alder_error err;
        struct store_row row;
        struct party *party = party_new(NOBODY, ALICE, 1);
        post(party, ALICE, 10);
        struct key key = key_start(sections[i] == SECTION_FILE_TOPICS ? 0 : party_state(party)->number, sections[i]);
        assert_ok(store_first(overlay_view(party->node.overlay), key.table, key_view(&key), &row, &err));
        assert_ok(overlay_delete(party->node.overlay, key.table, row.key, &err));
        party_commit(party);
        struct history_view view = party_view(party);
        assert_int_equal(audit_topic(&view, false, NULL), ALDER_CORRUPT);
        party_rebuild(party);
        assert_int_equal(totals(party)->only_here, 1);
        check_and_free(party);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_without_files_leave_no_trace),
        cmocka_unit_test(the_policy_chooses_the_wanted_files_smallest_first),
        cmocka_unit_test(a_file_is_only_here_until_a_receipt_and_again_when_that_is_taken_back),
        cmocka_unit_test(deletion_expiry_and_a_purge_list_the_file_for_removal),
        cmocka_unit_test(a_withdrawn_events_file_stays_but_does_not_stand),
        cmocka_unit_test(a_waiting_request_holds_its_file_until_its_event_does),
        cmocka_unit_test(held_files_count_towards_the_window_and_a_larger_one_is_refused),
        cmocka_unit_test(a_file_that_was_asked_for_outlasts_the_retention_that_it_causes),
        cmocka_unit_test(retention_waits_for_the_first_copy_of_a_file_that_is_being_taken),
        cmocka_unit_test(a_quota_counts_what_is_reserved_and_keeps_room_for_events),
        cmocka_unit_test(a_keeper_sheds_around_a_file_until_it_is_confirmed_or_its_lease_ends),
        cmocka_unit_test(a_rebuild_counts_the_disk_and_keeps_the_policy_and_receipts),
        cmocka_unit_test(verifying_finds_each_lost_row_and_a_rebuild_makes_it_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
