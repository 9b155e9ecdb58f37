/* The stated bounds on neighbours, hops and what a node remembers of its own requests: both sides of each. */
#include "tests/topic/replicate/club.h"
#include "topic/replicate/requests/ledger.h"

enum { HOUR_MS = 3600 * 1000 };

static const uint64_t DAY_MS = UINT64_C(24) * HOUR_MS;
static const struct rules_change anyone_asks = {.anyone_requests = true};

static struct alder_error err;
static struct message last_seen[MESSAGE_UNKNOWN + 1]; /* Without what they borrowed. */
static const struct guest *watched;

static void note_message(struct guest *from, struct guest *to, const struct message *message)
{
    (void)to;
    if (from == watched)
        last_seen[message->type] = *message;
}

static void watch(const struct guest *guest)
{
    watched = guest;
    club_tap(note_message);
}

static uint64_t count_refused(const struct guest *guest)
{
    struct history_view view;
    uint64_t count;
    assert_ok(history_view_open(&view, cluster_store(guest->node), club_topic(), &err));
    assert_ok(refused_count(&view, &count, &err));
    return count;
}

/* A member looks for old rows once an hour, and when it starts. */
static void restart_at(struct guest *guest, uint64_t at_ms)
{
    for (size_t i = 0; i < club_size(); i++)
        cluster_stop(club_guest(i)->node, CLUSTER_QUIT);
    club_run(at_ms - club_now_ms());
    club_start(guest);
    club_run(200);
}

static struct guest *meet_strict_owner(void)
{
    club_begin((struct cluster_options){.seed = 1});
    club_forbid_relays();
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add(owner, UNDIALLABLE);
    assert_soon(5000, guest_state(author).seals == 1);
    owner->mutes = UINT32_MAX;
    replica_set_vetting(guest_replica(owner), true, cluster_moment(owner->node));
    return author;
}

static void forbid_requests(struct guest *author)
{
    club_guest(0)->mutes = 0;
    club_update(club_guest(0), &(struct rules_change){.nobody_requests = true});
    assert_soon(60000, guest_status(author).requests_own == 0);
    club_run(100);
}

static void a_refusal_is_kept_for_14_days_however_long_its_request_waited(void **state)
{
    (void)state;
    struct guest *author = meet_strict_owner();
    guest_say(author, "please");
    club_run(100);
    restart_at(author, 20 * DAY_MS);
    club_start(club_guest(0));
    replica_set_vetting(guest_replica(club_guest(0)), true, cluster_moment(club_guest(0)->node));
    forbid_requests(author);
    uint64_t end_ms = club_now_ms() + 14 * DAY_MS;
    restart_at(author, end_ms - 1000);
    assert_int_equal(count_refused(author), 1);
    restart_at(author, end_ms + 1000);
    assert_int_equal(count_refused(author), 0);
}

static void a_topic_keeps_its_last_4096_refusals(void **state)
{
    (void)state;
    struct guest *author = meet_strict_owner();
    author->mutes = 1 << MESSAGE_OFFER | 1 << MESSAGE_REQUEST_TO_PUBLISH;
    guest_flood(author, 4097, 1);
    assert_soon(5000, author->requested == 4097);
    forbid_requests(author);
    assert_int_equal(author->failed, 4097);
    restart_at(author, club_now_ms() + 1000);
    assert_int_equal(count_refused(author), 4096);
}

/* How many events the author ends with, when the seal of its request is withdrawn after so long. */
static uint64_t events_after_withdrawal(uint64_t after_ms)
{
    club_begin((struct cluster_options){.seed = 2});
    struct guest *owner = club_host(&anyone_asks);
    struct guest *author = club_add_author_behind_removed_deputy(owner);
    guest_say(author, "once");
    assert_soon(5000, author->published == 1);
    restart_at(author, club_now_ms() + after_ms);
    cluster_set_side(owner->node, 0);
    club_start(owner);
    assert_ok(cluster_introduce(author->node, owner->node, &err));
    assert_soon(10000, guest_state(author).withdrawn == 1);
    club_run(30000);
    return guest_state(author).events;
}

static void a_request_is_offered_again_if_its_seal_is_withdrawn_within_30_days(void **state)
{
    assert_int_equal(events_after_withdrawal(30 * DAY_MS - 15000), 1);
    club_end(state);
    assert_int_equal(events_after_withdrawal(30 * DAY_MS + 1000), 0);
}

