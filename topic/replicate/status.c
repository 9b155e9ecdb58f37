/* Where a replica stands. */
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/sweep.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/replicate/parts.h"
#include "topic/replicate/replica.h"

enum replica_request replica_request_state(const struct replica *replica, const struct cid *id)
{
    return offers_request_state(&replica->requests.offers, id);
}

size_t replica_copies(const struct replica *replica, uint64_t arrival)
{
    return receipts_copies(&replica->receipts, arrival);
}

void replica_seek_copies(struct replica *replica, size_t copies, struct moment now)
{
    env_enter(&replica->env, now);
    receipts_seek_copies(&replica->receipts, copies);
}

void replica_seek_agreement(struct replica *replica, size_t members, struct moment now)
{
    env_enter(&replica->env, now);
    receipts_seek_agreement(&replica->receipts, members);
}

struct replica_status replica_status(const struct replica *replica, struct moment now)
{
    const struct topic_state *state = history_state(replica->env.history);
    const struct bookmark_row *row = &replica->bookmark.row;
    struct replica_status status = {
        .neighbours = neighbours_count(&replica->neighbours),
        .searching = !replica->recruit.settled || replica->env.exclusion_batch != 0 || replica->gate.asks_again,
        .caught_up = sync_is_caught_up(&replica->sync) && replica->env.exclusion_batch == 0,
        .keys_unshared = history_owes_keys(replica->env.history) || receipts_await_record(&replica->receipts),
        .awaits_cut = history_awaits_cut(replica->env.history),
        .agreeing = receipts_agreeing(&replica->receipts),
        .full_keepers = urgent_count_stuck(&replica->urgent),
        .fetched_seals = replica->sync.fetched,
        .expected_seals = replica->sync.fetched + sync_lacking(&replica->sync),
        .only_here = state->own_events - state->shared_events,
        .left_behind = state->left_behind,
        .requests_own = replica->requests.pool.own_count,
        .requests_held = replica->requests.pool.held_count,
        .files_coming = file_exchange_count_coming(&replica->files),
        .files_being_taken = file_exchange_count_being_taken(&replica->files),
    };
    status.excluded = replica->env.exclusion.kind != EXCLUSION_NONE || !gate_is_inside(&replica->gate);
    status.revoked = replica->env.exclusion.kind == EXCLUSION_REVOKED;
    FOR_EACH_PARTNER (partner, &replica->neighbours)
        status.depositing += partner->phase == NEIGHBOUR_DEPOSITING;
    status.caught_up_ms = status.caught_up ? now.steady_ms : row->caught_up_ms;
    status.copies = row->own.arrival == 0 ? status.neighbours : bookmark_copies(row, row->own.arrival);
    return status;
}

enum alder_status replica_stored_status(struct replica_status *out, const struct history_view *view,
                                        struct alder_error *err)
{
    struct bookmark_row row;
    TRY(bookmark_read(&row, view->store, &view->state, err));
    *out = (struct replica_status){.caught_up_ms = row.caught_up_ms,
                                   .only_here = view->state.own_events - view->state.shared_events};
    if (row.own.arrival != 0 && out->only_here == 0)
        out->copies = bookmark_copies(&row, row.own.arrival);
    free(row.holders.items);
    struct exclusion exclusion;
    TRY(exclusion_read(&exclusion, view->store, &view->state, err));
    out->excluded = exclusion.kind != EXCLUSION_NONE;
    return pool_count_stored(view, &out->requests_own, &out->requests_held, err);
}

bool replica_neighbour_proves(const struct replica *replica, const struct node_id *node, const struct peer_id *reader)
{
    const struct neighbour *neighbour = neighbours_find(&replica->neighbours, node);
    return neighbour != NULL && credit_has_reader(&neighbour->credit, reader);
}

enum alder_status replica_stored_request_bytes(const struct history_view *view, uint64_t *bytes,
                                               struct alder_error *err)
{
    return pool_measure_stored(view, bytes, err);
}

bool replica_neighbour(const struct replica *replica, size_t index, struct contact *out, bool *eager)
{
    FOR_EACH_NEIGHBOUR (neighbour, &replica->neighbours) {
        if (index-- == 0) {
            *out = neighbour->member.contact;
            *eager = tree_is_eager(&replica->tree, neighbour);
            return true;
        }
    }
    return false;
}
