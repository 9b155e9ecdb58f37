/* Versions that admins and devices write: merging them, and taking back those of the dismissed and the revoked. */
#include "tests/topic/history/party.h"
#include "topic/history/graph/audience.h"
#include "topic/history/write/leaving.h"
#include "topic/rules/signing.h"

static struct alder_error err;

static struct party *parties[8];
static size_t party_count;

static struct party *track(struct party *party)
{
    return parties[party_count++] = party;
}

static struct party *join(struct party *from, enum person self)
{
    return track(party_join(from, self));
}

static int tear_down(void **state)
{
    (void)state;
    while (party_count > 0) {
        assert_int_equal(party_verify(parties[--party_count], false).faults, 0);
        party_free(parties[party_count]);
    }
    return 0;
}

/* Peers that have no node: "x", "y" and "z". */
static struct peer_ids extra(char letter)
{
    static struct identity people[3];
    identity_from_seed(&people[letter - 'x'], (uint8_t[IDENTITY_SEED_SIZE]){(uint8_t)letter});
    return (struct peer_ids){&people[letter - 'x'].id, 1};
}

static struct peer_ids alice_and_bob(void)
{
    static struct peer_id both[2];
    both[0] = party_person(ALICE)->id;
    both[1] = party_person(BOB)->id;
    return (struct peer_ids){both, 2};
}

/* Such as "OAx", for the owner, Alice and x. Valid until the next call. */
static const char *letters(struct dag_list peers)
{
    static char text[8];
    size_t len = 0;
    for (enum person person = OWNER; person < PERSON_COUNT; person++)
        if (peer_list_has(peers, &party_person(person)->id))
            text[len++] = "OABS"[person];
    for (const char *letter = "xyz"; *letter; letter++)
        if (peer_list_has(peers, extra(*letter).items))
            text[len++] = *letter;
    text[len] = 0;
    return text;
}

static struct descriptor *rules_of(struct party *party)
{
    return history_descriptor(party->history);
}

static const char *publishers(struct party *party)
{
    return letters(rules_of(party)->publishers.peers);
}

static const struct audience *audience_of(struct party *party)
{
    const struct audience *audience;
    assert_ok(history_audience(party->history, &audience, &err));
    return audience;
}

static const char *audience(struct party *party)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    const struct peer_set *readers = &audience_of(party)->readers;
    return letters(form_write_peers(&storage, readers->peers.items, readers->peers.count));
}

/* Raises the version, and leaves the rules as they were. */
static void inflate(struct party *party)
{
    for (size_t i = 0; i < 3; i++) {
        party_update(party, (struct rules_change){.add_publishers = extra('z')});
        party_update(party, (struct rules_change){.remove = extra('z')});
    }
}

/* Everybody meets everybody, until they agree. party_meet fails if the merging does not end. */
static void gather(const char *expected)
{
    for (size_t round = 0; round < 2; round++)
        for (size_t i = 1; i < party_count; i++)
            party_meet(parties[0], parties[i]);
    for (size_t i = 0; i < party_count; i++) {
        party_assert_agree(parties[0], parties[i]);
        assert_string_equal(publishers(parties[i]), expected);
    }
}

static struct descriptor_draft draft_of(const struct descriptor *previous)
{
    return draft_begin("news", previous, &previous->owner);
}

/* That is how an admin can give a version any parent. */
static void overrule_with_own_revocation(struct descriptor_draft *draft, enum person admin)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    topic_record_write_revocation(&encoded, party_person(admin), extra('y').items);
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    struct revocation own = revocation_of_record(&record);
    draft->overrules = true;
    draft_add_revocation(draft, &own);
}

/* Signs a draft, and has its signer bring it in on top of the party's last seal. */
static void bring_in(struct party *party, struct descriptor_draft *draft, enum person signer)
{
    SCOPED_DESCRIPTOR struct descriptor *version = NULL;
    assert_ok(
        draft_sign(&version, draft, &(struct signing){party_person(signer), party->now.wall_us, &party->random}, &err));
    draft_free(draft);
    struct forgery forgery = {signer, .descriptor = version, .brings_descriptor = true};
    assert_int_equal(party_offer_forgery(party, forgery).verdict, ADMIT_NEW);
}

