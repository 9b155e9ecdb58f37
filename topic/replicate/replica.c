/* Opening a replica wires its parts together. */
#include "topic/replicate/replica.h"

#include <stdlib.h>

#include "topic/replicate/common/row.h"
#include "topic/replicate/parts.h"

/* Gives each part those that it uses. */
static void wire(struct replica *r)
{
    struct env *env = &r->env;
    struct changes *changes = &r->changes;
    struct neighbours *mesh = &r->neighbours;
    struct tree *tree = &r->tree;
    struct sync *sync = &r->sync;
    *changes = (struct changes){.env = env};
    r->mend = (struct mend){env, .changes = changes};
    r->upkeep = (struct upkeep){env, .changes = changes};

    *mesh = (struct neighbours){env, changes, &r->gate, .annexes_size = sizeof(struct annexes)};
    /* The driver starts the first search unasked. */
    mesh->candidates = (struct candidates){env, .search = {.running = true, .pause_ms = SEARCH_MS}};
    recruit_init(&r->recruit, mesh);

    *tree = (struct tree){env, mesh, changes, &r->mend, .annex = offsetof(struct annexes, tree)};
    tree->survey = (struct survey){env, mesh, .annex = offsetof(struct annexes, survey)};

    r->taking = (struct taking){env, mesh, offsetof(struct annexes, taking)};
    r->giving = (struct giving){env, mesh, &r->taking, offsetof(struct annexes, giving)};
    r->supplying = (struct supplying){env, mesh, offsetof(struct annexes, supplying)};

    *sync = (struct sync){env, mesh, changes, &r->recruit, tree, &r->taking, .backoff.env = env};
    sync->schedule = (struct schedule){env, mesh, changes, tree, .annex = offsetof(struct annexes, schedule)};
    sync->intake = (struct intake){env, mesh, changes, tree, &sync->schedule, .backoff = &sync->backoff};
    sync->walk = (struct walk){env, mesh, changes, .annex = offsetof(struct annexes, walk)};
    r->serve = (struct serve){env, mesh, tree, &r->mend, .annex = offsetof(struct annexes, serve)};
    r->touch = (struct touch){env, mesh, .schedule = &sync->schedule};

    r->bookmark = (struct bookmark){env, changes, .save_ms = MOMENT_NEVER};
    r->coverage = (struct coverage){env, mesh, &r->bookmark, .annex = offsetof(struct annexes, coverage)};
    receipts_init(&r->receipts, &sync->schedule, &r->coverage, offsetof(struct annexes, receipts));
    r->carrying = (struct carrying){env, mesh, changes, &r->coverage, .receipts = &r->receipts};
    r->watchers = (struct watchers){env, mesh, &sync->schedule, .receipts = &r->receipts, .taking = &r->taking};
    ephemeral_init(&r->ephemeral, mesh);
    requests_init(&r->requests, mesh, &sync->backoff, offsetof(struct annexes, offers));
    r->sealer = (struct sealer){env, &r->requests, &r->requests.pool, changes, .tree = tree};
    r->queue = (struct queue){env, changes, tree, &r->ephemeral, .requests = &r->requests};
    r->confirm = (struct confirm){
        env, mesh, &sync->schedule, &r->receipts, offsetof(struct annexes, confirm), .taking = &r->taking};
    r->pins = (struct pins){env, mesh, changes, .annex = offsetof(struct annexes, pins)};
    r->urgent = (struct urgent){env, mesh, sync, &r->confirm, &r->requests, .annex = offsetof(struct annexes, urgent)};
    groups_init(&r->groups, sync, offsetof(struct annexes, groups));
    r->files = (struct file_exchange){env, mesh, &r->recruit, &r->pins, .holder = r->receipts.self};
}

enum alder_status replica_open(struct replica **out, struct replica_node *node, struct history *history, void *context,
                               struct moment now, struct alder_error *err)
{
    struct replica *replica = calloc(1, sizeof *replica);
    if (replica == NULL) {
        history_close(history);
        return error_no_memory(err);
    }
    replica->env = (struct env){node, node->port, context, history, now, .opened_ms = now.steady_ms};
    wire(replica);
    enum alder_status status = gate_open(&replica->gate, &replica->env, err);
    if (status == ALDER_OK)
        status = requests_load(&replica->requests, err);
    if (status == ALDER_OK)
        status = bookmark_read(&replica->bookmark.row, row_store(&replica->env), history_state(history), err);
    if (status != ALDER_OK) {
        replica_close(replica);
        return status;
    }
    replica->followed_record = history_state(history)->last_record;
    changes_start(&replica->changes, replica->bookmark.row.position);
    *out = replica;
    return ALDER_OK;
}

void replica_close(struct replica *replica)
{
    if (replica == NULL)
        return;
    struct alder_error cause;
    error_set(&cause, ALDER_INTERRUPTED, "the node stopped, or left the topic");
    queue_close(&replica->queue, &cause);
    requests_close(&replica->requests, &cause);
    file_exchange_close(&replica->files, &cause);
    groups_close(&replica->groups, &cause);
    FOR_EACH_NEIGHBOUR (neighbour, &replica->neighbours) {
        serve_forget(&replica->serve, neighbour);
        confirm_forget(&replica->confirm, neighbour);
        giving_forget(&replica->giving, neighbour);
        supplying_forget(&replica->supplying, neighbour);
    }
    neighbours_close(&replica->neighbours);
    gate_close(&replica->gate);
    sync_close(&replica->sync);
    touch_close(&replica->touch);
    free(replica->changes.runs.items);
    free(replica->bookmark.row.holders.items);
    free(replica->watchers.open.items);
    buffer_free(&replica->receipts.record);
    buffer_free(&replica->urgent.waiting);
    ephemeral_close(&replica->ephemeral);
    history_close(replica->env.history);
    buffer_free(&replica->env.scratch);
    free(replica);
}

struct history *replica_history(struct replica *replica)
{
    return replica->env.history;
}

const struct replica_node *replica_node(const struct replica *replica)
{
    return replica->env.node;
}
