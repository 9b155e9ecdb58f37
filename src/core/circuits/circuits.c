#include "core/circuits/circuits.h"

#include <sodium.h>
#include <stdlib.h>

#include "core/circuits/meter.h"

enum {
    HANDSHAKE_MS = 10000,
    LINGER_MS = 5000, /* How long a closed circuit may take to send what it was given. */
    REVIEW_MS = 1000, /* How long credit beyond the base is kept without a use for it. */
    CALLING_PER_RELAY_MAX = 64,
    CALLING_MAX = 256,
    HELD_MAX = 128 << 20,
};

/* A linked node through which there have been circuits. */
struct via {
    struct node_id id;
    struct map circuits;         /* Number to struct circuit *. */
    struct circuit_list stalled; /* Waiting for room on the link. */
    size_t calling_count;
    uint64_t next_number;
};

struct circuit {
    struct circuits *all;
    struct via *via; /* NULL once it has ended. It is then freed at the next tick. */
    uint64_t number;
    struct node_id target; /* If this node opened it. */
    enum address_scope far_scope;
    bool calling;  /* Counted among the callers whose handshakes are not over. */
    bool has_user; /* The sink knows of it, and has not closed it. */
    bool owes_drained[NET_LANE_COUNT];
    enum alder_status status; /* Why it ended. */
    const char *cause;
    uint64_t credit;
    struct meter sent;
    size_t held;
    uint64_t held_since_ms;
    struct timer timer;            /* The end of its handshake or its lingering, or else a review of its credit. */
    struct circuit_list *waits_in; /* `due`, `stalled` or NULL. */
    TAILQ_ENTRY(circuit) in_all, in_turn;
    struct tunnel tunnel;
};

static uint64_t now_of(const struct circuit *circuit)
{
    return circuit->all->driver->now.steady_ms;
}

static bool is_up(const struct circuit *circuit)
{
    return circuit->tunnel.stage == TUNNEL_UP;
}

static bool was_opened_here(uint64_t number)
{
    return number % 2 == 0;
}

static void wait_in(struct circuit *circuit, struct circuit_list *list)
{
    if (circuit->waits_in)
        TAILQ_REMOVE(circuit->waits_in, circuit, in_turn);
    circuit->waits_in = list;
    if (list)
        TAILQ_INSERT_TAIL(list, circuit, in_turn);
}

static void make_due(struct circuit *circuit)
{
    if (!circuit->waits_in)
        wait_in(circuit, &circuit->all->due);
}

static void tell_relay(struct circuit *circuit, enum circuit_kind kind, uint64_t value, struct slice bytes)
{
    struct circuit_message message = {kind, circuit->number, value, bytes};
    circuit->all->port->send(circuit->all->context, &circuit->via->id, &message);
}

/* Ending. */

static void stop_calling(struct circuit *circuit)
{
    circuit->all->calling_count -= circuit->calling;
    circuit->via->calling_count -= circuit->calling;
    circuit->calling = false;
}

/* Parts the circuit from its relay, which knows already. Its user hears of that at the next tick. */
static void detach(struct circuit *circuit, enum alder_status status, const char *cause)
{
    struct circuits *all = circuit->all;
    struct via *via = circuit->via;
    stop_calling(circuit);
    map_remove(&via->circuits, &circuit->number);
    all->port->set_count(all->context, &via->id, via->circuits.count);
    all->held -= circuit->held;
    circuit->held = 0;
    circuit->via = NULL;
    circuit->status = status;
    circuit->cause = cause;
    wait_in(circuit, &all->due);
}

static void end(struct circuit *circuit, enum alder_status status, const char *cause)
{
    if (!circuit->via)
        return;
    tell_relay(circuit, CIRCUIT_CLOSE, 0, (struct slice){0});
    detach(circuit, status, cause);
}

static void destroy(struct circuit *circuit)
{
    wait_in(circuit, NULL);
    TAILQ_REMOVE(&circuit->all->all, circuit, in_all);
    timers_remove(&circuit->all->timers, &circuit->timer);
    tunnel_free(&circuit->tunnel);
    free(circuit);
}

