#include "topic/history/graph/values/kept_values.h"

#include "topic/history/graph/values/contest.h"
#include "topic/history/graph/values/shelving.h"
#include "topic/history/tables/deletions.h"

enum { EXPIRIES_PER_STEP = 256 };

/* Gives a write content of its own, which outlasts reads of the store. */
static enum alder_status own_content(struct kept_write *write, struct buffer *storage, struct alder_error *err)
{
    buffer_clear(storage);
    buffer_append(storage, write->content.data, write->content.len);
    write->content = buffer_view(storage);
    return buffer_status(storage, err);
}

static size_t count_entries(const struct seal *seal, size_t index)
{
    struct value_entries entries = {.rest = seal->values, .clock = seal->clock};
    size_t count = 0;
    for (struct value_entry entry; value_entries_next(&entries, &entry) && entry.index <= index;)
        count += entry.index == index;
    return count;
}

static enum alder_status bring_in_line(struct history *h, const struct seal *seal, const struct kept_write *write,
                                       struct alder_error *err)
{
    struct write_source source = write_source_of_kept(seal, write);
    struct value_entries entries = {.rest = seal->values, .clock = seal->clock};
    for (struct value_entry entry; value_entries_next(&entries, &entry) && entry.index <= write->index;) {
        if (entry.index < write->index)
            continue;
        struct held_write held = write_source_held(h, &source, &entry);
        TRY(write->counts ? contest_offer(h, &source, &entry, false, err)
                          : contest_retract(h, &entry.slot, &held, err));
    }
    return contest_release(h, seal, write->arrival, write->index, err);
}

static enum alder_status change(struct history *h, struct kept_seal *seal, const struct kept_write *before,
                                struct kept_write *after, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer content = {0};
    TRY(own_content(after, &content, err));
    TRY(kept_seal_load(&h->view, after->arrival, seal, err));
    TRY(shelving_save(h, before, after, err));
    return bring_in_line(h, &seal->seal, after, err);
}

/* ---- Taking ---- */

/* Where the write is kept already, *write becomes what the two make together. */
static void merge(struct kept_write *write, const struct kept_write *held)
{
    static const uint8_t progress[FATE_COUNT] = {
        [FATE_LACKING] = 0, [FATE_PRESENT] = 1, [FATE_DELETED] = 2, [FATE_EXPIRED] = 3};
    uint64_t expires_ms = min_u64(write->expires_ms, held->expires_ms);
    bool counts = write->counts;
    if (progress[write->fate] <= progress[held->fate])
        *write = *held;
    write->expires_ms = expires_ms;
    write->counts = counts;
}

static enum alder_status judge(struct history *h, const struct seal *seal, struct kept_write *write,
                               struct alder_error *err)
{
    struct standing_deletion deletion;
    enum alder_status status = h->has_deletions && write->fate != FATE_EXPIRED
                                   ? deletions_find(&h->view, &write->listed, &deletion, err)
                                   : ALDER_END;
    if (status == ALDER_OK) {
        write->fate = FATE_DELETED;
        write->content = deletion.encoded;
    }
    if (status != ALDER_END || write->fate != FATE_PRESENT)
        return end_is_ok(status);
    return write_source_judge(h, &(struct write_source){seal, .content = write->content}, write->index,
                              &write->is_valid, err);
}

/* *arrival is that of the kept seal, or 0 while there is none. */
static enum alder_status shelve(struct history *h, const struct seal *seal, const struct cid *cid,
                                const struct offered_write *offered, uint64_t *arrival, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer content = {0};
    size_t entries = count_entries(seal, offered->index);
    if (entries == 0)
        return ALDER_OK;
    if (*arrival == 0)
        TRY(shelving_add_seal(h, seal, cid, arrival, err));
    bool has_content = offered->fate == FATE_PRESENT || offered->fate == FATE_DELETED;
    struct kept_write held, write = {.arrival = *arrival,
                                     .index = offered->index,
                                     .listed = seal_listed_event(seal, offered->index),
                                     .fate = offered->fate,
                                     .expires_ms = offered->fate == FATE_EXPIRED ? 0 : offered->expires_ms,
                                     .came = h->view.state.last_arrival,
                                     .counts = offered->counts,
                                     .has_many_entries = entries > 1,
                                     .content = has_content ? offered->content : (struct slice){0}};
    TRY(judge(h, seal, &write, err));
    enum alder_status status = kept_writes_read(&h->view, write.arrival, write.index, &held, err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK)
        merge(&write, &held);
    TRY(own_content(&write, &content, err));
    return shelving_save(h, status == ALDER_OK ? &held : NULL, &write, err);
}

/* ALDER_END if the write has gone. */
static enum alder_status offer_one(struct history *h, const struct seal *seal, uint64_t arrival, size_t index,
                                   struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer content = {0};
    struct kept_write write;
    TRY(kept_writes_read(&h->view, arrival, index, &write, err));
    TRY(own_content(&write, &content, err));
    return bring_in_line(h, seal, &write, err);
}

