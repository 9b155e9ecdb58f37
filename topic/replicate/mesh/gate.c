#include "topic/replicate/mesh/gate.h"

#include <stdlib.h>

#include "topic/history/graph/audience.h"
#include "topic/history/graph/signers.h"
#include "topic/history/write/newer.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/replicate/common/row.h"
#include "topic/replicate/mesh/device_news.h"
#include "topic/rules/policy.h"

static const struct topic_state *state_of(const struct gate *gate)
{
    return history_state(gate->env->history);
}

static const struct keyring *keyring_of(const struct gate *gate)
{
    return gate->env->node->histories->keyring;
}

static bool may_act(const struct gate *gate, const struct identity *identity)
{
    return !signers_own_is_revoked(gate->env->node->histories, identity);
}

/* ---- The rules ---- */

const struct descriptor *gate_rules(const struct gate *gate)
{
    const struct descriptor *held = history_descriptor(gate->env->history);
    bool outranked = gate->brought != NULL && (held == NULL || descriptor_compare(gate->brought, held) > 0);
    return outranked ? gate->brought : held;
}

static struct row_key brought_key(const struct gate *gate)
{
    return row_key_of(state_of(gate), ROW_BROUGHT_RULES, (struct slice){0});
}

static void save_brought(const struct gate *gate)
{
    struct row_key key = brought_key(gate);
    struct buffer value = {0};
    buffer_append(&value, gate->brought->encoded.data, gate->brought->encoded.len);
    row_put(gate->env, STORE_REPLICAS, &key, &value);
}

/* Such a version would let a thief's accomplice in, or keep a reader out, without passing through the history. */
static bool is_by_revoked_device(const struct gate *gate, const struct descriptor *rules)
{
    const struct history_node *node = gate->env->node->histories;
    return signers_is_revoked(node, &rules->signer, &rules->device) ||
           signers_is_revoked(node, &rules->owner, &rules->charter_device);
}

/* Returns whether it was taken. What does not decode may only be of a later form, so nobody is blamed for it. */
static bool take_rules(struct gate *gate, struct slice encoded)
{
    const struct descriptor *rules = gate_rules(gate);
    SCOPED_DESCRIPTOR struct descriptor *offered = NULL;
    if (encoded.len == 0 || descriptor_decode(&offered, encoded, NULL) != ALDER_OK ||
        !cid_equal(&offered->topic, &state_of(gate)->id) || !descriptor_is_private(offered) ||
        (rules != NULL && descriptor_compare(offered, rules) <= 0) || is_by_revoked_device(gate, offered) ||
        descriptor_verify(&offered, gate->env->node->histories->verifier, NULL) != ALDER_OK)
        return false;
    descriptor_release(gate->brought);
    gate->brought = descriptor_hold(offered);
    return true;
}

enum alder_status gate_open(struct gate *gate, struct env *env, struct alder_error *err)
{
    *gate = (struct gate){.env = env, .mandates.env = env};
    TRY(mandates_load(&gate->mandates, err));
    if (!peer_id_is_none(&state_of(gate)->owner)) {
        struct row_key key = brought_key(gate);
        struct slice value = {0};
        TRY(end_is_ok(store_get(row_store(env), STORE_REPLICAS, row_key_view(&key), &value, err)));
        take_rules(gate, value);
    }
    if (gate_is_private(gate) || !peer_id_is_none(&state_of(gate)->owner))
        TRY(exclusion_read(&env->exclusion, row_store(env), state_of(gate), err));
    /* Anyone could have said that, so it does not outlast a start. */
    if (env->exclusion.kind == EXCLUSION_TURNED_AWAY)
        exclusion_set(env, (struct exclusion){0});
    gate_note_judged(gate);
    return ALDER_OK;
}

void gate_close(struct gate *gate)
{
    descriptor_release(gate->brought);
    free(gate->mandates.all.items);
}

void gate_commit_failed(const struct gate *gate)
{
    mandates_save(&gate->mandates);
    exclusion_commit_failed(gate->env);
    if (gate->brought != NULL)
        save_brought(gate);
}

void gate_add_mandate(struct gate *gate, struct slice encoded)
{
    gate->has_new_mandate |= mandates_add(&gate->mandates, encoded, gate_rules(gate));
}

/* ---- Judging ---- */

