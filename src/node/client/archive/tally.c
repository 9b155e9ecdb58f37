#include "node/client/archive/tally.h"

#include "node/client/topics/held.h"
#include "topic/history/read/ranges.h"
#include "topic/history/tables/seal_records.h"
#include "topic/history/write/admit.h"

/* So that a long count does not pin the write-ahead log. */
enum { READS_PER_TRANSACTION = 1024 };

enum alder_status import_tally_start(struct alder_node *node, const struct topic_ref *topic, uint64_t *arrival,
                                     struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &topic->id, err);
    *arrival = status == ALDER_OK ? view.state.last_arrival : 0;
    return status == ALDER_NOT_FOUND ? ALDER_OK : status;
}

static enum alder_status count_archived(struct alder_import_report *report, struct database *database,
                                        const struct history_view *view, struct archive_index *index,
                                        struct alder_error *err)
{
    struct indexed_seal seal = {0};
    for (uint64_t reads = 1;; reads++) {
        TRY(archive_index_next_seal(index, &seal, err));
        if (reads % READS_PER_TRANSACTION == 0)
            database_end_read(database);
        uint64_t arrival;
        enum shelf shelf = SHELF_STANDING;
        if (seal.valid_events > 0 && view->state.shelved[SHELF_WITHDRAWN] > 0)
            TRY(end_is_ok(shelves_find(view, &seal.key, &arrival, &shelf, err)));
        if (shelf == SHELF_WITHDRAWN)
            report->withdrawn += seal.valid_events;
        else
            *(seal.verdict == ADMIT_NEW ? &report->added : &report->known) += seal.valid_events;
    }
}

static enum alder_status count_others(struct alder_import_report *report, struct database *database,
                                      const struct history_view *view, struct archive_index *index, uint64_t start,
                                      struct alder_error *err)
{
    struct history_change change = {.position = start};
    for (uint64_t reads = 1; change.position < view->state.last_arrival; reads++) {
        if (reads % READS_PER_TRANSACTION == 0)
            database_end_read(database);
        TRY(history_next_change(view, change.position, &change, err));
        if (change.kind != CHANGE_WITHDRAWN)
            continue;
        struct indexed_seal archived = {0};
        TRY(end_is_ok(archive_index_find_seal(index, &change.seal.key, &archived, err)));
        report->withdrawn += archived.valid_events > 0 ? 0 : change.valid_events;
    }
    return ALDER_OK;
}

enum alder_status import_tally(struct alder_import_report *report, struct alder_node *node, struct archive *archive,
                               uint64_t start, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &archive->topic.id, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    TRY(end_is_ok(count_archived(report, database, &view, &archive->index, err)));
    bool any_withdrawn = view.state.shelved[SHELF_WITHDRAWN] > 0;
    return any_withdrawn ? end_is_ok(count_others(report, database, &view, &archive->index, start, err)) : ALDER_OK;
}
