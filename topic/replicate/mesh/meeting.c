#include "topic/replicate/mesh/meeting.h"

enum {
    NEIGHBOURS_MAX = 1024, /* Reached only by a node that is the one way in for many that cannot be dialled. */
    VISITORS_MAX = 2,
    PROOF_ROUNDS_MAX = 6, /* In one attempt. Two do, unless the rules change meanwhile. */
};

#define SCOPED_APPLICANT SCOPED(applicant_free)

static const struct node_id *id_of(const struct neighbour *neighbour)
{
    return &neighbour->member.contact.id;
}

static void enter_phase(struct neighbour *neighbour, enum neighbour_phase phase)
{
    neighbour->departed |= neighbour->phase == NEIGHBOUR_ACTIVE;
    neighbour->phase = phase;
    neighbour->since_ms = neighbour->env->now.steady_ms;
}

/* Takes over the applicant's credit. */
static void take_credit(struct neighbours *neighbours, struct neighbour *neighbour, struct applicant *applicant)
{
    const struct replica_counterpart *other = &applicant->venue.other;
    credit_free(&neighbour->credit);
    neighbour->credit = applicant->credit;
    applicant->credit = (struct credit){0};
    neighbour->is_own_keeper = other->trusted && !peer_id_is_none(&other->keeper);
    neighbours->env->progressed = true;
}

/* ---- Keeping nodes out ---- */

/* The node is asked again as soon as the rules change, or what this node can show. */
static void note_barred(struct neighbours *neighbours, const struct contact *contact)
{
    struct candidate *known = candidates_find(&neighbours->candidates, &contact->id);
    if (known != NULL)
        known->barred = true;
    else if (neighbours_is_new(neighbours, &contact->id))
        candidates_put_back(&neighbours->candidates,
                            &(struct candidate){.contact = *contact, .rank = CANDIDATE_FULL, .barred = true},
                            DECLINED_MS);
}

static void decline(struct neighbours *neighbours, struct neighbour *neighbour)
{
    neighbours_release(neighbours, neighbour);
    note_barred(neighbours, &neighbour->member.contact);
}

static void demand_proof(struct neighbours *neighbours, const struct node_id *of)
{
    env_send(neighbours->env, of, &(struct message){.type = MESSAGE_LEAVE, .reason = LEAVE_UNPROVEN});
}

static bool examine(struct neighbours *neighbours, struct applicant *out, const struct node_id *from,
                    const struct message *message)
{
    struct alder_error err;
    enum alder_status status = gate_examine(neighbours->gate, out, from, message->credentials, &err);
    if (status == ALDER_NO_MEMORY)
        neighbours->env->port->send_failed(neighbours->env->context, from);
    else if (status != ALDER_OK)
        neighbours_malformed(neighbours, NULL, &err);
    return status == ALDER_OK;
}

/* ---- Asking ---- */

static void send_prove(struct neighbours *neighbours, struct neighbour *neighbour, enum gate_showing showing)
{
    if (neighbour->proof_rounds++ == PROOF_ROUNDS_MAX) {
        decline(neighbours, neighbour);
        return;
    }
    enter_phase(neighbour, NEIGHBOUR_PROVING);
    neighbour->saw_rules =
        gate_send(neighbours->gate, id_of(neighbour), (struct message){.type = MESSAGE_PROVE}, showing);
}

static void send_join(struct neighbours *neighbours, struct neighbour *neighbour, bool to_deposit)
{
    enter_phase(neighbour, NEIGHBOUR_JOINING);
    neighbour->asked_to_deposit = to_deposit;
    neighbour->met_position = neighbours->changes->position;
    struct message join = {.type = MESSAGE_JOIN, .reason = to_deposit ? JOIN_DEPOSIT : neighbour->reason};
    if (!to_deposit)
        join.summary = neighbours->changes->summary;
    const struct history *history = neighbours->env->history;
    /* A visitor whose heads agree would be sent away, though it has come for what lies behind them. */
    if (join.reason == JOIN_VISIT && history_count_wanting(history_state(history), history_descriptor(history)) > 0)
        join.summary.digest[0] ^= 1;
    if (neighbour->proof_rounds > 0)
        gate_send(neighbours->gate, id_of(neighbour), join, SHOW_READERS);
    else
        neighbour_send(neighbour, &join);
}

static void begin(struct neighbours *neighbours, struct neighbour *neighbour)
{
    if (gate_is_private(neighbours->gate))
        send_prove(neighbours, neighbour, SHOW_READERS);
    else
        send_join(neighbours, neighbour, false);
}

void meeting_link_up(struct neighbours *neighbours, const struct node_id *member)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, member);
    if (neighbour != NULL && neighbour->phase == NEIGHBOUR_DIALLING)
        begin(neighbours, neighbour);
}