/* Alice and Bob are admins, and x publishes. */
static struct party *create(bool is_private)
{
    return track(party_create((struct rules_change){
        .add_admins = alice_and_bob(), .add_publishers = extra('x'), .make_private = is_private}));
}

static void two_admins_that_change_and_merge_at_once_come_to_rest(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE), *bob = join(owner, BOB);
    struct party *keeper = join(owner, NOBODY);
    party_update(alice, (struct rules_change){.remove = extra('x')});
    inflate(bob);
    party_update(bob, (struct rules_change){.add_publishers = extra('y')});
    party_send(alice, keeper);
    party_send(bob, keeper);
    assert_string_equal(publishers(keeper), "Oxy");
    assert_string_equal(audience(keeper), "OABy");
    assert_int_equal(audience_of(keeper)->removed.peers.count, 1);

    party_send(keeper, alice);
    party_send(keeper, bob);
    uint64_t merged = rules_of(alice)->version;
    assert_false(cid_equal(&rules_of(alice)->cid, &rules_of(bob)->cid));
    gather("Oy");
    assert_int_equal(rules_of(owner)->version, merged);
    assert_int_equal(party_state(keeper)->open_versions, 1);

    /* What has been merged is not merged again, by a newcomer or after a rebuild. */
    party_update(bob, (struct rules_change){.add_publishers = extra('x')});
    party_rebuild(alice);
    join(bob, OWNER);
    gather("Oxy");
}

static void an_admin_leaves_to_the_owner_what_only_that_may_merge(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE), *keeper = join(owner, NOBODY);
    SCOPED_DESCRIPTOR struct descriptor *sport = NULL;
    assert_ok(descriptor_create(&sport, "sport", &(struct rules_change){0},
                                &(struct signing){party_person(OWNER), 0, &owner->random}, &err));
    party_update(owner, (struct rules_change){.link_subtopic = sport});
    inflate(alice);
    party_send(owner, keeper);
    party_send(keeper, alice);
    assert_int_equal(rules_of(alice)->merges.count, 0);

    /* Nor does it help to claim so. */
    struct descriptor_draft draft = draft_of(rules_of(alice));
    draft_add_link(&draft, &draft.merges, rules_of(owner)->cid);
    bring_in(alice, &draft, ALICE);
    gather("Ox");
    assert_int_equal(rules_of(alice)->subtopics.count, 1);
}

static void a_dismissed_admin_gains_nothing_by_forking_and_inflating(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE), *bob = join(owner, BOB);
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    party_update(alice, (struct rules_change){.remove = extra('x'), .add_publishers = party_only(STRANGER)});
    inflate(alice);
    /* Bob, who has not heard, builds on that. Only his own change is merged. */
    party_send(alice, bob);
    party_update(bob, (struct rules_change){.add_publishers = extra('y')});
    gather("Oxy");
    assert_string_equal(audience(owner), "OBxy");
    assert_int_equal(history_update(alice->history, &(struct rules_change){.remove = extra('y')}, alice->now, &err),
                     ALDER_REJECTED);
}

static void an_admin_that_is_appointed_again_does_not_get_its_old_branch_back(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE);
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    party_update(alice, (struct rules_change){.add_publishers = party_only(STRANGER)});
    party_update(owner, (struct rules_change){.add_admins = party_only(ALICE)});
    party_send(alice, owner);
    gather("Ox");
}

static void an_admins_losing_change_removes_nobody_that_has_become_an_admin(void **state)
{
    (void)state;
    struct party *owner = create(true), *keeper = join(owner, NOBODY);
    struct party *alice = join(owner, ALICE);
    party_update(owner, (struct rules_change){.add_admins = extra('x')});

    party_update(alice, (struct rules_change){.remove = extra('x')});
    party_send(owner, keeper);
    party_send(alice, keeper);
    assert_string_equal(audience(keeper), "OABx");
    gather("Ox");
    assert_string_equal(letters(rules_of(owner)->admins), "ABx");
}

