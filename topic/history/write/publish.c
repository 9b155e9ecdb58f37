#include "topic/history/write/publish.h"

#include <assert.h>
#include <stdlib.h>

#include "event/file.h"
#include "event/headers.h"
#include "topic/history/graph/notes.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/graph/values/rescan.h"
#include "topic/history/read/ranges.h"
#include "topic/history/tables/files.h"
#include "topic/history/write/keys/sending.h"
#include "topic/history/write/owner.h"
#include "topic/history/write/retry.h"
#include "topic/history/write/sealing.h"
#include "topic/history/write/stamping.h"
#include "topic/rules/policy.h"

/* The events of one seal, as they are gathered. */
struct batch {
    struct history *h;
    const struct identity *publisher;
    bool stored; /* Not ephemeral. */
    struct timestamp created;
    uint64_t now_ms;
    struct slice latest_request; /* The greatest `created` among the requests. */
    struct cid previous;         /* The parent that LAST_SEEN gives the next event. */
    size_t count;
    struct buffer bodies;
    struct buffer requests; /* The seal's list of them. */
    size_t request_count;
    struct peer_id author; /* Of the request that was encoded last. */
    bool request_has_file; /* Whether the latest publication is a request with a file. */
    note_list notes;
    struct buffer event;
    struct buffer cipher_text;
    uint64_t session; /* The last session looked up. From session_end on it has no outcome. */
    uint64_t session_end;
    size_t outcome; /* One more than the place of the latest outcome among the notes, or 0. */
    struct cid *events;
    bool expires;
    struct event_set files; /* The events that may name one. */
    uint64_t file_bytes;    /* What those of the drafts take. */
    struct stamping stamping;
};

static void batch_free(struct batch *batch)
{
    buffer_free(&batch->bodies);
    buffer_free(&batch->requests);
    buffer_free(&batch->event);
    buffer_free(&batch->cipher_text);
    free(batch->notes.items);
    stamping_free(&batch->stamping);
}

static enum alder_status check_author(const struct history *h, const struct identity *author, bool *must_request,
                                      struct alder_error *err)
{
    if (h->current)
        return policy_check_author(h->current, &author->id, must_request, err);
    return error_set(err, ALDER_NOT_FOUND,
                     "no member of the topic was reached, so its rules are not on this node; "
                     "join it by an invite link, or through a peer that has them");
}

static enum alder_status check_publisher(const struct history *h, const struct identity *publisher, bool stored,
                                         struct alder_error *err)
{
    bool must_request = false;
    TRY(check_author(h, publisher, &must_request, err));
    if (must_request)
        return error_set(err, ALDER_REJECTED, "%s may only ask a publisher", peer_id_format(&publisher->id).text);
    if (h->current->ephemeral == stored)
        return error_set(err, ALDER_REJECTED, stored ? "the topic is ephemeral" : "the topic is not ephemeral");
    return ALDER_OK;
}

static enum alder_status check_parent(const struct history *h, const struct cid *parent, struct alder_error *err)
{
    if (cid_is_none(parent))
        return ALDER_OK;
    if (h->current->linking == LINKING_LAST_SEEN)
        return error_set(err, ALDER_REJECTED, "the topic links each event to the last seen, so it takes no parent");
    if (h->current->ephemeral)
        return ALDER_OK;
    bool held;
    TRY(records_hold_event(&h->view, parent, &held, err));
    if (held)
        return ALDER_OK;
    return error_set(err, ALDER_NOT_FOUND, "the parent %s is no event of this topic that this node holds",
                     cid_format(parent).text);
}

static enum alder_status check_file(const struct history *h, struct slice encoded, struct alder_error *err)
{
    struct file_description file;
    if (encoded.len == 0)
        return ALDER_OK;
    if (!descriptor_takes_files(h->current))
        return error_set(err, ALDER_REJECTED, "%s takes no files",
                         h->current->ephemeral ? "an ephemeral topic" : "an inbox");
    return file_description_read(&file, encoded) ? ALDER_OK
                                                 : error_set(err, ALDER_INVALID, "the file's description is malformed");
}

