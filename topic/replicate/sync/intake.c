#include "topic/replicate/sync/intake.h"

#include <stdlib.h>

#include "topic/replicate/state.h"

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
    PAUSE_MS = 1000,
    PAUSE_MAX_MS = 30000,
    PAUSE_FOR_ROOM_MS = 10 * 60 * 1000,
    ROOM_AMPLE = 32 << 20, /* With this much, the disk's size is not why a commit failed. */
    ROOM_GAIN_MIN = 512 << 10,
    ROOM_LOOK_MS = 250,
};

/* The disk or the quota is full. */
static void back_off(struct replica *replica, const char *cause)
{
    struct intake *intake = &replica->intake;
    if (replica->now.steady_ms < intake->resume_ms)
        return;
    if (replica->now.steady_ms > intake->resume_ms + PAUSE_MAX_MS)
        intake->pause_ms = 0;
    if (intake->pause_ms == 0)
        replica_notify(replica, REPLICA_NOTICE_NO_ROOM, "cannot store more, and will try again: %s", cause);
    intake->pause_ms = min_u64(greatest(2 * intake->pause_ms, PAUSE_MS), PAUSE_MAX_MS);
    intake->resume_ms = replica->now.steady_ms + intake->pause_ms;
    sync_abandon(replica);
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        sync_request(replica, neighbour, SYNC_AFRESH);
    }
}

static bool has_gained_room(const struct replica *replica)
{
    return replica->node->room_bytes >= replica->intake.refused_room + ROOM_GAIN_MIN;
}

/* A first failure may be that of a batch which was sized before the disk filled. After a second with the same room,
 * fetching again would only waste the link. */
void intake_commit_failed(struct replica *replica, const char *cause)
{
    struct intake *intake = &replica->intake;
    if (replica->now.steady_ms < intake->resume_ms)
        return;
    uint64_t room = replica->node->room_bytes;
    bool repeats = replica->now.steady_ms < intake->resume_ms + PAUSE_MAX_MS && !has_gained_room(replica);
    back_off(replica, cause);
    if (repeats && intake->refused_room != 0 && room < ROOM_AMPLE)
        intake->resume_ms = replica->now.steady_ms + PAUSE_FOR_ROOM_MS;
    intake->refused_room = room < ROOM_AMPLE ? room : 0;
}

static void resume_once_there_is_room(struct replica *replica)
{
    struct intake *intake = &replica->intake;
    if (intake->refused_room == 0 || replica->now.steady_ms >= intake->resume_ms)
        return;
    if (has_gained_room(replica))
        intake->resume_ms = replica->now.steady_ms;
    else
        replica_wake(replica, replica->now.steady_ms + ROOM_LOOK_MS);
}

/* ---- Orphans ---- */

bool intake_is_parked(const struct replica *replica, const struct seal_key *key)
{
    for (size_t i = 0; i < replica->intake.orphans.count; i++)
        if (cid_equal(&replica->intake.orphans.items[i].key.cid, &key->cid))
            return true;
    return false;
}

/* Keeps it if there is room. If not, sync fetches it again. */
static void park(struct replica *replica, const struct admission *admission, uint64_t source, uint64_t parked_ms)
{
    struct intake *intake = &replica->intake;
    size_t size = admission->parcel.bundle.len + admission->parcel.witnesses.items.len;
    if (intake->orphans.count == ORPHANS_MAX || intake->orphan_bytes + size > ORPHAN_BYTES_MAX ||
        replica->node->parked_bytes + size > NODE_ORPHAN_BYTES_MAX || intake_is_parked(replica, &admission->key))
        return;
    struct orphan orphan = {admission->key, admission->missing, false, source, parked_ms, {0}};
    message_write_parcel(&orphan.parcel, &admission->parcel);
    struct orphan *place = orphan.parcel.failed ? NULL : ARRAY_PUSH(&intake->orphans);
    if (place == NULL) {
        buffer_free(&orphan.parcel);
        return;
    }
    *place = orphan;
    intake->orphan_bytes += orphan.parcel.len;
    replica->node->parked_bytes += orphan.parcel.len;
}

/* The caller frees its parcel. */
static struct orphan unpark(struct replica *replica, size_t index)
{
    struct orphan orphan = replica->intake.orphans.items[index];
    ARRAY_REMOVE(&replica->intake.orphans, index, 1);
    replica->intake.orphan_bytes -= orphan.parcel.len;
    replica->node->parked_bytes -= orphan.parcel.len;
    return orphan;
}

static void wake_children(struct replica *replica, const struct cid *parent)
{
    for (size_t i = 0; i < replica->intake.orphans.count; i++)
        replica->intake.orphans.items[i].ready |= cid_equal(&replica->intake.orphans.items[i].missing, parent);
}

static void fetch_again(struct replica *replica, const struct orphan *orphan)
{
    struct neighbour *source = neighbours_by_serial(replica, orphan->source);
    if (source != NULL)
        sync_request(replica, source, SYNC_AFRESH);
}

static void readmit(struct replica *replica, const struct orphan *orphan)
{
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(buffer_view(&orphan->parcel), NULL);
    struct admission admission = {.parcel = message_read_parcel(&reader)};
    enum alder_status status = history_admit(replica->history, &admission, 1, replica->now, NULL, &err);
    feed_note(replica, ARRIVED_MENDED, orphan->source);
    if (!replica_check(replica, status, &err))
        fetch_again(replica, orphan);
    else if (admission.verdict == ADMIT_NEW)
        wake_children(replica, &admission.key.cid);
    else if (admission.verdict == ADMIT_MISSING_ANCESTORS)
        park(replica, &admission, orphan->source, orphan->parked_ms);
    else if (admission.verdict == ADMIT_KNOWN)
        replica->node->counters.seals_duplicate++;
    else if (admission.verdict == ADMIT_REFUSED)
        replica->node->counters.seals_refused++;
}

