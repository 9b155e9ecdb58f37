/* Reading rows straight from the pages of a damaged file, as sqlite.org/fileformat2.html lays them out. SQLite itself
 * stops at a bad page, and so cannot reach the sound ones below or beyond it. */
#ifndef ALDER_STORE_CARVE_H
#define ALDER_STORE_CARVE_H

#include "topic/history/store/store.h"

/* The trees of a file: the tables, then the one that holds the store id. */
enum { CARVE_ID_TREE = STORE_TABLE_COUNT, CARVE_TREE_COUNT };

struct carving {
    int fd;                           /* A file with no write-ahead log. */
    uint32_t roots[CARVE_TREE_COUNT]; /* Page numbers. */
    /* Given each row that is well formed, in no order, and perhaps a key twice. The store id comes as a value. */
    enum alder_status (*keep)(void *context, unsigned tree, struct store_row row, struct alder_error *err);
    void *context;
    bool has_gaps[CARVE_TREE_COUNT]; /* Out: some of its rows could not be read. */
};

enum alder_status carve_rows(struct carving *carving, struct alder_error *err);

#endif
