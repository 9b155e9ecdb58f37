#include "topic/history/write/record_quota.h"

#include "topic/history/graph/writer.h"
#include "topic/history/write/admit.h"

enum {
    KEY_FACTS_BYTES = 1 << 20, /* For each signing key and kind. */
    KEY_GRANTS_BYTES = 256 << 20,
    KEY_OTHERS_BYTES = 4 << 20,
    DEVICES_SHARES = 16, /* All of a peer's devices together may take that many keys' worth. */
    STRANGERS_BYTES = 64 << 20,
    RESERVE_BYTES = 64 << 10,
    OVERDRAFT_BYTES = 16 << 10,
    OVERDRAFT_RULES = 16, /* And that many times the descriptor, since a grant grows with the readers. */
};

/* Its hash is the key of its row. */
struct account_name {
    enum __attribute__((packed)) { OF_KEY, OF_DEVICES, OF_STRANGERS, OF_ROOTS_RESERVE, OF_RESERVE, OF_OVERDRAFT } type;
    uint8_t kind;
    struct peer_id peer, key;
};

struct account {
    struct key key;
    uint64_t used, limit;
};

/* The accounts to which one record goes. */
struct bill {
    struct account accounts[3];
    size_t count;
    uint64_t cost;
};

static struct key key_of(const struct history *h, struct account_name name)
{
    struct cid hash = cid_of((struct slice){(const uint8_t *)&name, sizeof name});
    return key_of_cid(writer_number(h), SECTION_RECORD_QUOTAS, &hash);
}

static enum alder_status bill_add(struct history *h, struct bill *bill, struct account_name name, uint64_t limit,
                                  struct alder_error *err)
{
    struct account *account = &bill->accounts[bill->count++];
    *account = (struct account){key_of(h, name), .limit = limit};
    return end_is_ok(section_get_number(h->view.store, account->key, &account->used, err));
}

static bool bill_fits(const struct bill *bill)
{
    for (size_t i = 0; i < bill->count; i++)
        if (bill->accounts[i].used + bill->cost > bill->accounts[i].limit)
            return false;
    return true;
}

static void bill_pay(struct history *h, const struct bill *bill)
{
    for (size_t i = 0; i < bill->count; i++)
        writer_put_number(h, bill->accounts[i].key, bill->accounts[i].used + bill->cost);
}

/* ---- Who the peer is ---- */

bool record_quota_lists(const struct descriptor *rules, const struct peer_id *peer)
{
    if (descriptor_is_private(rules))
        return peer_list_has(rules->readers.peers, peer);
    return peer_id_equal(&rules->owner, peer) || peer_list_has(rules->admins, peer) ||
           peer_list_has(rules->publishers.peers, peer) || peer_list_has(rules->requesters.peers, peer);
}

/* Each version is read once while the history is open, and only if a record of someone unlisted comes. */
static enum alder_status gather_readers(struct history *h, struct alder_error *err)
{
    struct past_readers *past = &h->past_readers;
    while (descriptor_ref_compare(&past->through, &h->view.state.descriptor) < 0) {
        struct descriptor_ref ref = past->through;
        SCOPED_DESCRIPTOR struct descriptor *version = NULL;
        TRY(history_next_version(&h->view, &ref, err));
        TRY(history_load_descriptor(&version, h->view.store, &ref, err));
        if (version && !peer_set_covers(&past->peers, version->readers.peers))
            peer_set_add_list(&past->peers, version->readers.peers);
        if (past->peers.failed) {
            peer_set_free(&past->peers);
            *past = (struct past_readers){0};
            return error_no_memory(err);
        }
        past->through = ref;
    }
    return ALDER_OK;
}

static enum alder_status recognise(struct history *h, const struct descriptor *rules, const struct peer_id *peer,
                                   enum acquaintance *out, struct alder_error *err)
{
    *out = PEER_LISTED;
    if (record_quota_lists(rules, peer))
        return ALDER_OK;
    if (descriptor_is_private(rules)) {
        TRY(end_is_ok(gather_readers(h, err)));
        if (peer_set_has(&h->past_readers.peers, peer))
            return ALDER_OK;
    }
    bool has_work;
    TRY(work_is_held(&h->view, peer, NULL, &has_work, err));
    *out = has_work ? PEER_WORKER : PEER_STRANGER;
    return ALDER_OK;
}

/* ---- Charging ---- */

static bool concerns_revoking(const struct topic_record *record)
{
    return record->kind == RECORD_REVOCATION || record->kind == RECORD_CUT;
}

