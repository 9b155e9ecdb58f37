#include "topic/history/write/keys/handover.h"

#include "topic/history/graph/versions.h"
#include "topic/history/read/replay.h"
#include "topic/history/tables/fresh_keys.h"
#include "topic/history/tables/grants.h"
#include "topic/rules/privacy.h"

enum { PARCELS_MAX = 32, INBOX_RECORDS_MAX = 8192 };

/* What the grants of one key show of one recipient. */
enum { HAS_BOX = 1, ROOT_HAS_BOX = 2 };

/* What the grants that give one key to this node show of the rules under which it was given. */
enum provenance { PROVENANCE_NONE, PROVENANCE_UNSEEN_RULES, PROVENANCE_KNOWN_RULES };

/* Keys that go to the same recipients, and so share a grant. */
struct key_parcel {
    uint8_t *wanted; /* A byte for each recipient. */
    struct key_set keys;
};

struct run {
    struct history *h;
    const struct handover *what;
    struct keyring keyring; /* Of the giver alone. */
    struct topic_keys opened;
    struct key_holder holder;
    uint8_t *marks; /* A byte for each recipient. */
    struct key_parcel parcels[PARCELS_MAX];
    size_t parcel_count;
};

static void drop_parcels(struct run *run)
{
    for (; run->parcel_count > 0; run->parcel_count--) {
        free(run->parcels[run->parcel_count - 1].wanted);
        key_set_free(&run->parcels[run->parcel_count - 1].keys);
    }
}

static void run_free(struct run *run)
{
    drop_parcels(run);
    topic_keys_free(&run->opened);
    keyring_free(&run->keyring);
    free(run->marks);
}

/* ---- Parcels ---- */

static enum alder_status send_parcels(struct run *run, struct alder_error *err)
{
    const recipient_list *all = run->what->recipients;
    for (size_t p = 0; p < run->parcel_count; p++) {
        const struct key_parcel *parcel = &run->parcels[p];
        SCOPED_ARRAY recipient_list recipients = {0};
        for (size_t i = 0; i < all->count; i++)
            if (parcel->wanted[i])
                TRY(ARRAY_APPEND(&recipients, all->items[i], err));
        struct gift gift = {run->what->giver, parcel->keys.items, .key_count = parcel->keys.count};
        TRY(giving_in_boxes(run->h, &gift, &recipients, err));
    }
    drop_parcels(run);
    return ALDER_OK;
}

/* For the recipients whose marks are not 0. */
static enum alder_status pack(struct run *run, const struct cipher_key *key, struct alder_error *err)
{
    size_t count = run->what->recipients->count;
    for (size_t p = 0; p < run->parcel_count; p++)
        if (memcmp(run->parcels[p].wanted, run->marks, count) == 0)
            return key_set_add(&run->parcels[p].keys, key, err);
    if (run->parcel_count == PARCELS_MAX)
        TRY(send_parcels(run, err));
    struct key_parcel *parcel = &run->parcels[run->parcel_count];
    if (!(parcel->wanted = malloc(count)))
        return error_no_memory(err);
    run->parcel_count++;
    memcpy(parcel->wanted, run->marks, count);
    return key_set_add(&parcel->keys, key, err);
}

/* ---- Who lacks a key, and who may have it ---- */

/* A grant can overtake the version that removes a reader. A node that holds only a window may never get a lesser one.
 */
static enum alder_status judge_rules(const struct history *h, struct grant_rules rules, enum provenance *provenance,
                                     struct alder_error *err)
{
    const struct topic_state *state = &h->view.state;
    struct descriptor_ref ref = {bytes_get_uint(rules.rank, sizeof rules.rank), rules.cid};
    bool is_window = !seal_key_is_zero(&state->floor) || !seal_key_is_zero(&state->gap);
    bool is_past = cid_is_none(&ref.cid) || (is_window && ref.rank < state->descriptor.rank);
    enum alder_status status = is_past ? ALDER_OK : versions_find(h, ref, err);
    *provenance = status == ALDER_OK ? PROVENANCE_KNOWN_RULES : PROVENANCE_UNSEEN_RULES;
    return end_is_ok(status);
}

