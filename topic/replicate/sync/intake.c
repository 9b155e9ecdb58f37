#include "topic/replicate/sync/intake.h"

#include <stdlib.h>

enum {
    ADMIT_BATCH = 256,
    /* One message is handled in one go, so a long list of small seals would hold the whole node up for seconds. */
    LIST_BYTES_MAX = 2 * MESSAGE_BATCH_BYTES,
    ORPHANS_MAX = 128,
    ORPHAN_BYTES_MAX = 2 << 20,
    NODE_ORPHAN_BYTES_MAX = 8 << 20,
    ORPHAN_LIFE_MS = 20000,
    /* An orphan costs a signature check and may never be of use, so a neighbour gets only so many checked unasked. */
    ORPHAN_COST_US = 4000,
    ORPHAN_BURST_MS = 2000,
};

/* ---- Orphans ---- */

static bool is_parked(const struct intake *intake, const struct seal_key *key)
{
    for (size_t i = 0; i < intake->orphans.count; i++)
        if (cid_equal(&intake->orphans.items[i].key.cid, &key->cid))
            return true;
    return false;
}

bool intake_has(const struct intake *intake, const struct seal_key *key)
{
    return env_holds(intake->env, key) || is_parked(intake, key);
}

/* Keeps the seal if there is room. If not, sync fetches it again. */
static void park(struct intake *intake, const struct admission *admission, uint64_t source, uint64_t parked_ms)
{
    size_t size = admission->parcel.bundle.len + admission->parcel.witnesses.items.len;
    if (intake->orphans.count == ORPHANS_MAX || intake->orphan_bytes + size > ORPHAN_BYTES_MAX ||
        intake->env->node->parked_bytes + size > NODE_ORPHAN_BYTES_MAX || is_parked(intake, &admission->key))
        return;
    struct orphan orphan = {admission->key, admission->missing, false, source, parked_ms, {0}};
    message_write_parcel(&orphan.parcel, &admission->parcel);
    if (orphan.parcel.failed || ARRAY_APPEND(&intake->orphans, orphan, NULL) != ALDER_OK) {
        buffer_free(&orphan.parcel);
        return;
    }
    intake->orphan_bytes += orphan.parcel.len;
    intake->env->node->parked_bytes += orphan.parcel.len;
}

/* The caller frees the parcel. */
static struct buffer unpark(struct intake *intake, size_t index)
{
    struct buffer parcel = intake->orphans.items[index].parcel;
    ARRAY_REMOVE(&intake->orphans, index, 1);
    intake->orphan_bytes -= parcel.len;
    intake->env->node->parked_bytes -= parcel.len;
    return parcel;
}

static void fetch_again(struct intake *intake, const struct orphan *orphan)
{
    struct neighbour *source = neighbours_by_serial(intake->neighbours, orphan->source);
    if (source != NULL)
        schedule_round(intake->schedule, source, SYNC_AFRESH);
}

void intake_tick(struct intake *intake)
{
    for (size_t i = intake->orphans.count; i-- > 0;) {
        if (env_due(intake->env, intake->orphans.items[i].parked_ms + ORPHAN_LIFE_MS)) {
            fetch_again(intake, &intake->orphans.items[i]);
            free(unpark(intake, i).data);
        }
    }
}

void intake_give_up(struct intake *intake, uint64_t source, uint64_t until_ms)
{
    for (size_t i = intake->orphans.count; i-- > 0;) {
        if (intake->orphans.items[i].source == source && intake->orphans.items[i].parked_ms <= until_ms) {
            fetch_again(intake, &intake->orphans.items[i]);
            free(unpark(intake, i).data);
        }
    }
}

void intake_close(struct intake *intake)
{
    while (intake->orphans.count > 0)
        free(unpark(intake, 0).data);
    free(intake->orphans.items);
}

/* ---- Admitting ---- */

void intake_await_room(struct intake *intake, uint64_t source, uint64_t bytes)
{
    struct neighbour *sender = neighbours_by_serial(intake->neighbours, source);
    if (sender == NULL)
        return;
    schedule_link(intake->schedule, sender)->awaits_room = true;
    schedule_link(intake->schedule, sender)->was_refused = true;
    intake->env->port->keeper_full(intake->env->context, &sender->member.contact.id, bytes);
}

static bool takes_more(const struct intake *intake, const struct neighbour *from)
{
    return from->phase == NEIGHBOUR_ACTIVE && !schedule_link(intake->schedule, from)->awaits_room;
}

static void tell_of_gap(struct intake *intake, const struct seal_key *gap_before)
{
    const struct topic_state *state = history_state(intake->env->history);
    if (intake->told_of_gap || !state->joined || seal_key_compare(&state->gap, gap_before) <= 0 ||
        !history_has_gaps(state) ||
        retention_is_set(history_retention(state, history_descriptor(intake->env->history))))
        return;
    intake->told_of_gap = true;
    env_notify(intake->env, REPLICA_NOTICE_GAP,
               "some earlier events are missing here, since the node that sent the later ones no longer has them; "
               "they are fetched from the next member that does");
}

