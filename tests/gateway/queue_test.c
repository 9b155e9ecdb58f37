/* What becomes of a message that is on its way to another node when something else happens. */
#include <stdio.h>
#include <string.h>

#include "gateway/shared/workers.h"
#include "gateway/streams/queue.h"
#include "tests/support/test.h"

struct party {
    struct waiter waiter;
    const char *name;
    enum offer_result takes;
    struct stream_message *offered;
};

static const struct gateway_limits limits = {.streams = 10, .stream_bytes = 1 << 20};
static _Atomic size_t metrics[METRIC_COUNT];
static struct queues queues;
static struct alder_error err;
static char trace[256];

static enum offer_result on_offer(struct waiter *waiter, struct stream *stream, struct stream_message *message)
{
    (void)stream;
    struct party *party = CONTAINER_OF(waiter, struct party, waiter);
    party->offered = message;
    (void)sprintf(strchr(trace, '\0'), "%s<%.*s ", party->name, (int)message->len, (const char *)message->text);
    return party->takes;
}

static void on_ended(struct waiter *waiter, enum wait_result result)
{
    static const char *const words[] = {"accepted", "withdrawn", "moved"};
    (void)sprintf(strchr(trace, '\0'), "%s:%s ", CONTAINER_OF(waiter, struct party, waiter)->name, words[result]);
}

static void send_blocking(struct party *sender, const char *text, uint32_t size)
{
    *sender = (struct party){.waiter = {.offer = on_offer, .ended = on_ended}, .name = text};
    struct queue_send send = {slice_from_text("s"), slice_from_text(text), size, true};
    assert_ok(queue_send(&queues, &send, &sender->waiter, &err));
}

static void receive(struct party *receiver, const char *name, enum offer_result takes)
{
    *receiver = (struct party){.waiter = {.offer = on_offer, .ended = on_ended}, .name = name, .takes = takes};
    assert_ok(queue_receive(&queues, slice_from_text("s"), &receiver->waiter, &err));
}

static void settle(struct party *receiver, bool taken)
{
    queue_settle(&queues, receiver->waiter.stream, receiver->offered, taken);
    queue_match(&queues, receiver->waiter.stream);
}

static int set_up(void **state)
{
    (void)state;
    struct random random;
    random_init_number(&random, 1);
    queues_init(&queues, &limits, metrics, &random);
    trace[0] = '\0';
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return (int)(queues_free(&queues) + metrics[METRIC_STREAM_BYTES] + metrics[METRIC_STREAMS]);
}

static void a_declined_message_is_first_in_line_again(void **state)
{
    (void)state;
    struct party one, two, far, gone, near;
    send_blocking(&one, "1", 5);
    send_blocking(&two, "2", 5);
    receive(&far, "far", OFFER_LENT);
    settle(&far, false);
    receive(&gone, "gone", OFFER_DECLINED);
    receive(&near, "near", OFFER_TAKEN);
    receive(&near, "near", OFFER_TAKEN);
    assert_string_equal(trace, "1:accepted 2:accepted far<1 gone<1 near<1 near<2 ");
}

static void a_hand_to_hand_sender_hears_only_what_became_of_its_message(void **state)
{
    (void)state;
    struct party sender, far;
    for (int taken = 0; taken <= 1; taken++) {
        send_blocking(&sender, "1", 0);
        receive(&far, "far", OFFER_LENT);
        queue_withdraw(&queues, &sender.waiter);
        (void)sprintf(strchr(trace, '\0'), "| ");
        settle(&far, taken);
    }
    assert_string_equal(trace, "far<1 | 1:withdrawn far<1 | 1:accepted ");
}

static void handed_over_messages_keep_their_order_ahead_of_newer_ones(void **state)
{
    (void)state;
    struct party party;
    send_blocking(&party, "3", 9);
    struct stream *stream;
    struct slice texts[] = {slice_from_text("1"), slice_from_text("2")};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_ok(queue_adopt(&queues, slice_from_text("s"), 3, &texts[i], 1, &stream, &err));
    send_blocking(&party, "4", 9);
    assert_true(queue_evict(&queues, stream));
    struct stream_messages batch;
    queue_lend_batch(&queues, stream, &batch, 1 << 10, 1);
    queue_settle_batch(&queues, stream, &batch, false);
    for (int i = 0; i < 3; i++)
        receive(&party, "r", OFFER_TAKEN);
    assert_string_equal(trace, "3:accepted 4:moved r<1 r<2 r<3 ");
}

static void lend_and_get_back(struct stream *stream, uint64_t fresh)
{
    struct stream_messages batch;
    uint64_t ticket = queue_lend_batch(&queues, stream, &batch, 1 << 10, fresh);
    (void)sprintf(strchr(trace, '\0'), "%d[", (int)ticket);
    for (struct stream_message *message = TAILQ_FIRST(&batch); message; message = TAILQ_NEXT(message, next))
        (void)sprintf(strchr(trace, '\0'), "%c", message->text[0]);
    (void)sprintf(strchr(trace, '\0'), "] ");
    queue_settle_batch(&queues, stream, &batch, false);
}

static void a_ticket_never_covers_a_message_that_was_not_in_its_batch(void **state)
{
    (void)state;
    struct party party, receiver;
    send_blocking(&party, "a", 9);
    send_blocking(&party, "b", 9);
    struct stream *stream = party.waiter.stream;
    lend_and_get_back(stream, 7);
    send_blocking(&party, "c", 9);
    receive(&receiver, "r", OFFER_LENT);
    lend_and_get_back(stream, 8);
    settle(&receiver, false);
    lend_and_get_back(stream, 9);
    assert_string_equal(trace, "a:accepted b:accepted 7[ab] c:accepted r<a 7[b] 9[a] ");
    for (int i = 0; i < 3; i++)
        receive(&receiver, "r", OFFER_TAKEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_declined_message_is_first_in_line_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_hand_to_hand_sender_hears_only_what_became_of_its_message, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_ticket_never_covers_a_message_that_was_not_in_its_batch, set_up, tear_down),
        cmocka_unit_test_setup_teardown(handed_over_messages_keep_their_order_ahead_of_newer_ones, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
