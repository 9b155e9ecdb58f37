/* How many requests a member holds for an absent publisher, and for how long: both sides of each limit. */
#include "tests/topic/replicate/club.h"
#include "topic/history/write/publish.h"

enum { MIB = 1 << 20, PER_AUTHOR = 4096, PER_MESSAGE = 256, HOUR_MS = 3600 * 1000, LIFE_MS = 14 * 24 * HOUR_MS };

static struct alder_error err;
static struct guest *holder, *sender;

/* Two linked members whose publisher has gone. The holder passes nothing on, so only it does any work. */
static int set_up(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1});
    club_forbid_relays();
    struct guest *publisher = club_host(&(struct rules_change){.anyone_requests = true});
    holder = club_add(publisher, ORDINARY);
    sender = club_add(holder, UNDIALLABLE);
    assert_soon(5000, guest_state(holder).seals == 1 && guest_state(sender).seals == 1);
    cluster_stop(publisher->node, CLUSTER_QUIT);
    club_run(5000);
    holder->mutes = 1 << MESSAGE_OFFER | 1 << MESSAGE_REQUEST_TO_PUBLISH;
    return 0;
}

static size_t held(void)
{
    return guest_status(holder).requests_held;
}

static struct buffer make_request(const struct identity *author, size_t payload_size)
{
    static const uint8_t payload[MIB];
    struct buffer request = {0};
    assert_ok(history_make_request(replica_history(guest_replica(sender)), author,
                                   &(struct draft){.payload = {payload, payload_size}}, cluster_moment(sender->node),
                                   &request, &err));
    return request;
}

/* One message of new requests. Unless they are `first`, each says that it follows another. */
static void send_requests(const struct identity *author, size_t count, size_t payload_size, bool first)
{
    struct message_list list = {.count = count};
    for (size_t i = 0; i < count; i++) {
        struct buffer request = make_request(author, payload_size);
        dag_write_array(&list.items, 3);
        dag_write_bytes(&list.items, buffer_view(&request));
        message_write_id(&list.items, &(struct cid){{!first}});
        dag_write_uint(&list.items, 0);
        buffer_free(&request);
    }
    guest_inject(sender, holder,
                 &(struct message){.type = MESSAGE_REQUEST_TO_PUBLISH, .list = message_list_view(&list)});
    buffer_free(&list.items);
    club_run(50);
    assert_int_equal(guest_counters(holder).messages_malformed + guest_counters(holder).requests_refused, 0);
}

static struct identity author_number(uint8_t number)
{
    struct identity author;
    identity_from_seed(&author, (uint8_t[IDENTITY_SEED_SIZE]){number});
    return author;
}

static void send_full_share(const struct identity *author)
{
    for (size_t sent = 0; sent < PER_AUTHOR; sent += PER_MESSAGE)
        send_requests(author, PER_MESSAGE, 0, false);
}

static void a_member_holds_4096_requests_of_one_author_and_the_one_that_they_wait_for(void **state)
{
    (void)state;
    const struct identity author = author_number(0), other = author_number(1);
    send_full_share(&author);
    assert_int_equal(held(), PER_AUTHOR);
    send_requests(&author, 1, 0, false);
    assert_int_equal(held(), PER_AUTHOR);
    send_requests(&author, 2, 0, true);
    assert_int_equal(held(), PER_AUTHOR + 1);
    send_requests(&other, 1, 0, false);
    assert_int_equal(held(), PER_AUTHOR + 2);
}

static void a_member_holds_32768_requests_of_a_topic(void **state)
{
    (void)state;
    test_needs_soak("32,768 requests take seconds to sign and check");
    enum { REQUESTS = 32768, AUTHORS = REQUESTS / PER_AUTHOR };
    for (int i = 0; i < AUTHORS; i++) {
        const struct identity author = author_number((uint8_t)i);
        send_full_share(&author);
    }
    assert_int_equal(held(), REQUESTS);
    const struct identity newcomer = author_number(AUTHORS);
    send_requests(&newcomer, 1, 0, true);
    assert_int_equal(held(), REQUESTS);
}

static void a_member_holds_32_mib_of_a_topics_requests(void **state)
{
    (void)state;
    const struct identity author = author_number(0);
    struct buffer sample = make_request(&author, MIB / 2);
    size_t payload_size = MIB - (sample.len - MIB / 2); /* Of a request of exactly 1 MiB. */
    buffer_free(&sample);
    for (int i = 0; i < 31; i++)
        send_requests(&author, 1, payload_size, true);
    send_requests(&author, 1, payload_size + 1, true);
    assert_int_equal(replica_request_bytes(guest_replica(holder)), 31 * MIB);
    send_requests(&author, 1, payload_size, true);
    assert_int_equal(replica_request_bytes(guest_replica(holder)), 32 * MIB);
}

/* A member looks for old requests once an hour, and when it starts. */
static void a_member_holds_anothers_request_for_14_days_and_its_own_for_longer(void **state)
{
    (void)state;
    const struct identity author = author_number(0);
    guest_say(holder, "its own");
    uint64_t end_ms = club_now_ms() + LIFE_MS;
    send_requests(&author, 1, 0, true);
    club_run(1000);
    send_requests(&author, 1, 0, true);
    cluster_stop(sender->node, CLUSTER_QUIT);
    assert_ok(core_forget_peer(cluster_core(holder->node), NULL, 0, &err));

    static const struct {
        int after_end_ms;
        size_t held;
    } starts[] = {{-500, 2}, {500, 1}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        cluster_stop(holder->node, CLUSTER_QUIT);
        club_run((uint64_t)((int64_t)(end_ms - club_now_ms()) + starts[i].after_end_ms));
        club_start(holder);
        club_run(100);
        assert_int_equal(held(), starts[i].held);
    }
    club_run(HOUR_MS);
    assert_int_equal(held(), 0);
    assert_int_equal(guest_status(holder).requests_own, 1);
}

#define LIMIT_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, club_end)

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        LIMIT_TEST(a_member_holds_4096_requests_of_one_author_and_the_one_that_they_wait_for),
        LIMIT_TEST(a_member_holds_32768_requests_of_a_topic),
        LIMIT_TEST(a_member_holds_32_mib_of_a_topics_requests),
        LIMIT_TEST(a_member_holds_anothers_request_for_14_days_and_its_own_for_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
