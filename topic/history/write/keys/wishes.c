#include "topic/history/write/keys/wishes.h"

#include "event/schema.h"
#include "topic/history/graph/locks.h"
#include "topic/history/tables/grants.h"
#include "topic/history/write/keys/handover.h"
#include "topic/history/write/records.h"

enum {
    WISH_KEYS_MAX = 256,
    ANSWERS_PER_STEP = 8,
    /* The pause before a wish for further keys doubles with each wish, to about an hour. */
    PAUSE_MS = 1000,
    PAUSE_DOUBLINGS_MAX = 12,
    CALM_MS = 24 * 60 * 60 * 1000, /* After this it starts again. */
    /* A wish that nobody grants is repeated after 1, 4, 16 ... minutes, and last after 11 days. */
    REPEAT_MS = 60000,
    REPEATS_MAX = 8,
};

struct wish {
    struct dag_list keys;
    uint8_t nonce[EVENT_NONCE_SIZE];
    bool spoilt; /* The signer has a box for one of them, which does not open. */
};

static const struct schema_field wish_fields[] = {
    FIELD(struct wish, keys, "keys", FIELD_LIST),
    FIELD(struct wish, nonce, "nonce", FIELD_FIXED),
    FIELD_OPTIONAL(struct wish, spoilt, "spoilt", FIELD_BOOL),
};
static const struct schema wish_schema = SCHEMA(wish_fields);

/* ---- Wishing ---- */

/* The row that paces this node's wishes across restarts. */
struct wished {
    struct locks_seen seen;
    uint64_t last_ms;
    uint64_t count;
    uint64_t repeats_left;
};

static const struct schema_field wished_fields[] = {
    FIELD(struct wished, last_ms, "last", FIELD_UINT),
    FIELD(struct wished, count, "count", FIELD_UINT),
    FIELD(struct wished, seen.record, "record", FIELD_UINT),
    FIELD(struct wished, seen.arrival, "arrival", FIELD_UINT),
    FIELD(struct wished, repeats_left, "repeats", FIELD_UINT),
};
static const struct schema wished_schema = SCHEMA(wished_fields);

struct claim {
    bool is_granted; /* To anyone. */
    bool names_root; /* A grant has a box for the wisher's root. */
    bool names_wisher;
};

static enum alder_status add_boxes(const struct history *h, const struct identity *wisher,
                                   const struct grant_entry *entry, struct claim *claim, struct alder_error *err)
{
    struct grant grant;
    TRY(grants_read(&h->view, entry->serial, &grant, err));
    claim->names_root |= grant_has_box(&grant, &wisher->id);
    claim->names_wisher |= grant_has_box(&grant, identity_key(wisher));
    return ALDER_OK;
}

/* `known` has the claims to the keys that others lie under, since any number of grants can lead to one. */
static enum alder_status add_boxes_of_key(const struct history *h, const struct identity *wisher,
                                          const struct key_id *id, struct map *known, struct claim *claim,
                                          struct alder_error *err)
{
    struct claim *found = map_get(known, id);
    if (!found) {
        if (!(found = map_put(known, id)))
            return error_no_memory(err);
        enum alder_status status;
        for (struct grant_entry entry = {.key = *id}; (status = grants_next_of_key(&h->view, &entry, err)) == ALDER_OK;)
            TRY(add_boxes(h, wisher, &entry, found, err));
        TRY(end_is_ok(status));
    }
    claim->names_root |= found->names_root;
    claim->names_wisher |= found->names_wisher;
    return ALDER_OK;
}

static enum alder_status find_claim(const struct history *h, const struct identity *wisher, const struct key_id *id,
                                    struct map *known, struct claim *claim, struct alder_error *err)
{
    for (struct grant_entry entry = {.key = *id};;) {
        TRY(grants_next_of_key(&h->view, &entry, err));
        claim->is_granted = true;
        TRY(add_boxes(h, wisher, &entry, claim, err));
        if (entry.is.has_under)
            TRY(add_boxes_of_key(h, wisher, &entry.is.under, known, claim, err));
    }
}

/* A key that no grant names is usually a fresh one, which nobody but its sender has. */
static bool is_worth_wishing(const struct history *h, const struct identity *wisher, const struct locked_key *key,
                             const struct claim *claim)
{
    if (descriptor_hides_history(h->current))
        return claim->names_root;
    return claim->is_granted ||
           (key->may_lack_grant && !(descriptor_is_derived(h->current) && identity_is_root(wisher)));
}

/* ALDER_END if there is nothing to wish for. Sets *is_cut_short if there may be more than a wish holds. */
static enum alder_status wish_as(struct history *h, const struct identity *wisher, struct locks_seen since,
                                 bool *is_cut_short, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer ids = {0}, fields = {0};
    SCOPED(map_free) struct map known;
    map_init(&known, sizeof(struct key_id), sizeof(struct claim), h->node->random);
    struct wish wish = {0};
    enum alder_status status = ALDER_OK;
    TRY(recipients_check(h, recipient_of(wisher), err));
    for (struct locked_key key = {0};
         wish.keys.count < WISH_KEYS_MAX && (status = locks_next_key(&h->view, since, &key, err)) == ALDER_OK;) {
        struct claim claim = {0};
        TRY(end_is_ok(find_claim(h, wisher, &key.id, &known, &claim, err)));
        if (!is_worth_wishing(h, wisher, &key, &claim))
            continue;
        dag_write_bytes(&ids, (struct slice){key.id.bytes, KEY_ID_SIZE});
        wish.keys.count++;
        wish.spoilt |= claim.names_wisher;
    }
    TRY(end_is_ok(status));
    if (wish.keys.count == 0)
        return ALDER_END;
    *is_cut_short = wish.keys.count == WISH_KEYS_MAX;
    wish.keys.items = buffer_view(&ids);
    random_fill(h->node->random, wish.nonce, sizeof wish.nonce);
    TRY(buffer_status(&ids, err));
    schema_write(&fields, &wish_schema, &wish);
    TRY(buffer_status(&fields, err));
    return refusal_is_ok(records_write(h, RECORD_WISH, buffer_view(&fields), wisher, NULL, err));
}

