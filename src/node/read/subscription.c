/* It reads in rounds: take the host's news, refresh the merge, and give all that lies below its horizon. So several
 * topics come in the order of arrival, and one cursor resumes them all. */
#include "node/read/subscription.h"

#include <stdlib.h>

#include "event/bundle.h"
#include "node/client/feed.h"
#include "node/read/position.h"
#include "node/read/refresh.h"
#include "topic/history/read/resume.h"

/* The ephemeral seal being given out. It borrows from the feed's last item. */
struct passing {
    struct source *source;
    struct bundle bundle;
    struct replay_position next;
};

struct subscription {
    struct merge *merge;
    struct feed *feed;
    struct membership *membership; /* NULL without a group. */
    struct live_position start;
    struct replay_position bookmarked;
    bool seeks_bookmark; /* Nothing is given until that event is here, or it is clear that it is not coming. */
    struct passing passing;
    size_t followed;          /* The merge's first so many sources. */
    size_t sources_caught_up; /* How many the host has said that of. */
    bool round_due;
    bool searching; /* The first look for a pattern's topics is not over. */
    bool caught_up; /* As of this round's start. */
    bool said_caught_up;
};

static enum alder_status follow(struct subscription *subscription, struct source *source, uint64_t deadline_ms,
                                struct alder_error *err)
{
    /* A pattern must not make the node a member of a topic that it has left, or only keeps for others. */
    if (subscription->merge->pattern && source->held)
        TRY(feed_observe(subscription->feed, &source->topic, deadline_ms, err));
    else
        TRY(feed_follow(subscription->feed, &source->topic, deadline_ms, err));
    source_enlist(source, SOURCES_STALE);
    if (!subscription->membership && !subscription->seeks_bookmark)
        source_enable(source);
    source->cursor = subscription->start;
    /* A node that joins late is sent the past, which someone who asked for "now" does not want. */
    if (subscription->merge->from_now && !subscription->said_caught_up)
        source->stale_until = UINT64_MAX;
    return ALDER_OK;
}

static enum alder_status seek_bookmark(struct subscription *subscription, struct alder_error *err)
{
    struct source *source = subscription->merge->sources.items[0];
    if (!source->held)
        return ALDER_OK;
    struct history_view view;
    TRY(history_view_open(&view, &subscription->merge->lease.store, &source->topic.id, err));
    enum alder_status status = resume_past(&view, &subscription->bookmarked, &source->cursor, err);
    if (status == ALDER_OK || source->caught_up)
        source_enable(source);
    subscription->seeks_bookmark = !source->enabled;
    return end_is_ok(status);
}

static enum alder_status start_round(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    bool followed_more = false;
    for (;;) {
        lease_end_read(&merge->lease);
        TRY(merge_refresh(merge, err));
        if (subscription->followed == merge->sources.count)
            break;
        lease_end_read(&merge->lease);
        followed_more = true;
        for (; subscription->followed < merge->sources.count; subscription->followed++)
            TRY(follow(subscription, merge->sources.items[subscription->followed], deadline_ms, err));
    }
    subscription->caught_up = !subscription->searching && subscription->sources_caught_up == merge->sources.count;
    if (subscription->membership)
        TRY(membership_take(subscription->membership, err));
    if (subscription->seeks_bookmark)
        TRY(seek_bookmark(subscription, err));
    /* Following can leave news in the feed that its descriptor does not show. */
    subscription->round_due = followed_more;
    return ALDER_OK;
}

static enum alder_status note_caught_up(struct subscription *subscription, struct source *source,
                                        struct alder_error *err)
{
    subscription->sources_caught_up += !source->caught_up;
    source->caught_up = true;
    if (source->stale_until != UINT64_MAX)
        return ALDER_OK;
    lease_end_read(&subscription->merge->lease);
    return history_last_arrival(&subscription->merge->lease.store, &source->stale_until, err);
}

static enum alder_status start_passing(struct passing *passing, struct source *source, struct slice packed,
                                       struct alder_error *err)
{
    TRY(bundle_decode(&passing->bundle, packed, err));
    passing->next =
        (struct replay_position){.seal = {passing->bundle.seal.clock, cid_of(passing->bundle.seal.encoded)}};
    passing->source = source;
    return ALDER_OK;
}

