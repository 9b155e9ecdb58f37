/* Signed records reach every member ahead of the seals, at a cost that follows the difference, and receipts wait for
 * them. */
#include "core/links/wire.h"
#include "tests/event/samples.h"
#include "tests/topic/history/sample_records.h"
#include "tests/topic/replicate/club.h"
#include "topic/history/tables/record_sums.h"

enum { LATER_KIND = 99 };

static struct alder_error err;
static uint64_t grants, grant_traffic; /* Of gathering. */

static uint64_t record_traffic(void)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < club_size(); i++)
        for (size_t type = MESSAGE_RECORDS; type <= MESSAGE_FETCH_RECORDS; type++)
            bytes += club_guest(i)->sent_bytes[type];
    return bytes - grant_traffic;
}

/* A private topic of that many readers, all of whom have joined but the last `outside`. */
static struct guest *gather(size_t readers, size_t outside)
{
    club_begin((struct cluster_options){.seed = 1});
    struct guest *host = club_host(&(struct rules_change){.make_private = true});
    for (size_t i = 1; i < readers; i++) {
        struct guest *guest = (i < readers - outside ? club_add : club_add_outsider)(club_guest(i - 1), ORDINARY);
        club_update(host, &(struct rules_change){.add_readers = {guest_id(guest), 1}});
    }
    club_run(90000);
    grants = guest_state(host).records.count;
    grant_traffic = 0;
    grant_traffic = record_traffic();
    return host;
}

static void add(struct guest *guest, const struct topic_record *record)
{
    assert_ok(history_add_record(replica_history(guest_replica(guest)), record, RECORD_MADE_HERE, &err));
    replica_history_written(guest_replica(guest), cluster_moment(guest->node));
}

static void write_some(struct guest *guest, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        add(guest, sample_record(LATER_KIND, club_topic(), &guest->node->identity, size, NULL));
}

static bool all_hold(uint64_t count)
{
    for (size_t i = 0; i < club_size(); i++)
        if (guest_state(club_guest(i)).records.count != grants + count)
            return false;
    return true;
}

static void a_small_record_reaches_all_at_once_with_no_round(void **state)
{
    (void)state;
    struct guest *host = gather(8, 0);
    club_run(90000);
    assert_int_equal(record_traffic(), 0);
    uint64_t rounds = club_counters().sync_rounds;
    write_some(host, 1, 100);
    assert_soon(100, all_hold(1));
    assert_int_equal(club_counters().sync_rounds, rounds);
}

static void a_large_record_reaches_each_member_once(void **state)
{
    (void)state;
    struct guest *host = gather(8, 0);
    write_some(host, 1, 170000);
    assert_soon(500, all_hold(1));
    club_run(60000);
    assert_in_range(record_traffic(), 7 * 170000, 8 * 170000);
}

static void a_few_differences_among_many_records_cost_little(void **state)
{
    (void)state;
    struct guest *host = gather(2, 0), *other = club_guest(1);
    write_some(host, 6000, 200);
    assert_soon(5000, all_hold(6000));
    cluster_set_side(other->node, 1);
    club_run(40000);
    write_some(host, 3, 200);
    write_some(other, 2, 200);
    club_run(1000);
    uint64_t before = record_traffic();
    cluster_set_side(other->node, 0);
    assert_soon(60000, all_hold(6005));
    assert_in_range(record_traffic() - before, 1, 20000);
    club_run(60000);
    uint64_t rounds = club_counters().sync_rounds;
    club_run(3600000);
    assert_int_equal(club_counters().sync_rounds, rounds);
}

static uint64_t records_at_first_seal;
static uint64_t revocations_at_first_seal;

static void note_first_fetch(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    if (message->type != MESSAGE_FETCH || from->sent[MESSAGE_FETCH] != 1)
        return;
    const struct topic_state *held = history_state(replica_history(guest_replica(from)));
    records_at_first_seal = held->records.count;
    revocations_at_first_seal = held->revocations;
}

static void a_newcomer_gets_a_share_of_the_records_before_any_seal(void **state)
{
    (void)state;
    struct guest *host = gather(2, 1);
    struct peer_id lost = sample_key(1);
    for (size_t i = 0; i < 12; i++)
        add(host, sample_record(RECORD_GRANT, club_topic(), &host->node->identity, 1 << 20, NULL));
    add(host, sample_revocation(&host->node->identity, &lost));
    club_run(1000);
    club_tap(note_first_fetch);
    club_join(club_guest(1));
    assert_soon(5000, guest_status(club_guest(1)).caught_up);
    assert_true(all_hold(guest_state(host).records.count - grants));
    assert_int_equal(revocations_at_first_seal, 1);
    assert_in_range(records_at_first_seal, 8, guest_state(host).records.count - 1);
}

