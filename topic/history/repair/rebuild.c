/* A rebuild from end to end: the topics, then their seals, then what this node alone knew. */
#include "topic/history/repair/rebuild.h"

#include <stdlib.h>

#include "topic/history/graph/erasure.h"
#include "topic/history/graph/heads.h"
#include "topic/history/graph/notes.h"
#include "topic/history/graph/revoked.h"
#include "topic/history/graph/standing.h"
#include "topic/history/graph/stranding.h"
#include "topic/history/graph/versions.h"
#include "topic/history/read/epoch.h"
#include "topic/history/read/ranges.h"
#include "topic/history/repair/rebuild_files.h"
#include "topic/history/repair/rebuild_link.h"
#include "topic/history/repair/rebuild_place.h"
#include "topic/history/repair/rebuild_values.h"
#include "topic/history/write/record_quota.h"
#include "topic/history/write/sweep.h"
#include "topic/history/write/tallying.h"

/* The log goes on this far past the last arrival that is known, in case the ones after that are lost without trace. */
enum { ARRIVALS_MARGIN = 1 << 24 };

struct rebuilding {
    struct rebuild_plan *plan;
    struct placing placing;
};

typedef enum alder_status row_visitor(struct rebuilding *r, enum store_table table, struct store_row row,
                                      struct alder_error *err);

static enum alder_status make_room(struct rebuilding *r, struct alder_error *err)
{
    return overlay_is_full(r->plan->node->overlay) ? r->plan->commit(r->plan->context, err) : ALDER_OK;
}

/* The visitor does not read that table of the old store, and gives ALDER_END for a row that it passes over. */
static enum alder_status each_old_row(struct rebuilding *r, enum store_table table, row_visitor *visit,
                                      struct alder_error *err)
{
    struct store_row row;
    enum alder_status status = store_first(r->plan->from, table, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(r->plan->from, table, 0, &row, err)) {
        TRY(end_is_ok(visit(r, table, row, err)));
        TRY(make_room(r, err));
    }
    return end_is_ok(status);
}

/* ---- Topics: a state, a name and a descriptor each tell of one, and each is checked by a hash ---- */

static enum alder_status enter_topic(struct rebuilding *r, const struct peer_id *owner, const char *name,
                                     struct slice id, struct rebuilt_topic **out, struct alder_error *err)
{
    struct cid actual = topic_id_of(owner, name);
    if (!slice_equal(id, (struct slice){actual.bytes, CID_SIZE}))
        return ALDER_END;
    if ((*out = map_object(&r->placing.topics, &actual)))
        return ALDER_OK;
    struct rebuilt_topic *topic = *out = map_add_object(&r->placing.topics, &actual, sizeof *topic);
    if (!topic)
        return error_no_memory(err);
    TRY(history_open(&topic->history, r->plan->node, owner, name, err));
    return rebuilt_topic_file(&r->placing.by_new_number, &topic->history->view.state.number, topic, err);
}

static enum alder_status take_state(struct rebuilding *r, enum store_table table, struct store_row row,
                                    struct alder_error *err)
{
    (void)table;
    struct topic_state state;
    struct rebuilt_topic *topic;
    TRY(damage_is_end(layout_read_state(&state, row.value, err)));
    struct slice id = {state.id.bytes, CID_SIZE};
    enum alder_status status = enter_topic(r, &state.owner, state.name.text, id, &topic, err);
    TRY(status == ALDER_END ? enter_topic(r, &state.owner, state.name.text, row.key, &topic, err) : status);
    topic->old = state;
    topic->old_number = state.number;
    return rebuilt_topic_file(&r->placing.by_old_number, &state.number, topic, err);
}

static enum alder_status take_name(struct rebuilding *r, enum store_table table, struct store_row row,
                                   struct alder_error *err)
{
    (void)table;
    struct peer_id owner;
    struct rebuilt_topic *topic;
    if (row.key.len <= PEER_ID_SIZE || row.key.len > NAME_KEY_MAX || row.key.data[row.key.len - PEER_ID_SIZE - 1] != 0)
        return ALDER_END;
    memcpy(owner.bytes, row.key.data + row.key.len - PEER_ID_SIZE, PEER_ID_SIZE);
    return enter_topic(r, &owner, (const char *)row.key.data, row.value, &topic, err);
}