bool gate_is_private(const struct gate *gate)
{
    const struct descriptor *rules = gate_rules(gate);
    if (rules != NULL)
        return descriptor_is_private(rules);
    enum name_kind kind = name_split(state_of(gate)->name.text).kind;
    return kind == NAME_GROUP || kind == NAME_GROUP_TYPING;
}

bool gate_is_inbox(const struct gate *gate)
{
    const struct descriptor *rules = gate_rules(gate);
    return rules != NULL && rules->kind == NAME_INBOX;
}

/* NULL unless they are known and private. */
static const struct descriptor *private_rules(const struct gate *gate)
{
    const struct descriptor *rules = gate_rules(gate);
    return rules != NULL && descriptor_is_private(rules) ? rules : NULL;
}

/* The listed readers that a change which is yet to be merged has removed. NULL if the history cannot be read. */
static const struct peer_set *removed_readers(const struct gate *gate)
{
    const struct audience *audience;
    return history_audience(gate->env->history, &audience, NULL) == ALDER_OK ? &audience->removed : NULL;
}

static struct cid removed_digest(const struct gate *gate)
{
    const struct peer_set *removed = private_rules(gate) != NULL ? removed_readers(gate) : NULL;
    if (removed == NULL || removed->peers.count == 0)
        return (struct cid){{0}};
    return cid_of((struct slice){removed->peers.items->bytes, removed->peers.count * PEER_ID_SIZE});
}

bool gate_admits(const struct gate *gate, const struct credit *credit)
{
    if (private_rules(gate) == NULL)
        return true;
    const struct peer_set *removed = removed_readers(gate);
    return removed != NULL && credit_holds(credit, private_rules(gate), removed);
}

static struct own_readers find_own_readers(const struct gate *gate)
{
    const struct descriptor *rules = private_rules(gate);
    return rules != NULL ? own_readers_under(gate->env->node->histories, rules) : (struct own_readers){0};
}

/* Whether the identities that could get this node into the topic, if that is private, are all revoked devices. */
static bool has_only_revoked_readers(const struct gate *gate)
{
    const struct descriptor *rules = gate_rules(gate);
    if ((rules != NULL && !descriptor_is_private(rules)) || !state_of(gate)->joined)
        return false;
    struct own_readers own = own_readers_under(gate->env->node->histories, rules);
    return own.count == 0 && own.revoked > 0;
}

bool gate_is_inside(const struct gate *gate)
{
    const struct descriptor *rules = private_rules(gate);
    for (size_t i = 0; rules != NULL && i < gate->mandates.all.count; i++)
        if (policy_may_read(rules, &gate->mandates.all.items[i].giver) &&
            !mandates_is_revoked(&gate->mandates, &gate->mandates.all.items[i]))
            return true;
    return rules == NULL || find_own_readers(gate).count > 0;
}

static struct cid rules_cid(const struct gate *gate)
{
    const struct descriptor *rules = gate_rules(gate);
    return rules != NULL ? rules->cid : (struct cid){{0}};
}

bool gate_has_changed(const struct gate *gate)
{
    struct cid rules = rules_cid(gate), removed = removed_digest(gate);
    return !cid_equal(&rules, &gate->judged) || !cid_equal(&removed, &gate->judged_removed) || gate->has_new_mandate ||
           gate->asks_again || gate->keyring_changes != keyring_of(gate)->changes ||
           gate->revocations_heard != gate->env->node->histories->revocations_heard;
}

bool gate_note_judged(struct gate *gate)
{
    if (gate->brought != NULL && (gate_rules(gate) != gate->brought || is_by_revoked_device(gate, gate->brought))) {
        struct row_key key = brought_key(gate);
        row_delete(gate->env, STORE_REPLICAS, &key);
        descriptor_release(gate->brought);
        gate->brought = NULL;
    }
    struct own_readers own = find_own_readers(gate);
    bool gained = gate->has_new_mandate || own_readers_are_news(&own, &gate->own_readers);
    gate->judged = rules_cid(gate);
    gate->judged_removed = removed_digest(gate);
    gate->keyring_changes = keyring_of(gate)->changes;
    gate->revocations_heard = gate->env->node->histories->revocations_heard;
    gate->own_readers = own;
    gate->has_new_mandate = gate->asks_again = false;
    const struct descriptor *rules = gate_rules(gate);
    const struct exclusion *exclusion = &gate->env->exclusion;
    if ((rules != NULL || exclusion->kind != EXCLUSION_NONE) && has_only_revoked_readers(gate))
        exclusion_set(gate->env, (struct exclusion){.kind = EXCLUSION_REVOKED});
    else if (exclusion->kind == EXCLUSION_REVOKED || (rules != NULL && !cid_equal(&rules->cid, &exclusion->rules)))
        exclusion_set(gate->env, (struct exclusion){0});
    return gained;
}

