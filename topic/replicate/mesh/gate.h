/* Who may join a private topic: the rules by which other nodes are judged, and what this node shows to be let in. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_GATE_H
#define ALDER_TOPIC_REPLICATE_MESH_GATE_H

#include <stdlib.h>

#include "topic/replicate/mesh/credentials.h"
#include "topic/replicate/mesh/own_readers.h"

struct gate {
    struct env *env;
    struct mandates mandates;
    struct descriptor *brought; /* By another node, and greater than the history's. It decides only who may join. */
    /* What the neighbours were last judged by, and what this node had to show then. */
    struct cid judged, judged_removed;
    uint64_t keyring_changes, revocations_heard;
    struct own_readers own_readers;
    bool has_new_mandate;
    bool asks_again; /* The user wants those who kept this node out to be asked now. */
    struct {
        struct venue venue;
        uint8_t rules[HINT_SIZE];
    } refusal; /* The latest by a node that proved itself. */
};

/* Another node, as its credentials show it. */
struct applicant {
    struct venue venue;
    struct credit credit;
    proven_devices revoked; /* Whose claims were refused. */
    uint8_t rules[HINT_SIZE];
    bool same_rules; /* It judges by the same descriptor. */
    bool removed;    /* See credentials. */
};

/* Close the gate even if this fails. */
enum alder_status gate_open(struct gate *gate, struct env *env, struct alder_error *err);
void gate_close(struct gate *gate);
/* Writes its rows again. */
void gate_commit_failed(const struct gate *gate);
void gate_add_mandate(struct gate *gate, struct slice encoded);

/* NULL while an owned topic's are unknown. */
const struct descriptor *gate_rules(const struct gate *gate);
/* Whether the topic is known to be private, by its rules or its name. */
bool gate_is_private(const struct gate *gate);
bool gate_is_inbox(const struct gate *gate);
/* Whether a node with that credit may have the topic. Any may while the rules are unknown, since nothing is here. */
bool gate_admits(const struct gate *gate, const struct credit *credit);
/* Whether the rules admit this node itself. */
bool gate_is_inside(const struct gate *gate);

/* Whether the rules, or what this node can show, have changed since gate_note_judged. */
bool gate_has_changed(const struct gate *gate);
/* Returns whether this node now acts for more readers than its neighbours have seen, or by other keys. */
bool gate_note_judged(struct gate *gate);

/* Takes any greater descriptor that the credentials bring, and then checks them. Free the applicant in any case. */
enum alder_status gate_examine(struct gate *gate, struct applicant *out, const struct node_id *node,
                               struct slice credentials, struct alder_error *err);

static inline void applicant_free(struct applicant *applicant)
{
    credit_free(&applicant->credit);
    free(applicant->revoked.items);
}

enum gate_showing {
    SHOW_READERS,   /* Proofs by the listed readers whose keys are here, or else by every identity; and the mandates. */
    SHOW_RULES,     /* The descriptor too. Only to a node that is admitted. */
    SHOW_EVERYTHING /* And proofs by every identity, for a node whose rules may list others. */
};

bool gate_has_rules_to_show(const struct gate *gate);
/* Sends the message with this node's credentials. Returns whether they held the descriptor. */
bool gate_send(const struct gate *gate, const struct node_id *to, struct message message, enum gate_showing showing);
/* Sends PROOF, and returns whether the asker is admitted. */
bool gate_answer(const struct gate *gate, const struct node_id *to, const struct applicant *asker);

/* A node that judges by other rules does not admit us. That counts only if it has seen ours, and still holds to its
 * own. */
void gate_note_refusal(struct gate *gate, const struct applicant *by, bool saw_rules);
bool gate_was_refused_under(const struct gate *gate, const struct cid *descriptor);
void gate_note_welcome(struct gate *gate, const struct applicant *by);

#endif