/* Anyone can write a root's tag into a grant. It entitles that reader only if the grant gives the key to this node. */
static enum alder_status mark_boxes(struct run *run, const struct grant_entry *entry, enum provenance *provenance,
                                    struct alder_error *err)
{
    const struct handover *what = run->what;
    SCOPED(key_set_free) struct key_set opened = {0};
    struct grant grant;
    TRY(grants_read(&run->h->view, entry->serial, &grant, err));
    bool is_in_question = what->which == HANDOVER_LISTED && *provenance != PROVENANCE_KNOWN_RULES;
    if (descriptor_hides_history(run->h->current) || is_in_question)
        TRY(end_is_ok(grant_open_box(&opened, &grant, what->giver, err)));
    bool entitles = key_set_find(&opened, entry->key.bytes) != NULL;
    bool counts = !what->distrusts_boxes || peer_id_equal(&grant.signer, identity_key(what->giver));
    for (size_t i = 0; i < what->recipients->count; i++) {
        const struct recipient *recipient = &what->recipients->items[i];
        if (counts && !(run->marks[i] & HAS_BOX) && grant_has_box(&grant, &recipient->key))
            run->marks[i] |= HAS_BOX;
        if (entitles && !(run->marks[i] & HAS_BOX) && grant_has_box(&grant, &recipient->peer))
            run->marks[i] |= ROOT_HAS_BOX;
    }
    return entitles && is_in_question ? judge_rules(run->h, grant.rules, provenance, err) : ALDER_OK;
}

/* Leaves a mark only on those who are to be given the key. ALDER_END if that is nobody. */
static enum alder_status mark_wanting(struct run *run, const struct key_id *id, struct alder_error *err)
{
    const recipient_list *recipients = run->what->recipients;
    enum provenance provenance = PROVENANCE_NONE;
    enum alder_status status;
    for (struct grant_entry entry = {.key = *id};
         (status = grants_next_of_key(&run->h->view, &entry, err)) == ALDER_OK;)
        if (!peer_id_is_none(&entry.is.boxed_by))
            TRY(mark_boxes(run, &entry, &provenance, err));
    TRY(end_is_ok(status));
    bool is_for_all = !descriptor_hides_history(run->h->current) && provenance != PROVENANCE_UNSEEN_RULES;
    for (size_t i = 0; i < recipients->count; i++) {
        bool entitled = is_for_all || (run->marks[i] & ROOT_HAS_BOX) ||
                        peer_id_equal(&recipients->items[i].peer, &run->what->giver->id);
        run->marks[i] = entitled && !(run->marks[i] & HAS_BOX);
        status = run->marks[i] ? ALDER_OK : status;
    }
    return status;
}

static void clear_marks(struct run *run)
{
    memset(run->marks, 0, run->what->recipients->count);
}

/* Moves *id to the key that it lies under, if the giver opens it that way. Whoever has that one has both. */
static enum alder_status follow_under(struct run *run, struct key_id *id, struct alder_error *err)
{
    for (struct grant_entry entry = {.key = *id};;) {
        SCOPED(key_set_free) struct key_set opened = {0};
        SCOPED_CIPHER_KEY struct cipher_key under = {0};
        struct grant grant;
        TRY(grants_next_of_key(&run->h->view, &entry, err));
        enum alder_status status =
            entry.is.has_under ? topic_keys_find_boxed(&run->holder, &entry.is.under, &under, err) : ALDER_END;
        if (status == ALDER_OK && (status = grants_read(&run->h->view, entry.serial, &grant, err)) == ALDER_OK)
            status = grant_open_under(&opened, &grant, &under, err);
        TRY(end_is_ok(status));
        if (key_set_find(&opened, id->bytes)) {
            *id = entry.is.under;
            return ALDER_OK;
        }
    }
}

static enum alder_status offer(struct run *run, struct key_id id, struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    clear_marks(run);
    enum alder_status status = mark_wanting(run, &id, err);
    if (status == ALDER_OK)
        status = topic_keys_find(&run->holder, &id, NULL, &key, err);
    return status == ALDER_OK ? pack(run, &key, err) : end_is_ok(status);
}

/* ---- Which keys ---- */

