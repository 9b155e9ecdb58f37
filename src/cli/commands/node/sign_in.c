#include "cli/commands/node/sign_in.h"

#ifdef ALDER_GATEWAY

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "gateway/gateway.h"

struct posting {
    char path[PATH_MAX];
    const char *link;
    int fd;
};

static struct posting posting_of(const struct cli *cli, const char *link)
{
    struct posting posting = {.link = link, .fd = -1};
    (void)snprintf(posting.path, sizeof posting.path, "%s/control.web", cli->folder);
    return posting;
}

/* The node holds a lock on the file, so that what a killed one leaves behind is known to be stale. */
static enum alder_status post(void *context, struct alder_error *err)
{
    struct posting *posting = context;
    size_t len = strlen(posting->link);
    unlink(posting->path);
    posting->fd = open(posting->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (posting->fd >= 0 && flock(posting->fd, LOCK_EX) == 0 && write(posting->fd, posting->link, len) == (ssize_t)len)
        return ALDER_OK;
    return error_system(err, errno, "'alder web' will have no link: cannot write %s", posting->path);
}

enum alder_status sign_in_post(int *fd, struct cli *cli, const char *link, struct alder_error *err)
{
    struct posting posting = posting_of(cli, link);
    enum alder_status status = alder_as_owner(cli->node, post, &posting, err);
    *fd = posting.fd;
    return status;
}

void sign_in_withdraw(int fd)
{
    if (fd < 0)
        return;
    (void)!ftruncate(fd, 0);
    close(fd);
}

static enum alder_status print_link(void *context, struct alder_error *err)
{
    const struct cli *cli = context;
    struct posting posting = posting_of(cli, NULL);
    SCOPED_FD int fd = open(posting.path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return error_system(err, errno, "cannot read %s", posting.path);
    char link[GATEWAY_LINK_SIZE] = "";
    bool live = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && read(fd, link, sizeof link - 1) > 0;
    if (!live)
        return error_set(err, ALDER_NOT_FOUND, "no node serves the web page of %s; start one with --http HOST:PORT",
                         cli->folder);
    output_result(cli->json, "web", link);
    sodium_memzero(link, sizeof link);
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    return alder_as_owner(cli->node, print_link, cli, err);
}

const struct command command_web = {
    .name = "web",
    .summary = "print the link that signs you in to the running node's web page",
    .details = "Whoever opens the link acts as the node's owner until that node stops, so treat it as a password. The "
               "node needs --http.",
    .example = "alder web || echo 'first start alder node --http 127.0.0.1:8080'",
    .run = run,
};

#endif
