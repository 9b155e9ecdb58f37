/* Files among members that lie, stall or ask for too much, and nodes that are no members. */
#include "dht/message.h"
#include "tests/topic/replicate/trading.h"
#include "topic/replicate/files/words.h"

static struct guest *sender, *rogue, *taker;
static struct sample_file *file;

static void inject(struct guest *from, const struct guest *to, struct message message)
{
    message.file = file->ref.id;
    guest_inject(from, to, &message);
}

static void inject_list(struct guest *from, const struct guest *to, struct message message, struct message_list *list)
{
    message.list = message_list_view(list);
    inject(from, to, message);
    message_list_free(list);
}

static void ask_for(struct guest *from, const struct guest *to, uint64_t segment, uint64_t slot, size_t times)
{
    struct message_list slots = {0};
    for (; slots.count < times; slots.count++)
        dag_write_uint(&slots.items, slot);
    inject_list(from, to, (struct message){.type = MESSAGE_GET, .segment = segment, .insists = true}, &slots);
}

static void claim(struct guest *from, const struct guest *to, enum words_kind kind, enum stance stance, size_t times)
{
    struct message_list words = {0};
    while (words.count < times)
        words_add(&words, (struct word){file->ref.id, stance});
    inject_list(from, to, (struct message){.type = MESSAGE_FILES, .reason = kind, .holder = {1}}, &words);
}

/* The rogue has the whole file, as the sender does. */
static void meet(uint64_t seed)
{
    club_begin((struct cluster_options){.seed = seed, .bandwidth = 10 * TEN_MBIT});
    sender = club_host(NULL);
    rogue = club_add(sender, ORDINARY);
    taker = club_add(sender, ORDINARY);
    club_run(3000);
    file = guest_share(sender, LEAVES(100));
    guest_want(rogue, file);
    assert_soon(3000, guest_holds(rogue, file) && guests_are_neighbours(rogue, taker));
}

static enum lie { CORRUPT, SHORT, LONG, OTHER_LEAF, DENY, DENY_AS_GIVEN, SILENCE, LIE_COUNT } lie;

static void answer_falsely(void *context, uint64_t slot)
{
    (void)context;
    struct message answer = {.type = MESSAGE_BLOCK, .slot = slot};
    SCOPED(buffer_free) struct buffer bytes = {0};
    struct slice block =
        sample_file_block(file, slot_block(0, lie == OTHER_LEAF && slot < FILE_FANOUT ? slot ^ 1 : slot));
    buffer_append(&bytes, block.data, block.len - (lie == SHORT));
    bytes.data[bytes.len / 2] ^= lie == CORRUPT;
    if (lie == LONG)
        buffer_append_byte(&bytes, 0);
    answer.data = buffer_view(&bytes);
    if (lie == DENY || lie == DENY_AS_GIVEN)
        answer = (struct message){.type = MESSAGE_DENY, .slot = slot, .data = {bytes.data, lie == DENY ? 0 : 1000}};
    if (lie != SILENCE)
        inject(rogue, taker, answer);
}

static void replace_blocks(struct guest *from, struct guest *to, const struct message *message)
{
    if (from == rogue && to == taker && message->type == MESSAGE_BLOCK)
        world_after(from->node->machine.world, 1, answer_falsely, NULL, message->slot);
}

static void a_false_source_is_passed_over(void **state)
{
    for (size_t run = 0; run < 2 * LIE_COUNT; run++) {
        bool is_alone = run >= LIE_COUNT;
        lie = (enum lie)(run % LIE_COUNT);
        meet(run);
        rogue->mutes = MUTE(MESSAGE_BLOCK);
        club_tap(replace_blocks);
        if (is_alone) {
            cluster_stop(sender->node, CLUSTER_QUIT);
            guest_want(taker, file);
            assert_soon(lie == SILENCE ? 65000 : 5000, guest_stage(taker) == FILE_NOBODY);
            assert_int_equal(guest_rack(taker)->progress[TICKET].leaves, 0);
            club_start(sender);
        } else {
            guest_want(taker, file);
        }
        assert_soon(4000, guest_stage(taker) == FILE_DONE && guest_holds(taker, file));
        assert_int_equal(guest_counters(taker).blocks_refused > 0, lie <= OTHER_LEAF);
        if (lie <= OTHER_LEAF) {
            assert_true(taker->notices[CORE_NOTICE_PEER] > 0);
            assert_in_range(rogue->sent[MESSAGE_BLOCK], 1, 8);
        }
        club_end(state);
    }
}

static void a_taker_that_passes_nothing_on_only_delays_the_others(void **state)
{
    (void)state;
    meet(1);
    file = guest_share(sender, LEAVES(300));
    rogue->mutes = MUTE(MESSAGE_MAP) | MUTE(MESSAGE_BLOCK);
    guest_want(rogue, file);
    guest_want(taker, file);
    club_run(100);
    rogue->mutes |= MUTE(MESSAGE_FILES);
    assert_soon(7000, guest_stage(taker) == FILE_DONE);
}

