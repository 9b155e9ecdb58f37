/* Takes each input from the network, the store and the clock to the part that handles it. What a part has to tell a
 * later one, it returns to this file. */
#include "topic/history/tables/topic_records.h"
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/sweep.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/replicate/parts.h"
#include "topic/replicate/replica.h"

enum { RECORDS_PER_TICK = 256 };

/* ---- Members and links ---- */

/* Accepts NULL. */
static void meet(struct replica *replica, struct neighbour *neighbour)
{
    if (neighbour == NULL)
        return;
    tree_meet(&replica->tree, neighbour);
    giving_meet(&replica->giving, neighbour);
    schedule_meet(&replica->sync.schedule, neighbour, replica_is_catching_up(replica));
    receipts_meet(&replica->receipts);
    file_exchange_meet(&replica->files, neighbour);
    groups_meet(&replica->groups);
    replica->env.progressed = true;
}

/* Follows every call that can drop a neighbour, before any other part runs. */
static void part_with_departed(struct replica *replica)
{
    for (struct neighbour *gone; (gone = neighbours_take_departed(&replica->neighbours)) != NULL;) {
        tree_part(&replica->tree, gone);
        sync_part(&replica->sync, gone);
        serve_forget(&replica->serve, gone);
        confirm_forget(&replica->confirm, gone);
        giving_forget(&replica->giving, gone);
        supplying_forget(&replica->supplying, gone);
        groups_part(&replica->groups, gone);
        file_exchange_part(&replica->files, &gone->member.contact.id);
        replica->env.progressed = true;
    }
}

/* Comes before anything is sent or answered, since any write can have changed the rules. */
static void review_neighbours(struct replica *replica)
{
    if (!gate_has_changed(&replica->gate))
        return;
    if (meeting_review(&replica->neighbours))
        replica->recruit.settled = false;
    replica->env.progressed = true;
    part_with_departed(replica);
    file_exchange_review(&replica->files);
}

void replica_add_mandate(struct replica *replica, struct slice mandate, struct moment now)
{
    env_enter(&replica->env, now);
    gate_add_mandate(&replica->gate, mandate);
}

const struct descriptor *replica_rules(const struct replica *replica)
{
    return gate_rules(&replica->gate);
}

void replica_ask_again(struct replica *replica)
{
    replica->gate.asks_again = true;
}

bool replica_was_refused_under(const struct replica *replica, const struct cid *descriptor)
{
    return gate_was_refused_under(&replica->gate, descriptor);
}

size_t replica_own_readers(const struct replica *replica)
{
    return replica->gate.own_readers.count;
}

bool replica_has_company(const struct replica *replica)
{
    return neighbours_next_partner(&replica->neighbours, NULL) != NULL;
}

bool replica_owes_receipt(const struct replica *replica, struct moment now)
{
    return watchers_owe_receipt(&replica->watchers, now);
}

void replica_add_member(struct replica *replica, const struct contact *member, enum replica_member kind,
                        struct moment now)
{
    env_enter(&replica->env, now);
    recruit_add_member(&replica->recruit, member, kind);
}

void replica_search_done(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    candidates_search_done(&replica->neighbours.candidates);
}

void replica_link_up(struct replica *replica, const struct node_id *member, struct moment now)
{
    env_enter(&replica->env, now);
    meeting_link_up(&replica->neighbours, member);
    file_exchange_link_up(&replica->files, member);
}

void replica_link_down(struct replica *replica, const struct node_id *member, struct moment now)
{
    env_enter(&replica->env, now);
    neighbours_link_down(&replica->neighbours, member);
    file_exchange_part(&replica->files, member);
    part_with_departed(replica);
}

void replica_link_drained(struct replica *replica, const struct node_id *member, struct moment now)
{
    (void)member;
    env_enter(&replica->env, now);
}

static void receive_records(struct replica *r, struct neighbour *from, const struct message *message,
                            struct dag_reader *items)
{
    if (message->round == 0)
        taking_on_push(&r->taking, from, message->list.count, items);
    else
        sync_on_records(&r->sync, from, message, items);
}

