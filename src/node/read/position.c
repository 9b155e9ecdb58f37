#include "node/read/position.h"

#include <assert.h>
#include <sodium.h>
#include <strings.h>

#include "base/text.h"
#include "node/client/node.h"
#include "topic/history/read/epoch.h"

/* All three are hexadecimal. A seal lists at most 256 events, so an index is one byte.
 *
 * A place is the store's id with an epoch's name XORed into its end, an arrival and an index. A cursor is a place and
 * then, if that is in an epoch, the epoch's forebears. A bookmark is an order and then places: the latest in each
 * store, the latest store first, and in what room is left the forebears of the first. */
enum {
    ORDER_SIZE = SEAL_KEY_SIZE + 1,
    STORE_TAG_SIZE = STORE_ID_SIZE - EPOCH_NAME_SIZE,
    PLACE_SIZE = STORE_ID_SIZE + EPOCH_ARRIVAL_SIZE + 1,
    FOREBEARS_SIZE = EPOCH_LINEAGE_SIZE - EPOCH_NAME_SIZE,
    CURSOR_SIZE_MAX = PLACE_SIZE + FOREBEARS_SIZE,
    BOOKMARK_PLACES_MAX = 8,
    BOOKMARK_SIZE_MAX = ORDER_SIZE + BOOKMARK_PLACES_MAX * PLACE_SIZE,
};
static_assert(sizeof((struct alder_event){0}).lineage == EPOCH_LINEAGE_SIZE, "an event holds a lineage");
static_assert(2 * CURSOR_SIZE_MAX < ALDER_CURSOR_TEXT_SIZE, "a cursor fits the caller's buffer");

static void write_order(uint8_t bytes[ORDER_SIZE], const struct alder_event *event)
{
    struct seal_key key = {.clock = event->clock_us};
    memcpy(key.cid.bytes, event->seal.bytes, CID_SIZE);
    seal_key_to_bytes(bytes, &key);
    bytes[SEAL_KEY_SIZE] = (uint8_t)event->index;
}

static void write_place(uint8_t bytes[PLACE_SIZE], uint64_t store_id, const uint8_t name[EPOCH_NAME_SIZE],
                        uint64_t arrival, uint32_t index)
{
    bytes_put_uint(bytes, STORE_ID_SIZE, store_id ^ bytes_get_uint(name, EPOCH_NAME_SIZE));
    bytes_put_uint(bytes + STORE_ID_SIZE, EPOCH_ARRIVAL_SIZE, arrival);
    bytes[PLACE_SIZE - 1] = (uint8_t)index;
}

/* Writes each forebear's end as a place, as far as there is room, and gives their size. */
static size_t write_forebears(uint8_t *bytes, size_t room, uint64_t store_id, const uint8_t forebears[FOREBEARS_SIZE])
{
    size_t size = 0;
    uint64_t previous = 0;
    for (size_t at = 0; at < FOREBEARS_SIZE && size + PLACE_SIZE <= room; at += EPOCH_FOREBEAR_SIZE) {
        uint64_t arrival = bytes_get_uint(forebears + at + EPOCH_NAME_SIZE, EPOCH_ARRIVAL_SIZE);
        if (arrival == previous)
            continue;
        write_place(bytes + size, store_id, forebears + at, arrival, UINT8_MAX);
        size += PLACE_SIZE;
        previous = arrival;
    }
    return size;
}

void alder_event_order(char out[ALDER_ORDER_TEXT_SIZE], const struct alder_event *event)
{
    uint8_t bytes[ORDER_SIZE];
    write_order(bytes, event);
    sodium_bin2hex(out, ALDER_ORDER_TEXT_SIZE, bytes, sizeof bytes);
}

void alder_event_cursor(char out[ALDER_CURSOR_TEXT_SIZE], const struct alder_event *event)
{
    uint8_t bytes[CURSOR_SIZE_MAX];
    write_place(bytes, event->store_id, event->lineage, event->arrival, event->index);
    memcpy(bytes + PLACE_SIZE, event->lineage + EPOCH_NAME_SIZE, FOREBEARS_SIZE);
    bool in_epoch = bytes_get_uint(event->lineage, EPOCH_NAME_SIZE) != 0;
    sodium_bin2hex(out, ALDER_CURSOR_TEXT_SIZE, bytes, in_epoch ? CURSOR_SIZE_MAX : PLACE_SIZE);
}

static bool from_hex(uint8_t *out, size_t len, const char *text)
{
    struct slice hex = text_trim(slice_from_text(text));
    return hex.len == 2 * len && sodium_hex2bin(out, len, (const char *)hex.data, hex.len, NULL, NULL, NULL) == 0;
}

/* Gives its size, or 0 if the text is no bookmark. */
static size_t read_bookmark(uint8_t out[BOOKMARK_SIZE_MAX], const char *text)
{
    for (size_t size = ORDER_SIZE + PLACE_SIZE; text && size <= BOOKMARK_SIZE_MAX; size += PLACE_SIZE)
        if (from_hex(out, size, text))
            return size;
    return 0;
}

static bool has_place_in_store(const uint8_t *bookmark, size_t size, const uint8_t tag[STORE_TAG_SIZE])
{
    for (size_t at = ORDER_SIZE; at < size; at += PLACE_SIZE)
        if (memcmp(bookmark + at, tag, STORE_TAG_SIZE) == 0)
            return true;
    return false;
}

