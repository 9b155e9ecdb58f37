#include "topic/rules/change.h"

#include "topic/rules/signing.h"

static enum alder_status check_consistent(const struct rules_change *change, const struct descriptor *previous,
                                          struct alder_error *err)
{
    if (change->anyone_publishes && change->add_publishers.count > 0)
        return error_set(err, ALDER_INVALID, "either anyone publishes or listed peers do, not both");
    if (change->anyone_requests + change->nobody_requests + (change->add_requesters.count > 0) > 1)
        return error_set(err, ALDER_INVALID, "requests come from anyone, from listed peers or from nobody: choose one");
    if (change->ephemeral && previous != NULL && !previous->ephemeral)
        return error_set(err, ALDER_INVALID, "a topic can be made ephemeral only when it is created");
    return ALDER_OK;
}

static enum alder_status check_relative(const struct descriptor_draft *draft, const struct descriptor *relative,
                                        struct alder_error *err)
{
    if (!peer_id_equal(&relative->owner, &draft->owner))
        return error_set(err, ALDER_REJECTED,
                         "a sub-topic and its parent must have one owner, and %s does not own \"%s\"",
                         peer_id_format(&draft->owner).text, relative->name.text);
    if (strcmp(relative->name.text, draft->name) == 0)
        return error_set(err, ALDER_INVALID, "a topic cannot be its own sub-topic");
    return ALDER_OK;
}

static void write_follows(uint8_t out[FOLLOWS_SIZE], const struct descriptor *parent)
{
    bytes_put_uint(out, 8, parent->rank);
    memcpy(out + 8, parent->cid.bytes, CID_SIZE);
}

static void follow_parent(struct descriptor_draft *draft, const struct descriptor *parent, const struct peer_id *signer)
{
    SCOPED(peer_set_free) struct peer_set readers = {0}, admins = {0};
    peer_set_add_list(&readers, parent->readers.peers);
    peer_set_add_list(&admins, parent->admins);
    /* What the parent lacks here may be a removal, so then nobody is gained. */
    if (draft->previous == NULL || !descriptor_is_ahead(draft->previous, parent)) {
        peer_set_unite(&draft->readers, &readers);
        if (peer_id_equal(signer, &draft->owner))
            peer_set_unite(&draft->admins, &admins);
    }
    peer_set_intersect(&draft->readers, &readers);
    if (peer_id_equal(signer, &draft->owner)) {
        peer_set_intersect(&draft->admins, &admins);
        draft->hides_history = descriptor_hides_history(parent);
    }
    draft->is_private = true;
    draft->under = parent->topic;
    write_follows(draft->follows, parent);
}

static enum alder_status apply_relatives(struct descriptor_draft *draft, const struct rules_change *change,
                                         const struct signing *signing, struct alder_error *err)
{
    if (change->link_subtopic != NULL) {
        TRY(check_relative(draft, change->link_subtopic, err));
        draft_link(draft, &(struct subtopic){change->link_subtopic->name, change->link_subtopic->cid});
    }
    if (change->under != NULL)
        TRY(check_relative(draft, change->under, err));
    if (change->under != NULL && descriptor_is_private(change->under))
        follow_parent(draft, change->under, &signing->signer->id);
    if (!cid_is_none(&draft->under) && (change->add_admins.count > 0 || change->set_history))
        return error_set(err, ALDER_INVALID, "\"%s\" has the admins and history of its parent topic: set them there",
                         draft->name);
    return ALDER_OK;
}

static enum alder_status check_added(const struct descriptor_draft *draft, struct peer_ids added,
                                     const struct peer_set *removed, struct alder_error *err)
{
    for (size_t i = 0; i < added.count; i++) {
        const struct peer_id *peer = &added.items[i];
        if (peer_set_has(removed, peer))
            return error_set(err, ALDER_INVALID, "%s is both added and removed", peer_id_format(peer).text);
        if (!cid_is_none(&draft->under) && !peer_set_has(&draft->readers, peer))
            return error_set(err, ALDER_INVALID, "\"%s\" has the readers of its parent topic: add %s there first",
                             draft->name, peer_id_format(peer).text);
    }
    return ALDER_OK;
}