/* All are shelved before any is offered, since the seal goes with the last write that is released. */
enum alder_status kept_values_take(struct history *h, const struct seal *seal, const struct offered_write *writes,
                                   size_t count, struct alder_error *err)
{
    struct cid cid = cid_of(seal->encoded);
    uint64_t arrival;
    enum alder_status status = kept_seal_find(&h->view, &cid, &arrival, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END)
        arrival = 0;
    for (size_t i = 0; i < count; i++)
        TRY(shelve(h, seal, &cid, &writes[i], &arrival, err));
    for (size_t i = 0; i < count; i++)
        TRY(end_is_ok(writes[i].index < seal->events.count ? offer_one(h, seal, arrival, writes[i].index, err)
                                                           : ALDER_END));
    return ALDER_OK;
}

enum alder_status kept_values_offer_again(struct history *h, uint64_t arrival, uint64_t *spent, struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write write = {.arrival = arrival, .index = SIZE_MAX};
    enum alder_status status;
    while ((status = kept_writes_next_of_seal(&h->view, &write, err)) == ALDER_OK) {
        *spent += kept_writes_cost(write.content.len);
        if (!write.counts)
            continue;
        TRY(kept_seal_load(&h->view, arrival, &seal, err));
        TRY(end_is_ok(offer_one(h, &seal.seal, arrival, write.index, err)));
    }
    return end_is_ok(status);
}

enum alder_status kept_values_set_counting(struct history *h, uint64_t arrival, size_t index, bool counts,
                                           struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write before;
    TRY(kept_writes_read(&h->view, arrival, index, &before, err));
    struct kept_write after = before;
    after.counts = counts;
    return before.counts == counts ? ALDER_OK : change(h, &seal, &before, &after, err);
}

/* ---- Deletion and expiry ---- */

enum alder_status kept_values_drop_tombstone(struct history *h, uint64_t arrival, size_t index, struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write before;
    TRY(kept_writes_read(&h->view, arrival, index, &before, err));
    struct kept_write after = before;
    after.fate = FATE_LACKING;
    after.content = (struct slice){0};
    return change(h, &seal, &before, &after, err);
}

static enum alder_status review_write(struct history *h, struct kept_seal *seal, const struct kept_write *before,
                                      const struct deletion *deletion, bool outright, struct alder_error *err)
{
    /* Another's tombstone stays, since retention may have dropped the seal of that one. */
    if (before->fate == FATE_DELETED && !slice_equal(before->content, deletion->encoded))
        return ALDER_OK;
    struct standing_deletion standing = {.encoded = deletion->encoded};
    enum alder_status status = outright ? ALDER_OK : deletions_find(&h->view, &before->listed, &standing, err);
    TRY(end_is_ok(status));
    bool is_deleted = status == ALDER_OK;
    if (before->fate == FATE_DELETED ? is_deleted && slice_equal(standing.encoded, deletion->encoded) : !is_deleted)
        return ALDER_OK;
    struct kept_write after = *before;
    after.fate = is_deleted ? FATE_DELETED : FATE_LACKING;
    after.content = is_deleted ? standing.encoded : (struct slice){0};
    return change(h, seal, before, &after, err);
}

enum alder_status kept_values_review(struct history *h, uint64_t arrival, const struct deletion *deletion,
                                     bool outright, uint64_t *spent, struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct kept_write write = {.arrival = arrival, .index = SIZE_MAX};
    enum alder_status status = ALDER_END;
    while (h->view.state.values.kept > 0 && (status = kept_writes_next_of_seal(&h->view, &write, err)) == ALDER_OK) {
        *spent += kept_writes_cost(write.content.len);
        if (write.fate != FATE_EXPIRED && listed_event_is_covered(&write.listed, deletion, &h->view.state.owner))
            TRY(review_write(h, &seal, &write, deletion, outright, err));
    }
    return end_is_ok(status);
}

enum alder_status kept_values_expire(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    SCOPED(kept_seal_free) struct kept_seal seal = {0};
    struct value_totals *totals = &h->view.state.values;
    struct key key = key_of_number(writer_number(h), SECTION_KEPT_EXPIRY, totals->expires_ms);
    h->changed = true;
    for (size_t left = EXPIRIES_PER_STEP >> h->node->step_halvings;; left--) {
        struct entry entry;
        enum alder_status status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        TRY(end_is_ok(status));
        totals->expires_ms = status == ALDER_OK ? bytes_get_uint(entry.key, 8) : 0;
        if (status == ALDER_END || totals->expires_ms > now_ms || left == 0)
            return ALDER_OK;
        struct kept_write before;
        status = kept_writes_read(&h->view, bytes_get_uint(entry.key + 8, 8), entry.key[16], &before, err);
        TRY(status == ALDER_END ? value_slots_damaged(err) : status);
        struct kept_write after = before;
        after.fate = FATE_EXPIRED;
        after.expires_ms = 0;
        after.content = (struct slice){0};
        TRY(change(h, &seal, &before, &after, err));
    }
}