void circuit_close(struct circuit *circuit)
{
    circuit->has_user = false;
    if (is_up(circuit) && tunnel_unsent_bytes(&circuit->tunnel) > 0)
        timers_set(&circuit->all->timers, &circuit->timer, now_of(circuit) + LINGER_MS);
    else
        end(circuit, ALDER_END, "it was closed");
}

/* The circuit that has held the most for the longest. An honest peer finishes its messages, and reads ours. */
static struct circuit *worst_hoarder(const struct circuits *all)
{
    struct circuit *worst = NULL;
    uint64_t worst_cost = 0;
    for (struct circuit *each = TAILQ_FIRST(&all->all); each; each = TAILQ_NEXT(each, in_all)) {
        uint64_t cost = each->held * (now_of(each) - each->held_since_ms + 1);
        if (cost > worst_cost) {
            worst = each;
            worst_cost = cost;
        }
    }
    return worst;
}

static void count_held(struct circuit *circuit)
{
    struct circuits *all = circuit->all;
    if (!circuit->via)
        return;
    if (circuit->held == 0)
        circuit->held_since_ms = now_of(circuit);
    all->held -= circuit->held;
    circuit->held = tunnel_partial_bytes(&circuit->tunnel) + tunnel_unsent_bytes(&circuit->tunnel);
    all->held += circuit->held;
    while (all->held > all->held_max)
        end(worst_hoarder(all), ALDER_LIMIT, "it takes memory that other relayed links need");
}

/* Beginning. */

static struct via *add_via(struct circuits *all, const struct node_id *relay)
{
    struct via *via = map_object(&all->relays, relay);
    if (!via && (via = map_add_object(&all->relays, relay, sizeof *via))) {
        via->id = *relay;
        map_init(&via->circuits, sizeof(uint64_t), sizeof(struct circuit *), all->driver->options.random);
        TAILQ_INIT(&via->stalled);
    }
    return via;
}

static bool start_tunnel(struct circuit *circuit)
{
    const struct core_options *options = &circuit->all->driver->options;
    uint8_t ephemeral[NET_KEY_SIZE];
    random_fill(options->random, ephemeral, sizeof ephemeral);
    enum alder_status status = tunnel_start(&circuit->tunnel, was_opened_here(circuit->number), &options->keys->node,
                                            ephemeral, options->keys->network, NULL);
    sodium_memzero(ephemeral, sizeof ephemeral);
    return status == ALDER_OK;
}

static struct circuit *add_circuit(struct circuits *all, struct via *via, uint64_t number)
{
    struct circuit *circuit = map_add_object(&via->circuits, &number, sizeof *circuit);
    if (!circuit)
        return NULL;
    *circuit = (struct circuit){
        .all = all, .via = via, .number = number, .far_scope = ADDRESS_PUBLIC, .credit = CIRCUIT_OPENING_CREDIT};
    if (!start_tunnel(circuit) || !timers_add(&all->timers, &circuit->timer, circuit)) {
        map_remove(&via->circuits, &number);
        tunnel_free(&circuit->tunnel);
        free(circuit);
        return NULL;
    }
    timers_set(&all->timers, &circuit->timer, now_of(circuit) + HANDSHAKE_MS);
    TAILQ_INSERT_TAIL(&all->all, circuit, in_all);
    all->port->set_count(all->context, &via->id, via->circuits.count);
    return circuit;
}

struct circuit *circuits_open(struct circuits *circuits, const struct node_id *relay, const struct node_id *target)
{
    struct via *via = add_via(circuits, relay);
    struct circuit *circuit = via ? add_circuit(circuits, via, via->next_number) : NULL;
    if (!circuit)
        return NULL;
    via->next_number += 2;
    circuit->target = *target;
    circuit->has_user = true;
    tell_relay(circuit, CIRCUIT_OPEN, 0, (struct slice){target->bytes, NODE_ID_SIZE});
    make_due(circuit);
    return circuit;
}

/* A relay that has its share of callers loses its own oldest, so that it cannot crowd out another relay's. */
static void make_room_for_caller(struct circuits *all, const struct via *via)
{
    bool has_its_share = via->calling_count >= CALLING_PER_RELAY_MAX;
    if (!has_its_share && all->calling_count < CALLING_MAX)
        return;
    struct circuit *oldest = TAILQ_FIRST(&all->all);
    while (!oldest->calling || (has_its_share && oldest->via != via))
        oldest = TAILQ_NEXT(oldest, in_all);
    end(oldest, ALDER_BUSY, "too many handshakes are under way");
}

