/* Random histories in random delivery orders. Honest nodes must end with the heads, the replay and the counts that a
 * naive reading of the rules gives, and a subscriber that followed all along must have been told the same.
 * ALDER_SEED=N replays one seed; ALDER_SOAK=1 runs many more. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "tests/topic/history/party.h"
#include "topic/history/tables/seal_records.h"
#include "topic/rules/policy.h"

enum { NODES = 5, STEPS = 90, MESSAGES_MAX = 1024, SEALS_MAX = 2048, TTL_MS = 500, WITNESS_BYTES = 1000 };

/* One key on two devices, twice over. */
static const enum person people[NODES] = {OWNER, OWNER, ALICE, ALICE, BOB};
static struct alder_error err;
static uint64_t seed_in_play;

/* Each payload is the number of a message, whose nature the test knows. */
/* A subscriber that closes its replay whenever it may, and has to be given the same as one that does not. */
struct twin {
    struct replay *replay;
    struct replay_mark mark;
    struct live_position cursor;
};

struct world {
    struct random random;
    uint64_t window_bytes; /* 0 keeps everything. */
    struct party *nodes[NODES];
    struct replay *subscribers[NODES];
    struct twin twins[NODES];
    int told[NODES][MESSAGES_MAX]; /* Times given, less times withdrawn. */
    size_t message_count;
    enum { PLAIN, INVALID, EXPIRING, REQUESTED } natures[MESSAGES_MAX];
    char texts[MESSAGES_MAX][8];
};

static size_t pick(struct world *w, size_t bound)
{
    return (size_t)random_below(&w->random, bound);
}

static const char *new_message(struct world *w, int nature)
{
    assert_true(w->message_count < MESSAGES_MAX);
    w->natures[w->message_count] = nature;
    snprintf(w->texts[w->message_count], sizeof w->texts[0], "%u", (unsigned)w->message_count % MESSAGES_MAX);
    return w->texts[w->message_count++];
}

static size_t message_of(struct slice payload)
{
    size_t number = 0;
    for (size_t i = 0; i < payload.len; i++)
        number = number * 10 + (size_t)(payload.data[i] - '0');
    return number;
}

static bool may_publish(struct world *w, size_t node)
{
    return policy_may_publish(history_descriptor(w->nodes[node]->history), &party_person(people[node])->id);
}

static void try_publish(struct world *w, size_t node, struct publication *publications, size_t count, uint64_t ttl_ms)
{
    enum alder_status status = party_try_publish(w->nodes[node], people[node], publications, count, ttl_ms, &err);
    assert_true(status == (may_publish(w, node) ? ALDER_OK : ALDER_REJECTED));
}

static void publish(struct world *w, size_t node)
{
    struct publication publications[3] = {0};
    size_t count = 1 + pick(w, 3);
    bool expires = pick(w, 5) == 0;
    for (size_t i = 0; i < count; i++)
        publications[i].draft.payload = slice_from_text(new_message(w, expires ? EXPIRING : PLAIN));
    try_publish(w, node, publications, count, expires ? TTL_MS : 0);
}

static void seal_a_request_twice(struct world *w, size_t node)
{
    struct buffer request = party_request(w->nodes[node], STRANGER, new_message(w, REQUESTED));
    try_publish(w, node, &(struct publication){.request = buffer_view(&request)}, 1, 0);
    try_publish(w, pick(w, NODES), &(struct publication){.request = buffer_view(&request)}, 1, 0);
    buffer_free(&request);
}

static void change_rules(struct world *w, size_t node)
{
    struct peer_ids who = party_only(pick(w, 2) ? ALICE : BOB);
    struct rules_change change =
        pick(w, 2) ? (struct rules_change){.remove = who} : (struct rules_change){.add_publishers = who};
    enum alder_status status = history_update(w->nodes[node % 2]->history, &change, w->nodes[node % 2]->now, &err);
    assert_true(status == ALDER_OK || status == ALDER_INVALID);
    party_commit(w->nodes[node % 2]);
}

