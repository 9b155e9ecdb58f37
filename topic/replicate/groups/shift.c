#include "topic/replicate/groups/shift.h"

#include <stdlib.h>

#include "topic/history/write/tallying.h"

enum {
    BEAT_MS = 2000,
    BEAT_GAP_MS = 20,
    TALLY_GAP_MS = 200,
    LOOK_MS = 1000,
    LOOK_MAX_MS = 30000, /* No neighbour and no recorded beat keeps a worker from starting for longer. */
    COPY_WAIT_MS = 3000,
    ORPHAN_MS = 2000, /* For the handlers of a worker that was killed to end. */
    UNSAVED_PAUSE = 2048,
    UNSAVED_MAX = 2 * CHORES_WAITING_MAX,
};

static void enter(struct shift *shift, unsigned phase)
{
    shift->phase = phase;
    shift->phase_ms = shift->unsettled_ms = shift->env->now.steady_ms;
    shift->tray.has_changed = true;
}

void shift_init(struct shift *shift, struct board *board, const struct worker_terms *terms)
{
    struct env *env = board->env;
    *shift = (struct shift){env,
                            board->lists,
                            board,
                            terms->ticket,
                            terms->nonce,
                            terms->identity,
                            .naming = {env, .name_len = terms->group.len},
                            .stepped_ms = env->now.steady_ms,
                            .stop_ms = MOMENT_NEVER};
    memcpy(shift->naming.name, terms->group.data, terms->group.len);
    crew_init(&shift->crew, env, 0);
    tray_init(&shift->tray, env, terms->capacity);
    enter(shift, SHIFT_LOOKING);
}

void shift_free(struct shift *shift)
{
    crew_free(&shift->crew);
    tray_free(&shift->tray);
    free(shift->finished.items);
}

static void tell(struct shift *shift, const chore_list *starts)
{
    struct worker_news news = shift->news, *told = &shift->told;
    news.starts = starts->items;
    news.start_count = starts->count;
    bool is_same = news.stage == told->stage && news.workers == told->workers && news.cleared == told->cleared &&
                   news.settled == told->settled && news.saved == told->saved;
    if (!shift->is_abandoned && (!is_same || starts->count > 0))
        shift->env->port->worker_news(shift->env->context, shift->ticket, &news);
    *told = shift->news;
}

static void end(struct shift *shift, enum worker_stage stage, const struct alder_error *cause)
{
    shift->news.stage = stage;
    shift->news.cause = cause;
    tell(shift, &(chore_list){0});
    shift->news.cause = shift->told.cause = NULL;
    enter(shift, SHIFT_OVER);
}

void shift_fail(struct shift *shift, const struct alder_error *cause)
{
    if (shift->phase != SHIFT_OVER)
        end(shift, WORKER_FAILED, cause);
}

/* ---- The reader's steps ---- */

static enum alder_status take_step(struct shift *shift, const struct chore *chore, struct alder_error *err)
{
    struct event_mark mark;
    enum alder_status status = naming_mark(&shift->naming, chore, &mark, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_NOT_FOUND, "the host lacks the key of event %s", cid_format(&chore->event).text);
    TRY(status);
    switch (chore->step) {
    case CHORE_OFFER:
        status = tallies_find_mark(history_pending(shift->env->history), &mark, err);
        if (status == ALDER_OK)
            tray_pass_over(&shift->tray);
        return status == ALDER_END ? tray_offer(&shift->tray, chore, &mark, err) : status;
    case CHORE_FINISH:
        if (shift->finished.count >= UNSAVED_MAX)
            return error_set(err, ALDER_LIMIT, "%d finished events have not been saved", UNSAVED_MAX);
        tray_finish(&shift->tray, &mark);
        return ARRAY_APPEND(&shift->finished, ((struct finished_mark){mark, era_of(chore->clock)}), err);
    case CHORE_HOLD:
        return tray_hold(&shift->tray, chore, &mark, err);
    case CHORE_FORGET:
        tray_forget(&shift->tray, &mark);
        return ALDER_OK;
    default:
        return error_set(err, ALDER_MALFORMED, "a worker cannot take step %u", (unsigned)chore->step);
    }
}

