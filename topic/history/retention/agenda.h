/* The agenda: which topics have something to erase, and from when. It spans all topics of a store, so that what is due
 * is found without opening any. An entry may be early or needless, but is never late. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_AGENDA_H
#define ALDER_TOPIC_HISTORY_RETENTION_AGENDA_H

#include "event/cid.h"
#include "topic/history/store/overlay.h"

struct agenda_entry {
    uint64_t due_ms;
    struct cid topic;
};

/* Moves *entry on, in the order of time, or gives ALDER_END. A zeroed one is the least. */
enum alder_status agenda_seek(struct agenda_entry *entry, struct store *store, enum store_seek seek,
                              struct alder_error *err);
/* Both leave a failure to the next commit. Adding an entry that is there writes nothing. */
void agenda_add(struct overlay *overlay, struct agenda_entry entry);
void agenda_remove(struct overlay *overlay, struct agenda_entry entry);

/* For a store whose agenda is missing, since it is of format 1 or was rebuilt: a row that stands for an entry of each
 * topic, due at once. */
struct store_write agenda_of_all_topics(void);
/* agenda_seek gives that row as an entry whose topic is none. This gives some of its topics entries of their own. */
enum alder_status agenda_unfold(struct overlay *overlay, struct alder_error *err);

#endif
