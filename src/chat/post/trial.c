#include "chat/post/trial.h"

#include "chat/post/fanout.h"
#include "chat/post/rows.h"
#include "topic/history/tables/leavings.h"
#include "topic/history/tables/outdated.h"

enum { TRIALS_MAX = 256, TRIALS_PER_SENDER = 32, PATIENCE_MS = 14 * 24 * 3600 * 1000, RECHECK_MS = 60000 };

struct trial {
    struct peer_id recipient;
    struct cid descriptor;
    uint64_t rank;
    uint64_t since_ms;
    bool was_held;
};

static const struct schema_field trial_fields[] = {
    FIELD(struct trial, was_held, "held", FIELD_BOOL),         FIELD(struct trial, since_ms, "since", FIELD_UINT),
    FIELD(struct trial, rank, "version", FIELD_UINT),          FIELD(struct trial, recipient, "recipient", FIELD_FIXED),
    FIELD(struct trial, descriptor, "descriptor", FIELD_LINK),
};
static const struct schema trial_schema = SCHEMA(trial_fields);

struct census {
    size_t all, of_sender;
    bool on_trial, was_held; /* Of the group in question. */
};

static bool is_outdated(const struct extension_host *host, const struct cid *group)
{
    return outdated_check_topic(overlay_view(core_overlay(host->core)), group, NULL) == ALDER_UNSUPPORTED;
}

static enum alder_status take_census(const struct extension_host *host, const struct chat_key *like, struct census *out,
                                     struct alder_error *err)
{
    struct chat_key key = {.kind = CHAT_ROW_TRIAL};
    struct trial trial;
    enum alder_status status;
    while ((status = chat_row_next(host, &key, CHAT_KEY_OF_KIND, &trial_schema, &trial, err)) == ALDER_OK) {
        /* No look ends the trial of a group that was left. One that the node left by itself, since it needs a newer
         * release, counts for the whole of that time, or a stranger could leave any number of those here. */
        bool is_left = !core_is_joined(host->core, &key.topic), gave_up = is_left && is_outdated(host, &key.topic);
        if (gave_up ? host->now->steady_ms > trial.since_ms + PATIENCE_MS : is_left) {
            TRY(chat_row_delete(host, &key, err));
            if (gave_up && !trial.was_held && !core_is_kept(host->core, &key.topic))
                TRY(core_leave(host->core, &key.topic, true, *host->now, err));
            continue;
        }
        out->all++;
        out->of_sender += memcmp(key.rest, like->rest, sizeof key.rest) == 0;
        if (cid_equal(&key.topic, &like->topic)) {
            out->on_trial = true;
            out->was_held = trial.was_held;
        }
    }
    return end_is_ok(status);
}

/* Whoever names rules with a later charter than those held here may have been made an admin since. */
static bool may_invite(const struct descriptor *held, const struct pointer *pointer, const struct peer_id *sender)
{
    return peer_id_equal(sender, &pointer->conversation.owner) || (held && peer_list_has(held->admins, sender)) ||
           rank_overrules(pointer->rules.rank, held ? held->rank : 0);
}

/* Whether the recipient has left by its own word, under rules that are no older than the pointer's. */
static bool has_left_since(const struct history_view *view, const struct descriptor *held,
                           const struct pointer *pointer, const struct peer_id *recipient)
{
    bool has_left = false;
    if (held && (pointer->rules.rank < held->rank || cid_equal(&pointer->rules.cid, &held->cid)))
        leavings_has_left(view, held, recipient, &has_left, NULL);
    return has_left;
}

