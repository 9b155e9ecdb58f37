#include "topic/history/graph/key_news.h"

#include "topic/history/tables/grants.h"

/* A later wish of a device takes the place of one that is yet to be answered. */
enum { WISHES_OF_A_DEVICE = 4 };

static void file_grant(struct history *h, const struct held_record *held)
{
    struct keying *keying = &h->keying;
    struct grant grant;
    if (!grant_decode(&grant, &held->record))
        return;
    grants_index(h->node->overlay, writer_number(h), held->serial, &grant);
    keying->locks_due = true;
    keying->has_new_locks |= keying->has_locks;
    /* A fresh key is no longer this node's alone, and another may no longer be fit. */
    for (size_t i = 0; i < grant_key_count(&grant); i++)
        if (memcmp(grant_key_at(&grant, i).bytes, keying->sending.key.id, KEY_ID_SIZE) == 0)
            keying->sending.kind = SENDING_NONE;
}

static void file_wish(struct history *h, const struct held_record *held)
{
    if (topic_state_is_for_others(&h->view.state))
        return;
    struct key key = key_start(writer_number(h), SECTION_WISHES);
    key_add_bytes(&key, topic_record_key(&held->record), PEER_ID_SIZE);
    key_add_bytes(&key, &(uint8_t){held->cid.bytes[0] % WISHES_OF_A_DEVICE}, 1);
    writer_put_number(h, key, held->serial);
    h->keying.has_new_wishes |= !h->keying.has_wishes;
    h->keying.has_wishes = true;
}

void key_news_file(struct history *h, const struct held_record *held)
{
    (held->record.kind == RECORD_GRANT ? file_grant : file_wish)(h, held);
}

void key_news_close(struct history *h)
{
    topic_keys_free(&h->keying.opened);
    cipher_key_wipe(&h->keying.sending.key);
    h->keying = (struct keying){.in_touch = h->keying.in_touch};
}

static enum alder_status has_rows(const struct history *h, enum section section, bool *out, struct alder_error *err)
{
    struct key key = key_start(writer_number(h), section);
    enum alder_status status = store_first(h->view.store, key.table, key_view(&key), &(struct store_row){0}, err);
    *out = status == ALDER_OK;
    return end_is_ok(status);
}

enum alder_status key_news_reload(struct history *h, struct alder_error *err)
{
    key_news_close(h);
    h->keying.wish_due_ms = MOMENT_NEVER;
    if (!h->current || !descriptor_is_private(h->current))
        return ALDER_OK;
    h->keying.locks_due = true;
    if (!h->current->ephemeral)
        TRY(has_rows(h, SECTION_FRESH_KEYS, &h->keying.has_fresh, err));
    TRY(has_rows(h, SECTION_WISHES, &h->keying.has_wishes, err));
    TRY(has_rows(h, SECTION_LOCKS, &h->keying.has_locks, err));
    h->keying.wish_due_ms = h->keying.has_locks ? 0 : MOMENT_NEVER;
    return ALDER_OK;
}
