/* A replica's outputs, passed on to the links, the commit cycle and the driver. */
#include <assert.h>

#include "core/state.h"

enum { PARTS_MAX = 16 };

static void port_send(void *context, const struct node_id *to, enum replica_lane lane, const struct slice *parts,
                      size_t part_count)
{
    struct topic *topic = context;
    struct remote *remote = links_find(topic->core, to);
    if (!remote)
        return;
    assert(part_count < PARTS_MAX);
    struct wire_head head = wire_head(WIRE_TOPIC, topic->id.bytes);
    struct slice all[PARTS_MAX] = {wire_head_view(&head)};
    memcpy(all + 1, parts, part_count * sizeof *parts);
    links_send(topic->core, remote, lane, all, part_count + 1);
}

static void port_send_failed(void *context, const struct node_id *to)
{
    struct topic *topic = context;
    struct remote *remote = links_find(topic->core, to);
    if (remote && remote->connection)
        links_doom(topic->core, remote->connection);
}

static bool port_has_room(void *context, const struct node_id *to, enum replica_lane lane)
{
    struct topic *topic = context;
    struct remote *remote = links_find(topic->core, to);
    return remote && links_has_room(topic->core, remote, lane);
}

static enum replica_link port_hold(void *context, const struct contact *member)
{
    struct topic *topic = context;
    enum replica_link link = links_hold(topic->core, topic, member);
    if (link == REPLICA_NO_LINK && topic->held_links == 0 && member->address.port != 0)
        discovery_retry_later(topic, member);
    return link;
}

static void port_release(void *context, const struct node_id *member)
{
    struct topic *topic = context;
    links_release(topic->core, topic, member);
}

static bool port_is_held(void *context, const struct node_id *member)
{
    const struct topic *topic = context;
    const struct remote *remote = links_find_remote(topic->core, member);
    return remote && remote->holders.count > 0;
}

static bool port_is_costly(void *context, const struct node_id *member)
{
    const struct topic *topic = context;
    return links_is_costly(topic->core, member);
}

static void port_search(void *context)
{
    discovery_search(context);
}

static void port_wrote(void *context)
{
    struct topic *topic = context;
    topic_await_commit(topic);
    topic->written_serial = overlay_written_serial(topic->core->overlay);
}

static bool port_may_write(void *context)
{
    struct topic *topic = context;
    if (!overlay_is_full(topic->core->overlay))
        return true;
    topic->blocked = true;
    topic_await_commit(topic);
    return false;
}

/* Calls one of the driver's optional outputs about the topic. */
#define TELL_DRIVER(topic, output, ...)                                                                                \
    do {                                                                                                               \
        const struct core_options *options = &(topic)->core->options;                                                  \
        if (options->port->output)                                                                                     \
            options->port->output(options->context, __VA_ARGS__);                                                      \
    } while (0)

static void port_result(void *context, const struct replica_result *result)
{
    struct topic *topic = context;
    TELL_DRIVER(topic, result, &topic->id, result);
}

static void port_stored(void *context)
{
    struct topic *topic = context;
    topic->stored = true;
    TELL_DRIVER(topic, stored, &topic->id);
}

static void port_progress(void *context)
{
    struct topic *topic = context;
    TELL_DRIVER(topic, progress, &topic->id);
}

static void port_ephemeral(void *context, struct slice packed)
{
    struct topic *topic = context;
    TELL_DRIVER(topic, ephemeral, &topic->id, packed);
}

static void port_vet(void *context, const struct cid *id, struct slice request)
{
    struct topic *topic = context;
    TELL_DRIVER(topic, vet, &topic->id, id, request);
}

static void port_notice(void *context, enum replica_notice kind, const char *text)
{
    static const enum core_notice kinds[] = {
        [REPLICA_NOTICE_BAD_PEER] = CORE_NOTICE_PEER,   [REPLICA_NOTICE_REFUSED] = CORE_NOTICE_REFUSED,
        [REPLICA_NOTICE_NO_ROOM] = CORE_NOTICE_NO_ROOM, [REPLICA_NOTICE_LEFT_BEHIND] = CORE_NOTICE_LEFT_BEHIND,
        [REPLICA_NOTICE_DAMAGE] = CORE_NOTICE_STORE,    [REPLICA_NOTICE_SUSPECT] = CORE_NOTICE_SUSPECT,
        [REPLICA_NOTICE_STORE] = CORE_NOTICE_STORE,     [REPLICA_NOTICE_WITHDRAWN] = CORE_NOTICE_WITHDRAWN,
    };
    struct topic *topic = context;
    TELL_DRIVER(topic, notice, kinds[kind], &topic->id, text);
}

const struct replica_port topic_port = {
    .send = port_send,
    .send_failed = port_send_failed,
    .has_room = port_has_room,
    .hold = port_hold,
    .release = port_release,
    .is_held = port_is_held,
    .is_costly = port_is_costly,
    .search = port_search,
    .wrote = port_wrote,
    .may_write = port_may_write,
    .result = port_result,
    .stored = port_stored,
    .progress = port_progress,
    .ephemeral = port_ephemeral,
    .vet = port_vet,
    .notice = port_notice,
};
