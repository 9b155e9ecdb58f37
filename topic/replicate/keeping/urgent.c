#include "topic/replicate/keeping/urgent.h"

#include "topic/history/tables/deletions.h"
#include "topic/history/write/delete.h"
#include "topic/rules/policy.h"

enum {
    ROW_PAUSE_MS = 1, /* For each deletion that a member goes through, so that a keeper keeps up. */
    ERASURES_PER_TICK = 8,
    WAITING_BYTES_MAX = 1 << 20,
    CALM_MS = 1000, /* For a keeper to act on a confirmation or a deletion, and ask for more. */
};

static struct urgent_link *link_of(const struct urgent *urgent, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, urgent->annex);
}

/* ---- On a member ---- */

static void stir(struct urgent *urgent, struct urgent_link *link)
{
    link->stirred_ms = urgent->env->now.steady_ms;
    link->is_stuck = false;
}

void urgent_on_refusal(struct urgent *urgent, const struct neighbour *keeper)
{
    struct urgent_link *link = link_of(urgent, keeper);
    link->is_full = true;
    link->due_from = 1; /* All of them, since it may have taken more to erase. */
    stir(urgent, link);
}

void urgent_on_asked(struct urgent *urgent, const struct neighbour *from)
{
    link_of(urgent, from)->is_full = false;
}

void urgent_on_change(struct urgent *urgent, const struct history_change *change)
{
    if (change->kind != CHANGE_STANDS || !change->deletes)
        return;
    FOR_EACH_NEIGHBOUR (neighbour, urgent->neighbours) {
        struct urgent_link *link = link_of(urgent, neighbour);
        if (link->due_from == 0 || change->seal.arrival < link->due_from)
            link->due_from = change->seal.arrival;
    }
}

static void show_rules(struct urgent *urgent, const struct neighbour *keeper)
{
    struct urgent_link *link = link_of(urgent, keeper);
    const struct gate *gate = urgent->neighbours->gate;
    if (!gate_has_rules_to_show(gate) || cid_equal(&link->shown_rules, &gate_rules(gate)->cid) ||
        !neighbour_has_room(keeper, REPLICA_CONTROL))
        return;
    link->shown_rules = gate_rules(gate)->cid;
    gate_send(gate, &keeper->member.contact.id, (struct message){.type = MESSAGE_PROVE}, SHOW_RULES);
    stir(urgent, link);
}

static void send_deletions(struct urgent *urgent, const struct neighbour *keeper)
{
    struct env *env = urgent->env;
    struct urgent_link *link = link_of(urgent, keeper);
    if ((link->from == 0 && link->due_from == 0) || !env_due(env, link->resume_ms) ||
        !neighbour_has_room(keeper, REPLICA_BULK))
        return;
    const struct history_view *view = env_view(env);
    if (view == NULL)
        return;
    if (link->from == 0) {
        link->from = link->due_from;
        link->due_from = link->cursor.len = 0;
    }
    SCOPED_LIST struct message_list list = {0};
    struct alder_error err;
    struct standing_deletion found;
    size_t rows = 0;
    for (; rows < ERASE_LIST_MAX && env_check(env, deletions_step(view, &link->cursor, &found, &err), &err); rows++) {
        if (found.seal.arrival >= link->from && seal_key_compare(&found.seal.key, &keeper->summary.floor) >= 0) {
            dag_write_bytes(&list.items, found.encoded);
            list.count++;
        }
    }
    neighbour_send_any(keeper, MESSAGE_ERASE, &list);
    if (rows < ERASE_LIST_MAX)
        link->from = 0;
    link->resume_ms = env->now.steady_ms + rows * ROW_PAUSE_MS;
    env_wake(env, link->resume_ms);
    stir(urgent, link);
}

