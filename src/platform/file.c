#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/retry.h"

static const short LOCK_TYPES[] = {[FILE_UNLOCKED] = F_UNLCK, [FILE_SHARED] = F_RDLCK, [FILE_EXCLUSIVE] = F_WRLCK};

int file_lock(int fd, enum file_lock kind, off_t start, off_t len)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = LOCK_TYPES[kind], .l_start = start, .l_len = len});
}

bool file_lock_is_barred(int fd, enum file_lock kind, off_t start, off_t len)
{
    struct flock lock = {.l_type = LOCK_TYPES[kind], .l_start = start, .l_len = len};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int file_reserve(int fd, off_t len)
{
    return fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, len);
}

int file_punch_hole(int fd, off_t start, off_t len)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, len);
}

bool file_has_holes(int fd, off_t size)
{
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    return hole >= 0 && hole < size;
}

void file_start_writeback(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

int file_find_descriptor(const char *path)
{
    struct stat wanted, found;
    DIR *all = stat(path, &wanted) == 0 ? opendir("/proc/self/fd") : NULL;
    if (!all)
        return -1;
    int result = -1;
    for (const struct dirent *entry; result < 0 && (entry = readdir(all));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fstatat(dirfd(all), entry->d_name, &found, 0) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
            result = fd;
    }
    closedir(all);
    errno = EBADF;
    return result;
}

bool file_path_in(char *out, size_t size, int directory, const char *name)
{
    return (size_t)snprintf(out, size, "/proc/self/fd/%d/%s", directory, name) < size;
}

int file_open_in_memory(const char *label)
{
    return memfd_create(label, MFD_CLOEXEC);
}

int file_write_all(int fd, struct slice content)
{
    for (size_t done = 0; done < content.len;) {
        ssize_t len = RETRIED(write(fd, content.data + done, content.len - done));
        if (len < 0)
            return errno;
        done += (size_t)len;
    }
    return 0;
}

ssize_t file_write_quietly(int fd, const void *data, size_t len)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    ssize_t written = write(fd, data, len);
    int code = errno;
    if (written < 0 && code == EPIPE && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return written;
}
