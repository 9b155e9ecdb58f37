#include "topic/history/tables/deletions.h"

#include <stdlib.h>

#include "topic/history/tables/work.h"

/* A key has the start of the deleter, so that a stranger's deletions of an event do not slow the search for those that
 * count. For an admin zeros come first, which keeps those of all admins together. */
enum { DELETER_PREFIX_SIZE = 16, ADMIN_MARK_SIZE = 8, NAME_SIZE = CID_SIZE + DELETER_PREFIX_SIZE };

static struct key key_of_row(uint64_t topic_number, const struct cid *target, const struct peer_id *deleter,
                             uint64_t arrival)
{
    struct key key = key_of_cid(topic_number, SECTION_DELETIONS, target);
    key_add_bytes(&key, deleter, DELETER_PREFIX_SIZE);
    key_add_number(&key, arrival);
    return key;
}

struct key deletions_key(uint64_t topic_number, const struct deletion *deletion, uint64_t arrival)
{
    struct peer_id name = deletion->deleter;
    if (deletion_is_by_admin(deletion)) {
        name = (struct peer_id){{0}};
        memcpy(name.bytes + ADMIN_MARK_SIZE, deletion->deleter.bytes, DELETER_PREFIX_SIZE - ADMIN_MARK_SIZE);
    }
    return key_of_row(topic_number, &deletion->target, &name, arrival);
}

/* The first row from the key on that shares `shared` bytes with it after the prefix. *rest is its key from there. */
static enum alder_status seek_row(struct store *store, struct key key, size_t shared, const uint8_t **rest,
                                  struct slice *value, struct alder_error *err)
{
    struct store_row row;
    TRY(store_seek(store, key.table, STORE_AT_OR_AFTER, key_view(&key), SECTION_PREFIX_SIZE + shared, &row, err));
    *rest = row.key.data + SECTION_PREFIX_SIZE + shared;
    *value = row.value;
    if (row.key.len != SECTION_PREFIX_SIZE + NAME_SIZE + STORE_NUMBER_SIZE)
        return error_set(err, ALDER_CORRUPT, "the list of deletions is damaged");
    return ALDER_OK;
}

/* ALDER_END unless the seal that lists the deletion makes it stand. */
static enum alder_status check_seal(const struct history_view *view, const struct deletion *deletion, uint64_t arrival,
                                    struct held_seal *out, struct alder_error *err)
{
    struct seal_record record;
    enum work_state state;
    TRY(record_require(view->store, arrival, &record, err));
    *out = (struct held_seal){record.key, arrival};
    TRY(work_find_state(view, &record, &(struct worker){deletion->deleter, deletion->device}, &state, err));
    bool stands = record.kind == SEAL_STANDING || record_has(&record, SEAL_STRANDED);
    return stands && state == WORK_KEPT && record_work_state(&record) == WORK_KEPT ? ALDER_OK : ALDER_END;
}

static enum alder_status find_by(const struct history_view *view, const struct cid *target,
                                 const struct peer_id *deleter, struct standing_deletion *out, struct alder_error *err)
{
    if (cid_is_none(target) || peer_id_is_none(deleter))
        return ALDER_END;
    for (uint64_t arrival = 0; arrival < ARRIVAL_LIMIT; arrival++) {
        const uint8_t *rest;
        struct deletion deletion;
        struct key from = key_of_row(view->state.number, target, deleter, arrival);
        TRY(seek_row(view->store, from, NAME_SIZE, &rest, &out->encoded, err));
        arrival = bytes_get_uint(rest, STORE_NUMBER_SIZE);
        if (deletion_decode(&deletion, out->encoded, NULL) != ALDER_OK || !cid_equal(&deletion.target, target))
            return error_set(err, ALDER_CORRUPT, "the list of deletions is damaged");
        enum alder_status status = check_seal(view, &deletion, arrival, &out->seal, err);
        if (peer_id_equal(&deletion.deleter, deleter) && status != ALDER_END)
            return status;
    }
    return ALDER_END;
}

/* Moves on among the rows that share `shared` bytes with the cursor's key. */
static enum alder_status next_by_admin(const struct history_view *view, size_t shared, struct admin_deletion *cursor,
                                       struct alder_error *err)
{
    struct key *key = &cursor->key;
    do {
        struct store_row row;
        TRY(store_seek(view->store, key->table, STORE_AFTER, key_view(key), SECTION_PREFIX_SIZE + shared, &row, err));
        if (row.key.len != SECTION_PREFIX_SIZE + NAME_SIZE + STORE_NUMBER_SIZE ||
            deletion_decode(&cursor->deletion, row.value, NULL) != ALDER_OK)
            return error_set(err, ALDER_CORRUPT, "the list of deletions is damaged");
        key->len = row.key.len;
        memcpy(key->bytes, row.key.data, key->len);
    } while (!deletion_is_by_admin(&cursor->deletion));
    cursor->seal.arrival = bytes_get_uint(key->bytes + SECTION_PREFIX_SIZE + NAME_SIZE, STORE_NUMBER_SIZE);
    return ALDER_OK;
}

