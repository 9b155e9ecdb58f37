#include "cli/commands/node/service.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/io/output.h"

/* A script's children inherit the variable whatever their stdout is, so it has to name this very stream. */
bool service_logs_output(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat out;
    if (!journal || fstat(STDOUT_FILENO, &out) != 0)
        return false;
    char own[48];
    (void)snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)out.st_dev, (uintmax_t)out.st_ino);
    return strcmp(journal, own) == 0;
}

/* The protocol of sd_notify(3) is one datagram, which is not worth a dependency on libsystemd. */
void service_report_ready(void)
{
    static const char ready[] = "READY=1";
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || !*name || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address, len) < 0)
        output_note("cannot report readiness to %s: %s", name, strerror(errno));
    if (fd >= 0)
        close(fd);
}