static void a_public_topics_newcomer_takes_revocations_once_it_has_the_rules(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    struct guest *host = club_host(&(struct rules_change){0});
    struct peer_id lost = sample_key(1);
    add(host, sample_revocation(&host->node->identity, &lost));
    club_run(1000);
    struct guest *newcomer = club_add(host, ORDINARY);
    assert_soon(5000, guest_status(newcomer).caught_up);
    assert_int_equal(guest_state(newcomer).revocations, 1);
}

static void no_receipt_comes_from_a_node_that_lacks_the_latest_record(void **state)
{
    (void)state;
    struct guest *host = gather(2, 0);
    host->mutes = 1U << MESSAGE_RECORDS | 1U << MESSAGE_HAVE_RECORDS;
    write_some(host, 1, 100);
    guest_say(host, "hello");
    replica_seek_copies(guest_replica(host), 1, cluster_moment(host->node));
    replica_seek_agreement(guest_replica(host), 1, cluster_moment(host->node));
    club_run(5000);
    assert_int_equal(guest_state(club_guest(1)).events, 1);
    assert_int_equal(guest_status(host).only_here, 1);
    assert_int_equal(guest_status(host).agreeing, 0);
    assert_true(guest_state(host).shared_record < guest_state(host).own_record);

    host->mutes = 0;
    write_some(host, 70, 100);
    assert_soon(5000, guest_status(host).only_here == 0 && guest_status(host).agreeing == 1);
    assert_int_equal(guest_state(club_guest(1)).records.count, guest_state(host).records.count);
}

static void a_receipt_that_is_older_than_the_latest_record_does_not_count(void **state)
{
    (void)state;
    struct guest *host = gather(2, 0), *other = club_guest(1);
    guest_say(host, "hello");
    replica_seek_copies(guest_replica(host), 1, cluster_moment(host->node));
    for (size_t before = other->sent[MESSAGE_RECEIPT]; other->sent[MESSAGE_RECEIPT] == before;)
        club_run(1);
    host->mutes = 1U << MESSAGE_RECORDS | 1U << MESSAGE_HAVE_RECORDS;
    write_some(host, 1, 100);
    club_run(5000);
    assert_true(guest_state(host).shared_record < guest_state(host).own_record);
}

static void a_record_with_no_seal_gets_a_receipt_too(void **state)
{
    (void)state;
    gather(2, 0);
    struct guest *reader = club_guest(1);
    write_some(reader, 1, 100);
    assert_soon(200, guest_state(reader).own_record > 0 &&
                         guest_state(reader).shared_record == guest_state(reader).own_record);
}

static void push(struct guest *from, const struct guest *to, struct slice record)
{
    SCOPED_LIST struct message_list list = {.count = 1};
    dag_write_bytes(&list.items, record);
    guest_inject(from, to, &(struct message){.type = MESSAGE_RECORDS, .list = message_list_view(&list)});
    club_run(100);
}

static void forged_and_foreign_records_and_bad_questions_are_faults(void **state)
{
    (void)state;
    struct guest *host = gather(4, 0);
    uint64_t before = guest_state(host).records.count;
    struct peer_id lost = sample_key(1);
    struct topic_record forged = *sample_revocation(&host->node->identity, &lost);
    ((uint8_t *)forged.encoded.data)[forged.encoded.len - 1] ^= 1;
    push(club_guest(1), host, forged.encoded);
    push(club_guest(1), host, sample_record(LATER_KIND, &(struct cid){{1}}, &host->node->identity, 0, NULL)->encoded);
    assert_int_equal(guest_counters(host).messages_malformed, 2);
    assert_int_equal(guest_state(host).records.count, before);

    static const uint64_t branches[] = {0, 2, UINT64_C(1) << 32, UINT64_MAX};
    for (size_t i = 0; i < 4; i++) {
        SCOPED_LIST struct message_list list = {.count = 1};
        dag_write_uint(&list.items, branches[i]);
        guest_inject(club_guest(2 + i / 2), host,
                     &(struct message){.type = MESSAGE_COMPARE_RECORDS, .round = 1, .list = message_list_view(&list)});
        club_run(100);
        assert_int_equal(guest_counters(host).messages_malformed, 3 + i);
    }
}

static void never_say_last(struct guest *from, struct guest *to, const struct message *message)
{
    (void)from, (void)to;
    if (message->type == MESSAGE_RECORDS && message->round != 0 && message->list.count == 0)
        ((uint8_t *)message->list.items.data)[-2] = 0xf4;
}

