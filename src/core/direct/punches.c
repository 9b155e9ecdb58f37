#include "core/direct/punches.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/scope.h"
#include "core/direct/candidates.h"
#include "core/links/sending.h"

enum {
    REPLY_MS = 5000,
    DIALLING_MS = 2500, /* And four round trips. It covers one SYN that is sent again. */
    ROUND_TRIP_MAX_MS = 2000,
    ATTEMPTS_MAX = 32,
    CROWDED_MS = 1000,
    /* Attempts in all: 64 at once, and then four a second. */
    ATTEMPT_COST_MS = 250,
    ATTEMPTS_BURST_MS = 63 * ATTEMPT_COST_MS,
    /* Offers taken on one link: five at once, and then one in 10 s. */
    OFFER_COST_MS = 10000,
    OFFERS_BURST_MS = 4 * OFFER_COST_MS,
    MESSAGE_ITEMS = 3,
};

/* After the first failure, the second, and so on. The last is repeated. */
static const uint64_t retry_ms[] = {1000, 5000, 60000, 600000};
static const char token_prefix[] = "alder/punch/1";

/* The values are those of the wire. */
enum step { STEP_OFFER, STEP_ANSWER, STEP_GO };

/* This node and another, with a relayed link between them. */
struct pair {
    struct node_id id;
    bool leads; /* It was the initiator of the relayed link: it keeps trying, and its offer wins when two cross. */
    enum { PAIR_RESTING, PAIR_OFFERED, PAIR_ANSWERED, PAIR_TIMING, PAIR_DIALLING } state;
    uint64_t due_ms; /* The end of the state. */
    size_t failures;
    struct rate offers;
    /* The rest is of an attempt, so of every state but the first. */
    void *handle;
    struct standpoint standpoint;
    uint64_t spoke_ms;
    uint64_t round_trip_ms;
    struct candidates theirs;
};

void punches_init(struct punches *punches, struct links *links)
{
    *punches = (struct punches){.driver = links->driver, .links = links, .due_ms = MOMENT_NEVER};
    map_init(&punches->pairs, sizeof(struct node_id), sizeof(struct pair *), links->driver->options.random);
}

static uint64_t now_of(const struct punches *punches)
{
    return punches->driver->now.steady_ms;
}

static void set_due(struct punches *punches, struct pair *pair, uint64_t wait_ms)
{
    pair->due_ms = now_of(punches) + wait_ms;
    punches->due_ms = min_u64(punches->due_ms, pair->due_ms);
}

/* Attempts. */

/* The attempt's handle is closed, or is a connection's now. If it is, the next try finds nothing left to do. */
static void rest(struct punches *punches, struct pair *pair)
{
    punches->attempt_count -= pair->handle != NULL;
    pair->handle = NULL;
    pair->state = PAIR_RESTING;
    pair->due_ms = MOMENT_NEVER;
    if (pair->leads)
        set_due(punches, pair, retry_ms[min_size(pair->failures++, sizeof retry_ms / sizeof retry_ms[0] - 1)]);
}

static void abandon(struct punches *punches, struct pair *pair)
{
    if (!pair->handle)
        return;
    DRIVER_CALL(punches->driver, close, pair->handle);
    rest(punches, pair);
}

/* The link, while it is relayed. */
static struct connection *find_relayed(const struct punches *punches, const struct pair *pair)
{
    const struct remote *remote = links_find(punches->links, &pair->id);
    return remote && remote->connection->relayed ? remote->connection : NULL;
}

/* Neither end can choose a token, so a peer cannot have chosen bytes sent to an address that it names. */
static void make_token(uint8_t out[PUNCH_TOKEN_SIZE], const struct link_binding *binding, bool of_initiator)
{
    crypto_hash_sha256_state state;
    uint8_t digest[crypto_hash_sha256_BYTES], role = of_initiator ? 0 : 1;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)token_prefix, sizeof token_prefix - 1);
    crypto_hash_sha256_update(&state, binding->hash, sizeof binding->hash);
    crypto_hash_sha256_update(&state, &role, 1);
    crypto_hash_sha256_final(&state, digest);
    memcpy(out, digest, PUNCH_TOKEN_SIZE);
}

