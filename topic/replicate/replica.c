/* Wires the parts together, and takes each input to the part that handles it. The folders stand in this order, and
 * each uses only those before it: common, mesh, broadcast, sets, records, values, sync, requests, publish, keeping,
 * groups, files. What a part has to tell a later one, it returns to this file. */
#include "topic/replicate/replica.h"

#include <stdlib.h>

#include "topic/history/tables/topic_records.h"
#include "topic/history/write/keys/granting.h"
#include "topic/history/write/sweep.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/replicate/common/row.h"
#include "topic/replicate/common/upkeep.h"
#include "topic/replicate/files/exchange.h"
#include "topic/replicate/groups/groups.h"
#include "topic/replicate/keeping/confirm.h"
#include "topic/replicate/keeping/pins.h"
#include "topic/replicate/keeping/urgent.h"
#include "topic/replicate/publish/carrying.h"
#include "topic/replicate/publish/holders.h"
#include "topic/replicate/publish/queue.h"
#include "topic/replicate/publish/watchers.h"
#include "topic/replicate/records/giving.h"
#include "topic/replicate/requests/holding.h"
#include "topic/replicate/requests/sealer.h"
#include "topic/replicate/sync/serve.h"
#include "topic/replicate/sync/sync.h"
#include "topic/replicate/sync/touch.h"
#include "topic/replicate/values/supplying.h"

enum { RECORDS_PER_TICK = 256 };

/* What the parts keep about each neighbour. */
struct annexes {
    struct tree_link tree;
    struct survey_link survey;
    struct taking_link taking;
    struct giving_link giving;
    struct walk_link walk;
    struct supplying_link supplying;
    struct schedule_link schedule;
    struct serve_link serve;
    struct offers_link offers;
    struct coverage_link coverage;
    struct receipts_link receipts;
    struct confirm_link confirm;
    struct pins_link pins;
    struct urgent_link urgent;
    struct groups_link groups;
};

struct replica {
    struct env env;
    struct changes changes;
    struct mend mend;
    struct upkeep upkeep;
    uint64_t followed_record; /* The parts have been told of the records up to this serial. */
    uint64_t told_value_changes;

    struct gate gate;
    struct neighbours neighbours;
    struct recruit recruit;

    struct tree tree;
    struct ephemeral ephemeral;

    struct taking taking;
    struct giving giving;
    struct supplying supplying;

    struct sync sync;
    struct serve serve;
    struct touch touch;

    struct requests requests;
    struct sealer sealer;

    struct queue queue;
    struct bookmark bookmark;
    struct coverage coverage;
    struct receipts receipts;
    struct carrying carrying;
    struct watchers watchers;

    struct confirm confirm;
    struct pins pins;
    struct urgent urgent;

    struct groups groups;
    struct file_exchange files;
};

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

/* ---- Publishing ---- */

enum alder_status replica_publish(struct replica *replica, const struct replica_publish *publish, struct moment now,
                                  struct alder_error *err)
{
    env_enter(&replica->env, now);
    return queue_add(&replica->queue, publish, err);
}

void replica_flush(struct replica *replica)
{
    queue_flush(&replica->queue);
}

bool replica_may_seal(const struct replica *replica)
{
    return replica->sync.may_seal;
}

void replica_catch_up(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    sync_catch_up(&replica->sync);
}

bool replica_is_catching_up(const struct replica *replica)
{
    return replica->sync.catch_up_until_ms != 0;
}

void replica_history_written(struct replica *replica, struct moment now)
{
    env_enter(&replica->env, now);
    changes_note(&replica->changes, ARRIVED_HERE, 0);
    replica->changes.pending = true;
}

enum alder_status replica_mend(struct replica *replica, const struct seal_key *key, bool reader_waits,
                               struct moment now, struct alder_error *err)
{
    env_enter(&replica->env, now);
    if (!reader_waits)
        return mend_seal(&replica->mend, key, err);
    replica->mend.awaited = *key;
    return ALDER_OK;
}

/* ---- Requests by others ---- */

void replica_set_vetting(struct replica *replica, bool on, struct moment now)
{
    env_enter(&replica->env, now);
    sealer_set_vetting(&replica->sealer, on);
}

bool replica_is_vetting(const struct replica *replica)
{
    return replica->sealer.vetting;
}

void replica_verdict(struct replica *replica, const struct cid *id, const char *refusal, struct moment now)
{
    env_enter(&replica->env, now);
    sealer_verdict(&replica->sealer, id, refusal);
}

enum alder_status replica_block(struct replica *replica, const struct peer_id *author, bool blocked,
                                struct alder_error *err)
{
    return requests_block(&replica->requests, author, blocked, err);
}

void replica_limit_requests(struct replica *replica, size_t per_author)
{
    replica->requests.pool.per_author_max = per_author;
}

void replica_limit_request_bytes(struct replica *replica, uint64_t bytes)
{
    replica->requests.pool.held_bytes_max = (size_t)min_u64(bytes, POOL_HELD_BYTES_MAX);
}

size_t replica_request_bytes(const struct replica *replica)
{
    return replica->requests.pool.held_bytes;
}

/* ---- Files ---- */

enum alder_status replica_want_file(struct replica *replica, const struct file_want *want, struct moment now,
                                    struct alder_error *err)
{
    env_enter(&replica->env, now);
    return file_exchange_want(&replica->files, want, err);
}

void replica_unwant_file(struct replica *replica, uint64_t ticket, struct moment now)
{
    env_enter(&replica->env, now);
    file_exchange_unwant(&replica->files, ticket);
}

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

/* ---- Workers ---- */

enum alder_status replica_add_worker(struct replica *replica, const struct worker_terms *terms, struct moment now,
                                     struct alder_error *err)
{
    env_enter(&replica->env, now);
    return groups_add_worker(&replica->groups, terms, err);
}

void replica_take_steps(struct replica *replica, uint64_t ticket, const struct chore *steps, size_t count,
                        struct moment now)
{
    env_enter(&replica->env, now);
    groups_take_steps(&replica->groups, ticket, steps, count);
}

void replica_stop_worker(struct replica *replica, uint64_t ticket, bool is_abandoned, struct moment now)
{
    env_enter(&replica->env, now);
    groups_stop_worker(&replica->groups, ticket, is_abandoned);
}

/* ---- Where things stand ---- */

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
