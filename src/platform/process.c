#include "platform/process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "platform/file.h"

/* snprintf is not safe in a signal handler. */
static char *put_number(char *out, pid_t number)
{
    if (number > 9)
        out = put_number(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

bool process_signal_children(pid_t pid, int number)
{
    char path[64], list[1024];
    stpcpy(put_number(stpcpy(put_number(stpcpy(path, "/proc/"), pid), "/task/"), pid), "/children");
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    pid_t child = 0;
    for (ssize_t len; (len = read(fd, list, sizeof list)) > 0;) {
        for (ssize_t i = 0; i < len; i++) {
            if (list[i] == ' ' && child > 0)
                process_signal_tree(child, number);
            child = list[i] == ' ' ? 0 : child * 10 + (list[i] - '0');
        }
    }
    return fd >= 0;
}

void process_signal_tree(pid_t pid, int number)
{
    kill(pid, SIGSTOP); /* Or a shell would start its next command as soon as one has ended. */
    process_signal_children(pid, number);
    kill(pid, number);
    kill(pid, SIGCONT);
}

uint64_t process_files_max(void)
{
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

void process_raise_files_max(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