static enum alder_status check_write(const struct history *h, const struct draft *draft, struct alder_error *err)
{
    if (draft->write == WRITE_NONE)
        return ALDER_OK;
    if (!descriptor_takes_values(h->current))
        return error_set(err, ALDER_REJECTED, "%s has no values",
                         h->current->ephemeral ? "an ephemeral topic" : "an inbox");
    if (draft->subject.len == 0)
        return error_set(err, ALDER_INVALID, "a value needs a subject");
    if (draft->write == WRITE_UNSET && (draft->payload.len > 0 || draft->file.len > 0))
        return error_set(err, ALDER_INVALID, "an unset takes no payload or file");
    return ALDER_OK;
}

/* *out borrows from the draft, `created` and cipher_text. */
static enum alder_status event_from_draft(struct history *h, const struct draft *draft, const struct identity *author,
                                          const struct timestamp *created, struct buffer *cipher_text,
                                          struct event *out, struct alder_error *err)
{
    TRY(check_parent(h, &draft->parent, err));
    TRY(check_file(h, draft->file, err));
    TRY(check_write(h, draft, err));
    *out = (struct event){
        .topic = h->view.state.id,
        .parent = draft->parent,
        .payload = draft->payload,
        .subject = draft->subject,
        .headers = draft->headers,
        .file = draft->file,
        .write = write_kind_encoded(draft->write),
        .author = author->id,
        .created = {(const uint8_t *)created->text, TIMESTAMP_LEN},
    };
    random_fill(h->node->random, out->nonce, sizeof out->nonce);
    return sending_encrypt(h, author, out, cipher_text, err);
}

/* *event borrows from the publication and the batch. */
static enum alder_status encode_publication(struct batch *batch, const struct publication *publication,
                                            struct event *event, struct alder_error *err)
{
    struct history *h = batch->h;
    const struct peer_id *publisher = &batch->publisher->id;
    bool chained = h->current->linking == LINKING_LAST_SEEN;
    buffer_clear(&batch->event);
    batch->request_has_file = false;
    if (publication->request.len > 0) {
        TRY(request_decode(event, publication->request, err));
        TRY(policy_check_request(h->current, event, err));
        TRY(check_parent(h, &event->parent, err));
        if (slice_compare(event->created, batch->latest_request) > 0)
            batch->latest_request = event->created;
        batch->author = event->author;
        batch->request_has_file = event->file.len > 0 && h->current->kind != NAME_INBOX;
        const struct cid *parent = chained ? &batch->previous : &event->parent;
        return request_publish(&batch->event, publication->request, publisher, parent, err);
    }
    TRY(event_from_draft(h, &publication->draft, batch->publisher, &batch->created, &batch->cipher_text, event, err));
    event->publisher = *publisher;
    if (chained)
        event->parent = batch->previous;
    return event_encode(&batch->event, event, err);
}

static const struct note *find_in_batch(const struct batch *batch, const struct note *like)
{
    for (size_t i = 0; i < batch->notes.count; i++) {
        const struct note *note = &batch->notes.items[i];
        if (note->section == like->section && cid_equal(&note->id, &like->id))
            return note;
    }
    return NULL;
}

/* Finds the earlier event with the note's key or request id, in this batch (its arrival is then 0) or in the
 * history. */
static enum alder_status find_noted(const struct batch *batch, const struct publication *publication,
                                    const struct note *note, struct copy *out, struct alder_error *err)
{
    const struct note *other = find_in_batch(batch, note);
    struct first_try first = {0};
    if (other) {
        first = (struct first_try){.tag = other->tag, .cid = batch->events[other->index]};
    } else if (note->section == SECTION_KEYS) {
        TRY(retry_find(batch->h, &batch->publisher->id, publication->key, &first, err));
    } else {
        struct sealed_request sealed;
        TRY(history_find_request(&batch->h->view, &note->id, &sealed, err));
        first = (struct first_try){.cid = sealed.event, .arrival = sealed.seal.arrival};
    }
    if (note->section == SECTION_KEYS)
        TRY(retry_check(batch->h, batch->publisher, publication, &first, batch->now_ms, err));
    *out = (struct copy){first.arrival, .event = first.cid};
    return ALDER_OK;
}