static void an_admin_cannot_have_the_owner_repeat_an_old_charter(void **state)
{
    (void)state;
    struct party *owner = create(false);
    SCOPED_DESCRIPTOR struct descriptor *first = descriptor_hold(rules_of(owner));
    party_update(owner,
                 (struct rules_change){.add_admins = extra('z'), .set_linking = true, .linking = LINKING_CUSTOM});
    struct party *alice = join(owner, ALICE);
    party_update(owner, (struct rules_change){.remove = extra('z'), .set_linking = true, .linking = LINKING_LAST_SEEN});

    /* Against the first version as its parent, hers seems to appoint z. */
    struct descriptor_draft draft = draft_of(rules_of(alice));
    draft.previous = first;
    overrule_with_own_revocation(&draft, ALICE);
    bring_in(alice, &draft, ALICE);
    gather("Ox");
    assert_string_equal(letters(rules_of(owner)->admins), "AB");
    assert_int_equal(rules_of(owner)->linking, LINKING_LAST_SEEN);
}

static void a_fork_cannot_hide_a_pending_change_by_naming_it_as_its_parent(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE), *keeper = join(owner, NOBODY);
    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    struct party *bob = join(owner, BOB);
    inflate(owner);
    party_update(bob, (struct rules_change){.remove = extra('x')});
    party_send(owner, keeper);
    party_send(bob, keeper);

    struct descriptor false_parent = *rules_of(alice);
    false_parent.cid = rules_of(bob)->cid;
    struct descriptor_draft draft = draft_of(rules_of(alice));
    draft.previous = &false_parent;
    overrule_with_own_revocation(&draft, ALICE);
    bring_in(alice, &draft, ALICE);
    party_send(alice, keeper);
    assert_string_equal(audience(keeper), "OB");
}

static void a_window_that_starts_among_old_versions_merges_none_of_them(void **state)
{
    (void)state;
    struct party *owner = create(false), *alice = join(owner, ALICE);
    party_update(owner, (struct rules_change){.add_publishers = extra('y')});
    party_update(owner, (struct rules_change){.remove = extra('y')});
    party_update(owner, (struct rules_change){.add_publishers = extra('z')});
    struct history_view view = party_view(owner);
    SCOPED(buffer_free) struct buffer storage = {0};
    struct parcel parcel;
    struct held_seal seal = party_last_seal(alice);
    assert_ok(history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err));
    assert_ok(history_read_parcel(&view, seal.arrival, NULL, 0, &storage, &parcel, &err));
    assert_int_equal(party_offer(alice, parcel).verdict, ADMIT_NEW);

    /* The version that removed y never comes. */
    party_say(owner, OWNER, "later");
    view = party_view(owner);
    seal = party_last_seal(owner);
    assert_ok(history_read_parcel(&view, seal.arrival, &seal.key, 0, &storage, &parcel, &err));
    assert_int_equal(party_offer(alice, parcel).verdict, ADMIT_NEW);
    party_settle(alice);
    assert_string_equal(publishers(alice), "Oxz");
}

static void steal(struct party *device)
{
    party_update(device, (struct rules_change){.remove = extra('x'), .add_publishers = party_only(STRANGER)});
    inflate(device);
}

static void revoke_and_cut(struct party *home, enum person device, struct party *with)
{
    party_revoke(home, device);
    party_send(with, home);
}

static void what_a_revoked_device_did_before_stays_and_its_later_changes_fall(void **state)
{
    (void)state;
    const enum person roots[] = {OWNER, ALICE}, devices[] = {OWNER_PHONE, ALICE_PHONE};
    for (size_t i = 0; i < 2; i++) {
        struct party *owner = create(true), *bob = join(owner, BOB), *phone = join(owner, devices[i]);
        party_update(phone, (struct rules_change){.add_publishers = party_only(BOB)});
        party_send(phone, bob);
        struct party *home = track(party_new(OWNER, roots[i], 7));
        revoke_and_cut(home, devices[i], bob);
        assert_int_equal(rules_of(home)->revoked.count, 1);

        steal(phone);
        if (devices[i] == OWNER_PHONE)
            party_update(phone, (struct rules_change){.add_admins = party_only(STRANGER)});
        party_send(phone, bob);
        party_update(bob, (struct rules_change){.add_publishers = extra('y')});
        party_send(home, bob);
        gather("OBxy");
        assert_string_equal(letters(rules_of(bob)->admins), "AB");
        assert_string_equal(audience(bob), "OABxy");
        party_rebuild(home);
        gather("OBxy");
        tear_down(NULL);
    }
}

