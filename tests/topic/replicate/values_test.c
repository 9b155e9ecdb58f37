/* Values between nodes: kept writes reach those that sync cannot bring them to, and count only while they may. */
#include <stdio.h>

#include "event/bundle.h"
#include "event/vouch.h"
#include "tests/topic/replicate/club.h"
#include "topic/history/read/values.h"
#include "topic/history/write/admit_kept.h"
#include "topic/history/write/records.h"
#include "topic/replicate/values/ranges.h"
#include "topic/rules/policy.h"

static struct alder_error err;
static const struct rules_change open_window = {.anyone_publishes = true, .set_retain = true, .retain = {1, 0}};
static const struct rules_change listed_window = {.set_retain = true, .retain = {1, 0}};

static void write_with(struct guest *guest, const char *subject, const char *text, uint64_t ttl_ms)
{
    struct draft draft = {.payload = slice_from_text(text), .subject = slice_from_text(subject), .write = WRITE_SET};
    guest_publish(guest, (struct replica_publish){.draft = &draft, .ttl_ms = ttl_ms}, "");
}

static void await_results(struct guest *guest)
{
    assert_soon(20000, guest->published == guest->tickets);
}

static struct cid set(struct guest *guest, const char *subject, const char *text)
{
    write_with(guest, subject, text, 0);
    await_results(guest);
    return guest->last_cid;
}

static void delete_write(struct guest *guest, struct cid target)
{
    guest_publish(guest, (struct replica_publish){.draft = &(struct draft){.deletes = target}}, "");
    await_results(guest);
}

/* Has a window of one byte pass all that was written so far. */
static void move_on(struct guest *guest)
{
    for (size_t i = 0; i < 2; i++) {
        guest_say(guest, "filler");
        await_results(guest);
        club_run(7000);
    }
}

static void retain(struct guest *guest, uint64_t bytes)
{
    assert_ok(history_set_retention(replica_history(guest_replica(guest)), (struct retention){bytes, 0}, &err));
    replica_history_written(guest_replica(guest), cluster_moment(guest->node));
}

static struct guest *add_archivist(const struct guest *peer)
{
    struct guest *guest = club_add(peer, ORDINARY);
    retain(guest, 1 << 30);
    return guest;
}

static struct history_view view_of(const struct guest *guest)
{
    struct history_view view = {0};
    history_view_open(&view, cluster_store(guest->node), club_topic(), NULL);
    return view;
}

static struct slot_row slot_of(const struct guest *guest, const char *subject)
{
    struct history_view view = view_of(guest);
    struct value_slot slot = value_slot_of_subject(slice_from_text(subject));
    struct slot_row row = {0};
    if (view.state.number != 0)
        assert_ok(end_is_ok(value_slots_read(&view, &slot, &row, &err)));
    return row;
}

/* An empty text stands for no value. */
static bool has(const struct guest *guest, const char *subject, const char *text)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct history_view view = view_of(guest);
    struct slot_row row = slot_of(guest, subject);
    struct replay_item item;
    if (!slot_has_value(&row, cluster_moment(guest->node).steady_ms))
        return *text == 0;
    assert_ok(values_read(&view, &row, &storage, &item, NULL, &err));
    return slice_equal(item.event.payload, slice_from_text(text));
}

static bool all_have(const char *subject, const char *text)
{
    for (size_t i = 0; i < club_size(); i++)
        if (cluster_is_running(club_guest(i)->node) && !has(club_guest(i), subject, text))
            return false;
    return true;
}

static size_t sent_by_all(enum message_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < club_size(); i++)
        count += club_guest(i)->sent[type];
    return count;
}

static void come_back(struct guest *guest, const struct guest *peer)
{
    club_start(guest);
    assert_ok(cluster_introduce(guest->node, peer->node, &err));
    club_join(guest);
}

/* ---- Reconciling ---- */

