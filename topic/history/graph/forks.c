#include "topic/history/graph/forks.h"

#include "topic/history/graph/lead.h"

/* The search for a seal's predecessor covers its parents and at most ANCESTORS_MAX further ancestors. */
enum { ANCESTORS_MAX = 16, STEP_RECORDS = 512 };

/* ---- Predecessors ---- */

struct search {
    size_t count;
    struct ancestor {
        struct seal_key key;
        uint64_t arrival;
        bool same_signer, visited;
    } items[SEAL_AFTER_MAX + ANCESTORS_MAX];
    struct seal_record last_read;
};

/* Each of a peer's devices has a chain of its own. */
static const struct peer_id *signer_of(const struct seal_record *record)
{
    return record_has(record, SEAL_BY_DEVICE) ? &record->device : &record->publisher;
}

/* ALDER_END if the search can go no further, at its limit or where retention has dropped the way. */
static enum alder_status add_parents(struct history *h, struct search *search, const struct seal_record *seal,
                                     const struct seal_record *from, struct alder_error *err)
{
    uint64_t parents[SEAL_AFTER_MAX];
    size_t count = (size_t)from->parent_count;
    if (count == 0 && !record_has(from, SEAL_ROOT))
        return ALDER_END;
    memcpy(parents, from->parents, count * sizeof parents[0]); /* `from` may be last_read. */
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < search->count && search->items[at].arrival != parents[i])
            at++;
        if (at < search->count)
            continue;
        if (search->count == seal->parent_count + ANCESTORS_MAX)
            return ALDER_END;
        struct seal_record *parent = &search->last_read;
        TRY(writer_read_record(h, parents[i], parent, err));
        search->items[search->count++] = (struct ancestor){
            parent->key, parent->arrival, .same_signer = peer_id_equal(signer_of(parent), signer_of(seal))};
    }
    return ALDER_OK;
}

static struct ancestor *visit_greatest(struct search *search)
{
    struct ancestor *greatest = NULL;
    for (struct ancestor *each = search->items; each < search->items + search->count; each++)
        if (!each->visited && (!greatest || seal_key_compare(&each->key, &greatest->key) > 0))
            greatest = each;
    if (greatest)
        greatest->visited = true;
    return greatest;
}

/* Gives the predecessor's arrival, or 0 for a publisher's first seal. If the search ends early it gives the greatest
 * parent, which an unbroken chain never names twice either. ALDER_END if the parents are not held. */
