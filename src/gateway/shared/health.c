#include "gateway/shared/health.h"

#include <string.h>
#include <uv.h>

#include "base/error.h"

/* A disk that refuses publishes may still have room for the trial write, so for this long their word counts. */
static const uint64_t DOUBT_NS = UINT64_C(3000000000);

void health_note(struct health *health, enum alder_status published)
{
    if (published == ALDER_OK)
        health->failed_at_ns = 0;
    else if (published == ALDER_IO || published == ALDER_CORRUPT || published == ALDER_NO_MEMORY)
        health->failed_at_ns = uv_hrtime();
}

/* A write that fails makes the node back off, and anyone may ask. So one caller tries, and then none for a while. */
static enum alder_status try_writing(struct health *health, struct alder_node *node, struct alder_error *err)
{
    if (atomic_exchange(&health->trying, true))
        return ALDER_BUSY;
    enum alder_status status = alder_check_writable(node, err);
    if (status != ALDER_OK)
        health->failed_at_ns = uv_hrtime();
    health->trying = false;
    return status;
}

static enum alder_status check_store(struct health *health, struct alder_node *node, struct alder_error *err)
{
    struct alder_node_info *info;
    TRY(alder_node_info(node, &info, err));
    uint64_t failures = 0;
    for (size_t i = 0; i < info->counter_count; i++)
        if (strcmp(info->counters[i].name, "commits_failed") == 0)
            failures = info->counters[i].value;
    alder_free(info);
    if (failures != health->failures_cleared)
        TRY(try_writing(health, node, err));
    health->failures_cleared = failures;
    return ALDER_OK;
}

/* The route needs no token, so the cause, which can name files and topics, is left to the node's log. */
enum alder_status health_check(struct health *health, struct alder_node *node, struct alder_error *err)
{
    uint64_t failed_at_ns = health->failed_at_ns;
    if ((failed_at_ns > 0 && uv_hrtime() - failed_at_ns < DOUBT_NS) || check_store(health, node, NULL) != ALDER_OK)
        return error_set(err, ALDER_BUSY, "the node cannot write to its store");
    return ALDER_OK;
}