static void adopt_orphans(struct replica *replica)
{
    for (size_t i = 0; i < replica->intake.orphans.count;) {
        if (!replica->intake.orphans.items[i].ready) {
            i++;
            continue;
        }
        struct orphan orphan = unpark(replica, i);
        readmit(replica, &orphan);
        buffer_free(&orphan.parcel);
        i = 0;
    }
}

void intake_tick(struct replica *replica)
{
    resume_once_there_is_room(replica);
    for (size_t i = replica->intake.orphans.count; i-- > 0;) {
        if (!replica_due(replica, replica->intake.orphans.items[i].parked_ms + ORPHAN_LIFE_MS))
            continue;
        struct orphan orphan = unpark(replica, i);
        fetch_again(replica, &orphan);
        buffer_free(&orphan.parcel);
    }
}

void intake_close(struct replica *replica)
{
    for (size_t i = 0; i < replica->intake.orphans.count; i++)
        buffer_free(&replica->intake.orphans.items[i].parcel);
    replica->node->parked_bytes -= replica->intake.orphan_bytes;
    free(replica->intake.orphans.items);
}

/* ---- Admitting ---- */

static void judge(struct replica *replica, struct neighbour *from, const struct admission *admission, const char *cause,
                  struct intake_tally *tally)
{
    struct replica_counters *counters = &replica->node->counters;
    counters->seals_received++;
    tally->received++;
    switch (admission->verdict) {
    case ADMIT_NEW:
        tally->admitted++;
        wake_children(replica, &admission->key.cid);
        break;
    case ADMIT_KNOWN:
    case ADMIT_BELOW_FLOOR:
        counters->seals_duplicate++;
        break;
    case ADMIT_MISSING_ANCESTORS:
        tally->stuck++;
        budget_spend(&from->orphan_budget, replica->now.steady_ms, ORPHAN_COST_US);
        park(replica, admission, from->serial, replica->now.steady_ms);
        break;
    case ADMIT_OVER_QUOTA:
        back_off(replica, cause);
        break;
    case ADMIT_MISSING_BODIES:
        tally->stuck++;
        /* fall through */
    case ADMIT_REFUSED:
        counters->seals_refused++;
        neighbours_blame(replica, from, cause);
        break;
    }
}

static bool admit_batch(struct replica *replica, struct neighbour *from, struct admission *admissions, size_t count,
                        enum arrival_way way, struct intake_tally *tally)
{
    struct alder_error cause = {0};
    struct alder_error err;
    uint64_t heads = greatest(history_state(replica->history)->heads.count, SEAL_AFTER_MAX);
    enum alder_status status = history_admit(replica->history, admissions, count, replica->now, &cause, &err);
    replica->node->heads_piled += greatest(history_state(replica->history)->heads.count, heads) - heads;
    feed_note(replica, way, from->serial);
    if (!replica_check(replica, status, &err)) {
        tally->stuck += count;
        return false;
    }
    for (size_t i = 0; i < count && from->phase == NEIGHBOUR_ACTIVE; i++) {
        judge(replica, from, &admissions[i], cause.message, tally);
        if (way == ARRIVED_PUSHED && (admissions[i].verdict == ADMIT_NEW || admissions[i].verdict == ADMIT_KNOWN))
            tree_note_push(replica, from, &admissions[i]);
    }
    adopt_orphans(replica);
    return from->phase == NEIGHBOUR_ACTIVE && replica->now.steady_ms >= replica->intake.resume_ms;
}

static bool is_within_list_limit(const struct dag_reader *reader, struct dag_list parcels)
{
    return parcels.items.len - reader->rest.len < LIST_BYTES_MAX;
}

/* What it leaves counts as stuck, so sync fetches it again. */
static void admit_list(struct replica *replica, struct neighbour *from, const struct message *message,
                       enum arrival_way way, struct intake_tally *tally)
{
    struct dag_list parcels = message->list;
    struct admission *admissions =
        parcels.count > 0 ? calloc((size_t)min_u64(parcels.count, ADMIT_BATCH), sizeof *admissions) : NULL;
    bool asked = sync_awaits(replica, from, message);
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(parcels.items, &err);
    for (size_t left = parcels.count; left > 0;) {
        bool overspent = budget_ready_ms(&from->orphan_budget, ORPHAN_BURST_MS) > replica->now.steady_ms;
        if (admissions == NULL || (overspent && !asked) || !is_within_list_limit(&reader, parcels)) {
            tally->stuck += left;
            break;
        }
        size_t count = 0;
        for (; count < ADMIT_BATCH && left > 0 && is_within_list_limit(&reader, parcels); left--)
            admissions[count++] = (struct admission){.parcel = message_read_parcel(&reader)};
        if (!replica_well_formed(replica, from, &reader) || !admit_batch(replica, from, admissions, count, way, tally))
            break;
    }
    free(admissions);
}

void intake_on_seals(struct replica *replica, struct neighbour *from, const struct message *message)
{
    bool pushed = message->round == 0;
    if (replica->now.steady_ms < replica->intake.resume_ms) {
        if (pushed)
            tree_prune(replica, from);
        return;
    }
    enum arrival_way way = pushed ? ARRIVED_PUSHED : sync_is_mending(replica) ? ARRIVED_MENDED : ARRIVED_FETCHED;
    struct intake_tally tally = {0};
    admit_list(replica, from, message, way, &tally);
    if (from->phase != NEIGHBOUR_ACTIVE)
        return;
    if (!pushed)
        sync_note_seals(replica, from, message, &tally);
    else if (tally.stuck > 0)
        sync_request(replica, from, SYNC_ANCESTORS);
}