static void a_newcomer_has_caught_up_only_with_the_kept_values_and_gets_each_seal_once(void **state)
{
    (void)state;
    enum { SUBJECTS = 5000 };
    club_begin((struct cluster_options){.seed = 1});
    struct guest *owner = club_host(&open_window), *reader = club_add(owner, ORDINARY);
    for (size_t i = 0; i < SUBJECTS; i++) {
        char subject[16];
        snprintf(subject, sizeof subject, "s%zu", i);
        write_with(owner, subject, subject, 0);
    }
    move_on(owner);
    assert_int_equal(guest_state(owner).values.kept, SUBJECTS);
    cluster_stop(reader->node, CLUSTER_QUIT);

    owner->sent_bytes[MESSAGE_VALUES] = 0;
    struct guest *newcomer = club_add(owner, ORDINARY);
    assert_soon(10000, guest_status(newcomer).caught_up);
    assert_int_equal(guest_state(newcomer).values.set, SUBJECTS);
    assert_true(has(newcomer, "s4711", "s4711"));
    assert_in_range(owner->sent_bytes[MESSAGE_VALUES], 1, guest_state(owner).values.kept_bytes);

    size_t questions = sent_by_all(MESSAGE_COMPARE_VALUES);
    club_run(600000);
    assert_int_equal(sent_by_all(MESSAGE_COMPARE_VALUES), questions);
}

static void nothing_is_compared_without_values_or_without_a_window(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *owner = club_host(&(struct rules_change){.anyone_publishes = true});
    club_add(owner, ORDINARY);
    move_on(owner);
    assert_int_equal(sent_by_all(MESSAGE_HAVE_VALUES), 0);
    for (size_t i = 0; i < 300; i++) {
        write_with(owner, "price", "1", 0);
        club_run(2);
        if (i % 100 == 0)
            club_add(owner, ORDINARY);
    }
    set(owner, "price", "2");
    assert_soon(30000, all_have("price", "2"));
    assert_int_equal(sent_by_all(MESSAGE_COMPARE_VALUES), 0);
}

static void a_node_that_returns_erases_what_was_deleted_and_revives_nothing(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3});
    struct guest *owner = club_host(&open_window), *reader = club_add(owner, ORDINARY);
    struct guest *narrow = club_add(owner, ORDINARY), *archivist = add_archivist(owner);
    struct cid secret = set(owner, "secret", "hunter2");
    set(owner, "price", "103");
    move_on(owner);
    assert_true(all_have("secret", "hunter2"));
    cluster_stop(narrow->node, CLUSTER_QUIT);
    cluster_stop(archivist->node, CLUSTER_QUIT);
    delete_write(owner, secret);
    set(reader, "price", "120");
    move_on(owner);

    come_back(narrow, owner);
    come_back(archivist, owner);
    assert_soon(30000, all_have("secret", "") && all_have("price", "120"));
    assert_int_equal(slot_of(narrow, "secret").holding, HOLDING_DELETED);
    assert_null(strstr(guest_log(archivist), "hunter2"));
}

static void a_write_that_only_one_node_kept_reaches_those_that_hold_all_the_history(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 4});
    struct guest *owner = club_host(&open_window), *archivist = add_archivist(owner);
    struct guest *first = club_add(owner, ORDINARY), *second = club_add(first, ORDINARY);
    club_run(5000);
    cluster_set_side(first->node, 1);
    cluster_set_side(second->node, 1);
    set(first, "apart", "written");
    move_on(first);
    move_on(owner);
    cluster_stop(first->node, CLUSTER_QUIT);
    cluster_stop(archivist->node, CLUSTER_QUIT);
    cluster_set_side(second->node, 0);
    assert_soon(120000, has(owner, "apart", "written"));
    come_back(archivist, owner);
    assert_soon(30000, all_have("apart", "written"));
}

/* ---- Removals ---- */

static struct guest *add_publisher(struct guest *owner)
{
    struct guest *guest = club_add(owner, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(guest), 1}});
    club_run(3000);
    return guest;
}

static void remove_guest(struct guest *owner, const struct guest *guest)
{
    club_update(owner, &(struct rules_change){.remove = {guest_id(guest), 1}});
}

static void a_removed_publishers_values_and_deletions_stay_and_reach_a_newcomer(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 5});
    struct guest *owner = club_host(&listed_window), *writer = add_publisher(owner);
    struct guest *stale = club_add(owner, ORDINARY);
    struct cid kept = set(writer, "kept", "old"), regretted = set(writer, "regretted", "oops");
    move_on(owner);
    cluster_stop(stale->node, CLUSTER_QUIT);
    delete_write(writer, regretted);
    move_on(owner);
    set(writer, "recent", "new");
    club_run(1000);
    uint64_t changes = guest_state(writer).values.changes;
    remove_guest(owner, writer);
    move_on(owner);
    assert_int_equal(guest_state(writer).values.changes, changes);

    struct guest *newcomer = club_add(owner, ORDINARY);
    come_back(stale, owner);
    assert_soon(30000, all_have("kept", "old") && all_have("recent", "new") && all_have("regretted", ""));
    struct slot_row row = slot_of(newcomer, "kept");
    assert_true(cid_equal(&row.holder.rank.cid, &kept));
}

