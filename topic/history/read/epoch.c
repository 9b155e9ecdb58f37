#include "topic/history/read/epoch.h"

/* In SETTINGS: this prefix and an epoch's first arrival, with its lineage as the value. */
#define PREFIX "history.epoch."
enum { PREFIX_SIZE = sizeof PREFIX - 1, KEY_SIZE = PREFIX_SIZE + STORE_NUMBER_SIZE };

/* Each new epoch forgets up to two, so that their number can fall. */
enum { FORGOTTEN_AT_ONCE = 2 };

static struct slice key_of(uint8_t key[KEY_SIZE], uint64_t first)
{
    bytes_put_uint(mempcpy(key, PREFIX, PREFIX_SIZE), STORE_NUMBER_SIZE, first);
    return (struct slice){key, KEY_SIZE};
}

bool epoch_row_is_sound(struct store_row row)
{
    return row.key.len == KEY_SIZE && memcmp(row.key.data, PREFIX, PREFIX_SIZE) == 0 &&
           bytes_get_uint(row.key.data + PREFIX_SIZE, STORE_NUMBER_SIZE) < ARRIVAL_LIMIT &&
           row.value.len == EPOCH_LINEAGE_SIZE;
}

/* Seeks by first arrival, and leaves out->last alone. With ALDER_END, *out is what lies before the first epoch. */
static enum alder_status seek_epoch(struct store *store, enum store_seek seek, uint64_t arrival, struct epoch *out,
                                    struct alder_error *err)
{
    uint8_t key[KEY_SIZE];
    struct store_row row;
    *out = (struct epoch){.last = out->last};
    TRY(store_seek(store, STORE_SETTINGS, seek, key_of(key, arrival), PREFIX_SIZE, &row, err));
    if (!epoch_row_is_sound(row))
        return error_set(err, ALDER_CORRUPT, "the record of an epoch is damaged");
    out->first = bytes_get_uint(row.key.data + PREFIX_SIZE, STORE_NUMBER_SIZE);
    memcpy(out->lineage, row.value.data, EPOCH_LINEAGE_SIZE);
    return ALDER_OK;
}

/* Moves *epoch to the one before it. ALDER_END if no arrival is earlier. */
static enum alder_status step_back(struct store *store, struct epoch *epoch, struct alder_error *err)
{
    if (epoch->first <= 1)
        return ALDER_END;
    epoch->last = epoch->first - 1;
    return end_is_ok(seek_epoch(store, STORE_AT_OR_BEFORE, epoch->last, epoch, err));
}

/* ALDER_END if the store has no seal record up to that arrival. */
static enum alder_status holds_any_through(struct store *store, uint64_t arrival, struct alder_error *err)
{
    uint8_t key[STORE_NUMBER_SIZE];
    struct store_row row;
    return store_seek(store, STORE_SEALS, STORE_AT_OR_BEFORE, store_number(key, arrival), 0, &row, err);
}

enum alder_status epoch_next_first(struct store *store, uint64_t *first, struct alder_error *err)
{
    struct epoch latest = {0};
    TRY(history_last_arrival(store, &latest.last, err));
    TRY(end_is_ok(seek_epoch(store, STORE_AT_OR_BEFORE, UINT64_MAX, &latest, err)));
    *first = latest.last < latest.first ? latest.first : latest.last + 1; /* An epoch with no arrival is replaced. */
    return ALDER_OK;
}

static void forget_emptied(struct overlay *overlay)
{
    struct store *store = overlay_view(overlay);
    struct epoch oldest = {0}, next = {0};
    uint8_t key[KEY_SIZE];
    for (int i = 0; i < FORGOTTEN_AT_ONCE && seek_epoch(store, STORE_AT_OR_AFTER, 0, &oldest, NULL) == ALDER_OK &&
                    seek_epoch(store, STORE_AFTER, oldest.first, &next, NULL) == ALDER_OK &&
                    holds_any_through(store, next.first - 1, NULL) == ALDER_END;
         i++)
        overlay_delete(overlay, STORE_SETTINGS, key_of(key, oldest.first), NULL);
}

/* Failing to read earlier epochs only leaves the lineage shorter, which is no reason to stop a commit. */
void epoch_begin(struct overlay *overlay, uint32_t name, uint64_t first)
{
    static const int epochs_back[EPOCH_FOREBEARS] = {1, 4, 32};
    uint8_t key[KEY_SIZE], lineage[EPOCH_LINEAGE_SIZE];
    bytes_put_uint(lineage, EPOCH_NAME_SIZE, name);
    struct epoch earlier = {.first = first};
    for (int i = 0, steps = 0; i < EPOCH_FOREBEARS; i++) {
        for (; steps < epochs_back[i]; steps++)
            step_back(overlay_view(overlay), &earlier, NULL);
        uint8_t *forebear = lineage + EPOCH_NAME_SIZE + (size_t)i * EPOCH_FOREBEAR_SIZE;
        bytes_put_uint(mempcpy(forebear, earlier.lineage, EPOCH_NAME_SIZE), EPOCH_ARRIVAL_SIZE, earlier.last);
    }
    forget_emptied(overlay);
    overlay_put(overlay, STORE_SETTINGS, key_of(key, first), (struct slice){lineage, sizeof lineage}, NULL);
}

enum alder_status epoch_of_arrival(struct store *store, uint64_t arrival, struct epoch *out, struct alder_error *err)
{
    struct epoch found = {0};
    enum alder_status status = seek_epoch(store, STORE_AFTER, arrival, &found, err);
    found.last = found.first - 1;
    TRY(status == ALDER_END ? history_last_arrival(store, &found.last, err) : status);
    TRY(end_is_ok(seek_epoch(store, STORE_AT_OR_BEFORE, arrival, &found, err)));
    *out = found;
    return ALDER_OK;
}

enum alder_status epoch_find_place(struct store *store, uint32_t name, struct live_position *place,
                                   struct alder_error *err)
{
    struct epoch epoch;
    TRY(epoch_of_arrival(store, place->arrival, &epoch, err));
    /* The place's epoch may have been forgotten. Then the store holds nothing up to the place, so any place there is
     * safe. */
    if (epoch.first == 0 && place->arrival <= epoch.last) {
        enum alder_status found = holds_any_through(store, place->arrival, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
    }
    while (bytes_get_uint(epoch.lineage, EPOCH_NAME_SIZE) != name)
        TRY(step_back(store, &epoch, err));
    if (place->arrival > epoch.last)
        *place = (struct live_position){epoch.last, UINT32_MAX};
    return ALDER_OK;
}