static void review_calm(struct urgent *urgent, const struct neighbour *keeper)
{
    struct urgent_link *link = link_of(urgent, keeper);
    bool is_busy = urgent->sync->round.phase != ROUND_NONE ||
                   schedule_link(&urgent->sync->schedule, keeper)->due != SYNC_NONE ||
                   confirm_is_owed(urgent->confirm, keeper) || link->from != 0 || link->due_from != 0;
    /* The tick that ends the work counts too, since the one before may be long past. */
    if (is_busy || link->was_busy)
        stir(urgent, link);
    link->was_busy = is_busy;
    if (!is_busy && !link->is_stuck &&
        env_due(urgent->env, link->stirred_ms + CALM_MS + neighbours_patience_ms(urgent->neighbours)))
        link->is_stuck = urgent->env->progressed = true;
}

size_t urgent_count_stuck(const struct urgent *urgent)
{
    size_t count = 0;
    FOR_EACH_NEIGHBOUR (neighbour, urgent->neighbours)
        count += link_of(urgent, neighbour)->is_full && link_of(urgent, neighbour)->is_stuck;
    return count;
}

/* ---- On a keeper ---- */

void urgent_on_erase(struct urgent *urgent, const struct neighbour *from, const struct message *message,
                     struct dag_reader *items)
{
    struct deletion deletion;
    if (message->list.count > ERASE_LIST_MAX)
        dag_fail(items, "%zu deletions, at most %d are allowed", message->list.count, ERASE_LIST_MAX);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++)
        if (deletion_decode(&deletion, dag_read_bytes(items), NULL) != ALDER_OK)
            dag_fail(items, "a deletion does not decode");
    if (items->status == ALDER_OK && schedule_link(&urgent->sync->schedule, from)->was_refused &&
        urgent->waiting.len + message->list.items.len <= WAITING_BYTES_MAX)
        buffer_append(&urgent->waiting, message->list.items.data, message->list.items.len);
}

static void erase(struct urgent *urgent, struct slice encoded)
{
    struct env *env = urgent->env;
    const struct topic_state *state = history_state(env->history);
    const struct descriptor *rules = gate_rules(urgent->neighbours->gate);
    struct deletion deletion;
    if (deletion_decode(&deletion, encoded, NULL) != ALDER_OK || !topic_state_is_for_others(state) || rules == NULL ||
        !cid_equal(&deletion.topic, &state->id) || !policy_may_delete(rules, &deletion.deleter) ||
        (deletion_is_by_admin(&deletion) && !peer_list_has(rules->admins, &deletion.deleter)) ||
        requests_is_revoked(urgent->requests, &deletion.deleter, deletion.device))
        return;
    struct alder_error err;
    struct signature_batch signature = {0};
    deletion_add_check(&signature, &deletion);
    deletion_add_appointment_check(&signature, &deletion, &state->owner);
    if (signature_batch_require(&signature, env->node->histories->verifier, NULL) != ALDER_OK)
        return;
    struct request *held = pool_find(&urgent->requests->pool, &deletion.target);
    if (held != NULL && !held->own && !held->is_deletion &&
        listed_event_is_covered(&(struct listed_event){held->id, .author = held->author}, &deletion, &state->owner))
        requests_remove(urgent->requests, held);
    env_check(env, history_erase(env->history, &deletion, &err), &err);
    env_wrote(env);
}

static void erase_some(struct urgent *urgent)
{
    struct buffer *waiting = &urgent->waiting;
    for (size_t i = 0; i < ERASURES_PER_TICK && urgent->done_bytes < waiting->len && env_may_write(urgent->env); i++) {
        struct slice rest = {waiting->data + urgent->done_bytes, waiting->len - urgent->done_bytes};
        struct dag_reader reader = dag_reader_of(rest, NULL);
        erase(urgent, dag_read_bytes(&reader));
        urgent->done_bytes = waiting->len - reader.rest.len;
        env_wake(urgent->env, 0);
    }
    if (urgent->done_bytes == waiting->len) {
        buffer_free(waiting);
        urgent->done_bytes = 0;
    }
}

void urgent_tick(struct urgent *urgent)
{
    erase_some(urgent);
    FOR_EACH_NEIGHBOUR (keeper, urgent->neighbours) {
        if (!link_of(urgent, keeper)->is_full)
            continue;
        show_rules(urgent, keeper);
        send_deletions(urgent, keeper);
        review_calm(urgent, keeper);
    }
}