static void values_stay_when_a_topic_goes_from_anyone_to_a_list(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 6});
    struct guest *owner = club_host(&open_window), *stranger = club_add(owner, ORDINARY);
    club_run(3000);
    set(stranger, "greeting", "hello");
    move_on(owner);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(owner), 1}});
    move_on(owner);
    assert_false(policy_may_publish(replica_rules(guest_replica(stranger)), guest_id(stranger)));
    club_add(owner, ORDINARY);
    assert_soon(30000, all_have("greeting", "hello"));
}

/* The writer goes on while the owner, cut off, removes it. Another publisher builds on the first of two writes. */
static void writes_that_the_remover_never_saw_count_as_they_do_in_the_history(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    struct guest *owner = club_host(&listed_window), *writer = add_publisher(owner), *builder = add_publisher(owner);
    struct guest *archivist = add_archivist(builder);
    set(writer, "price", "seen");
    move_on(owner);
    cluster_set_side(owner->node, 1);
    set(writer, "stock", "built on");
    club_run(1000);
    move_on(builder);
    set(writer, "price", "unseen");
    move_on(writer);
    assert_true(has(builder, "price", "unseen") && slot_of(builder, "price").holder.is_kept);
    remove_guest(owner, writer);

    cluster_set_side(owner->node, 0);
    assert_soon(300000, all_have("price", "seen") && all_have("stock", "built on"));
    cluster_stop(archivist->node, CLUSTER_QUIT);
    club_add(owner, ORDINARY);
    assert_soon(30000, all_have("price", "seen") && all_have("stock", "built on"));
}

/* ---- Forged parcels ---- */

/* A seal with one write to "price". */
struct forgery {
    const struct guest *publisher;
    const struct guest *author; /* Of the event, if that is another. */
    struct cid descriptor;      /* None for the receiver's current one. */
    uint64_t clock, stamp;      /* 0 for now. */
    uint64_t ttl_ms, ttl_left_ms;
    const struct guest *deleter; /* Its tombstone goes in the event's place. */
    enum { SOUND, WITHHELD, WRONG_EVENT, WRONG_SIGNATURE, WRONG_INDEX, REPEATED_WRITE } flaw;
    size_t copies; /* Further ones of the parcel. */
};

static struct cid last_forged_seal;

static void forge_event(struct buffer *out, const struct guest *author)
{
    static const uint8_t nonce[EVENT_NONCE_SIZE];
    struct event event = {.topic = *club_topic(),
                          .payload = slice_from_text("forged"),
                          .subject = slice_from_text("price"),
                          .write = write_kind_encoded(WRITE_SET),
                          .author = *guest_id(author),
                          .publisher = *guest_id(author),
                          .created = slice_from_text("2020-01-01T00:00:00.000Z")};
    memcpy(event.nonce, nonce, sizeof nonce);
    assert_ok(event_encode(out, &event, &err));
}

static enum alder_status offer(struct guest *to, struct forgery forgery, struct kept_haul *haul)
{
    SCOPED(buffer_free)
    struct buffer event = {0}, values = {0}, seal = {0}, witness = {0}, tombstone = {0}, writes = {0}, parcels = {0};
    struct moment now = cluster_moment(to->node);
    forge_event(&event, forgery.author ? forgery.author : forgery.publisher);
    struct cid cid = cid_of(buffer_view(&event));
    struct seal_draft draft = {.topic = *club_topic(),
                               .descriptor = cid_is_none(&forgery.descriptor) ? guest_state(to).descriptor.cid
                                                                              : forgery.descriptor,
                               .events = &cid,
                               .event_count = 1,
                               .clock = forgery.clock ? forgery.clock : now.wall_us,
                               .ttl_ms = forgery.ttl_ms};
    value_entry_write(&values, &(struct value_entry){.slot = value_slot_of_subject(slice_from_text("price")),
                                                     .stamp = forgery.stamp ? forgery.stamp : draft.clock});
    draft.values = (struct dag_list){1, buffer_view(&values)};
    assert_ok(seal_encode(&seal, &draft, &forgery.publisher->node->identity, &err));
    last_forged_seal = cid_of(buffer_view(&seal));
    if (forgery.flaw == WRONG_SIGNATURE)
        ((uint8_t *)memmem(seal.data, seal.len, "signature", 9))[20] ^= 1;
    event.data[event.len - 1] ^= forgery.flaw == WRONG_EVENT;
    if (forgery.deleter)
        assert_ok(deletion_encode(&tombstone, club_topic(), &cid, &forgery.deleter->node->identity, &err));