/* Counts the verdict, and parks the seal or readies the orphans that waited for it. */
static void note_verdict(struct intake *intake, const struct admission *admission, uint64_t source, uint64_t came_ms)
{
    struct replica_counters *counters = &intake->env->node->counters;
    counters->seals_duplicate += admission->verdict == ADMIT_KNOWN || admission->verdict == ADMIT_BELOW_FLOOR;
    counters->seals_refused += admission->verdict == ADMIT_REFUSED || admission->verdict == ADMIT_MISSING_BODIES;
    /* The sender of a witness may not have its seal. A round passes over what is parked, and only a round takes those.
     */
    if (admission->verdict == ADMIT_MISSING_ANCESTORS && admission->parcel.witnesses.count == 0)
        park(intake, admission, source, came_ms);
    if (admission->verdict == ADMIT_KEEPER_FULL)
        intake_await_room(intake, source, admission->bytes);
    for (size_t i = 0; admission->verdict == ADMIT_NEW && i < intake->orphans.count; i++)
        intake->orphans.items[i].ready |= cid_equal(&intake->orphans.items[i].missing, &admission->key.cid);
}

static void readmit(struct intake *intake, size_t index)
{
    struct orphan orphan = intake->orphans.items[index];
    SCOPED(buffer_free) struct buffer parcel = unpark(intake, index);
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(buffer_view(&parcel), NULL);
    struct admission admission = {.parcel = message_read_parcel(&reader), .way = PARCEL_PUSHED};
    enum alder_status status = history_admit(intake->env->history, &admission, 1, intake->env->now, NULL, &err);
    changes_note(intake->changes, ARRIVED_MENDED, orphan.source);
    if (env_check(intake->env, status, &err))
        note_verdict(intake, &admission, orphan.source, orphan.parked_ms);
    else
        fetch_again(intake, &orphan);
}

static void judge(struct intake *intake, struct delivery *delivery, const struct admission *admission,
                  const char *cause)
{
    struct neighbour *from = delivery->from;
    uint64_t now_ms = intake->env->now.steady_ms;
    note_verdict(intake, admission, from->serial, now_ms);
    intake->env->node->counters.seals_received++;
    delivery->received++;
    delivery->admitted += admission->verdict == ADMIT_NEW || admission->filled > 0;
    delivery->stuck += admission->verdict == ADMIT_MISSING_ANCESTORS || admission->verdict == ADMIT_MISSING_BODIES;
    if (admission->verdict == ADMIT_MISSING_ANCESTORS)
        rate_spend(&from->orphans, now_ms, ORPHAN_COST_US);
    else if (admission->verdict == ADMIT_OVER_QUOTA)
        backoff_begin(intake->backoff, cause);
    else if (admission->verdict == ADMIT_REFUSED || admission->verdict == ADMIT_MISSING_BODIES)
        neighbours_blame(intake->neighbours, from, cause);
    else if (admission->verdict != ADMIT_BELOW_FLOOR && admission->verdict != ADMIT_KEEPER_FULL &&
             delivery->way == ARRIVED_PUSHED)
        tree_note_push(intake->tree, from, admission);
}

static bool admit_batch(struct intake *intake, struct delivery *delivery, struct admission *admissions, size_t count)
{
    struct env *env = intake->env;
    struct alder_error cause = {0};
    struct alder_error err;
    uint64_t heads = max_u64(history_state(env->history)->heads.count, SEAL_AFTER_MAX);
    struct seal_key gap = history_state(env->history)->gap;
    enum alder_status status = history_admit(env->history, admissions, count, env->now, &cause, &err);
    env->node->heads_piled += max_u64(history_state(env->history)->heads.count, heads) - heads;
    changes_note(intake->changes, delivery->way, delivery->from->serial);
    if (status == ALDER_UNSUPPORTED || !env_check(env, status, &err)) {
        delivery->stuck += count;
        return false;
    }
    tell_of_gap(intake, &gap);
    for (size_t i = 0; i < count && takes_more(intake, delivery->from); i++)
        judge(intake, delivery, &admissions[i], cause.message);
    for (size_t i = 0; i < intake->orphans.count;) {
        if (intake->orphans.items[i++].ready) {
            readmit(intake, i - 1);
            i = 0; /* An earlier orphan may have waited for that one. */
        }
    }
    return takes_more(intake, delivery->from) && !backoff_is_on(intake->backoff);
}

void intake_admit(struct intake *intake, struct delivery *delivery, size_t count, struct dag_reader *parcels)
{
    SCOPED_MEMORY struct admission *admissions =
        count > 0 ? calloc(min_size(count, ADMIT_BATCH), sizeof *admissions) : NULL;
    size_t left_for_sync = parcels->rest.len - min_size(parcels->rest.len, LIST_BYTES_MAX);
    while (
        count > 0 && admissions != NULL && parcels->rest.len > left_for_sync &&
        (delivery->asked || rate_ready_ms(&delivery->from->orphans, ORPHAN_BURST_MS) <= intake->env->now.steady_ms)) {
        size_t batch = 0;
        for (; batch < ADMIT_BATCH && count > 0 && parcels->rest.len > left_for_sync; count--)
            admissions[batch++] = (struct admission){.parcel = message_read_parcel(parcels),
                                                     .way = delivery->asked ? PARCEL_FETCHED : PARCEL_PUSHED};
        if (parcels->status != ALDER_OK || !admit_batch(intake, delivery, admissions, batch))
            return;
    }
    delivery->stuck += count;
}
