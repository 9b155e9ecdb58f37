#include "node/host/connections.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "platform/socket.h"
#include "store/database.h"

enum { ACCEPT_PAUSE_MS = 100, DESCRIPTORS_SPARED = 8 };

static const char NO_DESCRIPTORS[] =
    "file descriptors are running out; raise the node's limit on open files (ulimit -n)";

/* The FAILED stands as the answer to the newcomer's HELLO. */
static void turn_away(struct engine *engine, int fd, enum alder_status status, const char *why)
{
    struct alder_error cause;
    struct stream stream = {.fd = fd};
    error_set(&cause, status, "the node on %s takes no more processes, since %s", engine->folder->path, why);
    struct control_message failed = control_failed(&cause, true);
    stream_queue(&stream, 0, &failed);
    stream_flush(&stream, NULL);
    stream_close(&stream);
    error_set(&cause, status, "a process was turned away, since %s", why);
    notice_queue_add(&engine->notices, "attached", NULL, cause.message);
}

/* Descriptors are given out lowest first, so a high one means that few are left. The last quarter is for peers, unless
 * the attached processes are too few to be the cause, and the very last are for the store. The host's own process has
 * to get in, or nobody would stop or replace the host. */
static bool is_crowded(const struct connections *connections, int fd)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t limit = (size_t)files.rlim_cur;
    size_t kept = connections->all.count >= limit / 8 ? limit / 4 : 0;
    return (size_t)fd + max_size(kept, DESCRIPTORS_SPARED) >= limit && !socket_peer_is_self(fd);
}

static void admit(struct connections *connections, int fd)
{
    struct engine *engine = connections->parts->engine;
    if (is_crowded(connections, fd)) {
        turn_away(engine, fd, ALDER_BUSY, NO_DESCRIPTORS);
        return;
    }
    struct connection **slot = ARRAY_PUSH(&connections->all);
    if (slot && (*slot = connection_new(connections->parts, fd)))
        return;
    connections->all.count -= slot != NULL;
    turn_away(engine, fd, ALDER_NO_MEMORY, "memory has run out");
}

static void take_spare(struct connections *connections)
{
    if (connections->spare_fd < 0)
        connections->spare_fd = fcntl(connections->parts->engine->folder->fd, F_DUPFD_CLOEXEC, 0);
}

/* False with errno set if nobody could be accepted. */
static bool accept_one(struct connections *connections)
{
    struct engine *engine = connections->parts->engine;
    int fd = lock_accept(engine->folder, connections->listener_fd);
    if (fd >= 0) {
        admit(connections, fd);
    } else if ((errno == EMFILE || errno == ENFILE) && connections->spare_fd >= 0) {
        close(connections->spare_fd);
        connections->spare_fd = -1;
        if ((fd = lock_accept(engine->folder, connections->listener_fd)) >= 0)
            turn_away(engine, fd, ALDER_BUSY, NO_DESCRIPTORS);
    }
    int code = errno;
    take_spare(connections);
    errno = code;
    return fd >= 0;
}

static void on_newcomer(uv_poll_t *poll, int code, int events)
{
    struct connections *connections = poll->data;
    struct engine *engine = connections->parts->engine;
    (void)code;
    (void)events;
    engine_want_turn(engine);
    while (accept_one(connections))
        continue;
    if (errno != EAGAIN) { /* The newcomer stays in the backlog, and would wake the loop without end. */
        uv_poll_stop(poll);
        connections->accept_again_ms = engine_now(engine).steady_ms + ACCEPT_PAUSE_MS;
    }
}

static uint64_t resume_accepting(struct connections *connections)
{
    if (connections->accept_again_ms <= connections->parts->engine->now.steady_ms) {
        connections->accept_again_ms = MOMENT_NEVER;
        uv_poll_start(&connections->listener, UV_READABLE, on_newcomer);
    }
    return connections->accept_again_ms;
}