    struct parcelled_write write = {forgery.flaw == WRONG_INDEX, forgery.ttl_left_ms,
                                    .tombstone = buffer_view(&tombstone)};
    if (!forgery.deleter && forgery.flaw != WITHHELD)
        write.event = buffer_view(&event);
    size_t count = 1 + (forgery.flaw == REPEATED_WRITE);
    for (size_t i = 0; i < count; i++)
        kept_parcel_append_write(&writes, &write);
    bundle_write(&witness, buffer_view(&seal), (struct slice){0}, (struct dag_list){0});
    for (size_t i = 0; i <= forgery.copies; i++)
        kept_parcel_append(&parcels, &(struct kept_parcel){buffer_view(&witness), {count, buffer_view(&writes)}});
    enum alder_status status =
        history_admit_kept(replica_history(guest_replica(to)),
                           (struct dag_list){1 + forgery.copies, buffer_view(&parcels)}, now, haul, &err);
    replica_history_written(guest_replica(to), now);
    club_run(20);
    return status;
}

static void assert_haul(struct guest *to, struct forgery forgery, size_t taken, size_t refused)
{
    struct kept_haul haul;
    assert_ok(offer(to, forgery, &haul));
    assert_int_equal(haul.taken, taken);
    assert_int_equal(haul.refused, refused);
}

static void a_parcel_that_no_honest_node_sends_is_refused_whole(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    struct guest *owner = club_host(&listed_window), *writer = add_publisher(owner);
    struct guest *reader = club_add(owner, ORDINARY);
    club_run(3000);
    const struct {
        struct forgery forgery;
        const char *cause;
    } cases[] = {
        {{writer, .flaw = WRONG_EVENT}, "does not hash"},    {{writer, .flaw = WRONG_SIGNATURE}, "signature"},
        {{writer, .flaw = WRONG_INDEX}, "not of its seal"},  {{writer, .flaw = REPEATED_WRITE}, "out of order"},
        {{writer, .deleter = reader}, "neither its author"}, {{writer, .descriptor = {{1}}}, "descriptor is absent"},
        {{writer, .copies = KEPT_PARCELS_MAX}, "too many"},  {{.publisher = reader}, "publish"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        enum alder_status status = offer(reader, cases[i].forgery, &(struct kept_haul){0});
        if ((status != ALDER_MALFORMED && status != ALDER_REJECTED) || !strstr(err.message, cases[i].cause))
            fail_msg("%s: got status %d, \"%s\"", cases[i].cause, (int)status, err.message);
        assert_int_equal(guest_state(reader).values.changes, 0);
    }
    assert_haul(reader, (struct forgery){writer, .copies = KEPT_PARCELS_MAX - 1}, 1, 0);
    assert_soon(30000, all_have("price", "forged"));
}

static void a_kept_write_can_always_be_beaten(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 9});
    struct guest *owner = club_host(&open_window), *rogue = club_add(owner, ORDINARY);
    club_run(3000);
    assert_haul(owner, (struct forgery){rogue, .clock = SEAL_CLOCK_WALL_MAX}, 0, 1);
    assert_haul(owner, (struct forgery){rogue, .clock = 5, .stamp = SEAL_CLOCK_WALL_MAX}, 0, 0);
    assert_haul(owner, (struct forgery){rogue, .clock = SEAL_CLOCK_WALL_MAX - 1}, 1, 0);
    set(owner, "price", "honest");
    assert_soon(30000, all_have("price", "honest"));
}

static void vouch_for(struct guest *signer, struct guest *at, const struct cid *object)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    vouch_write_fields(&fields, (struct slice){object->bytes, CID_SIZE});
    assert_ok(history_write_record(replica_history(guest_replica(at)), RECORD_VOUCH, buffer_view(&fields),
                                   &signer->node->identity, NULL, &err));
    replica_history_written(guest_replica(at), cluster_moment(at->node));
}

