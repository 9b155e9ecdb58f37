#include "topic/history/tables/tallies.h"

#include "topic/history/tables/seal_records.h"

enum { NOTICES_PASSED_MAX = 8 };

struct seal_key tallies_floor(const struct history_view *view)
{
    const struct topic_state *state = &view->state;
    uint64_t clock = state->floor.clock;
    /* A keeper's stubs lie above its floor. */
    if (topic_state_is_for_others(state) && state->stripped_arrival > 0) {
        struct seal_record record = {.arrival = state->stripped_arrival - 1, .kind = NOTICE_STANDS};
        for (size_t i = 0; i < NOTICES_PASSED_MAX && !record_is_seal(&record); i++)
            if (record_next(view->store, state->number, record.arrival, &record, NULL) != ALDER_OK)
                return (struct seal_key){.clock = era_of(clock)};
        clock = max_u64(clock, record_is_seal(&record) ? record.key.clock : 0);
    }
    return (struct seal_key){.clock = era_of(clock)};
}

struct sum_tree tallies_tree(const struct history_view *view)
{
    return (struct sum_tree){view->store, view->state.number, SECTION_TALLY_PLACES, SECTION_TALLY_SUMS,
                             .cached_depth = BRANCH_DEPTH_MAX - 1};
}

enum alder_status tallies_find(const struct history_view *view, const struct seal_key *place, struct alder_error *err)
{
    return section_get(view->store, key_of_seal(view->state.number, SECTION_TALLY_PLACES, place), NULL, err);
}

enum alder_status tallies_find_mark(const struct history_view *view, const struct event_mark *mark,
                                    struct alder_error *err)
{
    struct key key = key_start(view->state.number, SECTION_MARKS);
    key_add_bytes(&key, mark, MARK_SIZE);
    return section_seek(view->store, STORE_AT_OR_AFTER, key, MARK_SIZE, &(struct entry){0}, err);
}

enum alder_status tallies_read(const struct history_view *view, const struct seal_key *place, struct buffer *storage,
                               struct tally *out, struct alder_error *err)
{
    struct slice value = {0};
    TRY(end_is_ok(section_read(view->store, key_of_seal(view->state.number, SECTION_TALLIES, place), &value, err)));
    buffer_clear(storage);
    buffer_append(storage, value.data, value.len);
    TRY(buffer_status(storage, err));
    if (tally_decode(out, buffer_view(storage), NULL) != ALDER_OK || !cid_equal(&out->cid, &place->cid))
        return error_set(err, ALDER_CORRUPT, "a shared group's list of finished events is damaged");
    return ALDER_OK;
}

struct key tallies_account_key(const struct history_view *view, const struct peer_id *peer,
                               const struct peer_id *device)
{
    struct key key = key_start(view->state.number, SECTION_TALLY_ACCOUNTS);
    key_add_bytes(&key, peer, PEER_ID_SIZE);
    key_add_bytes(&key, device, PEER_ID_SIZE);
    return key;
}

enum alder_status tallies_next_account(const struct history_view *view, struct tally_account *account,
                                       struct alder_error *err)
{
    struct entry entry;
    TRY(section_seek(view->store, STORE_AFTER, tallies_account_key(view, &account->peer, &account->device), 0, &entry,
                     err));
    memcpy(&account->peer, entry.key, PEER_ID_SIZE);
    memcpy(&account->device, entry.key + PEER_ID_SIZE, PEER_ID_SIZE);
    account->bytes = bytes_get_uint(entry.value, 8);
    return ALDER_OK;
}
