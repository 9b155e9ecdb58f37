#include "topic/history/read/holdings.h"

#include "topic/history/graph/heads.h"

enum { PUBLISHED_SEARCH_MAX = 2048, RECENT_SEALS_MAX = 256 };

enum alder_status history_read_heads(const struct history_view *view, struct history_head *out, size_t max,
                                     size_t *count, struct alder_error *err)
{
    struct seal_record head;
    struct key cursor = {0};
    enum alder_status status = view->state.tip != 0 ? record_require(view->store, view->state.tip, &head, err)
                                                    : heads_previous_filed(view, &cursor, &head, err);
    for (*count = 0; status == ALDER_OK && *count < max; status = heads_previous_filed(view, &cursor, &head, err))
        out[(*count)++] = (struct history_head){head.key, (head.flags & (SEAL_DAMAGED | SEAL_STUB)) == 0};
    return end_is_ok(status);
}

enum alder_status history_last_published(const struct history_view *view, const struct peer_id *publisher,
                                         uint64_t after, struct seal_key *out, struct alder_error *err)
{
    struct seal_record record = {.previous = view->state.last_arrival};
    for (size_t i = 0; i < PUBLISHED_SEARCH_MAX && record.previous > after; i++) {
        TRY(record_read(view->store, record.previous, &record, err));
        if (record.kind == SEAL_STANDING && peer_id_equal(&record.publisher, publisher)) {
            *out = record.key;
            return ALDER_OK;
        }
    }
    return ALDER_END;
}

enum alder_status history_recent_start(const struct history_view *view, uint64_t bytes, uint64_t *clock,
                                       struct alder_error *err)
{
    struct held_seal seal = {.key.clock = UINT64_MAX};
    uint64_t taken = 0;
    *clock = 0;
    for (size_t i = 0; i < RECENT_SEALS_MAX; i++) {
        struct seal_record record;
        enum alder_status status = shelves_seek(view, 1 << SHELF_STANDING, STORE_BEFORE, &seal.key, &seal, err);
        if (status != ALDER_OK)
            return end_is_ok(status);
        TRY(record_require(view->store, seal.arrival, &record, err));
        taken += record.bytes;
        if (i > 0 && taken > bytes)
            break;
        *clock = seal.key.clock;
    }
    return ALDER_OK;
}

bool history_is_stub(const struct history_view *view, uint64_t arrival)
{
    struct seal_record record;
    return view->state.stubs > 0 && record_read(view->store, arrival, &record, NULL) == ALDER_OK &&
           record_has(&record, SEAL_STUB);
}
