#include "node/read/refresh.h"

#include "node/client/topics/settling.h"
#include "topic/history/graph/forks.h"
#include "topic/history/tables/seal_records.h"
#include "topic/select/pattern.h"

static bool reads_many(const struct merge *merge)
{
    return merge->pattern || merge->recursive;
}

static enum alder_status add_if_matching(struct merge *merge, const struct topic_state *state, struct alder_error *err)
{
    if (!pattern_matches(slice_from_text(merge->pattern), PATTERN_TOPICS, slice_from_text(state->name.text)))
        return ALDER_OK;
    struct topic_ref topic = topic_ref_of_state(state);
    return merge_add(merge, &topic) ? ALDER_OK : error_no_memory(err);
}

static enum alder_status note_topic(struct merge *merge, const struct cid *topic)
{
    struct source *source = merge_find(merge, topic);
    if (source) {
        source_enlist(source, SOURCES_STALE);
        source_wake(source);
    }
    if (source || !merge->pattern)
        return ALDER_OK;
    struct history_view view;
    TRY(history_view_open(&view, &merge->lease.store, topic, NULL));
    return add_if_matching(merge, &view.state, NULL);
}

void merge_note_change(struct merge *merge, const struct cid *topic)
{
    merge->survey.is_current &= topic && note_topic(merge, topic) == ALDER_OK;
}

static enum alder_status note_arrival(struct merge *merge, uint64_t arrival)
{
    struct seal_record record;
    TRY(record_read(&merge->lease.store, arrival, &record, NULL));
    struct source **known = map_get(&merge->survey.by_number, &record.topic);
    if (known && *known)
        source_enlist(*known, SOURCES_STALE);
    if (known || record.topic <= merge->survey.highest_number)
        return ALDER_OK;
    /* A record has only its topic's number. The seal has the id. */
    struct bundle bundle;
    TRY(record_read_bundle(&merge->lease.store, &record, &bundle, NULL));
    TRY(note_topic(merge, &bundle.seal.topic));
    return map_put(&merge->survey.by_number, &record.topic) ? ALDER_OK : ALDER_NO_MEMORY;
}

