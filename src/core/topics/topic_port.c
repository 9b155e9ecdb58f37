#include "core/topics/topic_port.h"

#include <assert.h>

#include "core/links/budget.h"
#include "core/links/hearsay.h"
#include "core/links/sending.h"
#include "core/topics/keep.h"

enum { PARTS_MAX = 16 };

/* What the replica is owed. */

static void await_commit(struct topic_port *port)
{
    if (port->writing)
        return;
    port->writing = true;
    port->next_writer = port->all->writers;
    port->all->writers = port;
}

void topic_port_close(struct topic_port *port)
{
    links_forget_holder(port->all->links, &port->topic->holder);
    if (!port->writing)
        return;
    struct topic_port **link = &port->all->writers;
    while (*link != port)
        link = &(*link)->next_writer;
    *link = port->next_writer;
}

void topic_ports_on_committed(struct topic_ports *ports)
{
    uint64_t serial = overlay_committed_serial(ports->overlay);
    struct topic_port *writers = ports->writers;
    ports->writers = NULL;
    for (struct topic_port *port = writers, *next; port; port = next) {
        next = port->next_writer;
        port->writing = false;
        replica_committed(topic_touch(port->topic), port->topic->driver->now);
        if (port->written_serial > serial || (port->blocked && overlay_is_full(ports->overlay)))
            await_commit(port);
    }
}

void topic_ports_on_commit_failed(struct topic_ports *ports)
{
    for (; ports->writers; ports->writers = ports->writers->next_writer) {
        ports->writers->writing = false;
        ports->writers->written_serial = 0;
    }
}

void topic_port_tick(struct topic_port *port)
{
    const struct topic *topic = port->topic;
    bool unblocked = port->blocked && !overlay_is_full(port->all->overlay);
    if (unblocked)
        port->blocked = false;
    if (unblocked || replica_deadline_ms(topic->replica) <= topic->driver->now.steady_ms)
        replica_tick(topic->replica, topic->driver->now);
    if (port->blocked)
        await_commit(port);
    if (port->stored) {
        port->stored = false;
        discovery_check_descriptor(port->discovery);
    }
}

/* The replica's outputs. */

static void port_send(void *context, const struct node_id *to, enum replica_lane lane, const struct slice *parts,
                      size_t part_count)
{
    struct topic_port *port = context;
    struct remote *remote = links_find(port->all->links, to);
    if (!remote)
        return;
    assert(part_count < PARTS_MAX);
    struct wire_head head = wire_head(WIRE_TOPIC, port->topic->id.bytes);
    struct slice all[PARTS_MAX] = {wire_head_view(&head)};
    memcpy(all + 1, parts, part_count * sizeof *parts);
    links_send(port->all->links, remote, lane, all, part_count + 1);
}

static void port_send_failed(void *context, const struct node_id *to)
{
    struct topic_port *port = context;
    struct remote *remote = links_find(port->all->links, to);
    if (remote)
        links_doom(port->all->links, remote->connection);
}

static bool port_has_room(void *context, const struct node_id *to, enum replica_lane lane)
{
    struct topic_port *port = context;
    struct remote *remote = links_find(port->all->links, to);
    bool has_room = remote && links_has_room(port->all->links, remote, lane);
    struct link_holder *holder = &port->topic->holder;
    if (remote && !has_room && !map_put(&remote->stalled, &holder))
        links_doom(port->all->links, remote->connection);
    return has_room;
}

static enum replica_link port_hold(void *context, const struct contact *member)
{
    struct topic_port *port = context;
    enum replica_link link = budget_hold(port->all->links, &port->topic->holder, member);
    if (link == REPLICA_NO_LINK && port->topic->holder.count == 0 && budget_knows_way(port->all->links, member))
        discovery_retry_later(port->discovery, member);
    return link;
}

static void port_release(void *context, const struct node_id *member)
{
    struct topic_port *port = context;
    budget_release(port->all->links, &port->topic->holder, member);
}

static bool port_counterpart(void *context, const struct node_id *node, struct replica_counterpart *out)
{
    const struct topic_port *port = context;
    const struct remote *remote = links_find(port->all->links, node);
    if (remote)
        *out = (struct replica_counterpart){remote->connection->binding, remote->keeper_key,
                                            book_trusts(port->discovery->peers->book, node),
                                            links_is_silent(port->all->links, remote->connection)};
    return remote != NULL;
}

static void port_show_ways(void *context, const struct node_id *to, const struct node_id *member)
{
    const struct topic_port *port = context;
    struct remote *remote = links_find(port->all->links, to);
    if (remote)
        hearsay_tell(port->all->links, remote, member);
}

static bool port_is_held(void *context, const struct node_id *member)
{
    const struct topic_port *port = context;
    const struct remote *remote = links_find_remote(port->all->links, member);
    return remote && remote->holders.count > 0;
}

static bool port_is_costly(void *context, const struct node_id *member)
{
    const struct topic_port *port = context;
    return budget_is_costly(port->all->links, member);
}

