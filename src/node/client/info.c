/* The node's status, its remembered peers, and invite links, which are made of both. */
#include <sodium.h>
#include <stdlib.h>
#include <uv.h>

#include "core/core.h"
#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/report.h"
#include "node/client/topics/resolve.h"

enum { INVITE_ADDRESSES_MAX = 4 };

static const char *place_node_id(struct result *result, const struct node_id *id)
{
    char text[2 * NODE_ID_SIZE + 1];
    return result_text(result, slice_from_text(sodium_bin2hex(text, sizeof text, id->bytes, NODE_ID_SIZE)));
}

static struct alder_strings place_texts(struct result *result, struct dag_list list)
{
    void *items = result_list(result, list.count);
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++)
        result_set(items, i, result_text(result, dag_read_bytes(&reader)));
    return (struct alder_strings){items, list.count};
}

static void place_links(struct result *result, struct alder_node_info *info, struct dag_list list)
{
    void *links = result_list(result, list.count);
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++) {
        struct control_link item = {0};
        schema_read(&reader, &control_link_schema, &item);
        struct alder_link_info link = {.outbound = item.dialled,
                                       .keeper = item.keeper,
                                       .relayed = item.relayed,
                                       .age_ms = item.age_ms,
                                       .bytes_sent = item.bytes_sent,
                                       .bytes_received = item.bytes_received};
        link.address = result_text(result, item.address);
        link.node_id = place_node_id(result, &item.node);
        result_set(links, i, result_copy(result, &link, sizeof link));
    }
    info->links = links;
    info->link_count = list.count;
}

static struct alder_counter place_figure(struct result *result, struct dag_reader *reader)
{
    struct control_figure figure = {0};
    schema_read(reader, &control_figure_schema, &figure);
    return (struct alder_counter){result_text(result, figure.name), figure.value};
}

static void place_kept(struct result *result, struct alder_node_info *info, const struct control_node_state *state)
{
    void *kept = result_list(result, state->kept.count);
    struct dag_reader reader = dag_reader_of(state->kept.items, NULL);
    for (size_t i = 0; i < state->kept.count; i++) {
        struct alder_counter figure = place_figure(result, &reader);
        struct alder_kept_info topic = {figure.name, figure.value, max_u64(figure.value, state->kept_share_bytes)};
        result_set(kept, i, result_copy(result, &topic, sizeof topic));
    }
    info->kept = kept;
    info->kept_count = state->kept.count;
    info->kept_topics = state->kept_topics;
    info->kept_topics_awake = state->kept_awake;
    info->kept_bytes = state->kept_bytes;
    info->kept_pinned_bytes = state->kept_pinned_bytes;
}

static void place_counters(struct result *result, struct alder_node_info *info, struct dag_list list)
{
    struct alder_counter *counters = result_place(result, list.count * sizeof *counters);
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++) {
        struct alder_counter counter = place_figure(result, &reader);
        if (counters)
            counters[i] = counter;
    }
    info->counters = counters;
    info->counter_count = list.count;
}

static void place_state(struct result *result, struct alder_node_info *info, const struct control_node_state *state)
{
    info->listen = state->listen.len > 0 ? result_text(result, state->listen) : NULL;
    info->node_id = place_node_id(result, &state->node);
    info->serving = state->serving;
    info->lan = state->lan;
    info->uptime_ms = state->uptime_ms;
    info->routing_table_size = state->contacts.count;
    info->routing_table = place_texts(result, state->contacts);
    info->unreachable = place_texts(result, state->unreachable);
    info->keep_bytes = state->keep_bytes;
    info->relay_rate = state->relay_rate;
    info->relay_circuits = state->relay_circuits;
    place_links(result, info, state->links);
    place_kept(result, info, state);
    place_counters(result, info, state->counters);
}

static enum alder_status read_store(struct alder_node *node, struct alder_node_info *info, struct text_list *peers,
                                    struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    TRY(held_open_database(&database, node, err));
    if (!database)
        return ALDER_OK;
    struct store *store = database_store(database);
    char address[CORE_HOST_SIZE + 8];
    enum alder_status status;
    while ((status = core_stored_peer(store, peers->count, address, err)) == ALDER_OK)
        if (!text_list_add(peers, slice_from_text(address)))
            return error_no_memory(err);
    TRY(end_is_ok(status));
    struct history_view view = {.store = store};
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        info->topics++;
        info->files += view.state.files.count;
        info->file_bytes += view.state.files.held_bytes;
        info->files_only_here += view.state.files.only_here;
    }
    return end_is_ok(status);
}

