/* Loans. A file that the user asks for counts towards the window like any other, so fetching an old one could push out
 * its own event. It is therefore lent: left out of the window until a while after it was last asked for or grew. Lent
 * files take at most as much again as the window. An own file is lent likewise while its first copy is being made. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_LOANS_H
#define ALDER_TOPIC_HISTORY_RETENTION_LOANS_H

#include "topic/history/graph/file_books.h"

/* Begins or renews a loan, if the topic retains by size. The caller saves the entry. */
void loans_grant(const struct history *h, struct file_entry *file, uint64_t now_ms);
/* A bounded step of ending those that are over. */
enum alder_status loans_end(struct history *h, uint64_t now_ms, struct alder_error *err);
uint64_t loans_deadline_ms(const struct topic_state *state);

/* What counts towards a window of that size: the standing seals and their files. */
uint64_t loans_window_bytes(const struct topic_state *state, uint64_t size_bytes);
/* Whether the oldest seal stays for now, because its file is lent. */
enum alder_status loans_hold(const struct history *h, const struct seal_record *oldest, uint64_t size_bytes,
                             bool *holds, struct alder_error *err);

#endif