static size_t list_standing(struct party *party, struct held_seal *seals)
{
    struct history_view view = party_view(party);
    size_t count = 0;
    for (struct held_seal seal = {0}; history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err) == ALDER_OK;) {
        assert_true(count < SEALS_MAX);
        seals[count++] = seal;
    }
    return count;
}

/* Seals on any old seal, under the rules of that time and dated just after it, as a removed publisher would. */
static void forge_on_the_past(struct world *w, size_t node, size_t siblings, bool with_invalid_event)
{
    static struct held_seal seals[SEALS_MAX];
    struct party *party = w->nodes[node];
    struct held_seal after = seals[pick(w, list_standing(party, seals))];
    struct seal_record record;
    struct descriptor *then;
    assert_ok(record_read(memory_store_view(party->memory), after.arrival, &record, &err));
    assert_ok(history_load_descriptor(&then, memory_store_view(party->memory), &record.descriptor, &err));
    struct cid wrong = cid_of(slice_from_text("wrong parent"));
    const char *text = new_message(w, with_invalid_event ? INVALID : PLAIN);
    struct buffer event =
        party_forge_event(party, BOB, BOB, with_invalid_event ? &wrong : &record.last_seen.event, text);
    struct slice body = buffer_view(&event);
    for (size_t i = 0; i < siblings; i++) {
        struct forgery forgery = {BOB, &after, 1, .descriptor = then, .bodies = &body, i == 0, .ttl_ms = i};
        enum admit_verdict verdict = party_offer_forgery(party, forgery).verdict;
        bool refused = verdict == ADMIT_REFUSED, below_floor = verdict == ADMIT_BELOW_FLOOR;
        assert_true(below_floor || refused == !policy_may_publish(then, &party_person(BOB)->id));
    }
    buffer_free(&event);
    descriptor_release(then);
}

static void back_date(struct world *w, size_t node)
{
    forge_on_the_past(w, node, pick(w, 25) == 0 ? SEAL_AFTER_MAX + 6 : 1, false);
}

static void seal_an_invalid_event(struct world *w, size_t node)
{
    forge_on_the_past(w, node, 1, true);
}

static void sync_one_way(struct world *w, size_t node)
{
    party_send(w->nodes[(node + 1 + pick(w, NODES - 1)) % NODES], w->nodes[node]);
}

/* The newest seals of another node in any order, some corrupted, with standing worked out at any point or not at all.
 */
static void gossip(struct world *w, size_t node)
{
    static struct held_seal seals[SEALS_MAX];
    struct party *from = w->nodes[pick(w, NODES)], *to = w->nodes[node];
    struct history_view view = party_view(from);
    size_t count = list_standing(from, seals);
    struct buffer storage = {0};
    for (size_t i = 0; i < 12 && from != to; i++) {
        struct parcel parcel;
        uint64_t arrival = seals[count - 1 - pick(w, count < 6 ? count : 6)].arrival;
        assert_ok(history_read_parcel(&view, arrival, NULL, from->now.steady_ms, &storage, &parcel, &err));
        bool corrupted = pick(w, 5) == 0;
        if (corrupted)
            storage.data[parcel.bundle.len - 1 - pick(w, 40)] ^= 4;
        enum admit_verdict verdict = party_offer(to, parcel).verdict;
        assert_true(corrupted ? verdict != ADMIT_NEW : verdict != ADMIT_REFUSED && verdict != ADMIT_MISSING_BODIES);
        if (pick(w, 6) == 0)
            party_settle(to);
    }
    buffer_free(&storage);
}

static void let_time_pass(struct world *w, size_t node)
{
    static const uint64_t walls_us[] = {0, UINT64_C(1798182000000000), UINT64_C(4070908800000000), UINT64_MAX / 2};
    w->nodes[node]->now.steady_ms += pick(w, TTL_MS);
    if (pick(w, 3) == 0)
        w->nodes[node]->now.wall_us = walls_us[pick(w, COUNT_OF(walls_us))];
    party_settle(w->nodes[node]);
}

