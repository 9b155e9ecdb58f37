/* Messages about circuits, in any order, to one real core that is both a relay and an end. An input is a list of steps
 * [guest, act]: bytes are a circuit's message from that guest, and a number is one of `enum act`. Whatever they said,
 * once the guests have gone the core holds nothing for them. */
#include "tests/core/guests.h"
#include "tests/fuzz/fuzz.h"

enum { GUESTS = 3, STEPS_MAX = 200 };
enum act { STALL, TAKE_ONE, TAKE_ALL, WAIT, LEAVE, ACT_COUNT };

static struct guest_link *guests[GUESTS];

static void open_core(void)
{
    guests_open((struct core_options){.relay_rate = 16 << 10});
    for (size_t i = 0; i < GUESTS; i++)
        guests[i] = guest_link(i == 0 ? "10.0.0.1" : "192.0.2.1");
}

static void take_step(struct guest_link *guest, struct dag_item act)
{
    SCOPED(buffer_free) struct buffer message = {0};
    if (act.type == DAG_BYTES) {
        buffer_append(&message, (uint8_t[]){0x82, WIRE_CIRCUIT}, 2);
        buffer_append(&message, act.bytes.data, act.bytes.len);
        guest_speak_raw(guest, buffer_view(&message));
    } else if (act.number % ACT_COUNT == WAIT) {
        guests_pass(2000);
    } else if (act.number % ACT_COUNT == LEAVE) {
        guest_leave(guest, ALDER_IO);
    } else {
        guest_give_room(guest, act.number % ACT_COUNT == TAKE_ALL ? INT64_MAX : act.number % ACT_COUNT == TAKE_ONE);
    }
}

static bool run(struct slice input)
{
    open_core();
    struct dag_reader reader = dag_reader_of(input, NULL);
    for (size_t steps = min_size(dag_read_array(&reader), STEPS_MAX); steps > 0; steps--) {
        dag_read_array(&reader);
        struct guest_link *guest = guests[dag_read_uint(&reader) % GUESTS];
        take_step(guest, dag_read(&reader));
    }
    for (size_t i = 0; i < GUESTS; i++)
        guest_leave(guests[i], ALDER_END);
    const struct relay *relay = &guests_core->relay;
    const struct circuits *circuits = &guests_core->circuits;
    assert(relay->count == 0 && relay->stations.count == 0);
    assert(relay->shares.extra_bytes == 0 && relay->shares.needy_clients == 0);
    assert(TAILQ_EMPTY(&circuits->all) && circuits->held == 0 && circuits->calling_count == 0);
    bool faultless = dag_finish(&reader) == ALDER_OK && guests_core->counters.messages_malformed == 0;
    guests_close(NULL);
    return faultless;
}

struct step {
    size_t guest;
    struct circuit_message message;
    bool is_act;
    enum act act;
};

static void add_seed(const struct step *steps, size_t count)
{
    struct buffer seed = {0};
    dag_write_array(&seed, count);
    for (const struct step *step = steps; step < steps + count; step++) {
        SCOPED(buffer_free) struct buffer message = {0};
        struct circuit_head head = circuit_message_head(&step->message);
        buffer_append(&message, head.bytes, head.len);
        buffer_append(&message, step->message.bytes.data, step->message.bytes.len);
        dag_write_array(&seed, 2);
        dag_write_uint(&seed, step->guest);
        if (step->is_act)
            dag_write_uint(&seed, step->act);
        else
            dag_write_bytes(&seed, buffer_view(&message));
    }
    fuzz_take_seed(&seed);
}

#define SAY(who, ...)                                                                                                  \
    {                                                                                                                  \
        .guest = (who), .message = { __VA_ARGS__ }                                                                     \
    }
#define ACT(who, what)                                                                                                 \
    {                                                                                                                  \
        .guest = (who), .is_act = true, .act = (what)                                                                  \
    }

static void seed(void)
{
    static const uint8_t first_frame[2 + 48] = {0, 48, 9};
    const struct slice bytes = {first_frame, sizeof first_frame};
    open_core();
    const struct slice target = {guests[1]->id.bytes, NODE_ID_SIZE};
    const struct step through_the_core[] = {
        SAY(0, CIRCUIT_OPEN, 0, 0, target),
        SAY(2, CIRCUIT_OPEN, 0, 0, target),
        SAY(1, CIRCUIT_SEND, 1, 0, bytes),
        ACT(1, STALL),
        SAY(0, CIRCUIT_SEND, 0, 100000, bytes),
        SAY(2, CIRCUIT_SEND, 0, 100000, bytes),
        ACT(0, WAIT),
        SAY(0, CIRCUIT_UNUSED, 0, 5000, {0}),
        SAY(0, CIRCUIT_CLOSE, 0, 0, {0}),
        ACT(2, LEAVE),
        ACT(1, TAKE_ONE),
        ACT(1, TAKE_ALL),
    };
    const struct step to_the_core[] = {
        SAY(0, CIRCUIT_JOINED, 1, ADDRESS_PRIVATE, {0}),
        SAY(0, CIRCUIT_JOINED, 3, ADDRESS_PUBLIC, {0}),
        ACT(0, STALL),
        SAY(0, CIRCUIT_DATA, 1, 0, bytes),
        SAY(0, CIRCUIT_CREDIT, 1, 100000, {0}),
        ACT(0, TAKE_ALL),
        SAY(0, CIRCUIT_CLOSED, 3, CIRCUIT_LOST, {0}),
        ACT(0, WAIT),
    };
    add_seed(through_the_core, COUNT_OF(through_the_core));
    add_seed(to_the_core, COUNT_OF(to_the_core));
    guests_close(NULL);
}

const struct fuzz_target fuzz_target = {seed, run, 1000};
