/* One write as this node has it, in a seal of the history or kept, and what it would make of a slot. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_WRITE_SOURCE_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_WRITE_SOURCE_H

#include "topic/history/graph/writer.h"
#include "topic/history/tables/kept_writes.h"
#include "topic/history/tables/value_slots.h"

struct write_source {
    const struct seal *seal;
    uint64_t arrival;
    bool is_kept;
    enum write_fate fate;
    struct slice content;
    uint64_t expires_ms;
    enum { VALIDITY_UNKNOWN, VALIDITY_VALID, VALIDITY_INVALID } validity;
};

/* Goes through the entries of a seal of the history. */
struct seal_writes {
    const struct seal_record *record;
    const struct bundle *bundle;
    struct value_entries entries;
    struct dag_list rest;
    struct slice body, tombstone;
};

struct seal_writes write_source_start(const struct seal_record *record, const struct bundle *bundle);
/* False after the last. *counts says whether that write does. */
bool write_source_next(struct seal_writes *writes, struct value_entry *entry, struct write_source *out, bool *counts);
struct write_source write_source_of_kept(const struct seal *seal, const struct kept_write *write);

struct held_write write_source_held(const struct history *h, const struct write_source *source,
                                    const struct value_entry *entry);
/* Whether its event, which is present, is valid. */
enum alder_status write_source_judge(struct history *h, const struct write_source *source, size_t index, bool *is_valid,
                                     struct alder_error *err);
/* What the write would make of the entry's slot, as far as that shows without a look at its event. */
enum holding write_source_holding(const struct write_source *source, const struct value_entry *entry,
                                  enum holding if_present);
/* Sets the row's holding, expiry and label to what the write would give it. */
enum alder_status write_source_describe(struct history *h, const struct write_source *source,
                                        const struct value_entry *entry, struct slot_row *row, struct alder_error *err);

#endif
