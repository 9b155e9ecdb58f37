#include "node/read/reader.h"

#include <stdlib.h>

#include "node/client/calls.h"
#include "node/folder/groups.h"
#include "node/options.h"
#include "node/read/log.h"

static enum alder_status open_reader(struct alder_reader **out, struct alder_node *node, const char *topic,
                                     const struct alder_read_options *given, bool live, struct alder_error *err)
{
    struct alder_read_options options;
    TRY(OPTIONS_READ(&options, given, err));
    if (!topic)
        return error_set(err, ALDER_INVALID, "no topic was given");
    if (live && (options.after || options.backward || options.tail || options.since_us || options.withdrawn))
        return error_set(err, ALDER_INVALID, "after, backward, tail, since_us and withdrawn are for a log only");
    if (!live && (options.from || options.group))
        return error_set(err, ALDER_INVALID, "from and group are for a subscription only");
    if (options.shared)
        TRY(worker_check_options(&options, err));
    struct alder_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return error_no_memory(err);
    enum alder_status status = merge_init(&reader->merge, node, topic, &options, err);
    if (status == ALDER_OK)
        status = live ? subscription_open(&reader->subscription, &reader->merge, &options, err)
                      : log_start(&reader->merge, &options, err);
    if (status == ALDER_OK && options.shared)
        status = worker_open(&reader->worker, &reader->subscription, &options, err);
    if (status != ALDER_OK) {
        alder_reader_close(reader);
        return status;
    }
    lease_end_read(&reader->merge.lease);
    reader->events_left = options.tail ? options.tail : UINT64_MAX;
    *out = reader;
    return ALDER_OK;
}

enum alder_status alder_log(struct alder_reader **out, struct alder_node *node, const char *topic,
                            const struct alder_read_options *options, struct alder_error *err)
{
    return damage_report_if_met(node, open_reader(out, node, topic, options, false, err), NULL, err);
}

enum alder_status alder_subscribe(struct alder_reader **out, struct alder_node *node, const char *topic,
                                  const struct alder_read_options *options, struct alder_error *err)
{
    enum alder_status status = open_reader(out, node, topic, options, true, err);
    if (status != ALDER_CORRUPT)
        return status;
    TRY(call_simply(node, (struct control_message){.type = CONTROL_REPAIR}, err));
    return open_reader(out, node, topic, options, true, err);
}

enum alder_status alder_reader_next(struct alder_reader *reader, const struct alder_event **out, int timeout_ms,
                                    struct alder_error *err)
{
    struct merge *merge = &reader->merge;
    /* A log has no descriptor to call its reader back with, so a time-out of 0 does not cut it short. */
    if (!merge->is_subscription && timeout_ms == 0)
        timeout_ms = ALDER_FOREVER;
    merge_limit_time(merge, node_deadline_ms(merge->presenter.node, timeout_ms));
    merge->lease.wait_ms = timeout_ms;
    merge->lease.was_locked_out = false;
    merge->given.source = NULL;
    merge_recheck_seals(merge);
    enum alder_status status = reader->worker           ? worker_next(reader->worker, err)
                               : merge->is_subscription ? subscription_next(&reader->subscription, err)
                                                        : log_next(merge, &reader->events_left, err);
    lease_end_read(&merge->lease); /* The caller may not be back for days. */
    if (status == ALDER_OK)
        *out = &merge->presenter.event;
    return merge->is_subscription ? status : damage_report_if_met(merge->presenter.node, status, &merge->damage, err);
}

void alder_reader_rest(struct alder_reader *reader)
{
    reader->merge.rests = true;
    merge_rest(&reader->merge);
    if (reader->worker)
        worker_rest(reader->worker);
}

static enum alder_status no_group(const struct alder_reader *reader, struct alder_error *err)
{
    return error_set(err, ALDER_INVALID, "%s has no group to acknowledge for",
                     reader->merge.is_subscription ? "the subscription" : "a log");
}

enum alder_status alder_reader_ack_within(struct alder_reader *reader, int timeout_ms, struct alder_error *err)
{
    if (reader->worker)
        return worker_ack(reader->worker, err);
    struct membership *membership = reader->subscription.membership;
    uint64_t deadline_ms = node_deadline_ms(reader->merge.presenter.node, timeout_ms);
    return membership ? membership_ack(membership, deadline_ms, err) : no_group(reader, err);
}

enum alder_status alder_reader_ack(struct alder_reader *reader, struct alder_error *err)
{
    return alder_reader_ack_within(reader, ALDER_FOREVER, err);
}

enum alder_status alder_reader_hold(struct alder_reader *reader, struct alder_error *err)
{
    if (reader->worker)
        return worker_hold(reader->worker, err);
    struct membership *membership = reader->subscription.membership;
    return membership ? membership_hold(membership, err) : no_group(reader, err);
}

void alder_reader_release(struct alder_reader *reader, size_t count)
{
    if (reader->worker)
        worker_release(reader->worker, count);
    else if (reader->subscription.membership)
        membership_release(reader->subscription.membership, count);
}

static struct cid cid_of_public(const struct alder_cid *cid)
{
    struct cid own;
    memcpy(own.bytes, cid->bytes, CID_SIZE);
    return own;
}

enum alder_status alder_reader_finish(struct alder_reader *reader, const struct alder_cid *cid, struct alder_error *err)
{
    struct cid event = cid_of_public(cid);
    return reader->worker ? worker_finish(reader->worker, &event, err)
                          : error_set(err, ALDER_INVALID, "only a shared group's events are finished one by one");
}

bool alder_reader_has_in_hand(struct alder_reader *reader, const struct alder_cid *cid)
{
    struct cid event = cid_of_public(cid);
    return reader->worker && worker_has_in_hand(reader->worker, &event);
}

enum alder_status alder_reader_share_lock(struct alder_reader *reader, int *fd, struct alder_error *err)
{
    if (reader->subscription.membership)
        return group_share_locks(node_group_locks(reader->merge.presenter.node), fd, err);
    *fd = -1;
    return ALDER_OK;
}

int alder_reader_fd(const struct alder_reader *reader)
{
    return reader->merge.is_subscription ? handle_fd(reader->merge.handle) : -1;
}

struct alder_handle *alder_reader_handle(const struct alder_reader *reader)
{
    return reader->merge.handle;
}

void alder_reader_close(struct alder_reader *reader)
{
    if (!reader)
        return;
    worker_close(reader->worker);
    subscription_free(&reader->subscription);
    merge_free(&reader->merge);
    if (reader->elsewhere) {
        free(reader->elsewhere->bookmarked.arrivals.items);
        free(reader->elsewhere->ahead.arrivals.items);
    }
    free(reader->elsewhere);
    free(reader);
}