static enum alder_status check_removed(const struct descriptor_draft *draft, const struct peer_id *peer,
                                       struct alder_error *err)
{
    if (peer_set_has(&draft->admins, peer) && cid_is_none(&draft->under))
        return ALDER_OK;
    if (peer_set_has(&draft->publishers.listed, peer) || peer_set_has(&draft->requesters.listed, peer))
        return ALDER_OK;
    struct peer_id_text id = peer_id_format(peer);
    if (!peer_set_has(&draft->readers, peer) && !draft->is_private && draft->publishers.access == ACCESS_ANYONE)
        return error_set(err, ALDER_INVALID, "anyone publishes to \"%s\": to exclude %s, list the publishers instead",
                         draft->name, id.text);
    if (!peer_set_has(&draft->readers, peer))
        return error_set(err, ALDER_INVALID, "%s is in none of the lists of \"%s\"", id.text, draft->name);
    if (peer_id_equal(peer, &draft->owner))
        return error_set(err, ALDER_INVALID, "the owner of a private topic is always a reader");
    if (!cid_is_none(&draft->under))
        return error_set(err, ALDER_INVALID, "\"%s\" has the readers of its parent topic: remove %s there", draft->name,
                         id.text);
    return ALDER_OK;
}

static enum alder_status check_peers(const struct descriptor_draft *draft, const struct rules_change *change,
                                     const struct peer_set *removed, struct alder_error *err)
{
    if (draft->publishers.listed.failed || draft->requesters.listed.failed || draft->readers.failed)
        return error_no_memory(err);
    TRY(check_added(draft, change->add_publishers, removed, err));
    TRY(check_added(draft, change->add_requesters, removed, err));
    TRY(check_added(draft, change->add_readers, removed, err));
    TRY(check_added(draft, change->add_admins, removed, err));
    for (size_t i = 0; i < change->add_admins.count; i++)
        if (peer_id_equal(&change->add_admins.items[i], &draft->owner))
            return error_set(err, ALDER_INVALID, "the owner can do all that an admin can, and cannot be made one");
    for (size_t i = 0; i < change->remove.count; i++)
        TRY(check_removed(draft, &change->remove.items[i], err));
    return ALDER_OK;
}

static void add_to_rule(struct rule_draft *rule, struct peer_ids added)
{
    if (added.count > 0)
        rule->access = ACCESS_LISTED;
    peer_set_add(&rule->listed, added.items, added.count);
}

static void apply_access(struct descriptor_draft *draft, const struct rules_change *change,
                         const struct peer_set *removed)
{
    if (draft->publishers.access == ACCESS_ANYONE && change->add_publishers.count > 0)
        peer_set_add(&draft->publishers.listed, &draft->owner, 1);
    add_to_rule(&draft->publishers, change->add_publishers);
    add_to_rule(&draft->requesters, change->add_requesters);
    if (change->anyone_publishes)
        draft->publishers.access = ACCESS_ANYONE;
    if (change->anyone_requests || change->nobody_requests)
        draft->requesters.access = change->anyone_requests ? ACCESS_ANYONE : ACCESS_NOBODY;

    draft->is_private |= change->make_private || change->add_readers.count > 0;
    peer_set_add(&draft->readers, change->add_readers.items, change->add_readers.count);
    peer_set_subtract(&draft->publishers.listed, removed);
    peer_set_subtract(&draft->requesters.listed, removed);
    if (!cid_is_none(&draft->under))
        return;
    peer_set_add(&draft->admins, change->add_admins.items, change->add_admins.count);
    draft_remove(draft, removed);
}

static bool adds_peer(const struct rules_change *change, const struct peer_id *peer)
{
    const struct peer_ids lists[] = {change->add_publishers, change->add_requesters, change->add_readers,
                                     change->add_admins};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (size_t j = 0; j < lists[i].count; j++)
            if (peer_id_equal(&lists[i].items[j], peer))
                return true;
    return false;
}

/* An admin leaves other admins to the owner, and so too the last peer of a list, without which the rule would change.
 */
static bool may_take_off(const struct descriptor_draft *draft, const struct peer_id *peer, const struct peer_id *signer)
{
    if (peer_id_equal(peer, &draft->owner) || peer_id_equal(signer, &draft->owner))
        return !peer_id_equal(peer, &draft->owner);
    const struct peer_set *requesters = &draft->requesters.listed;
    return !peer_set_has(&draft->admins, peer) && !(requesters->peers.count == 1 && peer_set_has(requesters, peer));
}

