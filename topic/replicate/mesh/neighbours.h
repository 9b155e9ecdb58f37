/* Which members this node exchanges the topic with, and how they part. They meet in meeting.h. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_NEIGHBOURS_H
#define ALDER_TOPIC_REPLICATE_MESH_NEIGHBOURS_H

#include "base/rate.h"
#include "topic/replicate/common/changes.h"
#include "topic/replicate/mesh/candidates.h"
#include "topic/replicate/mesh/gate.h"

enum {
    NEIGHBOURS_WANTED = 4, /* A node asks members to be neighbours until it has this many, */
    NEIGHBOURS_FULL = 10,  /* and at this many hands newcomers on, but for those who have nobody else. */
    DECLINED_MS = 60000,   /* Before a member that has declined is asked again. */
};

enum neighbour_phase {
    NEIGHBOUR_DIALLING,
    NEIGHBOUR_PROVING,
    NEIGHBOUR_JOINING,
    NEIGHBOUR_ACTIVE,
    NEIGHBOUR_DEPOSITING, /* In an inbox to which one of the two is not admitted: only requests pass between them. */
    NEIGHBOUR_GONE,
};

enum { STRIKES_MAX = 3 };

struct neighbour {
    struct env *env;
    struct candidate member;
    enum neighbour_phase phase;
    bool departed; /* It was active, and neighbours_take_departed has yet to say that it has gone. */
    enum join_reason reason;
    struct credit credit;   /* Empty in a public topic. */
    bool is_own_keeper;     /* It is a keeper to which this node gives mandates. */
    bool saw_rules;         /* Our latest PROVE held the descriptor. */
    bool asked_to_deposit;  /* Our latest JOIN did. */
    unsigned proof_rounds;  /* In this attempt. */
    uint64_t serial;        /* Names it within this replica, from 1; never used again. */
    uint64_t since_ms;      /* In this phase. */
    unsigned faults;        /* Messages that no honest member sends. */
    unsigned strikes;       /* Sync rounds in a row that stalled or did not bring what they should. */
    struct summary summary; /* Its latest word of what it holds. */
    uint64_t summary_ms;
    struct seal_key met_floor; /* Its floor when we met: it takes nothing of ours from below that. */
    uint64_t met_position;     /* Our position in the history when we first gave it our summary. */
    /* How much work it has made for us. Like its faults and strikes, these last when it joins again. */
    struct rate orphans, sums, relayed_watches, ephemeral_checks;
    uint8_t *annexes; /* What the other parts keep about it, each in a type of its own. Zeroed at each meeting. */
};

struct neighbours {
    struct env *env;
    const struct changes *changes;
    struct gate *gate;
    struct candidates candidates;
    ARRAY_OF(struct neighbour) all; /* Gone ones stay until the next census, so a pointer lasts for one input. */
    size_t annexes_size;
    uint64_t last_serial;
    uint64_t round_trip_ms; /* Smoothed, over all neighbours; 0 until one is measured. */
    unsigned turned_away;   /* Times that a full member declined, since this node last gained a neighbour. */
};

void neighbours_close(struct neighbours *neighbours);

/* `annex` is the offset that the part was given. */
static inline void *neighbour_annex(const struct neighbour *neighbour, size_t annex)
{
    return neighbour->annexes + annex;
}

static inline bool neighbour_is_met(const struct neighbour *neighbour)
{
    return neighbour->phase == NEIGHBOUR_ACTIVE || neighbour->phase == NEIGHBOUR_DEPOSITING;
}

/* Looking up. These see only those who have agreed to be neighbours. */

/* Starts from NULL, and ends with it. */
struct neighbour *neighbours_next(const struct neighbours *neighbours, const struct neighbour *previous);
struct neighbour *neighbours_find(const struct neighbours *neighbours, const struct node_id *id);
struct neighbour *neighbours_by_serial(const struct neighbours *neighbours, uint64_t serial);
size_t neighbours_count(const struct neighbours *neighbours);

#define FOR_EACH_NEIGHBOUR(name, neighbours)                                                                           \
    for (struct neighbour * (name) = neighbours_next(neighbours, NULL); (name) != NULL;                                \
         (name) = neighbours_next(neighbours, name))

/* Partners are those with which requests are exchanged: the neighbours, and those that are depositing. */

