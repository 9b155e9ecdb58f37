#include "topic/history/graph/recording.h"

#include "topic/history/graph/key_news.h"
#include "topic/history/graph/revoked.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/history/graph/versions.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/record_sums.h"

/* What a record takes on disk besides its bytes: its CID and its entries in the indexes. */
enum { RECORD_OVERHEAD_BYTES = 256 };

uint64_t recording_cost(size_t encoded_len)
{
    return (uint64_t)encoded_len + RECORD_OVERHEAD_BYTES;
}

/* The parts of the history hear of a new record here, once it can be read, and in the same transaction. */
static enum alder_status tell_parts(struct history *h, const struct held_record *held, struct alder_error *err)
{
    if (held->record.kind == RECORD_REVOCATION || held->record.kind == RECORD_CUT)
        TRY(revoked_note_record(h, &held->record, err));
    switch (held->record.kind) {
    case RECORD_CERTIFICATE:
    case RECORD_REVOCATION:
        return facts_put_device(h->node->overlay, writer_number(h), held, err);
    case RECORD_GRANT:
    case RECORD_WISH:
        key_news_file(h, held);
        return ALDER_OK;
    case RECORD_VOUCH:
        warrant_file_vouch(h, held);
        warrant_ask_judging(h);
        return ALDER_OK;
    default:
        return ALDER_OK;
    }
}

enum alder_status recording_file(struct history *h, const struct held_record *held, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    const struct topic_record *record = &held->record;
    facts_put_record(h->node->overlay, state->number, held);
    writer_put_number(h, key_of_cid(state->number, SECTION_RECORD_IDS, &held->cid), held->serial);
    writer_put(h, records_kind_key(state->number, record->kind, &record->peer, held->serial), NULL, 0);
    TRY(record_sums_add(h->node->overlay, &h->view, held, err));
    state->last_record = held->serial;
    state->record_bytes += recording_cost(record->encoded.len);
    state->revocations += record->kind == RECORD_REVOCATION;
    if (record->kind == RECORD_REVOCATION || record->kind == RECORD_CUT || record->kind == RECORD_LEAVING ||
        record->kind == RECORD_RETURN)
        versions_touch(h);
    return tell_parts(h, held, err);
}
