/* Publishing a file: this process copies it into the folder, and only then is the host given the event. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/characters.h"
#include "node/client/calls.h"
#include "node/client/content.h"
#include "node/client/publisher.h"
#include "node/client/topics/resolve.h"
#include "node/files/file_writer.h"
#include "node/files/shelf.h"
#include "node/options.h"
#include "node/transfers/media_types.h"
#include "node/transfers/terms.h"
#include "platform/file.h"
#include "topic/history/tables/files.h"

enum { READ_BYTES = 256 << 10 };

struct alder_upload {
    struct alder_node *node;
    struct alder_publisher *publisher;
    struct terms terms;
    struct control_draft draft;
    struct slice name, type;
    struct buffer copies; /* What those three point into. */
    struct file_writer *writer;
    uint64_t size;
    struct file_id id;
    enum { UPLOAD_WRITING, UPLOAD_FINISHED, UPLOAD_OFFERED, UPLOAD_ANSWERED, UPLOAD_FAILED } stage;
    bool may_be_named; /* By an event or a request, now or later. */
};

/* A name from a file system need not be UTF-8, and is only a label. */
static void mend_name(uint8_t *name, size_t size)
{
    for (size_t at = 0, len; at < size; at += len)
        if (characters_first((struct slice){name + at, size - at}, &len) < 0)
            name[at] = '_';
}

static enum alder_status keep_copies(struct alder_upload *upload, struct alder_error *err)
{
    struct control_draft *draft = &upload->draft;
    struct slice *const slices[] = {&draft->payload, &draft->subject, &draft->key, &upload->name, &upload->type};
    enum { COUNT = sizeof slices / sizeof slices[0] };
    size_t room = 1;
    for (size_t i = 0; i < COUNT; i++)
        room += slices[i]->len;
    if (!buffer_reserve(&upload->copies, room))
        return error_no_memory(err);
    for (size_t i = 0; i < COUNT; i++) {
        uint8_t *copy = upload->copies.data + upload->copies.len;
        buffer_append(&upload->copies, slices[i]->data, slices[i]->len);
        slices[i]->data = copy;
        if (slices[i] == &upload->name)
            mend_name(copy, upload->name.len);
    }
    return ALDER_OK;
}

static enum alder_status begin(struct alder_upload *upload, const char *topic, const struct alder_message *message,
                               const struct alder_upload_options *options, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct alder_node *node = upload->node;
    struct topic_ref ref;
    upload->name = slice_from_text(options->name);
    upload->type = slice_from_text(options->type ? options->type : media_type_of_name(options->name));
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(pipeline_open(&upload->publisher, node_uplink(node), &ref, (struct alder_publisher_options){0}, err));
    upload->publisher->node = node;
    TRY(publisher_make_draft(&upload->draft, upload->publisher, message, err));
    TRY(keep_copies(upload, err));
    TRY(file_description_check(&(struct file_description){.name = upload->name, .type = upload->type}, err));
    TRY(call_start(node, deadline_ms, err));
    TRY(terms_await(&upload->terms, node, &ref, &upload->draft.author, deadline_ms, err));
    TRY(terms_check_size(&upload->terms, options->expected_size, err));
    struct file_writer_options writing = {.encrypts = descriptor_is_private(upload->terms.rules),
                                          .digests = upload->draft.key.len > 0};
    TRY(file_writer_open(&upload->writer, node_folder(node), writing, err));
    return shelf_check_room(node_folder(node), options->expected_size, err);
}

enum alder_status alder_upload_open(struct alder_upload **out, struct alder_node *node, const char *topic,
                                    const struct alder_message *message, const struct alder_upload_options *options,
                                    int timeout_ms, struct alder_error *err)
{
    struct alder_upload_options chosen;
    TRY(OPTIONS_READ(&chosen, options, err));
    struct alder_upload *upload = malloc(sizeof *upload);
    if (!upload)
        return error_no_memory(err);
    *upload = (struct alder_upload){.node = node};
    enum alder_status status = begin(upload, topic, message, &chosen, node_deadline_ms(node, timeout_ms), err);
    if (status == ALDER_OK)
        *out = upload;
    else
        alder_upload_close(upload);
    return status;
}

struct alder_handle *alder_upload_handle(const struct alder_upload *upload)
{
    return alder_publisher_handle(upload->publisher);
}

static enum alder_status append(struct alder_upload *upload, struct slice bytes, struct alder_error *err)
{
    TRY(handle_check_interrupt(alder_upload_handle(upload), err));
    upload->size += bytes.len;
    TRY(terms_check_size(&upload->terms, upload->size, err));
    return file_writer_add(upload->writer, bytes, err);
}

