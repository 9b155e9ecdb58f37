/* Shared groups among members that lie, replay, withhold, or may not work. */
#include "tests/topic/replicate/hiring.h"

#include <stdlib.h>

#include "topic/history/tables/tallies.h"
#include "topic/replicate/groups/beat.h"

static struct alder_error err;
static ARRAY_OF(struct buffer) recorded;
static const struct guest *recorded_guest;
static const struct cipher_key no_key;

static int forget_recording(void **state)
{
    for (size_t i = 0; i < recorded.count; i++)
        buffer_free(&recorded.items[i]);
    free(recorded.items);
    memset(&recorded, 0, sizeof recorded);
    return hiring_end(state);
}

static void record_beats(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    struct beat beat;
    if (from == recorded_guest && message->type == MESSAGE_BEAT &&
        beat_decode(&beat, message->data, NULL) == ALDER_OK && peer_id_equal(&beat.peer, guest_id(from)))
        buffer_append(ARRAY_PUSH(&recorded), message->data.data, message->data.len);
}

static struct event_mark mark_of(const struct cid *id)
{
    return mark_make(&no_key, id, slice_from_text(HIRED_GROUP));
}

static struct buffer tally_by(const struct identity *signer, const struct cid *topic, const void *marks, size_t count)
{
    struct buffer out = {0};
    assert_ok(tally_encode(&out, topic, UINT32_MAX, (struct slice){marks, count * MARK_SIZE}, signer, &err));
    return out;
}

/* Fills in the topic and the group. */
static struct buffer beat_by(const struct identity *signer, struct beat beat)
{
    struct group_tag tag = {.hash = mark_of(club_topic())};
    struct buffer out = {0};
    beat.topic = cid_is_none(&beat.topic) ? *club_topic() : beat.topic;
    beat.tags = (struct slice){(const uint8_t *)&tag, sizeof tag};
    assert_ok(beat_encode(&out, &beat, signer, &err));
    return out;
}

static void send_and_free(struct guest *from, const struct guest *to, enum message_type type, struct buffer object)
{
    guest_inject(from, to, &(struct message){.type = type, .data = buffer_view(&object)});
    buffer_free(&object);
}

static void recorded_beats_do_not_keep_a_dead_worker_alive(void **state)
{
    (void)state;
    gather_guests(3, 1);
    struct guest *dead = club_guest(2), *liar = club_guest(1), *victim = club_guest(0);
    recorded_guest = dead;
    club_tap(record_beats);
    struct sim_worker *survivor = hire(victim, 1);
    hire(dead, 1000000);
    order(victim, 20, 0);
    club_run(90000);
    assert_int_equal(work_done.finished, 19);
    cluster_stop(dead->node, CLUSTER_VANISH);
    for (size_t i = 0; i < recorded.count && i < 60; i++) {
        guest_inject(liar, victim, &(struct message){.type = MESSAGE_BEAT, .data = buffer_view(&recorded.items[i])});
        club_run(1000);
        if (i == 11)
            assert_int_equal(work_done.finished, 20);
        if (i >= 11)
            assert_int_equal(survivor->news.workers, 1);
    }
}

static void made_up_workers_only_delay_a_start(void **state)
{
    (void)state;
    gather_guests(2, 1);
    order(club_guest(0), 5, 0);
    struct sim_worker *worker = hire(club_guest(0), 1);
    for (uint64_t second = 0; second < 32; second++) {
        uint8_t echo[sizeof(struct echo)] = {[8] = 0x7f, [16] = 1}; /* Of a serial that is yet to come. */
        bytes_put_uint(echo, 8, beat_worker_of(guest_id(club_guest(0)), &(struct peer_id){{0}}, worker->nonce));
        for (uint64_t i = 0; i < 10; i++)
            send_and_free(club_guest(1), club_guest(0), MESSAGE_BEAT,
                          beat_by(&club_guest(1)->node->identity,
                                  (struct beat){.nonce = 10 * second + i, .serial = 1, .echoes = {echo, sizeof echo}}));
        club_run(1000);
        assert_true(second > 28 || work_done.finished == 0);
        assert_int_equal(worker->news.workers, 1);
    }
    assert_int_equal(work_done.finished, 5);
}