/* The event that a publication with this uuid repeats. ALDER_END if the uuid is new; ALDER_CONFLICT if it is held with
 * other content only. */
static enum alder_status find_twin(struct history *h, const struct identity *author,
                                   const struct publication *publication, struct slice uuid, uint64_t now_ms,
                                   struct copy *out, struct alder_error *err)
{
    struct twins twins;
    TRY(twins_find(&twins, &h->view, uuid, now_ms, err));
    enum alder_status status = ALDER_END;
    for (size_t i = 0; i < twins.count && (status == ALDER_END || status == ALDER_CONFLICT); i++) {
        struct first_try first = {.cid = twins.items[i].event, .arrival = twins.items[i].arrival};
        status = retry_check(h, author, publication, &first, now_ms, err);
        *out = (struct copy){first.arrival, .event = first.cid};
    }
    return status;
}

static enum alder_status find_outcome(struct batch *batch, const struct publication *publication, struct copy *out,
                                      struct alder_error *err)
{
    if (publication->session == 0)
        return ALDER_END;
    if (publication->session != batch->session) {
        TRY(notes_end_of_session(&batch->h->view, publication->session, &batch->session_end, err));
        batch->session = publication->session;
    }
    if (publication->sequence >= batch->session_end)
        return ALDER_END;
    return notes_find_outcome(&batch->h->view, publication->session, publication->sequence, out, err);
}

static enum alder_status note_outcome(struct batch *batch, const struct publication *publication,
                                      struct alder_error *err)
{
    struct note *last = batch->outcome ? &batch->notes.items[batch->outcome - 1] : NULL;
    if (last && last->session == publication->session && last->sequence + last->count == publication->sequence &&
        last->index + last->count == batch->count) {
        last->count++;
        return ALDER_OK;
    }
    struct note note = {.section = SECTION_OUTCOMES,
                        .index = batch->count,
                        .session = publication->session,
                        .sequence = publication->sequence,
                        .count = 1};
    TRY(ARRAY_APPEND(&batch->notes, note, err));
    batch->outcome = batch->notes.count;
    return ALDER_OK;
}

/* The notes by which a later publication will know this one. */
static size_t identify(const struct batch *batch, const struct publication *publication, struct note ids[2])
{
    size_t count = 0;
    if (publication->request.len > 0)
        ids[count++] = (struct note){SECTION_COPIES, batch->count, .id = cid_of(publication->request)};
    if (publication->key.len > 0)
        ids[count++] =
            (struct note){SECTION_KEYS, batch->count, .id = retry_key_hash(&batch->publisher->id, publication->key),
                          .tag = retry_tag(batch->publisher, publication)};
    return count;
}

/* For one more event, with which the bodies have that size, and for its file. */
static enum alder_status make_room(struct batch *batch, const struct publication *publication, size_t size,
                                   struct alder_error *err)
{
    struct history *h = batch->h;
    struct file_description file;
    uint64_t file_bytes = batch->file_bytes;
    if (file_description_read(&file, publication->draft.file)) {
        TRY(files_check_size(&h->view.state, h->current, h->node->topic_quota_bytes, file.size, err));
        file_bytes += files_cost(file.size);
    }
    TRY(writer_check_quota(h, file_bytes + writer_cost(size + (batch->count + 1) * DAG_LINK_SIZE, batch->count + 1),
                           err));
    event_set_put(&batch->files, batch->count, file_bytes > batch->file_bytes || batch->request_has_file);
    batch->file_bytes = file_bytes;
    return ALDER_OK;
}