enum alder_status alder_upload_write(struct alder_upload *upload, struct alder_bytes bytes, struct alder_error *err)
{
    if (upload->stage != UPLOAD_WRITING)
        return error_set(err, ALDER_INVALID, "the upload has ended");
    struct slice slice;
    enum alder_status status = content_slice(&slice, bytes, err);
    if (status == ALDER_OK)
        status = append(upload, slice, err);
    if (status != ALDER_OK)
        upload->stage = UPLOAD_FAILED;
    return status;
}

enum alder_status alder_upload_finish(struct alder_upload *upload, struct alder_error *err)
{
    if (upload->stage != UPLOAD_WRITING)
        return upload->stage < UPLOAD_ANSWERED ? ALDER_OK : error_set(err, ALDER_INVALID, "the upload has ended");
    struct written_file file;
    upload->stage = UPLOAD_FAILED;
    TRY(file_writer_finish(upload->writer, &upload->publisher->topic.id, &upload->draft.author, upload->name,
                           upload->type, &file, err));
    upload->draft.file = file.description;
    upload->draft.file_digest = file.digest;
    upload->id = file.ref.id;
    upload->stage = UPLOAD_FINISHED;
    return ALDER_OK;
}

/* The event that a retry is answered with names the first copy, and nothing names this one. */
static bool was_retry(const struct alder_upload *upload)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    return held_open_database(&database, upload->node, NULL) == ALDER_OK && database &&
           files_find_anywhere(database_store(database), &upload->id, NULL) == ALDER_END;
}

enum alder_status alder_upload_publish(struct alder_upload *upload, int timeout_ms, struct alder_cid *cid,
                                       struct alder_error *err)
{
    TRY(alder_upload_finish(upload, err));
    if (upload->stage == UPLOAD_FINISHED) {
        TRY(pipeline_add(upload->publisher, &upload->draft, false, err));
        upload->stage = UPLOAD_OFFERED;
        upload->may_be_named = true;
    }
    uint64_t deadline_ms = node_deadline_ms(upload->node, timeout_ms);
    enum alder_status status = publisher_await_one(upload->publisher, cid, deadline_ms, err);
    if (status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
        return status;
    upload->stage = UPLOAD_ANSWERED;
    if (status == ALDER_OK && upload->draft.key.len > 0)
        upload->may_be_named = !was_retry(upload);
    else
        upload->may_be_named = status != ALDER_REJECTED && status != ALDER_LIMIT && status != ALDER_CONFLICT;
    return status;
}

void alder_upload_close(struct alder_upload *upload)
{
    if (!upload)
        return;
    alder_publisher_close(upload->publisher);
    if (upload->may_be_named)
        file_writer_close(upload->writer);
    else
        file_writer_discard(upload->writer);
    terms_free(&upload->terms);
    buffer_wipe_and_free(&upload->copies);
    free(upload);
}

static enum alder_status copy_from(struct alder_upload *upload, int fd, const char *path, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer piece = {0};
    if (!buffer_reserve(&piece, READ_BYTES))
        return error_no_memory(err);
    for (ssize_t len; (len = read(fd, piece.data, READ_BYTES)) != 0;) {
        if (len < 0 && errno != EINTR)
            return error_system(err, errno, "cannot read %s", path);
        TRY(alder_upload_write(upload, (struct alder_bytes){piece.data, len < 0 ? 0 : (size_t)len}, err));
    }
    return ALDER_OK;
}

enum alder_status alder_publish_file(struct alder_node *node, const char *topic, const struct alder_message *message,
                                     const char *path, int timeout_ms, struct alder_cid *cid, struct alder_error *err)
{
    if (!path)
        return error_set(err, ALDER_INVALID, "no file was named");
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) != 0)
        return error_system(err, errno, "cannot read %s", path);
    const char *slash = strrchr(path, '/');
    struct alder_upload_options options =
        ALDER_OPTIONS(alder_upload_options, .name = slash ? slash + 1 : path, .expected_size = (uint64_t)about.st_size);
    struct alder_upload *upload;
    TRY(alder_upload_open(&upload, node, topic, message, &options, timeout_ms, err));
    enum alder_status status = copy_from(upload, fd, path, err);
    if (status == ALDER_OK)
        status = alder_upload_publish(upload, timeout_ms, cid, err);
    alder_upload_close(upload);
    return status;
}