static enum alder_status next_passing(struct subscription *subscription, struct alder_error *err)
{
    struct passing *passing = &subscription->passing;
    struct replay_item item = {.kind = REPLAY_EVENT};
    while (passing->source && bundle_next_body(&passing->bundle.bodies, &item.encoded)) {
        item.position = passing->next;
        item.cid = dag_link_at(passing->bundle.seal.events, passing->next.index++);
        TRY(event_decode(&item.event, item.encoded, err));
        enum alder_status status = merge_offer(subscription->merge, passing->source, &item, err);
        if (status != ALDER_END)
            return status;
    }
    passing->source = NULL;
    return ALDER_END;
}

/* ALDER_END once there is no more news, or ALDER_OK at an ephemeral seal, which must be given out first. */
static enum alder_status take_news(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err)
{
    for (;;) {
        struct feed_item news;
        TRY(feed_take(subscription->feed, &news, deadline_ms, err));
        struct source *source = news.topic ? merge_find(subscription->merge, news.topic) : NULL;
        if (news.kind == FEED_EPHEMERAL) {
            if (source && source->enabled)
                return start_passing(&subscription->passing, source, news.packed, err);
            continue;
        }
        subscription->round_due = true;
        if (news.topic || news.kind == FEED_TOPICS)
            merge_note_change(subscription->merge, news.topic);
        if (news.kind == FEED_CAUGHT_UP && source)
            TRY(note_caught_up(subscription, source, err));
        else if (news.kind == FEED_CAUGHT_UP && !news.topic)
            subscription->searching = false;
    }
}

/* What is left to say when a round has been read. */
static enum alder_status end_round(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    const struct source *root = merge->has_root ? merge->sources.items[0] : NULL;
    if (root && !root->held)
        return error_set(err, ALDER_NOT_FOUND, "%s was purged from this node", root->access.text.text);
    if (root && !root->joined)
        return error_set(err, ALDER_NOT_FOUND, "this node has left %s", root->access.text.text);
    /* Not before it has caught up, since the version that adds us may be on its way. */
    if (root && root->caught_up && root->access.shut_out)
        TRY(presenter_check_reader(&merge->presenter, root->access.current, err));
    if (!subscription->caught_up || subscription->said_caught_up)
        return ALDER_END;
    subscription->said_caught_up = true;
    merge->presenter.event =
        (struct alder_event){.kind = ALDER_CAUGHT_UP, .topic = root ? root->access.text.text : merge->pattern};
    return ALDER_OK;
}

/* Even a reader that does not wait gets a slice of time for its work. */
static uint64_t slice_end_ms(const struct subscription *subscription, uint64_t deadline_ms)
{
    uint64_t end_ms = node_deadline_ms(subscription->merge->presenter.node, MERGE_SLICE_MS);
    return deadline_ms > end_ms ? deadline_ms : end_ms;
}

/* Times out with work left, which the descriptor then shows. */
static enum alder_status break_off(struct subscription *subscription, struct alder_error *err)
{
    handle_wake(subscription->merge->handle);
    return error_set(err, ALDER_TIMEOUT, "no event came in time");
}

static enum alder_status read_on(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err)
{
    subscription->merge->damage = (struct damage_site){0};
    if (subscription->round_due)
        TRY(start_round(subscription, deadline_ms, err));
    enum alder_status status = merge_next(subscription->merge, err);
    if (status == ALDER_TIMEOUT)
        return break_off(subscription, err);
    if (status == ALDER_END)
        status = next_passing(subscription, err);
    return status == ALDER_END ? end_round(subscription, err) : status;
}

/* Reads on, and has the host mend what damage it meets. ALDER_END if nothing can be given without more news. */
static enum alder_status next_known(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    struct alder_error cause, reported;
    reported.message[0] = '\0';
    bool was_awaited = false;
    enum alder_status status;
    while ((status = read_on(subscription, deadline_ms, &cause)) == ALDER_CORRUPT) {
        lease_end_read(&merge->lease);
        subscription->passing.source = NULL;
        if (merge->damage.awaited == was_awaited && strcmp(cause.message, reported.message) == 0) {
            status = was_awaited ? ALDER_END : status;
            break;
        }
        reported = cause;
        was_awaited = merge->damage.awaited;
        TRY(damage_report(merge->presenter.node, &merge->damage, deadline_ms, err));
        if (!was_awaited) {
            merge_rewind(merge);
            merge_note_change(merge, NULL);
            subscription->round_due = true;
        }
    }
    return status == ALDER_OK || status == ALDER_END ? status : error_set(err, status, "%s", cause.message);
}

