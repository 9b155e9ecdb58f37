/* What credentials teach of devices: the certificates in another node's claims, and the revocations with which a
 * revoked device, or its keeper, is told why it is refused. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_DEVICE_NEWS_H
#define ALDER_TOPIC_REPLICATE_MESH_DEVICE_NEWS_H

#include "topic/replicate/mesh/credentials.h"

void device_news_note_certificates(struct env *env, const struct credit *credit);
/* Adds their revocations, for credentials.revoked. */
void device_news_write_revocations(struct message_list *out, struct env *env, const proven_devices *revoked);
/* Takes those that are of this node's own devices, or of one whose mandate it holds. */
void device_news_take_revocations(const struct mandates *mandates, struct dag_list revocations);

#endif
