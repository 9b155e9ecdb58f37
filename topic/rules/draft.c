#include "topic/rules/draft.h"

#include <stdlib.h>

struct descriptor_draft draft_begin(const char *name, const struct descriptor *previous, const struct peer_id *owner)
{
    struct descriptor_draft draft = {
        .name = name, .owner = *owner, .previous = previous, .inherited = previous, .publishers.access = ACCESS_LISTED};
    if (previous == NULL) {
        peer_set_add(&draft.publishers.listed, owner, 1);
        return draft;
    }
    draft.publishers.access = previous->publishers.access;
    draft.requesters.access = previous->requesters.access;
    peer_set_add_list(&draft.publishers.listed, previous->publishers.peers);
    peer_set_add_list(&draft.requesters.listed, previous->requesters.peers);
    peer_set_add_list(&draft.readers, previous->readers.peers);
    draft.linking = previous->linking;
    draft.ephemeral = previous->ephemeral;
    draft.retain = previous->retain;
    draft.is_private = descriptor_is_private(previous);
    draft.under = previous->readers.under;
    draft.hides_history = descriptor_hides_history(previous);
    if (previous->readers.follows.len > 0)
        memcpy(draft.follows, previous->readers.follows.data, FOLLOWS_SIZE);
    for (size_t i = 0; i < previous->readers.back.count; i++)
        draft_add_link(&draft, &draft.back, dag_link_at(previous->readers.back, i));
    peer_set_add_list(&draft.admins, previous->admins);
    struct revocation revocation;
    for (struct dag_list rest = previous->revoked; revoked_next(&rest, &revocation);)
        revocation_set_add(&draft.revoked, &revocation);
    struct subtopic subtopic;
    for (struct dag_list rest = previous->subtopics; subtopic_next(&rest, &subtopic);)
        draft_link(&draft, &subtopic);
    return draft;
}

void draft_free(struct descriptor_draft *draft)
{
    peer_set_free(&draft->publishers.listed);
    peer_set_free(&draft->requesters.listed);
    peer_set_free(&draft->readers);
    peer_set_free(&draft->admins);
    revocation_set_free(&draft->revoked);
    free(draft->subtopics.items);
    free(draft->back.items);
    free(draft->merges.items);
}

void draft_link(struct descriptor_draft *draft, const struct subtopic *subtopic)
{
    struct slice name = slice_from_text(subtopic->name.text);
    size_t place = draft->subtopics.count;
    for (; place > 0; place--) {
        int order = dag_key_compare(slice_from_text(draft->subtopics.items[place - 1].name.text), name);
        if (order == 0)
            return;
        if (order < 0)
            break;
    }
    struct subtopic *slot = ARRAY_INSERT(&draft->subtopics, place);
    if (slot != NULL)
        *slot = *subtopic;
    else
        draft->failed = true;
}

void draft_add_link(struct descriptor_draft *draft, cid_set *set, struct cid link)
{
    size_t place = set->count;
    while (place > 0 && cid_compare(&set->items[place - 1], &link) > 0)
        place--;
    if (place > 0 && cid_equal(&set->items[place - 1], &link))
        return;
    struct cid *slot = ARRAY_INSERT(set, place);
    if (slot != NULL)
        *slot = link;
    else
        draft->failed = true;
}

void draft_add_revocation(struct descriptor_draft *draft, const struct revocation *revocation)
{
    bool is_owners = peer_id_equal(&revocation->peer, &draft->owner);
    size_t alike = 0;
    for (size_t i = 0; i < draft->revoked.entries.count; i++)
        alike += peer_id_equal(&draft->revoked.entries.items[i].peer, &draft->owner) == is_owners;
    if (is_owners ? alike < REVOKED_OF_OWNER_MAX
                  : alike < REVOKED_OF_OTHERS_MAX && peer_set_has(&draft->admins, &revocation->peer))
        revocation_set_add(&draft->revoked, revocation);
}

void draft_remove(struct descriptor_draft *draft, const struct peer_set *peers)
{
    peer_set_subtract(&draft->publishers.listed, peers);
    peer_set_subtract(&draft->requesters.listed, peers);
    peer_set_subtract(&draft->admins, peers);
    if (cid_is_none(&draft->under))
        peer_set_subtract(&draft->readers, peers);
}

static void settle_rule(struct descriptor_draft *draft, struct rule_draft *rule)
{
    if (rule->access != ACCESS_LISTED)
        rule->listed.peers.count = 0;
    if (!cid_is_none(&draft->under))
        peer_set_intersect(&rule->listed, &draft->readers);
    else if (draft->is_private)
        peer_set_unite(&draft->readers, &rule->listed);
}

void draft_settle(struct descriptor_draft *draft)
{
    const struct peer_id *owner = &draft->owner;
    if (draft->is_private) {
        peer_set_add(&draft->readers, owner, 1);
        peer_set_unite(&draft->readers, &draft->admins);
    }
    settle_rule(draft, &draft->publishers);
    settle_rule(draft, &draft->requesters);
    /* An empty list of requesters, once encoded, would mean anyone. */
    if (draft->requesters.access == ACCESS_LISTED && draft->requesters.listed.peers.count == 0)
        draft->requesters.access = ACCESS_NOBODY;
    if (draft->publishers.access == ACCESS_LISTED && draft->publishers.listed.peers.count == 0)
        peer_set_add(&draft->publishers.listed, owner, 1);
}

enum alder_status draft_check_signer(const struct descriptor *descriptor, const struct signing *signing,
                                     struct alder_error *err)
{
    if (descriptor_is_derived(descriptor))
        return error_set(err, ALDER_REJECTED, "\"%s\" has no owner, so its rules cannot be changed",
                         descriptor->name.text);
    if (!descriptor_is_run_by(descriptor, &signing->signer->id))
        return error_set(err, ALDER_REJECTED, "only its owner, %s, or an admin can change the rules of \"%s\"",
                         peer_id_format(&descriptor->owner).text, descriptor->name.text);
    return ALDER_OK;
}
