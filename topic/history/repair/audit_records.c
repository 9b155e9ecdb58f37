#include "topic/history/repair/audit_records.h"

#include "topic/history/graph/recording.h"
#include "topic/history/tables/record_sums.h"
#include "topic/history/tables/tallies.h"

enum { STEP_RECORDS = 256, STEP_BYTES = 4 << 20 };

static enum alder_status require(bool holds, struct alder_error *err)
{
    return holds ? ALDER_OK : error_set(err, ALDER_CORRUPT, "the list of signed records is damaged");
}

static enum alder_status require_number(const struct history_view *view, struct key key, uint64_t expected,
                                        struct alder_error *err)
{
    uint64_t found;
    TRY(end_is_ok(section_get_number(view->store, key, &found, err)));
    return require(found == expected, err);
}

/* A root can sign one fact twice, and the devices' row then names the earlier record. */
static enum alder_status audit_fact(struct device_source source, const struct held_record *fact,
                                    struct alder_error *err)
{
    uint64_t serial;
    TRY(facts_find(source, &fact->record, &serial, err));
    return require(serial != 0 && serial <= fact->serial, err);
}

static enum alder_status audit_entries(const struct history_view *view, const struct held_record *held,
                                       struct alder_error *err)
{
    const struct topic_record *record = &held->record;
    uint64_t number = view->state.number;
    struct seal_key place = record_place(record->kind, &held->cid);
    TRY(require_number(view, key_of_cid(number, SECTION_RECORD_IDS, &held->cid), held->serial, err));
    TRY(require_number(view, key_of_seal(number, SECTION_RECORD_PLACES, &place), held->serial, err));
    enum alder_status status =
        section_get(view->store, records_kind_key(number, record->kind, &record->peer, held->serial), NULL, err);
    TRY(status == ALDER_END ? require(false, err) : status);
    return topic_record_is_fact(record) ? audit_fact(devices_of_topic(view), held, err)
                                        : require(cid_equal(&record->topic, &view->state.id), err);
}

static enum alder_status audit_branch(const struct history_view *view, uint64_t branch, const struct seal_sum *whole,
                                      struct alder_error *err)
{
    struct seal_sum total = {0};
    for (uint64_t child = branch * BRANCH_FANOUT; child < (branch + 1) * BRANCH_FANOUT; child++) {
        struct seal_sum sum;
        struct sum_tree tree = record_sums_of(view);
        TRY(sum_tree_get(&tree, child, &sum, err));
        if (sum.count > 0 && branch_depth(child) <= tree.cached_depth)
            TRY(audit_branch(view, child, &sum, err));
        seal_sum_add(&total, &sum);
    }
    return require(memcmp(&total, whole, sizeof total) == 0, err);
}

static enum alder_status check_totals(struct record_audit *audit, const struct history_view *view,
                                      struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    audit->is_done = true;
    struct tally_account account = {0};
    enum alder_status status;
    while ((status = tallies_next_account(view, &account, err)) == ALDER_OK)
        audit->bytes += account.bytes;
    TRY(end_is_ok(status));
    TRY(require(memcmp(&audit->sum, &state->records, sizeof audit->sum) == 0 && audit->bytes == state->record_bytes &&
                    audit->revocations == state->revocations && state->own_record <= state->last_record,
                err));
    return audit->sum.count > 0 ? audit_branch(view, BRANCH_ROOT, &audit->sum, err) : ALDER_OK;
}

enum alder_status audit_records_step(struct record_audit *audit, const struct history_view *view,
                                     bool checks_signatures, const struct verifier *verifier, struct alder_error *err)
{
    SCOPED(signature_batch_free) struct signature_batch signatures = {0};
    enum alder_status status = ALDER_OK;
    uint64_t bytes_before = audit->bytes;
    for (size_t count = 0; count < STEP_RECORDS && audit->bytes - bytes_before < STEP_BYTES; count++) {
        struct held_record held;
        if ((status = records_next(view, audit->position, &held, err)) != ALDER_OK)
            break;
        if (checks_signatures)
            topic_record_add_check(&signatures, &held.record);
        struct seal_sum one = seal_sum_of(&held.cid);
        seal_sum_add(&audit->sum, &one);
        audit->bytes += recording_cost(held.record.encoded.len);
        audit->revocations += held.record.kind == RECORD_REVOCATION;
        audit->position = held.serial;
        TRY(audit_entries(view, &held, err));
    }
    TRY(end_is_ok(status));
    TRY(signature_batch_run(&signatures, verifier, err));
    for (size_t i = 0; i < signatures.checks.count; i++)
        if (!signatures.checks.items[i].holds)
            return error_set(err, ALDER_CORRUPT, "the signature of a stored record does not hold");
    return status == ALDER_END ? check_totals(audit, view, err) : ALDER_OK;
}

enum alder_status audit_facts(struct store *store, struct alder_error *err)
{
    uint64_t last;
    TRY(setting_read(store, SETTING_LAST_FACT, &last, err));
    struct held_record fact;
    for (uint64_t serial = 1; serial <= last; serial++) {
        TRY(devices_read_fact(devices_of_node(store), serial, &fact, err));
        TRY(audit_fact(devices_of_node(store), &fact, err));
    }
    enum alder_status status = records_seek(store, 0, last, &fact, err);
    return status == ALDER_OK ? require(false, err) : end_is_ok(status);
}