static void a_false_size_fails_at_the_root(void **state)
{
    (void)state;
    meet(2);
    struct file_description description;
    assert_true(file_description_read(&description, buffer_view(&file->description)));
    description.size = FILE_SIZE_MAX;
    SCOPED(buffer_free) struct buffer encoded = {0};
    file_description_write(&encoded, &description);
    guest_publish(rogue, (struct replica_publish){.draft = &(struct draft){.file = buffer_view(&encoded)}}, "");
    struct slice root = sample_file_block(file, (struct file_block){1, 0});
    struct sample_file forged = {.ref = file_ref_make(&description, club_topic(), guest_id(rogue))};
    file = &forged;
    rogue->mutes = MUTE(MESSAGE_DENY);
    guest_want(taker, file);
    assert_soon(100, taker->sent[MESSAGE_GET] > 0);
    inject(rogue, taker, (struct message){.type = MESSAGE_BLOCK, .slot = SLOT_COUNT - 1, .data = root});
    assert_soon(100, guest_stage(taker) == FILE_FAILED);
    assert_int_equal(guest_rack(taker)->causes[TICKET].status, ALDER_MALFORMED);
}

static void unasked_blocks_are_not_stored_and_get_their_sender_dropped(void **state)
{
    (void)state;
    meet(3);
    club_run(60000);
    assert_true(guests_are_neighbours(taker, rogue));
    struct slice root = sample_file_block(file, (struct file_block){1, 0});
    for (size_t i = 0; i < 16; i++)
        inject(rogue, taker, (struct message){.type = MESSAGE_BLOCK, .slot = FILE_FANOUT, .data = root});
    assert_soon(100, !guests_are_neighbours(taker, rogue));
    assert_int_equal(guest_rack(taker)->jobs_max, 0);
}

static void what_one_member_can_ask_is_bounded(void **state)
{
    (void)state;
    meet(4);
    size_t served = sender->sent[MESSAGE_BLOCK];
    const uint64_t places[][2] = {{0, 100}, {0, FILE_FANOUT + 1}, {1, 0}, {UINT32_MAX, FILE_FANOUT}};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        ask_for(rogue, sender, places[i][0], places[i][1], 1);
    size_t denied = sender->sent[MESSAGE_DENY];
    club_run(100);
    assert_int_equal(sender->sent[MESSAGE_DENY] - denied, COUNT_OF(places));
    assert_int_equal(guest_counters(sender).messages_malformed, 0);

    ask_for(rogue, sender, 0, SLOT_COUNT, 1);
    ask_for(rogue, sender, UINT64_C(1) << 32, 0, 1);
    ask_for(rogue, sender, 0, 0, 257);
    claim(rogue, sender, WORDS_ASK, STANCE_SOME, WORDS_MAX + 1);
    club_run(100);
    assert_int_equal(guest_counters(sender).messages_malformed, 4);
    assert_int_equal(sender->sent[MESSAGE_BLOCK], served);

    /* It stops reading, so what it asks for has to wait on the disk. */
    guest_rack(sender)->jobs_max = 0;
    ask_for(rogue, sender, 0, 0, 256);
    club_run(6);
    cluster_set_side(rogue->node, 1);
    guest_want(taker, file);
    assert_soon(3000, guest_stage(taker) == FILE_DONE);
    assert_in_range(sender->sent[MESSAGE_BLOCK] - served, 100, 160);
    assert_in_range(guest_rack(sender)->jobs_max, 1, 32);
}

static void a_flood_of_questions_is_not_passed_on(void **state)
{
    (void)state;
    meet(5);
    for (uint64_t i = 1; i <= 1000; i++)
        inject(rogue, taker, (struct message){.type = MESSAGE_LOCATE, .serial = i, .hops = UINT64_MAX});
    club_run(1000);
    assert_in_range(taker->sent[MESSAGE_LOCATE], 1, 50);
}

static void a_member_that_never_takes_what_it_says_is_not_waited_for(void **state)
{
    (void)state;
    meet(6);
    file = guest_share(sender, LEAVES(100));
    club_run(1000);
    rogue->mutes = MUTE(MESSAGE_FILES);
    claim(rogue, sender, WORDS_TELL, STANCE_TAKING, 1);
    assert_soon(100, guest_status(sender).files_being_taken == 1);
    for (size_t i = 0; i < 40; i++) {
        claim(rogue, sender, WORDS_ANSWER, STANCE_TAKING, 1);
        club_run(1000);
    }
    assert_int_equal(guest_status(sender).files_being_taken, 0);
}

static void name_false_holders(void *context, uint64_t number)
{
    (void)context;
    for (uint8_t i = 1; i <= 100; i++) {
        struct message_list holders = {.count = 1};
        dht_write_contact(&holders.items,
                          &(struct contact){{{i, (uint8_t)number}}, address_from_ipv4((uint8_t[]){203, 0, 113, i}, 1)});
        inject_list(rogue, taker, (struct message){.type = MESSAGE_FOUND, .serial = number}, &holders);
    }
}