void meeting_ask(struct neighbours *neighbours, struct candidate *candidate, enum join_reason reason)
{
    struct candidate member = *candidate;
    candidates_remove(&neighbours->candidates, candidate);
    member.barred = false;
    enum replica_link link;
    struct neighbour *neighbour = neighbours_add(neighbours, &member, &link);
    if (neighbour == NULL) {
        neighbours_retry_later(neighbours, member);
        return;
    }
    neighbour->reason = reason;
    if (link == REPLICA_LINKED)
        begin(neighbours, neighbour);
}

bool meeting_on_unproven(struct neighbours *neighbours, const struct contact *from)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, &from->id);
    if (neighbour == NULL || neighbour->phase == NEIGHBOUR_DIALLING || neighbour->phase == NEIGHBOUR_PROVING)
        return false;
    if (neighbour_is_met(neighbour))
        neighbour->reason = JOIN_SHORT;
    bool admitted = gate_admits(neighbours->gate, &neighbour->credit);
    send_prove(neighbours, neighbour, admitted ? SHOW_EVERYTHING : SHOW_READERS);
    return true;
}

/* The owner's own node would not be a neighbour of a reader whom it has removed. */
static bool has_owner_as_neighbour(const struct neighbours *neighbours)
{
    FOR_EACH_NEIGHBOUR (neighbour, neighbours) {
        if (credit_has_reader(&neighbour->credit, &history_state(neighbours->env->history)->owner))
            return true;
    }
    return false;
}

void meeting_on_proof(struct neighbours *neighbours, const struct contact *from, const struct message *message)
{
    struct gate *gate = neighbours->gate;
    struct neighbour *neighbour = neighbours_find_any(neighbours, &from->id);
    SCOPED_APPLICANT struct applicant applicant = {0};
    if (neighbour == NULL || neighbour->phase != NEIGHBOUR_PROVING)
        return;
    if (!examine(neighbours, &applicant, &from->id, message)) {
        decline(neighbours, neighbour);
        return;
    }
    bool admits = gate_admits(gate, &applicant.credit);
    bool owes_rules = admits && !applicant.same_rules && !neighbour->saw_rules && gate_has_rules_to_show(gate);
    if (message->admitted)
        gate_note_welcome(gate, &applicant);
    else if (!owes_rules && !applicant.same_rules && !has_owner_as_neighbour(neighbours))
        gate_note_refusal(gate, &applicant, neighbour->saw_rules);
    take_credit(neighbours, neighbour, &applicant);
    if (owes_rules)
        send_prove(neighbours, neighbour, SHOW_EVERYTHING);
    else if (admits && message->admitted)
        send_join(neighbours, neighbour, false);
    else if (gate_is_inbox(gate) && (admits || neighbour->is_own_keeper || gate_is_inside(gate)))
        send_join(neighbours, neighbour, true);
    else
        decline(neighbours, neighbour);
}

static struct neighbour *activate(struct neighbours *neighbours, struct neighbour *neighbour, bool to_deposit,
                                  const struct summary *summary)
{
    memset(neighbour->annexes, 0, neighbours->annexes_size);
    enter_phase(neighbour, to_deposit ? NEIGHBOUR_DEPOSITING : NEIGHBOUR_ACTIVE);
    neighbour->serial = ++neighbours->last_serial;
    neighbour->proof_rounds = 0;
    neighbour->summary_ms = neighbour->since_ms;
    neighbour->summary = *summary;
    neighbour->met_floor = summary->floor;
    neighbours->turned_away = 0;
    neighbours->env->progressed = true;
    return to_deposit ? NULL : neighbour;
}

struct neighbour *meeting_on_accept(struct neighbours *neighbours, const struct contact *from,
                                    const struct message *message)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, &from->id);
    neighbours_disown(neighbours, &from->id);
    if (neighbour == NULL || neighbour->phase != NEIGHBOUR_JOINING)
        return NULL;
    neighbours_note_round_trip(neighbours, neighbour->since_ms);
    neighbours_read_referrals(neighbours, from, message->list);
    return activate(neighbours, neighbour, neighbour->asked_to_deposit, &message->summary);
}

/* ---- Answering ---- */

/* It holds nothing for the asker, whose JOIN shows its credentials again. So strangers cannot use up room here. */
void meeting_on_prove(struct neighbours *neighbours, const struct contact *from, const struct message *message)
{
    struct env *env = neighbours->env;
    SCOPED_APPLICANT struct applicant applicant = {0};
    if (!env->port->has_room(env->context, &from->id, REPLICA_CONTROL) ||
        !examine(neighbours, &applicant, &from->id, message))
        return;
    bool admitted = gate_answer(neighbours->gate, &from->id, &applicant);
    struct neighbour *neighbour = neighbours_find(neighbours, &from->id);
    if (neighbour != NULL && admitted)
        take_credit(neighbours, neighbour, &applicant);
    if (!admitted || !gate_is_inside(neighbours->gate))
        note_barred(neighbours, from);
}

