#include "topic/replicate/sync/intake.h"

#include <stdlib.h>

#include "topic/replicate/common/budget.h"

enum {
    ADMIT_BATCH = 256,
    /* One message is handled in one go, so a long list of small seals would hold the whole node up for seconds. */
    LIST_BYTES_MAX = 2 * MESSAGE_BATCH_BYTES,
    ORPHAN_LIFE_MS = 20000,
    /* An orphan costs a signature check and may never be of use, so a neighbour gets only so many checked unasked. */
    ORPHAN_COST_US = 4000,
    ORPHAN_BURST_MS = 2000,
};

void intake_init(struct intake *intake, struct changes *changes, struct sync *sync, struct orphans *orphans,
                 struct backoff *backoff)
{
    *intake = (struct intake){.env = sync->env,
                              .neighbours = sync->neighbours,
                              .changes = changes,
                              .tree = sync->tree,
                              .sync = sync,
                              .orphans = orphans,
                              .backoff = backoff,
                              .annex = neighbours_reserve_annex(sync->neighbours, sizeof(struct budget))};
}

/* ---- Orphans ---- */

static void fetch_again(struct intake *intake, const struct orphan *orphan)
{
    struct neighbour *source = neighbours_by_serial(intake->neighbours, orphan->source);
    if (source != NULL)
        schedule_round(intake->sync->schedule, source, SYNC_AFRESH);
}

static void readmit(struct intake *intake, const struct orphan *orphan)
{
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(buffer_view(&orphan->parcel), NULL);
    struct admission admission = {.parcel = message_read_parcel(&reader)};
    enum alder_status status = history_admit(intake->env->history, &admission, 1, intake->env->now, NULL, &err);
    changes_note(intake->changes, ARRIVED_MENDED, orphan->source);
    if (!env_check(intake->env, status, &err))
        fetch_again(intake, orphan);
    else if (admission.verdict == ADMIT_NEW)
        orphans_note_arrival(intake->orphans, &admission.key.cid);
    else if (admission.verdict == ADMIT_MISSING_ANCESTORS)
        orphans_park(intake->orphans, &admission, orphan->source, orphan->parked_ms);
    else if (admission.verdict == ADMIT_KNOWN)
        intake->env->node->counters.seals_duplicate++;
    else if (admission.verdict == ADMIT_REFUSED)
        intake->env->node->counters.seals_refused++;
}

static void adopt_orphans(struct intake *intake)
{
    for (size_t i = 0; i < intake->orphans->all.count;) {
        if (!intake->orphans->all.items[i].ready) {
            i++;
            continue;
        }
        struct orphan orphan = orphans_take(intake->orphans, i);
        readmit(intake, &orphan);
        buffer_free(&orphan.parcel);
        i = 0;
    }
}

void intake_tick(struct intake *intake)
{
    for (size_t i = intake->orphans->all.count; i-- > 0;) {
        if (!env_due(intake->env, intake->orphans->all.items[i].parked_ms + ORPHAN_LIFE_MS))
            continue;
        struct orphan orphan = orphans_take(intake->orphans, i);
        fetch_again(intake, &orphan);
        buffer_free(&orphan.parcel);
    }
}

/* ---- Admitting ---- */

static void judge(struct intake *intake, struct neighbour *from, const struct admission *admission, const char *cause,
                  struct seal_tally *tally)
{
    struct replica_counters *counters = &intake->env->node->counters;
    counters->seals_received++;
    tally->received++;
    switch (admission->verdict) {
    case ADMIT_NEW:
        tally->admitted++;
        orphans_note_arrival(intake->orphans, &admission->key.cid);
        break;
    case ADMIT_KNOWN:
    case ADMIT_BELOW_FLOOR:
        counters->seals_duplicate++;
        break;
    case ADMIT_MISSING_ANCESTORS:
        tally->stuck++;
        budget_spend(neighbour_annex(from, intake->annex), intake->env->now.steady_ms, ORPHAN_COST_US);
        orphans_park(intake->orphans, admission, from->serial, intake->env->now.steady_ms);
        break;
    case ADMIT_OVER_QUOTA:
        if (backoff_begin(intake->backoff, cause))
            sync_abandon(intake->sync);
        break;
    case ADMIT_MISSING_BODIES:
        tally->stuck++;
        /* fall through */
    case ADMIT_REFUSED:
        counters->seals_refused++;
        neighbours_blame(intake->neighbours, from, cause);
        break;
    }
}