static bool find_venue(const struct gate *gate, const struct node_id *node, struct venue *out)
{
    *out = (struct venue){.topic = state_of(gate)->id};
    return gate->env->port->counterpart(gate->env->context, node, &out->other);
}

static void hint_at_rules(const struct gate *gate, const struct venue *venue, uint8_t out[HINT_SIZE])
{
    const struct descriptor *rules = gate_rules(gate);
    if (rules != NULL && !descriptor_is_derived(rules))
        credentials_hint(out, venue, rules->cid.bytes);
}

enum alder_status gate_examine(struct gate *gate, struct applicant *out, const struct node_id *node,
                               struct slice credentials, struct alder_error *err)
{
    *out = (struct applicant){0};
    struct credentials shown;
    TRY(credentials_decode(&shown, credentials, err));
    if (credentials.len == 0 || !find_venue(gate, node, &out->venue))
        return ALDER_OK;
    device_news_take_revocations(&gate->mandates, shown.revoked);
    if (history_screen_rules(gate->env->history, shown.descriptor, NULL) == ALDER_UNSUPPORTED)
        env_wrote(gate->env);
    if (take_rules(gate, shown.descriptor))
        save_brought(gate);
    uint8_t own[HINT_SIZE] = {0};
    hint_at_rules(gate, &out->venue, own);
    out->same_rules = memcmp(own, shown.rules, HINT_SIZE) == 0;
    memcpy(out->rules, shown.rules, HINT_SIZE);
    out->removed = shown.removed;
    /* Whatever private rules there are list the owner. */
    uint8_t owner[2 + PEER_ID_SIZE] = {0x58, PEER_ID_SIZE}; /* The head of a byte string of that length. */
    memcpy(owner + 2, state_of(gate)->owner.bytes, PEER_ID_SIZE);
    const struct descriptor *rules = private_rules(gate);
    struct dag_list readers = rules != NULL ? rules->readers.peers : (struct dag_list){1, {owner, sizeof owner}};
    TRY(credentials_check(&out->credit, &out->revoked, &shown, &out->venue, readers, gate->env->node->histories, err));
    if (env_may_write(gate->env))
        device_news_note_certificates(gate->env, &out->credit);
    return ALDER_OK;
}

/* ---- Showing ---- */

static void add_proofs(const struct gate *gate, const struct venue *venue, bool by_all, struct message_list *proofs)
{
    const struct keyring *keyring = keyring_of(gate);
    const struct descriptor *rules = private_rules(gate);
    size_t count = keyring->identities.count;
    /* Where not all fit, each attempt tries others. */
    size_t first = count > PROOFS_MAX ? (size_t)env_random(gate->env, count) : 0;
    for (size_t i = 0; rules != NULL && i < count && proofs->count < PROOFS_MAX; i++) {
        const struct identity *identity = keyring->identities.items[(first + i) % count];
        if (policy_may_read(rules, &identity->id) && may_act(gate, identity))
            credentials_add_proof(proofs, venue, identity);
    }
    if ((!by_all && proofs->count > 0) || peer_id_is_none(&state_of(gate)->owner) || !state_of(gate)->joined)
        return;
    for (size_t i = 0; i < count && proofs->count < PROOFS_MAX; i++) {
        const struct identity *identity = keyring->identities.items[(first + i) % count];
        if ((rules == NULL || !policy_may_read(rules, &identity->id)) && may_act(gate, identity))
            credentials_add_proof(proofs, venue, identity);
    }
}

/* A version that this node has just signed could still be lost with its commit, so it is not shown before that. */
static struct slice rules_to_show(const struct gate *gate)
{
    const struct descriptor *rules = private_rules(gate);
    if (rules == NULL || descriptor_is_derived(rules))
        return (struct slice){0};
    const struct history_view *view = env_view(gate->env);
    bool lasts = rules == gate->brought || (view != NULL && cid_equal(&view->state.descriptor.cid, &rules->cid));
    return lasts ? rules->encoded : (struct slice){0};
}