enum alder_status connections_open(struct connections *connections, struct parts *parts, struct alder_error *err)
{
    struct engine *engine = parts->engine;
    *connections = (struct connections){.parts = parts, .spare_fd = -1};
    TRY(lock_listen(engine->folder, &connections->listener_fd, err));
    int code = uv_poll_init(&engine->loop, &connections->listener, connections->listener_fd);
    if (code != 0) {
        lock_stop_listening(engine->folder, connections->listener_fd);
        return error_system(err, -code, "cannot serve the folder's socket");
    }
    take_spare(connections);
    connections->listening = true;
    connections->listener.data = connections;
    resume_accepting(connections);
    return ALDER_OK;
}

void connections_serve(struct connections *connections)
{
    struct callers *callers = &connections->parts->engine->callers;
    callers->stalls_may_end = connections->buses_had_input = false;
    if (!connections->listening)
        return;
    struct caller *last = TAILQ_LAST(&callers->busy, busy_callers); /* Those that are served may move behind it. */
    for (struct caller *caller = TAILQ_FIRST(&callers->busy), *next; caller; caller = next) {
        next = caller == last ? NULL : TAILQ_NEXT(caller, in_busy);
        connection_serve_backlog(connections->parts, caller);
    }
    for (size_t i = 0; i < connections->all.count; i++) {
        struct connection *connection = connections->all.items[i];
        if (connection->has_input)
            connection_serve(connection);
        connections->buses_had_input |= connection->process->has_bus &&
                                        (connection->has_input || byte_queue_view(&connection->stream.in).len > 0) &&
                                        !connection->stream.ended;
        connection->has_input = false;
    }
}

/* Whether a frame that waited for one of these answers can now be run. */
static bool send_due_answers(struct callers *callers)
{
    bool has_more = false;
    for (struct caller *caller = TAILQ_FIRST(&callers->busy); caller; caller = TAILQ_NEXT(caller, in_busy)) {
        if (caller->answer_serial != 0)
            caller_answer_if_due(caller);
        bool may_go_on = caller->answer_serial == 0 && (!caller->stalled || callers->stalls_may_end);
        has_more |= may_go_on && byte_queue_view(&caller->backlog).len > 0;
    }
    return has_more;
}

/* Notices are kept while nobody listens, as when the host has just started. */
static void send_notices(struct connections *connections)
{
    struct engine *engine = connections->parts->engine;
    bool heard = false;
    for (size_t i = 0; engine->notices.count > 0 && i < connections->all.count; i++)
        heard |=
            notice_queue_tell(&engine->notices, connections->all.items[i]->process, database_store(engine->database));
    if (heard)
        engine->notices.count = 0;
}

uint64_t connections_flush(struct connections *connections)
{
    struct parts *parts = connections->parts;
    send_notices(connections);
    /* News goes before the answers, so that whoever learns of a commit finds the subscriptions told of it. */
    feeds_send_news(&parts->feeds);
    wants_send_news(&parts->wants);
    publishers_send_results(&parts->publishers);
    bool has_more = send_due_answers(&parts->engine->callers);
    for (size_t i = connections->all.count; i-- > 0;) {
        struct connection *connection = connections->all.items[i];
        if (connection_flush(connection, connections->listening))
            continue;
        ARRAY_REMOVE(&connections->all, i, 1);
        connection_close(connection, connections->listening);
        has_more = true;
    }
    if (!connections->listening)
        return MOMENT_NEVER;
    return has_more ? 0 : min_u64(resume_accepting(connections), waits_turn(&parts->waits));
}

void connections_send_only_notices(struct connections *connections)
{
    for (size_t i = 0; i < connections->all.count; i++)
        stream_take_back(&connections->all.items[i]->stream, connections->all.items[i]->unsent);
    send_notices(connections);
    for (size_t i = 0; i < connections->all.count; i++)
        stream_flush(&connections->all.items[i]->stream, NULL);
}

void connections_stop_input(struct connections *connections)
{
    if (!connections->listening)
        return;
    connections->listening = false;
    uv_close((uv_handle_t *)&connections->listener, NULL);
    lock_stop_listening(connections->parts->engine->folder, connections->listener_fd);
    if (connections->spare_fd >= 0)
        close(connections->spare_fd);
}

void connections_close(struct connections *connections)
{
    connections_stop_input(connections);
    while (connections->all.count > 0)
        connection_close(connections->all.items[--connections->all.count], false);
    free(connections->all.items);
}
