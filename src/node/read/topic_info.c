/* A topic's rules and state, as alder.h shows them. */
#include <stdlib.h>

#include "node/client/result.h"
#include "node/client/topics/report.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "node/client/topics/topics.h"
#include "topic/history/read/ranges.h"
#include "topic/history/read/times.h"
#include "topic/replicate/replica.h"
#include "topic/replicate/requests/ledger.h"

typedef ARRAY_OF(struct descriptor *) descriptors;

static struct alder_peer_list describe_peers(struct result *result, enum access access, struct dag_list list)
{
    static const enum alder_audience audiences[] = {[ACCESS_NOBODY] = ALDER_AUDIENCE_NOBODY,
                                                    [ACCESS_LISTED] = ALDER_AUDIENCE_LISTED,
                                                    [ACCESS_ANYONE] = ALDER_AUDIENCE_ANYONE};
    struct alder_peer *peers = result_place(result, list.count * sizeof *peers);
    for (size_t i = 0; peers && i < list.count; i++)
        memcpy(peers[i].bytes, peer_list_at(list, i).bytes, PEER_ID_SIZE);
    return (struct alder_peer_list){audiences[access], peers, list.count};
}

static struct alder_strings describe_subtopics(struct result *result, const struct descriptor *descriptor)
{
    const char **items = result_place(result, descriptor->subtopics.count * sizeof *items);
    size_t count = 0;
    struct subtopic subtopic;
    for (struct dag_list rest = descriptor->subtopics; subtopic_next(&rest, &subtopic); count++) {
        const char *text =
            result_text(result, slice_from_text(topic_format(&descriptor->owner, subtopic.name.text).text));
        if (items)
            items[count] = text;
    }
    return (struct alder_strings){items, count};
}

static struct alder_retention describe_retention(struct retention retain)
{
    return (struct alder_retention){retain.size_bytes, retain.age_ms / 1000 + (retain.age_ms % 1000 > 0)};
}

static const struct alder_descriptor *describe_descriptor(struct result *result, const struct descriptor *descriptor)
{
    struct alder_descriptor shown = {
        .version = descriptor->version,
        .linking = descriptor->linking == LINKING_CUSTOM ? ALDER_LINKING_CUSTOM : ALDER_LINKING_LAST_SEEN,
        .ephemeral = descriptor->ephemeral,
        .retain = describe_retention(descriptor->retain),
    };
    memcpy(shown.cid.bytes, descriptor->cid.bytes, CID_SIZE);
    shown.encoded.data = result_copy(result, descriptor->encoded.data, descriptor->encoded.len);
    shown.encoded.len = descriptor->encoded.len;
    shown.publishers = describe_peers(result, descriptor->publishers.access, descriptor->publishers.peers);
    shown.requesters = describe_peers(result, descriptor->requesters.access, descriptor->requesters.peers);
    shown.readers = describe_peers(result, descriptor_is_private(descriptor) ? ACCESS_LISTED : ACCESS_ANYONE,
                                   descriptor->readers.peers);
    shown.subtopics = describe_subtopics(result, descriptor);
    return result_copy(result, &shown, sizeof shown);
}

static struct alder_topic_info *describe_topic(struct result *result, struct alder_topic_info info,
                                               const struct topic_state *state, const struct descriptor *current)
{
    struct alder_topic_info *placed = result_place(result, sizeof *placed);
    info.topic = result_text(result, slice_from_text(topic_format(&state->owner, state->name.text).text));
    info.name = result_text(result, slice_from_text(state->name.text));
    if (!peer_id_is_none(&state->owner))
        info.owner = result_copy(result, state->owner.bytes, PEER_ID_SIZE);
    if (current)
        info.descriptor = describe_descriptor(result, current);
    if (placed)
        *placed = info;
    return placed;
}

