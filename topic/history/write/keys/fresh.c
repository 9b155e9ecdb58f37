#include "topic/history/write/keys/fresh.h"

#include "topic/history/graph/audience.h"
#include "topic/history/tables/fresh_keys.h"
#include "topic/history/tables/grants.h"
#include "topic/history/write/keys/epoch_key.h"

/* Each run of a node starts a key, since a folder from a backup can hold one that has since been granted. With this
 * many waiting it goes on with one of them, so that grants do not grow with every offline command. */
enum { WAITING_KEYS_MAX = 64 };

/* ---- Starting ---- */

/* To the root and to each device, since the folder may get the root, or give it up, before it grants the key. */
static enum alder_status wrap_for_peer(struct history *h, const struct peer_id *peer, const struct cipher_key *key,
                                       struct buffer *out, struct alder_error *err)
{
    SCOPED_ARRAY recipient_list recipients = {0};
    TRY(recipients_add_peer(h, peer, &recipients, err));
    for (size_t i = 0; i < recipients.count; i++) {
        struct fresh_wrap wrap = {.reader = *peer};
        /* Only a certificate for what is no key fails, and no folder can be that device. */
        if (cipher_key_wrap(wrap.wrapped, key, &recipients.items[i].key, h->node->random, NULL) == ALDER_OK)
            buffer_append(out, &wrap, sizeof wrap);
    }
    return ALDER_OK;
}

static enum alder_status write_wraps(struct history *h, const struct identity *author, const struct audience *audience,
                                     const struct cipher_key *key, struct buffer *out, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    for (size_t i = 0; i < keyring->identities.count; i++) {
        const struct peer_id *reader = &keyring->identities.items[i]->id;
        if (peer_id_equal(reader, &author->id) || peer_set_has(&audience->readers, reader))
            TRY(wrap_for_peer(h, reader, key, out, err));
    }
    return buffer_status(out, err);
}

/* Finds a key that is like the new one, if many are waiting. Otherwise ALDER_END. */
static enum alder_status find_to_reuse(struct history *h, const struct fresh_key *like, struct cipher_key *out,
                                       struct alder_error *err)
{
    struct fresh_key row = {0};
    for (size_t waiting = 1;; waiting++) {
        TRY(fresh_keys_next(&h->view, &row, err));
        if (waiting < WAITING_KEYS_MAX || !key_epoch_equal(&row.epoch, &like->epoch) ||
            row.wraps.len != like->wraps.len)
            continue;
        enum alder_status granted = grants_find_any(&h->view, &row.id, err);
        TRY(end_is_ok(granted));
        if (granted == ALDER_END)
            return fresh_keys_unwrap(&h->view, &row.id, h->node->keyring, out, err);
    }
}

/* An ephemeral event under a fresh key never leaves the node, so the key is needed only for the moment. */
static enum alder_status forget_all(struct history *h, struct alder_error *err)
{
    for (struct fresh_key row = {0};; fresh_keys_delete(h->node->overlay, writer_number(h), &row.id))
        TRY(fresh_keys_next(&h->view, &row, err));
}

enum alder_status fresh_start(struct history *h, const struct identity *author, const struct epoch_facts *facts,
                              struct cipher_key *out, struct alder_error *err)
{
    const struct audience *audience;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    SCOPED(buffer_free) struct buffer wraps = {0};
    TRY(history_audience(h, &audience, err));
    cipher_key_generate(&key, h->node->random);
    TRY(write_wraps(h, author, audience, &key, &wraps, err));
    struct fresh_key row = {
        .id = key_id_of(key.id),
        .wraps = buffer_view(&wraps),
        .epoch = facts->epoch,
        .revocations = facts->revocations,
        .descriptor = h->current->cid,
        .out = {(const uint8_t *)audience->out.peers.items, audience->out.peers.count * PEER_ID_SIZE},
    };
    h->keying.has_fresh = !h->current->ephemeral;
    enum alder_status status = h->current->ephemeral ? forget_all(h, err) : find_to_reuse(h, &row, out, err);
    if (status != ALDER_END)
        return status;
    *out = key;
    fresh_keys_put(h->node->overlay, writer_number(h), &row);
    h->changed = true;
    return ALDER_OK;
}

