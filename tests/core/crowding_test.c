/* What many peers together can make a node hold, or give up. */
#include "tests/core/guests.h"

#include "core/links/budget.h"
#include "core/links/sending.h"

enum { MIB = 1 << 20 };

static struct remote *link_of(const struct guest_link *guest)
{
    return links_find(&guests_core->links, &guest->id);
}

/* Its marker is never echoed, so all that is sent to it is held. */
static struct guest_link *stall_a_move(void)
{
    struct guest_link *guest = guest_link_choosing("192.0.2.1");
    guest_call("10.0.0.1", guest);
    guest_begin_move(guest, (uint8_t[WIRE_ID_SIZE]){0});
    assert_non_null(link_of(guest)->connection->move);
    return guest;
}

static void send_mebibytes(const struct guest_link *guest, size_t count)
{
    static const uint8_t filler[MIB];
    while (count-- > 0)
        links_send(&guests_core->links, link_of(guest), REPLICA_CONTROL, &(struct slice){filler, MIB}, 1);
    guests_pass(10);
}

static void moves_that_never_end_share_one_bound_and_the_largest_goes(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *largest = stall_a_move(), *others[5];
    send_mebibytes(largest, 13);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        send_mebibytes(others[i] = stall_a_move(), 10);
    assert_non_null(link_of(largest));
    send_mebibytes(others[0], 1);
    assert_null(link_of(largest));
    assert_int_equal(core_status(guests_core).links, COUNT_OF(others));
}

static void callers_that_never_say_hello_give_way_before_a_needed_link(void **state)
{
    (void)state;
    enum { LINKS = 8 };
    guests_open((struct core_options){.links_max = LINKS});
    struct link_holder topic = {0};
    const struct guest_link *member = guest_link("192.0.2.1");
    assert_int_equal(budget_hold(&guests_core->links, &topic, &(struct contact){.id = member->id}), REPLICA_LINKED);
    guests_pass(60000);
    struct guest_link *mute[2 * LINKS];
    for (size_t i = 0; i < COUNT_OF(mute); i++) {
        mute[i] = guest_call("192.0.2.2", NULL);
        assert_false(link_of(member)->connection->doomed);
        guests_pass(10);
    }
    assert_true(!mute[0]->open && mute[COUNT_OF(mute) - 1]->open && link_of(guest_link("192.0.2.3")));
    budget_release(&guests_core->links, &topic, &member->id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUESTS_TEST(moves_that_never_end_share_one_bound_and_the_largest_goes),
        GUESTS_TEST(callers_that_never_say_hello_give_way_before_a_needed_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
