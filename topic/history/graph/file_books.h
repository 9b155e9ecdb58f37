/* Keeping the entries of tables/files.h in line with the seals that name them, and the lists and totals in line with
 * the entries. A seal that names no file costs a look at one flag. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_FILE_BOOKS_H
#define ALDER_TOPIC_HISTORY_GRAPH_FILE_BOOKS_H

#include "event/event.h"
#include "topic/history/graph/writer.h"
#include "topic/history/tables/file_rows.h"
#include "topic/history/tables/files.h"

/* Saves an entry and refiles it. `before` is NULL for a new one. One that nothing names any more is deleted, and its
 * file is listed for removal. */
enum alder_status file_books_change(struct history *h, const struct file_entry *before, const struct file_entry *after,
                                    struct alder_error *err);
/* Lists a file of a purged topic for removal, unless a later topic has it. */
enum alder_status file_books_doom(struct history_node *node, uint64_t topic_number, const struct file_id *id,
                                  struct alder_error *err);

/* An entry for an event's or a request's file, with nothing held and no name. False if there is no file. */
bool file_books_describe(struct file_entry *out, const struct event *event);
/* Marks an entry as that of a file which has just been written into this node's folder. */
void file_books_mark_published(struct file_entry *file);

/* Notes that an event of a seal names the file, unless that is known. The caller then files the record. */
enum alder_status file_books_add_name(struct history *h, struct seal_record *record, size_t index,
                                      const struct file_entry *described, struct alder_error *err);
/* The same for those of the seal's bodies that are in the set. With is_new, the seal has just been made here. */
enum alder_status file_books_add_names(struct history *h, struct seal_record *record, struct dag_list bodies,
                                       const struct event_set *events, bool is_new, struct alder_error *err);
/* For filing_change. The record is NULL once the seal has gone. */
enum alder_status file_books_refile(struct history *h, uint64_t arrival, const struct seal_record *record,
                                    struct alder_error *err);

/* Both in one, for a kept write (tables/kept_writes.h). `described` is NULL once it names its file no longer. Retention
 * does not count a file that only kept writes name. */
enum alder_status file_books_keep(struct history *h, uint64_t arrival, size_t index, const struct file_entry *described,
                                  bool stands, struct alder_error *err);

/* Whether a seal names a file that is pinned on a keeper, and one that is lent. */
struct file_holds {
    bool is_pinned, is_lent;
};

enum alder_status file_books_find_holds(const struct history *h, const struct seal_record *record,
                                        struct file_holds *out, struct alder_error *err);

/* For an audit: what follows from an entry, and whether an event that named a file still does. */

enum { FILE_LISTS_MAX = 4 };

struct file_lists {
    size_t count;
    struct key keys[FILE_LISTS_MAX];
};

struct file_lists file_books_lists_of(uint64_t number, const struct file_entry *file);
void file_books_count(struct file_totals *totals, const struct file_entry *file, bool add);
bool file_books_holds_event(const struct seal_record *record, size_t index);

#endif
