#include "topic/history/write/keys/epoch_key.h"

#include "topic/history/tables/grants.h"

/* Each grant of a key costs every sender a hash for each recipient, so a key that has had this many is replaced. */
enum { EPOCH_GRANTS_MAX = 64 };

/* ALDER_END if the key has been in another epoch, where it can have reached someone who is now out. */
static enum alder_status check_past(const struct history *h, const struct key_id *id, const struct key_epoch *epoch,
                                    struct alder_error *err)
{
    enum alder_status status;
    size_t grants = 0;
    for (struct grant_entry entry = {.key = *id}; (status = grants_next_of_key(&h->view, &entry, err)) == ALDER_OK;)
        if (!key_epoch_is_none(&entry.is.epoch) &&
            (!key_epoch_equal(&entry.is.epoch, epoch) || ++grants > EPOCH_GRANTS_MAX))
            return ALDER_END;
    return end_is_ok(status);
}

/* ALDER_END unless the grant opens here, and is a recipient's. */
static enum alder_status open_vouched(struct history *h, const struct grant_entry *entry,
                                      const struct peer_set *vouchers, struct cipher_key *out, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    SCOPED(key_set_free) struct key_set opened = {0};
    struct grant grant;
    TRY(grants_read(&h->view, entry->serial, &grant, err));
    for (size_t i = 0; i < keyring->identities.count && opened.count == 0; i++)
        TRY(end_is_ok(grant_open_box(&opened, &grant, keyring->identities.items[i], err)));
    if (opened.count == 0 || (vouchers && !peer_set_has(vouchers, &grant.peer)))
        return ALDER_END;
    TRY(recipients_check(h, (struct recipient){grant.peer, grant.signer}, err));
    *out = opened.items[0];
    return ALDER_OK;
}

enum alder_status epoch_key_find(struct history *h, const struct key_epoch *epoch, const struct peer_set *vouchers,
                                 struct cipher_key *out, struct alder_error *err)
{
    SCOPED(map_free) struct map unfit;
    map_init(&unfit, sizeof(struct key_id), 0, h->node->random);
    enum alder_status status = ALDER_END;
    for (struct grant_entry entry = {0}; status == ALDER_END;) {
        TRY(grants_next_of_epoch(&h->view, epoch, &entry, err));
        if (map_get(&unfit, &entry.key))
            continue;
        if ((status = check_past(h, &entry.key, epoch, err)) == ALDER_OK)
            status = open_vouched(h, &entry, vouchers, out, err);
        else if (status == ALDER_END && !map_put(&unfit, &entry.key))
            return error_no_memory(err);
    }
    return status;
}

static void leave_out_boxed(recipient_list *recipients, const struct grant *grant)
{
    size_t kept = 0;
    for (size_t i = 0; i < recipients->count; i++)
        if (!grant_has_box(grant, &recipients->items[i].key))
            recipients->items[kept++] = recipients->items[i];
    recipients->count = kept;
}

enum alder_status epoch_key_spread(struct history *h, const struct gift *gift, const recipient_list *recipients,
                                   struct alder_error *err)
{
    SCOPED_ARRAY recipient_list lacking = {0};
    for (size_t i = 0; i < recipients->count; i++)
        TRY(ARRAY_APPEND(&lacking, recipients->items[i], err));
    enum alder_status status = ALDER_OK;
    struct grant_entry entry = {.key = key_id_of(gift->keys->id)};
    while (lacking.count > 0 && (status = grants_next_of_key(&h->view, &entry, err)) == ALDER_OK) {
        struct grant grant;
        if (!key_epoch_equal(&entry.is.epoch, &gift->epoch))
            continue;
        TRY(grants_read(&h->view, entry.serial, &grant, err));
        leave_out_boxed(&lacking, &grant);
    }
    TRY(end_is_ok(status));
    return giving_in_boxes(h, gift, &lacking, err);
}

enum alder_status epoch_key_provide(struct history *h, const struct identity *signer, const struct key_epoch *epoch,
                                    struct cipher_key *out, struct alder_error *err)
{
    SCOPED_ARRAY recipient_list recipients = {0};
    TRY(recipients_list(h, &recipients, err));
    enum alder_status status = epoch_key_find(h, epoch, NULL, out, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END)
        cipher_key_generate(out, h->node->random);
    return epoch_key_spread(h, &(struct gift){signer, out, 1, *epoch}, &recipients, err);
}
