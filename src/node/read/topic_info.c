/* A topic's rules and state, as alder.h shows them. */
#include <stdlib.h>

#include "base/text.h"
#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/report.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "topic/history/read/ranges.h"
#include "topic/history/read/times.h"
#include "topic/history/tables/files.h"
#include "topic/history/tables/leavings.h"
#include "topic/history/tables/outdated.h"
#include "topic/replicate/replica.h"
#include "topic/replicate/requests/ledger.h"
#include "topic/rules/peer_set.h"

// NOLINTNEXTLINE(misc-redundant-expression): that both sides are the same is the point.
_Static_assert(ALDER_FILES_ALL == FILES_POLICY_ALL && ALDER_FILES_NONE == FILES_POLICY_NONE,
               "policies pass as they are");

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

static struct alder_peer_list describe_some(struct result *result, struct dag_list peers)
{
    return describe_peers(result, peers.count > 0 ? ACCESS_LISTED : ACCESS_NOBODY, peers);
}

/* The list borrows from storage. */
static enum alder_status list_left(struct dag_list *out, struct buffer *storage, const struct history_view *view,
                                   const struct descriptor *current, struct alder_error *err)
{
    SCOPED_ARRAY leaving_list leavings = {0};
    SCOPED(peer_set_free) struct peer_set left = {0};
    if (current)
        TRY(leavings_list(view, current, NULL, &leavings, err));
    for (size_t i = 0; i < leavings.count; i++)
        if (peer_list_has(current->readers.peers, &leavings.items[i].peer))
            peer_set_add(&left, &leavings.items[i].peer, 1);
    *out = form_write_peers(storage, left.peers.items, left.peers.count);
    return left.failed ? error_no_memory(err) : buffer_status(storage, err);
}

static struct alder_strings describe_subtopics(struct result *result, const struct descriptor *descriptor)
{
    void *items = result_list(result, descriptor->subtopics.count);
    size_t count = 0;
    struct subtopic subtopic;
    for (struct dag_list rest = descriptor->subtopics; subtopic_next(&rest, &subtopic);)
        result_set(items, count++, result_string(result, topic_format(&descriptor->owner, subtopic.name.text).text));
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
        .history = descriptor_hides_history(descriptor) ? ALDER_HISTORY_JOINED : ALDER_HISTORY_ALL,
        .retain = describe_retention(descriptor->retain),
    };
    memcpy(shown.cid.bytes, descriptor->cid.bytes, CID_SIZE);
    shown.encoded.data = result_copy(result, descriptor->encoded.data, descriptor->encoded.len);
    shown.encoded.len = descriptor->encoded.len;
    shown.publishers = describe_peers(result, descriptor->publishers.access, descriptor->publishers.peers);
    shown.requesters = describe_peers(result, descriptor->requesters.access, descriptor->requesters.peers);
    shown.readers = describe_peers(result, descriptor_is_private(descriptor) ? ACCESS_LISTED : ACCESS_ANYONE,
                                   descriptor->readers.peers);
    shown.admins = describe_some(result, descriptor->admins);
    if (!descriptor_is_derived(descriptor))
        shown.signer = result_copy(result, descriptor->signer.bytes, PEER_ID_SIZE);
    if (!peer_id_is_none(&descriptor->device))
        shown.device = result_copy(result, descriptor->device.bytes, PEER_ID_SIZE);
    shown.subtopics = describe_subtopics(result, descriptor);
    return result_copy(result, &shown, sizeof shown);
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
        .leaving = state->departing != 0,
        .events = state->events,
        .seals = state->seals,
        .heads = state->heads.count,
        .forks = state->forks,
        .withdrawn = state->withdrawn,
        .invalid = state->invalid,
        .excluded = stored.excluded,
        .missing = state->lacking,
        .bytes = state->bytes + state->record_bytes + state->files.held_bytes,
        .files = state->files.count,
        .file_bytes = state->files.held_bytes,
        .files_only_here = state->files.only_here,
        .fetches_files = files_policy(state),
        .pending = stored.requests_own + stored.requests_held,
        .only_here = stored.only_here,
        .left_behind = state->left_behind,
        .stored_by = stored.copies,
        .shared_arrival = topic_state_stored_arrival(state),
        .caught_up_ago_ms = stored.caught_up_ms ? ago_ms : UINT64_MAX,
    };
    memcpy(info->id.bytes, state->id.bytes, CID_SIZE);
    TRY(refused_count(view, &info->refused, err));
    TRY(files_count_wanted(view, &info->files_wanted, err));
    uint64_t start;
    TRY(history_window_start(view, &start, err));
    info->floor_us = start > 0 ? times_at_clock(view->store, &state->id, start, now) : 0;
    return ALDER_OK;
}

