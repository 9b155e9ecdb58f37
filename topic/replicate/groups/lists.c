#include "topic/replicate/groups/lists.h"

#include "topic/history/write/tallying.h"

enum {
    TURN_MS = 1000, /* A pass waits so long for another to end, which may bring the same. */
    ANSWER_WAIT_MS = 30000,
    OLD_STAY_MS = 10000,
    PUT_OFF_MS = 1000,
    PUT_OFF_SHIFT_MAX = 11,
    CHECK_COST_US = 250,
    CHECK_BURST_MS = 1000,
};

/* ---- The set ---- */

static const struct history_view *view_of(const struct lists *lists)
{
    return history_pending(lists->env->history);
}

static enum alder_status write_tally(const struct set *set, const struct held_seal *member, struct buffer *out,
                                     struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct tally tally;
    TRY(tallies_read(set->context, &member->key, &storage, &tally, err));
    dag_write_bytes(out, tally.encoded);
    return ALDER_OK;
}

static struct set set_of(const struct lists *lists)
{
    return (struct set){tallies_tree(view_of(lists)), view_of(lists), .write = write_tally};
}

static bool read_total(struct lists *lists, struct seal_sum *out)
{
    struct alder_error err;
    struct set set = set_of(lists);
    return env_check(lists->env, sum_tree_get(&set.tree, BRANCH_ROOT, out, &err), &err);
}

/* ---- Giving ---- */

static void tell(struct lists *lists, const struct neighbour *neighbour)
{
    struct lists_link *link = lists_link(lists, neighbour);
    struct seal_sum total;
    if ((link->is_informed && link->told_mark >= lists->last_mark) || !neighbour_has_room(neighbour, REPLICA_CONTROL) ||
        !read_total(lists, &total))
        return;
    struct message have = {.type = MESSAGE_HAVE_TALLIES};
    have.mark = lists->last_mark > lists->confirmed_mark ? lists->last_mark : 0;
    seal_sum_fingerprint(have.summary.digest, &total);
    if (have.mark != 0 || (!link->is_informed && total.count > 0))
        neighbour_send(neighbour, &have);
    link->is_informed = true;
    link->told_mark = lists->last_mark;
}

/* Stores a tally. One that was fetched is only announced to the other neighbours, since it may be one of very many. */
static enum alder_status add(struct lists *lists, const struct tally *tally, const struct neighbour *from, bool pushes,
                             struct alder_error *err)
{
    TRY(history_add_tally(lists->env->history, tally, err));
    env_wrote(lists->env);
    lists->written_batch = lists->env->written_batch;
    if (lists->has_listeners)
        buffer_append(&lists->news, tally->marks.data, tally->marks.len);
    struct message push = {.type = MESSAGE_NEW_TALLY, .data = tally->encoded};
    FOR_EACH_NEIGHBOUR (neighbour, lists->neighbours) {
        struct lists_link *link = lists_link(lists, neighbour);
        if (neighbour != from)
            link->is_informed = link->is_informed && pushes && neighbour_send_if_room(neighbour, &push);
    }
    return ALDER_OK;
}

enum alder_status lists_add_own(struct lists *lists, const struct identity *signer, uint32_t era, struct slice marks,
                                struct seal_key *place, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct tally tally;
    TRY(tally_encode(&encoded, &view_of(lists)->state.id, era, marks, signer, err));
    TRY(tally_decode(&tally, buffer_view(&encoded), err));
    *place = tally_place(&tally);
    return add(lists, &tally, NULL, true, err);
}

uint64_t lists_seek_copy(struct lists *lists)
{
    env_wake(lists->env, 0);
    return ++lists->last_mark;
}

/* ---- Taking ---- */

static void fall_behind(struct lists *lists, struct lists_link *link)
{
    if (!link->is_behind || !link->is_owed)
        link->owed_ms = lists->env->now.steady_ms;
    link->is_behind = link->is_owed = true;
}

static void put_off(struct lists *lists, struct lists_link *link)
{
    if (link->is_owed)
        return;
    memset(link->digest, 0, FINGERPRINT_SIZE);
    link->is_owed = true;
    link->owed_ms = lists->env->now.steady_ms + ((uint64_t)PUT_OFF_MS << min_u64(link->refusals, PUT_OFF_SHIFT_MAX));
}

