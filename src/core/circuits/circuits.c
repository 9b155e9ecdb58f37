#include "core/circuits/circuits.h"

#include <sodium.h>
#include <stdlib.h>

enum {
    HANDSHAKE_MS = 10000,
    LINGER_MS = 5000, /* How long a closed circuit may take to send what it was given. */
    CALLING_PER_RELAY_MAX = 64,
    CALLING_MAX = 256,
    HELD_MAX = 128 << 20,
};

void circuit_wait_in(struct circuit *circuit, struct circuit_list *list)
{
    if (circuit->waits_in)
        TAILQ_REMOVE(circuit->waits_in, circuit, in_turn);
    circuit->waits_in = list;
    if (list)
        TAILQ_INSERT_TAIL(list, circuit, in_turn);
}

void circuit_make_due(struct circuit *circuit)
{
    if (!circuit->waits_in)
        circuit_wait_in(circuit, &circuit->all->due);
}

void circuit_tell_relay(struct circuit *circuit, enum circuit_kind kind, uint64_t value, struct slice bytes)
{
    struct circuit_message message = {kind, circuit->number, value, bytes};
    circuit->all->port->send(circuit->all->context, &circuit->via->id, &message);
}

/* Ending. */

void circuit_stop_calling(struct circuit *circuit)
{
    circuit->all->calling_count -= circuit->calling;
    circuit->via->calling_count -= circuit->calling;
    circuit->calling = false;
}

void circuit_detach(struct circuit *circuit, enum alder_status status, const char *cause)
{
    struct circuits *all = circuit->all;
    struct via *via = circuit->via;
    circuit_stop_calling(circuit);
    map_remove(&via->circuits, &circuit->number);
    all->port->set_count(all->context, &via->id, via->circuits.count);
    all->held -= circuit->held;
    circuit->held = 0;
    circuit->via = NULL;
    circuit->status = status;
    circuit->cause = cause;
    circuit_wait_in(circuit, &all->due);
}

void circuit_end(struct circuit *circuit, enum alder_status status, const char *cause)
{
    if (!circuit->via)
        return;
    circuit_tell_relay(circuit, CIRCUIT_CLOSE, 0, (struct slice){0});
    circuit_detach(circuit, status, cause);
}

void circuit_free(struct circuit *circuit)
{
    circuit_wait_in(circuit, NULL);
    TAILQ_REMOVE(&circuit->all->all, circuit, in_all);
    timers_remove(&circuit->all->timers, &circuit->timer);
    tunnel_free(&circuit->tunnel);
    free(circuit);
}

void circuit_close(struct circuit *circuit)
{
    circuit->has_user = false;
    if (circuit_is_up(circuit) && tunnel_unsent_bytes(&circuit->tunnel) > 0)
        timers_set(&circuit->all->timers, &circuit->timer, circuit_now_ms(circuit) + LINGER_MS);
    else
        circuit_end(circuit, ALDER_END, "it was closed");
}

/* The circuit that has held the most for the longest. An honest peer finishes its messages, and reads ours. */
static struct circuit *worst_hoarder(const struct circuits *all)
{
    struct circuit *worst = NULL;
    uint64_t worst_cost = 0;
    for (struct circuit *each = TAILQ_FIRST(&all->all); each; each = TAILQ_NEXT(each, in_all)) {
        uint64_t cost = each->held * (circuit_now_ms(each) - each->held_since_ms + 1);
        if (cost > worst_cost) {
            worst = each;
            worst_cost = cost;
        }
    }
    return worst;
}

void circuit_count_held(struct circuit *circuit)
{
    struct circuits *all = circuit->all;
    if (!circuit->via)
        return;
    if (circuit->held == 0)
        circuit->held_since_ms = circuit_now_ms(circuit);
    all->held -= circuit->held;
    circuit->held = tunnel_partial_bytes(&circuit->tunnel) + tunnel_unsent_bytes(&circuit->tunnel);
    all->held += circuit->held;
    while (all->held > all->held_max)
        circuit_end(worst_hoarder(all), ALDER_LIMIT, "it takes memory that other relayed links need");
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
    enum alder_status status = tunnel_start(&circuit->tunnel, circuit_number_is_openers(circuit->number),
                                            &options->keys->node, ephemeral, options->keys->network, NULL);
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
    timers_set(&all->timers, &circuit->timer, circuit_now_ms(circuit) + HANDSHAKE_MS);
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
    circuit_tell_relay(circuit, CIRCUIT_OPEN, 0, (struct slice){target->bytes, NODE_ID_SIZE});
    circuit_make_due(circuit);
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
    circuit_end(oldest, ALDER_BUSY, "too many handshakes are under way");
}

struct circuit *circuits_take_call(struct circuits *all, const struct node_id *relay, uint64_t number)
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

/* Sending. */

bool circuit_send(struct circuit *circuit, enum replica_lane lane, const struct slice *parts, size_t part_count)
{
    if (!circuit->via)
        return true;
    if (tunnel_send(&circuit->tunnel, core_net_lane(lane), parts, part_count, NULL) != ALDER_OK)
        return false;
    circuit_make_due(circuit);
    circuit_count_held(circuit);
    return true;
}

bool circuit_has_room(struct circuit *circuit, enum replica_lane lane)
{
    bool has_room = circuit->via && tunnel_has_room(&circuit->tunnel, core_net_lane(lane));
    circuit->owes_drained[core_net_lane(lane)] |= !has_room;
    return has_room;
}

bool circuits_are_sending(const struct circuits *circuits)
{
    for (const struct circuit *each = TAILQ_FIRST(&circuits->all); each; each = TAILQ_NEXT(each, in_all))
        if (each->via && circuit_is_up(each) && tunnel_unsent_bytes(&each->tunnel) > 0)
            return true;
    return false;
}

/* The links to the relays. */

void circuits_on_drained(struct circuits *circuits, const struct node_id *relay)
{
    struct via *via = map_object(&circuits->relays, relay);
    while (via && !TAILQ_EMPTY(&via->stalled))
        circuit_wait_in(TAILQ_FIRST(&via->stalled), &circuits->due);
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
        circuit_detach(map_object_at(&via->circuits, 0), ALDER_IO, "the link to its relay has ended");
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

void circuits_free(struct circuits *circuits)
{
    for (struct circuit *each = TAILQ_FIRST(&circuits->all), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_all);
        circuit_free(each);
    }
    for (size_t i = 0; i < circuits->relays.count; i++)
        free_via(map_object_at(&circuits->relays, i));
    map_free(&circuits->relays);
    timers_free(&circuits->timers);
    buffer_wipe_and_free(&circuits->scratch);
}