struct neighbour *neighbours_next_partner(const struct neighbours *neighbours, const struct neighbour *previous);
struct neighbour *neighbours_partner_by_serial(const struct neighbours *neighbours, uint64_t serial);

#define FOR_EACH_PARTNER(name, neighbours)                                                                             \
    for (struct neighbour * (name) = neighbours_next_partner(neighbours, NULL); (name) != NULL;                        \
         (name) = neighbours_next_partner(neighbours, name))

/* Sending. */

/* If the lane is full, there will be a tick when it has room. */
bool neighbour_has_room(const struct neighbour *neighbour, enum replica_lane lane);
void neighbour_send(const struct neighbour *to, const struct message *message);
/* Drops the message, and returns false, if its lane is full. */
bool neighbour_send_if_room(const struct neighbour *to, const struct message *message);
void neighbour_send_list(const struct neighbour *to, struct message message, const struct message_list *list);
/* Sends a message that has only that list, unless the list is empty. */
void neighbour_send_any(const struct neighbour *to, enum message_type type, const struct message_list *list);
/* Names a few neighbours that the node could dial. In a private topic it must be admitted. */
void neighbours_send_with_referrals(struct neighbours *neighbours, const struct node_id *to, struct message message);
/* Reads a member that `from` has named. */
struct contact neighbours_read_referral(const struct contact *from, struct dag_reader *reader);
void neighbours_read_referrals(struct neighbours *neighbours, const struct contact *from, struct dag_list referrals);
void neighbours_send_leave(struct neighbours *neighbours, const struct node_id *to, enum leave_reason reason,
                           bool with_referrals);
void neighbours_note_round_trip(struct neighbours *neighbours, uint64_t sent_ms);
/* How long news may take to cross the whole tree. Most time-outs are multiples of this. */
uint64_t neighbours_patience_ms(const struct neighbours *neighbours);

/* Meeting. */

/* Whether the node is neither this one, nor a neighbour, nor being asked to be one. */
bool neighbours_is_new(const struct neighbours *neighbours, const struct node_id *id);
/* In any phase but the last. */
struct neighbour *neighbours_find_any(const struct neighbours *neighbours, const struct node_id *id);
/* Takes a link to the member. NULL if there can be none. */
struct neighbour *neighbours_add(struct neighbours *neighbours, const struct candidate *member,
                                 enum replica_link *link);
void neighbours_retry_later(struct neighbours *neighbours, struct candidate member);
/* Gives an attempt up for now. */
void neighbours_abandon(struct neighbours *neighbours, struct neighbour *neighbour);
/* A JOIN from a neighbour shows that it has forgotten us. This has it depart, but keeps its link and its record of
 * faults and strikes, for meeting_on_join to meet it afresh. */
void neighbours_restart(struct neighbour *neighbour);

/* Parting. */

/* Without a word. */
void neighbours_release(struct neighbours *neighbours, struct neighbour *neighbour);
void neighbours_link_down(struct neighbours *neighbours, const struct node_id *member);
void neighbours_on_leave(struct neighbours *neighbours, const struct contact *from, const struct message *message);
/* Corrects a node that takes us for its neighbour. */
void neighbours_disown(struct neighbours *neighbours, const struct node_id *id);
/* Says goodbye, and makes the neighbour a candidate of that rank, not to be tried for pause_ms. */
void neighbours_dismiss(struct neighbours *neighbours, struct neighbour *neighbour, enum candidate_rank rank,
                        uint64_t pause_ms);
/* For a neighbour that sent what no honest member sends. After a few of those it is dropped and shunned. */
void neighbours_blame(struct neighbours *neighbours, struct neighbour *neighbour, const char *cause);
/* Counts a message that does not decode, and blames its sender unless that is NULL. */
void neighbours_malformed(struct neighbours *neighbours, struct neighbour *from, const struct alder_error *cause);
/* Replaces a neighbour that does not answer, or does not send what it announces, if there is another to try. */
void neighbours_give_up(struct neighbours *neighbours, struct neighbour *neighbour);
/* Gives each neighbour that has gone, once, so that the other parts can be told; then NULL. */
struct neighbour *neighbours_take_departed(struct neighbours *neighbours);
/* Frees the entry at this index of `all` if it has gone and that has been told. */
void neighbours_sweep(struct neighbours *neighbours, size_t index);

#endif
