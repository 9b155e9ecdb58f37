#include "store/carve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/page.h"

enum {
    PAGE = DATABASE_PAGE_SIZE,
    DEPTH_MAX = 20,
    FREE_LIST_AT = 32,
    /* In `owners`, besides a tree's number plus one. */
    OWNER_NONE = 0,
    OWNER_FREE_LIST = UINT8_MAX,
};

struct walk {
    struct carving *carving;
    uint32_t page_count;
    bool broken[CARVE_TREE_COUNT]; /* Some of its pages may be out of reach. */
    int read_error;                /* An errno value. It fails the walk, since the page may not be lost for good. */
    struct buffer record;
    uint8_t pages[DEPTH_MAX + 1][PAGE]; /* One for each depth, and the last for overflow and the free list. */
    uint8_t owners[];                   /* By page number. */
};

static bool has_rowid(unsigned tree)
{
    return tree == CARVE_ID_TREE || store_table_layout(tree) != STORE_SMALL;
}

static bool read_page(struct walk *walk, uint32_t number, uint8_t page[PAGE])
{
    if (number == 0 || number > walk->page_count)
        return false;
    errno = EIO; /* For a short read. */
    bool read = pread(walk->carving->fd, page, PAGE, (off_t)(number - 1) * PAGE) == PAGE;
    if (!read)
        walk->read_error = errno;
    return read;
}

/* False if the owner has been here before. Of two owners, one was sent here by a bad pointer. */
static bool claim(struct walk *walk, uint32_t number, uint8_t owner)
{
    if (number == 0 || number > walk->page_count)
        return false;
    uint8_t earlier = walk->owners[number];
    for (unsigned tree = 0; tree < CARVE_TREE_COUNT && earlier != OWNER_NONE; tree++)
        walk->broken[tree] |= tree + 1 == earlier || tree + 1 == owner;
    walk->owners[number] = owner;
    return earlier != owner;
}

/* Gathers a cell's record from its own page and its overflow pages. */
static bool read_record(struct walk *walk, struct page_cursor *cell, uint64_t size, bool rowid)
{
    struct slice part = page_take_bytes(cell, page_local_size(size, rowid));
    buffer_clear(&walk->record);
    buffer_append(&walk->record, part.data, part.len);
    if (size > (uint64_t)walk->page_count * PAGE)
        return false;
    for (struct page_cursor at = *cell; !at.failed && !walk->record.failed && walk->record.len < size;) {
        uint32_t next = page_take_uint(&at, 4);
        if (!read_page(walk, next, walk->pages[DEPTH_MAX]))
            return false;
        size_t left = (size_t)size - walk->record.len;
        buffer_append(&walk->record, walk->pages[DEPTH_MAX] + 4, left < PAGE - 4 ? left : PAGE - 4);
        at = page_cursor_at(walk->pages[DEPTH_MAX], 0);
    }
    return !cell->failed;
}

/* Type 0 is null, and types from 12 up are byte strings. Only the store id is an integer. Elsewhere an integer is the
 * rowid in one of SQLite's own indexes, whose pages look like those of a table without a rowid. */
static struct slice take_column(struct page_cursor *header, struct page_cursor *body, unsigned tree)
{
    static const uint8_t sizes[12] = {0, 1, 2, 3, 4, 6, 8, 8};
    uint64_t type = page_take_varint(header);
    header->failed |= type > 0 && type < 12 && tree != CARVE_ID_TREE;
    return page_take_bytes(body, type < 12 ? sizes[type] : (type - 12) / 2);
}

static bool parse_record(struct slice record, unsigned tree, struct store_row *out)
{
    struct page_cursor header = {.rest = record}, body = header;
    struct slice whole_header = page_take_bytes(&body, page_take_varint(&header));
    if (tree != CARVE_ID_TREE)
        out->key = take_column(&header, &body, tree);
    out->value = take_column(&header, &body, tree);
    if (record.len - header.rest.len < whole_header.len) /* A row of format 2 has one more. */
        take_column(&header, &body, tree);
    return !header.failed && !body.failed && body.rest.len == 0 && record.len - header.rest.len == whole_header.len;
}

static enum alder_status keep_cell(struct walk *walk, unsigned tree, struct page_cursor cell, struct alder_error *err)
{
    uint8_t number[STORE_NUMBER_SIZE];
    struct store_row row = {0};
    uint64_t size = page_take_varint(&cell), rowid = has_rowid(tree) ? page_take_varint(&cell) : 0;
    bool sound = read_record(walk, &cell, size, has_rowid(tree));
    TRY(buffer_status(&walk->record, err));
    sound = sound && parse_record(buffer_view(&walk->record), tree, &row) && rowid <= INT64_MAX;
    if (tree == CARVE_ID_TREE || store_table_layout(tree) == STORE_NUMBERED)
        row.key = row.key.len == 0 ? store_number(number, rowid) : (struct slice){0};
    if (sound && row.key.len > 0 && row.key.len <= STORE_KEY_MAX)
        return walk->carving->keep(walk->carving->context, tree, row, err);
    walk->carving->has_gaps[tree] = true;
    return ALDER_OK;
}

