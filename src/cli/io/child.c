#include "cli/io/child.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/characters.h"
#include "base/number.h"
#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/scope.h"
#include "cli/text/values.h"
#include "platform/file.h"
#include "platform/warden.h"

/* Linux takes 128 KiB for one variable. */
enum { VARIABLE_MAX = 120 << 10, REASON_MAX = 200 };

/* A variable that the shell does not export may have any length. */
static const char READ_HEADERS[] =
    "unset ALDER_HEADERS; ALDER_HEADERS=$(cat \"$ALDER_HEADERS_FILE\"); eval \"set --; $1\"";

void child_set(struct child *child, const char *name, const char *value)
{
    buffer_append_text(&child->variables, name);
    buffer_append_byte(&child->variables, '=');
    buffer_append(&child->variables, value ? value : "", value ? strlen(value) + 1 : 1);
}

void child_set_headers(struct child *child, const struct alder_header *headers, size_t count)
{
    struct buffer *json = &child->headers;
    buffer_clear(json);
    json_put_headers(json, NULL, headers, count);
    child->variables.failed |= json->failed;
    if (json->len > VARIABLE_MAX)
        return;
    buffer_append_text(&child->variables, "ALDER_HEADERS=");
    buffer_append(&child->variables, json->data, json->len);
    buffer_append_byte(&child->variables, '\0');
}

void child_set_event(struct child *child, const struct alder_event *event)
{
    child_set(child, "ALDER_CID", value_cid_text(&event->cid).text);
    child_set(child, "ALDER_TOPIC", event->topic);
    child_set(child, "ALDER_AUTHOR", value_peer_text(&event->author).text);
    child_set(child, "ALDER_PARENT", event->parent ? value_cid_text(event->parent).text : NULL);
    child_set(child, "ALDER_CREATED", event->created);
    child_set(child, "ALDER_SUBJECT", event->subject);
    child_set_headers(child, event->headers, event->header_count);
    char size[24];
    (void)snprintf(size, sizeof size, "%" PRIu64, event->file ? event->file->size : 0);
    child_set(child, "ALDER_FILE_SIZE", event->file ? size : NULL);
    child_set(child, "ALDER_FILE_NAME", event->file ? event->file->name : NULL);
    child_set(child, "ALDER_FILE_TYPE", event->file ? event->file->type : NULL);
}

/* The child's own variables, then those of this process that they do not replace. free() releases the list. */
static char **make_environment(const struct child *child)
{
    size_t inherited = 0;
    while (environ[inherited])
        inherited++;
    size_t own = 0;
    for (size_t at = 0; at < child->variables.len; at++)
        own += child->variables.data[at] == '\0';
    char **list = calloc(own + inherited + 1, sizeof *list);
    if (!list)
        return NULL;
    for (size_t i = 0, at = 0; i < own; at += strlen(list[i++]) + 1)
        list[i] = (char *)child->variables.data + at;
    for (size_t i = 0, count = own; i < inherited; i++) {
        size_t same = 0;
        while (same < own && strncmp(list[same], environ[i], strcspn(list[same], "=") + 1) != 0)
            same++;
        if (same == own)
            list[count++] = environ[i];
    }
    return list;
}

/* Gives an errno value. */
static int spawn(struct warden *warden, const struct child *child, int stdin_fd, int headers_fd, int pipe_fd)
{
    SCOPED_MEMORY char **environment = child->variables.failed ? NULL : make_environment(child);
    if (!environment)
        return ENOMEM;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, stdin_fd, STDIN_FILENO);
    if (code == 0 && pipe_fd >= 0)
        code = posix_spawn_file_actions_adddup2(&actions, pipe_fd, child->captures ? STDOUT_FILENO : STDERR_FILENO);
    if (code == 0) /* Onto itself, which keeps it open. */
        code = posix_spawn_file_actions_adddup2(&actions, headers_fd, headers_fd);
    char *plain[] = {"sh", "-c", (char *)child->command, NULL};
    char *reading_headers[] = {"sh", "-c", (char *)READ_HEADERS, "sh", (char *)child->command, NULL};
    struct warden_order order = {child->headers.len > VARIABLE_MAX ? reading_headers : plain, environment, &actions,
                                 child->lock_fd > 0 ? child->lock_fd : -1};
    if (code == 0)
        code = warden_start(warden, &order);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* A file in memory and not a pipe, so that a command that reads late, or never, blocks nothing. -1 with errno. */
static int open_input(struct slice input)
{
    int fd = file_open_in_memory("event");
    for (size_t done = 0; fd >= 0 && done < input.len;) {
        ssize_t written = pwrite(fd, input.data + done, input.len - done, (off_t)done);
        if (written < 0) {
            close(fd);
            return -1;
        }
        done += (size_t)written;
    }
    return fd;
}