enum alder_status shift_take_steps(struct shift *shift, const struct chore *steps, size_t count,
                                   struct alder_error *err)
{
    shift->stepped_ms = shift->env->now.steady_ms;
    if (shift->phase == SHIFT_SILENT)
        enter(shift, SHIFT_LOOKING);
    for (size_t i = 0; i < count; i++)
        TRY(take_step(shift, &steps[i], err));
    return ALDER_OK;
}

void shift_stop(struct shift *shift, bool is_abandoned)
{
    shift->is_abandoned = is_abandoned;
    uint64_t delay_ms = is_abandoned && shift->tray.in_hand > 0 ? ORPHAN_MS : 0;
    shift->stop_ms = min_u64(shift->stop_ms, shift->env->now.steady_ms + delay_ms);
}

/* ---- Tallying ---- */

static size_t untallied(const struct shift *shift)
{
    return shift->finished.count - shift->tallied;
}

static bool write_tally(struct shift *shift)
{
    struct event_mark marks[TALLY_MARKS_MAX];
    size_t count = min_size(untallied(shift), TALLY_MARKS_MAX);
    uint64_t era = 0;
    for (size_t i = 0; i < count; i++) {
        marks[i] = shift->finished.items[shift->tallied + i].mark;
        era = max_u64(era, shift->finished.items[shift->tallied + i].era);
    }
    struct alder_error err;
    struct slice bytes = {(const uint8_t *)marks, count * MARK_SIZE};
    if (!env_check(shift->env,
                   lists_add_own(shift->lists, shift->signer, (uint32_t)era, bytes, &shift->last_tally, &err), &err))
        return false;
    shift->tallied += count;
    shift->tally_ms = shift->env->now.steady_ms + TALLY_GAP_MS;
    return true;
}

static bool is_tally_due(struct shift *shift)
{
    return untallied(shift) >= TALLY_MARKS_MAX ||
           (untallied(shift) > 0 && (shift->stop_ms != MOMENT_NEVER || env_due(shift->env, shift->tally_ms)));
}

void shift_tally(struct shift *shift)
{
    if (shift->saving > 0 && env_is_durable(shift->env, shift->saving_batch)) {
        ARRAY_REMOVE(&shift->finished, 0, shift->saving);
        shift->news.saved += shift->saving;
        shift->tallied -= shift->saving;
        shift->saving = 0;
    }
    while (shift->signer != NULL && is_tally_due(shift) && env_may_write(shift->env) && write_tally(shift))
        continue;
    if (shift->saving == 0 && shift->tallied > 0) {
        shift->saving = shift->tallied;
        shift->saving_batch = shift->lists->written_batch;
        if (env_is_durable(shift->env, shift->saving_batch))
            env_wake(shift->env, 0);
    }
}

void shift_commit_failed(struct shift *shift)
{
    shift->tallied = shift->saving = 0;
    shift->tally_ms = shift->env->now.steady_ms + BEAT_MS;
}

/* ---- Beating ---- */

static enum alder_status write_beat(struct shift *shift, bool leaves, struct alder_error *err)
{
    struct crew *crew = &shift->crew;
    SCOPED(buffer_free) struct buffer busy = {0};
    SCOPED(buffer_free) struct buffer claims = {0};
    tray_list(&shift->tray, TASK_IN_HAND, &busy);
    tray_list(&shift->tray, TASK_CLAIMED, &claims);
    for (size_t i = shift->tallied; i < shift->finished.count && busy.len < (size_t)BEAT_BUSY_MAX * MARK_SIZE; i++)
        buffer_append(&busy, &shift->finished.items[i].mark, MARK_SIZE);
    TRY(buffer_status(busy.failed ? &busy : &claims, err));

