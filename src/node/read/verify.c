/* Checking the store again: the database's own structure, then each topic's hashes, signatures and rules. */
#include "topic/history/verify.h"

#include <stdio.h>
#include <stdlib.h>

#include "node/client/result.h"
#include "node/client/settling.h"
#include "node/read/held.h"
#include "node/read/salvage.h"
#include "node/verifier_pool.h"

enum { FINDINGS_MAX = 100, REPAIR_BATCH = 256 };

struct inspection {
    struct alder_node *node;
    bool repair;
    bool salvaged;
    struct database *database;
    struct verifier_pool *pool;
    struct alder_verify_report report;
    struct text_list findings;
    struct topic_text topic;
    ARRAY_OF(struct seal_key) damaged;
    struct alder_error beyond_repair; /* Reported last, so that the other topics are still repaired. */
    bool out_of_memory;
};

static void note_finding(void *context, const struct seal_key *damaged, const char *finding)
{
    struct inspection *inspection = context;
    char text[sizeof inspection->topic + ALDER_ERROR_SIZE + 2];
    (void)snprintf(text, sizeof text, "%s%s%s", inspection->topic.text, *inspection->topic.text ? ": " : "", finding);
    if (inspection->findings.count < FINDINGS_MAX && !text_list_add(&inspection->findings, slice_from_text(text)))
        inspection->out_of_memory = true;
    size_t count = inspection->damaged.count;
    if (!damaged || !inspection->repair ||
        (count > 0 && seal_key_compare(damaged, &inspection->damaged.items[count - 1]) == 0))
        return;
    struct seal_key *slot = ARRAY_PUSH(&inspection->damaged);
    if (slot)
        *slot = *damaged;
    else
        inspection->out_of_memory = true;
}

/* Rows that cannot be read are one more fault to report, not a reason to report nothing. */
static enum alder_status note_if_corrupt(struct inspection *inspection, enum alder_status status,
                                         const struct alder_error *cause, struct alder_error *err)
{
    if (status == ALDER_CORRUPT) {
        inspection->report.faults++;
        note_finding(inspection, NULL, cause->message);
    } else if (status != ALDER_OK) {
        return error_set(err, status, "%s", cause->message);
    }
    return ALDER_OK;
}

static enum alder_status drop_damaged(struct inspection *inspection, const struct topic_ref *topic,
                                      struct alder_error *err)
{
    for (size_t done = 0, count; done < inspection->damaged.count; done += count) {
        count = inspection->damaged.count - done < REPAIR_BATCH ? inspection->damaged.count - done : REPAIR_BATCH;
        TRY(node_repair(inspection->node, topic, inspection->damaged.items + done, count, err));
        inspection->report.dropped += count;
    }
    inspection->damaged.count = 0;
    return ALDER_OK;
}

/* A host that is running will finish a change of standing, so only one that was abandoned is a fault. */
static enum alder_status check_settled(struct inspection *inspection, struct history_view *view,
                                       struct alder_error *err)
{
    enum alder_status status = settling_await_if_running(inspection->node, inspection->database, view, err);
    if (status != ALDER_END)
        return status;
    inspection->report.faults++;
    note_finding(inspection, NULL,
                 "the withdrawals or returns that its new rules call for were cut short; reading it finishes them");
    return inspection->repair ? settling_await(inspection->node, inspection->database, view, err) : ALDER_OK;
}

static enum alder_status run_steps(struct inspection *inspection, const struct topic_ref *topic, struct verify_run *run,
                                   struct alder_error *err)
{
    struct history_view view;
    TRY(history_view_open(&view, database_store(inspection->database), &topic->id, err));
    uint64_t expected = view.state.seals - view.state.damaged;
    for (enum alder_status status = ALDER_OK; status != ALDER_END;) {
        TRY(node_check_interrupt(inspection->node, err));
        TRY(history_view_open(&view, database_store(inspection->database), &topic->id, err));
        status = history_verify_step(&view, run, err);
        database_end_read(inspection->database);
        TRY(end_is_ok(status));
        TRY(drop_damaged(inspection, topic, err));
    }
    if (inspection->salvaged && run->counts.seals + run->counts.faults < expected)
        return error_set(err, ALDER_CORRUPT, "part of its list of seals is lost");
    return check_settled(inspection, &view, err);
}

