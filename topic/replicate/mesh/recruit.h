/* Whom to ask to be a neighbour, and when: enough members, and now and then one more, so that islands merge. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_RECRUIT_H
#define ALDER_TOPIC_REPLICATE_MESH_RECRUIT_H

#include "topic/replicate/mesh/meeting.h"

struct recruit {
    struct env *env;
    struct neighbours *neighbours;
    struct candidates *candidates;
    bool settled; /* The first search has ended, and so have the attempts that it led to. */
    uint64_t visit_ms, visit_pause_ms;
    uint64_t active_ms;    /* When the topic last had new seals here, or else was opened. */
    uint64_t strangers_ms; /* Each stranger met moves this on; none is met while it is far ahead. */
};

void recruit_init(struct recruit *recruit, struct neighbours *neighbours);
void recruit_add_member(struct recruit *recruit, const struct contact *member, enum replica_member kind);
/* True when a visit is due: the caller offers recruit_shed the neighbours that it can do without, and then calls
 * recruit_visit. */
bool recruit_tick(struct recruit *recruit);
/* Dismisses the neighbour if the node has plenty, and this one came with a visit or keeps a link open for little. */
bool recruit_shed(struct recruit *recruit, struct neighbour *neighbour);
/* Compares digests with some other member. If they differ it stays a neighbour, and two islands have become one. */
void recruit_visit(struct recruit *recruit);
/* Searches, and asks the candidates whose last try failed, at once. `settled` is false until that is over. */
void recruit_start_over(struct recruit *recruit);
/* The topic has new seals, so islands would now differ. */
void recruit_note_activity(struct recruit *recruit);
/* Whether the node has looked for members, and has no neighbour. */
bool recruit_is_alone(const struct recruit *recruit);

#endif