static enum alder_status take_descriptor(struct rebuilding *r, enum store_table table, struct store_row row,
                                         struct alder_error *err)
{
    struct cid cid = cid_of(row.value);
    if (row.key.len != SECTION_PREFIX_SIZE + CID_SIZE ||
        memcmp(row.key.data + SECTION_PREFIX_SIZE, &cid, CID_SIZE) != 0)
        return ALDER_END;
    SCOPED_DESCRIPTOR struct descriptor *descriptor = NULL;
    struct rebuilt_topic *topic;
    TRY(descriptor_decode(&descriptor, row.value, err));
    /* A spare outlasts the purge of its topic for a while. */
    if (table != STORE_DESCRIPTORS && !map_object(&r->placing.topics, &descriptor->topic))
        return ALDER_END;
    struct slice id = {descriptor->topic.bytes, CID_SIZE};
    TRY(enter_topic(r, &descriptor->owner, descriptor->name.text, id, &topic, err));
    return transaction_finish(topic->history, versions_add(topic->history, descriptor, err), err);
}

/* New numbers start past the old ones, so a reader that is open meanwhile never takes one topic for another. */
static enum alder_status find_topics(struct rebuilding *r, struct alder_error *err)
{
    uint64_t last, last_in_use = 0;
    struct store_row run;
    TRY(end_is_ok(damage_is_end(setting_read(r->plan->from, SETTING_LAST_TOPIC, &last, err))));
    enum alder_status status = store_last(r->plan->from, STORE_LIVE, (struct slice){0}, &run, err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK && run.key.len >= TOPIC_NUMBER_SIZE)
        last_in_use = bytes_get_uint(run.key.data, TOPIC_NUMBER_SIZE);
    if (last > INT32_MAX || last < last_in_use)
        last = last_in_use <= INT32_MAX ? last_in_use : 0;
    writer_put_setting(r->plan->node->overlay, SETTING_LAST_TOPIC, last);
    TRY(each_old_row(r, STORE_TOPICS, take_state, err));
    TRY(each_old_row(r, STORE_NAMES, take_name, err));
    TRY(each_old_row(r, STORE_DESCRIPTORS, take_descriptor, err));
    return each_old_row(r, key_start(0, SECTION_SPARES).table, take_descriptor, err);
}

/* ---- Seals ---- */