/* Fills in what only a running host knows, if it has joined the topic. If *current is NULL, sets it to the rules that
 * the DHT has shown, if any. */
static enum alder_status ask_host(struct alder_node *node, const struct cid *topic, struct alder_topic_info *info,
                                  struct descriptor **current, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    uint64_t now_ms = node_now(node).steady_ms;
    struct call call = {.message = {.type = CONTROL_ASK_TOPIC, .topic = *topic},
                        .deadline_ms = now_ms + ASK_PATIENCE_MS,
                        .storage = &storage};
    enum alder_status status = call_if_running(node, &call, err);
    if (status != ALDER_OK)
        return status == ALDER_TIMEOUT ? error_wrap(err, ALDER_BUSY, "cannot ask about the topic") : end_is_ok(status);
    const struct control_topic_state *state = &call.answer.topic_state;
    info->pending = state->pending;
    info->only_here = state->only_here;
    info->left_behind = state->left_behind;
    info->stored_by = state->stored_by;
    info->members = state->members;
    info->caught_up = state->caught_up;
    if (state->caught_up || state->caught_up_ms > now_ms)
        info->caught_up_ago_ms = 0;
    else
        info->caught_up_ago_ms = state->caught_up_ms > 0 ? now_ms - state->caught_up_ms : UINT64_MAX;
    info->sync_done = state->sync_done;
    info->sync_total = state->sync_total;
    info->files_coming = state->files_coming;
    info->files_being_taken = state->files_being_taken;
    return *current || state->announced.len == 0 ? ALDER_OK : descriptor_decode(current, state->announced, err);
}

static enum alder_status give_info(struct alder_topic_info **out, struct alder_node *node, const char *topic,
                                   struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *current = NULL;
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    struct alder_topic_info info;
    const struct topic_state *state = &view.state;
    TRY(node_open_topic(&database, &view, node, topic, err));
    TRY(settling_await_forks(node, database, &view, err));
    TRY(history_load_descriptor(&current, view.store, &state->descriptor, err));
    TRY(read_stored_info(&info, &view, node_now(node), err));
    struct slice feature = {0};
    TRY(end_is_ok(outdated_find(&feature, &view, err)));
    bool is_outdated = feature.data != NULL;
    SCOPED_MEMORY char *needs =
        is_outdated ? strndup((const char *)feature.data, (size_t)text_quote_len(feature)) : NULL;
    if (is_outdated && !needs)
        return error_no_memory(err);
    SCOPED(buffer_free) struct buffer storage = {0};
    struct dag_list left;
    TRY(list_left(&left, &storage, &view, current, err));
    database_end_read(database);
    TRY(ask_host(node, &state->id, &info, &current, err));
    info.retain = describe_retention(history_retention(state, current));
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        info.topic = result_string(&result, topic_format(&state->owner, state->name.text).text);
        info.needs = needs ? result_string(&result, needs) : NULL;
        info.name = result_string(&result, state->name.text);
        info.owner = peer_id_is_none(&state->owner) ? NULL : result_copy(&result, state->owner.bytes, PEER_ID_SIZE);
        info.left = describe_some(&result, left);
        info.descriptor = current ? describe_descriptor(&result, current) : NULL;
    }
    return RESULT_GIVE(out, &result, info, err);
}

enum alder_status alder_topic_info(struct alder_node *node, const char *topic, struct alder_topic_info **out,
                                   struct alder_error *err)
{
    return damage_report_if_met(node, give_info(out, node, topic, err), NULL, err);
}

static void release_all(descriptors *all)
{
    for (size_t i = 0; i < all->count; i++)
        descriptor_release(all->items[i]);
    free(all->items);
}

enum alder_status alder_topic_versions(struct alder_node *node, const char *topic, struct alder_descriptors **out,
                                       struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    SCOPED(release_all) descriptors versions = {0};
    struct history_view view;
    TRY(node_open_topic(&database, &view, node, topic, err));
    enum alder_status status;
    for (struct descriptor_ref ref = {0}; (status = history_next_version(&view, &ref, err)) == ALDER_OK;) {
        TRY(ARRAY_APPEND(&versions, NULL, err));
        TRY(history_load_descriptor(&versions.items[versions.count - 1], view.store, &ref, err));
    }
    TRY(end_is_ok(status));
    void *items = NULL;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        items = result_list(&result, versions.count);
        for (size_t i = 0; i < versions.count; i++)
            result_set(items, i, describe_descriptor(&result, versions.items[i]));
    }
    struct alder_descriptors all = {items, versions.count};
    return RESULT_GIVE(out, &result, all, err);
}
