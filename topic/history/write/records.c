#include "topic/history/write/records.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/graph/writer.h"
#include "topic/history/write/record_quota.h"

static enum alder_status remember(struct history *h, const struct topic_record *record, enum acquaintance peer,
                                  struct alder_error *err)
{
    if (peer == PEER_STRANGER || !facts_have_room(h, peer == PEER_LISTED))
        return ALDER_OK;
    return topic_record_is_fact(record) ? facts_remember(h->node, record, err)
                                        : facts_remember_certificate(h->node, &record->peer, &record->certificate, err);
}

/* A keeper holds a record as it does a seal: until the readers have confirmed that far, or the lease ends. */
static void pin(struct history *h)
{
    h->view.state.record_arrival = ++h->node->last_arrival;
    writer_put_setting(h->node->overlay, SETTING_LAST_ARRIVAL, h->node->last_arrival);
}

static enum alder_status add_under(struct history *h, const struct descriptor *rules, const struct topic_record *record,
                                   enum record_origin origin, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct held_record held = {state->last_record + 1, cid_of(record->encoded), *record};
    enum alder_status status = records_serial_of(&h->view, &held.cid, &(uint64_t){0}, err);
    if (status != ALDER_END)
        return status;
    if (!topic_record_is_fact(record) && !cid_equal(&record->topic, &state->id))
        return error_set(err, ALDER_REJECTED, "the record is of another topic");
    enum acquaintance peer;
    TRY(record_quota_charge(h, rules, record, &peer, err));
    TRY(remember(h, record, peer, err));
    if (origin == RECORD_MADE_HERE)
        state->own_record = held.serial;
    if (topic_state_is_for_others(state))
        pin(h);
    return recording_file(h, &held, err);
}

enum alder_status records_add(struct history *h, const struct topic_record *record, enum record_origin origin,
                              struct alder_error *err)
{
    return add_under(h, h->current, record, origin, err);
}

enum alder_status records_write(struct history *h, enum topic_record_kind kind, struct slice fields,
                                const struct identity *signer, struct cid *cid, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    TRY(topic_record_encode(&encoded, kind, &h->view.state.id, fields, signer, err));
    TRY(topic_record_decode(&record, buffer_view(&encoded), err));
    if (cid)
        *cid = cid_of(record.encoded);
    return records_add(h, &record, RECORD_MADE_HERE, err);
}

enum alder_status history_write_record(struct history *h, enum topic_record_kind kind, struct slice fields,
                                       const struct identity *signer, struct cid *cid, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, records_write(h, kind, fields, signer, cid, err), err);
}

enum alder_status history_add_record(struct history *h, const struct topic_record *record, enum record_origin origin,
                                     struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, records_add(h, record, origin, err), err);
}

enum alder_status history_take_record(struct history *h, const struct descriptor *rules,
                                      const struct topic_record *record, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, add_under(h, rules ? rules : h->current, record, RECORD_OF_OTHERS, err), err);
}

enum alder_status history_mark_record_shared(struct history *h, uint64_t serial, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    h->view.state.shared_record = serial;
    h->changed = true;
    return transaction_finish(h, ALDER_OK, err);
}
