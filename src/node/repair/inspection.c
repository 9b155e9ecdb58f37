#include "node/repair/inspection.h"

#include <stdio.h>
#include <stdlib.h>

#include "topic/history/repair/audit.h"

enum { FINDINGS_MAX = 100 };

void inspection_note(struct inspection *inspection, const char *finding)
{
    struct topic_text topic = {""};
    if (!cid_is_none(&inspection->topic.id))
        topic = topic_format(&inspection->topic.owner, inspection->topic.name.text);
    char text[sizeof topic + 2 * (size_t)ALDER_ERROR_SIZE];
    (void)snprintf(text, sizeof text, "%s%s%s", topic.text, *topic.text ? ": " : "", finding);
    if (inspection->findings.count < FINDINGS_MAX && !text_list_add(&inspection->findings, slice_from_text(text)))
        inspection->out_of_memory = true;
}

static void take_finding(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding)
{
    struct inspection *inspection = context;
    inspection_note(inspection, finding);
    if (kind != FINDING_REMARK && inspection->first_fault.status == ALDER_OK)
        error_set(&inspection->first_fault, ALDER_CORRUPT, "%s", finding);
    if (kind == FINDING_BOOKKEEPING && inspection->needs_rebuild.status == ALDER_OK)
        error_set(&inspection->needs_rebuild, ALDER_CORRUPT, "%s", finding);
    if (kind == FINDING_BUNDLE) {
        struct damaged_seal damaged = {inspection->topic.id, *seal};
        inspection->out_of_memory |= ARRAY_APPEND(&inspection->damaged, damaged, NULL) != ALDER_OK;
    }
}

enum alder_status inspection_note_outcome(struct inspection *inspection, enum alder_status status,
                                          const struct alder_error *cause, struct alder_error *err)
{
    if (status == ALDER_CORRUPT) {
        inspection->report.faults++;
        take_finding(inspection, FINDING_BOOKKEEPING, NULL, cause->message);
    } else if (status != ALDER_OK) {
        return error_set(err, status, "%s", cause->message);
    }
    return inspection->out_of_memory ? error_no_memory(err) : ALDER_OK;
}

enum alder_status inspection_check_pages(struct inspection *inspection, struct alder_error *err)
{
    struct alder_error cause;
    database_end_read(inspection->database);
    return inspection_note_outcome(inspection, database_check(inspection->database, &cause), &cause, err);
}

static enum alder_status run_steps(struct inspection *inspection, struct verify_run *run, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    while (status == ALDER_OK) {
        struct history_view view;
        if (inspection->may_go_on)
            TRY(inspection->may_go_on(inspection->context, err));
        TRY(history_view_open(&view, database_store(inspection->database), &inspection->topic.id, err));
        status = history_verify_step(&view, run, err);
        database_end_read(inspection->database);
    }
    return end_is_ok(status);
}

enum alder_status inspection_check_topic(struct inspection *inspection, const struct topic_ref *topic,
                                         struct alder_error *err)
{
    struct alder_error cause;
    struct verify_run run = {
        .verifier = inspection->verifier, .report = take_finding, .context = inspection, .depth = inspection->depth};
    inspection->topic = *topic;
    enum alder_status status = run_steps(inspection, &run, &cause);
    struct alder_verify_report *report = &inspection->report;
    report->topics++;
    report->seals += run.counts.seals;
    report->events += run.counts.events;
    report->invalid_events += run.counts.invalid_events;
    report->dangling_parents += run.counts.dangling_parents;
    report->faults += run.counts.faults;
    report->lost += run.counts.events_lost;
    inspection->seals_lost += run.counts.seals_lost;
    status = inspection_note_outcome(inspection, status, &cause, err);
    inspection->topic.id = (struct cid){{0}};
    return status;
}

static enum alder_status check_topics(struct inspection *inspection, struct alder_error *err)
{
    struct history_view view = {.store = database_store(inspection->database)};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        struct topic_ref topic = {view.state.id, view.state.owner, view.state.name};
        status = inspection_check_topic(inspection, &topic, err);
        TRY(status == ALDER_NOT_FOUND ? ALDER_OK : status); /* It was purged meanwhile. */
    }
    return status == ALDER_END ? audit_catalogue(view.store, err) : status;
}

enum alder_status inspection_check_all(struct inspection *inspection, struct alder_error *err)
{
    struct alder_error cause;
    TRY(inspection_check_pages(inspection, err));
    enum alder_status status = check_topics(inspection, &cause);
    database_end_read(inspection->database);
    return inspection_note_outcome(inspection, status, &cause, err);
}

void inspection_free(struct inspection *inspection)
{
    text_list_free(&inspection->findings);
    free(inspection->damaged.items);
}