void alder_event_bookmark(char out[ALDER_BOOKMARK_TEXT_SIZE], const struct alder_event *event, const char *from)
{
    uint8_t bytes[BOOKMARK_SIZE_MAX], earlier[BOOKMARK_SIZE_MAX];
    write_order(bytes, event);
    write_place(bytes + ORDER_SIZE, event->store_id, event->lineage, event->arrival, event->index);
    size_t size = ORDER_SIZE + PLACE_SIZE;
    for (size_t at = ORDER_SIZE, end = read_bookmark(earlier, from); at < end && size < sizeof bytes;
         at += PLACE_SIZE) {
        if (!has_place_in_store(bytes, size, earlier + at)) {
            memcpy(bytes + size, earlier + at, PLACE_SIZE);
            size += PLACE_SIZE;
        }
    }
    size += write_forebears(bytes + size, sizeof bytes - size, event->store_id, event->lineage + EPOCH_NAME_SIZE);
    sodium_bin2hex(out, ALDER_BOOKMARK_TEXT_SIZE, bytes, size);
}

static struct replay_position read_order(const uint8_t bytes[ORDER_SIZE])
{
    return (struct replay_position){seal_key_from_bytes(bytes), bytes[SEAL_KEY_SIZE]};
}

/* Sets *out from the first of the places whose epoch the store has. ALDER_END, with *out untouched, if none is in this
 * store; else *exact says whether the first that is lies here as it was given. */
static enum alder_status find_shared_place(struct live_position *out, bool *exact, struct store *store,
                                           struct slice places, struct alder_error *err)
{
    size_t own = 0;
    for (const uint8_t *at = places.data; at < places.data + places.len; at += PLACE_SIZE) {
        if (memcmp(at, store->id, STORE_TAG_SIZE) != 0)
            continue;
        own++;
        uint32_t name = (uint32_t)(bytes_get_uint(at, STORE_ID_SIZE) ^ bytes_get_uint(store->id, STORE_ID_SIZE));
        uint64_t arrival = bytes_get_uint(at + STORE_ID_SIZE, EPOCH_ARRIVAL_SIZE);
        struct live_position place = {arrival, at[PLACE_SIZE - 1] == UINT8_MAX ? UINT32_MAX : at[PLACE_SIZE - 1]};
        enum alder_status status = epoch_find_place(store, name, &place, err);
        *exact = status == ALDER_OK && own == 1 && place.arrival == arrival;
        if (status == ALDER_OK)
            *out = place;
        if (status != ALDER_END)
            return status;
    }
    return own > 0 ? ALDER_OK : ALDER_END;
}

int replay_position_compare(const struct replay_position *a, const struct replay_position *b)
{
    int order = seal_key_compare(&a->seal, &b->seal);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

enum alder_status position_parse_order(struct replay_position *out, const char *text, struct alder_error *err)
{
    uint8_t bytes[ORDER_SIZE];
    if (!from_hex(bytes, sizeof bytes, text))
        return error_set(err, ALDER_INVALID, "'%.100s' is not an event's order", text);
    *out = read_order(bytes);
    return ALDER_OK;
}

bool position_is_now(const char *text)
{
    struct slice word = text_trim(slice_from_text(text));
    return word.len == 3 && strncasecmp((const char *)word.data, "now", word.len) == 0;
}

enum alder_status position_parse_cursor(struct live_position *out, struct alder_node *node, struct store *store,
                                        const char *text, bool rewind, struct alder_error *err)
{
    *out = (struct live_position){0};
    if (!text)
        return ALDER_OK;
    if (position_is_now(text)) {
        out->index = UINT32_MAX;
        return history_last_arrival(store, &out->arrival, err);
    }
    uint8_t bytes[CURSOR_SIZE_MAX] = {0}, places[(1 + EPOCH_FOREBEARS) * PLACE_SIZE];
    if (!from_hex(bytes, PLACE_SIZE, text) && !from_hex(bytes, sizeof bytes, text))
        return error_set(err, ALDER_INVALID, "'%.100s' is neither 'now' nor an event's cursor", text);
    if (memcmp(bytes, store->id, STORE_TAG_SIZE) != 0)
        return rewind ? ALDER_OK
                      : error_set(err, ALDER_INVALID,
                                  "the cursor is from another data folder; each node has its own cursors");
    memcpy(places, bytes, PLACE_SIZE);
    size_t size = PLACE_SIZE + write_forebears(places + PLACE_SIZE, sizeof places - PLACE_SIZE,
                                               bytes_get_uint(store->id, STORE_ID_SIZE), bytes + PLACE_SIZE);
    bool exact = false;
    TRY(find_shared_place(out, &exact, store, (struct slice){places, size}, err));
    if (!exact)
        node_notice(node, "store",
                    "the data folder has gone back to before that cursor was given; going on from an earlier place, "
                    "so events may come again");
    return ALDER_OK;
}

enum alder_status position_parse_bookmark(struct replay_position *given, struct live_position *cursor,
                                          struct store *store, const char *text, struct alder_error *err)
{
    uint8_t bytes[BOOKMARK_SIZE_MAX];
    size_t size = read_bookmark(bytes, text);
    if (size == 0)
        return ALDER_END;
    *given = read_order(bytes);
    *cursor = (struct live_position){0};
    bool exact;
    return end_is_ok(
        find_shared_place(cursor, &exact, store, (struct slice){bytes + ORDER_SIZE, size - ORDER_SIZE}, err));
}
