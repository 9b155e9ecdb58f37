#include "store/wipe.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "platform/file.h"
#include "store/page.h"

enum {
    PAGE = DATABASE_PAGE_SIZE,
    HEADER_FIRST_TRUNK_AT = 32,
    /* A trunk page of the free list holds the number of the next, a count, and that many numbers of leaves. */
    TRUNK_LEAVES_MAX = PAGE / PAGE_NUMBER_SIZE - 2,
};

static const uint8_t zeros[PAGE];

static off_t start_of(uint64_t page)
{
    return (off_t)((page - 1) * PAGE);
}

static int read_at(int fd, uint8_t *bytes, size_t len, off_t at)
{
    errno = EIO; /* For a short read, as below for a short write. */
    return pread(fd, bytes, len, at) == (ssize_t)len ? 0 : errno;
}

static int write_at(int fd, const uint8_t *bytes, size_t len, off_t at)
{
    errno = EIO;
    return pwrite(fd, bytes, len, at) == (ssize_t)len ? 0 : errno;
}

/* Zeroes the last `len` bytes of a page, unless they are zero. */
static int wipe_end(int fd, uint64_t page, size_t len)
{
    uint8_t bytes[PAGE];
    off_t at = start_of(page + 1) - (off_t)len;
    int code = read_at(fd, bytes, len, at);
    return code != 0 || memcmp(bytes, zeros, len) == 0 ? code : write_at(fd, zeros, len, at);
}

/* ---- Free pages ---- */

static bool is_marked(const uint8_t *marks, uint64_t page)
{
    return marks[page / CHAR_BIT] >> page % CHAR_BIT & 1;
}

void wiped_pages_forget(struct wiped_pages *wiped, uint64_t page)
{
    if (wiped->marks != NULL && page <= wiped->last)
        wiped->marks[page / CHAR_BIT] &= (uint8_t) ~(1 << page % CHAR_BIT);
}

struct free_list {
    int fd;
    uint64_t page_count;
    uint8_t *leaves; /* A mark for each. */
    uint32_t first_trunk;
};

static bool mark_leaf(struct free_list *list, uint32_t page)
{
    if (page < 2 || page > list->page_count || is_marked(list->leaves, page))
        return false;
    list->leaves[page / CHAR_BIT] |= (uint8_t)(1 << page % CHAR_BIT);
    return true;
}

static int read_free_list(struct free_list *list)
{
    uint8_t page[PAGE] = {0};
    int code = read_at(list->fd, page, PAGE, 0);
    struct page_cursor at = page_cursor_at(page, HEADER_FIRST_TRUNK_AT);
    uint32_t trunk = list->first_trunk = page_take_uint(&at, PAGE_NUMBER_SIZE);
    uint32_t left = page_take_uint(&at, PAGE_NUMBER_SIZE);
    while (code == 0 && trunk != 0) {
        if (trunk < 2 || trunk > list->page_count || left > list->page_count)
            return WIPE_BAD_FREE_LIST;
        if ((code = read_at(list->fd, page, PAGE, start_of(trunk))) != 0)
            return code;
        at = page_cursor_at(page, 0);
        trunk = page_take_uint(&at, PAGE_NUMBER_SIZE);
        uint32_t count = page_take_uint(&at, PAGE_NUMBER_SIZE);
        if (count > TRUNK_LEAVES_MAX || count >= left)
            return WIPE_BAD_FREE_LIST;
        left -= count + 1;
        while (count-- > 0)
            if (!mark_leaf(list, page_take_uint(&at, PAGE_NUMBER_SIZE)))
                return WIPE_BAD_FREE_LIST;
    }
    return code == 0 && left != 0 ? WIPE_BAD_FREE_LIST : code;
}

/* Past its list of leaves, a trunk still holds what the page held before. */
static int wipe_trunks(const struct free_list *list)
{
    int code = 0;
    for (uint64_t trunk = list->first_trunk; code == 0 && trunk != 0;) {
        uint8_t head[2 * PAGE_NUMBER_SIZE];
        if ((code = read_at(list->fd, head, sizeof head, start_of(trunk))) != 0)
            break;
        size_t count = (size_t)min_u64(bytes_get_uint(head + PAGE_NUMBER_SIZE, PAGE_NUMBER_SIZE), TRUNK_LEAVES_MAX);
        code = wipe_end(list->fd, trunk, (TRUNK_LEAVES_MAX - count) * PAGE_NUMBER_SIZE);
        trunk = bytes_get_uint(head, PAGE_NUMBER_SIZE);
    }
    return code;
}

