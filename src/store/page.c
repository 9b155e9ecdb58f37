#include "store/page.h"

#include <string.h>

enum {
    TABLE_LOCAL_MAX = DATABASE_PAGE_SIZE - 35,
    INDEX_LOCAL_MAX = (DATABASE_PAGE_SIZE - 12) * 64 / 255 - 23,
    LOCAL_MIN = (DATABASE_PAGE_SIZE - 12) * 32 / 255 - 23,
    FIRST_FREE_BLOCK_AT = 1,
    CELL_COUNT_AT = 3,
    CELLS_START_AT = 5,
};

struct slice page_take_bytes(struct page_cursor *at, uint64_t len)
{
    at->failed |= len > at->rest.len;
    struct slice taken = {at->rest.data, at->failed ? 0 : (size_t)len};
    at->rest = (struct slice){at->rest.data + taken.len, at->rest.len - taken.len};
    return taken;
}

uint32_t page_take_uint(struct page_cursor *at, size_t size)
{
    struct slice bytes = page_take_bytes(at, size);
    return (uint32_t)bytes_get_uint(bytes.data, bytes.len);
}

uint64_t page_take_varint(struct page_cursor *at)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint32_t byte = page_take_uint(at, 1);
        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | page_take_uint(at, 1);
}

struct page_cursor page_cursor_at(const uint8_t *page, size_t offset)
{
    struct page_cursor at = {.rest = {page, DATABASE_PAGE_SIZE}};
    page_take_bytes(&at, offset);
    return at;
}

uint64_t page_local_size(uint64_t record_size, bool has_rowid)
{
    uint64_t local_max = has_rowid ? TABLE_LOCAL_MAX : INDEX_LOCAL_MAX;
    if (record_size <= local_max)
        return record_size;
    uint64_t local = LOCAL_MIN + (record_size - LOCAL_MIN) % OVERFLOW_CAPACITY;
    return local <= local_max ? local : LOCAL_MIN;
}

size_t page_overflow_slack(uint64_t record_size, bool has_rowid)
{
    size_t last = (size_t)((record_size - page_local_size(record_size, has_rowid)) % OVERFLOW_CAPACITY);
    return last == 0 ? 0 : OVERFLOW_CAPACITY - last;
}

/* With its type in the record's header. */
static uint64_t column_size(size_t len)
{
    uint64_t size = len + 1;
    for (uint64_t type = 12 + 2 * (uint64_t)len; type >= 0x80; type >>= 7)
        size++;
    return size;
}

/* The padding's own type can then take two bytes more, and those go into the cell. */
size_t page_padding(const struct store_write *write)
{
    enum store_layout layout = store_table_layout(write->table);
    uint64_t key = column_size(layout == STORE_NUMBERED ? 0 : write->key.len);
    return page_overflow_slack(1 + key + column_size(write->value.len) + column_size(0), layout != STORE_SMALL);
}

/* Any other page starts with a page number, whose first byte is too small to be taken for a type. */
bool page_is_of_tree(const uint8_t *page, uint64_t page_count)
{
    return (page_is_branch(page) || page[0] == INDEX_LEAF || page[0] == TABLE_LEAF) && page[0] > (page_count >> 24) + 1;
}

bool page_wipe_gap(uint8_t *page)
{
    size_t start = page_header_size(page) + 2 * (size_t)bytes_get_uint(page + CELL_COUNT_AT, 2);
    size_t end = (size_t)bytes_get_uint(page + CELLS_START_AT, 2);
    size_t free_block = (size_t)bytes_get_uint(page + FIRST_FREE_BLOCK_AT, 2);
    if (start >= end || end > DATABASE_PAGE_SIZE || (free_block != 0 && free_block < end))
        return false;
    /* A damaged header must not cost the rows that a rebuild could still read. */
    for (size_t at = page_header_size(page); at < start; at += 2)
        if (bytes_get_uint(page + at, 2) < end)
            return false;
    if (page[start] == 0 && memcmp(page + start, page + start + 1, end - start - 1) == 0)
        return false;
    memset(page + start, 0, end - start);
    return true;
}