/* ALDER_END if the seal is full. After that or a refusal the batch is as it was. */
static enum alder_status batch_add(struct batch *batch, struct publication *publication, struct alder_error *err)
{
    struct note ids[2];
    size_t id_count = batch->stored ? identify(batch, publication, ids) : 0;
    struct copy earlier;
    enum alder_status status = batch->stored ? find_outcome(batch, publication, &earlier, err) : ALDER_END;
    for (size_t i = 0; status == ALDER_END && i < id_count; i++)
        status = find_noted(batch, publication, &ids[i], &earlier, err);
    struct slice uuid;
    if (status == ALDER_END && batch->expires && publication->key.len > 0 && publication->request.len == 0 &&
        headers_find(publication->draft.headers, TWINS_HEADER, &uuid))
        status = find_twin(batch->h, batch->publisher, publication, uuid, batch->now_ms, &earlier, err);
    if (status == ALDER_OK) {
        publication->cid = earlier.event;
        publication->arrival = earlier.arrival;
    }
    if (status != ALDER_END)
        return status;

    bool is_request = publication->request.len > 0;
    if ((is_request || batch->request_count > 0) && batch->count >= SEAL_REQUESTS_FIT)
        return ALDER_END;
    size_t room = batch->count == 0 ? SIZE_MAX : SEAL_BODIES_SIZE_MAX;
    if (batch->bodies.len + publication->draft.payload.len + publication->request.len > room)
        return ALDER_END;
    struct event event;
    TRY(encode_publication(batch, publication, &event, err));
    size_t size = batch->bodies.len + batch->event.len;
    if (size > room)
        return ALDER_END;
    if (batch->stored) {
        size_t listed =
            (batch->count + 1) * DAG_LINK_SIZE + (batch->request_count + is_request) * SEAL_REQUEST_ITEM_SIZE;
        TRY(make_room(batch, publication, size + batch->stamping.size, err));
        TRY(stamping_add(&batch->stamping, batch->h, event, batch->count, SEAL_ITEMS_SIZE_FIT - listed, err));
    }

    for (size_t i = 0; i < id_count; i++)
        TRY(ARRAY_APPEND(&batch->notes, ids[i], err));
    if (batch->stored && publication->session != 0)
        TRY(note_outcome(batch, publication, err));
    if (is_request && batch->stored) {
        seal_write_request(&batch->requests, batch->count, &ids[0].id, &batch->author);
        batch->request_count++;
        batch->bodies.failed |= batch->requests.failed;
    }
    dag_write_bytes(&batch->bodies, buffer_view(&batch->event));
    publication->cid = batch->previous = batch->events[batch->count++] = cid_of(buffer_view(&batch->event));
    publication->arrival = 0;
    return buffer_status(&batch->bodies, err);
}

/* Stops before a publication that is refused, unless it is the first. */
static enum alder_status batch_fill(struct batch *batch, struct publication *publications, size_t count, size_t *taken,
                                    struct alder_error *err)
{
    for (*taken = 0; *taken < count && *taken < SEAL_EVENTS_MAX; ++*taken) {
        struct alder_error cause;
        enum alder_status status = batch_add(batch, &publications[*taken], &cause);
        if (status != ALDER_OK)
            return *taken > 0 && status != ALDER_NO_MEMORY ? ALDER_OK : error_set(err, status, "%s", cause.message);
    }
    return ALDER_OK;
}

static struct seal_content batch_content(struct batch *batch, uint64_t ttl_ms)
{
    struct slice created = slice_from_text(batch->created.text);
    return (struct seal_content){
        .marks.latest = slice_compare(batch->latest_request, created) > 0 ? batch->latest_request : created,
        .marks.files = batch->files,
        .events = batch->events,
        .bodies = {batch->count, buffer_view(&batch->bodies)},
        .requests = {batch->request_count, buffer_view(&batch->requests)},
        .notes = &batch->notes,
        .ttl_ms = min_u64(ttl_ms, OBJECT_NUMBER_MAX),
    };
}

