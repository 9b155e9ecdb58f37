/* Vouches: the records that let kept writes and tombstones count after their signer has lost the right to make them. */
#ifndef ALDER_EVENT_VOUCH_H
#define ALDER_EVENT_VOUCH_H

#include "event/topic_record.h"

/* With this many the record is still small enough to be pushed. */
enum { VOUCH_DIGESTS_MAX = 480 };

/* Appends the further fields of the record. `digests` are those of seals and deletions, one after another. */
void vouch_write_fields(struct buffer *out, struct slice digests);
/* Borrows from the record. Empty if that lacks the form of a vouch. */
struct slice vouch_read(const struct topic_record *record);

#endif
