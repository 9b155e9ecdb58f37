#include "node/host/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net/net.h"
#include "topic/history/history.h"

enum { KEPT_LISTED_MAX = 1000 };

struct list {
    struct buffer items;
    size_t count;
};

static void add_figure(struct list *list, const char *name, uint64_t value)
{
    schema_write(&list->items, &control_figure_schema, &(struct control_figure){slice_from_text(name), value});
    list->count++;
}

static void list_counters(struct list *list, const struct network *network, const struct core_status *status)
{
    add_figure(list, "seals_admitted", status->histories.seals_admitted);
    add_figure(list, "events_admitted", status->histories.events_admitted);
    add_figure(list, "events_invalid", status->histories.events_invalid);
    add_figure(list, "seals_missing_bodies", status->histories.seals_missing_bodies);
    add_figure(list, "seals_over_quota", status->histories.seals_over_quota);
    add_figure(list, "seals_withdrawn", status->histories.seals_withdrawn);
    add_figure(list, "seals_expired", status->histories.seals_expired);
    add_figure(list, "seals_dropped", status->histories.seals_dropped);
    add_figure(list, "files_lost", status->histories.files_lost);
    add_figure(list, "seals_received", status->replicas.seals_received);
    add_figure(list, "seals_duplicate", status->replicas.seals_duplicate);
    add_figure(list, "seals_refused", status->replicas.seals_refused);
    add_figure(list, "requests_refused", status->replicas.requests_refused);
    add_figure(list, "ephemeral_dropped", status->replicas.ephemeral_dropped);
    add_figure(list, "grafts", status->replicas.grafts);
    add_figure(list, "prunes", status->replicas.prunes);
    add_figure(list, "sync_rounds", status->replicas.sync_rounds);
    add_figure(list, "sync_bytes", status->replicas.sync_bytes);
    add_figure(list, "block_bytes_sent", status->replicas.block_bytes_sent);
    add_figure(list, "block_bytes_received", status->replicas.block_bytes_received);
    add_figure(list, "blocks_refused", status->replicas.blocks_refused);
    add_figure(list, "messages_sent", status->counters.messages_sent);
    add_figure(list, "messages_received", status->counters.messages_received);
    add_figure(list, "messages_unknown", status->counters.messages_unknown);
    add_figure(list, "links_opened", status->counters.links_opened);
    add_figure(list, "links_moved", status->counters.links_moved);
    add_figure(list, "punches_tried", status->counters.punches_tried);
    add_figure(list, "punches_made", status->counters.punches_made);
    add_figure(list, "dials_failed", status->counters.dials_failed);
    add_figure(list, "lookups", status->counters.lookups);
    add_figure(list, "commits", status->counters.commits);
    add_figure(list, "commits_failed", status->counters.commits_failed);
    add_figure(list, "keeper_refusals", status->counters.keeper_refusals);
    add_figure(list, "relay_bytes", status->counters.relayed_bytes);
    add_figure(list, "relay_refusals", status->counters.relay_refusals);
    struct net_counters traffic = network->net ? net_counters(network->net) : (struct net_counters){0};
    add_figure(list, "messages_malformed", status->counters.messages_malformed + status->replicas.messages_malformed);
    add_figure(list, "links_refused", network->links_refused);
    add_figure(list, "bytes_sent", traffic.bytes_sent);
    add_figure(list, "bytes_received", traffic.bytes_received);
}

static void list_links(struct list *list, const struct core *core)
{
    for (struct core_link_status link; core_link_at(core, list->count, &link); list->count++) {
        char address[ADDRESS_TEXT_SIZE];
        struct control_link item = {
            .node = link.peer.id,
            .address = slice_from_text(address_to_text(address, &link.peer.address)),
            .dialled = link.dialled,
            .relayed = link.relayed,
            .keeper = link.keeper,
            .age_ms = link.age_ms,
            .bytes_sent = link.bytes_sent,
            .bytes_received = link.bytes_received,
        };
        schema_write(&list->items, &control_link_schema, &item);
    }
}

static void list_contacts(struct list *list, const struct core *core)
{
    char address[ADDRESS_TEXT_SIZE];
    for (struct contact contact; core_contact_at(core, list->count, &contact); list->count++)
        dag_write_bytes(&list->items, slice_from_text(address_to_text(address, &contact.address)));
}

