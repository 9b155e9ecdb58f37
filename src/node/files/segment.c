#include "node/files/segment.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "platform/retry.h"

enum { LEAVES_OFFSET = 44 << 10 };
static_assert(SEGMENT_MARKS + FILE_INNER_SIZE_MAX <= LEAVES_OFFSET, "the inner block ends before the leaves");

off_t segment_offset(struct file_block block, bool encrypted)
{
    off_t stride = encrypted ? FILE_BLOCK_SIZE_MAX : FILE_LEAF_SIZE;
    return block.level > 0 ? SEGMENT_MARKS : LEAVES_OFFSET + (off_t)(block.index % FILE_FANOUT) * stride;
}

off_t segment_mark_offset(struct file_block block)
{
    return block.level > 0 ? SEGMENT_INNER_MARK : (off_t)(block.index % FILE_FANOUT);
}

int segment_open(const struct folder *folder, int directory, struct file_block home, int flags)
{
    char name[24];
    snprintf(name, sizeof name, "%" PRIu32 ".%" PRIu32, home.level, home.index);
    bool entered = owner_enter(&folder->owner);
    int fd = openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    owner_leave(entered);
    return fd;
}

int segment_read(int fd, off_t offset, uint8_t *out, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = RETRIED(pread(fd, out + done, len - done, offset + (off_t)done));
        if (got < 0)
            return errno;
        if (got == 0) {
            memset(out + done, 0, len - done);
            break;
        }
        done += (size_t)got;
    }
    return 0;
}

int segment_write(int fd, off_t offset, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t len = RETRIED(pwrite(fd, bytes.data + done, bytes.len - done, offset + (off_t)done));
        if (len < 0)
            return errno;
        done += (size_t)len;
    }
    return 0;
}
