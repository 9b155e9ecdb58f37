/* The files of a topic that are on their way, for a command that would otherwise end their transfer by exiting. */
#ifndef ALDER_CLI_TOPICS_TRANSFERS_H
#define ALDER_CLI_TOPICS_TRANSFERS_H

#include "alder.h"

/* Waits while another node is fetching a file that is only here, and with `incoming` while a member has one that this
 * node wants. ALDER_TIMEOUT at end_ms, or if that is UINT64_MAX once nothing has moved for 30 seconds. */
enum alder_status transfers_await(struct alder_node *node, const char *topic, bool incoming, uint64_t end_ms,
                                  struct alder_error *err);
/* Says on stderr how many files are only here, and with `incoming` how many wanted ones are missing. */
void transfers_report(struct alder_node *node, const char *topic, bool incoming);

#endif
