/* The disk blocks under a database and its log.
 *
 * Two rules keep a full disk from being a dead end. A page enters the log only once the file has blocks for it, so a
 * checkpoint needs no room. And the file grows only while the log owns a reserve, in which deletions can commit. */
#ifndef ALDER_STORE_SPACE_H
#define ALDER_STORE_SPACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/wipe.h"

struct space {
    int file; /* SQLite's own descriptor: closing a second one would drop all of the process's locks on the file. */
    int log;
    uint64_t size;
    bool has_holes;
    bool has_reserve;
    bool spends_reserve;         /* Set by the caller, for a commit that may grow the file at the reserve's cost. */
    uint64_t run_start, run_end; /* The bytes of the file that the latest pages in the log are still to be given. */
    uint64_t free_pages;         /* As the latest commit left them. */
    uint64_t returned_pages;     /* Those among them that the file system has back. */
    struct wiped_pages wiped;
};

/* For the only connection that writes the database, once that has opened its log. */
enum alder_status space_open(struct space **out, const char *path, const char *log_path, uint64_t free_pages,
                             struct alder_error *err);
/* Once the connection is closed. Accepts NULL. */
void space_close(struct space *space);

/* These two return 0 or an errno value. A commit notes each page that it logs, and places them all before its end. */
int space_note_page(struct space *space, uint32_t page);
int space_place_pages(struct space *space);
/* After a checkpoint or a rollback, either of which can leave the file at another size. */
void space_measure(struct space *space);
/* After the log has been cut, which takes its reserve. */
void space_renew_reserve(struct space *space);
void space_note_free_pages(struct space *space, uint64_t free_pages);

/* In bytes: what commits can still use, on the disk, in the log and in free pages. */
uint64_t space_room(const struct space *space);
/* In bytes: the free pages that still take up the disk. */
uint64_t space_unreturned(const struct space *space);
uint64_t space_log_size(const struct space *space);
/* In bytes: the database as the last whole checkpoint left it. */
uint64_t space_checkpointed_size(const struct space *space);
/* As wipe_free_pages. */
int space_give_back(struct space *space);

#endif
