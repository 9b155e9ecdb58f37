#include "core/topics/quota.h"

#include <inttypes.h>

void quota_count(struct quota *quota, struct topic *topic)
{
    quota->bytes -= topic->kept_bytes;
    quota->topic_count -= topic->kept_bytes > 0;
    topic->kept_bytes = 0;
    bool for_others = topic->kept && !topic->joined;
    /* Those who may only ask must not be able to get a small topic evicted. */
    if (topic->replica)
        replica_limit_request_bytes(topic->replica, for_others ? topic->driver->options.keep_bytes / 4 : UINT64_MAX);
    if (!for_others)
        return;
    uint64_t bytes = history_state(topic_history(topic))->bytes + replica_request_bytes(topic->replica);
    topic->kept_bytes = max_u64(bytes, QUOTA_TOPIC_BYTES_MIN);
    quota->bytes += topic->kept_bytes;
    quota->topic_count++;
}

bool quota_cut(struct topic *topic, uint64_t share)
{
    struct history *history = topic_history(topic);
    const struct descriptor *descriptor = history_descriptor(history);
    if (!descriptor || (descriptor->retain.size_bytes == 0 && descriptor->retain.age_ms == 0) ||
        share <= QUOTA_TOPIC_BYTES_MIN)
        return false;
    struct retention retain = history_retention(history_state(history), descriptor);
    if (retain.size_bytes != 0 && retain.size_bytes < share)
        return history_deadline_ms(history) <= topic->driver->now.steady_ms;
    retain.size_bytes = share - share / 4;
    if (history_set_retention(history, retain, NULL) != ALDER_OK)
        return false;
    replica_history_written(topic_touch(topic), topic->driver->now);
    driver_notify(topic->driver, CORE_NOTICE_KEEPER, &topic->id,
                  "keeping only the newest %" PRIu64 " bytes of %s, to stay within its share of the quota",
                  retain.size_bytes, topic->name);
    return true;
}

void quota_lift_cut(struct topic *topic)
{
    struct history *history = topic_history(topic);
    if (history_state(history)->local_retain.size_bytes != 0 &&
        history_set_retention(history, (struct retention){0}, NULL) == ALDER_OK)
        replica_history_written(topic_touch(topic), topic->driver->now);
}

void quota_review(struct quota *quota, struct topic *topic)
{
    quota_count(quota, topic);
    if (topic->kept_bytes > 0 && quota->bytes < topic->driver->options.keep_bytes / 2)
        quota_lift_cut(topic);
}