static void while_the_rules_are_unsound_the_stranger_is_no_reader_and_nothing_is_dropped(void **state)
{
    (void)state;
    struct party *owner = create(true), *phone = join(owner, OWNER_PHONE), *keeper = join(owner, NOBODY);
    party_say(owner, OWNER, "old");
    party_say(owner, OWNER, "new");
    party_send(owner, phone);
    revoke_and_cut(owner, OWNER_PHONE, keeper);
    steal(phone);
    party_update(phone, (struct rules_change){.set_retain = true, .retain.age_ms = 5000});
    party_send(phone, keeper);
    party_send_records(owner, keeper);
    party_settle(keeper);
    keeper->now.steady_ms += 10000;
    party_settle(keeper);
    assert_string_equal(publishers(keeper), "OS");
    assert_string_equal(audience(keeper), "OAB");
    assert_int_equal(party_state(keeper)->events, 2);
}

static void a_stolen_change_falls_also_where_retention_has_dropped_its_seal(void **state)
{
    (void)state;
    struct party *owner = create(false);
    party_update(owner, (struct rules_change){.set_retain = true, .retain.age_ms = 5000});
    struct party *phone = join(owner, ALICE_PHONE);
    party_update(phone, (struct rules_change){.add_publishers = extra('y')});
    struct party *alice = join(phone, ALICE);
    revoke_and_cut(alice, ALICE_PHONE, phone);
    steal(phone);
    party_send(phone, owner);
    struct seal_key stolen = party_last_seal(owner).key;
    owner->now.steady_ms += 10000;
    owner->now.wall_us += 10000000;
    party_say(owner, OWNER, "later");
    party_say(owner, OWNER, "still later");
    party_send(owner, phone);
    party_settle(owner);
    assert_true(seal_key_compare(&party_state(owner)->floor, &stolen) > 0);
    assert_string_equal(publishers(owner), "OSy");

    party_send_records(alice, owner);
    party_settle(owner);
    assert_string_equal(publishers(owner), "Oxy");
}

static void the_owner_that_built_on_a_stolen_admins_change_keeps_only_its_own(void **state)
{
    (void)state;
    struct party *owner = create(true), *alice = join(owner, ALICE), *phone = join(owner, ALICE_PHONE);
    revoke_and_cut(alice, ALICE_PHONE, owner);
    steal(phone);
    party_send(phone, owner);
    party_update(owner, (struct rules_change){.remove = party_only(BOB), .add_publishers = extra('y')});
    /* Alice's version has the lesser term, so she writes another, under the owner's new charter. */
    party_send(owner, alice);
    assert_string_equal(letters(rules_of(alice)->admins), "A");
    assert_string_equal(publishers(alice), "Ox");
    gather("Oxy");
    assert_string_equal(audience(owner), "OAxy");
}

static void a_merge_that_took_in_a_stolen_change_falls_with_it(void **state)
{
    (void)state;
    struct party *owner = create(false), *bob = join(owner, BOB), *phone = join(owner, ALICE_PHONE);
    struct party *alice = join(owner, ALICE);
    revoke_and_cut(alice, ALICE_PHONE, owner);
    party_update(phone, (struct rules_change){.add_publishers = party_only(STRANGER)});
    party_update(bob, (struct rules_change){.add_publishers = extra('y')});
    inflate(bob);
    party_send(phone, bob);
    assert_string_equal(publishers(bob), "OSxy");
    party_send_records(alice, bob);
    party_settle(bob);
    assert_string_equal(publishers(bob), "Oxy");
}

static void a_stolen_devices_leaving_is_void(void **state)
{
    (void)state;
    struct party *owner = create(true), *phone = join(owner, ALICE_PHONE);
    assert_ok(history_write_leaving(phone->history, party_person(ALICE_PHONE), &err));
    party_commit(phone);
    party_send(phone, owner);
    assert_string_equal(audience(owner), "OBx");
    party_revoke(owner, ALICE_PHONE);
    assert_string_equal(audience(owner), "OABx");
}

static void two_copies_of_the_root_revoke_different_devices(void **state)
{
    (void)state;
    struct party *owner = create(true), *home = join(owner, OWNER);
    struct party *phone = join(owner, OWNER_PHONE), *tablet = join(owner, OWNER_TABLET);
    revoke_and_cut(owner, OWNER_PHONE, home);
    revoke_and_cut(home, OWNER_TABLET, phone);
    /* Each thief builds on the version that revokes the other. */
    party_send(owner, tablet);
    party_send(home, phone);
    steal(phone);
    steal(tablet);
    party_send(tablet, owner);
    party_send(phone, home);
    assert_string_equal(publishers(owner), "OS");
    party_meet(owner, home);
    gather("Ox");
    assert_int_equal(rules_of(owner)->revoked.count, 2);
}