static enum alder_status inspect_topic(struct inspection *inspection, const struct topic_ref *topic,
                                       struct alder_error *err)
{
    struct alder_error cause;
    struct verify_run run = {
        .verifier = verifier_pool_verifier(inspection->pool), .report = note_finding, .context = inspection};
    inspection->topic = topic_format(&topic->owner, topic->name.text);
    enum alder_status status = inspection->database ? run_steps(inspection, topic, &run, &cause) : ALDER_NOT_FOUND;
    if (status == ALDER_NOT_FOUND)
        return held_not_found(topic, err);
    struct alder_verify_report *report = &inspection->report;
    report->topics++;
    report->seals += run.counts.seals;
    report->events += run.counts.events;
    report->invalid_events += run.counts.invalid_events;
    report->dangling_parents += run.counts.dangling_parents;
    report->faults += run.counts.faults;
    if (status == ALDER_CORRUPT && inspection->repair)
        error_set(&inspection->beyond_repair, status,
                  "%s cannot be repaired: %s; leave it with a purge, and sync it anew", inspection->topic.text,
                  cause.message);
    return note_if_corrupt(inspection, status, &cause, err);
}

static enum alder_status inspect_all(struct inspection *inspection, struct alder_error *err)
{
    struct alder_error cause;
    if (!inspection->database)
        return ALDER_OK;
    topic_refs held = {0};
    enum alder_status status =
        note_if_corrupt(inspection, held_list_topics(inspection->node, NULL, &held, &cause), &cause, err);
    for (size_t i = 0; i < held.count && status == ALDER_OK; i++)
        status = inspect_topic(inspection, &held.items[i], err);
    free(held.items);
    return status;
}

/* Leaves no database open if it is too damaged for that. */
static enum alder_status open_database(struct inspection *inspection, bool check_pages, struct alder_error *err)
{
    struct alder_error cause;
    enum alder_status status = held_open_database(&inspection->database, inspection->node, &cause);
    if (inspection->database && check_pages)
        status = database_check(inspection->database, &cause);
    TRY(note_if_corrupt(inspection, status, &cause, err));
    if (status == ALDER_OK || !inspection->repair)
        return ALDER_OK;
    struct salvage_note note;
    database_close(inspection->database);
    inspection->database = NULL;
    TRY(salvage_folder(&note, node_folder(inspection->node), err));
    note_finding(inspection, NULL, note.text);
    inspection->salvaged = true;
    return held_open_database(&inspection->database, inspection->node, err);
}

static enum alder_status inspect(struct inspection *inspection, const char *topic, struct alder_error *err)
{
    TRY(open_database(inspection, !topic || inspection->repair, err));
    if (!topic || inspection->salvaged || (!inspection->database && inspection->report.faults > 0))
        return inspect_all(inspection, err);
    struct topic_ref ref;
    TRY(node_resolve_topic(inspection->node, topic, &ref, err));
    return inspect_topic(inspection, &ref, err);
}

static struct alder_verify_report *describe(struct result *result, const struct inspection *inspection)
{
    struct alder_verify_report *placed = result_copy(result, &inspection->report, sizeof *placed);
    struct alder_strings findings = result_strings(result, &inspection->findings);
    if (placed)
        placed->findings = findings;
    return placed;
}

enum alder_status alder_verify(struct alder_node *node, const char *topic, bool repair,
                               struct alder_verify_report **out, struct alder_error *err)
{
    struct inspection inspection = {.node = node, .repair = repair, .pool = verifier_pool_new()};
    enum alder_status status = inspection.pool ? inspect(&inspection, topic, err) : error_no_memory(err);
    if (status == ALDER_OK && inspection.out_of_memory)
        status = error_no_memory(err);
    if (status == ALDER_OK && inspection.beyond_repair.status != ALDER_OK)
        status = error_set(err, ALDER_CORRUPT, "%s", inspection.beyond_repair.message);
    struct result result = {0};
    describe(&result, &inspection);
    if (status == ALDER_OK && (status = result_allocate(&result, err)) == ALDER_OK)
        *out = describe(&result, &inspection);
    database_close(inspection.database);
    verifier_pool_free(inspection.pool);
    text_list_free(&inspection.findings);
    free(inspection.damaged.items);
    return status;
}