static void answer_questions_falsely(struct guest *from, struct guest *to, const struct message *message)
{
    if (from == taker && to == rogue && message->type == MESSAGE_LOCATE)
        world_after(from->node->machine.world, 1, name_false_holders, NULL, message->serial);
}

static void false_holders_do_not_hide_a_true_one(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    club_forbid_relays();
    sender = club_host(NULL);
    taker = club_add_distant(sender, NULL);
    for (size_t i = 1; !guests_are_neighbours(taker, rogue = club_guest(i));)
        i++;
    club_tap(answer_questions_falsely);
    file = guest_share(sender, LEAVES(40));
    uint64_t failed = core_status(cluster_core(taker->node)).counters.dials_failed;
    guest_want(taker, file);
    assert_soon(1000, guest_stage(taker) == FILE_DONE);
    club_run(20000);
    assert_in_range(core_status(cluster_core(taker->node)).counters.dials_failed - failed, 0, 6);
}

static void name_false_takers(void *context, uint64_t number)
{
    name_false_holders(context, 0);
    if (number > 0)
        world_after(rogue->node->machine.world, 100000, name_false_takers, NULL, number - 1);
}

static void a_source_cannot_have_many_addresses_dialled(void **state)
{
    (void)state;
    meet(10);
    cluster_stop(sender->node, CLUSTER_QUIT);
    rogue->mutes = MUTE(MESSAGE_BLOCK);
    guest_want(taker, file);
    name_false_takers(NULL, 10);
    club_run(1500);
    assert_in_range(taker->node->end_count_max, 8, 25);
}

static size_t told;

static void count_what_rogue_is_told(struct guest *from, struct guest *to, const struct message *message)
{
    (void)from;
    told += to == rogue && message_is_about_files(message->type) &&
            !(message->type == MESSAGE_GUEST && message->reason == GUEST_END);
}

static void try_everything(void)
{
    told = 0;
    club_tap(count_what_rogue_is_told);
    inject(rogue, sender, (struct message){.type = MESSAGE_GUEST, .reason = GUEST_ASK});
    inject(rogue, sender, (struct message){.type = MESSAGE_GUEST, .reason = GUEST_WELCOME});
    claim(rogue, sender, WORDS_ASK, STANCE_WHOLE, 1);
    inject(rogue, sender, (struct message){.type = MESSAGE_ASK_MAP});
    inject(rogue, sender, (struct message){.type = MESSAGE_LOCATE, .serial = 1});
    ask_for(rogue, sender, 0, 0, 1);
    club_run(1000);
    assert_int_equal(told, 0);
    assert_int_equal(guest_state(sender).files.only_here, 1);
}

static void a_stranger_hears_nothing_of_a_private_file(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    sender = club_host(&(struct rules_change){.make_private = true});
    file = guest_share(sender, LEAVES(40));
    rogue = club_add_outsider(sender, ORDINARY);
    club_run(1000);
    try_everything();
}

static void a_removed_reader_gets_no_more_blocks(void **state)
{
    for (size_t as_guest = 0; as_guest < 2; as_guest++) {
        club_begin((struct cluster_options){.seed = 9, .bandwidth = TEN_MBIT});
        sender = club_host(&(struct rules_change){.make_private = true});
        rogue = club_add_distant(sender, sender);
        for (size_t i = 1; !as_guest && !guests_are_neighbours(sender, rogue); i++)
            rogue = club_guest(i);
        file = guest_share(sender, LEAVES(400));
        guest_want(rogue, file);
        assert_soon(2000, guest_stage(rogue) == FILE_FETCHING);
        club_run(500);
        club_update(sender, &(struct rules_change){.remove = {guest_id(rogue), 1}});
        size_t served = sender->sent[MESSAGE_BLOCK];
        club_run(500);
        assert_int_equal(sender->sent[MESSAGE_BLOCK], served);
        try_everything();
        club_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_false_source_is_passed_over),
        CLUB_TEST(a_taker_that_passes_nothing_on_only_delays_the_others),
        CLUB_TEST(a_false_size_fails_at_the_root),
        CLUB_TEST(unasked_blocks_are_not_stored_and_get_their_sender_dropped),
        CLUB_TEST(what_one_member_can_ask_is_bounded),
        CLUB_TEST(a_flood_of_questions_is_not_passed_on),
        CLUB_TEST(a_member_that_never_takes_what_it_says_is_not_waited_for),
        CLUB_TEST(false_holders_do_not_hide_a_true_one),
        CLUB_TEST(a_source_cannot_have_many_addresses_dialled),
        CLUB_TEST(a_stranger_hears_nothing_of_a_private_file),
        CLUB_TEST(a_removed_reader_gets_no_more_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