static void a_member_with_10_neighbours_is_full(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3});
    club_forbid_relays();
    struct guest *host = club_host(NULL);
    watch(host);
    for (size_t count = 1; count <= 11; count++) {
        assert_int_equal(host->sent[MESSAGE_LEAVE], 0);
        struct guest *asker = club_add_outsider(host, UNDIALLABLE);
        asker->mutes = UINT32_MAX;
        club_run(100);
        guest_inject(asker, host, &(struct message){.type = MESSAGE_JOIN, .reason = JOIN_SHORT});
        club_run(20);
        assert_int_equal(guest_status(host).neighbours, count <= 10 ? count : 10);
    }
    assert_int_equal(last_seen[MESSAGE_LEAVE].reason, LEAVE_FULL);
}

/* Three members in a row. */
static struct guest *line_up(const struct rules_change *rules)
{
    club_begin((struct cluster_options){.seed = 4});
    club_forbid_relays();
    struct guest *middle = club_host(rules);
    club_add(middle, UNDIALLABLE);
    club_add(middle, UNDIALLABLE);
    club_run(5000);
    assert_int_equal(guest_status(middle).neighbours, 2);
    watch(middle);
    return middle;
}

static void a_watch_is_passed_on_with_fewer_than_8_hops(void **state)
{
    (void)state;
    struct guest *middle = line_up(NULL);
    for (uint64_t hops = 0; hops <= 9; hops++) {
        size_t before = middle->sent[MESSAGE_WATCH];
        guest_inject(club_guest(1), middle, &(struct message){.type = MESSAGE_WATCH, .serial = hops + 1, .hops = hops});
        club_run(100);
        assert_int_equal(middle->sent[MESSAGE_WATCH] - before, hops > 0);
        if (hops > 0)
            assert_int_equal(last_seen[MESSAGE_WATCH].hops, hops <= 8 ? hops - 1 : 7);
    }
}

static struct buffer bundles;

static void catch_bundle(struct guest *from, struct guest *to, const struct message *message)
{
    note_message(from, to, message);
    if (from == club_guest(1) && message->type == MESSAGE_EPHEMERAL && bundles.len == 0) {
        assert_int_equal(message->hops, 31);
        buffer_append(&bundles, message->list.items.data, message->list.items.len);
    }
}

static void an_ephemeral_event_starts_with_31_hops_and_ends_at_0(void **state)
{
    (void)state;
    struct guest *middle = line_up(&(struct rules_change){.ephemeral = true, .anyone_publishes = true});
    struct guest *sender = club_guest(1);
    club_tap(catch_bundle);
    for (uint64_t hops = 0; hops <= 1; hops++) {
        sender->mutes = 1 << MESSAGE_EPHEMERAL;
        guest_say(sender, "here");
        assert_soon(1000, bundles.len > 0);
        sender->mutes = 0;
        guest_inject(sender, middle,
                     &(struct message){.type = MESSAGE_EPHEMERAL, .hops = hops, .list = {1, buffer_view(&bundles)}});
        club_run(100);
        assert_int_equal(middle->ephemeral, hops + 1);
        assert_int_equal(club_guest(2)->ephemeral, hops);
        buffer_free(&bundles);
    }
}

static void a_publisher_sends_a_megabyte_of_ephemeral_events_a_second(void **state)
{
    (void)state;
    struct guest *host = line_up(&(struct rules_change){.ephemeral = true});
    for (int i = 0; i < 200; i++) { /* Twice the rate, for ten seconds. */
        guest_flood(host, 1, 100000);
        club_run(50);
        if (host->tickets - host->published > 10)
            assert_soon(1000, host->tickets - host->published < 10);
    }
    assert_soon(5000, host->published == 200);
    assert_in_range(club_now_ms() - 5000, 18000, 19500);
}

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_refusal_is_kept_for_14_days_however_long_its_request_waited),
        CLUB_TEST(a_topic_keeps_its_last_4096_refusals),
        CLUB_TEST(a_request_is_offered_again_if_its_seal_is_withdrawn_within_30_days),
        CLUB_TEST(a_member_with_10_neighbours_is_full),
        CLUB_TEST(a_watch_is_passed_on_with_fewer_than_8_hops),
        CLUB_TEST(an_ephemeral_event_starts_with_31_hops_and_ends_at_0),
        CLUB_TEST(a_publisher_sends_a_megabyte_of_ephemeral_events_a_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