bool gate_has_rules_to_show(const struct gate *gate)
{
    return rules_to_show(gate).len > 0;
}

static bool send_credentials(const struct gate *gate, const struct node_id *to, struct message message,
                             enum gate_showing showing, struct dag_list revocations)
{
    struct env *env = gate->env;
    struct venue venue;
    if (!find_venue(gate, to, &venue))
        return false;
    SCOPED_LIST struct message_list proofs = {0};
    SCOPED_LIST struct message_list mandates = {0};
    add_proofs(gate, &venue, showing == SHOW_EVERYTHING, &proofs);
    for (size_t i = 0; i < gate->mandates.all.count; i++)
        if (!mandates_is_revoked(&gate->mandates, &gate->mandates.all.items[i]))
            credentials_add_mandate(&mandates, &venue, &gate->mandates.all.items[i]);
    struct credentials credentials = {.proofs = message_list_view(&proofs),
                                      .mandates = message_list_view(&mandates),
                                      .removed = env->exclusion.kind == EXCLUSION_REMOVED,
                                      .revoked = revocations};
    hint_at_rules(gate, &venue, credentials.rules);
    if (showing != SHOW_READERS)
        credentials.descriptor = rules_to_show(gate);
    SCOPED(buffer_free) struct buffer encoded = {0};
    credentials_write(&encoded, &credentials);
    message.credentials = buffer_view(&encoded);
    if (encoded.failed || proofs.items.failed || mandates.items.failed)
        env->port->send_failed(env->context, to);
    else
        env_send(env, to, &message);
    return credentials.descriptor.len > 0;
}

bool gate_send(const struct gate *gate, const struct node_id *to, struct message message, enum gate_showing showing)
{
    return send_credentials(gate, to, message, showing, (struct dag_list){0});
}

bool gate_answer(const struct gate *gate, const struct node_id *to, const struct applicant *asker)
{
    SCOPED_LIST struct message_list revocations = {0};
    device_news_write_revocations(&revocations, gate->env, &asker->revoked);
    struct message answer = {.type = MESSAGE_PROOF, .admitted = gate_admits(gate, &asker->credit)};
    send_credentials(gate, to, answer, answer.admitted && !asker->same_rules ? SHOW_RULES : SHOW_READERS,
                     revocations.items.failed ? (struct dag_list){0} : message_list_view(&revocations));
    return answer.admitted;
}

/* ---- Being turned away ---- */

void gate_note_refusal(struct gate *gate, const struct applicant *by, bool saw_rules)
{
    const struct topic_state *state = state_of(gate);
    if (has_only_revoked_readers(gate)) {
        exclusion_set(gate->env, (struct exclusion){.kind = EXCLUSION_REVOKED});
        return;
    }
    if (peer_id_is_none(&state->owner) || !state->joined || keyring_find(keyring_of(gate), &state->owner) != NULL)
        return;
    bool is_proven = by->credit.readers.count + by->credit.givers.count > 0;
    if (is_proven) {
        gate->env->progressed = true;
        gate->refusal.venue = by->venue;
        memcpy(gate->refusal.rules, by->rules, HINT_SIZE);
    }
    if (gate_rules(gate) == NULL)
        exclusion_set(gate->env, (struct exclusion){.kind = EXCLUSION_TURNED_AWAY});
    else if (is_proven && !by->removed && (saw_rules || private_rules(gate) == NULL))
        exclusion_set(gate->env, (struct exclusion){EXCLUSION_REMOVED, rules_cid(gate)});
}

bool gate_was_refused_under(const struct gate *gate, const struct cid *descriptor)
{
    uint8_t hint[HINT_SIZE];
    credentials_hint(hint, &gate->refusal.venue, descriptor->bytes);
    return memcmp(hint, gate->refusal.rules, HINT_SIZE) == 0;
}

/* A keeper's welcome does not count: it may be our own, and know no more than we do. */
void gate_note_welcome(struct gate *gate, const struct applicant *by)
{
    const struct descriptor *rules = private_rules(gate);
    if (rules != NULL && !by->removed && credit_is_reader(&by->credit, rules) && find_own_readers(gate).count > 0)
        exclusion_set(gate->env, (struct exclusion){0});
}