static enum alder_status survey_all(struct merge *merge, struct alder_error *err)
{
    struct survey *survey = &merge->survey;
    map_free(&survey->by_number);
    survey->topics = survey->highest_number = 0;
    for (size_t i = 0; i < merge->sources.count; i++)
        source_enlist(merge->sources.items[i], SOURCES_STALE);
    struct history_view view = {.store = &merge->lease.store};
    enum alder_status status = ALDER_END;
    while (merge->pattern && (status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        survey->topics++;
        survey->highest_number = max_u64(survey->highest_number, view.state.number);
        TRY(add_if_matching(merge, &view.state, err));
    }
    return end_is_ok(status);
}

/* The host's news comes a moment after the commit. If it were all that the merge went by, one topic's event could be
 * given ahead of an earlier one in another, which a cursor would then skip. So the merge reads the log of arrivals,
 * unless that has more new records than there are topics to look at, or one of them cannot be placed. */
static enum alder_status find_stale(struct merge *merge, struct alder_error *err)
{
    struct survey *survey = &merge->survey;
    if (!reads_many(merge)) {
        source_enlist(merge->sources.items[0], SOURCES_STALE);
        return ALDER_OK;
    }
    uint64_t last = 0;
    survey->is_current &= history_last_arrival(&merge->lease.store, &last, NULL) == ALDER_OK &&
                          last - survey->arrival <= max_u64(survey->topics, merge->sources.count);
    while (survey->is_current && survey->arrival < last)
        survey->is_current = end_is_ok(note_arrival(merge, ++survey->arrival)) == ALDER_OK;
    if (!survey->is_current)
        TRY(survey_all(merge, err));
    survey->is_current = true;
    survey->arrival = last;
    return ALDER_OK;
}

static enum alder_status add_subtopics(struct merge *merge, const struct descriptor *parent, struct alder_error *err)
{
    struct subtopic subtopic;
    for (struct dag_list rest = parent->subtopics; subtopic_next(&rest, &subtopic);) {
        struct topic_ref topic = topic_ref_of(&parent->owner, &subtopic.name);
        if (!merge_add(merge, &topic))
            return error_no_memory(err);
    }
    return ALDER_OK;
}

static enum alder_status take_rules(struct source *source, const struct history_view *view, struct alder_error *err)
{
    struct descriptor **current = &source->access.current;
    TRY(presenter_update(&source->merge->presenter, &source->access, view, err));
    if (*current && source->merge->recursive)
        TRY(add_subtopics(source->merge, *current, err));
    source->rules = view->state.descriptor.cid;
    /* A public topic's rules are not needed for reading, and would be a quarter of a subscription's memory. */
    if (*current && !descriptor_is_private(*current)) {
        descriptor_release(*current);
        *current = NULL;
    }
    return ALDER_OK;
}

/* For a topic that the merge meets for the first time. ALDER_END if the host first has to finish a change of standing,
 * or a recount of forks. */
static enum alder_status check_settled(struct source *source, const struct history_view *view, struct alder_error *err)
{
    struct recount recount = {0};
    source->is_half_changed = !topic_state_is_settled(&view->state);
    /* A host puts a change off while it is catching up. Until it moves a seal, the view is whole. */
    if (source->has_asked_host && source->is_half_changed)
        TRY(hindsight_any_moved(view, source->at_rest, &source->is_half_changed, err));
    else if (!source->has_asked_host && source->merge->live)
        TRY(forks_read_recount(view, &recount, err));
    if (!source->is_half_changed && !recount.had_branches)
        return ALDER_OK;
    source->merge->settling = source;
    return ALDER_END;
}

static enum alder_status await_settling(struct merge *merge, struct alder_error *err)
{
    struct source *source = merge->settling;
    lease_end_read(&merge->lease);
    enum alder_status status =
        merge->is_subscription
            ? settling_ask_over(&merge->errands, &source->id, merge->deadline_ms, &source->at_rest, err)
            : settling_ask(merge->presenter.node, &source->id, &source->at_rest, err);
    if (conduit_is_asking(&merge->errands))
        return status;
    merge->settling = NULL;
    source->has_asked_host = true;
    /* A folder that cannot be written is still read, with its forks as they were counted. */
    return source->is_half_changed ? settling_failure(source->text, status, err) : ALDER_OK;
}

static enum alder_status refresh_source(struct merge *merge, struct source *source, struct alder_error *err)
{
    struct history_view view;
    struct alder_error cause;
    enum alder_status status = history_view_open(&view, &merge->lease.store, &source->id, &cause);
    if (status == ALDER_NOT_FOUND) {
        source->held = source->has_asked_host = false;
        source_rewind(source);
        return ALDER_OK;
    }
    if (status != ALDER_OK)
        return error_set(err, status, "%s", cause.message);
    if (!source->held) {
        TRY(check_settled(source, &view, err));
        source->first_held = replay_moment_of(&view.state);
    }
    if (reads_many(merge)) {
        struct source **by_number = map_put(&merge->survey.by_number, &view.state.number);
        if (!by_number)
            return error_no_memory(err);
        *by_number = source;
    }
    bool new_rules = !source->held || !cid_equal(&source->rules, &view.state.descriptor.cid);
    if (new_rules)
        TRY(take_rules(source, &view, err));
    if (!source->held || source->number != view.state.number || (new_rules && source->state == SOURCE_KEYLESS))
        source_rewind(source);
    if (new_rules || source->last_arrival != view.state.last_arrival)
        source_wake(source);
    if (merge->has_root && !peer_id_is_none(&source->owner)) {
        struct exclusion exclusion;
        TRY(exclusion_read(&exclusion, view.store, &view.state, err));
        source->exclusion = exclusion.kind;
    }
    source->held = true;
    source->joined = view.state.joined;
    source->number = view.state.number;
    source->last_arrival = view.state.last_arrival;
    merge->horizon = max_u64(merge->horizon, source->last_arrival);
    return ALDER_OK;
}

enum alder_status merge_refresh(struct merge *merge, struct alder_error *err)
{
    enum alder_status status = ALDER_END;
    while (status == ALDER_END) {
        if (merge->settling)
            TRY(await_settling(merge, err));
        status = find_stale(merge, err);
        for (struct source *source; status == ALDER_OK && (source = merge_take(merge, SOURCES_STALE));)
            if ((status = refresh_source(merge, source, err)) != ALDER_OK)
                source_enlist(source, SOURCES_STALE);
    }
    return status;
}