/* A part that finds fault with the items of the message's list fails the reader. */
static void receive_from_neighbour(struct replica *r, struct neighbour *from, const struct message *message)
{
    struct alder_error err;
    struct dag_reader items = dag_reader_of(message->list.items, &err);
    size_t count = message->list.count;
    if (message->type == MESSAGE_COMPARE) {
        giving_tell(&r->giving, from);
        supplying_tell(&r->supplying, from);
    }
    /* clang-format off */
    switch (message->type) {
    case MESSAGE_GRAFT:              tree_on_graft(&r->tree, from); break;
    case MESSAGE_PRUNE:              tree_on_prune(&r->tree, from); break;
    case MESSAGE_SURVEY:             tree_on_survey(&r->tree, from, message); break;
    case MESSAGE_EPHEMERAL:          ephemeral_on_message(&r->ephemeral, from, message); break;
    case MESSAGE_HAVE:               schedule_on_have(&r->sync.schedule, from, message); break;
    case MESSAGE_SEALS:              sync_on_seals(&r->sync, from, message, &items); break;
    case MESSAGE_RANGES:             sync_on_ranges(&r->sync, from, message); break;
    case MESSAGE_COMPARE:            serve_on_compare(&r->serve, from, message, &items); break;
    case MESSAGE_FETCH:              serve_on_fetch(&r->serve, from, message, &items); break;
    case MESSAGE_WANT:               offers_on_want(&r->requests.offers, from, count, &items); break;
    case MESSAGE_OFFER:              holding_on_offer(&r->requests, from, count, &items); break;
    case MESSAGE_REQUEST_TO_PUBLISH: holding_on_requests(&r->requests, from, count, &items); break;
    case MESSAGE_REFUSALS:           holding_on_refusals(&r->requests, count, &items); break;
    case MESSAGE_TAKEN:              deposits_on_taken(&r->requests.ledger, &r->neighbours, from, count, &items); break;
    case MESSAGE_WATCH:              watchers_on_watch(&r->watchers, from, message); break;
    case MESSAGE_RECEIPT:            watchers_on_receipt(&r->watchers, from, message); break;
    case MESSAGE_CHECK:              confirm_on_check(&r->confirm, from, message, &items); break;
    case MESSAGE_CONFIRM:            pins_on_confirm(&r->pins, from, message); break;
    case MESSAGE_RECORDS:            receive_records(r, from, message, &items); break;
    case MESSAGE_HAVE_RECORDS:       taking_on_have(&r->taking, from, message); break;
    case MESSAGE_RECORD_SUMS:        sync_on_records(&r->sync, from, message, &items); break;
    case MESSAGE_COMPARE_RECORDS:
    case MESSAGE_FETCH_RECORDS:      giving_on_question(&r->giving, from, message, &items); break;
    case MESSAGE_HAVE_VALUES:        walk_on_have(&r->sync.walk, from, message); break;
    case MESSAGE_VALUE_RANGES:
    case MESSAGE_VALUES:             sync_on_values(&r->sync, from, message, &items); break;
    case MESSAGE_COMPARE_VALUES:
    case MESSAGE_FETCH_VALUES:       supplying_on_question(&r->supplying, from, message, &items); break;
    case MESSAGE_ERASE:              urgent_on_erase(&r->urgent, from, message, &items); break;
    case MESSAGE_ROOM:               serve_on_room(&r->serve, from, message); break;
    case MESSAGE_WITHHELD:           sync_on_withheld(&r->sync, from, message); break;
    default:                         break;
    }
    /* clang-format on */
    if (message->type == MESSAGE_COMPARE)
        urgent_on_asked(&r->urgent, from);
    if (message_is_about_groups(message->type))
        groups_receive(&r->groups, from, message, &items);
    if (items.status != ALDER_OK)
        neighbours_malformed(&r->neighbours, from, &err);
}

