#include "cli/topics/transfers.h"

#include <string.h>

#include "base/number.h"
#include "cli/io/meter.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/scope.h"
#include "cli/text/values.h"

enum { PATIENCE_MS = 30000, POLL_MIN_MS = 5, POLL_MAX_MS = 100 };

/* The node does not count a file's bytes by the command that waits for them, so those of all files stand in. */
static uint64_t count_traffic(struct alder_node *node)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    uint64_t bytes = 0;
    if (alder_node_info(node, &info, NULL) != ALDER_OK)
        return 0;
    for (size_t i = 0; i < info->counter_count; i++) {
        const char *name = info->counters[i].name;
        if (strcmp(name, "block_bytes_sent") == 0 || strcmp(name, "block_bytes_received") == 0)
            bytes += info->counters[i].value;
    }
    return bytes;
}

enum alder_status transfers_await(struct alder_node *node, const char *topic, bool incoming, uint64_t end_ms,
                                  struct alder_error *err)
{
    SCOPED(meter_end) struct meter meter = meter_start();
    uint64_t last_traffic = UINT64_MAX, moved = 0, patience_ms = stop_now_ms() + PATIENCE_MS;
    for (uint64_t pause_ms = POLL_MIN_MS;; pause_ms = min_u64(2 * pause_ms, POLL_MAX_MS)) {
        SCOPED_RESULT struct alder_topic_info *info = NULL;
        TRY(alder_topic_info(node, topic, &info, err));
        uint64_t coming = incoming ? info->files_coming : 0;
        if (coming + info->files_being_taken == 0)
            return ALDER_OK;
        uint64_t traffic = count_traffic(node);
        moved += traffic - min_u64(last_traffic, traffic);
        if (traffic > last_traffic)
            patience_ms = stop_now_ms() + PATIENCE_MS;
        last_traffic = traffic;
        if (stop_ms_until(end_ms == UINT64_MAX ? patience_ms : end_ms) == 0)
            return error_set(err, ALDER_TIMEOUT,
                             "timed out with %s still on the way %s; 'alder sync' or 'alder node' goes on",
                             value_count_text(coming ? coming : info->files_being_taken, "file").text,
                             coming ? "here" : "to another node");
        meter_show(&meter, coming ? "fetching files" : "sending", moved, 0);
        TRY(stop_poll(NULL, 0, (int)pause_ms, err));
    }
}

void transfers_report(struct alder_node *node, const char *topic, bool incoming)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    if (alder_topic_info(node, topic, &info, NULL) != ALDER_OK)
        return;
    if (incoming && info->files_wanted > 0)
        output_note("%s that this node wants could not be fetched", value_count_text(info->files_wanted, "file").text);
    if (info->files_only_here > 0)
        output_note("%s %s only here, so members can fetch %s only while 'alder node' runs on this folder",
                    value_count_text(info->files_only_here, "file").text, info->files_only_here == 1 ? "is" : "are",
                    info->files_only_here == 1 ? "it" : "them");
}
