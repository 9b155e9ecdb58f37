#include "topic/history/repair/audit.h"

#include "topic/history/graph/heads.h"
#include "topic/history/graph/notes.h"
#include "topic/history/graph/repeats.h"
#include "topic/history/graph/sums.h"
#include "topic/history/read/epoch.h"
#include "topic/history/repair/audit_files.h"
#include "topic/history/repair/audit_records.h"

static enum alder_status require(bool holds, const char *what, struct alder_error *err)
{
    return holds ? ALDER_OK : error_set(err, ALDER_CORRUPT, "%s is damaged", what);
}

/* For the outcome of a look-up that has to find something. */
static enum alder_status require_found(enum alder_status status, const char *what, struct alder_error *err)
{
    return status == ALDER_END ? require(false, what, err) : status;
}

/* The seal and each of its notices must be reached from the arrival before, as a cursor reaches them. */
static enum alder_status audit_log(const struct history_view *view, const struct seal_record *seal,
                                   struct alder_error *err)
{
    static const char what[] = "the log of arrivals";
    bool has_live_place = seal->live_at == 0 || seal->live_at == seal->arrival;
    for (struct seal_record record = *seal, next;;) {
        TRY(require_found(record_next(view->store, view->state.number, record.previous, &next, err), what, err));
        TRY(require(next.arrival == record.arrival && record.arrival <= view->state.last_arrival, what, err));
        if (record.notice == 0)
            return require(has_live_place, what, err);
        TRY(record_require(view->store, record.notice, &next, err));
        TRY(require(!record_is_seal(&next) && next.subject == seal->arrival && next.notice < next.arrival, what, err));
        has_live_place |= next.arrival == seal->live_at;
        record = next;
    }
}

static enum alder_status audit_expiry(const struct history_view *view, const struct seal_record *record,
                                      struct alder_error *err)
{
    if (record->expires_ms == 0 || !record_has(record, SEAL_HAS_BODIES))
        return ALDER_OK;
    struct key key = key_of_pair(view->state.number, SECTION_EXPIRY, record->expires_ms, record->arrival);
    return require_found(section_get(view->store, key, NULL, err), "the list of what expires", err);
}

enum alder_status audit_seal(struct audit *audit, const struct history_view *view, const struct seal_record *record,
                             struct alder_error *err)
{
    audit->shelved[record_shelf(record)]++;
    audit->bytes += record->bytes;
    audit->lacking += record_count_lacking(record);
    audit->damaged += record->kind == SEAL_STANDING && record_has(record, SEAL_DAMAGED);
    if (record_shelf(record) == SHELF_STANDING) {
        struct seal_sum one = seal_sum_of(&record->key.cid);
        seal_sum_add(&audit->unsummed, &one);
    }
    if (record->kind != SEAL_WITHDRAWN && record_has(record, SEAL_HAS_BODIES)) {
        struct repeats repeats;
        TRY(repeats_find(view, record, (struct repeat_rule){.earlier_only = true}, &repeats, err));
        audit->events += record_count_readable(record) - repeats.count;
    }
    enum alder_status head = heads_find(view, record, err);
    TRY(end_is_ok(head));
    audit->heads += head == ALDER_OK;
    /* Retention leaves a head that names the newest rules behind the floor, without its events. */
    bool is_hidden = record->kind == SEAL_STANDING && record_has(record, SEAL_HAS_BODIES) &&
                     seal_key_compare(&record->key, &view->state.floor) < 0;
    TRY(require(!is_hidden || head == ALDER_OK, "the start of its window", err));
    TRY(require(seal_key_compare(&record->key, &view->state.highest) <= 0, "the topic's record", err));
    TRY(audit_expiry(view, record, err));
    return audit_log(view, record, err);
}

static bool sums_equal(const struct seal_sum *a, const struct seal_sum *b)
{
    return a->count == b->count && memcmp(a->total, b->total, CID_SIZE) == 0;
}

