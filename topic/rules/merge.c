#include "topic/rules/change.h"

#include "topic/rules/signing.h"

/* The draft starts as the winner, and takes one change at a time. Only what differs between `before` and `after` may
 * reach it: the rest of either can come from a change that fell. */
struct step {
    const struct descriptor *before; /* Blank for a first version. */
    const struct descriptor *after;
    bool related;
    bool by_owner;
};

static void add_missing(struct peer_set *out, struct dag_list before, const struct peer_set *now)
{
    SCOPED(peer_set_free) struct peer_set missing = {0};
    peer_set_add_list(&missing, before);
    peer_set_subtract(&missing, now);
    peer_set_unite(out, &missing);
}

/* Adds the peers that a side has removed from every list. Opening a rule to anyone removes nobody. */
static void add_expelled(struct peer_set *out, const struct descriptor *before, const struct descriptor_draft *side)
{
    SCOPED(peer_set_free) struct peer_set listed = {0};
    peer_set_unite(&listed, &side->publishers.listed);
    peer_set_unite(&listed, &side->requesters.listed);
    peer_set_unite(&listed, &side->readers);
    peer_set_unite(&listed, &side->admins);
    if (side->publishers.access != ACCESS_ANYONE)
        add_missing(out, before->publishers.peers, &listed);
    if (side->requesters.access != ACCESS_ANYONE)
        add_missing(out, before->requesters.peers, &listed);
    add_missing(out, before->readers.peers, &listed);
    add_missing(out, before->admins, &listed);
}

static void merge_list(struct peer_set *draft, struct dag_list before, struct dag_list after,
                       const struct peer_set *spared)
{
    SCOPED(peer_set_free) struct peer_set removed = {0};
    peer_set_add_except(&removed, before, after);
    peer_set_subtract(&removed, spared);
    peer_set_add_except(draft, after, before);
    peer_set_subtract(draft, &removed);
}

static enum access merge_access(const struct rule_draft *draft, const struct access_rule *before,
                                const struct access_rule *after, bool related)
{
    SCOPED(peer_set_free) struct peer_set removed_here = {0};
    if (draft->access != ACCESS_ANYONE)
        add_missing(&removed_here, before->peers, &draft->listed);
    bool removes = after->access != ACCESS_ANYONE && !peer_list_covers(after->peers, before->peers);
    bool changed = after->access != before->access;
    if (!related || removes || (changed && (draft->access != before->access || removed_here.peers.count > 0)))
        return draft->access < after->access ? draft->access : after->access;
    return changed ? after->access : draft->access;
}

static void merge_rule(struct rule_draft *draft, const struct access_rule *before, const struct access_rule *after,
                       const struct step *step, const struct peer_set *spared)
{
    /* An admin's version differs from its parent in more than its lists only if it has another's charter. */
    if (!step->by_owner && before->access != after->access)
        return;
    enum access access = merge_access(draft, before, after, step->related);
    if (draft->access == ACCESS_ANYONE && access == ACCESS_LISTED)
        peer_set_add_list(&draft->listed, after->peers);
    draft->access = access;
    if (after->access != ACCESS_ANYONE)
        merge_list(&draft->listed, before->peers, after->peers, spared);
}

static void merge_readers(struct descriptor_draft *draft, const struct step *step, const struct peer_set *spared)
{
    const struct readers *before = &step->before->readers, *after = &step->after->readers;
    draft->is_private |= step->by_owner && before->peers.count == 0 && after->peers.count > 0;
    if (!draft->is_private || after->peers.count == 0)
        return;
    if (step->by_owner && cid_is_none(&draft->under) && !cid_equal(&before->under, &after->under))
        draft->under = after->under;
    SCOPED(peer_set_free) struct peer_set earlier = {0};
    peer_set_unite(&earlier, &draft->readers);
    merge_list(&draft->readers, before->peers, after->peers, spared);
    /* A sub-topic gains readers only by following its parent. */
    if (!cid_is_none(&draft->under) && earlier.peers.count > 0)
        peer_set_intersect(&draft->readers, &earlier);
    if (after->follows.len > 0 && memcmp(after->follows.data, draft->follows, FOLLOWS_SIZE) > 0)
        memcpy(draft->follows, after->follows.data, FOLLOWS_SIZE);
    for (size_t i = 0; i < after->back.count; i++) {
        struct cid leaving = dag_link_at(after->back, i);
        if (dag_links_find(before->back, &leaving) == before->back.count)
            draft_add_link(draft, &draft->back, leaving);
    }
}

