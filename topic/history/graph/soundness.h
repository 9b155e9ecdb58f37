/* Which versions of a topic's rules are the work of revoked devices, and which are built on such work. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_SOUNDNESS_H
#define ALDER_TOPIC_HISTORY_GRAPH_SOUNDNESS_H

#include "topic/history/graph/writer.h"

enum version_verdict {
    VERSION_GOOD,     /* Its device is not cut off, or a cut keeps it. */
    VERSION_IN_DOUBT, /* There is a cut, and this node cannot tell on which side the version lies. */
    VERSION_VOID,
};

enum alder_status soundness_judge(struct history *h, const struct descriptor *version, enum version_verdict *out,
                                  struct alder_error *err);
/* The greatest version that is built on no void one, which the caller releases. NULL if that is the current one, or if
 * there is none. */
enum alder_status soundness_find_sound(struct history *h, struct descriptor **out, struct alder_error *err);

#endif