static bool has_room(const struct punches *punches)
{
    return punches->attempt_count < ATTEMPTS_MAX && now_of(punches) >= rate_ready_ms(&punches->rate, ATTEMPTS_BURST_MS);
}

/* A relay on this machine shows nothing of how the network sees us. */
static bool open_attempt(struct punches *punches, struct pair *pair, const struct connection *relayed)
{
    const struct remote *relay = links_find(punches->links, &relayed->relay);
    const struct connection *via = relay ? relay->connection : NULL;
    if (!via || connection_scope(via) == ADDRESS_LOOPBACK)
        return false;
    struct punch_terms terms = {.initiator = pair->leads};
    make_token(terms.own_token, &relayed->binding, pair->leads);
    make_token(terms.others_token, &relayed->binding, !pair->leads);
    struct punch_place place;
    pair->handle = DRIVER_CALL(punches->driver, punch_open, via->handle, &terms, &place);
    if (!pair->handle)
        return false;
    pair->standpoint = standpoint_of(&via->address, &via->seen, place);
    punches->attempt_count++;
    punches->driver->counters->punches_tried++;
    rate_spend(&punches->rate, now_of(punches), (uint64_t)ATTEMPT_COST_MS * 1000);
    return true;
}

static void say(struct punches *punches, struct pair *pair, struct connection *relayed, enum step step)
{
    struct candidates ours =
        candidates_to_tell(punches->driver, &pair->standpoint, step == STEP_OFFER ? NULL : &pair->theirs);
    SCOPED(buffer_free) struct buffer body = {0};
    dag_write_array(&body, MESSAGE_ITEMS);
    dag_write_uint(&body, step);
    candidates_write(&body, &ours);
    struct wire_head head = wire_head(WIRE_PUNCH, NULL);
    if (!body.failed) /* Or else the attempt times out. */
        links_transmit(punches->links, relayed, REPLICA_CONTROL,
                       (struct slice[]){wire_head_view(&head), buffer_view(&body)}, 2);
    pair->spoke_ms = now_of(punches);
}

static void offer(struct punches *punches, struct pair *pair)
{
    struct connection *relayed = find_relayed(punches, pair);
    if (!relayed) {
        pair->due_ms = MOMENT_NEVER;
    } else if (!has_room(punches)) {
        set_due(punches, pair, CROWDED_MS);
    } else if (!open_attempt(punches, pair, relayed)) {
        rest(punches, pair);
    } else {
        say(punches, pair, relayed, STEP_OFFER);
        pair->state = PAIR_OFFERED;
        set_due(punches, pair, REPLY_MS);
    }
}

static void answer(struct punches *punches, struct pair *pair, struct connection *relayed,
                   const struct candidates *theirs)
{
    if ((pair->state == PAIR_OFFERED && pair->leads) || now_of(punches) < rate_ready_ms(&pair->offers, OFFERS_BURST_MS))
        return;
    rate_spend(&pair->offers, now_of(punches), (uint64_t)OFFER_COST_MS * 1000);
    abandon(punches, pair);
    if (!has_room(punches) || !open_attempt(punches, pair, relayed))
        return;
    pair->theirs = *theirs;
    say(punches, pair, relayed, STEP_ANSWER);
    pair->state = PAIR_ANSWERED;
    set_due(punches, pair, REPLY_MS);
}

static void dial(struct punches *punches, struct pair *pair)
{
    struct address targets[CANDIDATES_TARGETS_MAX];
    size_t count = candidates_to_dial(targets, &pair->standpoint, &pair->theirs);
    for (size_t i = 0; i < count; i++)
        DRIVER_CALL(punches->driver, punch_dial, pair->handle, &targets[i]);
    pair->state = PAIR_DIALLING;
    set_due(punches, pair, DIALLING_MS + 4 * pair->round_trip_ms);
}

