#include "platform/uninherited.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

/* By descriptor number. A number that has been closed and reused no longer names that file, so none is ever removed. */
struct marked_file {
    dev_t device;
    ino_t inode;
};
static ARRAY_OF(struct marked_file) marked;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void close_in_child(void)
{
    for (size_t fd = 0; fd < marked.count; fd++) {
        const struct marked_file *file = &marked.items[fd];
        struct stat now;
        if (file->inode != 0 && fstat((int)fd, &now) == 0 && now.st_dev == file->device && now.st_ino == file->inode)
            close((int)fd);
    }
    marked.count = 0;
    unlock();
}

static void install(void)
{
    pthread_atfork(lock, unlock, close_in_child);
}

void uninherited_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    lock();
}

static bool mark(int fd)
{
    struct stat file;
    while (marked.count <= (size_t)fd)
        if (!ARRAY_PUSH(&marked))
            return false;
    if (fstat(fd, &file) == 0)
        marked.items[fd] = (struct marked_file){file.st_dev, file.st_ino};
    return true;
}

int uninherited_copy_for_child(int fd)
{
    lock();
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && (size_t)copy < marked.count) /* The same file may have had this number before. */
        marked.items[copy] = (struct marked_file){0};
    unlock();
    return copy;
}

int uninherited_end(int fd)
{
    int code = errno;
    if (fd >= 0 && !mark(fd)) {
        close(fd);
        fd = -1;
        code = ENOMEM;
    }
    unlock();
    errno = code;
    return fd;
}