/* ALDER_END if it is of no use, and ALDER_MALFORMED if no honest member sends it. */
static enum alder_status take(struct lists *lists, struct neighbour *from, struct slice encoded, bool was_pushed,
                              struct seal_key *place, struct alder_error *err)
{
    struct env *env = lists->env;
    struct tally tally;
    if (tally_decode(&tally, encoded, err) != ALDER_OK)
        return ALDER_MALFORMED;
    if (!cid_equal(&tally.topic, &view_of(lists)->state.id))
        return error_set(err, ALDER_MALFORMED, "the tally does not belong here");
    *place = tally_place(&tally);
    /* Workers who hold more of the history may have no other way to each other, so a push is passed on all the same. */
    bool is_old = tally.era < tallies_floor(view_of(lists)).clock;
    if (is_old && !was_pushed)
        return ALDER_END;
    enum alder_status status = tallies_find(view_of(lists), place, err);
    if (status != ALDER_END)
        return status == ALDER_OK ? ALDER_END : status;
    TRY(history_check_tally(env->history, &tally, err));
    if (was_pushed && rate_ready_ms(&from->ephemeral_checks, CHECK_BURST_MS) > env->now.steady_ms)
        return ALDER_BUSY;
    rate_spend(&from->ephemeral_checks, env->now.steady_ms, was_pushed ? CHECK_COST_US : 0);
    struct signature_batch batch = {0};
    tally_add_check(&batch, &tally);
    TRY(signature_batch_require(&batch, env->node->histories->verifier, err));
    if (is_old && lists->prune_ms == 0)
        lists->prune_ms = env->now.steady_ms + OLD_STAY_MS;
    return add(lists, &tally, from, was_pushed, err);
}

/* Whether the tally was left behind, and is to be asked for again. */
static bool is_refusal(struct lists *lists, enum alder_status status, const struct alder_error *err,
                       struct dag_reader *items)
{
    if (status == ALDER_MALFORMED)
        dag_fail(items, "%s", err->message);
    else if (status != ALDER_REJECTED && status != ALDER_LIMIT && status != ALDER_BUSY)
        env_check(lists->env, status, err);
    return status != ALDER_OK && status != ALDER_END;
}

static void on_push(struct lists *lists, struct neighbour *from, struct slice encoded, struct dag_reader *items)
{
    struct lists_link *link = lists_link(lists, from);
    struct alder_error err;
    enum alder_status status = take(lists, from, encoded, true, &(struct seal_key){0}, &err);
    if (!is_refusal(lists, status, &err, items))
        return;
    memset(link->digest, 0, FINGERPRINT_SIZE);
    if (status == ALDER_BUSY)
        fall_behind(lists, link);
    else
        put_off(lists, link);
}

static void on_answer(struct lists *lists, struct neighbour *from, const struct message *message,
                      struct dag_reader *items)
{
    struct lists_link *link = lists_link(lists, from);
    if (link->round == 0 || message->round != link->round)
        return;
    if (link->descent.is_fetching != (message->type == MESSAGE_TALLIES) || message->list.count > MEMBERS_PER_ANSWER) {
        dag_fail(items, "that does not answer the question");
        return;
    }
    link->round = 0;
    struct alder_error err;
    if (!link->descent.is_fetching) {
        struct set set = set_of(lists);
        env_check(lists->env, descent_on_sums(&link->descent, &set, items, &err), &err);
        return;
    }
    struct seal_key last = {0};
    bool took_any = false;
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++) {
        enum alder_status status = take(lists, from, dag_read_bytes(items), false, &last, &err);
        link->has_refused |= is_refusal(lists, status, &err, items);
        took_any |= status == ALDER_OK;
    }
    descent_on_members(&link->descent, &last, took_any, message->last);
}

void lists_receive(struct lists *lists, struct neighbour *from, const struct message *message, struct dag_reader *items)
{
    struct lists_link *link = lists_link(lists, from);
    if (message->type == MESSAGE_NEW_TALLY) {
        on_push(lists, from, message->data, items);
    } else if (message->type == MESSAGE_HAVE_TALLIES) {
        memcpy(link->digest, message->summary.digest, FINGERPRINT_SIZE);
        link->asked_mark = message->mark;
        fall_behind(lists, link);
    } else if (message->type == MESSAGE_LEVEL) {
        lists->confirmed_mark = max_u64(lists->confirmed_mark, min_u64(message->mark, link->told_mark));
    } else if (message->type == MESSAGE_TALLIES || message->type == MESSAGE_TALLY_SUMS) {
        on_answer(lists, from, message, items);
    } else {
        answers_note(&link->question, message, message->type == MESSAGE_FETCH_TALLIES, items);
    }
}

/* ---- Passes ---- */

static bool is_passing(const struct lists_link *link)
{
    return link->descent.branches.items != NULL;
}

static bool is_unmet(const struct lists *lists, const struct neighbour *neighbour)
{
    return schedule_link(lists->schedule, neighbour)->unmet && neighbour->strikes == 0;
}