static struct circuit *take_call(struct circuits *all, const struct node_id *relay, uint64_t number)
{
    struct via *via = add_via(all, relay);
    if (via)
        make_room_for_caller(all, via);
    struct circuit *circuit = via ? add_circuit(all, via, number) : NULL;
    if (!circuit) {
        all->port->send(all->context, relay, &(struct circuit_message){.kind = CIRCUIT_CLOSE, .number = number});
        return NULL;
    }
    circuit->calling = true;
    via->calling_count++;
    all->calling_count++;
    return circuit;
}

/* Receiving. */

struct reading {
    struct circuit *circuit;
    const struct circuits_sink *sink;
};

static bool on_tunnel_up(void *context)
{
    const struct reading *reading = context;
    struct circuit *circuit = reading->circuit;
    struct circuit_peer peer = {.relay = circuit->via->id, .far_scope = circuit->far_scope};
    crypto_hash_sha256(peer.id.bytes, circuit->tunnel.remote_key, NET_KEY_SIZE);
    memcpy(peer.binding.hash, circuit->tunnel.handshake_hash, sizeof peer.binding.hash);
    peer.binding.initiator = was_opened_here(circuit->number);
    /* A link to the relay inside its own link could replace the one that carries it. */
    if (node_id_equal(&peer.id, &peer.relay) ||
        (peer.binding.initiator && !node_id_equal(&peer.id, &circuit->target))) {
        end(circuit, ALDER_REJECTED, "the relay connected it to another node");
        return false;
    }
    stop_calling(circuit);
    timers_set(&circuit->all->timers, &circuit->timer, MOMENT_NEVER);
    circuit->has_user = true;
    reading->sink->up(reading->sink->context, circuit, &peer);
    return circuit->via && circuit->has_user;
}

static bool on_tunnel_message(void *context, enum net_lane lane, struct slice message)
{
    const struct reading *reading = context;
    struct circuit *circuit = reading->circuit;
    if (lane == NET_LANE_BULK)
        circuit->held_since_ms = now_of(circuit);
    reading->sink->message(reading->sink->context, circuit, message);
    return circuit->via && circuit->has_user;
}

static void take_bytes(struct circuit *circuit, struct slice bytes, const struct circuits_sink *sink)
{
    struct circuits *all = circuit->all;
    if (is_up(circuit) && !circuit->has_user)
        return;
    if (!is_up(circuit))
        make_due(circuit);
    buffer_clear(&all->scratch);
    buffer_append(&all->scratch, bytes.data, bytes.len);
    uint64_t frames_read = circuit->tunnel.receiving.nonce;
    struct tunnel_sink inner = {&(struct reading){circuit, sink}, on_tunnel_up, on_tunnel_message};
    enum alder_status status = all->scratch.failed
                                   ? ALDER_NO_MEMORY
                                   : tunnel_read(&circuit->tunnel, all->scratch.data, bytes.len, &inner, NULL);
    if (status != ALDER_OK && status != ALDER_END)
        end(circuit, status,
            status == ALDER_NO_MEMORY ? "memory has run out" : "what came through the relay is damaged");
    else if (status == ALDER_OK && circuit->has_user && circuit->tunnel.receiving.nonce != frames_read)
        sink->heard(sink->context, circuit);
    count_held(circuit);
}

static void take_credit(struct circuit *circuit, uint64_t bytes)
{
    circuit->credit = min_u64(circuit->credit + min_u64(bytes, UINT32_MAX), UINT32_MAX);
    if (circuit->credit > CIRCUIT_BASE_CREDIT && is_up(circuit) && circuit->has_user)
        timers_advance(&circuit->all->timers, &circuit->timer, now_of(circuit) + REVIEW_MS);
    if (tunnel_unsent_bytes(&circuit->tunnel) > 0)
        make_due(circuit);
}