static void an_accomplice_cannot_carry_a_stolen_charter_over_to_a_sound_parent(void **state)
{
    (void)state;
    struct party *owner = create(false), *phone = join(owner, OWNER_PHONE), *home = join(owner, OWNER);
    SCOPED_DESCRIPTOR struct descriptor *sound = descriptor_hold(rules_of(owner));
    revoke_and_cut(home, OWNER_PHONE, owner);
    party_update(phone, (struct rules_change){.add_admins = party_only(STRANGER)});
    party_update(phone, (struct rules_change){.add_admins = extra('z')});
    struct descriptor_draft draft = draft_of(rules_of(phone));
    draft.previous = sound;
    overrule_with_own_revocation(&draft, STRANGER);
    bring_in(phone, &draft, STRANGER);

    party_send(phone, owner);
    party_send_records(home, owner);
    party_settle(owner);
    assert_string_equal(letters(rules_of(owner)->admins), "AB");
}

static void a_true_admins_change_under_a_stolen_charter_is_merged_once(void **state)
{
    (void)state;
    struct party *owner = create(false), *phone = join(owner, OWNER_PHONE);
    SCOPED_DESCRIPTOR struct descriptor *sound = descriptor_hold(rules_of(owner));
    revoke_and_cut(owner, OWNER_PHONE, phone);
    party_update(phone, (struct rules_change){.add_admins = party_only(STRANGER)});
    struct descriptor_draft draft = draft_of(rules_of(phone));
    draft.previous = sound;
    peer_set_add(&draft.publishers.listed, extra('y').items, 1);
    overrule_with_own_revocation(&draft, BOB);
    bring_in(phone, &draft, BOB);
    party_send(phone, owner);
    assert_string_equal(publishers(owner), "Oxy");
    assert_string_equal(letters(rules_of(owner)->admins), "AB");
    assert_int_equal(rules_of(owner)->term, 0);
}

