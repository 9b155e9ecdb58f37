#include "node/host/sent.h"

#include <fcntl.h>
#include <unistd.h>

/* Twice what a publisher can have unanswered. */
enum { SLOT_COUNT = 1 << 15 };

struct slot {
    uint64_t session, sequence;
    struct cid cid;
};

static bool open_ring(struct sent *sent, const struct folder *folder, int flags)
{
    if (!sent->is_open)
        sent->fd = folder_open_file(folder, "control.sent", O_RDWR | O_NOFOLLOW | flags);
    return sent->is_open = sent->fd >= 0;
}

/* Sessions are random, so publishers use different stretches of the ring. */
static off_t offset_of(uint64_t session, uint64_t sequence)
{
    return (off_t)((session + sequence) % SLOT_COUNT * sizeof(struct slot));
}

void sent_note(struct sent *sent, const struct folder *folder, uint64_t session, uint64_t sequence,
               const struct cid *cid)
{
    struct slot slot = {session, sequence, *cid};
    if (open_ring(sent, folder, O_CREAT))
        (void)!pwrite(sent->fd, &slot, sizeof slot, offset_of(session, sequence));
}

bool sent_find(struct sent *sent, const struct folder *folder, uint64_t session, uint64_t sequence, struct cid *out)
{
    struct slot slot;
    if (!open_ring(sent, folder, 0) ||
        pread(sent->fd, &slot, sizeof slot, offset_of(session, sequence)) != sizeof slot || slot.session != session ||
        slot.sequence != sequence)
        return false;
    *out = slot.cid;
    return true;
}

void sent_close(struct sent *sent)
{
    if (sent->is_open)
        close(sent->fd);
    sent->is_open = false;
}