static const char *cause_of(uint64_t reason)
{
    static const char *const causes[] = {
        [CIRCUIT_ENDED] = "the peer closed the link",
        [CIRCUIT_LOST] = "the relay has lost the peer",
        [CIRCUIT_NO_SUCH_NODE] = "the relay has no link to the peer",
        [CIRCUIT_NO_ROOM] = "the relay has no room for it",
        [CIRCUIT_NO_RELAY] = "the node that was asked does not relay",
    };
    return reason < sizeof causes / sizeof causes[0] ? causes[reason] : "the relay closed it";
}

enum alder_status circuits_receive(struct circuits *circuits, const struct node_id *relay,
                                   const struct circuit_message *message, const struct circuits_sink *sink)
{
    const struct via *via = map_object(&circuits->relays, relay);
    struct circuit *circuit = via ? map_object(&via->circuits, &message->number) : NULL;
    if (message->kind == CIRCUIT_JOINED && !was_opened_here(message->number)) {
        if (circuit)
            return ALDER_MALFORMED;
        circuit = take_call(circuits, relay, message->number);
    }
    if (!circuit) /* Our close has crossed the message. */
        return ALDER_OK;
    if (message->kind == CIRCUIT_JOINED && (message->value == ADDRESS_LOOPBACK || message->value == ADDRESS_PRIVATE))
        circuit->far_scope = (enum address_scope)message->value;
    else if (message->kind == CIRCUIT_DATA)
        take_bytes(circuit, message->bytes, sink);
    else if (message->kind == CIRCUIT_CREDIT)
        take_credit(circuit, message->value);
    else if (message->kind == CIRCUIT_CLOSED)
        detach(circuit, message->value == CIRCUIT_ENDED ? ALDER_END : ALDER_IO, cause_of(message->value));
    return ALDER_OK;
}

/* Sending. */

bool circuit_send(struct circuit *circuit, enum replica_lane lane, const struct slice *parts, size_t part_count)
{
    if (!circuit->via)
        return true;
    if (tunnel_send(&circuit->tunnel, core_net_lane(lane), parts, part_count, NULL) != ALDER_OK)
        return false;
    make_due(circuit);
    count_held(circuit);
    return true;
}

bool circuit_has_room(struct circuit *circuit, enum replica_lane lane)
{
    bool has_room = circuit->via && tunnel_has_room(&circuit->tunnel, core_net_lane(lane));
    circuit->owes_drained[core_net_lane(lane)] |= !has_room;
    return has_room;
}

/* A busy circuit asks ahead for as much as it has lately sent, so that it does not stop for each grant. */
static uint64_t credit_wanted(const struct circuit *circuit)
{
    return tunnel_unsent_bytes(&circuit->tunnel) + meter_read(&circuit->sent, now_of(circuit));
}

/* Sends one message's worth. False if there is nothing to send, or no credit for it. */
static bool send_some(struct circuit *circuit)
{
    struct buffer *scratch = &circuit->all->scratch;
    size_t capacity = min_u64(circuit->credit, CIRCUIT_BYTES_MAX);
    buffer_clear(scratch);
    if (!buffer_reserve(scratch, capacity + 1)) {
        end(circuit, ALDER_NO_MEMORY, "memory has run out");
        return false;
    }
    size_t len = tunnel_write(&circuit->tunnel, scratch->data, capacity);
    if (len == 0)
        return false;
    circuit->credit -= len;
    meter_add(&circuit->sent, len, now_of(circuit));
    tell_relay(circuit, CIRCUIT_SEND, credit_wanted(circuit), (struct slice){scratch->data, len});
    count_held(circuit);
    return true;
}

static void report_room(struct circuit *circuit, const struct circuits_sink *sink)
{
    for (enum net_lane lane = 0; lane < NET_LANE_COUNT && circuit->has_user; lane++) {
        if (circuit->owes_drained[lane] && tunnel_has_room(&circuit->tunnel, lane)) {
            circuit->owes_drained[lane] = false;
            sink->drained(sink->context, circuit);
        }
    }
}