static void apply_leavings(struct descriptor_draft *draft, const struct rules_change *change,
                           const struct peer_id *signer)
{
    for (size_t i = 0; i < change->leavings.count; i++) {
        const struct leaving *leaving = &change->leavings.items[i];
        SCOPED(peer_set_free) struct peer_set leaver = {0};
        if (adds_peer(change, &leaving->peer))
            draft_add_link(draft, &draft->back, leaving->cid);
        else if (may_take_off(draft, &leaving->peer, signer))
            peer_set_add(&leaver, &leaving->peer, 1);
        draft_remove(draft, &leaver);
    }
}

/* The revocations of those who are no admins any more would only take up room. */
static void drop_stale_revocations(struct descriptor_draft *draft)
{
    for (size_t i = draft->revoked.entries.count; i-- > 0;) {
        const struct peer_id *peer = &draft->revoked.entries.items[i].peer;
        if (!peer_id_equal(peer, &draft->owner) && !peer_set_has(&draft->admins, peer))
            ARRAY_REMOVE(&draft->revoked.entries, i, 1);
    }
}

static enum alder_status apply_and_sign(struct descriptor **out, struct descriptor_draft *draft,
                                        const struct rules_change *change, const struct signing *signing,
                                        struct alder_error *err)
{
    SCOPED(peer_set_free) struct peer_set removed = {0};
    peer_set_add(&removed, change->remove.items, change->remove.count);
    const struct peer_id *signer = &signing->signer->id;
    bool is_owner = peer_id_equal(signer, &draft->owner);
    if (!is_owner && peer_set_has(&removed, &draft->owner))
        return error_set(err, ALDER_REJECTED, "an admin cannot remove the owner of \"%s\"", draft->name);
    TRY(check_consistent(change, draft->previous, err));
    TRY(apply_relatives(draft, change, signing, err));
    TRY(check_peers(draft, change, &removed, err));
    apply_access(draft, change, &removed);
    apply_leavings(draft, change, signer);
    if (draft->publishers.access == ACCESS_LISTED && draft->publishers.listed.peers.count == 0 &&
        peer_set_has(&removed, &draft->owner))
        return error_set(err, ALDER_INVALID, "that would leave \"%s\" with no publisher", draft->name);
    if (change->set_history && !draft->is_private)
        return error_set(err, ALDER_INVALID,
                         "anyone can read all of \"%s\": only a private topic has a rule for history", draft->name);
    draft_settle(draft);
    if (is_owner)
        drop_stale_revocations(draft);

    draft->ephemeral |= change->ephemeral;
    if (change->set_history)
        draft->hides_history = change->hides_history;
    if (change->set_linking)
        draft->linking = change->linking;
    if (change->set_retain)
        draft->retain = change->retain;
    return draft_sign(out, draft, signing, err);
}

enum alder_status descriptor_create(struct descriptor **out, const char *name, const struct rules_change *change,
                                    const struct signing *signing, struct alder_error *err)
{
    *out = NULL;
    TRY(name_check_owner(name, &signing->signer->id, err));
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(name, NULL, &signing->signer->id);
    enum name_kind kind = name_split(name).kind;
    draft.is_private = draft.hides_history = kind == NAME_GROUP;
    if (kind == NAME_GROUP_TYPING) {
        draft.ephemeral = true;
        draft.publishers.access = ACCESS_ANYONE;
    }
    return apply_and_sign(out, &draft, change, signing, err);
}

enum alder_status descriptor_update(struct descriptor **out, const struct descriptor *current,
                                    const struct rules_change *change, const struct signing *signing,
                                    struct alder_error *err)
{
    *out = NULL;
    TRY(draft_check_signer(current, signing, err));
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(current->name.text, current, &current->owner);
    return apply_and_sign(out, &draft, change, signing, err);
}

bool descriptor_lags(const struct descriptor *subtopic, const struct descriptor *parent)
{
    const struct readers *own = &subtopic->readers, *wanted = &parent->readers;
    return cid_equal(&own->under, &parent->topic) &&
           !(slice_equal(own->peers.items, wanted->peers.items) &&
             slice_equal(subtopic->admins.items, parent->admins.items) && own->history.len == wanted->history.len);
}

bool descriptor_is_ahead(const struct descriptor *subtopic, const struct descriptor *parent)
{
    uint8_t here[FOLLOWS_SIZE];
    write_follows(here, parent);
    if (!cid_equal(&subtopic->readers.under, &parent->topic))
        return false;
    /* Format 1 did not say which version it followed. */
    if (subtopic->readers.follows.len == 0)
        return strcmp(subtopic->created.text, parent->created.text) > 0;
    return memcmp(subtopic->readers.follows.data, here, FOLLOWS_SIZE) > 0;
}