    const struct history_view *view = history_pending(shift->env->history);
    if (tallies_find(view, &shift->last_tally, NULL) != ALDER_OK)
        shift->last_tally = (struct seal_key){0};
    bool asks = crew->must_ask || shift->tray.must_ask || shift->has_left;
    struct echo echoes[BEAT_ECHOES_MAX];
    struct beat beat = {view->state.id,
                        .nonce = shift->nonce,
                        .leaves = leaves,
                        .tags = naming_tags(&shift->naming),
                        .busy = buffer_view(&busy),
                        .claims = buffer_view(&claims),
                        .era = (uint32_t)shift->last_tally.clock,
                        .tally = shift->last_tally.cid};
    beat.echoes = crew_begin_beat(crew, echoes);
    beat.serial = crew->last_serial;
    beat.asks = shift->asks = asks ? beat.serial : shift->asks;
    shift->tray.must_ask = shift->tray.must_tell = false;
    shift->beat_ms = shift->env->now.steady_ms;
    TRY(board_post_own(shift->board, &beat, shift->signer, err));
    shift->has_left = leaves;
    return ALDER_OK;
}

static void beat_if_due(struct shift *shift)
{
    bool leaves = shift->phase >= SHIFT_SILENT && untallied(shift) == 0;
    if (shift->naming.tag_count == 0 || (leaves && shift->has_left))
        return;
    bool is_urgent = leaves != shift->has_left || shift->crew.must_ask || shift->crew.must_answer ||
                     shift->tray.must_ask || shift->tray.must_tell;
    struct alder_error err;
    if (env_due(shift->env, shift->beat_ms + (is_urgent ? BEAT_GAP_MS : BEAT_MS)))
        env_check(shift->env, write_beat(shift, leaves, &err), &err);
}

/* ---- Phases ---- */

static bool may_sign(const struct shift *shift, const struct identity *identity)
{
    return shift->env->exclusion.kind < EXCLUSION_REMOVED &&
           history_may_work(shift->env->history, &identity->id, &identity->certificate.device);
}

static bool find_signer(struct shift *shift)
{
    if (shift->signer != NULL)
        return may_sign(shift, shift->signer);
    const struct keyring *keyring = shift->env->node->histories->keyring;
    for (size_t i = 0; shift->signer == NULL && i < keyring->identities.count; i++) {
        const struct identity *identity = keyring->identities.items[i];
        if ((shift->wanted == NULL || peer_id_equal(&shift->wanted->id, &identity->id)) && may_sign(shift, identity))
            shift->signer = identity;
    }
    return shift->signer != NULL;
}

static bool has_looked(struct shift *shift, bool is_settled)
{
    if (!is_settled)
        shift->unsettled_ms = MOMENT_NEVER;
    else
        shift->unsettled_ms = min_u64(shift->unsettled_ms, shift->env->now.steady_ms);
    uint64_t look_ms = max_u64(LOOK_MS, neighbours_patience_ms(shift->lists->neighbours));
    return env_due(shift->env, shift->phase_ms + LOOK_MAX_MS) ||
           (is_settled && env_due(shift->env, shift->unsettled_ms + look_ms) && !crew_has_doubts(&shift->crew));
}

/* The rules that allow it may still be on their way. */
static void do_without_signer(struct shift *shift, bool is_settled)
{
    const struct descriptor *rules = history_descriptor(shift->env->history);
    struct alder_error cause;
    if (shift->stop_ms != MOMENT_NEVER) {
        end(shift, WORKER_STOPPED, NULL);
    } else if (rules != NULL && (rules->ephemeral || rules->kind == NAME_INBOX)) {
        error_set(&cause, ALDER_INVALID, "an ephemeral topic or an inbox can have no shared group");
        shift_fail(shift, &cause);
    } else if (shift->signer != NULL || (rules != NULL && has_looked(shift, is_settled))) {
        error_set(&cause, ALDER_REJECTED,
                  "only those who may publish to \"%s\", or are its listed readers, can be workers",
                  history_state(shift->env->history)->name.text);
        shift_fail(shift, &cause);
    }
}