void replica_receive(struct replica *replica, const struct contact *from, struct slice message, struct moment now)
{
    env_enter(&replica->env, now);
    struct neighbours *neighbours = &replica->neighbours;
    review_neighbours(replica);
    struct neighbour *known = neighbours_find_any(neighbours, &from->id);
    struct neighbour *neighbour = known != NULL && known->phase == NEIGHBOUR_ACTIVE ? known : NULL;
    struct alder_error err;
    struct message decoded;
    if (message_decode(&decoded, message, &err) != ALDER_OK) {
        neighbours_malformed(neighbours, known, &err);
    } else if (decoded.type == MESSAGE_JOIN) {
        if (neighbour != NULL)
            neighbours_restart(neighbour);
        part_with_departed(replica);
        meet(replica, meeting_on_join(neighbours, from, &decoded));
    } else if (decoded.type == MESSAGE_ACCEPT) {
        meet(replica, meeting_on_accept(neighbours, from, &decoded));
    } else if (decoded.type == MESSAGE_PROVE) {
        meeting_on_prove(neighbours, from, &decoded);
    } else if (decoded.type == MESSAGE_PROOF) {
        meeting_on_proof(neighbours, from, &decoded);
    } else if (decoded.type == MESSAGE_LEAVE && decoded.reason == LEAVE_UNPROVEN) {
        replica->recruit.settled &= !meeting_on_unproven(neighbours, from);
    } else if (decoded.type == MESSAGE_LEAVE) {
        neighbours_on_leave(neighbours, from, &decoded);
    } else if (message_is_about_files(decoded.type)) {
        file_exchange_receive(&replica->files, from, &decoded);
    } else if (neighbour != NULL) {
        receive_from_neighbour(replica, neighbour, &decoded);
    } else if (known != NULL && known->phase == NEIGHBOUR_DEPOSITING && message_suits_depositor(decoded.type)) {
        receive_from_neighbour(replica, known, &decoded);
    } else if (decoded.type == MESSAGE_HAVE) {
        neighbours_disown(neighbours, &from->id);
    }
    part_with_departed(replica);
}

bool replica_message_opens(struct slice message)
{
    enum message_type type = message_peek_type(message);
    return type == MESSAGE_JOIN || type == MESSAGE_PROVE;
}

struct slice replica_stranger_reply(struct slice message)
{
    static const uint8_t leave[] = {0x83, MESSAGE_LEAVE, LEAVE_NO_MEMBER, 0x80};
    enum message_type type = message_peek_type(message);
    bool due = replica_message_opens(message) || type == MESSAGE_ACCEPT || type == MESSAGE_HAVE;
    return (struct slice){leave, due ? sizeof leave : 0};
}

bool replica_message_forwards(struct slice message)
{
    enum message_type type = message_peek_type(message);
    return message_lane(type) == REPLICA_BULK || type == MESSAGE_HAVE || type == MESSAGE_RANGES ||
           type == MESSAGE_OFFER || type == MESSAGE_REFUSALS || type == MESSAGE_SURVEY ||
           type == MESSAGE_HAVE_RECORDS || type == MESSAGE_RECORD_SUMS || type == MESSAGE_HAVE_VALUES ||
           type == MESSAGE_VALUE_RANGES || message_is_about_groups(type);
}

/* ---- The store and the clock ---- */

void replica_block_done(struct replica_node *node, struct replica *replica, const struct block_job *job,
                        const struct block_outcome *outcome, struct moment now)
{
    file_exchange_end_job(node, job);
    if (replica == NULL)
        return;
    env_enter(&replica->env, now);
    review_neighbours(replica);
    file_exchange_on_job(&replica->files, job, outcome);
    part_with_departed(replica);
}

void replica_committed(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    replica->env.stalled = false;
    replica->changes.pending = true;
}

