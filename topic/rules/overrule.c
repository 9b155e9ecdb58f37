#include "topic/rules/change.h"
#include "topic/rules/signing.h"

static void keep_listed(struct rule_draft *rule, const struct access_rule *kept, const struct descriptor *inherited)
{
    if (rule->access != kept->access) {
        rule->access = kept->access;
        peer_set_add_list(&rule->listed, kept->peers);
    }
    for (size_t i = 0; i < kept->peers.count; i++) {
        struct peer_id peer = peer_list_at(kept->peers, i);
        if (descriptor_is_run_by(inherited, &peer))
            peer_set_add(&rule->listed, &peer, 1);
    }
}

/* The owner may have written on top of the stolen device's versions, and an admin cannot take that back. */
static void keep_what_is_the_owners(struct descriptor_draft *draft, const struct descriptor *inherited)
{
    keep_listed(&draft->publishers, &inherited->publishers, inherited);
    keep_listed(&draft->requesters, &inherited->requesters, inherited);
    draft->linking = inherited->linking;
    draft->retain = inherited->retain;
    draft->is_private = descriptor_is_private(inherited);
    draft->hides_history = descriptor_hides_history(inherited);
    draft->under = inherited->readers.under;
    draft->admins.peers.count = 0;
    peer_set_add_list(&draft->admins, inherited->admins);
    draft->subtopics.count = 0;
    struct subtopic subtopic;
    for (struct dag_list rest = inherited->subtopics; subtopic_next(&rest, &subtopic);)
        draft_link(draft, &subtopic);
}

enum alder_status descriptor_overrule(struct descriptor **out, const struct descriptor *sound,
                                      const struct descriptor *current, const struct revocation_set *known,
                                      const struct signing *signing, struct alder_error *err)
{
    *out = NULL;
    SCOPED(draft_free) struct descriptor_draft draft = draft_begin(current->name.text, sound, &current->owner);
    draft.inherited = current;
    draft.overrules = true;
    bool is_owner = peer_id_equal(&signing->signer->id, &current->owner);
    TRY(draft_check_signer(current, signing, err));
    if (!is_owner) {
        keep_what_is_the_owners(&draft, current);
        draft.revoked.entries.count = 0;
    }
    struct revocation entry;
    for (struct dag_list rest = current->revoked; revoked_next(&rest, &entry);)
        draft_add_revocation(&draft, &entry);
    for (size_t i = 0; i < known->entries.count; i++)
        if (is_owner || !peer_id_equal(&known->entries.items[i].peer, &current->owner))
            draft_add_revocation(&draft, &known->entries.items[i]);
    draft_settle(&draft);
    return draft_sign(out, &draft, signing, err);
}