static void lose_a_commit(struct world *w, size_t node)
{
    struct party *party = w->nodes[node];
    struct publication lost = {.draft.payload = slice_from_text(new_message(w, INVALID))};
    size_t taken;
    history_publish(party->history, party_person(people[node]), &lost, 1, 0, party->now, &taken, NULL);
    if (pick(w, 2)) {
        party_restart(party);
    } else {
        overlay_discard(party->node.overlay);
        assert_ok(history_reload(party->history, &err));
    }
}

/* expected is NULL at the end. */
static void listen_as_twin(struct twin *twin, struct party *party, const struct replay_item *expected)
{
    struct replay_item item;
    if (!twin->replay)
        twin->replay =
            party_follow(party, (struct replay_options){.live = true, .cursor = twin->cursor, .mark = &twin->mark});
    assert_int_equal(replay_next(twin->replay, party->now.steady_ms, &item, &err), expected ? ALDER_OK : ALDER_END);
    if (expected) {
        assert_true(item.kind == expected->kind && item.cursor.arrival == expected->cursor.arrival &&
                    item.cursor.index == expected->cursor.index);
        twin->cursor = item.cursor;
    }
    if (!expected || item.kind == REPLAY_EVENT) {
        replay_close(twin->replay);
        twin->replay = NULL;
    }
}

static void listen(struct world *w, size_t node)
{
    struct replay_item item;
    enum alder_status status;
    while ((status = replay_next(w->subscribers[node], w->nodes[node]->now.steady_ms, &item, &err)) == ALDER_OK) {
        listen_as_twin(&w->twins[node], w->nodes[node], &item);
        assert_true(item.kind != REPLAY_GAP || w->window_bytes != 0);
        if (item.encoded.len == 0)
            continue;
        size_t message = message_of(item.event.payload);
        int *told = &w->told[node][message];
        /* Behind an empty witness, a wrong parent cannot be told from the right one. */
        assert_true(w->natures[message] != INVALID || !seal_key_is_zero(&party_state(w->nodes[node])->gap));
        /* A request's earlier copy is forgotten with its seal. */
        assert_true(item.kind == REPLAY_WITHDRAWN || *told == 0 ||
                    (w->window_bytes != 0 && w->natures[message] == REQUESTED));
        *told = item.kind == REPLAY_EVENT;
    }
    assert_true(status == ALDER_END);
    listen_as_twin(&w->twins[node], w->nodes[node], NULL);
}

static void (*const moves[])(struct world *, size_t) = {
    publish,
    publish,
    publish,
    publish,
    seal_a_request_twice,
    change_rules,
    change_rules,
    back_date,
    seal_an_invalid_event,
    sync_one_way,
    sync_one_way,
    sync_one_way,
    gossip,
    gossip,
    let_time_pass,
    lose_a_commit,
    listen,
    listen,
};

/* The oracle: every seal that any node holds, judged by the definitions alone. */
struct model_seal {
    struct seal_key key;
    struct buffer storage;
    struct bundle bundle;
    size_t standing_children;
    const struct model_seal *predecessor;
    bool stands;
};

struct model {
    struct model_seal seals[SEALS_MAX];
    size_t count;
    struct seal_sum heads;
    uint64_t forks, events, standing;
    bool replayed[MESSAGES_MAX];
    struct buffer log;
};

static struct model_seal *model_find(struct model *model, const struct cid *cid)
{
    for (size_t i = 0; i < model->count; i++)
        if (cid_equal(&model->seals[i].key.cid, cid))
            return &model->seals[i];
    return NULL;
}

static bool same_publisher(const struct model_seal *a, const struct model_seal *b)
{
    return peer_id_equal(&a->bundle.seal.publisher, &b->bundle.seal.publisher);
}