void replica_commit_failed(struct replica *replica, const struct alder_error *cause, struct moment now)
{
    struct env *env = &replica->env;
    replica_committed(replica, now);
    struct alder_error err;
    uint64_t last_record = history_state(env->history)->last_record;
    env_check(env, history_reload(env->history, &err), &err);
    if (history_state(env->history)->last_record < last_record)
        taking_commit_failed(&replica->taking);
    bool lost_writes = !env_is_durable(env, env->written_batch);
    env->written_batch = 0;
    gate_commit_failed(&replica->gate);
    upkeep_commit_failed(&replica->upkeep);
    changes_rewind(&replica->changes);
    replica->followed_record = min_u64(replica->followed_record, history_state(env->history)->last_record);
    queue_commit_failed(&replica->queue, cause);
    requests_commit_failed(&replica->requests, cause);
    receipts_commit_failed(&replica->receipts);
    carrying_commit_failed(&replica->carrying);
    pins_commit_failed(&replica->pins);
    file_exchange_commit_failed(&replica->files);
    groups_commit_failed(&replica->groups);
    if (lost_writes && backoff_commit_failed(&replica->sync.backoff, cause->message))
        sync_abandon(&replica->sync);
}

void replica_room_gained(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    taking_room_gained(&replica->taking);
    walk_room_gained(&replica->sync.walk);
    schedule_room_gained(&replica->sync.schedule);
}

void replica_keeper_full(struct replica *replica, const struct node_id *keeper, struct moment now)
{
    env_enter(&replica->env, now);
    const struct neighbour *neighbour = neighbours_find(&replica->neighbours, keeper);
    if (neighbour != NULL)
        urgent_on_refusal(&replica->urgent, neighbour);
}

/* A value can change with no arrival, as when a kept write is fetched or expires. */
static bool values_have_changed(struct replica *replica)
{
    if (history_state(replica->env.history)->values.changes == replica->told_value_changes)
        return false;
    const struct history_view *view = env_view(&replica->env);
    if (view == NULL || view->state.values.changes == replica->told_value_changes)
        return false;
    replica->told_value_changes = view->state.values.changes;
    return true;
}

static void follow_changes(struct replica *replica)
{
    if (replica->changes.pending && values_have_changed(replica))
        replica->env.port->stored(replica->env.context);
    struct changes_walk walk = {0};
    for (struct history_change change; changes_next(&replica->changes, &walk, &change);) {
        if (change.kind == CHANGE_NONE)
            continue;
        receipts_on_change(&replica->receipts, &change);
        urgent_on_change(&replica->urgent, &change);
        sealer_on_change(&replica->sealer, &change);
        requests_on_change(&replica->requests, &change);
        receipts_note_request(&replica->receipts, &replica->requests.own_seal);
    }
    if (walk.reported)
        bookmark_change(&replica->bookmark, true);
    if (walk.count == 0)
        return;
    changes_trim(&replica->changes, tree_slowest_position(&replica->tree));
    recruit_note_activity(&replica->recruit);
    bookmark_note_changes(&replica->bookmark, walk.count);
    replica->env.port->stored(replica->env.context);
}

/* The parts hear here of each record that is committed while the replica is open. The record is borrowed from the
 * store. A part that must not miss one across restarts keeps a serial of its own. */
static void tell_of_record(struct replica *replica, const struct held_record *held)
{
    if (held->record.kind == RECORD_GRANT)
        sealer_on_grant(&replica->sealer);
    if (held->record.kind == RECORD_REVOCATION) {
        holders_note_revocation(replica->receipts.coverage, &held->record.peer);
        receipts_ask_afresh(&replica->receipts);
    }
    replica->env.progressed = true;
}

static void follow_records(struct replica *replica)
{
    struct env *env = &replica->env;
    for (size_t count = 0; replica->followed_record < history_state(env->history)->last_record; count++) {
        const struct history_view *view = env_view(env);
        struct alder_error err;
        struct held_record held;
        if (view == NULL || !env_check(env, records_next(view, replica->followed_record, &held, &err), &err))
            return;
        if (count == RECORDS_PER_TICK) {
            env_wake(env, 0);
            return;
        }
        replica->followed_record = held.serial;
        tell_of_record(replica, &held);
    }
}