static enum alder_status capture(struct child *child, const struct warden *warden, int fd, struct alder_error *err)
{
    struct input output = {.fd = fd, .record_max = ALDER_PAYLOAD_MAX, .whole = true, .data = child->output};
    buffer_clear(&output.data);
    enum alder_status status = input_wait(&output, &(struct slice){0}, err);
    child->output = output.data;
    if (status != ALDER_LIMIT)
        return status;
    warden_kill(warden->pid);
    return error_set(err, status, "the command printed more than the limit of %d bytes", ALDER_PAYLOAD_MAX);
}

/* Passes on what the pipe holds now. */
static void pass_errors(struct child *child, int fd)
{
    int waiting = 0;
    ioctl(fd, FIONREAD, &waiting);
    uint8_t piece[sizeof child->errors];
    for (ssize_t got; waiting > 0 && (got = read(fd, piece, sizeof piece)) > 0; waiting -= (int)got) {
        size_t len = (size_t)got, kept = min_size(child->errors_len, sizeof piece - len);
        memmove(child->errors, child->errors + child->errors_len - kept, kept);
        memcpy(child->errors + kept, piece, len);
        child->errors_len = kept + len;
        file_write_all(STDERR_FILENO, (struct slice){piece, len});
    }
}

/* Until the warden ends, and not the pipe, which a process in the background may keep open. */
static void follow_errors(struct child *child, const struct warden *warden, int fd)
{
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN}, {.fd = warden->end_fd}};
    child->errors_len = 0;
    while (!fds[1].revents && (poll(fds, 2, -1) >= 0 || errno == EINTR)) {
        pass_errors(child, fd);
        if (fds[0].revents & POLLHUP)
            break;
    }
}

static enum alder_status supervise(struct child *child, struct warden *warden, int pipe_fd, struct alder_error *err)
{
    stop_watch_child(warden->pid);
    enum alder_status status = child->captures ? capture(child, warden, pipe_fd, err) : ALDER_OK;
    if (child->keeps_errors)
        follow_errors(child, warden, pipe_fd);
    child->exit_code = warden_wait(warden);
    if (child->exit_code < 0)
        status = error_set(err, ALDER_IO, "the process that watched over the command was killed");
    stop_watch_child(0); /* Before its id is free. */
    warden_reap(warden);
    return status == ALDER_OK ? stop_check(err) : status;
}

/* A command that decides something must not do so without the headers, which a program that it runs would lack. */
static enum alder_status check_headers(struct child *child, struct alder_error *err)
{
    if (child->headers.len <= VARIABLE_MAX)
        return ALDER_OK;
    if (child->captures) {
        buffer_clear(&child->variables);
        return error_set(err, ALDER_LIMIT, "the headers are %zu bytes as JSON, over the limit of %d for a command",
                         child->headers.len, VARIABLE_MAX);
    }
    if (!child->told_of_headers)
        output_note("headers of over 120 KiB as JSON cannot be exported: the command's shell has $ALDER_HEADERS, and "
                    "the programs that it runs have to read $ALDER_HEADERS_FILE");
    child->told_of_headers = true;
    return ALDER_OK;
}

/* Gives an errno value. *output_fd is the pipe from a child that captures, or keeps errors. */
static int start(struct warden *warden, int *output_fd, struct child *child, struct slice input)
{
    int ends[2] = {-1, -1};
    SCOPED_FD int input_fd = open_input(input);
    SCOPED_FD int headers_fd = input_fd >= 0 ? open_input(buffer_view(&child->headers)) : -1;
    if (headers_fd < 0 || ((child->captures || child->keeps_errors) && pipe2(ends, O_CLOEXEC) != 0))
        return errno;
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", headers_fd);
    child_set(child, "ALDER_HEADERS_FILE", path);
    int code = spawn(warden, child, input_fd, headers_fd, ends[1]);
    scope_close_fd(&ends[1]);
    *output_fd = ends[0];
    return code;
}

enum alder_status child_run(struct child *child, struct slice input, struct alder_error *err)
{
    TRY(check_headers(child, err));
    struct warden warden = {0};
    SCOPED_FD int output_fd = -1;
    int code = start(&warden, &output_fd, child, input);
    buffer_clear(&child->variables);
    /* `reply` sends this message to a peer, so it must not quote the command, which may hold a secret. */
    return code == 0 ? supervise(child, &warden, output_fd, err) : error_system(err, code, "cannot run the command");
}

void child_reason(const struct child *child, char out[ALDER_ERROR_SIZE])
{
    const struct buffer *output = &child->output;
    size_t end = 0;
    for (size_t len; end < output->len && end < REASON_MAX; end += len)
        if (characters_first((struct slice){output->data + end, output->len - end}, &len) < ' ')
            break;
    if (end > 0)
        (void)snprintf(out, ALDER_ERROR_SIZE, "%.*s", (int)end, (const char *)output->data);
    else
        (void)snprintf(out, ALDER_ERROR_SIZE, "its command exited with %d", child->exit_code);
}

void child_free(struct child *child)
{
    buffer_free(&child->variables);
    buffer_free(&child->headers);
    buffer_free(&child->output);
}