/* ---- Granting ---- */

/* The fresh keys of one epoch. */
struct waiting {
    const struct identity *signer;
    struct key_set keys;
    struct epoch_facts made_in;
    struct cid descriptor;
    struct peer_set out;
};

static void waiting_free(struct waiting *waiting)
{
    key_set_free(&waiting->keys);
    peer_set_free(&waiting->out);
}

/* Prefers an identity that is still a recipient. */
static enum alder_status choose_signer(struct history *h, const struct peer_set *holders, const struct identity **out,
                                       struct alder_error *err)
{
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < holders->peers.count && status == ALDER_END; i++) {
        const struct identity *holder = keyring_find(h->node->keyring, &holders->peers.items[i]);
        if (holder)
            status = recipients_check(h, recipient_of(*out = holder), err);
    }
    return holders->failed ? error_no_memory(err) : end_is_ok(status);
}

/* Takes the keys that open here, from the first such on, as far as they were made in the same epoch. */
static enum alder_status gather(struct history *h, struct waiting *out, struct alder_error *err)
{
    struct key_holder holder = writer_key_holder(h);
    SCOPED(peer_set_free) struct peer_set holders = {0};
    enum alder_status status;
    for (struct fresh_key row = {0}; (status = fresh_keys_next(&h->view, &row, err)) == ALDER_OK;) {
        SCOPED_CIPHER_KEY struct cipher_key key = {0};
        if (out->keys.count == 0) {
            waiting_free(out);
            *out = (struct waiting){.made_in = {row.epoch, row.revocations}, row.descriptor};
            peer_set_add(&out->out, (const struct peer_id *)row.out.data, row.out.len / PEER_ID_SIZE);
            holders.peers.count = 0;
            for (size_t i = 0; i < fresh_key_wrap_count(&row); i++)
                peer_set_add(&holders, &fresh_key_wrap_at(&row, i)->reader, 1);
        } else if (!key_epoch_equal(&row.epoch, &out->made_in.epoch)) {
            continue;
        }
        status = topic_keys_find(&holder, &row.id, NULL, &key, err);
        TRY(status == ALDER_OK ? key_set_add(&out->keys, &key, err) : end_is_ok(status));
    }
    TRY(end_is_ok(status));
    TRY(choose_signer(h, &holders, &out->signer, err));
    return out->keys.count > 0 && out->signer ? ALDER_OK : ALDER_END;
}

/* Takes out those whom the version removed. Where its parent is not held, that may be anyone whom it does not list. */
static enum alder_status subtract_removed(const struct history *h, const struct descriptor *version,
                                          struct peer_set *readers, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *parent = NULL;
    SCOPED(peer_set_free) struct peer_set peers = {0};
    struct descriptor_ref ref = {.cid = version->parent};
    TRY(end_is_ok(damage_is_end(history_load_descriptor(&parent, h->view.store, &ref, err))));
    if (parent) {
        peer_set_add_except(&peers, parent->readers.peers, version->readers.peers);
        peer_set_subtract(readers, &peers);
    } else if (descriptor_is_private(version)) {
        peer_set_add_list(&peers, version->readers.peers);
        peer_set_intersect(readers, &peers);
    }
    return ALDER_OK;
}

/* Those who were in the audience when the keys were made, and have been ever since. Sets *are_all if nobody is lost. */
static enum alder_status find_unbroken(struct history *h, const struct waiting *waiting, struct peer_set *out,
                                       bool *are_all, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *then = NULL;
    struct descriptor_ref ref = {.cid = waiting->descriptor};
    TRY(history_load_descriptor(&then, h->view.store, &ref, err));
    peer_set_add_list(out, then->readers.peers);
    peer_set_subtract(out, &waiting->out);
    size_t count = out->peers.count;
    enum alder_status status;
    for (ref = (struct descriptor_ref){.rank = then->rank};
         (status = history_next_version(&h->view, &ref, err)) == ALDER_OK;) {
        SCOPED_DESCRIPTOR struct descriptor *version = NULL;
        TRY(history_load_descriptor(&version, h->view.store, &ref, err));
        TRY(subtract_removed(h, version, out, err));
    }
    TRY(end_is_ok(status));
    const struct audience *audience;
    TRY(history_audience(h, &audience, err));
    peer_set_intersect(out, &audience->readers);
    *are_all = out->peers.count == count;
    return out->failed ? error_no_memory(err) : ALDER_OK;
}

