/* What POSIX and libuv do not offer for files. Calls that return an int give -1 with errno set when they fail. */
#ifndef ALDER_PLATFORM_FILE_H
#define ALDER_PLATFORM_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/scope.h"

/* For a variable that holds a descriptor, or -1. */
#define SCOPED_FD SCOPED(scope_close_fd)

static inline void scope_close_fd(const int *variable)
{
    if (*variable >= 0)
        close(*variable);
}

/* Locks that belong to the open file, not to the process: two in one process exclude each other, and closing another
 * descriptor of the file releases nothing. A length of 0 reaches to the end of all offsets. */
enum file_lock { FILE_UNLOCKED, FILE_SHARED, FILE_EXCLUSIVE };
/* Does not wait: errno is EAGAIN if another lock is in the way. */
int file_lock(int fd, enum file_lock kind, off_t start, off_t len);
/* Whether file_lock would meet another lock. Takes none. */
bool file_lock_is_barred(int fd, enum file_lock kind, off_t start, off_t len);

/* Gives the file blocks for its first `len` bytes and leaves its size alone. EOPNOTSUPP on some file systems. */
int file_reserve(int fd, off_t len);
/* Gives a range's blocks back to the file system. The range then reads as zeros. */
int file_punch_hole(int fd, off_t start, off_t len);
bool file_has_holes(int fd, off_t size);
/* Has the disk start on what was written, without waiting for it. Only a later sync reports a failure. */
void file_start_writeback(int fd);

/* write(), where a pipe without a reader gives EPIPE and no signal. */
ssize_t file_write_quietly(int fd, const void *data, size_t len);

/* A descriptor of this process that has the file open for reading and writing. EBADF if there is none. */
int file_find_descriptor(const char *path);
/* A short path to a name in an open directory, which passes none of the directories above. False if it does not fit. */
bool file_path_in(char *out, size_t size, int directory, const char *name);
/* An empty file that lives in memory, and is closed on exec. */
int file_open_in_memory(const char *label);

/* Returns 0 or an errno value. */
int file_write_all(int fd, struct slice content);

#endif
