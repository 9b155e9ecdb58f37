/* The keys and values of the rows about files. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_FILE_ROWS_H
#define ALDER_TOPIC_HISTORY_TABLES_FILE_ROWS_H

#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/file_entry.h"
#include "topic/history/tables/layout.h"

/* Where a seal's event names a file. */
struct file_name {
    uint64_t arrival;
    size_t index;
    struct file_id id;
    bool stands;
};

/* Moves to the seal's next. Start with the arrival, and SIZE_MAX as the index. */
enum alder_status files_next_name(const struct history_view *view, struct file_name *name, struct alder_error *err);
struct file_name files_read_name(struct entry row);
/* As files_next, without reading the entry. */
enum alder_status files_next_id(struct store *store, uint64_t topic_number, struct file_id *id,
                                struct alder_error *err);
/* Gives ALDER_CORRUPT. */
enum alder_status files_damaged(struct alder_error *err);

struct key files_key_of_id(uint64_t topic_number, enum section section, const struct file_id *id);
struct key files_key_of_name(uint64_t topic_number, const struct file_name *name);
struct key files_key_of_lacking(uint64_t topic_number, const struct file_entry *file);
struct key files_key_of_own(uint64_t topic_number, const struct file_entry *file);
/* In SECTION_FILE_LEASES or SECTION_FILE_LOANS. */
struct key files_key_of_term(uint64_t topic_number, enum section section, uint64_t term, const struct file_id *id);
struct key files_key_of_confirmation(uint64_t topic_number, const struct file_id *id, const struct peer_id *reader);
void files_write_entry(struct buffer *out, const struct file_entry *file);
enum alder_status files_read_entry(struct file_entry *out, struct file_id id, struct slice value,
                                   struct alder_error *err);

#endif