static void a_neighbour_that_makes_up_differences_does_not_hold_a_round_for_ever(void **state)
{
    (void)state;
    struct guest *host = gather(2, 0), *other = club_guest(1);
    club_tap(never_say_last);
    guest_inject(host, other, &(struct message){.type = MESSAGE_HAVE_RECORDS, .summary.digest = {1}});
    club_run(600000);
    assert_in_range(other->sent[MESSAGE_FETCH_RECORDS], 256, 256 * 11);
}

static void a_fact_from_one_topic_reaches_the_members_of_another(void **state)
{
    (void)state;
    struct guest *host = gather(3, 0), *reader = club_guest(1);
    struct cid id;
    struct peer_id phone = sample_key(1);
    assert_ok(core_join(cluster_core(reader->node), guest_id(host), &(struct topic_name){"other"}, &id,
                        cluster_moment(reader->node), &err));
    assert_ok(core_join(cluster_core(host->node), guest_id(host), &(struct topic_name){"other"}, &id,
                        cluster_moment(host->node), &err));
    struct replica *other = core_replica(cluster_core(host->node), &id);
    assert_ok(history_create(replica_history(other), &(struct rules_change){0}, cluster_moment(host->node), &err));
    replica_history_written(other, cluster_moment(host->node));
    club_run(60000);
    other = core_replica(cluster_core(host->node), &id);
    assert_ok(history_add_record(replica_history(other), sample_revocation(&host->node->identity, &phone),
                                 RECORD_MADE_HERE, &err));
    replica_history_written(other, cluster_moment(host->node));
    assert_soon(100, guest_state(club_guest(2)).revocations == 1);
}

/* The owner's seals have filled the keeper, and its one reader is away. */
static struct guest *fill_a_keeper(void)
{
    club_begin((struct cluster_options){.seed = 1});
    club_forbid_relays();
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 256 << 10});
    struct peer_id away = sample_identity(9).id;
    struct guest *owner = club_host_at(keeper, UNDIALLABLE, &(struct rules_change){.add_readers = {&away, 1}});
    club_run(5000);
    for (size_t i = 0; i < 30; i++) {
        guest_flood(owner, 1, 16 << 10);
        club_run(20);
    }
    club_run(5000);
    assert_in_range(guest_state(keeper).events, 1, 29);
    return owner;
}

static void a_full_keeper_takes_revocations_and_a_few_grants_and_counts_them(void **state)
{
    (void)state;
    struct guest *owner = fill_a_keeper(), *keeper = club_guest(0);
    const struct identity *self = &owner->node->identity;
    uint64_t held = guest_state(keeper).records.count;
    uint64_t pinned = core_status(cluster_core(keeper->node)).kept_pinned_bytes;
    add(owner, sample_record(RECORD_GRANT, club_topic(), self, 17000, NULL));
    assert_soon(1000, guest_state(keeper).records.count == held + 1);
    assert_true(core_status(cluster_core(keeper->node)).kept_pinned_bytes > pinned + 17000);

    add(owner, sample_record(RECORD_GRANT, club_topic(), self, 17000, NULL));
    write_some(owner, 1, 100);
    club_run(5000);
    assert_int_equal(guest_state(keeper).records.count, held + 1);
    assert_true(guest_state(owner).shared_record < guest_state(owner).own_record);
    struct peer_id lost = sample_key(1);
    add(owner, sample_revocation(self, &lost));
    assert_soon(1000, guest_state(keeper).revocations == 1);
    uint64_t rounds = guest_counters(keeper).sync_rounds;
    club_run(3600000);
    assert_in_range(guest_counters(keeper).sync_rounds - rounds, 0, 30);
}

