#include "topic/history/graph/locks.h"

#include "topic/history/graph/notes.h"
#include "topic/history/graph/notices.h"
#include "topic/history/tables/grants.h"
#include "topic/rules/descriptor_keys.h"
#include "topic/rules/privacy.h"

enum { LOCKS_PER_STEP = 512 };

/* The value of a row. */
struct lock {
    struct event_set events;
    uint8_t may_lack_grant;
};

struct lock_place {
    struct key_id key;
    uint64_t arrival;
};

static struct key key_of(const struct history_view *view, struct lock_place place)
{
    struct key key = key_start(view->state.number, SECTION_LOCKS);
    key_add_bytes(&key, place.key.bytes, KEY_ID_SIZE);
    key_add_number(&key, place.arrival);
    return key;
}

/* ---- Locking ---- */

/* ALDER_END if this node cannot open the event. */
static enum alder_status try_event(struct history *h, const struct seal_record *record, const struct event *event,
                                   struct alder_error *err)
{
    if (topic_keys_at_hand(&h->keying.opened, event->key_id.data))
        return ALDER_OK;
    if (h->current->kind == NAME_INBOX) {
        struct peer_id owner = peer_list_at(h->current->readers.peers, 0);
        const struct identity *user = keyring_find(h->node->keyring, &owner);
        if (!user || identity_is_root(user) || privacy_is_wrapped_for_device(event, identity_key(user)))
            return ALDER_OK;
    }
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_id id = key_id_of(event->key_id.data);
    struct key_holder holder = writer_key_holder(h);
    return topic_keys_find(&holder, &id, &record->descriptor, &key, err);
}

static enum alder_status add_lock(struct history *h, struct seal_record *record, struct key_id id,
                                  const struct event_set *events, struct alder_error *err)
{
    struct descriptor *named;
    TRY(writer_descriptor(h, &record->descriptor.cid, &named, err));
    struct lock lock = {*events, named->kind == NAME_INBOX || descriptor_has_keys(named)};
    struct key key = key_of(&h->view, (struct lock_place){id, record->arrival});
    const uint8_t *earlier;
    enum alder_status status = section_get(h->view.store, key, &earlier, err);
    TRY(end_is_ok(status));
    for (size_t i = 0; i < sizeof events->bits; i++) {
        lock.events.bits[i] |= status == ALDER_OK ? earlier[i] : 0;
        /* Even a pointer that cannot be opened tells who wrote. */
        record->passed_over.bits[i] |= named->kind == NAME_INBOX ? 0 : events->bits[i];
    }
    record->flags |= SEAL_LATE;
    writer_put(h, key, &lock, sizeof lock);
    h->keying.has_locks = h->keying.has_new_locks = true;
    return status == ALDER_END ? notes_attach(h, record, key, err) : ALDER_OK;
}

enum alder_status locks_note(struct history *h, struct seal_record *record, struct dag_list bodies,
                             const struct event_set *events, bool *changed, struct alder_error *err)
{
    if (!h->current || !descriptor_is_private(h->current) || topic_state_is_for_others(&h->view.state))
        return ALDER_OK;
    struct key_id run_key = {0}; /* Of a run of events that are locked by one key. */
    struct event_set run = {0};
    bool in_run = false;
    struct slice body;
    for (size_t i = 0; bundle_next_body(&bodies, &body); i++) {
        struct event event;
        if ((events && !event_set_has(events, i)) || !record_event_is_readable(record, i) ||
            event_decode(&event, body, NULL) != ALDER_OK || !event_is_encrypted(&event))
            continue;
        if (!in_run || memcmp(run_key.bytes, event.key_id.data, KEY_ID_SIZE) != 0) {
            enum alder_status status = try_event(h, record, &event, err);
            if (status == ALDER_OK)
                continue;
            TRY(end_is_ok(status));
            if (in_run)
                TRY(add_lock(h, record, run_key, &run, err));
            run_key = key_id_of(event.key_id.data);
            run = (struct event_set){0};
            in_run = *changed = true;
        }
        event_set_put(&run, i, true);
    }
    return in_run ? add_lock(h, record, run_key, &run, err) : ALDER_OK;
}

void locks_note_kept(struct history *h, struct key_id id, uint64_t arrival)
{
    if (topic_state_is_for_others(&h->view.state))
        return;
    writer_put(h, key_of(&h->view, (struct lock_place){id, arrival}), &(struct lock){0}, sizeof(struct lock));
    h->keying.has_locks = h->keying.has_new_locks = true;
}

/* ---- Finding the keys that are worth another try ---- */

/* ALDER_END unless a later record gives the key, or a key that it lies under. */
static enum alder_status find_news(const struct history_view *view, const struct key_id *id, uint64_t since,
                                   struct alder_error *err)
{
    for (struct grant_entry entry = {.key = *id};;) {
        TRY(grants_next_of_key(view, &entry, err));
        if (entry.serial > since)
            return ALDER_OK;
        struct grant_entry of_under = {entry.is.under, .serial = since};
        enum alder_status status = entry.is.has_under ? grants_next_of_key(view, &of_under, err) : ALDER_END;
        if (status != ALDER_END)
            return status;
    }
}