static enum alder_status draw_up(struct history *h, const struct topic_record *record, enum acquaintance peer,
                                 struct bill *bill, struct alder_error *err)
{
    *bill = (struct bill){.cost = recording_cost(record->encoded.len)};
    uint64_t limit = topic_record_is_fact(record)                                   ? KEY_FACTS_BYTES
                     : record->kind == RECORD_GRANT || record->kind == RECORD_VOUCH ? KEY_GRANTS_BYTES
                                                                                    : KEY_OTHERS_BYTES;
    uint8_t kind = (uint8_t)min_u64(record->kind, RECORD_UNKNOWN);
    TRY(bill_add(h, bill, (struct account_name){OF_KEY, kind, record->peer, record->device}, limit, err));
    if (!peer_id_is_none(&record->device))
        TRY(bill_add(h, bill, (struct account_name){OF_DEVICES, kind, .peer = record->peer}, DEVICES_SHARES * limit,
                     err));
    if (peer != PEER_LISTED)
        TRY(bill_add(h, bill, (struct account_name){.type = OF_STRANGERS}, STRANGERS_BYTES, err));
    return ALDER_OK;
}

/* Each device that has work has a reserve for its revocation and its cuts, which no other quota touches. A thief could
 * spend the devices' reserve before it is found out, so the root has its own. ALDER_END if the record cannot use it. */
static enum alder_status draw_on_reserve(struct history *h, const struct topic_record *record, struct alder_error *err)
{
    bool has_work = false, is_void = false;
    if (concerns_revoking(record) && !peer_id_is_none(&record->revoked) &&
        !peer_id_equal(&record->revoked, &record->device))
        TRY(work_is_held(&h->view, &record->peer, &record->revoked, &has_work, err));
    TRY(devices_is_revoked(devices_of_topic(&h->view), &record->peer, &record->device, &is_void, err));
    if (!has_work || is_void)
        return ALDER_END;
    struct bill bill = {.cost = recording_cost(record->encoded.len)};
    struct account_name name = {peer_id_is_none(&record->device) ? OF_ROOTS_RESERVE : OF_RESERVE, (uint8_t)record->kind,
                                record->peer, record->revoked};
    TRY(bill_add(h, &bill, name, RESERVE_BYTES, err));
    if (!bill_fits(&bill))
        return ALDER_END;
    bill_pay(h, &bill);
    return ALDER_OK;
}

/* Without room, a topic that holds seals still takes a little of what protects or opens them. The overdraft is forgiven
 * once there is room again. */
static enum alder_status find_room(struct history *h, const struct descriptor *rules, const struct topic_record *record,
                                   uint64_t cost, struct alder_error *err)
{
    struct bill overdraft = {.cost = cost};
    TRY(bill_add(h, &overdraft, (struct account_name){OF_OVERDRAFT, .kind = concerns_revoking(record)},
                 OVERDRAFT_BYTES + OVERDRAFT_RULES * (uint64_t)rules->encoded.len, err));
    if (writer_check_quota(h, cost, NULL) == ALDER_OK && history_keeper_takes(h, cost, true)) {
        if (overdraft.accounts[0].used > 0)
            writer_delete(h, overdraft.accounts[0].key);
        return ALDER_OK;
    }
    if ((record->kind <= RECORD_GRANT || record->kind == RECORD_VOUCH) && h->view.state.seals > 0 &&
        bill_fits(&overdraft)) {
        bill_pay(h, &overdraft);
        return ALDER_OK;
    }
    TRY(writer_check_quota(h, cost, err));
    return error_set(err, ALDER_LIMIT, "this keeper has no room for the record");
}

enum alder_status record_quota_charge(struct history *h, const struct descriptor *rules,
                                      const struct topic_record *record, enum acquaintance *peer,
                                      struct alder_error *err)
{
    if (!rules)
        return error_set(err, ALDER_REJECTED, "the topic's rules are not known yet");
    if (!descriptor_is_private(rules) && !concerns_revoking(record) && record->kind != RECORD_VOUCH)
        return error_set(err, ALDER_REJECTED, "a public topic takes no records but revocations, cuts and vouches");
    TRY(recognise(h, rules, &record->peer, peer, err));
    if (!descriptor_is_private(rules) && *peer == PEER_STRANGER)
        return error_set(err, ALDER_REJECTED, "%s has no part in this public topic",
                         peer_id_format(&record->peer).text);
    struct bill bill;
    TRY(draw_up(h, record, *peer, &bill, err));
    enum alder_status status = bill_fits(&bill)
                                   ? find_room(h, rules, record, bill.cost, err)
                                   : error_set(err, ALDER_REJECTED, "%s has used up its quota for records of that kind",
                                               peer_id_format(&record->peer).text);
    if (status == ALDER_OK)
        bill_pay(h, &bill);
    if (status != ALDER_REJECTED && status != ALDER_LIMIT)
        return status;
    enum alder_status reserve = draw_on_reserve(h, record, err);
    return reserve == ALDER_END ? status : reserve;
}

enum alder_status record_quota_restore(struct history *h, const struct topic_record *record, struct alder_error *err)
{
    enum acquaintance peer = PEER_LISTED;
    struct bill bill;
    if (h->current)
        TRY(recognise(h, h->current, &record->peer, &peer, err));
    TRY(draw_up(h, record, peer, &bill, err));
    bill_pay(h, &bill);
    return ALDER_OK;
}
