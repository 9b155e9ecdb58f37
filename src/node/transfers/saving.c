#include "node/transfers/saving.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "platform/destination.h"
#include "platform/file.h"

enum { WRITEBACK_BYTES = 8 << 20, ROOM_POLL_MS = 50 };

struct saving {
    struct alder_node *node;
    struct destination destination;
    size_t unflushed;
    char path[];
};

enum alder_status saving_open(struct saving **out, struct alder_node *node, const char *path, struct alder_error *err)
{
    if (destination_is_in(path, node_folder(node)->path))
        return error_set(err, ALDER_INVALID,
                         "%s is in the data folder, where the node could take it for one of its own files", path);
    struct saving *saving = calloc(1, sizeof *saving + strlen(path) + 1);
    if (!saving)
        return error_no_memory(err);
    saving->node = node;
    enum alder_status status =
        destination_open(&saving->destination, memcpy(saving->path, path, strlen(path) + 1), err);
    if (status != ALDER_OK) {
        free(saving);
        return status;
    }
    int fd = saving->destination.fd;
    if (isatty(fd))
        return saving_finish(
            saving, error_set(err, ALDER_INVALID, "%s is a terminal, which would act on the file's bytes", path), err);
    (void)fcntl(fd, F_SETFL, O_NONBLOCK); /* So that a full pipe does not outlast the time-out. */
    *out = saving;
    return ALDER_OK;
}

bool saving_is_to(const struct saving *saving, const char *path)
{
    return strcmp(saving->path, path) == 0;
}

bool saving_is_atomic(const struct saving *saving)
{
    return saving->destination.partial[0] != '\0';
}

enum alder_status saving_write(struct saving *saving, struct slice bytes, size_t *taken, struct alder_handle *handle,
                               uint64_t deadline_ms, struct alder_error *err)
{
    struct pollfd room = {.fd = saving->destination.fd, .events = POLLOUT};
    ssize_t written;
    while ((written = file_write_quietly(room.fd, bytes.data, bytes.len)) < 0) {
        if (errno != EAGAIN && errno != EINTR)
            return error_system(err, errno, "cannot write %s", saving->path);
        TRY(handle_check_interrupt(handle, err));
        uint64_t now_ms = node_now(saving->node).steady_ms;
        if (now_ms >= deadline_ms)
            return error_set(err, ALDER_TIMEOUT, "%s takes no more", saving->path);
        poll(&room, 1, (int)min_u64(deadline_ms - now_ms, ROOM_POLL_MS));
    }
    *taken = (size_t)written;
    saving->unflushed += *taken;
    if (saving->unflushed >= WRITEBACK_BYTES) {
        file_start_writeback(room.fd);
        saving->unflushed = 0;
    }
    return ALDER_OK;
}

enum alder_status saving_finish(struct saving *saving, enum alder_status outcome, struct alder_error *err)
{
    if (saving)
        outcome = destination_finish(&saving->destination, outcome, err);
    free(saving);
    return outcome;
}
