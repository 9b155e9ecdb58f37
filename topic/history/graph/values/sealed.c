#include "topic/history/graph/values/sealed.h"

#include "topic/history/graph/values/books.h"
#include "topic/history/graph/values/contest.h"
#include "topic/history/graph/values/shelving.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/rules/policy.h"

static bool may_count(const struct seal_record *record)
{
    return record && record_has(record, SEAL_VALUES) && record->kind == SEAL_STANDING && !record_has(record, SEAL_VOID);
}

static enum alder_status bring_in_line(struct history *h, const struct seal_record *record, const struct bundle *bundle,
                                       bool is_news, struct alder_error *err)
{
    struct seal_writes writes = write_source_start(record, bundle);
    struct value_entry entry;
    struct write_source source;
    for (bool counts; write_source_next(&writes, &entry, &source, &counts);) {
        struct held_write write = counts ? (struct held_write){0} : write_source_held(h, &source, &entry);
        TRY(counts ? contest_offer(h, &source, &entry, is_news, err) : contest_retract(h, &entry.slot, &write, err));
    }
    return ALDER_OK;
}

/* The slots of a damaged seal stay as they are while it waits to be mended. */
static enum alder_status offer(struct history *h, const struct seal_record *record, bool is_news,
                               struct alder_error *err)
{
    struct bundle bundle;
    if (record_has(record, SEAL_DAMAGED))
        return ALDER_OK;
    enum alder_status status = record_read_remains(h->view.store, record, NULL, &bundle, err);
    return status == ALDER_OK ? bring_in_line(h, record, &bundle, is_news, err) : end_is_ok(status);
}

enum alder_status values_offer_again(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    return may_count(record) ? offer(h, record, false, err) : ALDER_OK;
}

/* A seal that cannot be read does not say which slots it holds. */
static enum alder_status retract_all(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    struct bundle bundle;
    struct seal_record withdrawn = *record;
    withdrawn.kind = SEAL_WITHDRAWN;
    enum alder_status status = record_read_remains(h->view.store, record, NULL, &bundle, err);
    if (status == ALDER_END)
        value_books_ask_rescan(h, RESCAN_SLOTS);
    return status == ALDER_OK ? bring_in_line(h, &withdrawn, &bundle, false, err) : end_is_ok(status);
}

static bool holds_alike(const struct seal_record *a, const struct seal_record *b)
{
    return ((a->flags ^ b->flags) & (SEAL_HAS_BODIES | SEAL_DAMAGED)) == 0 && a->expires_ms == b->expires_ms &&
           memcmp(&a->erased, &b->erased, sizeof a->erased) == 0 &&
           memcmp(&a->lacking, &b->lacking, sizeof a->lacking) == 0 &&
           memcmp(&a->voided, &b->voided, sizeof a->voided) == 0;
}

/* A seal can come to stand by what is built on it, long after its signer was removed. */
static void note_standing(struct history *h, const struct seal_record *before, const struct seal_record *after)
{
    if (after && after->kind == SEAL_STANDING && (!before || before->kind != SEAL_STANDING) &&
        (after->flags & (SEAL_VALUES | SEAL_DELETES)) != 0 &&
        (record_has(after, SEAL_JUDGED) || (h->current && !policy_stands(h->current, &after->publisher))))
        warrant_ask_judging(h);
}

enum alder_status values_refile(struct history *h, const struct seal_record *before, const struct seal_record *after,
                                struct alder_error *err)
{
    note_standing(h, before, after);
    if (!may_count(after))
        return may_count(before) ? retract_all(h, before, err) : ALDER_OK;
    if (may_count(before))
        return holds_alike(before, after) ? ALDER_OK : offer(h, after, false, err);
    /* What has replaced these writes may be here already if the seal fills a gap, or repeats one that is here. */
    bool is_news = seal_key_compare(&after->key, &h->view.state.gap) > 0 && after->origin.sibling_clock == 0 &&
                   h->view.state.values.rescan == RESCAN_NONE;
    return offer(h, after, is_news, err);
}

/* ---- Keeping ---- */

struct keeping {
    struct history *h;
    const struct seal_record *record;
    struct seal_writes writes;
    struct value_entry entry;
    struct write_source source;
    uint64_t arrival;  /* Of the kept seal, once it has a write. */
    size_t last_index; /* The write that was kept last. */
};

static enum alder_status keep_write(void *context, uint64_t *arrival, struct alder_error *err)
{
    struct keeping *k = context;
    const struct write_source *source = &k->source;
    size_t index = k->entry.index;
    bool is_kept = k->arrival != 0 && k->last_index == index;
    if (k->arrival == 0)
        TRY(shelving_add_seal(k->h, source->seal, &k->record->key.cid, &k->arrival, err));
    *arrival = k->arrival;
    k->last_index = index;
    if (is_kept)
        return ALDER_OK;
    struct value_entries later = k->writes.entries;
    struct value_entry next;
    struct kept_write kept = {
        .arrival = k->arrival,
        .index = index,
        .listed = seal_listed_event(source->seal, index),
        .fate = k->entry.vacates ? FATE_LACKING : source->fate,
        .expires_ms = source->expires_ms,
        .came = record_position(k->record),
        .counts = true,
        .has_many_entries = k->entry.vacates || (value_entries_next(&later, &next) && next.vacates),
        .content = k->entry.vacates ? (struct slice){0} : source->content,
    };
    if (kept.fate == FATE_PRESENT)
        TRY(write_source_judge(k->h, source, index, &kept.is_valid, err));
    return shelving_save(k->h, NULL, &kept, err);
}

/* A damaged event counts as lacking, so that another node's copy is taken. */
static enum alder_status drop_write(struct keeping *k, struct alder_error *err)
{
    struct write_source *source = &k->source;
    bool is_spoilt = record_has(k->record, SEAL_DAMAGED) && source->fate == FATE_PRESENT &&
                     !cid_names(dag_link_at(source->seal->events, k->entry.index), source->content);
    if (is_spoilt) {
        source->fate = FATE_LACKING;
        source->content = (struct slice){0};
    }
    /* A rescan would no longer find it. */
    if (record_has(k->record, SEAL_DAMAGED) || k->h->view.state.values.rescan != RESCAN_NONE)
        TRY(contest_offer(k->h, source, &k->entry, false, err));
    return contest_drop(k->h, source, &k->entry, (struct keeper_of_writes){keep_write, k}, err);
}

enum alder_status values_keep(struct history *h, struct seal_record *record, struct alder_error *err)
{
    struct bundle bundle;
    if (!may_count(record))
        return ALDER_OK;
    enum alder_status status = record_read_remains(h->view.store, record, NULL, &bundle, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END) {
        value_books_ask_rescan(h, RESCAN_SLOTS);
    } else {
        struct keeping k = {h, record, .writes = write_source_start(record, &bundle)};
        for (bool counts; write_source_next(&k.writes, &k.entry, &k.source, &counts);)
            TRY(counts ? drop_write(&k, err) : ALDER_OK);
        if (k.arrival != 0 && (warrant_is_in_question(h, record) || record_has(record, SEAL_TOMBSTONES)))
            warrant_ask_judging_from(h, k.arrival);
    }
    record->flags &= ~(uint64_t)SEAL_VALUES;
    writer_save_record(h, record);
    return ALDER_OK;
}