enum alder_status audit_sums(struct audit *audit, const struct history_view *view, const struct seal_key *last,
                             struct alder_error *err)
{
    struct seal_key bounds[] = {audit->summed_to, seal_key_successor(last)};
    struct seal_sum cached, actual = audit->unsummed;
    audit->summed_to = bounds[1];
    audit->unsummed = (struct seal_sum){0};
    TRY(history_sum_ranges(view, bounds, 1, &cached, err));
    return require(sums_equal(&cached, &actual), "the table of sums", err);
}

enum alder_status audit_totals(const struct audit *audit, const struct topic_state *state, struct alder_error *err)
{
    TRY(require(memcmp(audit->shelved, state->shelved, sizeof audit->shelved) == 0, "the list of seals", err));
    TRY(require(audit->heads == state->heads.count, "the list of heads", err));
    return require(audit->events == state->events && audit->damaged == state->damaged &&
                       audit->lacking == state->lacking && audit->bytes == state->bytes &&
                       state->seals == state->shelved[SHELF_STANDING],
                   "the count of events", err);
}

static enum alder_status audit_heads(const struct history_view *view, struct alder_error *err)
{
    struct seal_sum sum = {0};
    struct key cursor = {0};
    struct seal_record head;
    enum alder_status status = view->state.tip != 0 ? record_require(view->store, view->state.tip, &head, err)
                                                    : heads_previous_filed(view, &cursor, &head, err);
    for (; status == ALDER_OK; status = heads_previous_filed(view, &cursor, &head, err)) {
        struct seal_sum one = seal_sum_of(&head.key.cid);
        seal_sum_add(&sum, &one);
    }
    TRY(end_is_ok(status));
    return require(sums_equal(&sum, &view->state.heads), "the list of heads", err);
}

static enum alder_status audit_versions(const struct history_view *view, struct alder_error *err)
{
    static const char what[] = "the list of descriptors";
    struct descriptor_ref ref = {0};
    enum alder_status status;
    while ((status = history_next_version(view, &ref, err)) == ALDER_OK) {
        SCOPED_DESCRIPTOR struct descriptor *version = NULL;
        TRY(history_load_descriptor(&version, view->store, &ref, err));
        TRY(require(version && version->rank == ref.rank && cid_equal(&version->topic, &view->state.id), what, err));
    }
    TRY(end_is_ok(status));
    return require(descriptor_ref_compare(&ref, &view->state.descriptor) == 0, what, err);
}

enum alder_status audit_topic(const struct history_view *view, bool thorough, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    uint64_t last_topic, last_arrival;
    TRY(setting_read(view->store, SETTING_LAST_TOPIC, &last_topic, err));
    TRY(history_last_arrival(view->store, &last_arrival, err));
    TRY(require(state->number <= last_topic && last_topic <= UINT32_MAX && state->last_arrival <= last_arrival &&
                    state->shared_arrival <= state->last_arrival && state->shared_events <= state->own_events &&
                    state->wanted <= state->shelved[SHELF_WITHDRAWN],
                "the topic's record", err));
    TRY(audit_versions(view, err));
    TRY(audit_heads(view, err));
    TRY(audit_files(view, err));
    return notes_audit_keys(view, thorough, err);
}

enum alder_status audit_catalogue(struct store *store, struct alder_error *err)
{
    static const char what[] = "the list of topics";
    uint64_t next_arrival;
    TRY(epoch_next_first(store, &next_arrival, err));
    TRY(audit_facts(store, err));
    struct store_row row;
    enum alder_status status = store_first(store, STORE_TOPICS, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(store, STORE_TOPICS, 0, &row, err)) {
        struct topic_state state;
        uint8_t name[NAME_KEY_MAX];
        struct slice id;
        TRY(layout_read_state(&state, row.value, err));
        TRY(require_found(store_get(store, STORE_NAMES, key_of_name(name, state.name.text, &state.owner), &id, err),
                          what, err));
        TRY(require(slice_equal(id, row.key), what, err));
    }
    return end_is_ok(status);
}