static void list_unreachable(struct list *list, const struct core *core)
{
    struct core_peer_status peer;
    for (size_t i = 0; core_peer_at(core, i, &peer); i++) {
        if (peer.configured && !peer.linked && peer.failure[0] != '\0') {
            /* A failure to dial names the address, but a refusal at the greeting does not. */
            char text[sizeof peer.address + sizeof peer.failure + 2];
            snprintf(text, sizeof text, "%s: %s", peer.address, peer.failure);
            dag_write_bytes(&list->items, slice_from_text(strstr(peer.failure, peer.address) ? peer.failure : text));
            list->count++;
        }
    }
}

static void list_kept(struct list *list, struct core *core)
{
    SCOPED_MEMORY struct core_kept_status *largest = calloc(KEPT_LISTED_MAX, sizeof *largest);
    size_t count = largest ? core_list_kept(core, largest, KEPT_LISTED_MAX) : 0;
    list->items.failed |= !largest;
    for (size_t i = 0; i < count; i++) {
        struct history_view view;
        if (history_view_open(&view, overlay_view(core_overlay(core)), &largest[i].topic, NULL) == ALDER_OK)
            add_figure(list, topic_format(&view.state.owner, view.state.name.text).text,
                       topic_state_disk_bytes(&view.state));
    }
}

static struct dag_list view_of(const struct list *list)
{
    return (struct dag_list){list->count, buffer_view(&list->items)};
}

enum alder_status status_of_node(const struct network *network, struct caller *caller, struct alder_error *err)
{
    struct engine *engine = network->engine;
    struct core_status status = core_status(engine->core);
    enum { LINKS, CONTACTS, UNREACHABLE, KEPT, COUNTERS, LIST_COUNT };
    struct list lists[LIST_COUNT] = {0};
    list_links(&lists[LINKS], engine->core);
    list_contacts(&lists[CONTACTS], engine->core);
    list_unreachable(&lists[UNREACHABLE], engine->core);
    list_kept(&lists[KEPT], engine->core);
    list_counters(&lists[COUNTERS], network, &status);
    struct control_node_state state = {
        .uptime_ms = engine->now.steady_ms - engine->started_ms,
        .contacts = view_of(&lists[CONTACTS]),
        .unreachable = view_of(&lists[UNREACHABLE]),
        .keep_bytes = engine->options.keep_bytes,
        .kept_share_bytes = status.kept_share_bytes,
        .kept_topics = status.topics_kept,
        .kept_awake = status.topics_kept_awake,
        .kept_bytes = status.kept_bytes,
        .kept_pinned_bytes = status.kept_pinned_bytes,
        .relay_rate = status.relay_rate,
        .relay_circuits = status.relay_circuits,
        .listen = slice_from_text(network->bound_text),
        .lan = network->lan != NULL,
        .serving = engine->options.serve,
        .node = network->self,
        .links = view_of(&lists[LINKS]),
        .kept = view_of(&lists[KEPT]),
        .counters = view_of(&lists[COUNTERS]),
    };
    caller_answer(caller, (struct control_message){.type = CONTROL_NODE_STATE, .node_state = state});
    bool failed = false;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        failed |= lists[i].items.failed;
        buffer_free(&lists[i].items);
    }
    return failed ? error_no_memory(err) : ALDER_OK;
}

enum alder_status status_of_topic(struct engine *engine, struct caller *caller, const struct control_message *message,
                                  struct alder_error *err)
{
    struct replica *replica = core_replica(engine->core, &message->topic);
    if (!replica)
        return error_set(err, ALDER_NOT_FOUND, "this node has not joined the topic");
    struct replica_status status = replica_status(replica, engine->now);
    struct control_topic_state state = {
        .pending = status.requests_own + status.requests_held,
        .only_here = status.only_here,
        .left_behind = status.left_behind,
        .stored_by = status.copies,
        .members = status.neighbours,
        .caught_up = status.caught_up,
        .caught_up_ms = status.caught_up_ms,
        .sync_done = status.fetched_seals,
        .sync_total = status.expected_seals,
        .files_coming = status.files_coming,
        .files_being_taken = status.files_being_taken,
    };
    const struct descriptor *announced = core_announced_descriptor(engine->core, &message->topic);
    if (announced && !history_descriptor(replica_history(replica)))
        state.announced = announced->encoded;
    caller_answer(caller, (struct control_message){.type = CONTROL_TOPIC_STATE, .topic_state = state});
    return ALDER_OK;
}