static void port_search(void *context)
{
    const struct topic_port *port = context;
    discovery_search(port->discovery);
}

static void port_wrote(void *context)
{
    struct topic_port *port = context;
    await_commit(port);
    port->written_serial = overlay_written_serial(port->all->overlay);
}

static bool port_may_write(void *context)
{
    struct topic_port *port = context;
    if (!overlay_is_full(port->all->overlay))
        return true;
    port->blocked = true;
    await_commit(port);
    return false;
}

static void tell_operator_of_room(struct topic_port *port)
{
    enum { QUIET_MS = 60 * 60 * 1000 };
    const struct driver *driver = port->topic->driver;
    if (driver->now.steady_ms < port->all->quiet_on_room_ms)
        return;
    port->all->quiet_on_room_ms = driver->now.steady_ms + QUIET_MS;
    driver_notify(driver, CORE_NOTICE_KEEPER, &port->topic->id,
                  "this keeper has no room for more of this topic, so its senders wait; 'alder status' shows what it "
                  "holds, and a larger --keep gives it more room");
}

static void port_keeper_full(void *context, const struct node_id *sender, uint64_t bytes)
{
    struct topic_port *port = context;
    const struct topic *topic = port->topic;
    struct remote *remote = links_find(port->all->links, sender);
    uint64_t *needed = map_put(&port->all->waiting, &topic->id);
    if (needed)
        *needed = *needed == 0 ? bytes : min_u64(*needed, bytes);
    topic->driver->counters->keeper_refusals++;
    tell_operator_of_room(port);
    if (remote && !needed)
        links_doom(port->all->links, remote->connection);
    else if (remote)
        keep_refuse(port->all->links, remote, &topic->id,
                    bytes > topic->driver->options.keep_bytes ? KEEP_TOO_LARGE : KEEP_FULL);
}

static bool port_block_job(void *context, const struct block_job *job, struct slice bytes)
{
    const struct driver *driver = ((struct topic_port *)context)->topic->driver;
    return driver->options.port->block_job && DRIVER_CALL(driver, block_job, job, bytes);
}

static void port_wake(void *context)
{
    topic_touch(((struct topic_port *)context)->topic);
}

static void port_file_progress(void *context, uint64_t ticket, const struct file_progress *progress)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, file_progress, &port->topic->id, ticket, progress);
}

static void port_worker_news(void *context, uint64_t ticket, const struct worker_news *news)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, worker_news, &port->topic->id, ticket, news);
}

static void port_result(void *context, const struct replica_result *result)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, result, &port->topic->id, result);
}

static void port_stored(void *context)
{
    struct topic_port *port = context;
    port->stored = true;
    DRIVER_TELL(port->topic->driver, stored, &port->topic->id);
}

static void port_progress(void *context)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, progress, &port->topic->id);
}

static void port_ephemeral(void *context, struct slice packed)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, ephemeral, &port->topic->id, packed);
}

static void port_vet(void *context, const struct cid *id, struct slice request)
{
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, vet, &port->topic->id, id, request);
}

static void port_notice(void *context, enum replica_notice kind, const char *text)
{
    static const enum core_notice kinds[] = {
        [REPLICA_NOTICE_BAD_PEER] = CORE_NOTICE_PEER,     [REPLICA_NOTICE_REFUSED] = CORE_NOTICE_REFUSED,
        [REPLICA_NOTICE_NO_ROOM] = CORE_NOTICE_NO_ROOM,   [REPLICA_NOTICE_LEFT_BEHIND] = CORE_NOTICE_LEFT_BEHIND,
        [REPLICA_NOTICE_DAMAGE] = CORE_NOTICE_STORE,      [REPLICA_NOTICE_SUSPECT] = CORE_NOTICE_SUSPECT,
        [REPLICA_NOTICE_STORE] = CORE_NOTICE_STORE,       [REPLICA_NOTICE_WITHDRAWN] = CORE_NOTICE_WITHDRAWN,
        [REPLICA_NOTICE_EXCLUDED] = CORE_NOTICE_EXCLUDED, [REPLICA_NOTICE_GAP] = CORE_NOTICE_KEEPER,
    };
    struct topic_port *port = context;
    DRIVER_TELL(port->topic->driver, notice, kinds[kind], &port->topic->id, text);
}

const struct replica_port topic_port_calls = {
    .send = port_send,
    .send_failed = port_send_failed,
    .has_room = port_has_room,
    .hold = port_hold,
    .release = port_release,
    .counterpart = port_counterpart,
    .show_ways = port_show_ways,
    .is_held = port_is_held,
    .is_costly = port_is_costly,
    .search = port_search,
    .wrote = port_wrote,
    .may_write = port_may_write,
    .keeper_full = port_keeper_full,
    .block_job = port_block_job,
    .wake = port_wake,
    .file_progress = port_file_progress,
    .worker_news = port_worker_news,
    .result = port_result,
    .stored = port_stored,
    .progress = port_progress,
    .ephemeral = port_ephemeral,
    .vet = port_vet,
    .notice = port_notice,
};