/* Moves *arrival to the next that has a record or a bundle. */
static enum alder_status next_old_arrival(struct store *from, uint64_t *arrival, struct alder_error *err)
{
    uint8_t number[STORE_NUMBER_SIZE];
    uint64_t next = UINT64_MAX;
    for (enum store_table table = STORE_SEALS; table <= STORE_BODIES; table++) {
        struct store_row row;
        enum alder_status status = store_seek(from, table, STORE_AFTER, store_number(number, *arrival), 0, &row, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            next = min_u64(next, bytes_get_uint(row.key.data, STORE_NUMBER_SIZE));
    }
    *arrival = next;
    return next == UINT64_MAX ? ALDER_END : ALDER_OK;
}

static enum alder_status place_seals(struct rebuilding *r, struct alder_error *err)
{
    struct history_node *node = r->plan->node;
    uint64_t arrival = 0, last;
    enum alder_status status;
    while ((status = next_old_arrival(r->plan->from, &arrival, err)) == ALDER_OK) {
        TRY(rebuild_place(&r->placing, arrival, err));
        TRY(make_room(r, err));
    }
    TRY(end_is_ok(status));
    TRY(end_is_ok(damage_is_end(setting_read(r->plan->from, SETTING_LAST_ARRIVAL, &last, err))));
    if (last > node->last_arrival && last < ARRIVAL_LIMIT)
        node->last_arrival = last;
    node->last_arrival += ARRIVALS_MARGIN;
    writer_put_setting(node->overlay, SETTING_LAST_ARRIVAL, node->last_arrival);
    return ALDER_OK;
}

static enum alder_status strand_if_only_copy(struct history *h, struct store *from, uint64_t arrival,
                                             struct alder_error *err)
{
    struct seal_record record, hint;
    TRY(record_require(h->view.store, arrival, &record, err));
    if (record.kind != SEAL_STANDING)
        return ALDER_OK;
    enum alder_status status = rebuild_read_hint(from, &record, &hint, err);
    TRY(end_is_ok(status));
    bool due = stranding_is_due(h, &record) || (status == ALDER_OK && record_has(&hint, SEAL_STRANDED));
    return due ? stranding_begin(h, &record, err) : ALDER_OK;
}

enum pass { LINK, STRAND };

static enum alder_status each_hole(struct rebuilding *r, struct history *h, enum pass pass, struct alder_error *err)
{
    struct held_seal seal = {0};
    enum alder_status status;
    while ((status = shelves_seek(&h->view, 1 << SHELF_HOLES, STORE_AFTER, &seal.key, &seal, err)) == ALDER_OK) {
        status = pass == LINK ? rebuild_link(h, r->plan->from, seal.arrival, r->plan->now, err)
                              : strand_if_only_copy(h, r->plan->from, seal.arrival, err);
        TRY(transaction_finish(h, status, err));
        TRY(make_room(r, err));
    }
    return end_is_ok(status);
}

/* Restores the old floor only if it would hide no standing seal, other than a head that retention left behind it. */
static enum alder_status restore_floor(struct history *h, struct seal_key floor, struct alder_error *err)
{
    struct held_seal seal = {0};
    enum alder_status status;
    while ((status = history_seek_seal(&h->view, STORE_AFTER, &seal.key, &seal, err)) == ALDER_OK &&
           seal_key_compare(&seal.key, &floor) < 0) {
        struct seal_record record;
        TRY(record_require(h->view.store, seal.arrival, &record, err));
        if ((status = heads_find(&h->view, &record, err)) != ALDER_OK || h->view.state.heads.count == 1)
            return end_is_ok(status);
    }
    h->view.state.floor = floor;
    return end_is_ok(status);
}

/* When this node heard of each revocation. Were it to hear afresh, it would cut again to keep all the work that it
 * holds, the thief's too. Where that is lost, it counts as having held nothing. */
static enum alder_status restore_hearing(struct history *h, const struct history_view *old, struct alder_error *err)
{
    struct key key = key_start(writer_number(h), SECTION_REVOKED);
    struct entry entry;
    enum alder_status status;
    while ((status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err)) == ALDER_OK) {
        struct worker worker;
        struct revoked_device device, before = {0};
        memcpy(&worker, entry.key, sizeof worker);
        TRY(revoked_read(&h->view, &worker, &device, err));
        status = old->state.number != 0 ? damage_is_end(revoked_read(old, &worker, &before, err)) : ALDER_END;
        TRY(end_is_ok(status));
        device.heard = status == ALDER_OK ? before.heard : 1;
        device.synced = status == ALDER_OK ? before.synced : 0;
        revoked_write(h, &worker, &device);
    }
    return end_is_ok(status);
}

static enum alder_status restore_choices(struct rebuilding *r, struct rebuilt_topic *topic, struct alder_error *err)
{
    struct history *h = topic->history;
    struct topic_state *state = &h->view.state;
    const struct topic_state *old = &topic->old;
    state->joined = old->joined || old->number == 0;
    state->kept = old->kept;
    state->departing = old->departing;
    state->local_retain = old->local_retain;
    state->files.policy = old->files.policy;
    state->files.changes += old->files.changes;
    state->left_behind = old->left_behind;
    state->carrying = old->carrying;
    state->last_record = max_u64(state->last_record, old->last_record < ARRIVAL_LIMIT ? old->last_record : 0);
    state->own_record = max_u64(state->own_record, min_u64(old->own_record, state->last_record));
    state->record_arrival = min_u64(old->record_arrival, h->node->last_arrival);
    state->shared_record = min_u64(old->shared_record, state->own_record);
    /* Receipts must go on leaving out what a witness that has since been dropped stood for. */
    if (seal_key_compare(&old->gap, &state->gap) > 0)
        state->gap = old->gap;
    state->unsettled = h->current != NULL;
    h->changed = true;
    r->plan->topics_rejoined += old->number == 0;
    if (old->seals > state->shelved[SHELF_STANDING] + state->shelved[SHELF_HOLES] && old->events > topic->events_placed)
        r->plan->events_unplaced += old->events - topic->events_placed;
    /* The seals that closed an earlier version may have gone to retention since. */
    if (old->open_versions == 1 && h->current)
        TRY(versions_open_only(h, &(version_list){0}, err));
    TRY(restore_hearing(h, &(struct history_view){r->plan->from, *old}, err));
    return restore_floor(h, old->floor, err);
}