static bool suits(const uint8_t page[PAGE], unsigned tree)
{
    return has_rowid(tree) ? page[0] == TABLE_LEAF || page[0] == TABLE_BRANCH
                           : page[0] == INDEX_LEAF || page[0] == INDEX_BRANCH;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static enum alder_status walk_page(struct walk *walk, unsigned tree, uint32_t number, size_t depth,
                                   struct alder_error *err)
{
    uint8_t *page = walk->pages[depth];
    if (depth == DEPTH_MAX || !read_page(walk, number, page) || !suits(page, tree) ||
        !claim(walk, number, (uint8_t)(tree + 1))) {
        walk->broken[tree] = true;
        walk->carving->has_gaps[tree] = true;
        return ALDER_OK;
    }
    /* The cell pointers end where the cells begin, which bounds a count that is false. */
    size_t header_size = page_header_size(page), cells_at = (size_t)bytes_get_uint(page + 5, 2);
    struct page_cursor pointers = page_cursor_at(page, header_size);
    for (uint64_t i = 0; i < bytes_get_uint(page + 3, 2) && header_size + 2 * i < cells_at && !pointers.failed; i++) {
        struct page_cursor cell = page_cursor_at(page, page_take_uint(&pointers, 2));
        if (page_is_branch(page))
            TRY(walk_page(walk, tree, page_take_uint(&cell, 4), depth + 1, err));
        if (page[0] != TABLE_BRANCH)
            TRY(keep_cell(walk, tree, cell, err));
    }
    return page_is_branch(page) ? walk_page(walk, tree, (uint32_t)bytes_get_uint(page + 8, 4), depth + 1, err)
                                : ALDER_OK;
}

/* Free pages can still hold rows that were deleted. */
static void claim_free_pages(struct walk *walk)
{
    uint8_t *page = walk->pages[DEPTH_MAX];
    uint32_t trunk = read_page(walk, 1, page) ? (uint32_t)bytes_get_uint(page + FREE_LIST_AT, 4) : 0;
    while (read_page(walk, trunk, page) && claim(walk, trunk, OWNER_FREE_LIST)) {
        struct page_cursor at = page_cursor_at(page, 0);
        trunk = page_take_uint(&at, 4);
        uint32_t count = page_take_uint(&at, 4);
        if (count > at.rest.len / 4)
            return;
        while (count-- > 0)
            claim(walk, page_take_uint(&at, 4), OWNER_FREE_LIST);
    }
}

/* The tree to which a page that none has reached belongs: the only broken one of its kind. Of several, the bundles
 * take it, since a false one does no harm. */
static bool find_adopter(const struct walk *walk, const bool broken[CARVE_TREE_COUNT], unsigned *out)
{
    const uint8_t *page = walk->pages[0];
    size_t fitting = 0;
    for (unsigned tree = 0; tree < STORE_TABLE_COUNT; tree++) {
        if (!broken[tree] || !suits(page, tree))
            continue;
        *out = tree;
        if (tree == STORE_BODIES)
            return true;
        fitting++;
    }
    return fitting == 1;
}

static enum alder_status walk_file(struct walk *walk, struct alder_error *err)
{
    for (unsigned tree = 0; tree < CARVE_TREE_COUNT; tree++)
        TRY(walk_page(walk, tree, walk->carving->roots[tree], 0, err));
    claim_free_pages(walk);
    bool broken[CARVE_TREE_COUNT];
    memcpy(broken, walk->broken, sizeof broken);
    for (uint32_t number = 2; number <= walk->page_count; number++) {
        unsigned tree;
        if (walk->owners[number] == OWNER_NONE && read_page(walk, number, walk->pages[0]) &&
            find_adopter(walk, broken, &tree))
            TRY(walk_page(walk, tree, number, 0, err));
    }
    return walk->read_error == 0 ? ALDER_OK : error_system(err, walk->read_error, "cannot read the damaged database");
}

enum alder_status carve_rows(struct carving *carving, struct alder_error *err)
{
    struct stat file;
    if (fstat(carving->fd, &file) != 0)
        return error_system(err, errno, "cannot read the damaged database");
    uint32_t page_count = (uint32_t)(file.st_size / PAGE);
    SCOPED_MEMORY struct walk *walk = calloc(1, sizeof *walk + page_count + 1);
    if (!walk)
        return error_no_memory(err);
    walk->carving = carving;
    walk->page_count = page_count;
    enum alder_status status = walk_file(walk, err);
    buffer_free(&walk->record);
    return status;
}
