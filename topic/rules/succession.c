#include "topic/rules/succession.h"

bool readers_keep_era(const struct readers *readers, const struct readers *parent)
{
    return parent->peers.count > 0 && peer_list_covers(readers->peers, parent->peers) &&
           slice_equal(readers->back.items, parent->back.items) &&
           (readers->history.len == 0 || readers->peers.count == parent->peers.count);
}

static bool stays_listed(struct dag_list next, struct dag_list previous, const struct peer_id *peer)
{
    return peer_list_has(next, peer) || !peer_list_has(previous, peer);
}

enum alder_status succession_check_admin(const struct descriptor *next, const struct descriptor *previous,
                                         struct alder_error *err)
{
    const char *name = previous->name.text;
    struct descriptor_form forms[] = {descriptor_form_of(next), descriptor_form_of(previous)};
    bool same_charter;
    TRY(charters_equal(&same_charter, &forms[0], &forms[1], err));
    if (!same_charter || !slice_equal(next->subtopics.items, previous->subtopics.items))
        return error_set(err, ALDER_REJECTED,
                         "only the owner of \"%s\" can change that; an admin adds peers to its lists and removes them",
                         name);
    for (size_t i = 0; i <= previous->admins.count; i++) {
        struct peer_id peer = i < previous->admins.count ? peer_list_at(previous->admins, i) : previous->owner;
        if (!stays_listed(next->publishers.peers, previous->publishers.peers, &peer) ||
            !stays_listed(next->requesters.peers, previous->requesters.peers, &peer))
            return error_set(err, ALDER_REJECTED, "only the owner of \"%s\" can remove itself or an admin", name);
    }
    struct revocation entry;
    for (struct dag_list rest = next->revoked; revoked_next(&rest, &entry);)
        if (!descriptor_is_run_by(previous, &entry.peer) && !revoked_has(previous->revoked, &entry.peer, &entry.device))
            return error_set(err, ALDER_REJECTED, "an admin can list the revoked devices only of admins");
    return ALDER_OK;
}

enum alder_status descriptor_check_succession(const struct descriptor *next, const struct descriptor *inherited,
                                              struct alder_error *err)
{
    const struct cid *since = &next->readers.since;
    if (inherited == NULL)
        return next->version == 1 && !descriptor_is_by_admin(next) && cid_is_none(since)
                   ? ALDER_OK
                   : error_set(err, ALDER_REJECTED, "the descriptor is not a first version");
    bool is_child = cid_equal(&next->parent, &inherited->cid) && next->version == inherited->version + 1 &&
                    next->rank > inherited->rank;
    if (!cid_equal(&next->topic, &inherited->topic) || !(is_child || rank_overrules(next->rank, inherited->rank)))
        return error_set(err, ALDER_REJECTED, "the descriptor is not the next version of %s",
                         cid_format(&inherited->cid).text);
    /* What a stolen device has done to these two must not bind the owner. */
    bool revokes = next->revoked_of_owner > inherited->revoked_of_owner;
    if (next->ephemeral != inherited->ephemeral && !revokes)
        return error_set(err, ALDER_REJECTED, "whether a topic is ephemeral is fixed when it is created");
    if (descriptor_is_private(inherited) && !descriptor_is_private(next) && !revokes)
        return error_set(err, ALDER_REJECTED, "a private topic cannot become public");
    if (!cid_is_none(since) && !(is_child && cid_equal(since, descriptor_era(inherited)) &&
                                 readers_keep_era(&next->readers, &inherited->readers)))
        return error_set(err, ALDER_REJECTED, "the descriptor keeps an era that its readers do not allow");
    return descriptor_is_by_admin(next) ? succession_check_admin(next, inherited, err) : ALDER_OK;
}
