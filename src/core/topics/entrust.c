#include "core/topics/entrust.h"

#include "base/scope.h"
#include "core/links/sending.h"
#include "core/topics/keep.h"
#include "topic/history/graph/signers.h"
#include "topic/history/read/holdings.h"
#include "topic/history/read/ranges.h"
#include "topic/history/retention/sharing.h"
#include "topic/history/tables/files.h"
#include "topic/rules/mandate.h"
#include "topic/rules/policy.h"

enum { NEAREST_KEEPERS_ASKED = 2, GIVERS_MAX = 8, RECENT_BYTES = 256 << 10 };

static const struct descriptor *known_rules(const struct topic *topic)
{
    const struct descriptor *rules = replica_rules(topic->replica);
    return rules ? rules : topic->announced;
}

struct entrust_basis entrust_basis(const struct topic *topic)
{
    const struct descriptor *rules = known_rules(topic);
    struct entrust_basis basis = {.is_public = rules && !descriptor_is_private(rules)};
    if (rules && topic->joined)
        basis.givers =
            basis.is_public ? topic->driver->options.keyring->identities.count : replica_own_readers(topic->replica);
    return basis;
}

/* The start is early enough for all the events and files that no other node is known to have. Without one the keeper
 * takes everything. */
static void suggest_start(struct keep_request *request, const struct topic *topic)
{
    const struct history *history = topic_history(topic);
    struct history_view view;
    struct own_seal unshared = {.key.clock = UINT64_MAX};
    uint64_t recent;
    if (history_state(history)->bytes <= RECENT_BYTES || history_committed(&view, history, NULL) != ALDER_OK ||
        history_recent_start(&view, RECENT_BYTES, &recent, NULL) != ALDER_OK ||
        files_reach_back(&view, &recent, NULL) != ALDER_OK ||
        end_is_ok(history_next_own(history, view.state.shared_arrival, UINT64_MAX, &unshared, NULL)) != ALDER_OK)
        return;
    struct seal_key bounds[] = {{0}, {.clock = min_u64(recent, unshared.key.clock)}};
    struct seal_sum earlier;
    if (view.state.seals == 0 || history_sum_ranges(&view, bounds, 1, &earlier, NULL) != ALDER_OK || earlier.count == 0)
        return;
    request->start_clock = bounds[1].clock;
    request->earlier_bytes = view.state.bytes / view.state.seals * earlier.count;
}

/* giver is NULL for an unsigned request. */
static void send_keep(struct topic *topic, struct links *links, struct remote *keeper, const struct identity *giver)
{
    SCOPED(buffer_free) struct buffer mandate = {0};
    SCOPED(buffer_free) struct buffer body = {0};
    if (giver && mandate_write(&mandate, &topic->id, &keeper->keeper_key, giver, NULL) != ALDER_OK)
        return;
    struct keep_request request = {.name = slice_from_text(topic->name), .mandate = buffer_view(&mandate)};
    suggest_start(&request, topic);
    keep_request_write(&body, &request);
    if (!body.failed)
        links_send_item(links, keeper, REPLICA_CONTROL, wire_head(WIRE_KEEP, topic->owner.bytes), buffer_view(&body));
}

/* One request for each identity here that may read under the rules, which can be NULL. Returns how many. */
static size_t send_mandates(struct topic *topic, struct links *links, struct remote *keeper,
                            const struct descriptor *rules)
{
    const struct keyring *keyring = topic->driver->options.keyring;
    size_t sent = 0;
    for (size_t i = 0; i < keyring->identities.count && sent < GIVERS_MAX; i++) {
        if ((rules && !policy_may_read(rules, &keyring->identities.items[i]->id)) ||
            signers_own_is_revoked(replica_node(topic->replica)->histories, keyring->identities.items[i]))
            continue;
        send_keep(topic, links, keeper, keyring->identities.items[i]);
        sent++;
    }
    return sent;
}

/* False if the node is no keeper, or may not have the topic. remote may be NULL. */
static bool ask_to_keep(struct topic *topic, const struct peers *peers, struct remote *remote)
{
    if (!remote || !remote->keeper)
        return false;
    const struct descriptor *rules = known_rules(topic);
    bool trusted = book_trusts(peers->book, &remote->peer.contact.id);
    if (!trusted && (!rules || descriptor_is_private(rules)))
        return false;
    /* The mandate of one who is no reader, such as a sender to an inbox, only says whose room to use. */
    if (!trusted || (send_mandates(topic, peers->links, remote, rules) == 0 &&
                     send_mandates(topic, peers->links, remote, NULL) == 0))
        send_keep(topic, peers->links, remote, NULL);
    replica_add_member(topic_touch(topic), &remote->peer.contact, REPLICA_MEMBER_NAMED, topic->driver->now);
    return true;
}

size_t entrust_count_own_keepers(const struct topic *topic, const struct peers *peers)
{
    const struct descriptor *rules = known_rules(topic);
    size_t count = 0;
    for (size_t i = 0; topic->joined && rules && descriptor_is_private(rules) && i < peers->book->known.count; i++) {
        const struct remote *remote = book_chosen_link(peers->book, i);
        count += remote && remote->keeper;
    }
    return count;
}

void entrust_topic(struct topic *topic, const struct peers *peers, const struct node_id *nearest, size_t count)
{
    for (size_t i = 0; topic->joined && i < peers->book->known.count; i++)
        ask_to_keep(topic, peers, book_chosen_link(peers->book, i));
    for (size_t i = 0, asked = 0; topic->joined && i < count && asked < NEAREST_KEEPERS_ASKED; i++)
        asked += ask_to_keep(topic, peers, links_find(peers->links, &nearest[i]));
}
