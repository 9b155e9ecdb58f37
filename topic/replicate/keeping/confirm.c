#include "topic/replicate/keeping/confirm.h"

/* The tree may be about to bring the heads, and a round would fetch them a second time. */
enum { COMPARE_WAIT_MS = 2000 };

struct head {
    struct seal_key key;
    bool offered; /* The keeper can send it. */
};

static struct confirm_link *link_of(const struct confirm *confirm, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, confirm->annex);
}

static struct head read_head(struct dag_reader *reader)
{
    struct head head;
    message_read_tuple(reader, 2);
    head.key = message_read_key(reader);
    head.offered = dag_read_bool(reader);
    return head;
}

void confirm_forget(struct confirm *confirm, const struct neighbour *neighbour)
{
    struct confirm_link *link = link_of(confirm, neighbour);
    buffer_free(&link->heads);
    *link = (struct confirm_link){0};
}

/* A keeper that is short of room holds only the first of our seals, and may drop them once we have confirmed. */
static void ask_for_receipt(struct confirm *confirm, const struct neighbour *keeper, const struct seal_key *key)
{
    const struct history_view *view = seal_key_is_zero(key) ? NULL : env_view(confirm->env);
    struct alder_error err;
    struct held_seal seal;
    struct history_change change;
    if (view != NULL && env_check(confirm->env, history_find_seal(view, key, &seal, &err), &err) &&
        seal.arrival > view->state.shared_arrival &&
        env_check(confirm->env, history_next_change(view, seal.arrival - 1, &change, &err), &err) && change.own)
        receipts_ask_about(confirm->receipts, keeper, &seal);
}

void confirm_on_check(struct confirm *confirm, struct neighbour *from, const struct message *message,
                      struct dag_reader *items)
{
    if (message->list.count > CHECK_HEADS_MAX)
        dag_fail(items, "%zu heads to confirm, at most %d are allowed", message->list.count, CHECK_HEADS_MAX);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++)
        read_head(items);
    if (items->status != ALDER_OK)
        return;
    confirm_forget(confirm, from);
    struct confirm_link *link = link_of(confirm, from);
    buffer_append(&link->heads, message->list.items.data, message->list.items.len);
    if (link->heads.failed) {
        confirm->env->port->send_failed(confirm->env->context, &from->member.contact.id);
        return;
    }
    link->mark = message->mark;
    link->head_count = message->list.count;
    link->round = message->since_meeting ? 0 : confirm->schedule->rounds;
    link->compare_ms = confirm->env->now.steady_ms + COMPARE_WAIT_MS + neighbours_patience_ms(confirm->neighbours);
    ask_for_receipt(confirm, from, &message->summary.latest);
}

static bool stands_here(struct env *env, const struct history_view *view, const struct seal_key *key)
{
    struct alder_error err;
    struct held_seal seal;
    return seal_key_compare(key, &view->state.floor) < 0 ||
           env_check(env, history_find_seal(view, key, &seal, &err), &err);
}

static bool has_all(struct confirm *confirm, const struct neighbour *keeper)
{
    const struct confirm_link *link = link_of(confirm, keeper);
    const struct history_view *view = env_view(confirm->env);
    if (view == NULL || !taking_is_level(confirm->taking, keeper))
        return false;
    /* Heads vouch for their ancestors only in a history without gaps. A round may end short of an offered head. */
    bool by_heads = link->head_count > 0 && !history_has_gaps(&view->state);
    bool by_round = schedule_link(confirm->schedule, keeper)->level_round > link->round;
    struct dag_reader reader = dag_reader_of(buffer_view(&link->heads), NULL);
    for (size_t i = 0; i < link->head_count && (by_heads || by_round); i++) {
        struct head head = read_head(&reader);
        by_heads = by_heads && stands_here(confirm->env, view, &head.key);
        by_round = by_round && (!head.offered || env_holds(confirm->env, &head.key));
    }
    return by_heads || by_round;
}

bool confirm_is_owed(const struct confirm *confirm, const struct neighbour *keeper)
{
    return link_of(confirm, keeper)->mark != 0;
}

void confirm_tick(struct confirm *confirm)
{
    FOR_EACH_NEIGHBOUR (keeper, confirm->neighbours) {
        struct confirm_link *link = link_of(confirm, keeper);
        if (link->mark == 0)
            continue;
        if (has_all(confirm, keeper)) {
            if (neighbour_send_if_room(keeper, &(struct message){.type = MESSAGE_CONFIRM, .mark = link->mark}))
                confirm_forget(confirm, keeper);
        } else if (env_due(confirm->env, link->compare_ms)) {
            link->compare_ms = MOMENT_NEVER;
            schedule_round(confirm->schedule, keeper, SYNC_AFRESH);
        }
    }
}
