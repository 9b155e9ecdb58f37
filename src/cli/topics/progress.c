#include "cli/topics/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/scope.h"

enum { QUIET_MS = 500, BAR_WIDTH = 20 };

struct progress progress_start(struct alder_node *node, const char *topic)
{
    return (struct progress){node, topic, topic && isatty(STDERR_FILENO) ? stop_now_ms() + QUIET_MS : UINT64_MAX};
}

static void draw(const struct alder_topic_info *info)
{
    if (info->sync_total == 0) {
        output_transient(info->members == 0 ? "looking for members..." : "comparing histories...");
        return;
    }
    double share = info->sync_done < info->sync_total ? (double)info->sync_done / (double)info->sync_total : 1;
    char line[96];
    (void)snprintf(line, sizeof line, "catching up [%-*.*s] %3d%%  %" PRIu64 " events", BAR_WIDTH,
                   (int)(share * BAR_WIDTH), "####################", (int)(share * 100), info->events);
    output_transient(line);
}

int progress_update(struct progress *progress)
{
    if (progress->next_ms == UINT64_MAX)
        return ALDER_FOREVER;
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    if (stop_ms_until(progress->next_ms) == 0) {
        if (alder_topic_info(progress->node, progress->topic, &info, NULL) == ALDER_OK)
            draw(info);
        progress->next_ms = stop_now_ms() + PROGRESS_INTERVAL_MS;
    }
    return stop_ms_until(progress->next_ms);
}

void progress_end(struct progress *progress)
{
    progress->next_ms = UINT64_MAX;
    output_transient(NULL);
}