static void a_removed_publisher_can_neither_backdate_nor_delete_nor_vouch(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 10});
    struct guest *owner = club_host(&listed_window), *writer = add_publisher(owner);
    struct forgery early = {writer, .descriptor = guest_state(owner).descriptor.cid, .clock = 1000};
    struct forgery backdated = early, deletion = early;
    backdated.clock++;
    deletion.deleter = writer;
    assert_haul(owner, early, 1, 0);
    remove_guest(owner, writer);
    club_run(3000);

    assert_haul(owner, deletion, 0, 1);
    assert_haul(owner, backdated, 0, 1);
    vouch_for(writer, owner, &last_forged_seal);
    assert_haul(owner, backdated, 0, 1);
    assert_true(has(owner, "price", "forged") && slot_of(owner, "price").holder.rank.stamp == early.clock);
    vouch_for(owner, owner, &last_forged_seal);
    assert_haul(owner, backdated, 1, 0);
}

static void a_neighbour_can_neither_withhold_an_event_for_good_nor_shorten_its_time(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 11});
    struct guest *owner = club_host(&open_window), *reader = club_add(owner, ORDINARY);
    club_run(3000);
    struct forgery write = {owner, .clock = 1000, .ttl_ms = 600000, .ttl_left_ms = UINT64_MAX}, lie = write;
    assert_haul(owner, write, 1, 0);
    lie.flaw = WITHHELD;
    assert_haul(reader, lie, 1, 0);
    assert_int_equal(slot_of(reader, "price").holding, HOLDING_LACKING);
    assert_soon(30000, all_have("price", "forged"));

    for (lie.ttl_left_ms = 0, lie.flaw = SOUND; lie.ttl_left_ms < 2; lie.ttl_left_ms++)
        assert_haul(reader, lie, 0, 0);
    assert_true(all_have("price", "forged"));
    club_run(write.ttl_ms);
    assert_haul(reader, write, 0, 0);
    assert_true(all_have("price", ""));
}

static void nodes_agree_on_a_write_that_a_second_seal_lists_otherwise(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 12});
    struct guest *owner = club_host(&open_window), *rogue = club_add(owner, ORDINARY);
    club_run(3000);
    assert_haul(owner, (struct forgery){owner, .clock = 1000}, 1, 0);
    assert_soon(30000, all_have("price", "forged"));
    assert_haul(rogue, (struct forgery){owner, .clock = 1000, .ttl_ms = 60000, .ttl_left_ms = 60000}, 1, 0);
    assert_soon(30000, slot_of(owner, "price").expires_ms != 0);
    assert_haul(rogue, (struct forgery){rogue, owner, .clock = 1000}, 1, 0);
    assert_soon(20000, all_have("price", ""));
}

/* ---- Dishonest neighbours ---- */

static struct guest *rogue, *victim;
static uint64_t open_round;
static enum message_type open_type;

static void note_question(struct guest *from, struct guest *to, const struct message *message)
{
    if (from == victim && to == rogue &&
        (message->type == MESSAGE_COMPARE_VALUES || message->type == MESSAGE_FETCH_VALUES)) {
        open_round = message->round;
        open_type = message->type;
    }
}

static void meet_rogue(uint64_t seed)
{
    club_begin((struct cluster_options){.seed = seed});
    rogue = club_host(&open_window);
    club_add(rogue, ORDINARY);
    set(rogue, "price", "1");
    move_on(rogue);
    cluster_stop(club_guest(1)->node, CLUSTER_QUIT);
    rogue->mutes = UINT64_C(1) << MESSAGE_VALUES;
    victim = club_add(rogue, ORDINARY);
    open_type = MESSAGE_UNKNOWN;
    club_tap(note_question);
}

static void answer_fetch(struct slice next)
{
    assert_soon(5000, open_type == MESSAGE_FETCH_VALUES || guest_status(victim).caught_up);
    open_type = MESSAGE_UNKNOWN;
    guest_inject(rogue, victim, &(struct message){.type = MESSAGE_VALUES, .round = open_round, .data = next});
}

static void a_walk_that_a_neighbour_draws_out_is_given_up_and_made_again(void **state)
{
    (void)state;
    meet_rogue(13);
    uint8_t next[VALUE_SLOT_SIZE] = {0};
    for (uint64_t step = 1; !guest_status(victim).caught_up; step++) {
        assert_true(step < 1000);
        bytes_put_uint(next + 8, 8, step);
        answer_fetch((struct slice){next, sizeof next});
    }
    assert_true(has(victim, "price", ""));
    rogue->mutes = 0;
    assert_soon(300000, has(victim, "price", "1"));
}

