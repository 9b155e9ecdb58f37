/* How events, notices and peers are shown: as JSON, as bare payloads for a pipe, or as lines for a person. */
#ifndef ALDER_CLI_TOPICS_DISPLAY_H
#define ALDER_CLI_TOPICS_DISPLAY_H

#include "cli/options/command.h"
#include "json/event.h"

enum display_form { DISPLAY_LINE, DISPLAY_RAW, DISPLAY_JSON, DISPLAY_TERMINAL };

struct display {
    enum display_form form;
    bool shows_topic;          /* On a terminal, when events come from several. */
    struct alder_names *names; /* On a terminal. */
    struct json_event_cache cache;
    uint64_t notices[ALDER_EXPIRED + 1]; /* By kind, since they were last summed up. */
};

/* Picks the form by --json and --raw, and by whether a person reads it. display_close releases it. */
enum alder_status display_open(struct display *display, struct cli *cli, bool for_terminal, struct alder_error *err);
void display_close(struct display *display);

/* Appends an ALDER_EVENT, with its newline. */
void display_event(struct display *display, struct buffer *out, const struct alder_event *event);
/* Says on stderr what a reader's notice means. Other kinds are passed over. */
void display_notice(struct display *display, const struct alder_event *notice);
/* Of each kind of notice only the first is shown, until this or display_close sums up the rest. */
void display_held_notices(struct display *display);

/* The peer's name here, or NULL. names may be NULL. */
const char *display_name(const struct alder_names *names, const struct alder_peer *peer);
/* Appends that name, or else '~' and the end of the peer id, which is the part that varies. */
void display_author(struct buffer *out, const struct alder_names *names, const struct alder_peer *peer);
/* Prints a peer id as a command's result, or with a name as a line of a list. */
void display_peer(bool json, const char *name, const struct alder_peer *peer);
/* For an event that names a file: appends its name and size, escaped, and how to get it. */
void display_file(struct buffer *out, const struct alder_event *event);

#endif
