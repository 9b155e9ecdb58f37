#include "store/space.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/bytes.h"
#include "platform/file.h"

enum {
    /* A larger store has more merges of its index under way, and one deletion can move them all. */
    RESERVE_MIN = 1 << 20,
    RESERVE_MAX = 4 << 20,
    RESERVE_SHARE = 64,
    STAT_BLOCK_SIZE = 512,
    /* From sqlite.org/fileformat2.html: the file's header, and a trunk page of the free list. */
    NUMBER_SIZE = 4,
    HEADER_PAGE_COUNT_AT = 28,
    HEADER_FIRST_TRUNK_AT = 32,
    HEADER_FREE_COUNT_AT = 36,
    TRUNK_COUNT_AT = 4,
    TRUNK_LEAVES_AT = 8,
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

enum alder_status space_open(struct space **out, const char *path, const char *log_path, uint64_t page_size,
                             uint64_t free_pages, struct alder_error *err)
{
    struct space space = {.page_size = page_size};
    /* SQLite does not give its descriptors out. It keeps each open while the process has a lock on the file. */
    space.file = file_find_descriptor(path);
    if (space.file < 0 && errno == EBADF)
        return error_set(err, ALDER_IO, "%s was replaced while it was being opened", path);
    if (space.file < 0)
        return error_system(err, errno, "cannot open %s", path);
    space_measure(&space);
    space.has_holes = file_has_holes(space.file, (off_t)space.size);
    uint64_t allocated = allocated_to(space.file);
    space.returned_pages = allocated < space.size ? (space.size - allocated) / page_size : 0;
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
    if (space != NULL)
        close(space->log);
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
    uint64_t end = (uint64_t)page * space->page_size;
    int code = 0;
    if (end - space->page_size != space->run_end) {
        code = space_place_pages(space);
        space->run_start = end - space->page_size;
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
    return (space->free_pages - space->returned_pages) * space->page_size;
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

/* 0 if it cannot be read. */
static uint64_t header_number(const struct space *space, off_t at)
{
    uint8_t number[NUMBER_SIZE];
    return pread(space->file, number, sizeof number, at) == sizeof number ? bytes_get_uint(number, sizeof number) : 0;
}

uint64_t space_checkpointed_size(const struct space *space)
{
    return header_number(space, HEADER_PAGE_COUNT_AT) * space->page_size;
}

static bool is_marked(const uint8_t *marks, uint64_t page)
{
    return marks[page / CHAR_BIT] >> page % CHAR_BIT & 1;
}

/* Marks the free list's leaves, which hold nothing. False if the list does not add up, since it may then name pages
 * that are in use. */
static bool mark_leaves(uint8_t *marks, uint8_t *page, const struct space *space, uint64_t pages)
{
    size_t size = (size_t)space->page_size;
    uint64_t left = header_number(space, HEADER_FREE_COUNT_AT);
    for (uint64_t trunk = header_number(space, HEADER_FIRST_TRUNK_AT); trunk != 0;) {
        if (pread(space->file, page, size, (off_t)((trunk - 1) * space->page_size)) != (ssize_t)size)
            return false;
        uint64_t count = bytes_get_uint(page + TRUNK_COUNT_AT, NUMBER_SIZE);
        if (count > (size - TRUNK_LEAVES_AT) / NUMBER_SIZE || count >= left)
            return false;
        left -= count + 1;
        for (size_t i = 0; i < count; i++) {
            uint64_t leaf = bytes_get_uint(page + TRUNK_LEAVES_AT + i * NUMBER_SIZE, NUMBER_SIZE);
            if (leaf < 2 || leaf > pages || is_marked(marks, leaf))
                return false;
            marks[leaf / CHAR_BIT] |= (uint8_t)(1 << leaf % CHAR_BIT);
        }
        trunk = bytes_get_uint(page, NUMBER_SIZE);
    }
    return left == 0;
}

static void punch_marked(struct space *space, const uint8_t *marks, uint64_t pages)
{
    for (uint64_t page = 1, run = 0; page <= pages + 1; page++) {
        bool marked = page <= pages && is_marked(marks, page);
        if (!marked && run > 0) {
            off_t start = (off_t)((page - 1 - run) * space->page_size), len = (off_t)(run * space->page_size);
            if (file_punch_hole(space->file, start, len) != 0)
                return;
            space->has_holes = true;
        }
        run = marked ? run + 1 : 0;
    }
}

void space_give_back(struct space *space)
{
    if (space_unreturned(space) == 0)
        return;
    uint64_t pages = space->size / space->page_size;
    SCOPED_MEMORY uint8_t *marks = calloc((size_t)(pages / CHAR_BIT + 1), 1), *page = malloc((size_t)space->page_size);
    if (marks != NULL && page != NULL && mark_leaves(marks, page, space, pages))
        punch_marked(space, marks, pages);
    space->returned_pages = space->free_pages;
    take_reserve(space);
}
