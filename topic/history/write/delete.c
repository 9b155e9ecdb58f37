#include "topic/history/write/delete.h"

#include "event/request.h"
#include "topic/history/graph/erasure.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/tables/kept_writes.h"
#include "topic/history/write/owner.h"
#include "topic/history/write/sealing.h"
#include "topic/rules/policy.h"

/* One place at which a seal lists an event. */
struct listing {
    struct seal_record record;
    struct listed_event listed;
    struct listed_event actual; /* As the event itself shows it, if that is here; otherwise as listed. */
};

static enum alder_status read_listing(struct history *h, struct listing *listing, size_t index, struct alder_error *err)
{
    struct bundle bundle;
    struct slice body = {0};
    struct event event;
    struct descriptor *named;
    TRY(writer_descriptor(h, &listing->record.descriptor.cid, &named, err));
    TRY(record_read_remains(h->view.store, &listing->record, NULL, &bundle, err));
    listing->actual = listing->listed = seal_listed_event(&bundle.seal, index);
    for (size_t i = 0; i <= index; i++)
        bundle_next_body(&bundle.bodies, &body);
    if (!record_event_is_valid(&listing->record, index) || !cid_names(listing->listed.cid, body) ||
        event_decode(&event, body, NULL) != ALDER_OK || !event_is_request(&event))
        return ALDER_OK;
    listing->actual.author = event.author;
    return request_id(&listing->actual.request, body, named->linking, err);
}

/* Moves *copy, zeroed at first, to the next event that was made from the request. */
static enum alder_status next_copy(struct history *h, const struct cid *id, struct copy *copy, struct listing *out,
                                   struct alder_error *err)
{
    enum alder_status status;
    do {
        TRY(notes_next_copy(&h->view, SECTION_COPIES, id, copy, err));
        TRY(record_require(h->view.store, copy->arrival, &out->record, err));
    } while ((status = read_listing(h, out, copy->index, err)) == ALDER_END);
    return status;
}

static bool may_delete(const struct history *h, const struct peer_id *deleter, const struct listing *listing)
{
    return peer_id_equal(deleter, &listing->actual.author) || peer_id_equal(deleter, &h->view.state.owner);
}

/* Likewise among the kept writes. It leaves *out as it is, and gives ALDER_END, if there is none. */
static enum alder_status find_kept(struct history *h, const struct peer_id *deleter, const struct cid *cid,
                                   struct listing *out, struct alder_error *err)
{
    struct kept_write kept = {0};
    bool found = false;
    enum alder_status status;
    while ((status = kept_writes_find(&h->view, cid, &kept, err)) == ALDER_OK) {
        *out = (struct listing){.listed = kept.listed, .actual = kept.listed};
        found = true;
        if (may_delete(h, deleter, out))
            break;
    }
    return found ? end_is_ok(status) : status;
}

/* Anyone can list another's event in a seal of its own, so this looks on for a listing that the deleter may delete. */
static enum alder_status find_listing(struct history *h, const struct peer_id *deleter, const struct cid *cid,
                                      struct listing *out, struct alder_error *err)
{
    struct listing next = {0};
    size_t index;
    bool found = false;
    enum alder_status status;
    while ((status = record_find_holder(h->view.store, cid, next.record.arrival + 1, &next.record, &index, err)) ==
           ALDER_OK) {
        if (next.record.topic != writer_number(h) || index == SIZE_MAX)
            continue;
        TRY(read_listing(h, &next, index, err));
        *out = next;
        found = true;
        if (may_delete(h, deleter, out))
            break;
    }
    if (status == ALDER_END)
        status = find_kept(h, deleter, cid, out, err);
    return found || status != ALDER_END ? end_is_ok(status) : next_copy(h, cid, &(struct copy){0}, out, err);
}

enum alder_status history_name_target(struct history *h, const struct peer_id *deleter, const struct cid *cid,
                                      struct cid *target, struct appointment *appointment, struct alder_error *err)
{
    struct listing listing;
    TRY(transaction_begin(h, err));
    enum alder_status status = find_listing(h, deleter, cid, &listing, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_NOT_FOUND, "this node holds no event %s of the topic", cid_format(cid).text);
    TRY(status);
    *appointment = (struct appointment){0};
    if (!may_delete(h, deleter, &listing) && peer_list_has(h->current->admins, deleter)) {
        *appointment = descriptor_appointment(h->current, deleter);
        listing.actual = listing.listed;
    } else if (!may_delete(h, deleter, &listing)) {
        return error_set(err, ALDER_REJECTED, "only its author%s can delete event %s, which is by %s",
                         peer_id_is_none(&h->view.state.owner) ? "" : " or the topic's owner", cid_format(cid).text,
                         peer_id_format(&listing.actual.author).text);
    }
    *target = cid_is_none(&listing.actual.request) ? listing.actual.cid : listing.actual.request;
    return ALDER_OK;
}

/* Appends a deletion by CID of each copy of the request that its seal does not list as one. */
static enum alder_status countersign(struct history *h, const struct deletion *deletion, struct buffer *out,
                                     size_t *count, struct alder_error *err)
{
    struct listing listing;
    bool lacks_signer = false;
    enum alder_status status = ALDER_OK;
    for (struct copy copy = {0};
         *count < SEAL_DELETES_MAX && (status = next_copy(h, &deletion->target, &copy, &listing, err)) == ALDER_OK;) {
        if (!cid_is_none(&listing.listed.request) || !may_delete(h, &deletion->deleter, &listing) ||
            event_set_has(&listing.record.erased, copy.index))
            continue;
        const struct identity *signer = keyring_find(h->node->keyring, &h->view.state.owner);
        if (!signer && policy_may_delete(h->current, &listing.record.publisher))
            signer = keyring_find(h->node->keyring, &listing.record.publisher);
        lacks_signer |= !signer;
        if (signer) {
            TRY(deletion_encode(out, &deletion->topic, &listing.listed.cid, signer, err));
            ++*count;
        }
    }
    TRY(end_is_ok(status));
    if (lacks_signer && *count == 1)
        return error_set(err, ALDER_NOT_FOUND, "only the publisher that sealed it, or the owner, can delete the event");
    return ALDER_OK;
}

static enum alder_status seal_deletions(struct history *h, const struct identity *publisher, struct dag_list deletes,
                                        struct moment now, uint64_t *arrival, struct alder_error *err)
{
    SCOPED_ARRAY note_list notes = {0};
    struct lineage lineage;
    if (owner_must_merge(h))
        TRY(owner_merge(h, now, err));
    while (!sealing_is_ready(h))
        TRY(sealing_prepare(h, publisher, now, err));
    TRY(sealing_gather_heads(h, &lineage, err));
    TRY(sealing_write(h, publisher, &lineage, &(struct seal_content){.deletes = deletes, .notes = &notes}, now, err));
    *arrival = h->view.state.last_arrival;
    return erasure_review(h, err);
}

enum alder_status history_delete(struct history *h, const struct identity *publisher, const struct deletion *deletion,
                                 struct moment now, uint64_t *arrival, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer deletes = {0};
    size_t count = 1;
    TRY(transaction_begin(h, err));
    buffer_append(&deletes, deletion->encoded.data, deletion->encoded.len);
    TRY(countersign(h, deletion, &deletes, &count, err));
    TRY(buffer_status(&deletes, err));
    struct dag_list list = {count, buffer_view(&deletes)};
    return transaction_finish(h, seal_deletions(h, publisher, list, now, arrival, err), err);
}

enum alder_status history_erase(struct history *h, const struct deletion *deletion, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, erasure_apply(h, deletion, err), err);
}