static void begin_pass(struct lists *lists, const struct neighbour *neighbour)
{
    struct lists_link *link = lists_link(lists, neighbour);
    struct seal_sum total;
    if (!env_due(lists->env, link->owed_ms) || (link->awaits_seals && is_unmet(lists, neighbour)) ||
        !read_total(lists, &total))
        return;
    uint8_t own[FINGERPRINT_SIZE];
    seal_sum_fingerprint(own, &total);
    if (memcmp(own, link->digest, FINGERPRINT_SIZE) == 0) {
        link->is_owed = link->is_behind = false;
        link->refusals = 0;
        return;
    }
    FOR_EACH_NEIGHBOUR (other, lists->neighbours) {
        if (is_passing(lists_link(lists, other)) && !env_due(lists->env, link->owed_ms + TURN_MS))
            return;
    }
    struct alder_error err;
    struct set set = set_of(lists);
    struct seal_key floor = tallies_floor(view_of(lists));
    if (!env_check(lists->env, descent_begin(&link->descent, &set, &floor, &err), &err))
        return;
    link->is_owed = link->has_refused = false;
    link->awaits_seals = is_unmet(lists, neighbour);
}

static void end_pass(struct lists *lists, struct lists_link *link, bool is_complete)
{
    descent_close(&link->descent);
    link->round = 0;
    env_wake(lists->env, 0);
    /* The rules that allow a signer, and the events that make room for its tallies, may not have been here yet. */
    if (!is_complete && link->awaits_seals) {
        fall_behind(lists, link);
        return;
    }
    link->is_behind &= link->is_owed;
    if (!is_complete)
        put_off(lists, link);
    link->refusals = is_complete ? 0 : link->refusals + 1;
}

static void go_on(struct lists *lists, const struct neighbour *neighbour)
{
    struct lists_link *link = lists_link(lists, neighbour);
    if (link->round != 0 && !env_due(lists->env, link->asked_ms + ANSWER_WAIT_MS))
        return;
    bool is_done = descent_is_done(&link->descent);
    if (is_done || link->round != 0 || descent_is_futile(&link->descent)) {
        end_pass(lists, link, is_done && !link->has_refused);
        return;
    }
    SCOPED_LIST struct message_list list = {0};
    struct alder_error err;
    struct set set = set_of(lists);
    if (!env_may_write(lists->env) || !env_check(lists->env, descent_ask(&link->descent, &set, &list, &err), &err))
        return;
    link->round = ++lists->last_round;
    link->asked_ms = lists->env->now.steady_ms;
    env_wake(lists->env, link->asked_ms + ANSWER_WAIT_MS);
    struct message question = {.type = link->descent.is_fetching ? MESSAGE_FETCH_TALLIES : MESSAGE_COMPARE_TALLIES,
                               .round = link->round,
                               .summary.latest = link->descent.through};
    neighbour_send_list(neighbour, question, &list);
}

static void report_level(struct lists *lists, const struct neighbour *neighbour)
{
    struct lists_link *link = lists_link(lists, neighbour);
    bool confirms = link->asked_mark != 0 && !link->is_owed && !is_passing(link) &&
                    env_is_durable(lists->env, lists->written_batch);
    struct message level = {
        .type = MESSAGE_LEVEL, .mark = confirms ? link->asked_mark : 0, .skipped = link->missed_beats};
    if (link->is_behind || (!confirms && !link->missed_beats) || !neighbour_send_if_room(neighbour, &level))
        return;
    link->asked_mark -= level.mark;
    link->missed_beats = false;
}

void lists_tick(struct lists *lists)
{
    FOR_EACH_NEIGHBOUR (neighbour, lists->neighbours) {
        struct lists_link *link = lists_link(lists, neighbour);
        tell(lists, neighbour);
        if (link->question.round != 0) {
            struct set set = set_of(lists);
            answers_give(&link->question, &set, lists->env, neighbour, MESSAGE_TALLY_SUMS, MESSAGE_TALLIES);
        }
        if (link->is_owed && !is_passing(link))
            begin_pass(lists, neighbour);
        if (is_passing(link))
            go_on(lists, neighbour);
        report_level(lists, neighbour);
    }
}

bool lists_are_behind(const struct lists *lists)
{
    FOR_EACH_NEIGHBOUR (neighbour, lists->neighbours) {
        if (lists_link(lists, neighbour)->is_behind)
            return true;
    }
    return false;
}

void lists_forget(struct lists *lists, const struct neighbour *neighbour)
{
    descent_close(&lists_link(lists, neighbour)->descent);
    answers_forget(&lists_link(lists, neighbour)->question);
}

void lists_commit_failed(struct lists *lists)
{
    bool lost_any = !env_is_durable(lists->env, lists->written_batch);
    lists->written_batch = 0;
    FOR_EACH_NEIGHBOUR (neighbour, lists->neighbours) {
        if (lost_any)
            put_off(lists, lists_link(lists, neighbour));
    }
}