static void merge_lists(struct descriptor_draft *draft, const struct step *step)
{
    const struct descriptor *before = step->before, *after = step->after;
    SCOPED(draft_free) struct descriptor_draft theirs = draft_begin(draft->name, after, &draft->owner);
    SCOPED(peer_set_free) struct peer_set expelled = {0}, spared = {0};
    /* Who was expelled on either side stays out, whatever the other side granted. */
    add_expelled(&expelled, before, draft);
    add_expelled(&expelled, before, &theirs);
    if (step->by_owner) {
        merge_list(&draft->admins, before->admins, after->admins, &spared);
    } else {
        peer_set_add(&spared, &draft->owner, 1);
        peer_set_unite(&spared, &draft->admins);
        peer_set_subtract(&expelled, &spared);
    }
    merge_rule(&draft->publishers, &before->publishers, &after->publishers, step, &spared);
    merge_rule(&draft->requesters, &before->requesters, &after->requesters, step, &spared);
    merge_readers(draft, step, &spared);
    draft_remove(draft, &expelled);
    draft->failed |= theirs.failed;
}

static bool links_subtopic(const struct descriptor *descriptor, const struct topic_name *name)
{
    struct subtopic subtopic;
    for (struct dag_list rest = descriptor->subtopics; subtopic_next(&rest, &subtopic);)
        if (strcmp(subtopic.name.text, name->text) == 0)
            return true;
    return false;
}

/* A change to a setting is repeated unless the winner changed that setting too. */
static void merge_settings(struct descriptor_draft *draft, const struct step *step)
{
    const struct descriptor *before = step->before, *after = step->after;
    if (draft->linking == before->linking)
        draft->linking = after->linking;
    if (draft->retain.size_bytes == before->retain.size_bytes && draft->retain.age_ms == before->retain.age_ms)
        draft->retain = after->retain;
    if (draft->is_private && draft->hides_history == descriptor_hides_history(before))
        draft->hides_history = descriptor_hides_history(after);
    if (slice_equal(before->subtopics.items, after->subtopics.items))
        return;
    struct subtopic subtopic;
    for (struct dag_list rest = after->subtopics; subtopic_next(&rest, &subtopic);)
        if (!links_subtopic(before, &subtopic.name))
            draft_link(draft, &subtopic);
}

static void merge_change(struct descriptor_draft *draft, const struct version_change *change)
{
    static const struct descriptor blank;
    struct step step = {change->before ? change->before : &blank, change->after, change->before != NULL,
                        !descriptor_is_by_admin(change->after)};
    merge_lists(draft, &step);
    if (step.by_owner)
        merge_settings(draft, &step);
    struct revocation entry;
    for (struct dag_list rest = change->after->revoked; revoked_next(&rest, &entry);)
        draft_add_revocation(draft, &entry);
    draft_add_link(draft, &draft->merges, change->after->cid);
    draft_settle(draft);
}

enum alder_status descriptor_merge(struct descriptor **out, const struct descriptor *winner,
                                   const struct version_change *changes, size_t count, const struct signing *signing,
                                   struct alder_error *err)
{
    *out = NULL;
    TRY(draft_check_signer(winner, signing, err));
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(winner->name.text, winner, &winner->owner);
    for (size_t i = 0; i < count; i++) {
        if (!cid_equal(&winner->topic, &changes[i].after->topic))
            return error_set(err, ALDER_INVALID, "only versions of one topic can be merged");
        merge_change(&draft, &changes[i]);
    }
    return draft_sign(out, &draft, signing, err);
}