static enum alder_status find_predecessor(struct history *h, const struct seal_record *seal, uint64_t *out,
                                          struct alder_error *err)
{
    struct search search;
    search.count = 0;
    TRY(add_parents(h, &search, seal, seal, err));
    struct ancestor *next = visit_greatest(&search);
    *out = next ? next->arrival : 0;
    for (; next && !next->same_signer; next = visit_greatest(&search)) {
        if (search.last_read.arrival != next->arrival)
            TRY(record_require(h->view.store, next->arrival, &search.last_read, err));
        enum alder_status found = add_parents(h, &search, seal, &search.last_read, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
    }
    *out = next ? next->arrival : 0;
    return ALDER_OK;
}

/* ---- Successors ---- */

/* Whether a seal arrived right after its predecessor, which is its one parent. Most do. Such a seal is found as the
 * next record in the log, so it gets no row in SECTION_SUCCESSORS. */
static bool follows_on(const struct seal_record *record, uint64_t predecessor)
{
    return record->parent_count == 1 && record->parents[0] == predecessor && record->previous == predecessor;
}

/* The standing seals of one publisher that share a predecessor: those that are filed, and one more that may follow
 * on. */
struct successors {
    struct key key;
    uint64_t filed;
    bool one_follows_on;
};

/* ALDER_END, with *out complete, if no other seal can follow on. */
static enum alder_status find_successors(struct history *h, const struct seal_record *record, uint64_t predecessor,
                                         struct successors *out, struct alder_error *err)
{
    *out = (struct successors){.key = key_of_number(writer_number(h), SECTION_SUCCESSORS, predecessor)};
    key_add_bytes(&out->key, signer_of(record), PEER_ID_SIZE);
    TRY(end_is_ok(section_get_number(h->view.store, out->key, &out->filed, err)));
    if (predecessor == 0 || record->previous == predecessor)
        return ALDER_OK;
    struct seal_record next;
    TRY(record_next(h->view.store, writer_number(h), predecessor, &next, err));
    if (next.kind != SEAL_STANDING || !follows_on(&next, predecessor) ||
        !peer_id_equal(signer_of(&next), signer_of(record)))
        return ALDER_OK;
    uint64_t its_predecessor;
    TRY(find_predecessor(h, &next, &its_predecessor, err));
    out->one_follows_on = its_predecessor == predecessor;
    return ALDER_OK;
}

static void uncount(struct history *h, uint64_t forks)
{
    h->view.state.forks -= min_u64(forks, h->view.state.forks);
}

static bool is_counted(const struct history *h, const struct seal_record *record)
{
    return h->recount.next == 0 || record->arrival < h->recount.next;
}

enum alder_status forks_join(struct history *h, struct seal_record *record, struct alder_error *err)
{
    uint64_t predecessor;
    struct successors others;
    record->flags &= ~(uint64_t)SEAL_FORKS;
    enum alder_status status = is_counted(h, record) ? find_predecessor(h, record, &predecessor, err) : ALDER_END;
    /* The tip has no standing child, so a seal that follows on from it cannot be a fork. */
    if (status != ALDER_OK || (predecessor == h->view.state.tip && follows_on(record, predecessor)))
        return end_is_ok(status);
    TRY(end_is_ok(find_successors(h, record, predecessor, &others, err)));
    if (!follows_on(record, predecessor))
        writer_put_number(h, others.key, others.filed + 1);
    if (others.filed > 0 || others.one_follows_on) {
        record->flags |= SEAL_FORKS;
        h->view.state.forks++;
    }
    return ALDER_OK;
}

enum alder_status forks_leave(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    uint64_t predecessor;
    struct successors others;
    enum alder_status status = is_counted(h, record) ? find_predecessor(h, record, &predecessor, err) : ALDER_END;
    if (status != ALDER_OK || (h->view.state.forks == 0 && follows_on(record, predecessor)))
        return end_is_ok(status);
    TRY(end_is_ok(find_successors(h, record, predecessor, &others, err)));
    if (!follows_on(record, predecessor)) {
        if (others.filed == 0) /* Its predecessor has been forgotten. */
            return ALDER_OK;
        if (--others.filed > 0)
            writer_put_number(h, others.key, others.filed);
        else
            writer_delete(h, others.key);
    }
    uncount(h, others.filed > 0 || others.one_follows_on);
    return ALDER_OK;
}

enum alder_status forks_forget(struct history *h, uint64_t predecessor, struct alder_error *err)
{
    struct key key = key_of_number(writer_number(h), SECTION_SUCCESSORS, predecessor);
    struct entry entry;
    enum alder_status status;
    while ((status = section_step(h->view.store, STORE_AFTER, &key, 8, &entry, err)) == ALDER_OK) {
        uncount(h, bytes_get_uint(entry.value, 8) - 1);
        writer_delete(h, key);
    }
    return end_is_ok(status);
}

/* ---- Counting again ---- */

static void save_recount(struct history *h)
{

    uint8_t value[8 + 1] = {[8] = h->recount.had_branches};
    bytes_put_uint(value, 8, h->recount.next);
    writer_put(h, key_start(writer_number(h), SECTION_RECOUNT), value, sizeof value);
}

void forks_start(struct history *h)
{
    h->recount = (struct recount){0};
    save_recount(h);
}

enum alder_status forks_read_recount(const struct history_view *view, struct recount *out, struct alder_error *err)
{
    const uint8_t *value;
    enum alder_status status = section_get(view->store, key_start(view->state.number, SECTION_RECOUNT), &value, err);
    *out = status == ALDER_OK ? (struct recount){bytes_get_uint(value, 8), value[8] != 0}
                              : (struct recount){1, view->state.forks > 0};
    return end_is_ok(status);
}

static enum alder_status recount_next(struct history *h, uint64_t *bytes_read, struct alder_error *err)
{
    struct seal_record record;
    TRY(record_next(h->view.store, writer_number(h), h->recount.next - 1, &record, err));
    h->recount.next = record.arrival + 1;
    if (record_has(&record, SEAL_REQUESTS) && record_has(&record, SEAL_HAS_BODIES)) {
        TRY(lead_note_stored(h, &record, err));
        *bytes_read += record.bytes;
    }
    if (record.kind != SEAL_STANDING)
        return ALDER_OK;
    uint64_t flags = record.flags;
    TRY(forks_join(h, &record, err));
    if (record.flags != flags)
        writer_save_record(h, &record);
    return ALDER_OK;
}

enum alder_status forks_recount(struct history *h, struct alder_error *err)
{
    if (h->recount.next == 1)
        h->view.state.forks = 0;
    enum alder_status status = ALDER_OK;
    for (uint64_t records = 0, bytes = 0; status == ALDER_OK && records < STEP_RECORDS && bytes < HISTORY_STEP_BYTES;
         records++)
        status = recount_next(h, &bytes, err);
    if (status == ALDER_END)
        h->recount = (struct recount){0};
    save_recount(h);
    return end_is_ok(status);
}