static int wipe_run(int fd, uint64_t first, uint64_t end, struct wiped_pages *wiped)
{
    if (file_punch_hole(fd, start_of(first), start_of(end) - start_of(first)) == 0) {
        wiped->has_made_holes = true;
        return 0;
    }
    int code = 0;
    for (uint64_t page = first; code == 0 && page < end; page++)
        code = wipe_end(fd, page, PAGE);
    return code;
}

static int wipe_leaves(const struct free_list *list, struct wiped_pages *wiped)
{
    int code = 0;
    for (uint64_t page = 1, run = 0; code == 0 && page <= list->page_count + 1; page++) {
        bool is_due = page <= list->page_count && is_marked(list->leaves, page) &&
                      !(page <= wiped->last && is_marked(wiped->marks, page));
        if (!is_due && run > 0)
            code = wipe_run(list->fd, page - run, page, wiped);
        run = is_due ? run + 1 : 0;
    }
    return code;
}

int wipe_free_pages(int fd, uint64_t page_count, struct wiped_pages *wiped)
{
    struct free_list list = {fd, page_count, .leaves = calloc((size_t)(page_count / CHAR_BIT + 1), 1)};
    int code = list.leaves == NULL ? ENOMEM : read_free_list(&list);
    if (code == 0)
        code = wipe_leaves(&list, wiped);
    if (code == 0)
        code = wipe_trunks(&list);
    free(code == 0 ? wiped->marks : list.leaves);
    if (code == 0)
        *wiped = (struct wiped_pages){list.leaves, page_count, wiped->has_made_holes};
    return code;
}

/* ---- Slack in the pages of format 1 ---- */

/* A chain that is not as long as its cell says is damaged, and is left for a rebuild. */
static int wipe_overflow(int fd, uint64_t page_count, struct page_cursor cell, bool has_rowid)
{
    uint64_t size = page_take_varint(&cell), local = page_local_size(size, has_rowid);
    if (has_rowid)
        page_take_varint(&cell);
    page_take_bytes(&cell, local);
    uint64_t next = page_take_uint(&cell, PAGE_NUMBER_SIZE), last = 0;
    size_t slack = page_overflow_slack(size, has_rowid);
    if (slack == 0 || cell.failed || size / OVERFLOW_CAPACITY > page_count)
        return 0;
    for (uint64_t left = (size - local + slack) / OVERFLOW_CAPACITY; left > 0; left--) {
        uint8_t number[PAGE_NUMBER_SIZE];
        if (next < 2 || next > page_count)
            return 0;
        int code = read_at(fd, number, sizeof number, start_of(next));
        if (code != 0)
            return code;
        last = next;
        next = bytes_get_uint(number, sizeof number);
    }
    return next == 0 ? wipe_end(fd, last, slack) : 0;
}

static int wipe_page(int fd, uint64_t page_count, uint64_t number)
{
    uint8_t page[PAGE];
    int code = read_at(fd, page, PAGE, start_of(number));
    if (code != 0 || !page_is_of_tree(page, page_count))
        return code;
    if (page_wipe_gap(page))
        code = write_at(fd, page, PAGE, start_of(number));
    struct page_cursor pointers = page_cursor_at(page, page_header_size(page));
    for (uint64_t left = page[0] == TABLE_BRANCH ? 0 : bytes_get_uint(page + 3, 2); code == 0 && left > 0; left--) {
        struct page_cursor cell = page_cursor_at(page, page_take_uint(&pointers, 2));
        page_take_bytes(&cell, page_is_branch(page) ? PAGE_NUMBER_SIZE : 0);
        if (pointers.failed)
            break;
        code = wipe_overflow(fd, page_count, cell, page[0] == TABLE_LEAF);
    }
    return code;
}

int wipe_slack(int fd, uint64_t page_count)
{
    int code = 0;
    for (uint64_t number = 2; code == 0 && number <= page_count; number++)
        code = wipe_page(fd, page_count, number);
    return code;
}
