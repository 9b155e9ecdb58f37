/* A subscription reads in rounds: take the host's news, refresh the merge, and give all that lies below its horizon. So
 * several topics come in the order of arrival, and one cursor resumes them all. */
#include "node/read/subscription.h"

#include "event/bundle.h"
#include "node/read/position.h"
#include "node/read/refresh.h"
#include "topic/history/read/resume.h"
#include "topic/history/tables/outdated.h"

/* The release of a lock on the database cannot be polled for. */
enum { LOCKED_RETRY_MS = 10 };

static enum alder_status follow(struct subscription *subscription, struct source *source, struct alder_error *err)
{
    struct topic_ref topic = source_topic(source);
    /* A pattern must not make the node a member of a topic that it has left, or only keeps for others. */
    enum control_type how = subscription->merge->pattern && source->held ? CONTROL_OBSERVE : CONTROL_FOLLOW;
    TRY(feed_follow(subscription->feed, how, &topic, subscription->merge->deadline_ms, err));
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
    TRY(history_view_open(&view, &subscription->merge->lease.store, &source->id, err));
    enum alder_status status = resume_past(&view, &subscription->bookmarked, &source->cursor, err);
    if (status == ALDER_OK || source->caught_up)
        source_enable(source);
    subscription->seeks_bookmark = !source->enabled;
    return end_is_ok(status);
}

static enum alder_status start_round(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    for (;;) {
        lease_end_read(&merge->lease);
        TRY(merge_refresh(merge, err));
        if (subscription->followed == merge->sources.count)
            break;
        lease_end_read(&merge->lease);
        for (; subscription->followed < merge->sources.count; subscription->followed++)
            TRY(follow(subscription, merge->sources.items[subscription->followed], err));
    }
    subscription->caught_up = !subscription->searching && subscription->sources_caught_up == merge->sources.count;
    if (subscription->membership)
        TRY(membership_take(subscription->membership, err));
    if (subscription->seeks_bookmark)
        TRY(seek_bookmark(subscription, err));
    subscription->round_due = false;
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
    struct bundle bundle;
    TRY(bundle_decode(&bundle, packed, err));
    *passing = (struct passing){source,
                                bundle.seal.events,
                                bundle.bodies,
                                {.seal = {bundle.seal.clock, cid_of(bundle.seal.encoded)}},
                                bundle.seal.device};
    return ALDER_OK;
}

static enum alder_status next_passing(struct subscription *subscription, struct alder_error *err)
{
    struct passing *passing = &subscription->passing;
    struct replay_item item = {.kind = REPLAY_EVENT, .seal_device = passing->device};
    while (passing->source && bundle_next_body(&passing->bodies, &item.encoded)) {
        item.position = passing->next;
        item.cid = dag_link_at(passing->cids, passing->next.index++);
        TRY(event_decode(&item.event, item.encoded, err));
        enum alder_status status = merge_offer(subscription->merge, passing->source, &item, err);
        if (status != ALDER_END)
            return status;
    }
    passing->source = NULL;
    return ALDER_END;
}

/* ALDER_END once there is no more news, or ALDER_OK at an ephemeral seal, which must be given out first. */
static enum alder_status take_news(struct subscription *subscription, struct alder_error *err)
{
    for (;;) {
        struct control_message news;
        TRY(feed_take(subscription->feed, &news, subscription->merge->deadline_ms, err));
        const struct cid *topic = cid_is_none(&news.topic) ? NULL : &news.topic;
        struct source *source = merge_find(subscription->merge, &news.topic);
        if (news.type == CONTROL_EPHEMERAL) {
            if (source && source->enabled)
                return start_passing(&subscription->passing, source, news.bytes, err);
            continue;
        }
        subscription->round_due = true;
        subscription->reported = (struct cid){{0}};
        if (topic || news.type == CONTROL_STORED)
            merge_note_change(subscription->merge, topic);
        if (news.type == CONTROL_CAUGHT_UP && source)
            TRY(note_caught_up(subscription, source, err));
        else if (news.type == CONTROL_CAUGHT_UP && !topic)
            subscription->searching = false;
    }
}

/* What is left to say when a round has been read. */
static enum alder_status end_round(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    const struct source *root = merge->has_root ? merge->sources.items[0] : NULL;
    if (root && !root->held)
        return error_set(err, ALDER_NOT_FOUND, "%s was purged from this node", root->text);
    if (root && !root->joined)
        TRY(outdated_check_topic(&merge->lease.store, &root->id, err));
    if (root && !root->joined)
        return error_set(err, ALDER_NOT_FOUND, "this node has left %s", root->text);
    /* Not before it has caught up, since the version that adds us may be on its way. */
    if (root && root->caught_up && root->access.shut_out)
        TRY(presenter_check_reader(&merge->presenter, root->access.current, err));
    /* A node without the rules cannot check who turned it away, so only the answer to its first try ends a reader. */
    if (root && root->caught_up && (root->exclusion >= EXCLUSION_REMOVED || !subscription->said_caught_up))
        TRY(exclusion_explain(root->exclusion, err));
    if (!subscription->caught_up || subscription->said_caught_up)
        return ALDER_END;
    subscription->said_caught_up = true;
    merge->presenter.event = (struct alder_event){.kind = ALDER_CAUGHT_UP, .topic = root ? root->text : merge->pattern};
    return ALDER_OK;
}

/* Times out with work left, which the handle's wake-up then shows. */
static enum alder_status break_off(struct merge *merge, struct alder_error *err)
{
    handle_wake(merge->handle);
    return error_set(err, ALDER_TIMEOUT, "no event came in time");
}