/* As SPEC.md words it. The seals are in order of key. */
static const struct model_seal *model_predecessor(struct model *model, const struct model_seal *seal)
{
    bool met[SEALS_MAX] = {0};
    size_t met_count = 0;
    const struct model_seal *greatest_parent = NULL;
    for (const struct model_seal *at = seal;;) {
        for (size_t i = 0; i < at->bundle.seal.after.count; i++) {
            struct cid cid = dag_link_at(at->bundle.seal.after, i);
            bool *parent_met = &met[model_find(model, &cid) - model->seals];
            met_count += !*parent_met;
            *parent_met = true;
        }
        if (met_count > seal->bundle.seal.after.count + 16)
            return greatest_parent;
        do {
            if (at == model->seals)
                return NULL;
        } while (!met[--at - model->seals]);
        if (same_publisher(at, seal))
            return at;
        greatest_parent = greatest_parent ? greatest_parent : at;
    }
}

static void model_count_forks(struct model *model)
{
    for (struct model_seal *seal = model->seals; seal < model->seals + model->count; seal++) {
        seal->predecessor = model_predecessor(model, seal);
        bool forks = false;
        for (const struct model_seal *other = model->seals; other < seal; other++)
            forks |= other->stands && other->predecessor == seal->predecessor && same_publisher(other, seal);
        model->forks += seal->stands && forks;
    }
}

static int by_key(const void *a, const void *b)
{
    return seal_key_compare(a, b);
}

static void model_collect(struct model *model, struct party *party)
{
    struct history_view view = party_view(party);
    struct seal_record record;
    for (struct held_seal held = {0};
         shelves_seek(&view, SHELVES_ALL, STORE_AFTER, &held.key, &held, &err) == ALDER_OK;) {
        if (model_find(model, &held.key.cid))
            continue;
        assert_true(model->count < SEALS_MAX);
        struct model_seal *seal = &model->seals[model->count++];
        seal->key = held.key;
        assert_ok(record_read(view.store, held.arrival, &record, &err));
        assert_ok(record_copy_bundle(view.store, &record, &seal->storage, &seal->bundle, &err));
    }
    qsort(model->seals, model->count, sizeof model->seals[0], by_key);
}

static void model_decide_standing(struct model *model)
{
    struct descriptor *current = NULL, *version;
    for (size_t i = 0; i < model->count; i++) {
        if (model->seals[i].bundle.descriptor.len == 0)
            continue;
        assert_ok(descriptor_decode(&version, model->seals[i].bundle.descriptor, &err));
        bool greater = !current || descriptor_compare(version, current) > 0;
        descriptor_release(greater ? current : version);
        current = greater ? version : current;
    }
    for (size_t i = model->count; i-- > 0;) {
        struct model_seal *seal = &model->seals[i];
        const struct peer_id *publisher = &seal->bundle.seal.publisher;
        seal->stands = seal->standing_children > 0 || peer_id_equal(publisher, &current->owner) ||
                       peer_list_has(current->publishers.peers, publisher);
        if (!seal->stands)
            continue;
        struct seal_sum one = seal_sum_of(&seal->key.cid);
        model->standing++;
        if (seal->standing_children == 0)
            seal_sum_add(&model->heads, &one);
        for (size_t j = 0; j < seal->bundle.seal.after.count; j++) {
            struct cid parent = dag_link_at(seal->bundle.seal.after, j);
            model_find(model, &parent)->standing_children++;
        }
    }
    descriptor_release(current);
    model_count_forks(model);
}

