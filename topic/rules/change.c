#include "topic/rules/change.h"

#include "topic/rules/draft.h"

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
                                        const struct signing *signing, struct alder_error *err)
{
    if (!peer_id_equal(&relative->owner, &signing->owner->id))
        return error_set(err, ALDER_REJECTED,
                         "a sub-topic and its parent must have one owner, and %s does not own \"%s\"",
                         peer_id_format(&signing->owner->id).text, relative->name.text);
    if (strcmp(relative->name.text, draft->name) == 0)
        return error_set(err, ALDER_INVALID, "a topic cannot be its own sub-topic");
    return ALDER_OK;
}

static enum alder_status apply_relatives(struct descriptor_draft *draft, const struct rules_change *change,
                                         const struct signing *signing, struct alder_error *err)
{
    if (change->link_subtopic != NULL) {
        TRY(check_relative(draft, change->link_subtopic, signing, err));
        draft_link(draft, &(struct subtopic){change->link_subtopic->name, change->link_subtopic->cid});
    }
    if (change->under == NULL)
        return ALDER_OK;
    TRY(check_relative(draft, change->under, signing, err));
    if (descriptor_is_private(change->under)) {
        draft->is_private = true;
        draft->under = change->under->topic;
        draft->key_from = change->under;
        draft->hides_history = descriptor_hides_history(change->under);
        draft->readers.peers.count = 0;
        peer_set_add_list(&draft->readers, change->under->readers.peers);
    }
    return ALDER_OK;
}

static enum alder_status check_added(const struct descriptor_draft *draft, struct peer_ids added,
                                     const struct peer_set *removed, struct alder_error *err)
{
    for (size_t i = 0; i < added.count; i++) {
        const struct peer_id *peer = &added.items[i];
        if (peer_set_has(removed, peer))
            return error_set(err, ALDER_INVALID, "%s is both added and removed", peer_id_format(peer).text);
        /* The key is the parent's, so giving it out here would open the parent too. */
        if (!cid_is_none(&draft->under) && !peer_set_has(&draft->readers, peer))
            return error_set(err, ALDER_INVALID, "\"%s\" has the readers of its parent topic: add %s there first",
                             draft->name, peer_id_format(peer).text);
    }
    return ALDER_OK;
}

static enum alder_status check_removed(const struct descriptor_draft *draft, const struct peer_id *peer,
                                       const struct peer_id *owner, struct alder_error *err)
{
    if (peer_set_has(&draft->publishers.listed, peer) || peer_set_has(&draft->requesters.listed, peer))
        return ALDER_OK;
    struct peer_id_text id = peer_id_format(peer);
    if (!peer_set_has(&draft->readers, peer) && !draft->is_private && draft->publishers.access == ACCESS_ANYONE)
        return error_set(err, ALDER_INVALID, "anyone publishes to \"%s\": to exclude %s, list the publishers instead",
                         draft->name, id.text);
    if (!peer_set_has(&draft->readers, peer))
        return error_set(err, ALDER_INVALID, "%s is in none of the lists of \"%s\"", id.text, draft->name);
    if (peer_id_equal(peer, owner))
        return error_set(err, ALDER_INVALID, "the owner of a private topic is always a reader");
    if (!cid_is_none(&draft->under))
        return error_set(err, ALDER_INVALID, "\"%s\" has the readers of its parent topic: remove %s there", draft->name,
                         id.text);
    return ALDER_OK;
}

static enum alder_status check_peers(const struct descriptor_draft *draft, const struct rules_change *change,
                                     const struct peer_set *removed, const struct peer_id *owner,
                                     struct alder_error *err)
{
    if (draft->publishers.listed.failed || draft->requesters.listed.failed || draft->readers.failed)
        return error_no_memory(err);
    TRY(check_added(draft, change->add_publishers, removed, err));
    TRY(check_added(draft, change->add_requesters, removed, err));
    TRY(check_added(draft, change->add_readers, removed, err));
    for (size_t i = 0; i < change->remove.count; i++)
        TRY(check_removed(draft, &change->remove.items[i], owner, err));
    return ALDER_OK;
}

static void add_to_rule(struct rule_draft *rule, struct peer_ids added)
{
    if (added.count > 0)
        rule->access = ACCESS_LISTED;
    peer_set_add(&rule->listed, added.items, added.count);
}

static void apply_access(struct descriptor_draft *draft, const struct rules_change *change,
                         const struct peer_set *removed, const struct peer_id *owner)
{
    if (draft->publishers.access == ACCESS_ANYONE && change->add_publishers.count > 0)
        peer_set_add(&draft->publishers.listed, owner, 1);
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
    if (cid_is_none(&draft->under))
        peer_set_subtract(&draft->readers, removed);
}

static enum alder_status apply_and_sign(struct descriptor **out, struct descriptor_draft *draft,
                                        const struct rules_change *change, const struct signing *signing,
                                        struct alder_error *err)
{
    SCOPED(peer_set_free) struct peer_set removed = {0};
    peer_set_add(&removed, change->remove.items, change->remove.count);
    const struct peer_id *owner = &signing->owner->id;
    TRY(check_consistent(change, draft->previous, err));
    TRY(apply_relatives(draft, change, signing, err));
    TRY(check_peers(draft, change, &removed, owner, err));
    apply_access(draft, change, &removed, owner);
    if (draft->publishers.access == ACCESS_LISTED && draft->publishers.listed.peers.count == 0 &&
        peer_set_has(&removed, owner))
        return error_set(err, ALDER_INVALID, "that would leave \"%s\" with no publisher", draft->name);
    draft_settle(draft, owner);

    draft->ephemeral |= change->ephemeral;
    if (change->set_history)
        draft->hides_history = change->hides_history;
    if (change->set_linking)
        draft->linking = change->linking;
    if (change->set_retain)
        draft->retain = change->retain;
    const struct descriptor *previous = draft->previous;
    if (draft->key_from == NULL && previous != NULL && descriptor_is_private(previous) &&
        peer_set_covers(&draft->readers, previous->readers.peers))
        draft->key_from = previous;
    return draft_sign(out, draft, signing, err);
}

enum alder_status descriptor_create(struct descriptor **out, const char *name, const struct rules_change *change,
                                    const struct signing *signing, struct alder_error *err)
{
    *out = NULL;
    TRY(name_check_owner(name, &signing->owner->id, err));
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(name, NULL, &signing->owner->id);
    enum name_kind kind = name_split(name).kind;
    draft.is_private = kind == NAME_GROUP;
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
    TRY(draft_check_owner(current, signing, err));
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(current->name.text, current, &current->owner);
    return apply_and_sign(out, &draft, change, signing, err);
}

bool descriptor_lags(const struct descriptor *subtopic, const struct descriptor *parent)
{
    const struct readers *own = &subtopic->readers, *wanted = &parent->readers;
    return cid_equal(&own->under, &parent->topic) &&
           !(slice_equal(own->key_id, wanted->key_id) && slice_equal(own->peers.items, wanted->peers.items));
}
