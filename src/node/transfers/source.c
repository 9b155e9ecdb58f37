#include "node/transfers/source.h"

#include <sodium.h>

#include "node/client/calls.h"
#include "node/read/get.h"

/* Any of the joined topics may bring the event, so the index of CIDs is asked again and again. */
enum { POLL_MIN_MS = 2, POLL_MAX_MS = 100 };

/* Why a search that has failed may succeed later. */
enum lack { LACKS_NOTHING, LACKS_EVENT, LACKS_KEY };

static const char *copy_text(char *out, const char *text)
{
    return text ? memcpy(out, text, strlen(text) + 1) : NULL;
}

static enum alder_status take_file(struct file_source *out, const struct object_search *search, struct alder_error *err)
{
    const struct event *event = &search->found.item.event;
    const struct alder_file *shown = search->object.event->file;
    struct file_description description;
    if (!shown || !file_description_read(&description, event->file) || !file_ref_of_event(&out->ref, event))
        return error_set(err, ALDER_NOT_FOUND, "that event names no file");
    out->topic = search->topic;
    out->shown = (struct alder_file){shown->size, copy_text(out->name, shown->name), copy_text(out->type, shown->type)};
    return file_reader_open(&out->reader, node_folder(search->presenter.node), &out->ref, description.key, err);
}

static enum alder_status look(struct file_source *out, struct alder_node *node, const struct identity *reader,
                              const struct alder_cid *cid, enum lack *lack, struct alder_error *err)
{
    SCOPED(object_search_free) struct object_search search = {.presenter = {.node = node, .only = reader}};
    enum alder_status status = object_search_run(&search, cid, err);
    *lack = status == ALDER_NOT_FOUND && !search.found.is_erased ? LACKS_EVENT : LACKS_NOTHING;
    TRY(status);
    if (search.object.kind != ALDER_OBJECT_EVENT)
        return error_set(err, ALDER_NOT_FOUND, "that is not an event, so it names no file");
    if (search.object.withdrawn)
        return error_set(err, ALDER_NOT_FOUND, "that event is withdrawn from %s, and so is its file",
                         search.object.topic);
    if (search.object.event)
        return take_file(out, &search, err);
    *lack = search.found.valid && !search.access.shut_out ? LACKS_KEY : LACKS_NOTHING;
    return error_set(err, ALDER_REJECTED, "that event is invalid, or private and for %s",
                     reader ? "another identity" : "no identity here");
}

enum alder_status file_source_find(struct file_source *out, struct alder_node *node, struct alder_handle *handle,
                                   const struct alder_cid *cid, const char *as, uint64_t deadline_ms,
                                   struct alder_error *err)
{
    const struct identity *reader = NULL;
    enum lack lack;
    if (as)
        TRY(node_identity(node, as, &reader, err));
    enum alder_status status = look(out, node, reader, cid, &lack, err);
    if (lack != LACKS_EVENT || deadline_ms == 0)
        return status;
    TRY(call_start(node, deadline_ms, err));
    /* The key of an event that has only just come may be right behind it. */
    for (uint64_t pause_ms = POLL_MIN_MS; lack != LACKS_NOTHING; pause_ms = min_u64(pause_ms * 2, POLL_MAX_MS)) {
        uint64_t now_ms = node_now(node).steady_ms;
        if (now_ms >= deadline_ms)
            return lack == LACKS_KEY ? status : error_wrap(err, ALDER_TIMEOUT, "timed out waiting for the event");
        handle_sleep(handle, min_u64(deadline_ms, now_ms + pause_ms));
        TRY(handle_check_interrupt(handle, err));
        status = look(out, node, reader, cid, &lack, err);
    }
    return status;
}

void file_source_free(struct file_source *source)
{
    file_reader_close(source->reader);
    sodium_memzero(source, sizeof *source);
}