static enum alder_status give_to_peers(struct history *h, const struct gift *gift, const struct peer_set *peers,
                                       struct alder_error *err)
{
    SCOPED_ARRAY recipient_list recipients = {0};
    for (size_t i = 0; i < peers->peers.count; i++)
        TRY(recipients_add_peer(h, &peers->peers.items[i], &recipients, err));
    TRY(ARRAY_APPEND(&recipients, recipient_of(gift->signer), err));
    return giving_in_boxes(h, gift, &recipients, err);
}

/* Under `joined`, after a change of epoch. */
static enum alder_status give_to_unbroken(struct history *h, const struct waiting *waiting, const struct gift *gift,
                                          const struct epoch_facts *now, struct alder_error *err)
{
    SCOPED(peer_set_free) struct peer_set readers = {0};
    SCOPED_CIPHER_KEY struct cipher_key old = {0};
    bool are_all;
    TRY(find_unbroken(h, waiting, &readers, &are_all, err));
    /* A newcomer brings its own revocations into the count, which only costs the boxes. */
    bool may_go_under = are_all && now->revocations == waiting->made_in.revocations;
    enum alder_status status =
        may_go_under ? epoch_key_find(h, &waiting->made_in.epoch, &readers, &old, err) : ALDER_END;
    if (status != ALDER_OK)
        return status == ALDER_END ? give_to_peers(h, gift, &readers, err) : status;
    SCOPED_ARRAY recipient_list recipients = {0};
    for (size_t i = 0; i < readers.peers.count; i++)
        TRY(recipients_add_peer(h, &readers.peers.items[i], &recipients, err));
    TRY(epoch_key_spread(h, &(struct gift){gift->signer, &old, 1, waiting->made_in.epoch}, &recipients, err));
    return giving_under(h, gift, &old, err);
}

static enum alder_status give(struct history *h, const struct waiting *waiting, const struct epoch_facts *now,
                              struct alder_error *err)
{
    struct gift gift = {waiting->signer, waiting->keys.items, .key_count = waiting->keys.count};
    if (descriptor_hides_history(h->current) && !key_epoch_equal(&waiting->made_in.epoch, &now->epoch))
        return give_to_unbroken(h, waiting, &gift, now, err);
    enum alder_status status = recipients_check(h, recipient_of(gift.signer), err);
    if (status == ALDER_END) { /* It has left since, and can have no key of the epoch. */
        const struct audience *audience;
        TRY(history_audience(h, &audience, err));
        return give_to_peers(h, &gift, &audience->readers, err);
    }
    TRY(status);
    SCOPED_CIPHER_KEY struct cipher_key present = {0};
    TRY(epoch_key_provide(h, gift.signer, &now->epoch, &present, err));
    return giving_under(h, &gift, &present, err);
}

enum alder_status fresh_grant_all(struct history *h, struct alder_error *err)
{
    struct epoch_facts now;
    TRY(recipients_epoch(h, &now, err));
    for (;;) {
        SCOPED(waiting_free) struct waiting waiting = {0};
        enum alder_status status = gather(h, &waiting, err);
        if (status == ALDER_END)
            break;
        TRY(status);
        TRY(give(h, &waiting, &now, err));
        for (size_t i = 0; i < waiting.keys.count; i++) {
            struct key_id id = key_id_of(waiting.keys.items[i].id);
            fresh_keys_delete(h->node->overlay, writer_number(h), &id);
        }
        TRY(overlay_status(h->node->overlay, err));
    }
    h->keying.has_fresh = false;
    return ALDER_OK;
}
