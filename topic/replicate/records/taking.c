#include "topic/replicate/records/taking.h"

#include <stdlib.h>

#include "topic/history/tables/record_sums.h"
#include "topic/history/write/records.h"

enum {
    PUT_OFF_MS = 1000,
    PUT_OFF_SHIFT_MAX = 11,
    /* A refused record has cost a signature check, so a neighbour gets only so many checked unasked. */
    REFUSAL_COST_US = 4000,
    REFUSAL_BURST_MS = 2000,
};

/* The records of one message that are not held. */
struct novelties {
    ARRAY_OF(struct topic_record) records;
    struct signature_batch signatures;
};

static void novelties_free(struct novelties *novelties)
{
    free(novelties->records.items);
    signature_batch_free(&novelties->signatures);
}

/* An inbox exchanges its user's certificates and revocations with anyone, and no other record. */
static bool may_send(const struct taking *taking, const struct neighbour *from, const struct topic_record *record)
{
    if (from->phase == NEIGHBOUR_DEPOSITING)
        return topic_record_is_fact(record) &&
               peer_list_has(history_descriptor(taking->env->history)->readers.peers, &record->peer);
    return topic_record_is_fact(record) || cid_equal(&record->topic, &history_state(taking->env->history)->id);
}

static enum alder_status sift(struct taking *taking, const struct neighbour *from, struct dag_reader *items,
                              struct novelties *novelties, struct haul *haul, struct alder_error *err)
{
    struct topic_record record;
    struct slice encoded = dag_read_bytes(items);
    if (items->status == ALDER_OK && topic_record_decode(&record, encoded, err) != ALDER_OK)
        dag_fail(items, "%s", err->message);
    if (items->status == ALDER_OK && !may_send(taking, from, &record))
        dag_fail(items, "the record does not belong here");
    if (items->status != ALDER_OK)
        return ALDER_END;
    struct cid cid = cid_of(encoded);
    haul->last = record_place(record.kind, &cid);
    enum alder_status status = records_serial_of(history_pending(taking->env->history), &cid, &(uint64_t){0}, err);
    if (status != ALDER_END)
        return status;
    topic_record_add_check(&novelties->signatures, &record);
    return ARRAY_APPEND(&novelties->records, record, err);
}

static enum alder_status take_all(struct taking *taking, struct neighbour *from, size_t count, struct dag_reader *items,
                                  struct haul *haul, struct alder_error *err)
{
    struct env *env = taking->env;
    SCOPED(novelties_free) struct novelties novelties = {0};
    for (size_t i = 0; i < count; i++)
        TRY(sift(taking, from, items, &novelties, haul, err));
    TRY(signature_batch_run(&novelties.signatures, env->node->histories->verifier, err));
    for (size_t i = 0; i < novelties.records.count; i++) {
        if (!novelties.signatures.checks.items[i].holds) {
            dag_fail(items, "the signature of a record does not hold");
            return ALDER_END;
        }
        enum alder_status status =
            history_take_record(env->history, gate_rules(taking->neighbours->gate), &novelties.records.items[i], err);
        if (status != ALDER_OK && status != ALDER_REJECTED && status != ALDER_LIMIT)
            return status;
        haul->taken += status == ALDER_OK;
        haul->refused += status != ALDER_OK;
        haul->lacked_room |= status == ALDER_LIMIT && novelties.records.items[i].kind <= RECORD_GRANT;
    }
    return ALDER_OK;
}

struct haul taking_read(struct taking *taking, struct neighbour *from, size_t count, struct dag_reader *items)
{
    struct env *env = taking->env;
    struct taking_link *link = taking_link(taking, from);
    struct haul haul = {0};
    struct alder_error err;
    size_t size = items->rest.len;
    bool was_served = link->position == history_state(env->history)->last_record;
    if (count > RECORDS_PER_MESSAGE) {
        dag_fail(items, "%zu records at once, at most %d are allowed", count, RECORDS_PER_MESSAGE);
    } else if (!env_check(env, end_is_ok(take_all(taking, from, count, items, &haul, &err)), &err)) {
        haul.refused++;
        haul.lacked_room = true;
    }
    if (was_served)
        link->position = history_state(env->history)->last_record;
    if (haul.taken > 0)
        env_wrote(env);
    link->lacked_room |= haul.lacked_room;
    if (haul.lacked_room && topic_state_is_for_others(history_state(env->history)))
        env->port->keeper_full(env->context, &from->member.contact.id, size);
    return haul;
}

void taking_put_off(struct taking *taking, const struct neighbour *neighbour)
{
    struct taking_link *link = taking_link(taking, neighbour);
    if (link->owed)
        return;
    link->owed = true;
    link->owed_ms = taking->env->now.steady_ms + ((uint64_t)PUT_OFF_MS << min_u64(link->refusals, PUT_OFF_SHIFT_MAX));
}

void taking_on_push(struct taking *taking, struct neighbour *from, size_t count, struct dag_reader *items)
{
    uint64_t now_ms = taking->env->now.steady_ms;
    bool is_heard = rate_ready_ms(&from->orphans, REFUSAL_BURST_MS) <= now_ms;
    size_t refused = is_heard ? taking_read(taking, from, count, items).refused : 0;
    rate_spend(&from->orphans, now_ms, refused * REFUSAL_COST_US);
    if (is_heard && refused == 0)
        return;
    memset(taking_link(taking, from)->digest, 0, FINGERPRINT_SIZE);
    taking_put_off(taking, from);
}

void taking_on_have(struct taking *taking, struct neighbour *from, const struct message *message)
{
    struct taking_link *link = taking_link(taking, from);
    memcpy(link->digest, message->summary.digest, FINGERPRINT_SIZE);
    link->owed = true;
    link->owed_ms = 0;
}

void taking_room_gained(struct taking *taking)
{
    FOR_EACH_NEIGHBOUR (neighbour, taking->neighbours) {
        if (taking_link(taking, neighbour)->lacked_room)
            taking_link(taking, neighbour)->owed_ms = 0;
    }
}

void taking_commit_failed(struct taking *taking)
{
    uint64_t last = history_state(taking->env->history)->last_record;
    FOR_EACH_NEIGHBOUR (neighbour, taking->neighbours) {
        struct taking_link *link = taking_link(taking, neighbour);
        link->position = min_u64(link->position, last);
        memset(link->digest, 0, FINGERPRINT_SIZE);
        link->lacked_room = true;
        taking_put_off(taking, neighbour);
    }
}

bool taking_is_owed(struct taking *taking, const struct neighbour *neighbour)
{
    struct taking_link *link = taking_link(taking, neighbour);
    if (!link->owed)
        return false;
    uint8_t own[FINGERPRINT_SIZE];
    seal_sum_fingerprint(own, &history_state(taking->env->history)->records);
    if (memcmp(own, link->digest, FINGERPRINT_SIZE) == 0)
        link->owed = link->lacked_room = false;
    return link->owed;
}

bool taking_is_due(struct taking *taking, const struct neighbour *neighbour)
{
    return taking_is_owed(taking, neighbour) && env_due(taking->env, taking_link(taking, neighbour)->owed_ms);
}

bool taking_is_level(struct taking *taking, const struct neighbour *neighbour)
{
    const struct taking_link *link = taking_link(taking, neighbour);
    const struct history_view *committed = env_view(taking->env);
    return !taking_is_due(taking, neighbour) && !link->passing && !link->lacked_room && committed != NULL &&
           committed->state.last_record == history_state(taking->env->history)->last_record;
}
