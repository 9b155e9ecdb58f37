#include "core/relay/relay.h"

#include <stdlib.h>

#include "core/links/sending.h"

enum {
    CIRCUITS_MAX = 4096,
    CLIENT_CIRCUITS_MAX = 1024, /* These three count the circuits that were opened by a client, a node, and */
    NODE_CIRCUITS_MAX = 256,    /* one node to another. */
    PAIR_CIRCUITS_MAX = 4,
    OPENS_PER_SECOND = 64, /* For a client, once it has made as many as it may hold. */
    OPENING_BURST_MS = 1000 * CLIENT_CIRCUITS_MAX / OPENS_PER_SECOND,
    SWEEP_MS = 10000,
    UNUSED_MS = 60000, /* A live link sends keep-alives far more often. */
    CHUNK_MIN = 1024,
};

/* Bytes that wait for room on a link. */
struct chunk {
    STAILQ_ENTRY(chunk) next;
    size_t len;
    uint8_t bytes[]; /* Room for CHUNK_MIN at least. */
};

/* A linked node that has had circuits. */
struct station {
    struct links *links;
    struct remote *remote; /* NULL while its circuits are being ended. */
    struct client *client;
    struct map legs;           /* Number to struct leg *. */
    TAILQ_HEAD(, leg) waiting; /* The far legs that have bytes for it. */
    size_t opened;
    uint64_t next_number;
};

/* The part of a circuit between the relay and one end, with what that end has sent. */
struct leg {
    struct flow flow; /* First, so that a grant finds its leg. */
    struct passage *passage;
    struct station *station; /* NULL once that end has gone. */
    uint64_t number;
    STAILQ_HEAD(, chunk) chunks;
    struct chunk *last_chunk;
    TAILQ_ENTRY(leg) in_waiting; /* While it has chunks. */
};

/* A circuit as its relay has it. When one end goes, it lasts until the other has been sent what that end had said. */
struct passage {
    struct leg legs[2]; /* The opener's first. */
    enum circuit_reason reason;
    uint64_t used_ms;
    TAILQ_ENTRY(passage) in_relay;
};

static struct leg *far_leg(const struct leg *leg)
{
    return &leg->passage->legs[leg == leg->passage->legs];
}

static uint64_t now_of(const struct relay *relay)
{
    return relay->links->driver->now.steady_ms;
}

static void tell_end(const struct leg *leg, enum circuit_kind kind, uint64_t value, struct slice bytes)
{
    const struct station *station = leg->station;
    if (station && station->remote)
        links_send_circuit(station->links, station->remote, &(struct circuit_message){kind, leg->number, value, bytes});
}

/* Ending. */

static struct chunk *take_chunk(struct leg *leg)
{
    struct chunk *chunk = STAILQ_FIRST(&leg->chunks);
    STAILQ_REMOVE_HEAD(&leg->chunks, next);
    if (STAILQ_EMPTY(&leg->chunks)) {
        leg->last_chunk = NULL;
        TAILQ_REMOVE(&far_leg(leg)->station->waiting, leg, in_waiting);
    }
    return chunk;
}

/* Parts the leg from its end, and drops what was on its way there. */
static void detach(struct relay *relay, struct leg *leg)
{
    struct station *station = leg->station;
    if (!station)
        return;
    struct leg *far = far_leg(leg);
    while (far->last_chunk)
        free(take_chunk(far));
    shares_stop(&relay->shares, &leg->flow);
    map_remove(&station->legs, &leg->number);
    station->opened -= leg == leg->passage->legs;
    if (station->remote)
        station->remote->circuits_carried = station->legs.count;
    leg->station = NULL;
}

static void end_passage(struct relay *relay, struct passage *passage, enum circuit_reason reason)
{
    for (struct leg *leg = passage->legs; leg < passage->legs + 2; leg++) {
        tell_end(leg, CIRCUIT_CLOSED, reason, (struct slice){0});
        detach(relay, leg);
    }
    passage->legs[0].flow.client->opened--;
    shares_end(&relay->shares, &passage->legs[0].flow);
    shares_end(&relay->shares, &passage->legs[1].flow);
    TAILQ_REMOVE(&relay->passages, passage, in_relay);
    relay->count--;
    free(passage);
}

static void lose_end(struct relay *relay, struct leg *leg, enum circuit_reason reason)
{
    leg->passage->reason = reason;
    detach(relay, leg);
    if (!leg->last_chunk)
        end_passage(relay, leg->passage, reason);
}

/* Opening. */

static struct station *add_station(struct relay *relay, struct remote *remote)
{
    const struct node_id *id = &remote->peer.contact.id;
    struct station *station = map_object(&relay->stations, id);
    if (station)
        return station;
    struct client *client = shares_client(&relay->shares, id, &remote->connection->address);
    if (!client || !(station = map_add_object(&relay->stations, id, sizeof *station)))
        return NULL;
    *station = (struct station){.links = relay->links, .remote = remote, .client = client, .next_number = 1};
    map_init(&station->legs, sizeof(uint64_t), sizeof(struct leg *), relay->links->driver->options.random);
    TAILQ_INIT(&station->waiting);
    client->links++;
    return station;
}