static uint64_t repeat_due_ms(const struct wished *wished)
{
    if (wished->repeats_left == 0)
        return MOMENT_NEVER;
    return wished->last_ms + ((uint64_t)REPEAT_MS << 2 * (REPEATS_MAX - min_u64(wished->repeats_left, REPEATS_MAX)));
}

static enum alder_status read_wished(const struct history *h, uint64_t now_ms, struct wished *out,
                                     struct alder_error *err)
{
    struct slice value;
    enum alder_status status = section_read(h->view.store, key_start(writer_number(h), SECTION_WISHED), &value, err);
    if (status != ALDER_OK || schema_decode(out, &wished_schema, value, NULL) != ALDER_OK || out->last_ms > now_ms)
        *out = (struct wished){0};
    if (now_ms - out->last_ms >= CALM_MS)
        out->count = 0;
    return end_is_ok(status);
}

enum alder_status wishes_make(struct history *h, uint64_t now_ms, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    struct wished wished;
    TRY(read_wished(h, now_ms, &wished, err));
    uint64_t pause_ends_ms = wished.last_ms + ((uint64_t)PAUSE_MS << min_u64(wished.count, PAUSE_DOUBLINGS_MAX));
    if (wished.count > 0 && now_ms < pause_ends_ms) {
        h->keying.wish_due_ms = pause_ends_ms;
        return ALDER_OK;
    }
    struct locks_seen seen = {h->view.state.last_record, h->view.state.last_arrival};
    bool repeats = now_ms >= repeat_due_ms(&wished), is_cut_short = false;
    h->keying.wish_due_ms = repeat_due_ms(&wished);
    if (!repeats && seen.record == wished.seen.record && seen.arrival == wished.seen.arrival)
        return ALDER_OK;
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < keyring->identities.count && status == ALDER_END; i++)
        status = wish_as(h, keyring->identities.items[i], repeats ? (struct locks_seen){0} : wished.seen, &is_cut_short,
                         err);
    TRY(end_is_ok(status));
    if (status == ALDER_OK) {
        wished.last_ms = now_ms;
        wished.count++;
        wished.repeats_left = repeats && !is_cut_short ? wished.repeats_left - 1 : REPEATS_MAX;
    } else if (repeats) {
        wished.repeats_left = 0;
    }
    wished.seen = seen;
    h->keying.wish_due_ms = repeat_due_ms(&wished);
    SCOPED(buffer_free) struct buffer value = {0};
    schema_write(&value, &wished_schema, &wished);
    TRY(buffer_status(&value, err));
    writer_put(h, key_start(writer_number(h), SECTION_WISHED), value.data, value.len);
    return ALDER_OK;
}

/* ---- Answering ---- */

/* ALDER_END if the wish does not count. */
static enum alder_status answer(struct history *h, uint64_t serial, struct alder_error *err)
{
    const struct keyring *keyring = h->node->keyring;
    SCOPED(buffer_free) struct buffer ids = {0};
    struct held_record held;
    struct wish wish;
    TRY(records_read(&h->view, serial, &held, err));
    if (schema_decode(&wish, &wish_schema, held.record.encoded, NULL) != ALDER_OK ||
        !key_ids_have_form(wish.keys, WISH_KEYS_MAX))
        return ALDER_END;
    buffer_append(&ids, wish.keys.items.data, wish.keys.items.len);
    TRY(buffer_status(&ids, err));
    struct recipient wisher = {held.record.peer, *topic_record_key(&held.record)};
    TRY(recipients_check(h, wisher, err));
    struct handover handover = {.recipients = &(recipient_list){&wisher, 1, 1},
                                .which = HANDOVER_LISTED,
                                .listed = {wish.keys.count, buffer_view(&ids)},
                                .distrusts_boxes = wish.spoilt};
    for (size_t i = 0; i < keyring->identities.count; i++) {
        handover.giver = keyring->identities.items[i];
        if (peer_id_equal(identity_key(handover.giver), &wisher.key))
            continue;
        enum alder_status status = recipients_check(h, recipient_of(handover.giver), err);
        TRY(status == ALDER_OK ? refusal_is_ok(handover_run(h, &handover, err)) : end_is_ok(status));
    }
    return ALDER_OK;
}

enum alder_status wishes_answer(struct history *h, struct alder_error *err)
{
    struct key key = key_start(writer_number(h), SECTION_WISHES);
    for (size_t i = 0; i < ANSWERS_PER_STEP; i++) {
        struct entry entry;
        enum alder_status status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        if (status != ALDER_OK) {
            h->keying.has_wishes = status != ALDER_END;
            return end_is_ok(status);
        }
        TRY(end_is_ok(answer(h, bytes_get_uint(entry.value, 8), err)));
        writer_delete(h, key);
    }
    return ALDER_OK;
}
