#include "store/space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/bytes.h"
#include "platform/file.h"
#include "store/page.h"

enum {
    /* A larger store has more merges of its index under way, and one deletion can move them all. */
    RESERVE_MIN = 1 << 20,
    RESERVE_MAX = 4 << 20,
    RESERVE_SHARE = 64,
    STAT_BLOCK_SIZE = 512,
    HEADER_PAGE_COUNT_AT = 28,
};

static uint64_t size_of(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0;
}

static uint64_t allocated_to(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? (uint64_t)info.st_blocks * STAT_BLOCK_SIZE : 0;
}

enum alder_status space_open(struct space **out, const char *path, const char *log_path, uint64_t free_pages,
                             struct alder_error *err)
{
    struct space space = {0};
    /* SQLite does not give its descriptors out. It keeps each open while the process has a lock on the file. */
    space.file = file_find_descriptor(path);
    if (space.file < 0 && errno == EBADF)
        return error_set(err, ALDER_IO, "%s was replaced while it was being opened", path);
    if (space.file < 0)
        return error_system(err, errno, "cannot open %s", path);
    space_measure(&space);
    space.has_holes = file_has_holes(space.file, (off_t)space.size);
    uint64_t allocated = allocated_to(space.file);
    space.returned_pages = allocated < space.size ? (space.size - allocated) / DATABASE_PAGE_SIZE : 0;
    space_note_free_pages(&space, free_pages);
    space.log = open(log_path, O_WRONLY | O_CLOEXEC);
    if (space.log < 0)
        return error_system(err, errno, "cannot open %s", log_path);
    *out = malloc(sizeof **out);
    if (*out == NULL) {
        close(space.log);
        return error_no_memory(err);
    }
    **out = space;
    space_renew_reserve(*out);
    return ALDER_OK;
}

void space_close(struct space *space)
{
    if (space == NULL)
        return;
    close(space->log);
    free(space->wiped.marks);
    free(space);
}

void space_measure(struct space *space)
{
    space->size = size_of(space->file);
    space->run_start = space->run_end = 0;
}

/* Returns 0 or an errno value. A file system that cannot reserve blocks goes without. */
static int take_reserve(struct space *space)
{
    if (space->has_reserve || space->spends_reserve)
        return 0;
    off_t size = (off_t)min_u64(max_u64(space->size / RESERVE_SHARE, RESERVE_MIN), RESERVE_MAX);
    space->has_reserve = file_reserve(space->log, size) == 0 || errno == EOPNOTSUPP;
    return space->has_reserve ? 0 : errno;
}

void space_renew_reserve(struct space *space)
{
    space->has_reserve = false;
    take_reserve(space);
}

int space_place_pages(struct space *space)
{
    uint64_t start = space->has_holes && space->run_start < space->size ? space->run_start : space->size;
    uint64_t end = space->run_end;
    space->run_start = space->run_end = 0;
    if (end <= start)
        return 0;
    int code = take_reserve(space);
    if (code == 0)
        code = posix_fallocate(space->file, (off_t)start, (off_t)(end - start));
    if (code == 0 && end > space->size)
        space->size = end;
    return code;
}

int space_note_page(struct space *space, uint32_t page)
{
    uint64_t end = (uint64_t)page * DATABASE_PAGE_SIZE;
    int code = 0;
    wiped_pages_forget(&space->wiped, page);
    if (end - DATABASE_PAGE_SIZE != space->run_end) {
        code = space_place_pages(space);
        space->run_start = end - DATABASE_PAGE_SIZE;
    }
    space->run_end = end;
    return code;
}

void space_note_free_pages(struct space *space, uint64_t free_pages)
{
    space->free_pages = free_pages;
    if (space->returned_pages > free_pages)
        space->returned_pages = free_pages;
}

uint64_t space_unreturned(const struct space *space)
{
    return (space->free_pages - space->returned_pages) * DATABASE_PAGE_SIZE;
}

uint64_t space_room(const struct space *space)
{
    struct statvfs disk;
    if (fstatvfs(space->file, &disk) != 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)disk.f_bavail * disk.f_frsize + allocated_to(space->log) + space_unreturned(space);
}

uint64_t space_log_size(const struct space *space)
{
    return size_of(space->log);
}

uint64_t space_checkpointed_size(const struct space *space)
{
    uint8_t count[PAGE_NUMBER_SIZE];
    bool is_read = pread(space->file, count, sizeof count, HEADER_PAGE_COUNT_AT) == sizeof count;
    return is_read ? bytes_get_uint(count, sizeof count) * DATABASE_PAGE_SIZE : 0;
}

int space_give_back(struct space *space)
{
    int code = wipe_free_pages(space->file, space->size / DATABASE_PAGE_SIZE, &space->wiped);
    space->has_holes |= space->wiped.has_made_holes;
    space->returned_pages = space->free_pages;
    take_reserve(space);
    return code;
}
