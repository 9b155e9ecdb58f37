/* Inside src/store: zeroing what a database's file holds besides its rows. These calls go behind SQLite's back, so the
 * log must be empty: the file is then what every reader sees. Each returns 0 or an errno value. */
#ifndef ALDER_STORE_WIPE_H
#define ALDER_STORE_WIPE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

enum { WIPE_BAD_FREE_LIST = EILSEQ };

/* The free pages that are known to be wiped. Zeroed, there are none. */
struct wiped_pages {
    uint8_t *marks;
    uint64_t last; /* The greatest page number that has a mark. */
    bool has_made_holes;
};

/* For a page that is being written. */
void wiped_pages_forget(struct wiped_pages *wiped, uint64_t page);

/* Makes holes of the free pages, or zeros where the file system has no holes. It changes nothing if the free list does
 * not add up, since that may then name pages in use. */
int wipe_free_pages(int fd, uint64_t page_count, struct wiped_pages *wiped);
/* After that, for a file of format 1: reads every page, and zeroes the slack that format 2 never leaves. */
int wipe_slack(int fd, uint64_t page_count);

#endif
