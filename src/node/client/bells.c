#include "node/client/bells.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { LISTENERS_MAX = 50 };

static enum alder_status add_bell(struct bells *bells, struct bell **out, struct alder_error *err)
{
    struct bell *bell = malloc(sizeof *bell);
    if (!bell)
        return error_no_memory(err);
    *bell = (struct bell){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .next = bells->first};
    if (bell->fd < 0) {
        int code = errno;
        free(bell);
        return error_system(err, code, "cannot open a channel to the node");
    }
    bells->first = *out = bell;
    if (bells->rung)
        eventfd_write(bell->fd, 1);
    return ALDER_OK;
}

enum alder_status bells_listen(struct bells *bells, struct bell **out, struct alder_error *err)
{
    struct bell *bell = bells->first;
    while (bell && bell->listeners == LISTENERS_MAX)
        bell = bell->next;
    if (!bell)
        TRY(add_bell(bells, &bell, err));
    bell->listeners++;
    *out = bell;
    return ALDER_OK;
}

void bell_leave(struct bell *bell)
{
    bell->listeners--;
}

void bells_ring(struct bells *bells)
{
    bells->rung = true;
    for (const struct bell *bell = bells->first; bell; bell = bell->next)
        eventfd_write(bell->fd, 1);
}

void bells_free(struct bells *bells)
{
    for (struct bell *bell; (bell = bells->first);) {
        bells->first = bell->next;
        close(bell->fd);
        free(bell);
    }
}