static void model_replay(struct model *model, struct world *w)
{
    for (size_t i = 0; i < model->count; i++) {
        struct slice body;
        for (struct dag_list rest = model->seals[i].bundle.bodies;
             model->seals[i].stands && bundle_next_body(&rest, &body);) {
            struct event event;
            assert_ok(event_decode(&event, body, &err));
            size_t message = message_of(event.payload);
            assert_true(w->natures[message] != EXPIRING);
            if (w->natures[message] == INVALID || model->replayed[message])
                continue;
            model->replayed[message] = true;
            model->events++;
            buffer_append(&model->log, event.payload.data, event.payload.len);
            buffer_append_byte(&model->log, ' ');
        }
    }
    buffer_append_byte(&model->log, 0);
}

static void check_node(struct world *w, size_t node, const struct model *model)
{
    struct party *party = w->nodes[node];
    struct history_view view = party_view(party);
    assert_true(memcmp(&view.state.heads, &model->heads, sizeof model->heads) == 0);
    assert_true(strcmp(party_log(party), (const char *)model->log.data) == 0);
    assert_true(view.state.events == model->events && view.state.seals == model->standing);
    assert_true(view.state.forks == model->forks);
    listen(w, node);
    for (size_t i = 0; i < w->message_count; i++)
        assert_true(w->natures[i] == EXPIRING || w->told[node][i] == model->replayed[i]);

    size_t from = pick(w, model->count), to = from + pick(w, model->count - from);
    struct seal_sum wanted = {0}, got;
    for (size_t i = from; i < to; i++) {
        struct seal_sum one = seal_sum_of(&model->seals[i].key.cid);
        if (model->seals[i].stands)
            seal_sum_add(&wanted, &one);
    }
    assert_ok(
        history_sum_ranges(&view, (struct seal_key[]){model->seals[from].key, model->seals[to].key}, 1, &got, &err));
    assert_true(memcmp(&got, &wanted, sizeof got) == 0);
}

static void heal(struct world *w)
{
    for (size_t news = 1, rounds = 0; news > 0; rounds++) {
        assert_true(rounds < 20);
        news = 0;
        for (size_t i = 0; i < NODES; i++) {
            w->nodes[i]->now.steady_ms += TTL_MS;
            party_settle(w->nodes[i]);
        }
        for (size_t i = 0; i < NODES; i++)
            news += party_send(w->nodes[i], w->nodes[(i + 1) % NODES]);
    }
}

/* The same signatures come to every node, and checking each once keeps the runs quick. */
static void verify_once(void *context, struct signature_check *checks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct {
            struct cid message;
            struct peer_id signer;
            uint8_t signature[SIGNATURE_SIZE];
        } key = {cid_of(checks[i].message), checks[i].signer, {0}};
        memcpy(key.signature, checks[i].signature, SIGNATURE_SIZE);
        checks[i].holds = map_get(context, &key) || (signature_holds(&checks[i]) && map_put(context, &key));
    }
}

static void check_whole_history(struct world *w)
{
    struct model *model = calloc(1, sizeof *model);
    for (size_t i = 0; i < NODES; i++)
        model_collect(model, w->nodes[i]);
    model_decide_standing(model);
    model_replay(model, w);
    for (size_t i = 0; i < NODES; i++)
        check_node(w, i, model);
    for (size_t i = 0; i < model->count; i++)
        buffer_free(&model->seals[i].storage);
    buffer_free(&model->log);
    free(model);
}

/* Under retention the nodes must hold the same seals where their windows overlap, and stay within the size. */
static void check_windows(struct world *w)
{
    struct seal_key bounds[2] = {{0}, {.clock = UINT64_MAX}};
    struct seal_sum sums[NODES];
    for (size_t i = 0; i < NODES; i++)
        if (seal_key_compare(&party_state(w->nodes[i])->floor, &bounds[0]) > 0)
            bounds[0] = party_state(w->nodes[i])->floor;
    assert_false(seal_key_is_zero(&bounds[0]));
    for (size_t i = 0; i < NODES; i++) {
        struct history_view view = party_view(w->nodes[i]);
        assert_ok(history_sum_ranges(&view, bounds, 1, &sums[i], &err));
        assert_memory_equal(&sums[i], &sums[0], sizeof sums[0]);
        assert_memory_equal(&view.state.descriptor, &party_state(w->nodes[0])->descriptor,
                            sizeof view.state.descriptor);
        /* The newest seal always stays, and it can name 64 others, which stay as witnesses. */
        assert_in_range(view.state.bytes - view.state.withdrawn_bytes, 0,
                        w->window_bytes + view.state.shelved[SHELF_HOLES] * WITNESS_BYTES);
        assert_in_range(view.state.unseen_bytes, 0, w->window_bytes / 4);
        listen(w, i);
    }
}

