#include "node/files/marks.h"

#include <errno.h>
#include <fcntl.h>

#include "node/files/segment.h"
#include "node/files/shelf.h"
#include "platform/file.h"

/* The count, if it is in none of the segments. */
static size_t find(const struct marks *marks, struct file_block block)
{
    size_t i = 0;
    while (i < marks->count && !file_block_equal(marks->segments[i].home, segment_home(block)))
        i++;
    return i;
}

bool marks_add(struct marks *marks, struct file_block block)
{
    size_t i = find(marks, block);
    if (i == MARKS_SEGMENTS_MAX)
        return false;
    if (i == marks->count)
        marks->segments[marks->count++] = (struct segment_marks){.home = segment_home(block)};
    if (block.level == 0)
        leaf_set_add(&marks->segments[i].leaves, block.index);
    return true;
}

bool marks_have(const struct marks *marks, struct file_block leaf)
{
    size_t i = find(marks, leaf);
    return i < marks->count && leaf_set_has(&marks->segments[i].leaves, leaf.index);
}

void marks_remove(struct marks *marks, struct file_block block)
{
    size_t i = find(marks, block);
    if (i < marks->count && block.level == 0)
        marks->segments[i].leaves.words[block.index % FILE_FANOUT / 64] &= ~(1ULL << block.index % 64);
    else if (i < marks->count)
        marks->segments[i] = marks->segments[--marks->count];
}

void marks_subtract(struct marks *marks, const struct marks *copy)
{
    for (const struct segment_marks *settled = copy->segments; settled < copy->segments + copy->count; settled++) {
        size_t i = find(marks, settled->home);
        uint64_t left = 0;
        for (size_t word = 0; i < marks->count && word < FILE_FANOUT / 64; word++)
            left |= marks->segments[i].leaves.words[word] &= ~settled->leaves.words[word];
        if (left == 0)
            marks_remove(marks, settled->home);
    }
}

/* Writes only runs of ones, so that it undoes no other process's marks. These three return 0 or an errno value. */
static int write_marks(int fd, const struct segment_marks *segment)
{
    uint8_t bytes[SEGMENT_MARKS];
    for (uint32_t i = 0; i < FILE_FANOUT; i++)
        bytes[i] = leaf_set_has(&segment->leaves, i);
    bytes[SEGMENT_INNER_MARK] = 1; /* No leaf is put before it, and it is in the same file. */
    int code = 0;
    for (size_t start = 0, end; code == 0 && start < SEGMENT_MARKS; start = end + 1) {
        for (end = start; end < SEGMENT_MARKS && bytes[end];)
            end++;
        code = segment_write(fd, (off_t)start, (struct slice){bytes + start, end - start});
    }
    return code;
}

static int settle_segment(const struct folder *folder, int directory, const struct segment_marks *segment)
{
    SCOPED_FD int fd = segment_open(folder, directory, segment->home, O_WRONLY);
    if (fd < 0 || fdatasync(fd) != 0)
        return errno;
    int code = write_marks(fd, segment);
    return code == 0 && fdatasync(fd) != 0 ? errno : code;
}

static int settle_all(const struct marks *marks, const struct folder *folder, const struct file_id *id)
{
    SCOPED_FD int directory = shelf_open(folder, file_id_format(id).text);
    if (directory < 0)
        return errno;
    int code = shelf_sync(folder, directory);
    for (size_t i = 0; code == 0 && i < marks->count; i++)
        code = settle_segment(folder, directory, &marks->segments[i]);
    return code;
}

enum alder_status marks_settle(const struct marks *marks, const struct folder *folder, const struct file_id *id,
                               struct alder_error *err)
{
    int code = marks->count == 0 ? 0 : settle_all(marks, folder, id);
    if (code == ENOENT)
        return error_set(err, ALDER_NOT_FOUND, "the file has been removed");
    return code == 0 ? ALDER_OK : shelf_error(folder, code, "sync", err);
}
