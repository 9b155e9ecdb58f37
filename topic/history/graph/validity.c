#include "topic/history/graph/validity.h"

#include <assert.h>
#include <inttypes.h>

#include "topic/rules/policy.h"
#include "topic/rules/succession.h"

void lineage_start(struct lineage *lineage, const struct topic_state *state)
{
    lineage->count = 0;
    lineage->clock = 0;
    lineage->descriptor = peer_id_is_none(&state->owner) ? state->descriptor : (struct descriptor_ref){0};
    lineage->last_seen = (struct last_seen){0};
    lineage->any_withdrawn = false;
}

void lineage_add(struct lineage *lineage, const struct seal_record *parent)
{
    assert(lineage->count < SEAL_AFTER_MAX);
    lineage->cids[lineage->count] = parent->key.cid;
    lineage->arrivals[lineage->count++] = parent->arrival;
    lineage->clock = max_u64(lineage->clock, parent->key.clock);
    if (descriptor_ref_compare(&parent->descriptor, &lineage->descriptor) > 0)
        lineage->descriptor = parent->descriptor;
    if (seal_key_compare(&parent->last_seen.source, &lineage->last_seen.source) > 0)
        lineage->last_seen = parent->last_seen;
    lineage->any_withdrawn |= parent->kind == SEAL_WITHDRAWN;
}

struct last_seen lineage_last_seen(const struct lineage *lineage, const struct seal_key *key, const struct seal *seal)
{
    if (seal->events.count == 0)
        return lineage->last_seen;
    return (struct last_seen){.source = *key, .event = dag_link_at(seal->events, seal->events.count - 1)};
}

enum alder_status validity_check_seal(const struct seal *seal, const struct lineage *lineage,
                                      const struct descriptor *named, const struct descriptor *inherited,
                                      struct alder_error *err)
{
    if (!seal_clock_is_valid(seal->clock, lineage->clock))
        return error_set(err, ALDER_REJECTED, "its clock %" PRIu64 " cannot follow %" PRIu64, seal->clock,
                         lineage->clock);
    if (!cid_equal(&named->cid, &lineage->descriptor.cid)) {
        if (descriptor_is_derived(named) || !peer_id_equal(&seal->publisher, &named->signer) ||
            !peer_id_equal(&seal->device, &named->device))
            return error_set(err, ALDER_REJECTED,
                             "it names other rules than its ancestors do, and only the owner or admin that signed them "
                             "may bring them in");
        TRY(descriptor_check_succession(named, inherited, err));
    }
    if (named->ephemeral && seal->events.count > 0)
        return error_set(err, ALDER_REJECTED, "an ephemeral topic stores no events");
    return policy_check_seal(named, seal, err);
}

void validity_mark_invalid(struct event_marks *marks, size_t index)
{
    marks->invalid_count += !event_set_has(&marks->invalid, index);
    event_set_put(&marks->invalid, index, true);
    event_set_put(&marks->files, index, false);
}

/* The requests of one seal, whose signatures are checked together. */
struct pending_requests {
    struct signature_batch signatures;
    size_t count;
    struct pending_request {
        size_t index;
        struct cid id;
        bool verified; /* If not, it has the next check in the batch. */
    } items[SEAL_EVENTS_MAX];
};

/* Apart from the request's id, which mark_requests compares. */
static bool is_as_listed(const struct seal *seal, size_t index, const struct event *event)
{
    if (seal->requests.count == 0)
        return true;
    struct listed_event listed = seal_listed_event(seal, index);
    return cid_is_none(&listed.request) || (event_is_request(event) && peer_id_equal(&event->author, &listed.author));
}

static void add_request(struct pending_requests *requests, size_t index, struct slice body, const struct event *event,
                        enum linking linking, const struct verified_requests *verified)
{
    struct pending_request *request = &requests->items[requests->count++];
    request->index = index;
    requests->signatures.messages.failed |= request_id(&request->id, body, linking, NULL) != ALDER_OK;
    request->verified = verified && verified->has && verified->has(verified->context, &request->id);
    if (!request->verified)
        request_add_check(&requests->signatures, body, event, linking);
}

static enum alder_status mark_requests(struct pending_requests *requests, const struct seal *seal,
                                       const struct verifier *verifier, struct event_marks *marks, note_list *notes,
                                       struct alder_error *err)
{
    TRY(signature_batch_run(&requests->signatures, verifier, err));
    for (size_t i = 0, check = 0; i < requests->count; i++) {
        const struct pending_request *request = &requests->items[i];
        struct cid listed = seal_listed_event(seal, request->index).request;
        bool is_signed = request->verified || requests->signatures.checks.items[check++].holds;
        if (!is_signed || !(cid_is_none(&listed) || cid_equal(&listed, &request->id)))
            validity_mark_invalid(marks, request->index);
        else if (notes)
            TRY(ARRAY_APPEND(notes, ((struct note){SECTION_COPIES, request->index, .id = request->id}), err));
    }
    return ALDER_OK;
}

enum alder_status validity_judge_alone(const struct seal *seal, size_t index, struct slice body,
                                       const struct descriptor *named, const struct verifier *verifier, bool *is_valid,
                                       struct alder_error *err)
{
    struct event event;
    *is_valid = event_decode(&event, body, NULL) == ALDER_OK &&
                policy_check_event(named, seal, &event, &event.parent, NULL) == ALDER_OK &&
                is_as_listed(seal, index, &event);
    if (!*is_valid || !event_is_request(&event))
        return ALDER_OK;
    struct pending_requests requests = {0};
    struct event_marks marks = {0};
    add_request(&requests, index, body, &event, named->linking, NULL);
    enum alder_status status = mark_requests(&requests, seal, verifier, &marks, NULL, err);
    signature_batch_free(&requests.signatures);
    *is_valid = marks.invalid_count == 0;
    return status;
}

enum alder_status validity_mark_events(const struct bundle *bundle, const struct descriptor *named,
                                       const struct last_seen *last_seen, const struct verifier *verifier,
                                       const struct verified_requests *verified, struct event_marks *marks,
                                       note_list *notes, struct alder_error *err)
{
    struct pending_requests requests;
    requests.signatures = (struct signature_batch){0};
    requests.count = 0;
    *marks = (struct event_marks){0};

    bool is_copy = !cid_is_none(&bundle->seal.carried);
    struct cid previous = last_seen->event;
    struct dag_list rest = bundle->bodies;
    struct slice body, tombstone;
    for (size_t i = 0; bundle_next_entry(&rest, &body, &tombstone); previous = dag_link_at(bundle->seal.events, i++)) {
        struct event event;
        if (tombstone.len > 0)
            continue;
        bool decodes = event_decode(&event, body, NULL) == ALDER_OK;
        if (decodes && (is_copy || (i == 0 && (last_seen->unknown || bundle->seal.unlinked))))
            previous = event.parent;
        if (!decodes || policy_check_event(named, &bundle->seal, &event, &previous, NULL) != ALDER_OK ||
            !is_as_listed(&bundle->seal, i, &event)) {
            validity_mark_invalid(marks, i);
        } else if (event_is_request(&event)) {
            add_request(&requests, i, body, &event, named->linking, verified);
        }
        if (decodes && event.file.len > 0 && named->kind != NAME_INBOX && !event_set_has(&marks->invalid, i))
            event_set_put(&marks->files, i, true);
        if (decodes && slice_compare(event.created, marks->latest) > 0)
            marks->latest = event.created;
    }

    enum alder_status status = mark_requests(&requests, &bundle->seal, verifier, marks, notes, err);
    signature_batch_free(&requests.signatures);
    return status;
}