enum alder_status alder_node_info(struct alder_node *node, struct alder_node_info **out, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    SCOPED(text_list_free) struct text_list peers = {0};
    struct call call = {.message.type = CONTROL_ASK_NODE, .storage = &storage};
    enum alder_status status = call_if_running(node, &call, err);
    TRY(end_is_ok(status));
    struct alder_node_info info = {.running = status == ALDER_OK,
                                   .closed_network = folder_has(node_folder(node), FOLDER_NETWORK_KEY)};
    TRY(damage_report_if_met(node, read_store(node, &info, &peers, err), NULL, err));
    info.store_bytes = folder_database_size(node_folder(node));
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        info.remembered_peers = result_strings(&result, &peers);
        if (info.running)
            place_state(&result, &info, &call.answer.node_state);
    }
    return RESULT_GIVE(out, &result, info, err);
}

enum alder_status alder_check_writable(struct alder_node *node, struct alder_error *err)
{
    return call_simply(node, (struct control_message){.type = CONTROL_TRY_WRITING}, err);
}

enum alder_status alder_peer_add(struct alder_node *node, const char *address, struct alder_error *err)
{
    if (!address)
        return error_set(err, ALDER_INVALID, "no address is given");
    TRY(attachment_add_peers(node_attachment(node), &address, 1, err));
    /* Named twice: a host that starts now dials it first of all, and the call tells if it could not be remembered. */
    return call_simply(node, (struct control_message){.type = CONTROL_ADD_PEER, .text = slice_from_text(address)}, err);
}

enum alder_status alder_peer_forget(struct alder_node *node, const char *address, struct alder_error *err)
{
    struct endpoint endpoint;
    if (address)
        TRY(endpoint_parse(&endpoint, address, err));
    return call_simply(node, (struct control_message){.type = CONTROL_FORGET_PEER, .text = slice_from_text(address)},
                       err);
}

static bool offer(struct text_list *addresses, const char *address)
{
    return addresses->count == INVITE_ADDRESSES_MAX || text_list_holds(addresses, address) ||
           text_list_add(addresses, slice_from_text(address));
}

/* A guest elsewhere would dial a LAN address for ever, and one on the LAN finds this node through its public peer as
 * well. A keeper is the exception, since it keeps for those who name it. */
static enum address_scope narrowest_to_offer(const struct alder_node_info *info)
{
    for (size_t i = 0; i < info->link_count && info->keep_bytes == 0; i++) {
        struct endpoint endpoint;
        struct address address;
        if (info->links[i]->outbound && endpoint_parse(&endpoint, info->links[i]->address, NULL) == ALDER_OK &&
            endpoint_to_address(&address, &endpoint) && address_scope(&address) == ADDRESS_PUBLIC)
            return ADDRESS_PUBLIC;
    }
    return ADDRESS_PRIVATE;
}

/* A node that listens on every interface is offered under the addresses of those. */
static bool offer_listening(struct text_list *addresses, const char *listen, enum address_scope narrowest)
{
    struct endpoint endpoint;
    struct address bound;
    if (endpoint_parse(&endpoint, listen, NULL) != ALDER_OK || !endpoint_to_address(&bound, &endpoint) ||
        address_scope(&bound) != ADDRESS_UNUSABLE)
        return offer(addresses, listen);
    uv_interface_address_t *interfaces = NULL;
    int count = 0;
    bool complete = true;
    char text[ADDRESS_TEXT_SIZE];
    uv_interface_addresses(&interfaces, &count);
    for (int i = 0; i < count; i++) {
        struct address address = address_from_socket((const struct sockaddr *)&interfaces[i].address);
        address.port = bound.port;
        if (address_scope(&address) >= narrowest && (address_is_ipv4(&address) || !address_is_ipv4(&bound)))
            complete &= offer(addresses, address_to_text(text, &address));
    }
    uv_free_interface_addresses(interfaces, count);
    struct address loopback = address_from_ipv4((const uint8_t[]){127, 0, 0, 1}, bound.port);
    return complete &&
           (addresses->count > 0 || narrowest == ADDRESS_PUBLIC || offer(addresses, address_to_text(text, &loopback)));
}

enum alder_status alder_topic_invite(struct alder_node *node, const char *topic, char **out, struct alder_error *err)
{
    struct topic_ref ref;
    SCOPED_MEMORY struct alder_node_info *info = NULL;
    TRY(node_resolve_topic(node, topic, &ref, err));
    TRY(alder_node_info(node, &info, err));
    SCOPED(text_list_free) struct text_list addresses = {0};
    bool complete = !info->listen || offer_listening(&addresses, info->listen, narrowest_to_offer(info));
    for (size_t i = 0; i < info->remembered_peers.count; i++)
        if (!strchr(info->remembered_peers.items[i], '%')) /* A zone names an interface of this machine. */
            complete &= offer(&addresses, info->remembered_peers.items[i]);
    struct buffer link = {0};
    invite_write(&link, &ref, &addresses);
    if (!complete || link.failed) {
        buffer_free(&link);
        return error_no_memory(err);
    }
    *out = (char *)link.data;
    return ALDER_OK;
}