static void only_publishers_and_listed_readers_work(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    struct guest *owner = club_host(&(struct rules_change){0});
    struct guest *outsider = club_add(owner, ORDINARY), *bystander = club_add(owner, ORDINARY);
    order(owner, 1, 0);
    club_run(3000);
    struct event_mark mark = mark_of(&owner->last_cid);
    send_and_free(outsider, owner, MESSAGE_NEW_TALLY, tally_by(&outsider->node->identity, club_topic(), &mark, 1));
    send_and_free(outsider, owner, MESSAGE_BEAT, beat_by(&outsider->node->identity, (struct beat){.serial = 1}));
    struct sim_worker *refused = hire(outsider, 1);
    club_run(3000);
    assert_int_equal(refused->failure, ALDER_REJECTED);
    assert_int_equal(guest_tallies(owner) + guest_tallies(bystander) + owner->sent[MESSAGE_BEAT], 0);
    hire(owner, 1);
    assert_soon(2000, work_done.finished == 1);
}

static void forged_or_foreign_objects_are_faults(void **state)
{
    (void)state;
    for (int kind = 0; kind < 5; kind++) {
        gather_guests(2, 1);
        const struct identity *liar = &club_guest(1)->node->identity;
        struct identity forger = *liar;
        forger.id = *guest_id(club_guest(0));
        static const struct event_mark marks[TALLY_MARKS_MAX + 1];
        const struct cid other = {{1}};
        struct buffer object = kind == 0   ? tally_by(&forger, club_topic(), marks, 1)
                               : kind == 1 ? tally_by(liar, &other, marks, 1)
                               : kind == 2 ? tally_by(liar, club_topic(), marks, TALLY_MARKS_MAX + 1)
                               : kind == 3 ? beat_by(&forger, (struct beat){.serial = 1})
                                           : beat_by(liar, (struct beat){other, .serial = 1});
        send_and_free(club_guest(1), club_guest(0), kind < 3 ? MESSAGE_NEW_TALLY : MESSAGE_BEAT, object);
        club_run(100);
        assert_int_equal(guest_counters(club_guest(0)).messages_malformed, 1);
        assert_int_equal(guest_tallies(club_guest(0)), 0);
        hiring_end(state);
    }
}

static void a_signer_cannot_fill_the_disk(void **state)
{
    (void)state;
    gather_guests(2, 1);
    struct event_mark marks[TALLY_MARKS_MAX] = {0};
    for (uint64_t i = 0; i < 300; i++) {
        bytes_put_uint(marks[0].bytes, 8, i);
        send_and_free(club_guest(1), club_guest(0), MESSAGE_NEW_TALLY,
                      tally_by(&club_guest(1)->node->identity, club_topic(), marks, TALLY_MARKS_MAX));
        club_run(5);
    }
    club_run(100);
    assert_in_range(guest_state(club_guest(0)).record_bytes, 4000000, 4 << 20);
}

static void a_neighbour_that_never_gives_its_tallies_only_slows_the_work(void **state)
{
    (void)state;
    gather_guests(2, 1);
    hire(club_guest(0), 10);
    club_run(2000);
    club_guest(1)->mutes = UINT64_C(1) << MESSAGE_TALLIES | UINT64_C(1) << MESSAGE_TALLY_SUMS;
    order(club_guest(0), 1000, 0);
    for (size_t second = 0; second < 50; second++) {
        guest_inject(club_guest(1), club_guest(0),
                     &(struct message){.type = MESSAGE_HAVE_TALLIES, .summary.digest = {1}});
        club_run(1000);
        assert_true(second > 20 || work_done.finished < 10);
    }
    assert_int_equal(work_done.finished, 1000);
}

static void a_beat_counts_only_after_its_tally(void **state)
{
    (void)state;
    gather_guests(3, 1);
    struct guest *sender = club_guest(0), *middle = club_guest(1);
    struct event_mark mark = {{1}};
    struct buffer encoded = tally_by(&sender->node->identity, club_topic(), &mark, 1);
    struct beat beat = {.serial = 1, .era = UINT32_MAX, .tally = cid_of(buffer_view(&encoded))};
    send_and_free(sender, middle, MESSAGE_BEAT, beat_by(&sender->node->identity, beat));
    club_run(100);
    assert_int_equal(middle->sent[MESSAGE_BEAT], 0);
    send_and_free(sender, middle, MESSAGE_NEW_TALLY, encoded);
    send_and_free(sender, middle, MESSAGE_BEAT, beat_by(&sender->node->identity, beat));
    club_run(100);
    assert_int_equal(middle->sent[MESSAGE_BEAT], 1);
}

