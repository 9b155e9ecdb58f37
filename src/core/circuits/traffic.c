#include "core/circuits/traffic.h"

#include <sodium.h>

enum { REVIEW_MS = 1000 }; /* How long credit beyond the base is kept without a use for it. */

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
    peer.binding.initiator = circuit_number_is_openers(circuit->number);
    /* A link to the relay inside its own link could replace the one that carries it. */
    if (node_id_equal(&peer.id, &peer.relay) ||
        (peer.binding.initiator && !node_id_equal(&peer.id, &circuit->target))) {
        circuit_end(circuit, ALDER_REJECTED, "the relay connected it to another node");
        return false;
    }
    circuit_stop_calling(circuit);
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
        circuit->held_since_ms = circuit_now_ms(circuit);
    reading->sink->message(reading->sink->context, circuit, message);
    return circuit->via && circuit->has_user;
}

static void take_bytes(struct circuit *circuit, struct slice bytes, const struct circuits_sink *sink)
{
    struct circuits *all = circuit->all;
    if (circuit_is_up(circuit) && !circuit->has_user)
        return;
    if (!circuit_is_up(circuit))
        circuit_make_due(circuit);
    buffer_clear(&all->scratch);
    buffer_append(&all->scratch, bytes.data, bytes.len);
    uint64_t frames_read = circuit->tunnel.receiving.nonce;
    struct tunnel_sink inner = {&(struct reading){circuit, sink}, on_tunnel_up, on_tunnel_message};
    enum alder_status status = all->scratch.failed
                                   ? ALDER_NO_MEMORY
                                   : tunnel_read(&circuit->tunnel, all->scratch.data, bytes.len, &inner, NULL);
    if (status != ALDER_OK && status != ALDER_END)
        circuit_end(circuit, status,
                    status == ALDER_NO_MEMORY ? "memory has run out" : "what came through the relay is damaged");
    else if (status == ALDER_OK && circuit->has_user && circuit->tunnel.receiving.nonce != frames_read)
        sink->heard(sink->context, circuit);
    circuit_count_held(circuit);
}

static void take_credit(struct circuit *circuit, uint64_t bytes)
{
    circuit->credit = min_u64(circuit->credit + min_u64(bytes, UINT32_MAX), UINT32_MAX);
    if (circuit->credit > CIRCUIT_BASE_CREDIT && circuit_is_up(circuit) && circuit->has_user)
        timers_advance(&circuit->all->timers, &circuit->timer, circuit_now_ms(circuit) + REVIEW_MS);
    if (tunnel_unsent_bytes(&circuit->tunnel) > 0)
        circuit_make_due(circuit);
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

enum alder_status traffic_receive(struct circuits *circuits, const struct node_id *relay,
                                  const struct circuit_message *message, const struct circuits_sink *sink)
{
    const struct via *via = map_object(&circuits->relays, relay);
    struct circuit *circuit = via ? map_object(&via->circuits, &message->number) : NULL;
    if (message->kind == CIRCUIT_JOINED && !circuit_number_is_openers(message->number)) {
        if (circuit)
            return ALDER_MALFORMED;
        circuit = circuits_take_call(circuits, relay, message->number);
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
        circuit_detach(circuit, message->value == CIRCUIT_ENDED ? ALDER_END : ALDER_IO, cause_of(message->value));
    return ALDER_OK;
}

/* Sending. */

/* A busy circuit asks ahead for as much as it has lately sent, so that it does not stop for each grant. */
static uint64_t credit_wanted(const struct circuit *circuit)
{
    return tunnel_unsent_bytes(&circuit->tunnel) + meter_read(&circuit->sent, circuit_now_ms(circuit));
}

/* Sends one message's worth. False if there is nothing to send, or no credit for it. */
static bool send_some(struct circuit *circuit)
{
    struct buffer *scratch = &circuit->all->scratch;
    size_t capacity = min_u64(circuit->credit, CIRCUIT_BYTES_MAX);
    buffer_clear(scratch);
    if (!buffer_reserve(scratch, capacity + 1)) {
        circuit_end(circuit, ALDER_NO_MEMORY, "memory has run out");
        return false;
    }
    size_t len = tunnel_write(&circuit->tunnel, scratch->data, capacity);
    if (len == 0)
        return false;
    circuit->credit -= len;
    meter_add(&circuit->sent, len, circuit_now_ms(circuit));
    circuit_tell_relay(circuit, CIRCUIT_SEND, credit_wanted(circuit), (struct slice){scratch->data, len});
    circuit_count_held(circuit);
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
    circuit_wait_in(circuit, NULL);
    if (!circuit->via) {
        struct alder_error cause;
        error_set(&cause, circuit->status, "%s", circuit->cause);
        if (circuit->has_user)
            sink->down(sink->context, circuit, &cause);
        circuit_free(circuit);
    } else if (tunnel_unsent_bytes(&circuit->tunnel) == 0) {
        if (circuit_is_up(circuit) && !circuit->has_user)
            circuit_end(circuit, ALDER_END, "it was closed");
    } else if (!all->port->has_room(all->context, &circuit->via->id)) {
        circuit_wait_in(circuit, &circuit->via->stalled);
    } else if (send_some(circuit)) {
        circuit_make_due(circuit);
        report_room(circuit, sink);
    }
}

/* Credit stands for the relay's memory, which others may need. */
static void review_credit(struct circuit *circuit)
{
    uint64_t kept = max_u64(credit_wanted(circuit), CIRCUIT_BASE_CREDIT);
    if (circuit->credit > kept) {
        circuit_tell_relay(circuit, CIRCUIT_UNUSED, circuit->credit - kept, (struct slice){0});
        circuit->credit = kept;
    }
    if (circuit->credit > CIRCUIT_BASE_CREDIT)
        timers_set(&circuit->all->timers, &circuit->timer, circuit_now_ms(circuit) + REVIEW_MS);
}

void traffic_tick(struct circuits *circuits, const struct circuits_sink *sink)
{
    struct circuit *circuit;
    while ((circuit = timers_take(&circuits->timers, circuits->driver->now.steady_ms))) {
        if (circuit->via && circuit_is_up(circuit) && circuit->has_user)
            review_credit(circuit);
        else
            circuit_end(circuit, ALDER_TIMEOUT, "the handshake through the relay timed out");
    }
    while ((circuit = TAILQ_FIRST(&circuits->due)))
        take_turn(circuit, sink);
}

uint64_t traffic_deadline_ms(const struct circuits *circuits)
{
    return TAILQ_EMPTY(&circuits->due) ? timers_deadline_ms(&circuits->timers) : 0;
}

void traffic_flush(struct circuits *circuits)
{
    for (struct circuit *each = TAILQ_FIRST(&circuits->all); each; each = TAILQ_NEXT(each, in_all)) {
        while (each->via && send_some(each))
            continue;
        circuit_end(each, ALDER_END, "it was closed");
    }
}
