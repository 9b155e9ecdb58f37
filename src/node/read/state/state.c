/* The calls of alder.h that read values. A follower takes its place in the log of changes before its snapshot begins,
 * so whatever the snapshot misses comes as a change. */
#include "base/nfc.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "node/options.h"
#include "node/read/feed.h"
#include "node/read/state/given.h"
#include "node/read/state/listing.h"
#include "topic/history/tables/outdated.h"
#include "topic/replicate/common/exclusion.h"
#include "topic/select/pattern.h"

enum {
    SLICE_MS = 5, /* A call that may not wait still works for this long. */
    UNSETTLED_RETRY_MS = 100,
};

OPTIONS_END_IN(alder_state_options, reserved);

struct alder_state {
    struct value_reading reading;
    struct alder_handle *handle;
    char *pattern, *after;
    enum { STATE_CATCHING_UP, STATE_READY, STATE_LISTING, STATE_FOLLOWING } stage;
    struct subject_listing listing;
    struct buffer subject; /* The one in hand. */
    bool has_item;

    /* A follower's. */
    struct feed *feed;
    struct values_cursor cursor;
    struct given_values given;
    struct buffer former; /* The subject that the last changed slot had before, unless it has been looked at. */
    size_t unchecked;     /* After a rebuild: so many of the given subjects have yet to be looked at. */
};

/* Each step below does a little work, and sets has_item if that has put something in presenter.event. ALDER_END means
 * that there is nothing to do for now. */

static enum alder_status give_notice(struct alder_state *state, enum alder_event_kind kind, const char *subject)
{
    state->reading.presenter.event =
        (struct alder_event){.kind = kind, .topic = state->reading.text.text, .subject = subject};
    state->has_item = true;
    return ALDER_OK;
}

/* Gives the value of state->subject, or that it has none, unless that is no news. */
static enum alder_status tell(struct alder_state *state, struct alder_error *err)
{
    struct slice subject = buffer_view(&state->subject);
    if (!pattern_matches(slice_from_text(state->pattern), PATTERN_SUBJECTS, subject))
        return ALDER_OK;
    struct slot_row row;
    enum alder_status found = reading_find(&state->reading, subject, &row, err);
    enum alder_status shown = found == ALDER_OK ? reading_show(&state->reading, &row, err) : found;
    TRY(end_is_ok(shown));
    bool has_value = state->has_item = shown == ALDER_OK;
    if (state->feed)
        TRY(given_note(&state->given, subject, found == ALDER_OK ? &row : NULL, has_value, &state->has_item, err));
    if (has_value || !state->has_item)
        return ALDER_OK;
    buffer_append_byte(&state->subject, 0);
    TRY(buffer_status(&state->subject, err));
    return give_notice(state, ALDER_NO_VALUE, (const char *)state->subject.data);
}

static enum alder_status tell_of(struct alder_state *state, struct slice subject, struct alder_error *err)
{
    buffer_clear(&state->subject);
    buffer_append(&state->subject, subject.data, subject.len);
    TRY(buffer_status(&state->subject, err));
    return tell(state, err);
}

static enum alder_status step_listing(struct alder_state *state, struct alder_error *err)
{
    if (state->stage == STATE_READY)
        state->cursor = values_cursor_at(&state->reading.view.state);
    state->stage = STATE_LISTING;
    const char *subject;
    enum alder_status status = listing_next(&state->listing, &state->reading, &subject, err);
    if (status == ALDER_OK)
        return subject ? tell_of(state, slice_from_text(subject), err) : ALDER_OK;
    if (status != ALDER_END || !state->feed)
        return status;
    state->stage = STATE_FOLLOWING;
    return give_notice(state, ALDER_CAUGHT_UP, NULL);
}

