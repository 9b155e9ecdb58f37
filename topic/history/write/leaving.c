#include "topic/history/write/leaving.h"
#include "topic/history/graph/signers.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/leavings.h"
#include "topic/history/write/records.h"

enum { NONCE_SIZE = 12 };

static bool is_listed(const struct history *h, const struct peer_id *peer)
{
    return h->current && peer_list_has(h->current->readers.peers, peer);
}

static enum alder_status still_reads(const struct history *h, const struct peer_id *peer, bool *reads,
                                     struct alder_error *err)
{
    bool has_left = true;
    if (is_listed(h, peer))
        TRY(leavings_has_left(&h->view, h->current, peer, &has_left, err));
    *reads = !has_left;
    return ALDER_OK;
}

static enum alder_status write_leaving(struct history *h, const struct identity *reader, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    uint8_t nonce[NONCE_SIZE];
    random_fill(h->node->random, nonce, sizeof nonce);
    dag_write_map(&fields, 1);
    dag_write_text(&fields, slice_from_text("nonce"));
    dag_write_bytes(&fields, (struct slice){nonce, sizeof nonce});
    TRY(buffer_status(&fields, err));
    return records_write(h, RECORD_LEAVING, buffer_view(&fields), reader, NULL, err);
}

static void set_departing(struct history *h, bool departing)
{
    h->changed |= h->view.state.departing != departing;
    h->view.state.departing = departing;
}

static enum alder_status leave(struct history *h, const struct identity *reader, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    bool reads;
    TRY(still_reads(h, &reader->id, &reads, err));
    if (reads)
        TRY(write_leaving(h, reader, err));
    reads = false;
    for (size_t i = 0; i < keyring->identities.count && !reads; i++)
        TRY(still_reads(h, &keyring->identities.items[i]->id, &reads, err));
    set_departing(h, !reads);
    return ALDER_OK;
}

enum alder_status history_write_leaving(struct history *h, const struct identity *reader, struct alder_error *err)
{
    TRY(signers_check_own(h->node, reader, err));
    TRY(transaction_begin(h, err));
    return transaction_finish(h, leave(h, reader, err), err);
}

enum alder_status history_resume_leaving(struct history *h, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        const struct identity *own = keyring->identities.items[i];
        bool reads;
        TRY(still_reads(h, &own->id, &reads, err));
        if (is_listed(h, &own->id) && !reads) {
            TRY(transaction_begin(h, err));
            return transaction_finish(h, leave(h, own, err), err);
        }
    }
    return ALDER_OK;
}

static enum alder_status write_return(struct history *h, const struct identity *reader, const struct cid *leaving,
                                      struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer fields = {0};
    dag_write_map(&fields, 1);
    dag_write_text(&fields, slice_from_text("leaving"));
    dag_write_link(&fields, leaving);
    TRY(buffer_status(&fields, err));
    return records_write(h, RECORD_RETURN, buffer_view(&fields), reader, NULL, err);
}

static enum alder_status come_back(struct history *h, const struct peer_id *reader, struct alder_error *err)
{
    SCOPED_ARRAY leaving_list leavings = {0};
    if (h->current)
        TRY(leavings_list(&h->view, h->current, reader, &leavings, err));
    for (size_t i = 0; i < leavings.count; i++) {
        const struct identity *own = keyring_find(h->node->keyring, &leavings.items[i].peer);
        if (own && is_listed(h, &own->id))
            TRY(write_return(h, own, &leavings.items[i].cid, err));
    }
    set_departing(h, false);
    return ALDER_OK;
}

enum alder_status history_write_returns(struct history *h, const struct peer_id *reader, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, come_back(h, reader, err), err);
}
