#include "node/read/position.h"

#include <sodium.h>
#include <strings.h>

#include "alder.h"
#include "event/text.h"

/* Both are hexadecimal. A seal lists at most 256 events, so an index is one byte. */
enum { ORDER_SIZE = SEAL_KEY_SIZE + 1, ARRIVAL_SIZE = 6, CURSOR_SIZE = STORE_ID_SIZE + ARRIVAL_SIZE + 1 };
/* A bookmark is an order, and then cursors of different stores, the latest first. */
enum { BOOKMARK_CURSORS_MAX = 8, BOOKMARK_SIZE_MAX = ORDER_SIZE + BOOKMARK_CURSORS_MAX * CURSOR_SIZE };

static void write_order(uint8_t bytes[ORDER_SIZE], const struct alder_event *event)
{
    struct seal_key key = {.clock = event->clock_us};
    memcpy(key.cid.bytes, event->seal.bytes, CID_SIZE);
    seal_key_to_bytes(bytes, &key);
    bytes[SEAL_KEY_SIZE] = (uint8_t)event->index;
}

static void write_cursor(uint8_t bytes[CURSOR_SIZE], const struct alder_event *event)
{
    bytes_put_uint(bytes, STORE_ID_SIZE, event->store_id);
    bytes_put_uint(bytes + STORE_ID_SIZE, ARRIVAL_SIZE, event->arrival);
    bytes[CURSOR_SIZE - 1] = (uint8_t)event->index;
}

void alder_event_order(char out[ALDER_ORDER_TEXT_SIZE], const struct alder_event *event)
{
    uint8_t bytes[ORDER_SIZE];
    write_order(bytes, event);
    sodium_bin2hex(out, ALDER_ORDER_TEXT_SIZE, bytes, sizeof bytes);
}

void alder_event_cursor(char out[ALDER_CURSOR_TEXT_SIZE], const struct alder_event *event)
{
    uint8_t bytes[CURSOR_SIZE];
    write_cursor(bytes, event);
    sodium_bin2hex(out, ALDER_CURSOR_TEXT_SIZE, bytes, sizeof bytes);
}

static bool from_hex(uint8_t *out, size_t len, const char *text)
{
    struct slice hex = text_trim(slice_from_text(text));
    return hex.len == 2 * len && sodium_hex2bin(out, len, (const char *)hex.data, hex.len, NULL, NULL, NULL) == 0;
}

/* Gives its size, or 0 if the text is no bookmark. */
static size_t read_bookmark(uint8_t out[BOOKMARK_SIZE_MAX], const char *text)
{
    for (size_t size = ORDER_SIZE + CURSOR_SIZE; text && size <= BOOKMARK_SIZE_MAX; size += CURSOR_SIZE)
        if (from_hex(out, size, text))
            return size;
    return 0;
}

void alder_event_bookmark(char out[ALDER_BOOKMARK_TEXT_SIZE], const struct alder_event *event, const char *from)
{
    uint8_t bytes[BOOKMARK_SIZE_MAX], earlier[BOOKMARK_SIZE_MAX];
    write_order(bytes, event);
    write_cursor(bytes + ORDER_SIZE, event);
    size_t size = ORDER_SIZE + CURSOR_SIZE;
    for (size_t at = ORDER_SIZE, end = read_bookmark(earlier, from); at < end && size < sizeof bytes;
         at += CURSOR_SIZE) {
        if (memcmp(earlier + at, bytes + ORDER_SIZE, STORE_ID_SIZE) != 0) {
            memcpy(bytes + size, earlier + at, CURSOR_SIZE);
            size += CURSOR_SIZE;
        }
    }
    sodium_bin2hex(out, ALDER_BOOKMARK_TEXT_SIZE, bytes, size);
}

static struct replay_position read_order(const uint8_t bytes[ORDER_SIZE])
{
    return (struct replay_position){seal_key_from_bytes(bytes), bytes[SEAL_KEY_SIZE]};
}

/* False, with *out untouched, for a cursor that this store never gave. */
static bool read_own_cursor(struct live_position *out, const uint8_t bytes[CURSOR_SIZE], const struct store *store,
                            uint64_t last_arrival)
{
    struct live_position position = {bytes_get_uint(bytes + STORE_ID_SIZE, ARRIVAL_SIZE), bytes[CURSOR_SIZE - 1]};
    bool own = memcmp(bytes, store->id, STORE_ID_SIZE) == 0 && position.arrival <= last_arrival;
    if (own)
        *out = position;
    return own;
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

enum alder_status position_parse_cursor(struct live_position *out, struct store *store, const char *text, bool rewind,
                                        struct alder_error *err)
{
    *out = (struct live_position){0};
    if (!text)
        return ALDER_OK;
    uint64_t last_arrival;
    TRY(history_last_arrival(store, &last_arrival, err));
    if (position_is_now(text)) {
        *out = (struct live_position){last_arrival, UINT32_MAX};
        return ALDER_OK;
    }
    uint8_t bytes[CURSOR_SIZE];
    if (!from_hex(bytes, sizeof bytes, text))
        return error_set(err, ALDER_INVALID, "'%.100s' is neither 'now' nor an event's cursor", text);
    if (!read_own_cursor(out, bytes, store, last_arrival) && !rewind)
        return error_set(err, ALDER_INVALID, "the cursor is from another data folder; each node has its own cursors");
    return ALDER_OK;
}

enum alder_status position_parse_bookmark(struct replay_position *given, struct live_position *cursor,
                                          struct store *store, const char *text, struct alder_error *err)
{
    uint8_t bytes[BOOKMARK_SIZE_MAX];
    size_t size = read_bookmark(bytes, text);
    if (size == 0)
        return ALDER_END;
    uint64_t last_arrival;
    TRY(history_last_arrival(store, &last_arrival, err));
    *given = read_order(bytes);
    *cursor = (struct live_position){0};
    for (size_t at = ORDER_SIZE; at < size; at += CURSOR_SIZE)
        read_own_cursor(cursor, bytes + at, store, last_arrival);
    return ALDER_OK;
}
