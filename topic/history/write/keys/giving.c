#include "topic/history/write/keys/giving.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/write/records.h"

static enum alder_status write_grants(struct history *h, const struct gift *gift, struct grant_draft draft,
                                      struct alder_error *err)
{
    draft.topic = h->view.state.id;
    draft.signer = gift->signer;
    draft.epoch = gift->epoch;
    draft.rules.cid = h->current->cid;
    bytes_put_uint(draft.rules.rank, sizeof draft.rules.rank, h->current->rank);
    for (size_t done = 0; done < gift->key_count; done += draft.key_count) {
        SCOPED(buffer_free) struct buffer fields = {0};
        draft.keys = gift->keys + done;
        draft.key_count = min_size(gift->key_count - done, GRANT_KEYS_MAX);
        TRY(grant_write(&fields, &draft, h->node->random, err));
        TRY(records_write(h, RECORD_GRANT, buffer_view(&fields), gift->signer, NULL, err));
    }
    return ALDER_OK;
}

enum alder_status giving_in_boxes(struct history *h, const struct gift *gift, const recipient_list *recipients,
                                  struct alder_error *err)
{
    for (size_t done = 0; done < recipients->count;) {
        SCOPED_ARRAY ARRAY_OF(struct peer_id) keys = {0};
        while (done < recipients->count && keys.count < GRANT_RECIPIENTS_MAX)
            TRY(ARRAY_APPEND(&keys, recipients->items[done++].key, err));
        TRY(write_grants(h, gift, (struct grant_draft){.recipients = keys.items, .recipient_count = keys.count}, err));
    }
    return ALDER_OK;
}

enum alder_status giving_under(struct history *h, const struct gift *gift, const struct cipher_key *under,
                               struct alder_error *err)
{
    return write_grants(h, gift, (struct grant_draft){.under = under}, err);
}

enum alder_status giving_finish(struct history *h, enum alder_status status, struct alder_error *err)
{
    TRY(transaction_finish(h, refusal_is_ok(status), err));
    return status;
}
