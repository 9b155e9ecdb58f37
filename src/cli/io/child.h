/* Runs the user's shell command for --exec or --approve. What a peer sent reaches it through stdin and the environment
 * only, never the command line. */
#ifndef ALDER_CLI_IO_CHILD_H
#define ALDER_CLI_IO_CHILD_H

#include "alder.h"
#include "base/bytes.h"

/* Set the first four members and zero the rest. It can be run again and again. */
struct child {
    const char *command;
    bool captures;     /* Its stdout goes to `output`, up to ALDER_PAYLOAD_MAX, and not to ours. */
    bool keeps_errors; /* Its stderr passes through this process, and the end of it stays in `errors`. */
    int lock_fd;       /* If above 0: should this process die, it stays open until the command is dead too. */

    struct buffer headers; /* As JSON. */
    bool told_of_headers;
    struct buffer variables; /* For the next run: NAME=value, each ending in NUL. */
    struct buffer output;
    uint8_t errors[ALDER_FAILURE_TEXT_MAX];
    size_t errors_len;
    int exit_code; /* 128 and the signal's number, if one ended it. */
};

/* NULL sets it to the empty string, so that none is inherited from an outer alder. */
void child_set(struct child *child, const char *name, const char *value);
/* ALDER_HEADERS, as a JSON object, and ALDER_HEADERS_FILE, which holds the same. */
void child_set_headers(struct child *child, const struct alder_header *headers, size_t count);
/* ALDER_CID, ALDER_TOPIC, ALDER_AUTHOR, ALDER_PARENT, ALDER_CREATED, ALDER_SUBJECT and ALDER_HEADERS. */
void child_set_event(struct child *child, const struct alder_event *event);

/* Waits for its end. A failing command is ALDER_OK with an exit_code. After a stop it is ALDER_INTERRUPTED whatever
 * the code, since a command that traps SIGTERM can exit 0 with its work half done.
 * ALDER_LIMIT if it prints too much, or if it captures and the headers do not fit the environment. */
enum alder_status child_run(struct child *child, struct slice input, struct alder_error *err);
/* The first line of what it printed, shortened; or else that it failed. */
void child_reason(const struct child *child, char out[ALDER_ERROR_SIZE]);
void child_free(struct child *child);

#endif