static enum alder_status step_changes(struct alder_state *state, struct alder_error *err)
{
    struct value_reading *reading = &state->reading;
    if (state->former.len > 0) {
        enum alder_status status = tell_of(state, buffer_view(&state->former), err);
        buffer_clear(&state->former);
        return status;
    }
    if (state->cursor.topic_number != reading->view.state.number) {
        state->cursor = (struct values_cursor){.topic_number = reading->view.state.number};
        state->unchecked = state->given.by_subject.count;
    }
    if (state->unchecked > 0)
        return tell_of(state, slice_from_text(given_subject_at(&state->given, --state->unchecked)), err);
    struct slot_row row;
    TRY(values_next_change(&reading->view, &state->cursor, &row, err));
    buffer_clear(&state->subject);
    TRY(end_is_ok(reading_subject(reading, &row, &state->subject, err)));
    struct slice former = slice_from_text(given_subject_of(&state->given, &row.slot));
    if (!slice_equal(former, buffer_view(&state->subject)))
        buffer_append(&state->former, former.data, former.len);
    TRY(buffer_status(&state->former, err));
    return state->subject.len > 0 ? tell(state, err) : ALDER_OK;
}

/* Whether the node still has a part in the topic. */
static enum alder_status check_membership(struct alder_state *state, struct alder_error *err)
{
    struct value_reading *reading = &state->reading;
    if (!reading->view.state.joined) {
        TRY(outdated_check_topic(reading->view.store, &reading->topic.id, err));
        return error_set(err, ALDER_NOT_FOUND, "this node has left %s", reading->text.text);
    }
    struct exclusion exclusion;
    TRY(exclusion_read(&exclusion, reading->view.store, &reading->view.state, err));
    bool counts = exclusion.kind >= EXCLUSION_REMOVED || state->stage == STATE_READY;
    return counts ? exclusion_explain(exclusion.kind, err) : ALDER_OK;
}

/* Begins a read. With `waits` it sees withdrawals through first; otherwise that gives ALDER_END. */
static enum alder_status begin(struct alder_state *state, bool waits, struct alder_error *err)
{
    struct value_reading *reading = &state->reading;
    TRY(reading_begin(reading, err));
    if (!reading_is_settled(reading)) {
        if (!waits) { /* Their end need not change a value, so it may bring no news. */
            handle_wake_at(state->handle, node_deadline_ms(reading->presenter.node, UNSETTLED_RETRY_MS));
            return ALDER_END;
        }
        lease_end_read(&reading->lease);
        enum alder_status status = settling_ask(reading->presenter.node, &reading->topic.id, &(uint64_t){0}, err);
        TRY(status == ALDER_OK ? reading_begin(reading, err) : settling_failure(reading->text.text, status, err));
    }
    return reading->access.shut_out ? presenter_check_reader(&reading->presenter, reading->access.current, err)
                                    : ALDER_OK;
}

static enum alder_status step(struct alder_state *state, struct alder_error *err)
{
    if (state->stage == STATE_CATCHING_UP)
        return ALDER_END;
    TRY(begin(state, !state->feed, err));
    if (state->feed && state->stage == STATE_READY)
        TRY(check_membership(state, err));
    enum alder_status status = state->stage == STATE_FOLLOWING ? step_changes(state, err) : step_listing(state, err);
    if (status == ALDER_END && state->feed)
        TRY(check_membership(state, err));
    return status;
}

/* ALDER_END if there was none. */
static enum alder_status take_news(struct alder_state *state, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message news;
    enum alder_status status, any = ALDER_END;
    for (; (status = feed_take(state->feed, &news, deadline_ms, err)) == ALDER_OK; any = ALDER_OK)
        if (news.type == CONTROL_CAUGHT_UP && state->stage == STATE_CATCHING_UP)
            state->stage = STATE_READY;
    return status == ALDER_END ? any : status;
}

static enum alder_status await_news(struct alder_state *state, uint64_t deadline_ms, struct alder_error *err)
{
    alder_state_rest(state);
    enum alder_status status = take_news(state, deadline_ms, err);
    if (status == ALDER_END)
        status = handle_wait(state->handle, deadline_ms, err);
    return status == ALDER_TIMEOUT ? error_set(err, status, "no value changed in time") : status;
}