static void play(uint64_t seed, uint64_t window_bytes)
{
    struct world *w = calloc(1, sizeof *w);
    struct map memo;
    struct verifier verifier = {.verify_many = verify_once, .context = &memo};
    seed_in_play = seed;
    w->window_bytes = window_bytes;
    random_init_number(&w->random, seed);
    map_init(&memo, CID_SIZE + PEER_ID_SIZE + SIGNATURE_SIZE, 0, &w->random);
    struct peer_id listed[] = {party_person(ALICE)->id, party_person(BOB)->id};
    w->nodes[0] = party_create((struct rules_change){
        .add_publishers = {listed, 2}, .anyone_requests = true, .set_retain = true, .retain = {window_bytes, 0}});
    w->nodes[0]->node.verifier = &verifier;
    random_init_number(&w->nodes[0]->random, ~seed);
    for (size_t i = 0; i < NODES; i++) {
        w->nodes[i] = i ? party_join(w->nodes[0], people[i]) : w->nodes[0];
        w->subscribers[i] = party_follow(w->nodes[i], (struct replay_options){.live = true});
        w->twins[i].replay =
            party_follow(w->nodes[i], (struct replay_options){.live = true, .mark = &w->twins[i].mark});
    }
    for (size_t step = 0; step < STEPS; step++) {
        size_t move = pick(w, COUNT_OF(moves));
        moves[move](w, pick(w, NODES));
    }
    heal(w);
    if (window_bytes == 0)
        check_whole_history(w);
    party_say(w->nodes[0], OWNER, new_message(w, PLAIN));
    assert_int_equal(party_state(w->nodes[0])->heads.count, 1);
    if (window_bytes != 0) {
        heal(w);
        for (size_t i = 0; i < NODES; i++) { /* Seals that came late are held for a while. */
            w->nodes[i]->now.steady_ms += 5000;
            party_settle(w->nodes[i]);
        }
        check_windows(w);
    }
    assert_int_equal(party_verify(w->nodes[seed % NODES], false).faults, 0);
    for (size_t i = 0; i < NODES; i++) {
        replay_close(w->subscribers[i]);
        replay_close(w->twins[i].replay);
        party_free(w->nodes[i]);
    }
    map_free(&memo);
    free(w);
}

static void play_seeds(uint64_t count, uint64_t window_bytes)
{
    const char *only = getenv("ALDER_SEED");
    uint64_t first = only ? strtoull(only, NULL, 10) : 1, end = first + (only ? 1 : test_seed_count(count, 30 * count));
    for (uint64_t seed = first; seed < end; seed++)
        play(seed, window_bytes);
    seed_in_play = 0;
}

static void honest_nodes_end_with_what_the_rules_say(void **state)
{
    (void)state;
    play_seeds(100, 0);
}

static void retained_windows_end_alike_where_they_overlap(void **state)
{
    (void)state;
    play_seeds(50, 12000);
}

static int name_failed_seed(void **state)
{
    (void)state;
    if (seed_in_play != 0)
        print_error("replay it with ALDER_SEED=%" PRIu64 "\n", seed_in_play);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(honest_nodes_end_with_what_the_rules_say, name_failed_seed),
        cmocka_unit_test_teardown(retained_windows_end_alike_where_they_overlap, name_failed_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