static bool admit_batch(struct intake *intake, struct neighbour *from, struct admission *admissions, size_t count,
                        enum arrival_way way, struct seal_tally *tally)
{
    struct alder_error cause = {0};
    struct alder_error err;
    uint64_t heads = max_u64(history_state(intake->env->history)->heads.count, SEAL_AFTER_MAX);
    enum alder_status status = history_admit(intake->env->history, admissions, count, intake->env->now, &cause, &err);
    intake->env->node->heads_piled += max_u64(history_state(intake->env->history)->heads.count, heads) - heads;
    changes_note(intake->changes, way, from->serial);
    if (!env_check(intake->env, status, &err)) {
        tally->stuck += count;
        return false;
    }
    for (size_t i = 0; i < count && from->phase == NEIGHBOUR_ACTIVE; i++) {
        judge(intake, from, &admissions[i], cause.message, tally);
        if (way == ARRIVED_PUSHED && (admissions[i].verdict == ADMIT_NEW || admissions[i].verdict == ADMIT_KNOWN))
            tree_note_push(intake->tree, from, &admissions[i]);
    }
    adopt_orphans(intake);
    return from->phase == NEIGHBOUR_ACTIVE && !backoff_is_on(intake->backoff);
}

static bool is_within_list_limit(const struct dag_reader *reader, struct dag_list parcels)
{
    return parcels.items.len - reader->rest.len < LIST_BYTES_MAX;
}

/* Seals that are passed over count as stuck, so sync fetches them again. */
static void admit_list(struct intake *intake, struct neighbour *from, const struct message *message,
                       enum arrival_way way, struct seal_tally *tally)
{
    struct dag_list parcels = message->list;
    struct admission *admissions =
        parcels.count > 0 ? calloc((size_t)min_u64(parcels.count, ADMIT_BATCH), sizeof *admissions) : NULL;
    bool asked = sync_awaits(intake->sync, from, message);
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(parcels.items, &err);
    for (size_t left = parcels.count; left > 0;) {
        bool overspent =
            budget_ready_ms(neighbour_annex(from, intake->annex), ORPHAN_BURST_MS) > intake->env->now.steady_ms;
        if (admissions == NULL || (overspent && !asked) || !is_within_list_limit(&reader, parcels)) {
            tally->stuck += left;
            break;
        }
        size_t count = 0;
        for (; count < ADMIT_BATCH && left > 0 && is_within_list_limit(&reader, parcels); left--)
            admissions[count++] = (struct admission){.parcel = message_read_parcel(&reader)};
        if (!neighbours_well_formed(intake->neighbours, from, &reader) ||
            !admit_batch(intake, from, admissions, count, way, tally))
            break;
    }
    free(admissions);
}

void intake_on_seals(struct intake *intake, struct neighbour *from, const struct message *message)
{
    bool pushed = message->round == 0;
    if (backoff_is_on(intake->backoff)) {
        if (pushed)
            tree_prune(intake->tree, from);
        return;
    }
    enum arrival_way way = pushed ? ARRIVED_PUSHED : sync_is_mending(intake->sync) ? ARRIVED_MENDED : ARRIVED_FETCHED;
    struct seal_tally tally = {0};
    admit_list(intake, from, message, way, &tally);
    if (from->phase != NEIGHBOUR_ACTIVE)
        return;
    if (!pushed)
        sync_note_seals(intake->sync, from, message, &tally);
    else if (tally.stuck > 0)
        schedule_round(intake->sync->schedule, from, SYNC_ANCESTORS);
}
