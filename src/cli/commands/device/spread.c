#include "cli/commands/device/spread.h"

#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"

enum { PATIENCE_MS = 10000, NAMED_MAX = 10 };

struct spread {
    struct cli *cli;
    enum spread_kind kind;
    struct alder_peer user;
    char inbox[sizeof "@open/chat.inbox." + sizeof(struct value_text)];
    uint64_t deadline_ms;
    size_t waiting;
};

static enum alder_status begin(struct spread *spread, struct cli *cli, const char *as, struct alder_error *err)
{
    spread->cli = cli;
    spread->deadline_ms = stop_now_ms() + cli_number(cli, "timeout", PATIENCE_MS);
    TRY(alder_peer_resolve(cli->node, as ? as : cli_text(cli, "as"), &spread->user, err));
    snprintf(spread->inbox, sizeof spread->inbox, "@open/chat.inbox.%s", value_peer_text(&spread->user).text);
    return ALDER_OK;
}

/* ALDER_END if no other node agrees. Without --timeout, each topic that gets through buys the rest more time. */
static enum alder_status sync_topic(struct spread *spread, const char *topic, struct alder_error *err)
{
    unsigned agreed = 0;
    enum alder_status status =
        alder_sync(spread->cli->node, topic, 0, stop_ms_until(spread->deadline_ms), &agreed, err);
    if (status == ALDER_INTERRUPTED && !stop_timed_out())
        return status;
    if (status != ALDER_OK || agreed == 0)
        return ALDER_END;
    if (!cli_has(spread->cli, "timeout"))
        spread->deadline_ms = stop_now_ms() + PATIENCE_MS;
    return ALDER_OK;
}

static enum alder_status pass_on(struct spread *spread, const char *topic, struct alder_error *err)
{
    enum alder_status status = sync_topic(spread, topic, err);
    if (status == ALDER_END && spread->kind != SPREAD_ARRIVAL && spread->waiting++ < NAMED_MAX)
        output_note("still waiting for another node: %s", topic);
    return end_is_ok(status);
}

static bool is_concerned(const struct spread *spread, const struct alder_topic_info *info)
{
    const struct alder_descriptor *rules = info->descriptor;
    if (info->excluded || info->needs || (rules && rules->ephemeral) ||
        strncmp(info->topic, "@open/chat.inbox.", strlen("@open/chat.inbox.")) == 0)
        return false;
    if (spread->kind != SPREAD_REVOCATION)
        return info->joined && (!rules || rules->readers.audience != ALDER_AUDIENCE_ANYONE);
    return info->joined || (!info->kept && info->owner && memcmp(info->owner, &spread->user, sizeof spread->user) == 0);
}

static enum alder_status visit(struct spread *spread, const char *topic, struct alder_error *err)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    if (alder_topic_info(spread->cli->node, topic, &info, NULL) != ALDER_OK || !is_concerned(spread, info))
        return ALDER_OK;
    enum alder_status status = pass_on(spread, topic, err);
    if (!info->joined)
        alder_topic_leave(spread->cli->node, topic, false, NULL);
    return status;
}

enum alder_status spread_sync_inbox(struct cli *cli, const char *as, struct alder_error *err)
{
    struct spread spread = {0};
    TRY(begin(&spread, cli, as, err));
    return end_is_ok(sync_topic(&spread, spread.inbox, err));
}

enum alder_status spread_change(struct cli *cli, const char *as, enum spread_kind kind, struct alder_error *err)
{
    bool is_served = alder_is_served(cli->node);
    if (is_served && kind != SPREAD_REVOCATION)
        return ALDER_OK;
    struct spread spread = {.kind = kind};
    SCOPED_RESULT struct alder_strings *topics = NULL;
    TRY(output_flush(err));
    TRY(begin(&spread, cli, as, err));
    /* The inbox comes first, since its pointers make the node join conversations. */
    TRY(pass_on(&spread, spread.inbox, err));
    TRY(alder_topic_list(cli->node, NULL, &topics, err));
    for (size_t i = 0; i < topics->count; i++)
        TRY(visit(&spread, topics->items[i], err));
    if (spread.waiting > 0)
        output_note("the %s is stored here, but has yet to reach %s; %s",
                    kind == SPREAD_REVOCATION ? "revocation" : "device", value_count_text(spread.waiting, "topic").text,
                    is_served ? "the running node goes on trying" : "'alder sync' or 'alder node' passes it on later");
    return ALDER_OK;
}