static void false_questions_and_answers_are_counted_as_faults(void **state)
{
    (void)state;
    meet_rogue(14);
    static const uint8_t start[VALUE_SLOT_SIZE];
    answer_fetch((struct slice){start, sizeof start});
    club_run(20);
    assert_int_equal(guest_counters(victim).messages_malformed, 1);

    const struct {
        enum message_type type;
        size_t ranges, bytes;
        bool is_sound;
    } cases[] = {
        {MESSAGE_COMPARE_VALUES, 128, 16, true}, {MESSAGE_COMPARE_VALUES, 129, 16, false},
        {MESSAGE_COMPARE_VALUES, 1, 15, false},  {MESSAGE_FETCH_VALUES, 2, (size_t)256 * SLOT_MARK_SIZE, true},
        {MESSAGE_FETCH_VALUES, 1, 54, false},    {MESSAGE_FETCH_VALUES, 1, (size_t)513 * SLOT_MARK_SIZE, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        static const uint8_t zeros[513 * SLOT_MARK_SIZE];
        SCOPED_LIST struct message_list list = {0};
        while (list.count < cases[i].ranges)
            slot_range_write(&list, &(struct slot_range){0}, (struct slice){zeros, cases[i].bytes});
        uint64_t faults = guest_counters(victim).messages_malformed;
        guest_inject(rogue, victim,
                     &(struct message){.type = cases[i].type, .round = 1, .list = message_list_view(&list)});
        club_run(20);
        assert_int_equal(guest_counters(victim).messages_malformed, faults + !cases[i].is_sound);
    }
}

/* ---- Keepers ---- */

static void a_keeper_hands_on_the_values_of_seals_that_it_has_dropped(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 15});
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    struct guest *owner = club_host_at(keeper, ORDINARY, &open_window);
    set(owner, "price", "1");
    move_on(owner);
    assert_true(slot_of(keeper, "price").holder.is_kept);
    cluster_stop(owner->node, CLUSTER_QUIT);
    club_run(3600000);
    struct guest *newcomer = club_add(keeper, ORDINARY);
    assert_soon(30000, has(newcomer, "price", "1"));
}

static void a_full_keeper_takes_no_more_kept_writes(void **state)
{
    (void)state;
    enum { SUBJECTS = 40, KEEP_BYTES = 100 << 10 };
    static char text[8 << 10];
    memset(text, 'x', sizeof text - 1);
    club_begin((struct cluster_options){.seed = 16});
    struct guest *owner = club_host(&open_window);
    club_add(owner, ORDINARY);
    for (size_t i = 0; i < SUBJECTS; i++)
        set(owner, (char[]){(char)('A' + i), 0}, text);
    move_on(owner);
    struct guest *keeper = club_add_outsider(owner, (struct cluster_traits){.core.keep_bytes = KEEP_BYTES});
    assert_ok(cluster_introduce(owner->node, keeper->node, &err));
    assert_soon(600000, guest_state(keeper).values.kept > 0);
    club_run(60000);
    struct topic_state kept = guest_state(keeper);
    assert_in_range(topic_state_disk_bytes(&kept), 1, KEEP_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_newcomer_has_caught_up_only_with_the_kept_values_and_gets_each_seal_once),
        CLUB_TEST(nothing_is_compared_without_values_or_without_a_window),
        CLUB_TEST(a_node_that_returns_erases_what_was_deleted_and_revives_nothing),
        CLUB_TEST(a_write_that_only_one_node_kept_reaches_those_that_hold_all_the_history),
        CLUB_TEST(a_removed_publishers_values_and_deletions_stay_and_reach_a_newcomer),
        CLUB_TEST(values_stay_when_a_topic_goes_from_anyone_to_a_list),
        CLUB_TEST(writes_that_the_remover_never_saw_count_as_they_do_in_the_history),
        CLUB_TEST(a_parcel_that_no_honest_node_sends_is_refused_whole),
        CLUB_TEST(a_kept_write_can_always_be_beaten),
        CLUB_TEST(a_removed_publisher_can_neither_backdate_nor_delete_nor_vouch),
        CLUB_TEST(a_neighbour_can_neither_withhold_an_event_for_good_nor_shorten_its_time),
        CLUB_TEST(nodes_agree_on_a_write_that_a_second_seal_lists_otherwise),
        CLUB_TEST(a_walk_that_a_neighbour_draws_out_is_given_up_and_made_again),
        CLUB_TEST(false_questions_and_answers_are_counted_as_faults),
        CLUB_TEST(a_keeper_hands_on_the_values_of_seals_that_it_has_dropped),
        CLUB_TEST(a_full_keeper_takes_no_more_kept_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