/* Inputs. */

enum alder_status punches_receive(struct punches *punches, const struct remote *from, struct dag_reader *reader)
{
    if (dag_read_array(reader) != MESSAGE_ITEMS)
        return ALDER_MALFORMED;
    uint64_t step = dag_read_uint(reader);
    struct candidates theirs;
    TRY(candidates_read(&theirs, reader));
    TRY(dag_finish(reader));
    struct pair *pair = map_object(&punches->pairs, &from->peer.contact.id);
    struct connection *relayed = pair ? find_relayed(punches, pair) : NULL;
    if (!relayed)
        return ALDER_OK;
    if (step == STEP_OFFER)
        answer(punches, pair, relayed, &theirs);
    if (!(step == STEP_ANSWER && pair->state == PAIR_OFFERED) && !(step == STEP_GO && pair->state == PAIR_ANSWERED))
        return ALDER_OK;
    pair->theirs = theirs;
    pair->round_trip_ms = min_u64(now_of(punches) - pair->spoke_ms, ROUND_TRIP_MAX_MS);
    if (step == STEP_GO) {
        dial(punches, pair);
        return ALDER_OK;
    }
    say(punches, pair, relayed, STEP_GO);
    pair->state = PAIR_TIMING;
    set_due(punches, pair, pair->round_trip_ms / 2);
    return ALDER_OK;
}

void punches_tick(struct punches *punches)
{
    if (now_of(punches) < punches->due_ms)
        return;
    punches->due_ms = MOMENT_NEVER;
    for (size_t i = 0; i < punches->pairs.count; i++) {
        struct pair *pair = map_object_at(&punches->pairs, i);
        if (now_of(punches) < pair->due_ms)
            punches->due_ms = min_u64(punches->due_ms, pair->due_ms);
        else if (pair->state == PAIR_RESTING)
            offer(punches, pair);
        else if (pair->state == PAIR_TIMING)
            dial(punches, pair);
        else
            abandon(punches, pair);
    }
}

const struct node_id *punches_take_link(struct punches *punches, void *handle)
{
    for (size_t i = 0; punches->attempt_count > 0 && i < punches->pairs.count; i++) {
        struct pair *pair = map_object_at(&punches->pairs, i);
        if (pair->handle == handle) {
            rest(punches, pair);
            return &pair->id;
        }
    }
    return NULL;
}

void punches_on_up(struct punches *punches, const struct remote *remote)
{
    if (!remote->connection->relayed || !punches->driver->options.port->punch_open)
        return;
    struct pair *pair = map_add_object(&punches->pairs, &remote->peer.contact.id, sizeof *pair);
    if (!pair)
        return;
    *pair = (struct pair){
        .id = remote->peer.contact.id, .leads = remote->connection->binding.initiator, .due_ms = MOMENT_NEVER};
    if (pair->leads)
        set_due(punches, pair, 0);
}

void punches_on_down(struct punches *punches, const struct node_id *id)
{
    struct pair *pair = map_object(&punches->pairs, id);
    if (!pair)
        return;
    abandon(punches, pair);
    map_remove(&punches->pairs, id);
    free(pair);
}

void punches_hurry(struct punches *punches)
{
    for (size_t i = 0; i < punches->pairs.count; i++) {
        struct pair *pair = map_object_at(&punches->pairs, i);
        pair->failures = 0;
        if (pair->state == PAIR_RESTING)
            set_due(punches, pair, 0);
    }
}

void punches_free(struct punches *punches)
{
    for (size_t i = 0; i < punches->pairs.count; i++) {
        struct pair *pair = map_object_at(&punches->pairs, i);
        abandon(punches, pair);
        free(pair);
    }
    map_free(&punches->pairs);
}
