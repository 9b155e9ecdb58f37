/* What the history says of a file, and so what this node tells others about it. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_BOOKS_H
#define ALDER_TOPIC_REPLICATE_FILES_BOOKS_H

#include "topic/history/tables/files.h"
#include "topic/replicate/common/env.h"

/* The values are those of the wire. */
enum stance {
    STANCE_UNKNOWN, /* No event here names the file. */
    STANCE_DECLINES,
    STANCE_NO_ROOM,
    STANCE_SOME,   /* It may hold parts, and does not mean to get the rest. */
    STANCE_TAKING, /* It means to get all of it. */
    STANCE_WHOLE,
};

struct books {
    struct env *env;
    /* The file that was looked up last, and the count of changes at that time. A transfer asks for one many times. */
    struct file_ref recent;
    uint64_t recent_changes;
    bool has_recent;
};

static inline const struct file_totals *books_totals(const struct books *books)
{
    return &history_state(books->env->history)->files;
}

/* False unless the file stands, both on disk and after what is yet to be committed. Gives the later entry. */
bool books_find(struct books *books, const struct file_id *id, struct file_entry *out);
/* The same for its reference alone, which lasts until the next call. */
const struct file_ref *books_find_ref(struct books *books, const struct file_id *id);
/* Whether the node is to fetch the file unasked, in which case room is set aside for it if the overlay takes that. */
enum stance books_decide(struct books *books, const struct file_entry *file);
/* As books_decide, but a file counts as whole only once that has been committed. */
enum stance books_stance(struct books *books, const struct file_id *id);

#endif
