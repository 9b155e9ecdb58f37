#include "topic/history/write/keys/sending.h"

#include "topic/history/tables/devices.h"
#include "topic/history/write/keys/epoch_key.h"
#include "topic/history/write/keys/fresh.h"
#include "topic/rules/privacy.h"

static enum alder_status encrypt_for_inbox(const struct history *h, struct event *event, struct buffer *storage,
                                           struct alder_error *err)
{
    struct peer_id user = peer_list_at(h->current->readers.peers, 0);
    struct device_keys devices;
    TRY(devices_list(devices_of_node(h->view.store), &user, &devices, err));
    return privacy_encrypt_for_inbox(event, storage, &user, devices.keys, devices.count, h->node->random, err);
}

static enum alder_status check_parties(struct history *h, const struct identity *author, struct alder_error *err)
{
    for (size_t i = 0; descriptor_is_derived(h->current) && i < h->current->readers.peers.count; i++) {
        struct peer_id user = peer_list_at(h->current->readers.peers, i);
        TRY(cipher_check_reader(&user, err));
    }
    enum alder_status status = recipients_check(h, recipient_of(author), err);
    if (status != ALDER_END)
        return status;
    return error_set(err, ALDER_REJECTED,
                     "%s gets no keys of \"%s\": it has left or been removed, or this device is revoked",
                     peer_id_format(&author->id).text, h->current->name.text);
}

static enum alder_status choose_key(struct history *h, const struct identity *author,
                                    const struct audience_stamp *stamp, struct alder_error *err)
{
    struct sending *sending = &h->keying.sending;
    struct epoch_facts facts;
    TRY(check_parties(h, author, err));
    TRY(recipients_epoch(h, &facts, err));
    bool goes_on = sending->kind == SENDING_FRESH && key_epoch_equal(&facts.epoch, &sending->epoch) &&
                   stamp->keyring == sending->stamp.keyring;
    sending->kind = SENDING_NONE;
    sending->choices++;
    if (h->keying.in_touch && h->keying.has_fresh)
        TRY(refusal_is_ok(fresh_grant_all(h, err)));
    if (h->keying.in_touch)
        TRY(epoch_key_provide(h, author, &facts.epoch, &sending->key, err));
    else if (!goes_on)
        TRY(fresh_start(h, author, &facts, &sending->key, err));
    sending->kind = h->keying.in_touch ? SENDING_OF_EPOCH : SENDING_FRESH;
    sending->epoch = facts.epoch;
    sending->stamp = *stamp;
    return ALDER_OK;
}

enum alder_status sending_encrypt(struct history *h, const struct identity *author, struct event *event,
                                  struct buffer *storage, struct alder_error *err)
{
    if (!descriptor_is_private(h->current))
        return ALDER_OK;
    if (h->current->kind == NAME_INBOX)
        return encrypt_for_inbox(h, event, storage, err);
    struct sending *sending = &h->keying.sending;
    struct audience_stamp stamp;
    TRY(recipients_stamp(h, &stamp, err));
    if (sending->kind != (h->keying.in_touch ? SENDING_OF_EPOCH : SENDING_FRESH) ||
        !audience_stamp_equal(&stamp, &sending->stamp)) {
        TRY(event_check_content(event, err));
        TRY(giving_finish(h, choose_key(h, author, &stamp, err), err));
    }
    return privacy_encrypt(event, storage, &sending->key, h->node->random, err);
}

bool history_sends_under_fresh_key(const struct history *h)
{
    return h->keying.sending.kind == SENDING_FRESH;
}

uint64_t history_key_choices(const struct history *h)
{
    return h->keying.sending.choices;
}
