#include "cli/commands/chat/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "cli/scope.h"
#include "cli/text/values.h"
#include "platform/thread.h"

enum { SLICE_MS = 100, OPENING_MS = 2000, READ_BYTES = 256 << 10 };

struct errand {
    pthread_t thread;
    bool has_thread;
    char *path;
    uint64_t size;
    atomic_bool has_ended;
    _Atomic uint64_t done;
    _Atomic(const char *) doing;

    /* The thread's, until it has ended. */
    int fd;
    struct alder_upload *upload;
    struct alder_download *download;
    struct alder_error outcome;
};

static enum alder_status send_file(struct errand *errand, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer piece = {0};
    if (!buffer_reserve(&piece, READ_BYTES))
        return error_no_memory(err);
    for (ssize_t len; (len = read(errand->fd, piece.data, READ_BYTES)) != 0; errand->done += (size_t)len) {
        if (len < 0)
            return error_system(err, errno, "cannot read %s", errand->path);
        TRY(alder_upload_write(errand->upload, (struct alder_bytes){piece.data, (size_t)len}, err));
    }
    enum alder_status status;
    while ((status = alder_upload_publish(errand->upload, SLICE_MS, NULL, err)) == ALDER_TIMEOUT)
        errand->doing = "waiting to publish";
    return status;
}

static enum alder_status save_file(struct errand *errand, struct alder_error *err)
{
    const struct alder_download_progress *progress = alder_download_progress(errand->download);
    enum alder_status status;
    while ((status = alder_download_save(errand->download, errand->path, SLICE_MS, err)) == ALDER_TIMEOUT) {
        errand->done = progress->here;
        errand->doing = progress->state == ALDER_DOWNLOAD_UNAVAILABLE ? "waiting for someone who has it" : "saving";
    }
    return status;
}

static void *run(void *context)
{
    struct errand *errand = context;
    errand->outcome.status = (errand->upload ? send_file : save_file)(errand, &errand->outcome);
    errand->has_ended = true;
    return NULL;
}

/* NULL without memory. */
static struct errand *make(const char *typed, const char *doing)
{
    struct errand *errand = malloc(sizeof *errand);
    const char *home = strncmp(typed, "~/", 2) == 0 ? getenv("HOME") : NULL;
    char *path;
    if (!errand || asprintf(&path, "%s%s", home ? home : "", home ? typed + 1 : typed) < 0) {
        free(errand);
        return NULL;
    }
    *errand = (struct errand){.path = path, .doing = doing, .fd = -1};
    return errand;
}

static enum alder_status start(struct errand **out, struct errand *errand, enum alder_status opened,
                               struct alder_error *err)
{
    enum alder_status status =
        opened == ALDER_OK ? thread_start(&errand->thread, "alder-file", run, errand, err) : opened;
    errand->has_thread = status == ALDER_OK;
    if (status == ALDER_OK)
        *out = errand;
    else
        errand_close(errand);
    return status;
}

static enum alder_status open_upload(struct errand *errand, struct alder_node *node, const char *topic,
                                     struct alder_error *err)
{
    struct stat about;
    errand->fd = open(errand->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (errand->fd < 0 || fstat(errand->fd, &about) != 0)
        return error_system(err, errno, "cannot read %s", errand->path);
    if (!S_ISREG(about.st_mode))
        return error_set(err, ALDER_INVALID, "%s is not a file", errand->path);
    errand->size = (uint64_t)about.st_size;
    const char *slash = strrchr(errand->path, '/');
    struct alder_upload_options options =
        ALDER_OPTIONS(alder_upload_options, .name = slash ? slash + 1 : errand->path, .expected_size = errand->size);
    return alder_upload_open(&errand->upload, node, topic, NULL, &options, OPENING_MS, err);
}

enum alder_status errand_send(struct errand **out, struct alder_node *node, const char *topic, const char *path,
                              struct alder_error *err)
{
    struct errand *errand = make(path, "storing");
    return errand ? start(out, errand, open_upload(errand, node, topic, err), err) : error_no_memory(err);
}

static enum alder_status open_download(struct errand *errand, struct alder_node *node, const struct alder_cid *cid,
                                       struct alder_error *err)
{
    TRY(alder_download_open(&errand->download, node, cid, NULL, 0, err));
    errand->size = alder_download_file(errand->download)->size;
    if (access(errand->path, F_OK) == 0)
        return error_set(err, ALDER_EXISTS, "%s exists; name a new file", errand->path);
    return ALDER_OK;
}

enum alder_status errand_save(struct errand **out, struct alder_node *node, const struct alder_cid *cid,
                              const char *path, struct alder_error *err)
{
    struct errand *errand = make(path, "saving");
    return errand ? start(out, errand, open_download(errand, node, cid, err), err) : error_no_memory(err);
}

bool errand_report(struct errand *errand, char out[ALDER_ERROR_SIZE])
{
    bool has_ended = errand->has_ended;
    if (!has_ended)
        (void)snprintf(out, ALDER_ERROR_SIZE, "%s: %s of %s; /cancel stops it", errand->doing,
                       value_size_text(errand->done).text, value_size_text(errand->size).text);
    else if (errand->outcome.status == ALDER_OK)
        (void)snprintf(out, ALDER_ERROR_SIZE, "%s %s", errand->upload ? "sent" : "saved", errand->path);
    else
        memcpy(out, errand->outcome.message, ALDER_ERROR_SIZE);
    return !has_ended;
}

void errand_close(struct errand *errand)
{
    if (!errand)
        return;
    if (errand->has_thread) {
        alder_handle_interrupt(errand->upload ? alder_upload_handle(errand->upload)
                                              : alder_download_handle(errand->download));
        pthread_join(errand->thread, NULL);
    }
    alder_upload_close(errand->upload);
    alder_download_close(errand->download);
    scope_close_fd(&errand->fd);
    free(errand->path);
    free(errand);
}