static enum alder_status read_stored_info(struct alder_topic_info *info, const struct history_view *view,
                                          struct moment now, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    struct replica_status stored;
    TRY(replica_stored_status(&stored, view, err));
    uint64_t ago_ms = now.steady_ms > stored.caught_up_ms ? now.steady_ms - stored.caught_up_ms : 0;
    *info = (struct alder_topic_info){
        .joined = state->joined,
        .kept = state->kept,
        .events = state->events,
        .seals = state->seals,
        .heads = state->heads.count,
        .forks = state->forks,
        .withdrawn = state->withdrawn,
        .invalid = state->invalid,
        .bytes = state->bytes,
        .pending = stored.requests_own + stored.requests_held,
        .only_here = stored.only_here,
        .left_behind = state->left_behind,
        .stored_by = stored.copies,
        .shared_arrival = state->shared_arrival,
        .caught_up_ago_ms = stored.caught_up_ms ? ago_ms : UINT64_MAX,
    };
    memcpy(info->id.bytes, state->id.bytes, CID_SIZE);
    TRY(refused_count(view, &info->refused, err));
    uint64_t start;
    TRY(history_window_start(view, &start, err));
    info->floor_us = start > 0 ? times_at_clock(view->store, &state->id, start, now) : 0;
    return ALDER_OK;
}

enum alder_status alder_topic_info(struct alder_node *node, const char *topic, struct alder_topic_info **out,
                                   struct alder_error *err)
{
    struct database *database;
    struct history_view view;
    struct descriptor *current = NULL;
    struct alder_topic_info info;
    enum alder_status status = node_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK)
        status = settling_await_forks(node, database, &view, err);
    if (status == ALDER_OK)
        status = history_load_descriptor(&current, view.store, &view.state.descriptor, err);
    if (status == ALDER_OK)
        status = read_stored_info(&info, &view, node_now(node), err);
    database_close(database);
    if (status == ALDER_OK)
        status = node_live_topic_info(node, &view.state.id, &info, &current, err);
    if (status == ALDER_OK) {
        struct result result = {0};
        info.retain = describe_retention(history_retention(&view.state, current));
        describe_topic(&result, info, &view.state, current);
        if ((status = result_allocate(&result, err)) == ALDER_OK)
            *out = describe_topic(&result, info, &view.state, current);
    }
    descriptor_release(current);
    return damage_report_if_met(node, status, NULL, err);
}

static enum alder_status load_versions(descriptors *out, const struct history_view *view, struct alder_error *err)
{
    struct descriptor_ref ref = {0};
    enum alder_status status;
    while ((status = history_next_version(view, &ref, err)) == ALDER_OK) {
        struct descriptor **slot = ARRAY_PUSH(out);
        if (!slot)
            return error_no_memory(err);
        TRY(history_load_descriptor(slot, view->store, &ref, err));
    }
    return end_is_ok(status);
}

static struct alder_descriptors *describe_versions(struct result *result, const descriptors *versions)
{
    struct alder_descriptors *placed = result_place(result, sizeof *placed);
    const struct alder_descriptor **items = result_place(result, versions->count * sizeof(struct alder_descriptor *));
    for (size_t i = 0; i < versions->count; i++) {
        const struct alder_descriptor *version = describe_descriptor(result, versions->items[i]);
        if (items)
            items[i] = version;
    }
    if (placed)
        *placed = (struct alder_descriptors){items, versions->count};
    return placed;
}

enum alder_status alder_topic_versions(struct alder_node *node, const char *topic, struct alder_descriptors **out,
                                       struct alder_error *err)
{
    struct database *database;
    struct history_view view;
    descriptors versions = {0};
    enum alder_status status = node_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK)
        status = load_versions(&versions, &view, err);
    if (status == ALDER_OK) {
        struct result result = {0};
        describe_versions(&result, &versions);
        if ((status = result_allocate(&result, err)) == ALDER_OK)
            *out = describe_versions(&result, &versions);
    }
    for (size_t i = 0; i < versions.count; i++)
        descriptor_release(versions.items[i]);
    free(versions.items);
    database_close(database);
    return status;
}