static void a_reader_confirms_nothing_to_a_keeper_while_it_lacks_its_records(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    club_forbid_relays();
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    struct guest *reader = club_add_outsider(keeper, UNDIALLABLE);
    struct guest *owner =
        club_host_at(keeper, UNDIALLABLE, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    club_run(1000);
    club_join(reader);
    club_run(60000);
    reader->mutes = 1U << MESSAGE_FETCH_RECORDS | 1U << MESSAGE_COMPARE_RECORDS;
    write_some(owner, 1, 20000);
    club_run(100);
    size_t confirmed = reader->sent[MESSAGE_CONFIRM];
    guest_say(owner, "hello");
    club_run(10000);
    assert_int_equal(guest_state(reader).events, 1);
    assert_int_equal(reader->sent[MESSAGE_CONFIRM], confirmed);
    reader->mutes = 0;
    assert_soon(120000, reader->sent[MESSAGE_CONFIRM] > confirmed);
}

static struct replica *join_inbox(struct guest *guest, const struct guest *user)
{
    struct cid id;
    struct topic_name name = name_for_users(NAME_INBOX, guest_id(user), NULL);
    assert_ok(core_join(cluster_core(guest->node), NULL, &name, &id, cluster_moment(guest->node), &err));
    return core_replica(cluster_core(guest->node), &id);
}

static struct known_device known_to(const struct guest *guest, const struct guest *peer, const struct peer_id *device)
{
    struct known_device known;
    assert_ok(devices_find(devices_of_node(cluster_store(guest->node)), guest_id(peer), device, &known, &err));
    return known;
}

static void an_inbox_gives_a_stranger_its_users_facts_and_nothing_else(void **state)
{
    for (int through_keeper = 0; through_keeper <= 1; through_keeper++) {
        club_begin((struct cluster_options){.seed = 1});
        club_forbid_relays();
        struct guest *hub =
            club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = through_keeper ? 1 << 20 : 0});
        struct guest *user = through_keeper ? club_add_outsider(hub, UNDIALLABLE) : hub;
        const struct identity *self = &user->node->identity;
        struct replica *inbox = join_inbox(user, user);
        struct history *history = replica_history(inbox);
        struct peer_id phone = sample_key(1), lost = sample_key(2);
        struct identity other = sample_identity(9);
        assert_ok(history_add_record(history, sample_certificate(self, &phone), RECORD_MADE_HERE, &err));
        assert_ok(history_add_record(history, sample_revocation(self, &lost), RECORD_MADE_HERE, &err));
        assert_ok(history_add_record(history, sample_revocation(&other, &lost), RECORD_MADE_HERE, &err));
        assert_ok(history_add_record(history,
                                     sample_record(RECORD_DEVICE_NAME, &history_state(history)->id, self, 0, NULL),
                                     RECORD_MADE_HERE, &err));
        replica_history_written(inbox, cluster_moment(user->node));
        club_run(10000);
        if (through_keeper)
            cluster_stop(user->node, CLUSTER_QUIT);
        club_run(60000);

        struct guest *stranger = club_add_outsider(hub, UNDIALLABLE);
        struct replica *visited = join_inbox(stranger, user);
        assert_soon(10000, known_to(stranger, user, &phone).certificate != 0);
        assert_int_not_equal(known_to(stranger, user, &lost).revocation, 0);
        club_run(10000);
        assert_int_equal(history_state(replica_history(visited))->records.count, 2);
        assert_int_equal(club_counters().messages_malformed, 0);

        SCOPED_LIST struct message_list list = {.count = 1};
        SCOPED(buffer_free) struct buffer sent = {0};
        dag_write_bytes(&list.items, sample_certificate(&other, &phone)->encoded);
        dag_write_array(&sent, 3);
        dag_write_uint(&sent, WIRE_TOPIC);
        dag_write_bytes(&sent, (struct slice){history_state(replica_history(visited))->id.bytes, CID_SIZE});
        message_write_head(&sent, &(struct message){.type = MESSAGE_RECORDS, .list = message_list_view(&list)});
        buffer_append(&sent, list.items.data, list.items.len);
        assert_true(cluster_inject(stranger->node, hub->node, REPLICA_BULK, buffer_view(&sent)));
        assert_soon(100, guest_counters(hub).messages_malformed == 1);
        club_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_small_record_reaches_all_at_once_with_no_round),
        CLUB_TEST(a_large_record_reaches_each_member_once),
        CLUB_TEST(a_few_differences_among_many_records_cost_little),
        CLUB_TEST(a_newcomer_gets_a_share_of_the_records_before_any_seal),
        CLUB_TEST(a_public_topics_newcomer_takes_revocations_once_it_has_the_rules),
        CLUB_TEST(no_receipt_comes_from_a_node_that_lacks_the_latest_record),
        CLUB_TEST(a_receipt_that_is_older_than_the_latest_record_does_not_count),
        CLUB_TEST(a_record_with_no_seal_gets_a_receipt_too),
        CLUB_TEST(forged_and_foreign_records_and_bad_questions_are_faults),
        CLUB_TEST(a_neighbour_that_makes_up_differences_does_not_hold_a_round_for_ever),
        CLUB_TEST(a_fact_from_one_topic_reaches_the_members_of_another),
        CLUB_TEST(a_full_keeper_takes_revocations_and_a_few_grants_and_counts_them),
        CLUB_TEST(a_reader_confirms_nothing_to_a_keeper_while_it_lacks_its_records),
        CLUB_TEST(an_inbox_gives_a_stranger_its_users_facts_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