static enum alder_status offer_granted(struct run *run, struct alder_error *err)
{
    for (struct grant_entry entry = {0};;) {
        TRY(grants_next(&run->h->view, &entry, err));
        if (peer_id_is_none(&entry.is.boxed_by) || (run->what->which == HANDOVER_BOXED_BEFORE &&
                                                    !peer_id_equal(&entry.is.boxed_by, identity_key(run->what->giver))))
            continue;
        TRY(offer(run, entry.key, err));
        entry.serial = UINT64_MAX;
    }
}

static enum alder_status offer_fresh(struct run *run, struct alder_error *err)
{
    for (struct fresh_key row = {0};;) {
        TRY(fresh_keys_next(&run->h->view, &row, err));
        TRY(offer(run, row.id, err));
    }
}

static enum alder_status offer_of_descriptors(struct run *run, struct alder_error *err)
{
    TRY(topic_keys_open_descriptors(&run->holder, err));
    for (size_t i = 0; i < run->opened.of_descriptors.count; i++)
        TRY(offer(run, key_id_of(run->opened.of_descriptors.items[i].id), err));
    return ALDER_OK;
}

static enum alder_status offer_listed(struct run *run, struct alder_error *err)
{
    for (size_t i = 0; i < run->what->listed.count; i++) {
        SCOPED_CIPHER_KEY struct cipher_key key = {0};
        struct key_id id = key_ids_at(run->what->listed, i);
        enum alder_status fresh = fresh_keys_unwrap(&run->h->view, &id, &run->keyring, &key, err);
        TRY(end_is_ok(fresh));
        if (fresh == ALDER_OK)
            continue;
        TRY(end_is_ok(follow_under(run, &id, err)));
        TRY(offer(run, id, err));
    }
    return ALDER_OK;
}

static enum alder_status offer_inbox_record(struct run *run, const struct event *record, struct alder_error *err)
{
    const struct handover *what = run->what;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_id id = key_id_of(record->key_id.data);
    if (what->which == HANDOVER_LISTED && !memmem(what->listed.items.data, what->listed.items.len, &id, sizeof id))
        return ALDER_END;
    for (size_t i = 0; i < what->recipients->count; i++) {
        const struct recipient *to = &what->recipients->items[i];
        run->marks[i] = peer_id_equal(&to->key, &to->peer) || privacy_is_wrapped_for_device(record, &to->key);
    }
    TRY(mark_wanting(run, &id, err));
    bool opens = privacy_unwrap_inbox_key(&key, record, what->giver) && memcmp(key.id, &id, sizeof id) == 0;
    return opens ? pack(run, &key, err) : ALDER_END;
}

/* The latest of them. */
static enum alder_status offer_inbox_records(struct run *run, struct alder_error *err)
{
    struct replay *replay;
    TRY(replay_open(&replay, run->h->view.store, &run->h->view.state.id, &(struct replay_options){.backward = true},
                    err));
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < INBOX_RECORDS_MAX && status == ALDER_OK; i++) {
        struct replay_item item;
        status = replay_next(replay, 0, &item, err);
        if (status == ALDER_OK && item.kind == REPLAY_EVENT && event_is_encrypted(&item.event))
            status = end_is_ok(offer_inbox_record(run, &item.event, err));
    }
    replay_close(replay);
    return end_is_ok(status);
}

enum alder_status handover_run(struct history *h, const struct handover *what, struct alder_error *err)
{
    if (what->recipients->count == 0)
        return ALDER_OK;
    SCOPED(run_free) struct run run = {.h = h, .what = what, .marks = malloc(what->recipients->count)};
    run.holder = (struct key_holder){&run.opened, &h->view, &run.keyring};
    TRY(run.marks ? keyring_add(&run.keyring, what->giver, err) : error_no_memory(err));
    if (h->current->kind == NAME_INBOX)
        TRY(offer_inbox_records(&run, err));
    TRY(end_is_ok(what->which == HANDOVER_LISTED ? offer_listed(&run, err) : offer_granted(&run, err)));
    if (what->which == HANDOVER_ALL) {
        TRY(end_is_ok(offer_fresh(&run, err)));
        TRY(offer_of_descriptors(&run, err));
    }
    return send_parcels(&run, err);
}
