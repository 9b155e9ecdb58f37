#include "topic/history/write/keys/newcomers.h"

#include "topic/history/tables/grants.h"
#include "topic/history/write/keys/epoch_key.h"
#include "topic/history/write/keys/handover.h"

/* ALDER_END unless the giver has put the key in boxes. */
static enum alder_status find_boxed_by(const struct history *h, const struct identity *giver,
                                       const struct cipher_key *key, struct alder_error *err)
{
    struct grant_entry entry = {.key = key_id_of(key->id)};
    while (!peer_id_equal(&entry.is.boxed_by, identity_key(giver)))
        TRY(grants_next_of_key(&h->view, &entry, err));
    return ALDER_OK;
}

/* The present key goes with its epoch, so that the newcomers can send under it. */
static enum alder_status hand_over(struct history *h, const struct handover *handover, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct epoch_facts now;
    if (handover->recipients->count == 0)
        return ALDER_OK;
    enum alder_status status = recipients_check(h, recipient_of(handover->giver), err);
    if (status == ALDER_OK)
        status = recipients_epoch(h, &now, err);
    if (status == ALDER_OK)
        status = epoch_key_find(h, &now.epoch, NULL, &key, err);
    if (status == ALDER_OK && handover->which == HANDOVER_BOXED_BEFORE)
        status = find_boxed_by(h, handover->giver, &key, err);
    if (status == ALDER_OK)
        status = epoch_key_spread(h, &(struct gift){handover->giver, &key, 1, now.epoch}, handover->recipients, err);
    TRY(end_is_ok(status));
    return h->current->ephemeral ? ALDER_OK : handover_run(h, handover, err);
}

enum alder_status newcomers_give_all(struct history *h, const struct identity *giver, const recipient_list *newcomers,
                                     struct alder_error *err)
{
    return hand_over(h, &(struct handover){giver, newcomers, .which = HANDOVER_ALL}, err);
}

/* ---- Who is new ---- */

/* The row of those served holds a sorted mark for each. Whoever makes a mark collide only goes without keys. */
enum { MARK_SIZE = 8 };

static void write_mark(uint8_t out[MARK_SIZE], const struct recipient *recipient)
{
    memcpy(out, cid_of((struct slice){(const uint8_t *)recipient, sizeof *recipient}).bytes, MARK_SIZE);
}

static int compare_marks(const void *a, const void *b)
{
    return memcmp(a, b, MARK_SIZE);
}

static bool was_served(struct slice served, const struct recipient *recipient)
{
    uint8_t mark[MARK_SIZE];
    write_mark(mark, recipient);
    return served.len >= MARK_SIZE && bsearch(mark, served.data, served.len / MARK_SIZE, MARK_SIZE, compare_marks);
}

/* Leaves only the new ones in the list, and notes all as served. */
static enum alder_status keep_new(struct history *h, recipient_list *recipients, struct alder_error *err)
{
    struct key key = key_start(writer_number(h), SECTION_SERVED);
    SCOPED(buffer_free) struct buffer marks = {0};
    struct slice served = {0};
    TRY(end_is_ok(section_read(h->view.store, key, &served, err)));
    if (!buffer_extend(&marks, recipients->count * MARK_SIZE))
        return error_no_memory(err);
    size_t count = recipients->count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct recipient *recipient = &recipients->items[i];
        write_mark(marks.data + i * MARK_SIZE, recipient);
        if (!was_served(served, recipient))
            recipients->items[kept++] = *recipient;
    }
    recipients->count = kept;
    qsort(marks.data, count, MARK_SIZE, compare_marks);
    if (!slice_equal(served, buffer_view(&marks)))
        writer_put(h, key, marks.data, marks.len);
    return ALDER_OK;
}

static enum alder_status serve_as(struct history *h, const struct identity *giver, const recipient_list *newcomers,
                                  struct alder_error *err)
{
    SCOPED_ARRAY recipient_list own = {0}, others = {0};
    TRY(recipients_check(h, recipient_of(giver), err));
    for (size_t i = 0; i < newcomers->count; i++) {
        const struct recipient *newcomer = &newcomers->items[i];
        bool is_root = peer_id_equal(&newcomer->key, &newcomer->peer);
        /* Its own root has all that a device has, and under `joined` a new reader is owed nothing from before. */
        if (peer_id_equal(&newcomer->peer, &giver->id)) {
            if (!is_root && !peer_id_equal(&newcomer->key, identity_key(giver)))
                TRY(ARRAY_APPEND(&own, *newcomer, err));
        } else if (!is_root || !(descriptor_hides_history(h->current) || descriptor_is_derived(h->current))) {
            TRY(ARRAY_APPEND(&others, *newcomer, err));
        }
    }
    TRY(refusal_is_ok(newcomers_give_all(h, giver, &own, err)));
    return refusal_is_ok(hand_over(h, &(struct handover){giver, &others, .which = HANDOVER_BOXED_BEFORE}, err));
}

enum alder_status newcomers_serve(struct history *h, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    SCOPED_ARRAY recipient_list newcomers = {0};
    TRY(recipients_list(h, &newcomers, err));
    if (newcomers.count > 0)
        TRY(keep_new(h, &newcomers, err));
    for (size_t i = 0; i < keyring->identities.count && newcomers.count > 0; i++)
        TRY(end_is_ok(serve_as(h, keyring->identities.items[i], &newcomers, err)));
    return ALDER_OK;
}
