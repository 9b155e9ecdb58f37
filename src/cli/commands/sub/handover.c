#include "cli/commands/sub/handover.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "platform/socket.h"

/* `head` reads all that its pipe holds and drops what it does not want. So the first events go in one at a time, unless
 * the consumer leaves one there for this long. */
enum { SINGLES = 100, SINGLE_PATIENCE_MS = 1000 };
/* Nothing signals that a pipe has been read, so it is measured again after a share of the time waited so far. */
enum { PAUSE_SHARE = 4, PAUSE_MIN_US = 20, PAUSE_MAX_MS = 100, BRIEF_MS = 200 };

struct handover handover_start(struct alder_reader *reader, bool by_children)
{
    struct stat out = {0};
    fstat(STDOUT_FILENO, &out);
    bool queues = S_ISFIFO(out.st_mode) || S_ISSOCK(out.st_mode);
    return (struct handover){.reader = reader,
                             .kind = out.st_mode & S_IFMT,
                             .by_children = by_children,
                             .singles_left = queues ? SINGLES : 0};
}

/* At least the bytes that wait in stdout; a socket counts its overhead too. False if that can no longer be told. */
static bool count_unread(const struct handover *handover, int *unread)
{
    *unread = 0;
    if (handover->kind == S_IFIFO)
        return ioctl(STDOUT_FILENO, FIONREAD, unread) == 0;
    if (handover->kind != S_IFSOCK)
        return true;
    /* A peer that closes throws away what it has not read. That leaves an error, unless a write has collected it. */
    struct pollfd out = {.fd = STDOUT_FILENO};
    return socket_count_untaken(STDOUT_FILENO, unread) && poll(&out, 1, 0) >= 0 && !(out.revents & POLLERR) &&
           !output_failed();
}

/* False if the count has failed. */
static bool measure(struct handover *handover)
{
    int count;
    if (!count_unread(handover, &count))
        return false;
    uint64_t unread = (uint64_t)count;
    /* What commands write shows only as a rise of the count. Both offsets fall short by what was read meanwhile. */
    if (!handover->by_children)
        handover->written = output_written();
    else if (handover->taken + unread > handover->written)
        handover->written = handover->taken + unread;
    if (handover->taken + unread < handover->written)
        handover->taken = handover->written - unread;
    return true;
}

static uint64_t pause_ms_after(uint64_t waited_ms)
{
    return min_u64(waited_ms / PAUSE_SHARE, PAUSE_MAX_MS);
}

/* False if the consumer has not taken all that was written within that time, or has gone. */
static bool wait_until_taken(struct handover *handover, uint64_t patience_ms)
{
    uint64_t start_ms = stop_now_ms();
    for (bool gone = false;;) {
        if (!measure(handover))
            return false;
        if (handover->taken == handover->written)
            return true;
        uint64_t waited_ms = stop_now_ms() - start_ms;
        if (gone || waited_ms >= patience_ms || (stop_requested() && waited_ms >= BRIEF_MS))
            return false;
        uint64_t pause_us = PAUSE_MIN_US + 1000 * pause_ms_after(waited_ms);
        struct timespec pause = {.tv_nsec = (long)pause_us * 1000};
        gone = ppoll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, &pause, NULL) > 0;
    }
}

enum alder_status handover_begin(struct handover *handover, struct alder_error *err)
{
    if (!handover->reader)
        return ALDER_OK;
    TRY(alder_reader_hold(handover->reader, err));
    uint64_t *end = ARRAY_PUSH(&handover->ends);
    if (!end)
        return error_no_memory(err);
    *end = UINT64_MAX;
    return ALDER_OK;
}

void handover_end(struct handover *handover)
{
    if (!handover->reader || (handover->by_children && !measure(handover)))
        return;
    handover->ends.items[handover->ends.count - 1] = handover->by_children ? handover->written : output_offset();
    handover->written_at_ms = 0;
    if (handover->singles_left == 0)
        return;
    output_flush(NULL);
    bool taken = wait_until_taken(handover, SINGLE_PATIENCE_MS);
    handover->singles_left = taken ? handover->singles_left - 1 : 0;
    handover->held_up = !taken && stop_requested();
}

static enum alder_status move_group(struct handover *handover, struct alder_error *err)
{
    size_t count = 0;
    while (count < handover->ends.count && handover->ends.items[count] <= handover->taken)
        count++;
    if (count == 0 && !handover->ack_due)
        return ALDER_OK;
    /* Or a power cut could keep the position and lose the lines. */
    if (count > 0 && handover->kind == S_IFREG && fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL) {
        handover->reader = NULL; /* A second try would succeed, with the lines still lost. */
        return error_system(err, errno, "cannot write the output");
    }
    if (count > 0)
        ARRAY_REMOVE(&handover->ends, 0, count);
    alder_reader_release(handover->reader, count);
    handover->ack_due = false;
    return alder_reader_ack(handover->reader, err);
}

enum alder_status handover_settle(struct handover *handover, enum handover_wait wait, struct alder_error *err)
{
    static const uint64_t patience_ms[] = {[HANDOVER_BRIEFLY] = BRIEF_MS, [HANDOVER_UNTIL_TAKEN] = UINT64_MAX};
    enum alder_status flushed = output_flush(err);
    if (!handover->reader)
        return flushed;
    if (handover->written_at_ms == 0)
        handover->written_at_ms = stop_now_ms();
    handover->held_up |= wait == HANDOVER_UNTIL_TAKEN && !stop_requested();
    if (handover->ends.count > 0)
        wait_until_taken(handover, patience_ms[wait]);
    TRY(move_group(handover, err));
    TRY(flushed);
    return handover->held_up && handover->ends.count > 0 ? stop_check(err) : ALDER_OK;
}

int handover_due_ms(const struct handover *handover)
{
    if (handover->ends.count == 0)
        return ALDER_FOREVER;
    return 1 + (int)pause_ms_after(stop_now_ms() - handover->written_at_ms);
}
