#include "topic/rules/change.h"

#include <sodium.h>

#include "topic/rules/draft.h"
#include "topic/rules/topic_keys.h"

/* Two concurrent versions, and the one that both descend from. The draft starts as the winner. */
struct sides {
    const struct descriptor *base;
    const struct descriptor *winner;
    const struct descriptor *loser;
    bool related; /* If not, the base is blank. */
};

/* Opening a rule to anyone empties its list, but removes nobody. */
static void add_removed(struct peer_set *out, const struct access_rule *base, const struct access_rule *side)
{
    if (side->access != ACCESS_ANYONE)
        peer_set_add_except(out, base->peers, side->peers);
}

static void merge_rule(struct rule_draft *draft, const struct access_rule *base, const struct access_rule *winner,
                       const struct access_rule *loser, bool related)
{
    SCOPED(peer_set_free) struct peer_set removed = {0};
    add_removed(&removed, base, winner);
    add_removed(&removed, base, loser);
    enum access stricter = winner->access < loser->access ? winner->access : loser->access;
    bool both_changed = !related || (winner->access != base->access && loser->access != base->access);
    if (both_changed || removed.peers.count > 0)
        draft->access = stricter;
    else if (loser->access != base->access)
        draft->access = loser->access;

    peer_set_add_list(&draft->listed, loser->peers);
    peer_set_subtract(&draft->listed, &removed);
}

/* Adds the peers that one side removed from every list. They stay out, whatever the other side granted them. */
static void add_expelled(struct peer_set *out, const struct descriptor *base, const struct descriptor *side)
{
    SCOPED(peer_set_free) struct peer_set expelled = {0}, remaining = {0};
    add_removed(&expelled, &base->publishers, &side->publishers);
    add_removed(&expelled, &base->requesters, &side->requesters);
    peer_set_add_except(&expelled, base->readers.peers, side->readers.peers);
    peer_set_add_list(&remaining, side->publishers.peers);
    peer_set_add_list(&remaining, side->requesters.peers);
    peer_set_add_list(&remaining, side->readers.peers);
    peer_set_subtract(&expelled, &remaining);
    peer_set_unite(out, &expelled);
}

static void merge_readers(struct descriptor_draft *draft, const struct sides *sides)
{
    const struct descriptor *loser = sides->loser;
    if (!descriptor_is_private(loser))
        return;
    if (cid_is_none(&draft->under))
        draft->under = loser->readers.under;
    SCOPED(peer_set_free) struct peer_set theirs = {0};
    peer_set_add_list(&theirs, loser->readers.peers);
    /* A shared key is the parent topic's to give, so a sub-topic gains readers only by following that. */
    if (draft->is_private && !cid_is_none(&draft->under))
        peer_set_intersect(&draft->readers, &theirs);
    else
        peer_set_unite(&draft->readers, &theirs);
    draft->is_private = true;
    draft->hides_history |= descriptor_hides_history(loser);
}

static void merge_access(struct descriptor_draft *draft, const struct sides *sides)
{
    const struct descriptor *base = sides->base, *winner = sides->winner, *loser = sides->loser;
    merge_rule(&draft->publishers, &base->publishers, &winner->publishers, &loser->publishers, sides->related);
    merge_rule(&draft->requesters, &base->requesters, &winner->requesters, &loser->requesters, sides->related);
    merge_readers(draft, sides);
    SCOPED(peer_set_free) struct peer_set expelled = {0};
    add_expelled(&expelled, base, winner);
    add_expelled(&expelled, base, loser);
    draft_remove(draft, &expelled);
    draft_settle(draft, &winner->owner);
}

/* The loser's change to a setting is repeated unless the winner changed that setting too. */
static void merge_settings(struct descriptor_draft *draft, const struct sides *sides)
{
    const struct descriptor *base = sides->base, *loser = sides->loser;
    if (draft->linking == base->linking)
        draft->linking = loser->linking;
    if (draft->retain.size_bytes == base->retain.size_bytes && draft->retain.age_ms == base->retain.age_ms)
        draft->retain = loser->retain;
    struct subtopic subtopic;
    for (struct dag_list rest = loser->subtopics; subtopic_next(&rest, &subtopic);)
        draft_link(draft, &subtopic);
}

/* Sets *spent if this side shows that someone who is no longer a reader may hold the key. Either the side uses the key
 * and lists a reader that the draft lacks, or it has replaced the key, as removing a reader does. */
static enum alder_status side_spends_key(bool *spent, const struct descriptor_draft *draft,
                                         const struct descriptor *side, const struct identity *owner,
                                         struct alder_error *err)
{
    struct slice key_id = draft->key_from->readers.key_id;
    if (!descriptor_is_private(side))
        return ALDER_OK;
    if (slice_equal(side->readers.key_id, key_id)) {
        *spent |= !peer_set_covers(&draft->readers, side->readers.peers);
        return ALDER_OK;
    }
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    struct cipher_key current;
    enum alder_status status = topic_keys_open(&keys, &current, side, owner, err);
    *spent |= topic_keys_find(&keys, key_id.data) != NULL;
    sodium_memzero(&current, sizeof current);
    return status;
}

/* The key is kept wherever that is safe: two devices that replaced it on every merge would never agree. */
static enum alder_status merge_keys(struct descriptor_draft *draft, const struct sides *sides,
                                    const struct identity *owner, struct alder_error *err)
{
    draft->more_keys_from = sides->loser;
    draft->key_from = descriptor_is_private(sides->winner) ? sides->winner : sides->loser;
    bool spent = false;
    TRY(side_spends_key(&spent, draft, sides->winner, owner, err));
    TRY(side_spends_key(&spent, draft, sides->loser, owner, err));
    if (spent)
        draft->key_from = NULL;
    return ALDER_OK;
}

enum alder_status descriptor_merge(struct descriptor **out, const struct descriptor *base,
                                   const struct descriptor *winner, const struct descriptor *loser,
                                   const struct signing *signing, struct alder_error *err)
{
    static const struct descriptor blank;
    *out = NULL;
    TRY(draft_check_owner(winner, signing, err));
    if (!cid_equal(&winner->topic, &loser->topic))
        return error_set(err, ALDER_INVALID, "only versions of one topic can be merged");

    struct sides sides = {base ? base : &blank, winner, loser, base != NULL};
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(winner->name.text, winner, &winner->owner);
    draft.is_merge = true;
    merge_access(&draft, &sides);
    merge_settings(&draft, &sides);
    if (draft.is_private)
        TRY(merge_keys(&draft, &sides, signing->owner, err));
    return draft_sign(out, &draft, signing, err);
}