/* A circuit that has more to send goes to the back, so those of one link take turns. */
static void take_turn(struct circuit *circuit, const struct circuits_sink *sink)
{
    struct circuits *all = circuit->all;
    wait_in(circuit, NULL);
    if (!circuit->via) {
        struct alder_error cause;
        error_set(&cause, circuit->status, "%s", circuit->cause);
        if (circuit->has_user)
            sink->down(sink->context, circuit, &cause);
        destroy(circuit);
    } else if (tunnel_unsent_bytes(&circuit->tunnel) == 0) {
        if (is_up(circuit) && !circuit->has_user)
            end(circuit, ALDER_END, "it was closed");
    } else if (!all->port->has_room(all->context, &circuit->via->id)) {
        wait_in(circuit, &circuit->via->stalled);
    } else if (send_some(circuit)) {
        make_due(circuit);
        report_room(circuit, sink);
    }
}

/* Credit stands for the relay's memory, which others may need. */
static void review_credit(struct circuit *circuit)
{
    uint64_t kept = max_u64(credit_wanted(circuit), CIRCUIT_BASE_CREDIT);
    if (circuit->credit > kept) {
        tell_relay(circuit, CIRCUIT_UNUSED, circuit->credit - kept, (struct slice){0});
        circuit->credit = kept;
    }
    if (circuit->credit > CIRCUIT_BASE_CREDIT)
        timers_set(&circuit->all->timers, &circuit->timer, now_of(circuit) + REVIEW_MS);
}

void circuits_tick(struct circuits *circuits, const struct circuits_sink *sink)
{
    struct circuit *circuit;
    while ((circuit = timers_take(&circuits->timers, circuits->driver->now.steady_ms))) {
        if (circuit->via && is_up(circuit) && circuit->has_user)
            review_credit(circuit);
        else
            end(circuit, ALDER_TIMEOUT, "the handshake through the relay timed out");
    }
    while ((circuit = TAILQ_FIRST(&circuits->due)))
        take_turn(circuit, sink);
}

uint64_t circuits_deadline_ms(const struct circuits *circuits)
{
    return TAILQ_EMPTY(&circuits->due) ? timers_deadline_ms(&circuits->timers) : 0;
}

bool circuits_are_sending(const struct circuits *circuits)
{
    for (const struct circuit *each = TAILQ_FIRST(&circuits->all); each; each = TAILQ_NEXT(each, in_all))
        if (each->via && is_up(each) && tunnel_unsent_bytes(&each->tunnel) > 0)
            return true;
    return false;
}

/* The links to the relays. */

void circuits_on_drained(struct circuits *circuits, const struct node_id *relay)
{
    struct via *via = map_object(&circuits->relays, relay);
    while (via && !TAILQ_EMPTY(&via->stalled))
        wait_in(TAILQ_FIRST(&via->stalled), &circuits->due);
}

static void free_via(struct via *via)
{
    map_free(&via->circuits);
    free(via);
}

void circuits_on_down(struct circuits *circuits, const struct node_id *relay)
{
    struct via *via = map_object(&circuits->relays, relay);
    if (!via)
        return;
    while (via->circuits.count > 0)
        detach(map_object_at(&via->circuits, 0), ALDER_IO, "the link to its relay has ended");
    map_remove(&circuits->relays, relay);
    free_via(via);
}

void circuits_init(struct circuits *circuits, const struct driver *driver, const struct circuits_port *port,
                   void *context)
{
    *circuits = (struct circuits){.driver = driver, .port = port, .context = context, .held_max = HELD_MAX};
    map_init(&circuits->relays, sizeof(struct node_id), sizeof(struct via *), driver->options.random);
    TAILQ_INIT(&circuits->all);
    TAILQ_INIT(&circuits->due);
}

void circuits_flush(struct circuits *circuits)
{
    for (struct circuit *each = TAILQ_FIRST(&circuits->all); each; each = TAILQ_NEXT(each, in_all)) {
        while (each->via && send_some(each))
            continue;
        end(each, ALDER_END, "it was closed");
    }
}

void circuits_free(struct circuits *circuits)
{
    for (struct circuit *each = TAILQ_FIRST(&circuits->all), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_all);
        destroy(each);
    }
    for (size_t i = 0; i < circuits->relays.count; i++)
        free_via(map_object_at(&circuits->relays, i));
    map_free(&circuits->relays);
    timers_free(&circuits->timers);
    buffer_wipe_and_free(&circuits->scratch);
}