enum alder_status locks_next_key(const struct history_view *view, struct locks_seen since, struct locked_key *key,
                                 struct alder_error *err)
{
    enum alder_status status = ALDER_END;
    while (status == ALDER_END) {
        struct entry entry;
        TRY(section_seek(view->store, STORE_AFTER, key_of(view, (struct lock_place){key->id, UINT64_MAX}), 0, &entry,
                         err));
        *key = (struct locked_key){key_id_of(entry.key), entry.value[offsetof(struct lock, may_lack_grant)] != 0};
        struct key later = key_of(view, (struct lock_place){key->id, since.arrival});
        status = section_seek(view->store, STORE_AFTER, later, KEY_ID_SIZE, &entry, err);
        if (status == ALDER_END)
            status = find_news(view, &key->id, since.record, err);
    }
    return status;
}

/* ---- Opening ---- */

/* The row that spares a node from trying every key again at each start. */
struct tried {
    uint8_t keyring[CID_SIZE]; /* The sum of the keys that were tried. */
    uint8_t last_record[8];
};

static struct tried tried_now(const struct history *h)
{
    struct tried tried = {0};
    for (size_t i = 0; i < h->node->keyring->identities.count; i++)
        for (size_t j = 0; j < CID_SIZE; j++)
            tried.keyring[j] ^= identity_key(h->node->keyring->identities.items[i])->bytes[j];
    bytes_put_uint(tried.last_record, 8, h->view.state.last_record);
    return tried;
}

static enum alder_status read_tried(const struct history *h, struct locks_seen *out, struct alder_error *err)
{
    const uint8_t *value;
    *out = (struct locks_seen){0};
    TRY(section_get(h->view.store, key_start(writer_number(h), SECTION_LOCKS_TRIED), &value, err));
    if (memcmp(value, tried_now(h).keyring, CID_SIZE) == 0)
        *out = (struct locks_seen){bytes_get_uint(value + CID_SIZE, 8), .arrival = UINT64_MAX};
    return ALDER_OK;
}

void locks_try_all_again(struct history *h)
{
    if (!h->keying.has_locks)
        return;
    topic_keys_free(&h->keying.opened);
    writer_delete(h, key_start(writer_number(h), SECTION_LOCKS_TRIED));
    h->keying.locks_due = true;
}

bool locks_are_due(const struct history *h)
{
    return h->keying.has_locks && (h->keying.locks_due || h->keying.tried_keyring != h->node->keyring->changes);
}

/* The earliest locks that open, by arrival. */
struct openings {
    struct lock_place places[LOCKS_PER_STEP];
    size_t count;
};

static enum alder_status gather(const struct history *h, struct key_id id, struct openings *openings,
                                struct alder_error *err)
{
    for (struct lock_place place = {.key = id};;) {
        struct entry entry;
        TRY(section_seek(h->view.store, STORE_AFTER, key_of(&h->view, place), KEY_ID_SIZE, &entry, err));
        place.arrival = bytes_get_uint(entry.key + KEY_ID_SIZE, 8);
        size_t at = openings->count;
        while (at > 0 && openings->places[at - 1].arrival > place.arrival)
            at--;
        if (at == LOCKS_PER_STEP)
            return ALDER_END;
        openings->count = min_size(openings->count + 1, LOCKS_PER_STEP);
        memmove(&openings->places[at + 1], &openings->places[at], (openings->count - 1 - at) * sizeof place);
        openings->places[at] = place;
    }
}

/* Takes away the locks of one seal, from openings->places[*next] on. */
static enum alder_status unlock_seal(struct history *h, const struct openings *openings, size_t *next,
                                     struct alder_error *err)
{
    uint64_t arrival = openings->places[*next].arrival;
    struct event_set events = {0};
    for (; *next < openings->count && openings->places[*next].arrival == arrival; ++*next) {
        struct key key = key_of(&h->view, openings->places[*next]);
        const uint8_t *value;
        TRY(section_get(h->view.store, key, &value, err));
        for (size_t i = 0; i < sizeof events.bits; i++)
            events.bits[i] |= value[i];
        writer_delete(h, key);
    }
    struct seal_record record;
    TRY(writer_read_record(h, arrival, &record, err));
    if (record.kind == SEAL_STANDING) {
        TRY(notices_give_again(h, &record, &events, err));
        writer_save_record(h, &record);
    }
    return ALDER_OK;
}

enum alder_status locks_open(struct history *h, struct alder_error *err)
{
    struct key_holder holder = writer_key_holder(h);
    struct openings openings = {0};
    struct locks_seen seen;
    enum alder_status status;
    TRY(end_is_ok(read_tried(h, &seen, err)));
    for (struct locked_key locked = {0}; (status = locks_next_key(&h->view, seen, &locked, err)) == ALDER_OK;) {
        SCOPED_CIPHER_KEY struct cipher_key key = {0};
        status = topic_keys_find(&holder, &locked.id, NULL, &key, err);
        TRY(end_is_ok(status == ALDER_OK ? gather(h, locked.id, &openings, err) : status));
    }
    TRY(end_is_ok(status));
    for (size_t next = 0; next < openings.count;)
        TRY(end_is_ok(unlock_seal(h, &openings, &next, err)));
    if (openings.count == LOCKS_PER_STEP)
        return ALDER_OK;
    struct tried tried = tried_now(h);
    if (seen.arrival == 0 || seen.record != h->view.state.last_record)
        writer_put(h, key_start(writer_number(h), SECTION_LOCKS_TRIED), &tried, sizeof tried);
    h->keying.locks_due = false;
    h->keying.tried_keyring = h->node->keyring->changes;
    status = locks_next_key(&h->view, (struct locks_seen){0}, &(struct locked_key){0}, err);
    h->keying.has_locks = status != ALDER_END;
    return end_is_ok(status);
}