static void tick_mesh(struct replica *replica)
{
    if (!recruit_tick(&replica->recruit))
        return;
    /* A link off the tree lies on a cycle, so dropping it cannot split the topic. */
    FOR_EACH_NEIGHBOUR (neighbour, &replica->neighbours) {
        bool needed = tree_is_eager(&replica->tree, neighbour) ||
                      schedule_link(&replica->sync.schedule, neighbour)->due != SYNC_NONE;
        if (!needed && recruit_shed(&replica->recruit, neighbour))
            break;
    }
    part_with_departed(replica);
    recruit_visit(&replica->recruit);
}

static void tick_sync(struct replica *replica)
{
    if (sync_tick(&replica->sync))
        receipts_note_level(&replica->receipts);
    part_with_departed(replica);
    sync_advance(&replica->sync);
    if (mend_tick(&replica->mend, recruit_is_alone(&replica->recruit), replica->sync.gained_ms))
        schedule_all(&replica->sync.schedule);
}

static void tick_requests(struct replica *replica)
{
    struct requests *requests = &replica->requests;
    if (!requests_tick(requests, replica->sync.round.phase == ROUND_NONE && !replica->changes.pending))
        return;
    if (replica->sync.may_seal)
        sealer_tick(&replica->sealer, replica->upkeep.resume_ms);
    offers_tick(&requests->offers);
    pool_tidy(&requests->pool);
    receipts_note_request(&replica->receipts, &requests->own_seal);
}

static void note_revocations(struct replica *replica, bool caught_up)
{
    struct alder_error err;
    if (env_check(&replica->env, history_note_revocations(replica->env.history, caught_up, &err), &err))
        env_wrote(&replica->env);
}

void replica_tick(struct replica *replica, struct moment now)
{
    struct env *env = &replica->env;
    env_enter(env, now);
    env->wake_ms = MOMENT_NEVER;
    env->stalled = false;
    /* First what a commit lets us say, then what neighbours wait for, and last what is written for the next commit. */
    review_neighbours(replica);
    exclusion_tick(env);
    queue_report(&replica->queue);
    follow_records(replica);
    follow_changes(replica);
    tick_mesh(replica);
    giving_tick(&replica->giving);
    supplying_tick(&replica->supplying);
    serve_tick(&replica->serve);
    tree_tick(&replica->tree);
    tick_sync(replica);
    touch_tick(&replica->touch);
    bool caught_up = sync_is_caught_up(&replica->sync);
    note_revocations(replica, caught_up && replica->sync.round.phase == ROUND_NONE && replica->recruit.settled);
    file_exchange_tick(
        &replica->files); /* Before receipts, so that a sender first hears that its file is being taken. */
    watchers_tick(&replica->watchers);
    replica->receipts.held_back = history_owes_keys(env->history);
    receipts_tick(&replica->receipts, caught_up);
    carrying_tick(&replica->carrying);
    confirm_tick(&replica->confirm);
    pins_tick(&replica->pins);
    urgent_tick(&replica->urgent);
    if (replica->sync.may_seal && !touch_is_near(&replica->touch))
        queue_tick(&replica->queue);
    tick_requests(replica);
    ephemeral_tick(&replica->ephemeral);
    groups_tick(&replica->groups);
    upkeep_tick(&replica->upkeep);
    bookmark_tick(&replica->bookmark, caught_up);
    buffer_free(&env->scratch);
    if (env->progressed)
        env->port->progress(env->context);
    env->progressed = false;
}

uint64_t replica_deadline_ms(const struct replica *replica)
{
    const struct env *env = &replica->env;
    if (gate_has_changed(&replica->gate))
        return 0;
    return env->stalled ? env->wake_ms : min_u64(env->wake_ms, upkeep_deadline_ms(&replica->upkeep));
}
