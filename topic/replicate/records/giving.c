#include "topic/replicate/records/giving.h"

#include "topic/history/tables/record_sums.h"

enum {
    /* Records go on every link, so large ones, and many at once, are only announced. A neighbour fetches them once. */
    PUSH_SIZE_MAX = 16 << 10,
    PUSH_COUNT_MAX = 64,
};

static struct giving_link *link_of(const struct giving *giving, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, giving->annex);
}

static void add_record(struct message_list *list, const struct held_record *held)
{
    dag_write_bytes(&list->items, held->record.encoded);
    list->count++;
}

/* ---- Unasked ---- */

void giving_tell(struct giving *giving, const struct neighbour *neighbour)
{
    struct giving_link *link = link_of(giving, neighbour);
    if (link->told == history_state(giving->env->history)->last_record)
        return;
    const struct history_view *view = env_view(giving->env);
    if (view == NULL || link->told == view->state.last_record)
        return;
    struct message have = {.type = MESSAGE_HAVE_RECORDS};
    seal_sum_fingerprint(have.summary.digest, &view->state.records);
    neighbour_send(neighbour, &have);
    link->told = view->state.last_record;
    link->skipped = false;
}

static void push(struct giving *giving, const struct history_view *view, const struct neighbour *neighbour)
{
    struct giving_link *link = link_of(giving, neighbour);
    uint64_t *position = &taking_link(giving->taking, neighbour)->position, last = view->state.last_record;
    if (*position < last && (last - *position > PUSH_COUNT_MAX || !neighbour_has_room(neighbour, REPLICA_BULK))) {
        link->skipped = true;
        *position = last;
    }
    SCOPED_LIST struct message_list records = {0};
    struct alder_error err;
    for (struct held_record held; *position < last; *position = held.serial) {
        if (!env_check(giving->env, records_next(view, *position, &held, &err), &err)) {
            link->skipped = true;
            held.serial = last;
        } else if (held.record.encoded.len <= PUSH_SIZE_MAX) {
            add_record(&records, &held);
        } else {
            link->skipped = true;
        }
    }
    neighbour_send_any(neighbour, MESSAGE_RECORDS, &records);
    if (link->skipped && neighbour_has_room(neighbour, REPLICA_CONTROL))
        giving_tell(giving, neighbour);
}

void giving_meet(struct giving *giving, const struct neighbour *neighbour)
{
    const struct history_view *view = env_view(giving->env);
    if (view != NULL)
        taking_link(giving->taking, neighbour)->position = view->state.last_record;
    giving_tell(giving, neighbour);
}

static void give_facts(struct giving *giving, const struct history_view *view, const struct neighbour *depositor)
{
    struct giving_link *link = link_of(giving, depositor);
    if (link->told == view->state.last_record || !neighbour_has_room(depositor, REPLICA_BULK))
        return;
    struct peer_id user = peer_list_at(history_descriptor(giving->env->history)->readers.peers, 0);
    SCOPED_LIST struct message_list facts = {0};
    struct alder_error err;
    for (unsigned kind = RECORD_REVOCATION + 1; kind-- > RECORD_CERTIFICATE;) {
        struct held_record held = {.serial = link->facts_given[kind]};
        while (facts.count < RECORDS_PER_MESSAGE &&
               env_check(giving->env, records_next_of(view, kind, &user, &held, &err), &err)) {
            add_record(&facts, &held);
            link->facts_given[kind] = held.serial;
        }
    }
    neighbour_send_any(depositor, MESSAGE_RECORDS, &facts);
    if (facts.count < RECORDS_PER_MESSAGE)
        link->told = view->state.last_record;
    else
        env_wake(giving->env, 0);
}

/* ---- Answering ---- */

void giving_forget(struct giving *giving, const struct neighbour *neighbour)
{
    answers_forget(&link_of(giving, neighbour)->question);
}

void giving_on_question(struct giving *giving, struct neighbour *from, const struct message *message,
                        struct dag_reader *items)
{
    answers_note(&link_of(giving, from)->question, message, message->type == MESSAGE_FETCH_RECORDS, items);
}

static enum alder_status write_record(const struct set *set, const struct held_seal *member, struct buffer *out,
                                      struct alder_error *err)
{
    struct held_record held;
    enum alder_status status = records_read(set->context, member->arrival, &held, err);
    TRY(status == ALDER_END ? error_set(err, ALDER_CORRUPT, "a signed record is missing from the store") : status);
    dag_write_bytes(out, held.record.encoded);
    return ALDER_OK;
}

void giving_tick(struct giving *giving)
{
    bool has_records = history_state(giving->env->history)->last_record > 0;
    FOR_EACH_PARTNER (partner, giving->neighbours) {
        const struct history_view *view =
            has_records || link_of(giving, partner)->question.round != 0 ? env_view(giving->env) : NULL;
        if (view == NULL)
            continue;
        if (partner->phase == NEIGHBOUR_DEPOSITING) {
            give_facts(giving, view, partner);
        } else {
            push(giving, view, partner);
            struct set records = {record_sums_of(view), view, .write = write_record};
            answers_give(&link_of(giving, partner)->question, &records, giving->env, partner, MESSAGE_RECORD_SUMS,
                         MESSAGE_RECORDS);
        }
    }
}