static enum alder_status finish_topic(struct rebuilding *r, struct rebuilt_topic *topic, struct alder_error *err)
{
    struct history *h = topic->history;
    TRY(each_hole(r, h, LINK, err));
    TRY(transaction_finish(h, restore_choices(r, topic, err), err));
    TRY(history_mark_shared(h, topic->old.shared_arrival, err));
    while (h->revoking.is_due || !standing_is_settled(h) || h->reviews_due) {
        enum alder_status status = h->revoking.is_due       ? sweep_step(h, err)
                                   : standing_is_settled(h) ? erasure_review(h, err)
                                                            : standing_settle(h, err);
        TRY(transaction_finish(h, status, err));
        TRY(make_room(r, err));
    }
    struct history_view old = {r->plan->from, .state.number = topic->old_number};
    TRY(rebuild_values(h, &old, r->plan, err));
    TRY(rebuild_files(h, &old, r->plan, err));
    return each_hole(r, h, STRAND, err);
}

/* ---- Signed records. They keep their serials, and the node's facts are numbered afresh. ---- */

static enum alder_status take_tally(struct rebuilding *r, enum store_table table, struct store_row row,
                                    struct alder_error *err)
{
    (void)table;
    if (row.key.len != SECTION_PREFIX_SIZE + SEAL_KEY_SIZE || row.key.data[TOPIC_NUMBER_SIZE] != SECTION_TALLIES)
        return ALDER_END;
    uint64_t number = bytes_get_uint(row.key.data, TOPIC_NUMBER_SIZE);
    const struct rebuilt_topic *topic = map_object(&r->placing.by_old_number, &number);
    struct seal_key place = seal_key_from_bytes(row.key.data + SECTION_PREFIX_SIZE);
    struct tally tally;
    if (!topic || tally_decode(&tally, row.value, NULL) != ALDER_OK || !cid_equal(&tally.cid, &place.cid) ||
        !cid_equal(&tally.topic, &topic->history->view.state.id))
        return ALDER_END;
    return history_add_tally(topic->history, &tally, err);
}

static enum alder_status take_record(struct rebuilding *r, enum store_table table, struct store_row row,
                                     struct alder_error *err)
{
    (void)table;
    if (row.key.len != SECTION_PREFIX_SIZE + STORE_NUMBER_SIZE || row.key.data[TOPIC_NUMBER_SIZE] != SECTION_RECORDS)
        return ALDER_END;
    uint64_t number = bytes_get_uint(row.key.data, TOPIC_NUMBER_SIZE);
    struct held_record held;
    if (records_unpack(&held, bytes_get_uint(row.key.data + SECTION_PREFIX_SIZE, STORE_NUMBER_SIZE), row.value, NULL) !=
            ALDER_OK ||
        held.serial >= ARRIVAL_LIMIT)
        return ALDER_END;
    enum alder_status status = topic_record_decode_verified(&held.record, held.record.encoded, NULL, err);
    TRY(status == ALDER_MALFORMED ? ALDER_END : status);
    bool is_fact = topic_record_is_fact(&held.record);
    if (number == 0)
        return is_fact ? facts_remember(r->plan->node, &held.record, err) : ALDER_END;
    const struct rebuilt_topic *topic = map_object(&r->placing.by_old_number, &number);
    if (!topic || (!is_fact && !cid_equal(&held.record.topic, &topic->history->view.state.id)))
        return ALDER_END;
    struct history *h = topic->history;
    status = records_serial_of(&h->view, &held.cid, &(uint64_t){0}, err);
    if (status != ALDER_END)
        return status;
    if (is_fact && h->current && record_quota_lists(h->current, &held.record.peer))
        TRY(facts_remember(r->plan->node, &held.record, err));
    held.serial = max_u64(held.serial, h->view.state.last_record + 1);
    status = record_quota_restore(h, &held.record, err);
    return transaction_finish(h, status == ALDER_OK ? recording_file(h, &held, err) : status, err);
}

