/* Copying the facts that the node remembers (graph/facts.h) into a topic: a reader's certificates and revocations into
 * a private one, and into any the revocations of the peers that it lists or that have work in it. A topic looks at
 * each new fact once, and at what was known before only for a peer that is new to it. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_SPREADING_H
#define ALDER_TOPIC_HISTORY_WRITE_SPREADING_H

#include "topic/history/graph/node.h"

bool spreading_is_due(const struct history *h);
/* A bounded step, within a transaction. */
enum alder_status spreading_step(struct history *h, struct alder_error *err);

#endif
