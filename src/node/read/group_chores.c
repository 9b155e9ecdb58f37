#include "node/read/group_chores.h"

#include <sodium.h>

#include "topic/history/tables/tallies.h"

enum alder_status chore_make(struct chore_maker *maker, struct chore *out, struct merge *merge, struct alder_error *err)
{
    const struct replay_item *item = &merge->sources.items[0]->item;
    if (event_is_request(&item->event) && !cid_equal(&maker->rules, &item->descriptor.cid)) {
        SCOPED_DESCRIPTOR struct descriptor *rules = NULL;
        TRY(history_load_descriptor(&rules, &merge->lease.store, &item->descriptor, err));
        *maker = (struct chore_maker){rules->cid, rules->linking};
    }
    struct event sealed; /* The item's own is decrypted, and names no key any more. */
    TRY(event_decode(&sealed, item->encoded, err));
    TRY(chore_of(out, item->encoded, &item->event, sealed.key_id, item->position.seal.clock, maker->linking, err));
    out->step = CHORE_OFFER;
    return ALDER_OK;
}

enum alder_status chore_is_finished(struct chore_maker *maker, bool *out, struct merge *merge, const char *group,
                                    struct alder_error *err)
{
    struct source *source = merge->sources.items[0];
    struct chore chore;
    struct history_view view;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    TRY(chore_make(maker, &chore, merge, err));
    TRY(history_view_open(&view, &merge->lease.store, &source->id, err));
    struct key_holder holder = {source->access.keys, &view, &merge->presenter.keyring};
    enum alder_status status = sodium_is_zero(chore.key.bytes, KEY_ID_SIZE)
                                   ? ALDER_OK
                                   : topic_keys_find(&holder, &chore.key, &source->item.descriptor, &key, err);
    struct event_mark mark = mark_make(&key, &chore.id, slice_from_text(group));
    if (status == ALDER_OK)
        status = tallies_find_mark(&view, &mark, err);
    *out = status == ALDER_OK;
    return end_is_ok(status);
}
