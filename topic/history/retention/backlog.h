/* A backlog that a returning node brings can lie at the old end of the window, and be dropped as soon as it is here.
 * Its sender would have a receipt for events that no subscriber and no other member ever got.
 *
 * So retention by size waits a little for seals that are old, or came behind newer ones. What has to go even so, before
 * it has reached the disk, counts as a gap: no receipt covers it, and its publisher carries it. A burst of the present
 * flow is not worth carrying, and is only kept until it is on the disk. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_BACKLOG_H
#define ALDER_TOPIC_HISTORY_RETENTION_BACKLOG_H

#include "topic/history/graph/writer.h"

/* A peer's seal has just been stored. */
void backlog_note(struct history *h, const struct seal_record *record, bool pushed, uint64_t now_ms);
/* Whether the oldest seal stays for now, in a window of that size. If so, it sets when retention is next due. */
bool backlog_holds(struct history *h, const struct seal_record *oldest, uint64_t window_bytes, uint64_t now_ms);
/* Retention by size has just dropped that seal. */
void backlog_note_dropped(struct history *h, const struct seal_record *record);

#endif