enum alder_status trial_start(struct look *look, const struct pointer *pointer, const struct peer_id *sender,
                              const struct peer_id *recipient, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    const struct topic_ref *group = &pointer->conversation;
    struct chat_key key = {.kind = CHAT_ROW_TRIAL, .topic = group->id};
    memcpy(key.rest, sender->bytes, PEER_ID_SIZE);
    struct history_view view;
    struct census census = {
        .was_held = history_view_open(&view, overlay_view(core_overlay(host->core)), &group->id, NULL) == ALDER_OK};
    TRY(take_census(host, &key, &census, err));
    if (is_outdated(host, &group->id))
        return ALDER_OK;
    bool known = fanout_knows(host, &group->id);
    if (core_is_joined(host->core, &group->id) && !census.on_trial)
        return known ? fanout_note_indexed(host, &group->id, err) : ALDER_OK;
    SCOPED_DESCRIPTOR struct descriptor *held = NULL;
    /* The census may have purged it. */
    if (history_view_open(&view, overlay_view(core_overlay(host->core)), &group->id, NULL) == ALDER_OK)
        history_load_descriptor(&held, view.store, &view.state.descriptor, NULL);
    /* A group that the user has left stays left, unless its owner or an admin adds the user anew. */
    bool invited = pointer->added && may_invite(held, pointer, sender);
    if ((known && !invited) || has_left_since(&view, held, pointer, recipient) || census.all >= TRIALS_MAX ||
        census.of_sender >= TRIALS_PER_SENDER)
        return ALDER_OK;
    struct trial trial = {*recipient, pointer->rules.cid, pointer->rules.rank, host->now->steady_ms, census.was_held};
    TRY(chat_row_put(host, &key, &trial_schema, &trial, err));
    TRY(host->join(host->context, group, err));
    chores_hold(look->chores, &group->id);
    return ALDER_OK;
}

enum verdict { VERDICT_OPEN, VERDICT_MEMBER, VERDICT_OUTSIDER };

static enum verdict judge(const struct trial *trial, const struct descriptor *rules, uint64_t now_ms)
{
    bool recent = rules && rules->rank >= trial->rank;
    if (recent && peer_list_has(rules->readers.peers, &trial->recipient))
        return VERDICT_MEMBER;
    /* Another version of the same rank may be concurrent with the one that adds the recipient. */
    if (recent && (rules->rank > trial->rank || cid_equal(&rules->cid, &trial->descriptor)))
        return VERDICT_OUTSIDER;
    return now_ms > trial->since_ms + PATIENCE_MS ? VERDICT_OUTSIDER : VERDICT_OPEN;
}

static enum alder_status accept_group(const struct extension_host *host, const struct cid *group,
                                      struct alder_error *err)
{
    struct chat_key key = {.kind = CHAT_ROW_TRIAL, .topic = *group};
    struct trial trial;
    enum alder_status status;
    while ((status = chat_row_next(host, &key, CHAT_KEY_OF_TOPIC, &trial_schema, &trial, err)) == ALDER_OK)
        TRY(chat_row_delete(host, &key, err));
    return status == ALDER_END ? fanout_note_indexed(host, group, err) : status;
}

enum alder_status trial_look(struct look *look, struct alder_error *err)
{
    const struct extension_host *host = look->host;
    const struct cid *group = &look->topic.id;
    const struct descriptor *rules = core_announced_descriptor(host->core, group);
    if (!rules || (look->rules && descriptor_compare(look->rules, rules) > 0))
        rules = look->rules;
    struct chat_key key = {.kind = CHAT_ROW_TRIAL, .topic = *group};
    struct trial trial = {0};
    bool open = false, lost = false;
    enum alder_status status;
    while ((status = chat_row_next(host, &key, CHAT_KEY_OF_TOPIC, &trial_schema, &trial, err)) == ALDER_OK) {
        enum verdict verdict = judge(&trial, rules, host->now->steady_ms);
        if (verdict == VERDICT_OPEN && replica_was_refused_under(core_replica(host->core, group), &trial.descriptor))
            verdict = VERDICT_OUTSIDER;
        if (verdict == VERDICT_MEMBER)
            return accept_group(host, group, err);
        if (verdict == VERDICT_OUTSIDER)
            TRY(chat_row_delete(host, &key, err));
        open |= verdict == VERDICT_OPEN;
        lost |= verdict == VERDICT_OUTSIDER;
    }
    TRY(end_is_ok(status));
    if (open)
        chores_schedule(look->chores, group, host->now->steady_ms + RECHECK_MS);
    if (open || !lost)
        return ALDER_OK;
    chores_release(look->chores, group);
    return core_leave(host->core, group, !trial.was_held && !core_is_kept(host->core, group), *host->now, err);
}