static enum alder_status read_on(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    merge->damage = (struct damage_site){0};
    if (subscription->round_due)
        TRY(start_round(subscription, err));
    enum alder_status status = merge_next(merge, err);
    if (status == ALDER_TIMEOUT)
        return break_off(merge, err);
    if (status == ALDER_END)
        status = next_passing(subscription, err);
    return status == ALDER_END ? end_round(subscription, err) : status;
}

/* Gives ALDER_OK once it has begun a report. For damage that has been reported already, gives ALDER_END if the host
 * is fetching the seal again, and otherwise ALDER_CORRUPT, since the host could not mend it. */
static enum alder_status report_damage(struct subscription *subscription, struct alder_error *cause)
{
    struct merge *merge = subscription->merge;
    struct cid damage = cid_of(slice_from_text(cause->message));
    lease_end_read(&merge->lease);
    subscription->passing.source = NULL;
    if (cid_equal(&damage, &subscription->reported) && merge->damage.awaited == subscription->reported_as_awaited)
        return merge->damage.awaited ? ALDER_END : ALDER_CORRUPT;
    subscription->reported = damage;
    subscription->reported_as_awaited = merge->damage.awaited;
    if (!merge->damage.awaited) { /* The host may rebuild the store. */
        merge_rewind(merge);
        merge_note_change(merge, NULL);
        subscription->round_due = true;
    }
    return damage_report_begin(&merge->errands, &merge->damage, cause);
}

/* Reads on, and has the host mend what damage it meets. ALDER_END if nothing can be given without more news. */
static enum alder_status next_known(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    struct alder_error cause;
    enum alder_status status;
    do {
        if (conduit_is_asking(&merge->errands) && !merge->settling &&
            (status = conduit_await(&merge->errands, &(struct control_message){0}, merge->deadline_ms, &cause)) !=
                ALDER_OK)
            break;
        status = read_on(subscription, &cause);
        if (status == ALDER_OK)
            return ALDER_OK;
    } while (status == ALDER_CORRUPT && (status = report_damage(subscription, &cause)) == ALDER_OK);
    if (status != ALDER_END && status != ALDER_TIMEOUT)
        subscription->reported = (struct cid){{0}};
    return status == ALDER_END ? status : error_set(err, status, "%s", cause.message);
}

static enum alder_status await_next(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    enum alder_status status = next_known(subscription, err);
    if (status != ALDER_END)
        return status;
    /* Even a reader that does not wait gets a slice of time for its work. */
    uint64_t work_until_ms = max_u64(merge->deadline_ms, node_deadline_ms(merge->presenter.node, MERGE_SLICE_MS));
    for (;;) {
        lease_end_read(&merge->lease);
        enum alder_status news = take_news(subscription, err);
        TRY(end_is_ok(news));
        subscription->round_due |= subscription->membership && membership_is_waiting(subscription->membership);
        if ((status = next_known(subscription, err)) != ALDER_END)
            return status;
        lease_end_read(&merge->lease);
        presenter_rest(&merge->presenter);
        if (news == ALDER_END && (status = handle_wait(merge->handle, merge->deadline_ms, err)) != ALDER_OK)
            return status == ALDER_TIMEOUT ? error_set(err, status, "no event came in time") : status;
        /* Checked here too, or a flood of events that are not selected would keep the wait from ever running out. */
        if (node_now(merge->presenter.node).steady_ms >= work_until_ms)
            return break_off(merge, err);
    }
}

enum alder_status subscription_next(struct subscription *subscription, struct alder_error *err)
{
    struct merge *merge = subscription->merge;
    enum alder_status status = await_next(subscription, err);
    if (status == ALDER_TIMEOUT && merge->lease.was_locked_out) {
        handle_wait(merge->handle, 0, NULL); /* Takes back any wake-up, or an event loop would spin. */
        handle_wake_at(merge->handle, node_deadline_ms(merge->presenter.node, LOCKED_RETRY_MS));
    }
    return status;
}

/* Rules that derive from a name never change, so there is no need to join to learn that they shut us out. */
static enum alder_status check_derived_rules(struct merge *merge, struct alder_error *err)
{
    if (!merge->has_root || !peer_id_is_none(&merge->sources.items[0]->owner))
        return ALDER_OK;
    SCOPED_DESCRIPTOR struct descriptor *descriptor = NULL;
    TRY(descriptor_derive(&descriptor, source_topic(merge->sources.items[0]).name.text, err));
    return presenter_check_reader(&merge->presenter, descriptor, err);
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

enum alder_status subscription_open(struct subscription *subscription, struct merge *merge,
                                    const struct alder_read_options *options, struct alder_error *err)
{
    struct alder_node *node = merge->presenter.node;
    TRY(check_derived_rules(merge, err));
    subscription->merge = merge;
    merge->live = merge->is_subscription = true;
    conduit_open(&merge->errands, node_uplink(node), merge->handle);
    merge->from_now = position_is_now(options->from);
    merge->fresh_since = node_now(node);

    TRY(feed_open(&subscription->feed, node, merge->handle, err));
    TRY(lease_open(&merge->lease, node_read_pool(node), err));
    TRY(read_start(subscription, options, err));
    if (options->group && !options->shared)
        TRY(membership_open(&subscription->membership, merge, options->group, err));
    lease_end_read(&merge->lease);
    subscription->searching = merge->pattern != NULL;
    if (merge->pattern)
        TRY(feed_watch(subscription->feed, merge->pattern, err));
    return start_round(subscription, err);
}

void subscription_free(struct subscription *subscription)
{
    membership_close(subscription->membership);
    feed_close(subscription->feed);
}
