#include "topic/history/write/spreading.h"

#include "topic/history/graph/writer.h"
#include "topic/history/write/record_quota.h"
#include "topic/history/write/records.h"

enum {
    STEP_READS = 1024,
    SAVE_EVERY_FACTS = 256, /* So that a fact which is of no use to a topic costs it no write. */
};

static bool has_new_rules(const struct history *h)
{
    return !cid_equal(&h->view.state.spread_rules, &h->view.state.descriptor.cid);
}

bool spreading_is_due(const struct history *h)
{
    return h->node->last_fact > 0 && h->current &&
           (h->view.state.spread_fact < h->node->last_fact || has_new_rules(h) || h->view.state.spread_workers > 0);
}

/* One that the topic refuses is passed over. */
static enum alder_status copy_fact(struct history *h, uint64_t serial, struct alder_error *err)
{
    struct held_record fact;
    SCOPED(buffer_free) struct buffer copy = {0};
    TRY(devices_read_fact(devices_of_node(h->view.store), serial, &fact, err));
    buffer_append(&copy, fact.record.encoded.data, fact.record.encoded.len);
    TRY(buffer_status(&copy, err));
    fact.record.encoded = buffer_view(&copy);
    uint64_t held;
    TRY(facts_find(devices_of_topic(&h->view), &fact.record, &held, err));
    bool is_own = keyring_find(h->node->keyring, &fact.record.peer) != NULL;
    enum alder_status status =
        held != 0 ? ALDER_OK : records_add(h, &fact.record, is_own ? RECORD_MADE_HERE : RECORD_OF_OTHERS, err);
    return status == ALDER_REJECTED || status == ALDER_LIMIT ? ALDER_OK : status;
}

static bool takes_certificates(const struct history *h, const struct peer_id *peer)
{
    return peer_list_has(h->current->readers.peers, peer);
}

static enum alder_status copy_facts_of(struct history *h, const struct peer_id *peer, size_t *reads,
                                       struct alder_error *err)
{
    struct known_device device = {0};
    enum alder_status status;
    for (++*reads; (status = devices_next(devices_of_node(h->view.store), peer, &device, err)) == ALDER_OK; ++*reads) {
        if (device.revocation != 0)
            TRY(copy_fact(h, device.revocation, err));
        if (device.certificate != 0 && takes_certificates(h, peer))
            TRY(copy_fact(h, device.certificate, err));
    }
    return end_is_ok(status);
}

/* ---- Peers that are new to the topic ---- */

static void add_listed(struct peer_set *set, const struct descriptor *rules)
{
    if (descriptor_is_private(rules)) {
        peer_set_add_list(set, rules->readers.peers);
        return;
    }
    peer_set_add(set, &rules->owner, peer_id_is_none(&rules->owner) ? 0 : 1);
    peer_set_add_list(set, rules->admins);
    peer_set_add_list(set, rules->publishers.peers);
    peer_set_add_list(set, rules->requesters.peers);
}

static enum alder_status find_newly_listed(struct history *h, struct peer_set *out, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *before = NULL;
    struct descriptor_ref ref = {.cid = h->view.state.spread_rules};
    TRY(end_is_ok(damage_is_end(history_load_descriptor(&before, h->view.store, &ref, err))));
    SCOPED(peer_set_free) struct peer_set earlier = {0};
    if (before && descriptor_is_private(before) == descriptor_is_private(h->current))
        add_listed(&earlier, before);
    add_listed(out, h->current);
    peer_set_subtract(out, &earlier);
    return out->failed ? error_no_memory(err) : ALDER_OK;
}

static enum alder_status serve_listed(struct history *h, struct alder_error *err)
{
    struct spreading *at = &h->spreading;
    if (!cid_equal(&at->rules, &h->current->cid))
        *at = (struct spreading){.rules = h->current->cid};
    SCOPED(peer_set_free) struct peer_set peers = {0};
    TRY(find_newly_listed(h, &peers, err));
    for (size_t reads = 0; at->peers_done < peers.peers.count; at->peers_done++) {
        if (reads >= STEP_READS)
            return ALDER_OK;
        TRY(copy_facts_of(h, &peers.peers.items[at->peers_done], &reads, err));
    }
    h->view.state.spread_rules = h->current->cid;
    h->changed = true;
    return ALDER_OK;
}

static enum alder_status serve_workers(struct history *h, struct alder_error *err)
{
    struct key key = key_start(writer_number(h), SECTION_NEW_WORKERS);
    for (size_t reads = 0; reads < STEP_READS;) {
        struct entry entry;
        enum alder_status status = section_step(h->view.store, STORE_AFTER, &key, 0, &entry, err);
        if (status != ALDER_OK) {
            h->view.state.spread_workers = 0;
            h->changed = true;
            return end_is_ok(status);
        }
        struct peer_id peer;
        memcpy(peer.bytes, entry.key, PEER_ID_SIZE);
        writer_delete(h, key);
        TRY(copy_facts_of(h, &peer, &reads, err));
    }
    return ALDER_OK;
}

/* ---- Facts that are new to the node ---- */

static enum alder_status consider_next_fact(struct history *h, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct held_record fact;
    TRY(devices_read_fact(devices_of_node(h->view.store), state->spread_fact + 1, &fact, err));
    bool revokes = fact.record.kind == RECORD_REVOCATION;
    bool belongs =
        (revokes ? record_quota_lists(h->current, &fact.record.peer) : takes_certificates(h, &fact.record.peer));
    if (revokes && !belongs)
        TRY(work_is_held(&h->view, &fact.record.peer, NULL, &belongs, err));
    if (belongs)
        TRY(copy_fact(h, fact.serial, err));
    h->changed |= ++state->spread_fact % SAVE_EVERY_FACTS == 0;
    return ALDER_OK;
}

enum alder_status spreading_step(struct history *h, struct alder_error *err)
{
    if (!spreading_is_due(h))
        return ALDER_OK;
    if (has_new_rules(h))
        TRY(serve_listed(h, err));
    if (has_new_rules(h))
        return ALDER_OK;
    if (h->view.state.spread_workers > 0)
        TRY(serve_workers(h, err));
    for (size_t reads = 0; reads < STEP_READS && h->view.state.spread_fact < h->node->last_fact; reads++)
        TRY(consider_next_fact(h, err));
    return ALDER_OK;
}
