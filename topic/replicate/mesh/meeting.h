/* How two members become neighbours, and in a private topic prove themselves first. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_MEETING_H
#define ALDER_TOPIC_REPLICATE_MESH_MEETING_H

#include "topic/replicate/mesh/neighbours.h"

/* Takes a member from the candidates, and asks it to be a neighbour. */
void meeting_ask(struct neighbours *neighbours, struct candidate *candidate, enum join_reason reason);
void meeting_link_up(struct neighbours *neighbours, const struct node_id *member);

void meeting_on_prove(struct neighbours *neighbours, const struct contact *from, const struct message *message);
void meeting_on_proof(struct neighbours *neighbours, const struct contact *from, const struct message *message);
/* A LEAVE for want of a proof. Returns whether it has begun the meeting again. */
bool meeting_on_unproven(struct neighbours *neighbours, const struct contact *from);
/* Each returns the sender if it has now become a neighbour, and otherwise NULL. One that was a neighbour already must
 * have been restarted. */
struct neighbour *meeting_on_join(struct neighbours *neighbours, const struct contact *from,
                                  const struct message *message);
struct neighbour *meeting_on_accept(struct neighbours *neighbours, const struct contact *from,
                                    const struct message *message);

/* Call when gate_has_changed, before anything more is sent. Neighbours that the rules no longer admit depart and have
 * to prove themselves, and nodes that were kept out are asked again. Returns whether that has begun any meeting. */
bool meeting_review(struct neighbours *neighbours);

#endif