enum alder_status subscription_next(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err)
{
    struct alder_node *node = subscription->merge->presenter.node;
    enum alder_status status = next_known(subscription, deadline_ms, err);
    if (status != ALDER_END)
        return status;
    uint64_t work_until_ms = slice_end_ms(subscription, deadline_ms);
    for (;;) {
        lease_end_read(&subscription->merge->lease);
        enum alder_status news = take_news(subscription, deadline_ms, err);
        TRY(end_is_ok(news));
        subscription->round_due |= subscription->membership && membership_is_waiting(subscription->membership);
        if ((status = next_known(subscription, deadline_ms, err)) != ALDER_END)
            return status;
        lease_end_read(&subscription->merge->lease);
        /* Checked here too, or a flood of events that are not selected would keep the wait from ever running out. */
        uint64_t now_ms = node_now(node).steady_ms;
        presenter_rest(&subscription->merge->presenter);
        if (news != ALDER_END || subscription->round_due) {
            if (now_ms >= work_until_ms)
                return break_off(subscription, err);
        } else if ((status = handle_wait(subscription->merge->handle, deadline_ms, err)) != ALDER_OK) {
            return status == ALDER_TIMEOUT ? error_set(err, status, "no event came in time") : status;
        }
    }
}

/* Rules that derive from a name never change, so there is no need to join to learn that they shut us out. */
static enum alder_status check_derived_rules(struct merge *merge, struct alder_error *err)
{
    if (!merge->has_root || !peer_id_is_none(&merge->sources.items[0]->topic.owner))
        return ALDER_OK;
    struct descriptor *descriptor;
    TRY(descriptor_derive(&descriptor, merge->sources.items[0]->topic.name.text, err));
    enum alder_status status = presenter_check_reader(&merge->presenter, descriptor, err);
    descriptor_release(descriptor);
    return status;
}

static enum alder_status read_start(struct subscription *subscription, const struct alder_read_options *options,
                                    struct alder_error *err)
{
    struct store *store = &subscription->merge->lease.store;
    enum alder_status status =
        position_parse_bookmark(&subscription->bookmarked, &subscription->start, store, options->from, err);
    if (status == ALDER_END)
        return position_parse_cursor(&subscription->start, subscription->merge->presenter.node, store, options->from,
                                     options->rewind_foreign_cursor, err);
    if (options->pattern || options->recursive || options->group)
        return error_set(err, ALDER_INVALID, "a bookmark is a place in one topic, for a reader with no group");
    subscription->seeks_bookmark = true;
    return status;
}

enum alder_status subscription_open(struct subscription **out, struct merge *merge,
                                    const struct alder_read_options *options, struct alder_error *err)
{
    struct alder_node *node = merge->presenter.node;
    TRY(check_derived_rules(merge, err));
    struct subscription *subscription = *out = calloc(1, sizeof *subscription);
    if (!subscription)
        return error_no_memory(err);
    subscription->merge = merge;
    merge->live = merge->awaits_mending = true;
    merge->from_now = position_is_now(options->from);
    merge->fresh_since = node_now(node);

    TRY(feed_open(&subscription->feed, node, merge->handle, err));
    TRY(lease_open(&merge->lease, node_read_pool(node), err));
    TRY(read_start(subscription, options, err));
    lease_end_read(&merge->lease);
    if (options->group)
        TRY(membership_open(&subscription->membership, merge, options->group, err));
    subscription->searching = merge->pattern != NULL;
    if (merge->pattern)
        TRY(feed_watch(subscription->feed, merge->pattern, err));
    return start_round(subscription, MOMENT_NEVER, err);
}

struct membership *subscription_membership(const struct subscription *subscription)
{
    return subscription->membership;
}

const struct replay_position *subscription_bookmark(const struct subscription *subscription)
{
    return cid_is_none(&subscription->bookmarked.seal.cid) ? NULL : &subscription->bookmarked;
}

void subscription_free(struct subscription *subscription)
{
    if (!subscription)
        return;
    membership_close(subscription->membership);
    feed_close(subscription->feed);
    free(subscription);
}