/* Under its first tag, or another while there are workers whose group it cannot tell, others may come to know it. */
static void note_new_tag(struct shift *shift)
{
    uint64_t stranger_ms = shift->crew.stranger_ms;
    bool has_strangers = stranger_ms != 0 && shift->env->now.steady_ms < stranger_ms + BEAT_LIFE_MS;
    if (shift->phase <= SHIFT_WORKING && (shift->crew.last_serial == 0 || has_strangers))
        enter(shift, SHIFT_LOOKING);
    shift->naming.has_new_tag = false;
    shift->crew.must_ask = true;
    shift->crew.seen_stamp = 0;
    env_wake(shift->env, 0);
}

static void advance(struct shift *shift, bool is_settled)
{
    if (shift->naming.has_new_tag)
        note_new_tag(shift);
    if (shift->phase != SHIFT_STOPPING && env_due(shift->env, shift->stop_ms))
        enter(shift, SHIFT_STOPPING);
    if (shift->phase <= SHIFT_WORKING && env_due(shift->env, shift->stepped_ms + WORKER_SILENCE_MS))
        enter(shift, SHIFT_SILENT);
    if (shift->phase == SHIFT_LOOKING && has_looked(shift, is_settled))
        enter(shift, SHIFT_WORKING);
    if (shift->phase != SHIFT_WORKING)
        tray_drop_claims(&shift->tray);
}

static bool has_stopped(struct shift *shift)
{
    if (env_due(shift->env, shift->phase_ms + COPY_WAIT_MS))
        return true;
    if (shift->finished.count > 0 || (!shift->has_left && shift->naming.tag_count > 0))
        return false;
    if (shift->copy_mark == 0)
        shift->copy_mark = lists_seek_copy(shift->lists);
    return shift->lists->confirmed_mark >= shift->copy_mark || neighbours_count(shift->lists->neighbours) == 0;
}

void shift_tick(struct shift *shift, struct shift_weather weather)
{
    if (!find_signer(shift)) {
        do_without_signer(shift, weather.is_settled);
        return;
    }
    /* A change of the identity's key makes it another worker, which the rest have yet to hear. */
    uint64_t self = beat_worker_of(&shift->signer->id, &shift->signer->certificate.device, shift->nonce);
    if (self != shift->crew.self) {
        crew_free(&shift->crew);
        crew_init(&shift->crew, shift->env, self);
        shift->naming.has_new_tag = shift->naming.tag_count > 0;
    }
    shift->tray.has_changed |= crew_update(&shift->crew, shift->board, &shift->naming);
    advance(shift, weather.is_settled);
    SCOPED_ARRAY chore_list starts = {0};
    bool keeps_up = untallied(shift) < TALLY_MARKS_MAX && shift->finished.count < UNSAVED_PAUSE;
    if (shift->phase == SHIFT_WORKING && shift->stop_ms == MOMENT_NEVER && weather.may_start && keeps_up)
        tray_choose(&shift->tray, &shift->crew, &starts);
    beat_if_due(shift);
    if (shift->news.cleared != shift->tray.cleared)
        shift->news.settled = tray_tidy(&shift->tray);
    shift->news.cleared = shift->tray.cleared;
    shift->news.workers = crew_count_live(&shift->crew);
    shift->news.stage = shift->phase == SHIFT_LOOKING ? WORKER_LOOKING : WORKER_WORKING;
    if (shift->phase == SHIFT_STOPPING && has_stopped(shift))
        end(shift, WORKER_STOPPED, NULL);
    else
        tell(shift, &starts);
}