static void a_reader_that_left_is_out_until_it_returns_or_is_added_again(void **state)
{
    (void)state;
    struct party *owner = create(true);
    party_update(owner, (struct rules_change){.add_readers = party_only(STRANGER)});
    struct party *alice = join(owner, ALICE), *guest = join(owner, STRANGER);
    const struct {
        bool returns;
        struct rules_change change;
        const char *audience;
    } cases[] = {
        {true, {.add_publishers = extra('y')}, "OABSxy"},
        {false, {.add_readers = party_only(STRANGER)}, "OABSxy"},
        {false, {.remove = extra('y')}, "OABx"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cid era = *descriptor_era(rules_of(alice));
        assert_ok(history_write_leaving(guest->history, party_person(STRANGER), &err));
        party_commit(guest);
        party_send(guest, alice);
        assert_false(strchr(audience(alice), 'S'));
        assert_int_equal(audience_of(alice)->removed.peers.count, 0);
        if (cases[i].returns)
            assert_ok(history_write_returns(guest->history, NULL, &err));
        party_commit(guest);
        party_send(guest, alice);
        party_update(alice, cases[i].change);
        assert_string_equal(audience(alice), cases[i].audience);
        assert_string_equal(letters(rules_of(alice)->readers.peers), cases[i].audience);
        assert_int_equal(cid_equal(&era, descriptor_era(rules_of(alice))), cases[i].returns);
        party_send(alice, guest);
    }
}

static void an_admins_deletions_stand_while_it_is_one_and_the_owner_adopts_those_it_knows(void **state)
{
    (void)state;
    struct party *owner = create(false);
    struct cid spam = party_say(owner, OWNER, "spam"), news = party_say(owner, OWNER, "news");
    struct party *alice = join(owner, ALICE), *bob = join(owner, BOB);
    assert_ok(party_try_delete(alice, ALICE, &spam, &err));
    party_send(alice, owner);
    assert_string_equal(party_log(owner), "news ");
    assert_string_equal(party_log(join(owner, NOBODY)), "news ");

    party_update(owner, (struct rules_change){.remove = party_only(ALICE)});
    assert_ok(party_try_delete(alice, ALICE, &news, &err));
    party_send(alice, bob);
    assert_string_equal(party_log(bob), "");
    /* Bob's seal keeps hers standing. */
    party_update(bob, (struct rules_change){.add_publishers = extra('y')});
    party_send(owner, bob);
    gather("Oxy");
    assert_string_equal(party_log(bob), "news ");
    assert_int_equal(party_state(bob)->lacking, 0);
}

static void a_deletion_with_anothers_appointment_neither_erases_nor_passes_as_a_tombstone(void **state)
{
    (void)state;
    struct party *owner = create(false), *fresh = join(owner, NOBODY);
    struct cid news = party_say(owner, OWNER, "news");
    struct held_seal published = party_last_seal(owner);
    SCOPED(buffer_free) struct buffer deletion = {0}, storage = {0}, packed = {0};
    struct appointment bobs = descriptor_appointment(rules_of(owner), &party_person(BOB)->id);
    assert_ok(deletion_encode_appointed(&deletion, &owner->topic, &news, party_person(ALICE), &bobs, &err));
    struct dag_list list = {1, buffer_view(&deletion)};
    assert_int_equal(party_offer_forgery(owner, (struct forgery){ALICE, .deletes = list}).verdict, ADMIT_NEW);
    party_settle(owner);
    assert_string_equal(party_log(owner), "news ");

    struct history_view view = party_view(owner);
    struct parcel parcel;
    struct bundle bundle;
    assert_ok(history_read_parcel(&view, published.arrival, NULL, 0, &storage, &parcel, &err));
    assert_ok(bundle_decode(&bundle, parcel.bundle, &err));
    bundle_write(&packed, bundle.seal.encoded, (struct slice){0}, list);
    assert_int_equal(party_offer(fresh, (struct parcel){.bundle = buffer_view(&packed)}).verdict, ADMIT_MISSING_BODIES);
}

static void only_the_key_that_signed_a_version_brings_it_in(void **state)
{
    (void)state;
    struct party *owner = create(false), *phone = join(owner, ALICE_PHONE);
    party_update(phone, (struct rules_change){.remove = extra('x')});
    const enum person signers[] = {BOB, ALICE, ALICE_TABLET, ALICE_PHONE};
    for (size_t i = 0; i < COUNT_OF(signers); i++) {
        struct forgery forgery = {signers[i], .descriptor = rules_of(phone), .brings_descriptor = true};
        assert_int_equal(party_offer_forgery(owner, forgery).verdict,
                         signers[i] == ALICE_PHONE ? ADMIT_NEW : ADMIT_REFUSED);
    }
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(two_admins_that_change_and_merge_at_once_come_to_rest),
        TEST(an_admin_leaves_to_the_owner_what_only_that_may_merge),
        TEST(a_dismissed_admin_gains_nothing_by_forking_and_inflating),
        TEST(an_admin_that_is_appointed_again_does_not_get_its_old_branch_back),
        TEST(an_admins_losing_change_removes_nobody_that_has_become_an_admin),
        TEST(an_admin_cannot_have_the_owner_repeat_an_old_charter),
        TEST(a_fork_cannot_hide_a_pending_change_by_naming_it_as_its_parent),
        TEST(a_window_that_starts_among_old_versions_merges_none_of_them),
        TEST(what_a_revoked_device_did_before_stays_and_its_later_changes_fall),
        TEST(while_the_rules_are_unsound_the_stranger_is_no_reader_and_nothing_is_dropped),
        TEST(a_stolen_change_falls_also_where_retention_has_dropped_its_seal),
        TEST(the_owner_that_built_on_a_stolen_admins_change_keeps_only_its_own),
        TEST(a_merge_that_took_in_a_stolen_change_falls_with_it),
        TEST(a_stolen_devices_leaving_is_void),
        TEST(two_copies_of_the_root_revoke_different_devices),
        TEST(an_accomplice_cannot_carry_a_stolen_charter_over_to_a_sound_parent),
        TEST(a_true_admins_change_under_a_stolen_charter_is_merged_once),
        TEST(a_reader_that_left_is_out_until_it_returns_or_is_added_again),
        TEST(an_admins_deletions_stand_while_it_is_one_and_the_owner_adopts_those_it_knows),
        TEST(a_deletion_with_anothers_appointment_neither_erases_nor_passes_as_a_tombstone),
        TEST(only_the_key_that_signed_a_version_brings_it_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