static void a_beat_does_not_count_while_its_sender_has_more_tallies(void **state)
{
    (void)state;
    gather_guests(3, 1);
    struct guest *sender = club_guest(0), *middle = club_guest(1);
    sender->mutes = UINT64_C(1) << MESSAGE_TALLIES;
    guest_inject(sender, middle, &(struct message){.type = MESSAGE_HAVE_TALLIES, .summary.digest = {1}});
    send_and_free(sender, middle, MESSAGE_BEAT, beat_by(&sender->node->identity, (struct beat){.serial = 1}));
    club_run(1000);
    assert_int_equal(middle->sent[MESSAGE_BEAT], 0);
}

static void withhold_later_beats(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    if (from == club_guest(1) && message->type == MESSAGE_BEAT && from->sent[MESSAGE_BEAT] > 1)
        from->mutes = UINT64_C(1) << MESSAGE_BEAT;
}

static void a_worker_starts_nothing_until_the_others_count_it(void **state)
{
    (void)state;
    gather_guests(2, 1);
    hire(club_guest(0), 100);
    order(club_guest(0), 200, 0);
    club_run(3000);
    club_tap(withhold_later_beats);
    struct sim_worker *late = hire(club_guest(1), 100);
    club_run(6000);
    assert_int_equal(late->news.stage, WORKER_WORKING);
    assert_int_equal(late->news.workers, 2);
    assert_int_equal(work_done.starts_on[1], 0);
}

static void what_a_removed_worker_finished_is_not_repeated_on_a_new_node(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    struct guest *owner = club_host(&(struct rules_change){0}), *deputy = club_add(owner, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(deputy), 1}});
    struct sim_worker *removed = hire(deputy, 100);
    order(owner, 30, 0);
    assert_soon(10000, work_done.finished == 30);
    club_run(1000);
    club_update(owner, &(struct rules_change){.remove = {guest_id(deputy), 1}});
    assert_soon(1000, removed->failure == ALDER_REJECTED);
    hire(owner, 1);
    club_run(3000);
    struct guest *newcomer = club_add(owner, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(newcomer), 1}});
    struct sim_worker *worker = hire(newcomer, 1);
    club_run(15000);
    assert_int_equal(worker->news.settled, 30);
    assert_int_equal(work_done.repeats, 0);
}

static void a_private_group_cannot_be_told_by_guessing_its_name(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    struct guest *owner = club_host(&(struct rules_change){.make_private = true});
    struct guest *reader = club_add_outsider(owner, ORDINARY);
    club_update(owner, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    club_join(reader);
    recorded_guest = reader;
    club_tap(record_beats);
    hire(owner, 10);
    hire(reader, 10);
    order(owner, 50, 0); /* Out of touch, so under a fresh key. */
    club_run(3000);
    order(owner, 50, 0);
    assert_soon(10000, work_done.finished == 100);
    club_run(1000);
    assert_int_equal(work_done.repeats, 0);
    assert_true(work_done.starts_on[1] > 0 && recorded.count > 0);
    struct event_mark tag = mark_of(club_topic()), mark = mark_of(&owner->last_cid);
    for (size_t i = 0; i < recorded.count; i++)
        assert_null(memmem(recorded.items[i].data, recorded.items[i].len, &tag, sizeof tag));
    assert_int_equal(tallies_find_mark(history_pending(replica_history(guest_replica(owner))), &mark, NULL), ALDER_END);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(recorded_beats_do_not_keep_a_dead_worker_alive, forget_recording),
        WORK_TEST(made_up_workers_only_delay_a_start),
        WORK_TEST(only_publishers_and_listed_readers_work),
        WORK_TEST(forged_or_foreign_objects_are_faults),
        WORK_TEST(a_signer_cannot_fill_the_disk),
        WORK_TEST(a_neighbour_that_never_gives_its_tallies_only_slows_the_work),
        WORK_TEST(a_beat_counts_only_after_its_tally),
        WORK_TEST(a_beat_does_not_count_while_its_sender_has_more_tallies),
        WORK_TEST(a_worker_starts_nothing_until_the_others_count_it),
        WORK_TEST(what_a_removed_worker_finished_is_not_repeated_on_a_new_node),
        cmocka_unit_test_teardown(a_private_group_cannot_be_told_by_guessing_its_name, forget_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