static struct neighbour *admit(struct neighbours *neighbours, const struct contact *from, const struct message *join)
{
    struct candidate *known = candidates_find(&neighbours->candidates, &from->id);
    bool shunned =
        known != NULL && known->rank == CANDIDATE_SHUNNED && known->ready_ms > neighbours->env->now.steady_ms;
    bool deposit = join->reason == JOIN_DEPOSIT, visit = join->reason == JOIN_VISIT;
    size_t count = deposit ? neighbours->all.count : neighbours_count(neighbours);
    bool agrees = changes_agree(neighbours->changes, join->summary.digest), needless = visit && count > 0 && agrees;
    bool is_in_need = join->reason == JOIN_ALONE || (join->reason == JOIN_STARVED && !agrees);
    size_t room = deposit || is_in_need ? NEIGHBOURS_MAX : NEIGHBOURS_FULL + (visit ? VISITORS_MAX : 0);
    struct neighbour *neighbour = NULL;
    enum replica_link link;
    if (!shunned && !needless && count < room)
        neighbour = neighbours_add(neighbours, &(struct candidate){.contact = *from, .rank = CANDIDATE_FOUND}, &link);
    if (neighbour == NULL)
        neighbours_send_leave(neighbours, &from->id, shunned || visit ? LEAVE_UNNEEDED : LEAVE_FULL, !deposit);
    else if (known != NULL)
        candidates_remove(&neighbours->candidates, known);
    return neighbour;
}

/* Whether the JOIN is of the kind that the sender's credentials call for. */
static bool is_fitting(const struct gate *gate, const struct applicant *applicant, bool to_deposit)
{
    bool admits = gate_admits(gate, &applicant->credit);
    if (!gate_is_inbox(gate))
        return admits && !to_deposit;
    return to_deposit != (admits && gate_is_inside(gate));
}

struct neighbour *meeting_on_join(struct neighbours *neighbours, const struct contact *from,
                                  const struct message *message)
{
    SCOPED_APPLICANT struct applicant applicant = {0};
    struct neighbour *neighbour = neighbours_find_any(neighbours, &from->id);
    bool to_deposit = message->reason == JOIN_DEPOSIT;
    if (!examine(neighbours, &applicant, &from->id, message) || !is_fitting(neighbours->gate, &applicant, to_deposit)) {
        demand_proof(neighbours, &from->id);
        if (neighbour != NULL && neighbour->phase != NEIGHBOUR_PROVING)
            send_prove(neighbours, neighbour, SHOW_READERS);
        return NULL;
    }
    if (neighbour == NULL)
        neighbour = admit(neighbours, from, message);
    if (neighbour == NULL)
        return NULL;
    gate_note_welcome(neighbours->gate, &applicant);
    take_credit(neighbours, neighbour, &applicant);
    struct message accept = {.type = MESSAGE_ACCEPT};
    if (to_deposit) {
        neighbour_send(neighbour, &accept);
    } else {
        accept.summary = neighbours->changes->summary;
        neighbours_send_with_referrals(neighbours, &from->id, accept);
    }
    if (neighbour->phase != NEIGHBOUR_JOINING)
        neighbour->met_position = neighbours->changes->position;
    neighbour->reason = message->reason == JOIN_VISIT ? JOIN_VISIT : JOIN_SHORT;
    return activate(neighbours, neighbour, to_deposit, &message->summary);
}

/* ---- New rules ---- */

static bool must_meet_again(const struct gate *gate, struct neighbour *neighbour, bool has_gained)
{
    bool was_revoked = credit_end_if_revoked(&neighbour->credit, gate->env->node->histories);
    if (neighbour->phase != NEIGHBOUR_JOINING && !neighbour_is_met(neighbour))
        return false;
    bool deposits =
        neighbour->phase == NEIGHBOUR_JOINING ? neighbour->asked_to_deposit : neighbour->phase == NEIGHBOUR_DEPOSITING;
    bool admits = gate_admits(gate, &neighbour->credit);
    return deposits ? was_revoked || (admits && has_gained) : !admits;
}

bool meeting_review(struct neighbours *neighbours)
{
    struct gate *gate = neighbours->gate;
    bool has_gained = gate_note_judged(gate), has_begun = false;
    for (size_t i = 0; i < neighbours->all.count; i++) {
        struct neighbour *neighbour = &neighbours->all.items[i];
        if (must_meet_again(gate, neighbour, has_gained)) {
            demand_proof(neighbours, id_of(neighbour));
            neighbour->reason = JOIN_SHORT;
            send_prove(neighbours, neighbour, SHOW_READERS);
            has_begun = true;
        } else if (neighbour->phase == NEIGHBOUR_ACTIVE && has_gained && gate_is_private(gate)) {
            gate_send(gate, id_of(neighbour), (struct message){.type = MESSAGE_PROVE}, SHOW_RULES);
        }
    }
    return candidates_lift_bars(&neighbours->candidates) || has_begun;
}