static size_t count_opened_to(const struct station *opener, const struct station *target)
{
    size_t count = 0;
    for (size_t i = 0; i < opener->legs.count; i++) {
        const struct leg *leg = map_object_at(&opener->legs, i);
        count += leg == leg->passage->legs && far_leg(leg)->station == target;
    }
    return count;
}

/* A full relay takes a place from the client that has the most, so that a few cannot lock out the rest. */
static bool make_room(struct relay *relay, const struct client *newcomer)
{
    if (relay->count < relay->count_max)
        return true;
    struct passage *choice = NULL;
    size_t most = newcomer->opened + 1;
    for (struct passage *each = TAILQ_FIRST(&relay->passages); each; each = TAILQ_NEXT(each, in_relay)) {
        if (each->legs[0].flow.client->opened > most) {
            choice = each;
            most = each->legs[0].flow.client->opened;
        }
    }
    if (choice)
        end_passage(relay, choice, CIRCUIT_NO_ROOM);
    return choice != NULL;
}

static bool may_open(struct relay *relay, const struct station *opener, const struct station *target)
{
    struct client *client = opener->client;
    if (rate_ready_ms(&client->opening, OPENING_BURST_MS) > now_of(relay))
        return false;
    rate_spend(&client->opening, now_of(relay), 1000000 / OPENS_PER_SECOND);
    return client->opened < CLIENT_CIRCUITS_MAX && opener->opened < NODE_CIRCUITS_MAX &&
           count_opened_to(opener, target) < PAIR_CIRCUITS_MAX && make_room(relay, client);
}

static bool attach(struct leg *leg, struct station *station, uint64_t number)
{
    struct leg **entry = map_put(&station->legs, &number);
    if (!entry)
        return false;
    *entry = leg;
    leg->station = station;
    leg->number = number;
    return true;
}

static bool join(struct relay *relay, struct station *opener, uint64_t number, struct station *target)
{
    struct passage *passage = calloc(1, sizeof *passage);
    if (!passage || !attach(&passage->legs[0], opener, number) ||
        !attach(&passage->legs[1], target, target->next_number)) {
        map_remove(&opener->legs, &number);
        free(passage);
        return false;
    }
    target->next_number += 2;
    opener->opened++;
    opener->client->opened++;
    passage->used_ms = now_of(relay);
    TAILQ_INSERT_TAIL(&relay->passages, passage, in_relay);
    relay->count++;
    for (struct leg *leg = passage->legs; leg < passage->legs + 2; leg++) {
        leg->passage = passage;
        STAILQ_INIT(&leg->chunks);
        shares_start(&relay->shares, &leg->flow, leg->station->client);
        leg->station->remote->circuits_carried = leg->station->legs.count;
        tell_end(leg, CIRCUIT_JOINED, far_leg(leg)->station->remote->peer.scope, (struct slice){0});
    }
    return true;
}

static void refuse(struct relay *relay, struct remote *from, uint64_t number, enum circuit_reason reason)
{
    relay->links->driver->counters->relay_refusals++;
    links_send_circuit(relay->links, from, &(struct circuit_message){CIRCUIT_CLOSED, number, reason, {0}});
}

static void open_circuit(struct relay *relay, struct remote *from, const struct circuit_message *message)
{
    if (!links_relays_on(relay->links, from->connection)) {
        refuse(relay, from, message->number, CIRCUIT_NO_RELAY);
        return;
    }
    struct node_id id;
    memcpy(id.bytes, message->bytes.data, NODE_ID_SIZE);
    struct remote *to = links_find(relay->links, &id);
    if (!to || to == from || to->connection->relayed || to->connection->doomed) {
        refuse(relay, from, message->number, CIRCUIT_NO_SUCH_NODE);
        return;
    }
    struct station *opener = add_station(relay, from), *target = add_station(relay, to);
    if (!opener || !target || !may_open(relay, opener, target) || !join(relay, opener, message->number, target))
        refuse(relay, from, message->number, CIRCUIT_NO_ROOM);
}

/* Carrying. */

static bool has_room(const struct station *station)
{
    return links_has_room(station->links, station->remote, REPLICA_CIRCUITS);
}

static void pass_on(struct relay *relay, struct leg *leg, struct slice bytes)
{
    tell_end(far_leg(leg), CIRCUIT_DATA, 0, bytes);
    shares_pass(&relay->shares, &leg->flow, bytes.len);
    leg->passage->used_ms = now_of(relay);
    relay->links->driver->counters->relayed_bytes += bytes.len;
}

/* Small pieces share a chunk, so that the memory taken stays near the credit spent. */
static bool enqueue(struct leg *leg, struct slice bytes)
{
    struct chunk *chunk = leg->last_chunk;
    if (!chunk || chunk->len + bytes.len > CHUNK_MIN) {
        if (!(chunk = malloc(sizeof *chunk + max_u64(bytes.len, CHUNK_MIN))))
            return false;
        chunk->len = 0;
        if (!leg->last_chunk)
            TAILQ_INSERT_TAIL(&far_leg(leg)->station->waiting, leg, in_waiting);
        STAILQ_INSERT_TAIL(&leg->chunks, chunk, next);
        leg->last_chunk = chunk;
    }
    memcpy(chunk->bytes + chunk->len, bytes.data, bytes.len);
    chunk->len += bytes.len;
    return true;
}