enum alder_status history_publish(struct history *h, const struct identity *publisher, struct publication *publications,
                                  size_t count, uint64_t ttl_ms, struct moment now, size_t *taken,
                                  struct alder_error *err)
{
    assert(count > 0);
    *taken = 1;
    TRY(transaction_begin(h, err));
    /* A version that lost may have removed a reader, or this publisher. */
    if (owner_must_merge(h))
        TRY(transaction_finish(h, owner_merge(h, now, err), err));
    TRY(check_publisher(h, publisher, true, err));
    if (!sealing_is_ready(h))
        TRY(transaction_finish(h, sealing_prepare(h, publisher, now, err), err));
    /* A write must beat those whose key has just come. */
    TRY(transaction_finish(h, rescan_locked_step(h, err), err));
    if (!sealing_is_ready(h) || rescan_locked_is_due(h)) {
        *taken = 0;
        return ALDER_OK;
    }
    struct lineage lineage;
    TRY(sealing_gather_heads(h, &lineage, err));

    struct cid events[SEAL_EVENTS_MAX];
    SCOPED(batch_free)
    struct batch batch = {h,
                          publisher,
                          true,
                          timestamp_format(now.wall_us),
                          now.steady_ms,
                          .previous = lineage.last_seen.event,
                          .events = events,
                          .expires = ttl_ms > 0};
    size_t filled;
    TRY(batch_fill(&batch, publications, count, &filled, err));
    buffer_free(&batch.event); /* It can be 8 MiB, and sealing makes another copy. */
    buffer_free(&batch.cipher_text);
    struct seal_content content = batch_content(&batch, ttl_ms);
    TRY(stamping_finish(&batch.stamping, h, lineage.clock, &now, &content.values, err));
    if (batch.count > 0)
        TRY(transaction_finish(h, sealing_write(h, publisher, &lineage, &content, now, err), err));
    for (size_t i = 0; i < filled; i++)
        if (publications[i].arrival == 0)
            publications[i].arrival = h->view.state.last_arrival;
    *taken = filled;
    return ALDER_OK;
}

enum alder_status history_publish_ephemeral(struct history *h, const struct identity *publisher,
                                            struct publication *publications, size_t count, struct moment now,
                                            size_t *taken, struct buffer *bundle, struct alder_error *err)
{
    assert(count > 0);
    struct cid events[SEAL_EVENTS_MAX];
    SCOPED(batch_free) struct batch batch = {h, publisher, false, timestamp_format(now.wall_us), .events = events};
    size_t filled;
    *taken = 1;
    TRY(check_publisher(h, publisher, false, err));
    TRY(batch_fill(&batch, publications, count, &filled, err));
    struct lineage none;
    lineage_start(&none, &h->view.state);
    struct seal_content content = batch_content(&batch, 0);
    buffer_clear(&batch.event);
    TRY(sealing_sign(h, publisher, &none, &content, now, &batch.event, err));
    bundle_write(bundle, buffer_view(&batch.event), (struct slice){0}, content.bodies);
    TRY(buffer_status(bundle, err));
    *taken = filled;
    return ALDER_OK;
}

enum alder_status history_make_request(struct history *h, const struct identity *author, const struct draft *draft,
                                       struct moment now, struct buffer *out, struct alder_error *err)
{
    bool must_request = false;
    TRY(check_author(h, author, &must_request, err));
    struct timestamp created = timestamp_format(now.wall_us);
    SCOPED(buffer_free) struct buffer cipher_text = {0};
    struct event event;
    struct file_description file;
    if (file_description_read(&file, draft->file)) {
        TRY(files_check_size(&h->view.state, h->current, h->node->topic_quota_bytes, file.size, err));
        TRY(writer_check_quota(h, files_cost(file.size), err));
    }
    TRY(event_from_draft(h, draft, author, &created, &cipher_text, &event, err));
    return request_encode(out, &event, author, err);
}
