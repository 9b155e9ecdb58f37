/* The deletions that a topic's seals list, by what they delete. Each has a row for as long as its seal is held, and
 * counts while that stands. Only valid ones are filed: see notes_add_deletions. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_DELETIONS_H
#define ALDER_TOPIC_HISTORY_TABLES_DELETIONS_H

#include "topic/history/tables/seal_records.h"

/* The row's value is the encoded deletion. */
struct key deletions_key(uint64_t topic_number, const struct deletion *deletion, uint64_t arrival);

struct standing_deletion {
    struct slice encoded; /* Borrowed until the next read or write of a note. */
    struct held_seal seal;
};

/* A deletion that covers the event and stands, or ALDER_END. */
enum alder_status deletions_find(const struct history_view *view, const struct listed_event *event,
                                 struct standing_deletion *out, struct alder_error *err);
/* Which of a seal's events have one. It takes a seek for each event or for each of the topic's deletions, whichever
 * are fewer. */
enum alder_status deletions_find_covered(const struct history_view *view, const struct seal *seal,
                                         struct event_set *out, struct alder_error *err);
/* Moves the cursor, empty at first, to the next row, or gives ALDER_END. *out is zeroed unless its deletion stands. */
enum alder_status deletions_step(const struct history_view *view, struct key *cursor, struct standing_deletion *out,
                                 struct alder_error *err);
/* ALDER_END if no seal of the topic lists any. */
enum alder_status deletions_find_any(const struct history_view *view, struct alder_error *err);

/* Zeroed is before the first. */
struct admin_deletion {
    struct key key;
    struct deletion deletion; /* Borrowed as above. */
    struct held_seal seal;    /* Only its arrival, until it has been checked. */
};

/* Moves to the next deletion that has an appointment, standing or not, or gives ALDER_END. */
enum alder_status deletions_next_by_admin(const struct history_view *view, struct admin_deletion *cursor,
                                          struct alder_error *err);
/* ALDER_END unless it stands. */
enum alder_status deletions_check_by_admin(const struct history_view *view, const struct descriptor *current,
                                           struct admin_deletion *found, struct alder_error *err);

#endif