enum alder_status alder_state_next(struct alder_state *state, const struct alder_event **out, int timeout_ms,
                                   struct alder_error *err)
{
    struct alder_node *node = state->reading.presenter.node;
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    uint64_t work_until_ms = state->feed ? max_u64(deadline_ms, node_deadline_ms(node, SLICE_MS)) : MOMENT_NEVER;
    for (;;) {
        TRY(handle_check_interrupt(state->handle, err));
        state->has_item = false;
        enum alder_status status = reading_end(&state->reading, step(state, err), err);
        TRY(status == ALDER_END && state->feed ? await_news(state, deadline_ms, err) : status);
        if (state->has_item) {
            *out = &state->reading.presenter.event;
            return ALDER_OK;
        }
        if (node_now(node).steady_ms >= work_until_ms) {
            handle_wake(state->handle);
            return error_set(err, ALDER_TIMEOUT, "no value changed in time");
        }
    }
}

static enum alder_status get(struct alder_state *state, const char *subject, struct alder_error *err)
{
    struct slot_row row;
    TRY(begin(state, true, err));
    TRY(reading_find(&state->reading, slice_from_text(subject), &row, err));
    return reading_show(&state->reading, &row, err);
}

enum alder_status alder_state_get(struct alder_state *state, const char *subject, const struct alder_event **out,
                                  struct alder_error *err)
{
    enum alder_status status = reading_end(&state->reading, get(state, subject, err), err);
    if (status == ALDER_OK)
        *out = &state->reading.presenter.event;
    return status == ALDER_END ? error_set(err, ALDER_NOT_FOUND, "that subject has no value") : status;
}

static enum alder_status set_up(struct alder_state *state, const char *topic, const struct alder_state_options *options,
                                struct alder_error *err)
{
    struct value_reading *reading = &state->reading;
    struct alder_node *node = reading->presenter.node;
    if (options->follow && options->after)
        return error_set(err, ALDER_INVALID, "a follower starts with all the values, so it takes no `after`");
    TRY(handle_open(&state->handle, node_handles(node), err));
    if (options->as)
        TRY(node_identity(node, options->as, &reading->presenter.only, err));
    TRY(node_resolve_topic(node, topic, &reading->topic, err));
    TRY(held_expand_pattern(&state->pattern, node, options->filter ? options->filter : "#", PATTERN_SUBJECTS,
                            options->principal, options->as, err));
    if (!(state->after = nfc_copy(slice_from_text(options->after))))
        return error_no_memory(err);
    listing_start(&state->listing, state->pattern, state->after);
    state->stage = options->follow ? STATE_CATCHING_UP : STATE_READY;
    if (!options->follow)
        return reading_end(reading, begin(state, true, err), err);
    TRY(feed_open(&state->feed, node, state->handle, err));
    return feed_follow(state->feed, CONTROL_FOLLOW, &reading->topic, MOMENT_NEVER, err);
}

enum alder_status alder_state_open(struct alder_state **out, struct alder_node *node, const char *topic,
                                   const struct alder_state_options *options, struct alder_error *err)
{
    struct alder_state_options chosen;
    TRY(OPTIONS_READ(&chosen, options, err));
    struct alder_state *state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(err);
    struct random random = node_random();
    given_init(&state->given, &random);
    state->reading.presenter.node = node;
    enum alder_status status = set_up(state, topic, &chosen, err);
    if (status == ALDER_OK)
        *out = state;
    else
        alder_state_close(state);
    return status;
}

void alder_state_rest(struct alder_state *state)
{
    presenter_rest(&state->reading.presenter);
    buffer_free(&state->reading.storage);
}

int alder_state_fd(const struct alder_state *state)
{
    return handle_fd(state->handle);
}

struct alder_handle *alder_state_handle(const struct alder_state *state)
{
    return state->handle;
}

void alder_state_close(struct alder_state *state)
{
    if (!state)
        return;
    feed_close(state->feed);
    handle_close(state->handle);
    listing_free(&state->listing);
    given_free(&state->given);
    reading_free(&state->reading);
    buffer_wipe_and_free(&state->subject);
    buffer_wipe_and_free(&state->former);
    free(state->pattern);
    free(state->after);
    free(state);
}