enum alder_status deletions_next_by_admin(const struct history_view *view, struct admin_deletion *cursor,
                                          struct alder_error *err)
{
    if (cursor->key.len == 0)
        cursor->key = key_start(view->state.number, SECTION_DELETIONS);
    return next_by_admin(view, 0, cursor, err);
}

enum alder_status deletions_check_by_admin(const struct history_view *view, const struct descriptor *current,
                                           struct admin_deletion *found, struct alder_error *err)
{
    if (!current || !peer_list_has(current->admins, &found->deletion.deleter))
        return ALDER_END;
    return check_seal(view, &found->deletion, found->seal.arrival, &found->seal, err);
}

static enum alder_status find_by_admin(const struct history_view *view, const struct cid *target,
                                       struct standing_deletion *out, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *current = NULL;
    struct admin_deletion cursor = {.key = key_of_row(view->state.number, target, &(struct peer_id){{0}}, 0)};
    enum alder_status status = ALDER_END;
    if (cid_is_none(target))
        return ALDER_END;
    while (status == ALDER_END) {
        TRY(next_by_admin(view, CID_SIZE + ADMIN_MARK_SIZE, &cursor, err));
        if (!current)
            TRY(history_load_descriptor(&current, view->store, &view->state.descriptor, err));
        status = deletions_check_by_admin(view, current, &cursor, err);
    }
    *out = (struct standing_deletion){cursor.deletion.encoded, cursor.seal};
    return status;
}

enum alder_status deletions_find(const struct history_view *view, const struct listed_event *event,
                                 struct standing_deletion *out, struct alder_error *err)
{
    const struct cid *targets[] = {&event->cid, &event->request};
    const struct peer_id *deleters[] = {&event->author, &view->state.owner};
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < 4 && status == ALDER_END; i++)
        status = find_by(view, targets[i / 2], deleters[i % 2], out, err);
    for (size_t i = 0; i < 2 && status == ALDER_END; i++)
        status = find_by_admin(view, targets[i], out, err);
    return status;
}

enum alder_status deletions_step(const struct history_view *view, struct key *cursor, struct standing_deletion *out,
                                 struct alder_error *err)
{
    const uint8_t *rest;
    struct slice value;
    struct deletion deletion;
    if (cursor->len == 0)
        *cursor = key_start(view->state.number, SECTION_DELETIONS);
    TRY(seek_row(view->store, *cursor, 0, &rest, &value, err));
    /* Past the other seals that list the same deletion. */
    cursor->len = SECTION_PREFIX_SIZE;
    key_add_bytes(cursor, rest, NAME_SIZE);
    key_add_number(cursor, UINT64_MAX);
    enum alder_status status = deletion_decode(&deletion, value, NULL) == ALDER_OK
                                   ? find_by(view, &deletion.target, &deletion.deleter, out, err)
                                   : ALDER_END;
    if (status == ALDER_END)
        *out = (struct standing_deletion){0};
    return end_is_ok(status);
}

enum alder_status deletions_find_any(const struct history_view *view, struct alder_error *err)
{
    const uint8_t *rest;
    struct slice value;
    return seek_row(view->store, key_start(view->state.number, SECTION_DELETIONS), 0, &rest, &value, err);
}

/* A name by which a deletion could cover one of a seal's events. */
struct name {
    struct cid target;
    size_t index;
};

static int compare_names(const void *a, const void *b)
{
    return cid_compare(&((const struct name *)a)->target, &((const struct name *)b)->target);
}

static size_t list_names(const struct seal *seal, struct name *names)
{
    size_t count = 0;
    for (size_t i = 0; i < seal->events.count; i++) {
        struct listed_event event = seal_listed_event(seal, i);
        names[count++] = (struct name){event.cid, i};
        if (!cid_is_none(&event.request))
            names[count++] = (struct name){event.request, i};
    }
    qsort(names, count, sizeof *names, compare_names);
    return count;
}

enum alder_status deletions_find_covered(const struct history_view *view, const struct seal *seal,
                                         struct event_set *out, struct alder_error *err)
{
    struct name names[2 * SEAL_EVENTS_MAX];
    size_t count = list_names(seal, names);
    struct cid next_deleted = {{0}};
    *out = (struct event_set){0};
    for (const struct name *name = names; name < names + count; name++) {
        if (cid_compare(&name->target, &next_deleted) > 0) {
            const uint8_t *target;
            struct slice value;
            struct key from = key_of_cid(view->state.number, SECTION_DELETIONS, &name->target);
            enum alder_status status = seek_row(view->store, from, 0, &target, &value, err);
            if (status != ALDER_OK)
                return end_is_ok(status);
            memcpy(&next_deleted, target, CID_SIZE);
        }
        if (!cid_equal(&name->target, &next_deleted))
            continue;
        struct listed_event event = seal_listed_event(seal, name->index);
        enum alder_status status = deletions_find(view, &event, &(struct standing_deletion){0}, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            event_set_put(out, name->index, true);
    }
    return ALDER_OK;
}