/* ---- What this node alone knew, which is copied as it is ---- */

static enum alder_status copy_row(struct rebuilding *r, enum store_table table, struct store_row row,
                                  struct alder_error *err)
{
    if (table == STORE_SETTINGS && !epoch_row_is_sound(row)) /* The other settings have been worked out again. */
        return ALDER_END;
    return overlay_put(r->plan->node->overlay, table, row.key, row.value, err);
}

/* For a row whose key starts with its topic's number, which has changed. */
static enum alder_status copy_renumbered(struct rebuilding *r, enum store_table table, struct store_row row,
                                         struct alder_error *err)
{
    if (row.key.len < SECTION_PREFIX_SIZE)
        return ALDER_END;
    uint64_t number = bytes_get_uint(row.key.data, TOPIC_NUMBER_SIZE);
    const struct rebuilt_topic *topic = map_object(&r->placing.by_old_number, &number);
    if (!topic || topic->old_number != number)
        return ALDER_END;
    if (table == STORE_PUBLISH_IDS)
        return transaction_finish(topic->history, end_is_ok(notes_restore(topic->history, row, err)), err);
    uint8_t key[STORE_KEY_MAX];
    memcpy(key, row.key.data, row.key.len);
    bytes_put_uint(key, TOPIC_NUMBER_SIZE, writer_number(topic->history));
    return copy_row(r, table, (struct store_row){{key, row.key.len}, row.value}, err);
}

/* The tables that are not named here are derived. */
static row_visitor *const copiers[STORE_TABLE_COUNT] = {
    [STORE_PUBLISH_IDS] = copy_renumbered,
    [STORE_REQUESTS] = copy_renumbered,
    [STORE_REQUEST_STATES] = copy_renumbered,
    [STORE_REPLICAS] = copy_renumbered,
    [STORE_PEERS] = copy_row,
    [STORE_CHAT] = copy_row,
    [STORE_GROUPS] = copy_row,
    [STORE_SETTINGS] = copy_row,
};

static enum alder_status rebuild(struct rebuilding *r, struct alder_error *err)
{
    TRY(find_topics(r, err));
    TRY(place_seals(r, err));
    TRY(each_old_row(r, key_start(0, SECTION_RECORDS).table, take_record, err));
    for (size_t i = 0; i < r->placing.topics.count; i++)
        TRY(finish_topic(r, map_object_at(&r->placing.topics, i), err));
    TRY(each_old_row(r, key_start(0, SECTION_TALLIES).table, take_tally, err));
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        if (copiers[table])
            TRY(each_old_row(r, table, copiers[table], err));
    return r->plan->commit(r->plan->context, err);
}

enum alder_status history_rebuild(struct rebuild_plan *plan, struct alder_error *err)
{
    struct rebuilding r = {.plan = plan, .placing = {.from = plan->from, .node = plan->node}};
    map_init(&r.placing.topics, sizeof(struct cid), sizeof(struct rebuilt_topic *), plan->node->random);
    map_init(&r.placing.by_old_number, sizeof(uint64_t), sizeof(struct rebuilt_topic *), plan->node->random);
    map_init(&r.placing.by_new_number, sizeof(uint64_t), sizeof(struct rebuilt_topic *), plan->node->random);
    enum alder_status status = rebuild(&r, err);
    plan->events_unplaced += r.placing.events_unplaced;
    for (size_t i = 0; i < r.placing.topics.count; i++) {
        struct rebuilt_topic *topic = map_object_at(&r.placing.topics, i);
        history_close(topic->history);
        free(topic);
    }
    map_free(&r.placing.topics);
    map_free(&r.placing.by_old_number);
    map_free(&r.placing.by_new_number);
    return status;
}
