/* Which versions of a topic's rules are the work of revoked devices, and which are built on such work. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_SOUNDNESS_H
#define ALDER_TOPIC_HISTORY_GRAPH_SOUNDNESS_H

#include "topic/history/graph/writer.h"

/* The best verdict among the seals that bring it in. One of a revoked device is in doubt if no such seal is held. */
enum alder_status soundness_judge(struct history *h, const struct descriptor *version, enum work_state *out,
                                  struct alder_error *err);
/* The greatest version that is built on no void one, which the caller releases. NULL if that is the current one, or if
 * there is none. */
enum alder_status soundness_find_sound(struct history *h, struct descriptor **out, struct alder_error *err);

#endif
