/* A progress bar on stderr for a long catch-up. It shows only on a terminal. */
#ifndef ALDER_CLI_TOPICS_PROGRESS_H
#define ALDER_CLI_TOPICS_PROGRESS_H

#include "alder.h"

enum { PROGRESS_INTERVAL_MS = 200 };

struct progress {
    struct alder_node *node;
    const char *topic;
    uint64_t next_ms; /* UINT64_MAX if it does not show. */
};

/* With a NULL topic it never shows. */
struct progress progress_start(struct alder_node *node, const char *topic);
/* Redraws it if that is due, and gives the time until it is due again, as a timeout_ms. */
int progress_update(struct progress *progress);
void progress_end(struct progress *progress);

#endif