static enum alder_status take_bytes(struct relay *relay, struct leg *leg, const struct circuit_message *message)
{
    const struct station *to = far_leg(leg)->station;
    if (!to)
        return ALDER_OK;
    if (!shares_use(&relay->shares, &leg->flow, message->bytes.len, message->value))
        return ALDER_MALFORMED;
    if (TAILQ_EMPTY(&to->waiting) && has_room(to))
        pass_on(relay, leg, message->bytes);
    else if (!enqueue(leg, message->bytes))
        end_passage(relay, leg->passage, CIRCUIT_NO_ROOM);
    return ALDER_OK;
}

/* The circuits to one node take turns, so a quiet one never waits behind all that a busy one has queued. */
void relay_on_drained(struct relay *relay, const struct node_id *node)
{
    struct station *station = map_object(&relay->stations, node);
    for (struct leg *leg; station && (leg = TAILQ_FIRST(&station->waiting)) && has_room(station);) {
        struct chunk *chunk = take_chunk(leg);
        pass_on(relay, leg, (struct slice){chunk->bytes, chunk->len});
        free(chunk);
        if (leg->last_chunk) {
            TAILQ_REMOVE(&station->waiting, leg, in_waiting);
            TAILQ_INSERT_TAIL(&station->waiting, leg, in_waiting);
        } else if (!leg->station) {
            end_passage(relay, leg->passage, leg->passage->reason);
        }
    }
}

enum alder_status relay_receive(struct relay *relay, struct remote *from, const struct circuit_message *message)
{
    const struct station *station = map_object(&relay->stations, &from->peer.contact.id);
    struct leg *leg = station ? map_object(&station->legs, &message->number) : NULL;
    if (message->kind == CIRCUIT_OPEN) {
        if (leg || !circuit_number_is_openers(message->number))
            return ALDER_MALFORMED;
        open_circuit(relay, from, message);
        return ALDER_OK;
    }
    if (!leg) /* Our close has crossed the message. */
        return ALDER_OK;
    if (message->kind == CIRCUIT_SEND)
        return take_bytes(relay, leg, message);
    if (message->kind == CIRCUIT_UNUSED)
        return shares_give_back(&relay->shares, &leg->flow, message->value) ? ALDER_OK : ALDER_MALFORMED;
    lose_end(relay, leg, CIRCUIT_ENDED);
    return ALDER_OK;
}

void relay_on_down(struct relay *relay, const struct node_id *node, enum link_end end)
{
    struct station *station = map_object(&relay->stations, node);
    if (!station)
        return;
    station->remote = NULL;
    while (station->legs.count > 0)
        lose_end(relay, map_object_at(&station->legs, 0), end == LINK_CLOSED ? CIRCUIT_ENDED : CIRCUIT_LOST);
    station->client->links--;
    map_remove(&relay->stations, node);
    map_free(&station->legs);
    free(station);
}

/* Upkeep. */

static void tell_of_grant(struct flow *flow, size_t bytes)
{
    tell_end((struct leg *)flow, CIRCUIT_CREDIT, bytes, (struct slice){0});
}

void relay_tick(struct relay *relay)
{
    if (now_of(relay) >= relay->shares.due_ms)
        shares_grant(&relay->shares, tell_of_grant);
    if (now_of(relay) < relay->sweep_ms)
        return;
    relay->sweep_ms = now_of(relay) + SWEEP_MS;
    for (struct passage *each = TAILQ_FIRST(&relay->passages), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_relay);
        if (now_of(relay) >= each->used_ms + UNUSED_MS)
            end_passage(relay, each, CIRCUIT_LOST);
    }
    shares_sweep(&relay->shares);
}

uint64_t relay_deadline_ms(const struct relay *relay)
{
    return min_u64(relay->shares.due_ms, relay->shares.clients.count > 0 ? relay->sweep_ms : MOMENT_NEVER);
}

void relay_init(struct relay *relay, struct links *links)
{
    *relay = (struct relay){.links = links, .count_max = CIRCUITS_MAX};
    shares_init(&relay->shares, links->driver);
    map_init(&relay->stations, sizeof(struct node_id), sizeof(struct station *), links->driver->options.random);
    TAILQ_INIT(&relay->passages);
}

void relay_free(struct relay *relay)
{
    for (size_t i = 0; i < relay->stations.count; i++)
        ((struct station *)map_object_at(&relay->stations, i))->remote = NULL;
    while (relay->stations.count > 0) {
        struct node_id node = *(const struct node_id *)map_key_at(&relay->stations, 0);
        relay_on_down(relay, &node, LINK_CLOSED);
    }
    map_free(&relay->stations);
    shares_free(&relay->shares);
}
