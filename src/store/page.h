/* The pages of a database, as sqlite.org/fileformat2.html lays them out, and their slack: the bytes that belong to no
 * row. SQLite leaves old rows there, also under secure_delete. */
#ifndef ALDER_STORE_PAGE_H
#define ALDER_STORE_PAGE_H

#include "topic/history/store/store.h"

enum {
    DATABASE_PAGE_SIZE = 8192,
    PAGE_NUMBER_SIZE = 4,
    OVERFLOW_CAPACITY = DATABASE_PAGE_SIZE - PAGE_NUMBER_SIZE, /* Such a page starts with the number of the next. */
};

/* A page's first byte. A table with a rowid has its rows in leaves; any other is an index, with rows all over. */
enum { INDEX_BRANCH = 2, TABLE_BRANCH = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };

static inline bool page_is_branch(const uint8_t *page)
{
    return page[0] == TABLE_BRANCH || page[0] == INDEX_BRANCH;
}

static inline size_t page_header_size(const uint8_t *page)
{
    return page_is_branch(page) ? 12 : 8;
}

/* Reads stop at the end of the page, and leave `failed` set. */
struct page_cursor {
    struct slice rest;
    bool failed;
};

struct page_cursor page_cursor_at(const uint8_t *page, size_t offset);
struct slice page_take_bytes(struct page_cursor *at, uint64_t len);
uint32_t page_take_uint(struct page_cursor *at, size_t size);
uint64_t page_take_varint(struct page_cursor *at);

/* How much of a record lies in its cell. The rest is on overflow pages. */
uint64_t page_local_size(uint64_t record_size, bool has_rowid);
/* The slack at the end of its last overflow page. */
size_t page_overflow_slack(uint64_t record_size, bool has_rowid);
/* How many zeros a row needs in its third column to leave no such slack. They take no further page. */
size_t page_padding(const struct store_write *write);

/* Whether it is a page of a tree, in a file of about that many pages. */
bool page_is_of_tree(const uint8_t *page, uint64_t page_count);
/* For such a page: zeroes the gap between its cell pointers and its cells. False if that changed nothing. */
bool page_wipe_gap(uint8_t *page);

#endif
