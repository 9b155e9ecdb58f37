#include "node/transfers/terms.h"

#include "event/file.h"
#include "node/client/calls.h"
#include "node/read/feed.h"
#include "topic/history/tables/files.h"
#include "topic/rules/policy.h"

void terms_free(struct terms *terms)
{
    descriptor_release(terms->rules);
    terms->rules = NULL;
}

enum alder_status terms_check_size(const struct terms *terms, uint64_t size, struct alder_error *err)
{
    TRY(file_description_check(&(struct file_description){.size = size}, err));
    return files_check_size(&terms->state, terms->rules, 0, size, err);
}

static enum alder_status judge(struct terms *terms, struct alder_node *node, const struct topic_ref *topic,
                               const struct peer_id *author, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    struct topic_text name = topic_format(&topic->owner, topic->name.text);
    terms_free(terms);
    TRY(held_open_topic(&database, &view, node, &topic->id, err));
    TRY(history_load_descriptor(&terms->rules, view.store, &view.state.descriptor, err));
    terms->state = view.state;
    if (!terms->rules)
        return error_set(err, ALDER_NOT_FOUND, "no member has sent the rules of %s", name.text);
    if (!descriptor_takes_files(terms->rules))
        return error_set(err, ALDER_INVALID, "%s is %s, so it takes no files", name.text,
                         terms->rules->ephemeral ? "ephemeral" : "an inbox");
    return policy_check_author(terms->rules, author, &(bool){false}, err);
}

/* Rules that are missing, or that leave the author out, may be about to be replaced by what the members have. */
static enum alder_status follow(struct terms *terms, struct feed *feed, struct alder_handle *handle,
                                struct alder_node *node, const struct topic_ref *topic, const struct peer_id *author,
                                uint64_t deadline_ms, struct alder_error *err)
{
    TRY(feed_follow(feed, CONTROL_FOLLOW, topic, deadline_ms, err));
    for (bool is_caught_up = false;;) {
        enum alder_status status;
        for (struct control_message news; (status = feed_take(feed, &news, deadline_ms, err)) == ALDER_OK;)
            is_caught_up |= news.type == CONTROL_CAUGHT_UP;
        TRY(end_is_ok(status));
        status = judge(terms, node, topic, author, err);
        if (is_caught_up || (status != ALDER_NOT_FOUND && status != ALDER_REJECTED))
            return status;
        enum alder_status waited = handle_wait(handle, deadline_ms, NULL);
        if (waited == ALDER_TIMEOUT)
            return status == ALDER_REJECTED ? status : error_wrap(err, waited, "timed out");
        TRY(handle_check_interrupt(handle, err));
    }
}

enum alder_status terms_await(struct terms *out, struct alder_node *node, const struct topic_ref *topic,
                              const struct peer_id *author, uint64_t deadline_ms, struct alder_error *err)
{
    if (judge(out, node, topic, author, NULL) == ALDER_OK)
        return ALDER_OK;
    struct alder_handle *handle;
    struct feed *feed = NULL;
    TRY(call_start(node, deadline_ms, err));
    TRY(handle_open(&handle, node_handles(node), err));
    enum alder_status status = feed_open(&feed, node, handle, err);
    if (status == ALDER_OK)
        status = follow(out, feed, handle, node, topic, author, deadline_ms, err);
    feed_close(feed);
    handle_close(handle);
    return status;
}
