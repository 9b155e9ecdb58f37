/* Which ephemeral messages have left. The store has no trace of them, so without this a new host would send again what
 * a publisher repeats for want of an answer. It is a ring of CIDs in a file, written before the messages leave and
 * never synced: it only has to outlast the host's process, since a publisher does not outlast the machine. */
#ifndef ALDER_NODE_HOST_SENT_H
#define ALDER_NODE_HOST_SENT_H

#include "event/cid.h"
#include "node/folder/folder.h"

/* Zeroed is ready for use. The file is opened when it is first needed. */
struct sent {
    bool is_open;
    int fd;
};

/* A disk that fails does not stop a message, which never needed it. */
void sent_note(struct sent *sent, const struct folder *folder, uint64_t session, uint64_t sequence,
               const struct cid *cid);
bool sent_find(struct sent *sent, const struct folder *folder, uint64_t session, uint64_t sequence, struct cid *out);
void sent_close(struct sent *sent);

#endif
