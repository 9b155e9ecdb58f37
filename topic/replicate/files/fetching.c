#include "topic/replicate/files/fetching.h"

#include <stdlib.h>

#include "topic/history/write/files.h"

enum { WANTS_MAX = 256, PROGRESS_MS = 100 };

#define FOR_EACH_FETCH(name, fetching) for (struct fetch * (name) = (fetching)->first; (name); (name) = (name)->next)

static bool is_of(const struct fetch *fetch, const struct file_id *file)
{
    return file_id_equal(&fetch->transfer.file.id, file);
}

static bool is_mirror(const struct fetch *fetch)
{
    return fetch->transfer.ticket == 0 && !fetch->is_stopped;
}

/* ---- Starting ---- */

static uint64_t rank(const struct transfer *transfer)
{
    return (uint64_t)(transfer->ticket == 0) << 32 | (transfer->end_leaf - transfer->first_leaf);
}

static struct fetch *add(struct fetching *fetching, const struct file_ref *file, const struct file_want *want)
{
    struct fetch *fetch = calloc(1, sizeof *fetch);
    if (fetch == NULL)
        return NULL;
    transfer_init(&fetch->transfer, file, want);
    struct fetch **link = &fetching->first;
    while (*link != NULL && rank(&(*link)->transfer) <= rank(&fetch->transfer))
        link = &(*link)->next;
    fetch->next = *link;
    *link = fetch;
    ++*(want->ticket != 0 ? &fetching->want_count : &fetching->mirror_count);
    env_wake(fetching->env, 0);
    return fetch;
}

static enum alder_status fail_unnamed(struct alder_error *err)
{
    return error_set(err, ALDER_NOT_FOUND,
                     "the event that names the file is deleted, expired, withdrawn or no longer held here");
}

enum alder_status fetching_want(struct fetching *fetching, const struct file_want *want, struct alder_error *err)
{
    struct env *env = fetching->env;
    struct file_entry file;
    if (!books_find(fetching->books, &want->file, &file))
        return fail_unnamed(err);
    if (fetching->want_count == WANTS_MAX)
        return error_set(err, ALDER_BUSY, "%d fetches are waiting in this topic already", WANTS_MAX);
    TRY(history_ask_for_file(env->history, &want->file, env->now.steady_ms, err));
    env_wrote(env);
    struct fetch *fetch = add(fetching, &file.ref, want);
    if (fetch == NULL)
        return error_no_memory(err);
    fetch->search.is_patient = true;
    return ALDER_OK;
}

bool fetching_is_mirroring(const struct fetching *fetching, const struct file_id *file)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (is_mirror(fetch) && is_of(fetch, file))
            return true;
    }
    return false;
}

void fetching_mirror(struct fetching *fetching, const struct file_ref *file, bool is_patient)
{
    if (fetching_is_mirroring(fetching, &file->id))
        return;
    struct fetch *fetch = add(fetching, file, &(struct file_want){.end_leaf = UINT32_MAX});
    if (fetch != NULL)
        fetch->search.is_patient = is_patient;
    fetching->has_missed |= fetch == NULL;
    fetching->env->progressed = true;
}

/* ---- Ending ---- */

/* What it has brought is still to be synced. Nobody hears of it again. */
static void stop(struct fetching *fetching, struct fetch *fetch)
{
    if (fetch->is_stopped)
        return;
    --*(fetch->transfer.ticket != 0 ? &fetching->want_count : &fetching->mirror_count);
    transfer_stop(&fetch->transfer, fetching->parts);
    fetch->is_stopped = fetch->is_ending = true;
    fetching->env->progressed = true;
    env_wake(fetching->env, 0);
}

static void tell(struct fetching *fetching, struct fetch *fetch, struct file_progress progress)
{
    fetch->told = progress;
    fetch->told_ms = fetching->env->now.steady_ms;
    if (fetch->transfer.ticket != 0 && !fetch->is_stopped)
        fetching->env->port->file_progress(fetching->env->context, fetch->transfer.ticket, &progress);
}

/* With a cause it has failed. */
static void end(struct fetching *fetching, struct fetch *fetch, const struct alder_error *cause)
{
    struct file_progress progress = {.stage = cause != NULL ? FILE_FAILED : FILE_DONE, .cause = cause};
    transfer_measure(&fetch->transfer, &progress);
    tell(fetching, fetch, progress);
    stop(fetching, fetch);
    struct fetch **link = &fetching->first;
    while (*link != fetch)
        link = &(*link)->next;
    *link = fetch->next;
    free(fetch);
}

void fetching_unwant(struct fetching *fetching, uint64_t ticket)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (fetch->transfer.ticket == ticket)
            stop(fetching, fetch);
    }
}

void fetching_recount(struct fetching *fetching, const struct file_ref *file)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (is_of(fetch, &file->id) && fetch->is_stopped && fetch->saving.unsynced > 0)
            return;
    }
    struct fetch *fetch = add(fetching, file, &(struct file_want){0});
    if (fetch == NULL)
        return;
    stop(fetching, fetch);
    saving_note_gain(&fetch->saving, fetching->env->now.steady_ms);
}

void fetching_fail(struct fetching *fetching, const struct file_id *file, const struct alder_error *cause)
{
    for (struct fetch *fetch = fetching->first, *next; fetch != NULL; fetch = next) {
        next = fetch->next;
        if (is_of(fetch, file))
            end(fetching, fetch, cause);
    }
}

void fetching_close(struct fetching *fetching, const struct alder_error *cause)
{
    while (fetching->first != NULL)
        end(fetching, fetching->first, cause);
}

/* ---- Where things stand ---- */

enum stance fetching_stance(struct fetching *fetching, const struct file_id *file)
{
    enum stance stance = books_stance(fetching->books, file);
    FOR_EACH_FETCH (fetch, fetching) {
        enum stance own = transfer_takes_all(&fetch->transfer) ? STANCE_TAKING : STANCE_SOME;
        if (stance != STANCE_UNKNOWN && own > stance && !fetch->is_stopped && is_of(fetch, file))
            stance = own;
    }
    return stance == STANCE_TAKING && fetching->parts->failure != NULL ? STANCE_NO_ROOM : stance;
}

bool fetching_seeks(const struct fetching *fetching, const struct file_id *file)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (!fetch->is_ending && is_of(fetch, file))
            return true;
    }
    return false;
}

size_t fetching_count_coming(const struct fetching *fetching)
{
    size_t count = 0;
    FOR_EACH_FETCH (fetch, fetching) {
        count += is_mirror(fetch) && (!fetch->search.is_patient || fetch->search.stage == FILE_FETCHING);
    }
    return fetching->parts->failure == NULL ? count : 0;
}

/* ---- Inputs ---- */

void fetching_meet(struct fetching *fetching, const struct trader *trader)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (!fetch->is_ending)
            seeking_meet(&fetching->seeking, &fetch->search, &fetch->transfer, trader);
    }
}

void fetching_forget(struct fetching *fetching, struct trader *trader)
{
    FOR_EACH_FETCH (fetch, fetching)
        transfer_note_source(&fetch->transfer, trader, STANCE_UNKNOWN);
}

void fetching_on_word(struct fetching *fetching, struct trader *from, struct word word, bool is_answer)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (fetch->is_stopped || !is_of(fetch, &word.file))
            continue;
        transfer_note_source(&fetch->transfer, from, word.stance);
        fetch->search.unanswered -= is_answer && fetch->search.unanswered > 0;
    }
}

/* One transfer's sync serves all of the file's. */
void fetching_note_gain(struct fetching *fetching, const struct file_id *file)
{
    struct fetch *last = NULL;
    FOR_EACH_FETCH (fetch, fetching) {
        if (!fetch->is_ending && is_of(fetch, file)) {
            fetch->search.rest_ms = 0;
            last = fetch;
        }
    }
    if (last != NULL)
        saving_note_gain(&last->saving, fetching->env->now.steady_ms);
    else if (books_find_ref(fetching->books, file) != NULL)
        fetching_recount(fetching, &fetching->books->recent);
}

static void start_over(struct fetching *fetching, struct fetch *fetch)
{
    transfer_rewind(&fetch->transfer, fetching->parts, transfer_first_segment(&fetch->transfer));
    fetch->is_ending = fetch->saving.is_last = false;
    if (fetch->saving.phase == SAVING_NOTED)
        fetch->saving.phase = SAVING_IDLE;
}

void fetching_on_sync(struct fetching *fetching, const struct block_job *job, const struct block_outcome *outcome)
{
    struct fetch *syncer = fetching->first;
    while (syncer != NULL && !saving_on_sync(&syncer->saving, job, outcome))
        syncer = syncer->next;
    if (syncer == NULL)
        return;
    if (outcome->cause == NULL) {
        if (syncer->is_ending && !syncer->is_stopped)
            parts_note_disk(fetching->parts, NULL);
        return;
    }
    /* What was not durable is lost. */
    parts_note_disk(fetching->parts, outcome->cause);
    FOR_EACH_FETCH (fetch, fetching) {
        if (!fetch->is_stopped && is_of(fetch, &job->file.id))
            start_over(fetching, fetch);
    }
    if (syncer->is_stopped)
        end(fetching, syncer, outcome->cause);
}

void fetching_commit_failed(struct fetching *fetching)
{
    FOR_EACH_FETCH (fetch, fetching)
        saving_commit_failed(&fetch->saving);
}

/* ---- Ticks ---- */

/* Ends what the history no longer calls for. */
static void review(struct fetching *fetching)
{
    fetching->seen_changes = books_totals(fetching->books)->changes;
    for (struct fetch *fetch = fetching->first, *next; fetch != NULL; fetch = next) {
        next = fetch->next;
        struct file_entry file;
        struct alder_error cause;
        if (!books_find(fetching->books, &fetch->transfer.file.id, &file)) {
            fail_unnamed(&cause);
            end(fetching, fetch, &cause);
        } else if (is_mirror(fetch) && !files_policy_takes(history_state(fetching->env->history), file.ref.size)) {
            stop(fetching, fetch);
        }
    }
}

static void run(struct fetching *fetching, struct fetch *fetch)
{
    struct transfer *transfer = &fetch->transfer;
    transfer_advance(transfer, fetching->parts);
    fetch->is_ending = transfer_is_complete(transfer);
    if (fetch->is_ending)
        return;
    /* The disk is the truth, and the books may not know yet that something is missing from it. */
    if (fetch->search.phase == SEARCH_NEW && transfer->ticket != 0 && transfer_is_surveyed(transfer))
        saving_note_gain(&fetch->saving, fetching->env->now.steady_ms);
    enum file_stage stage = fetch->search.stage;
    seeking_tick(&fetching->seeking, &fetch->search, transfer);
    fetching->env->progressed |= stage != fetch->search.stage;
    choosing_ask(fetching->seeking.asks, transfer, seeking_expects_more(&fetching->seeking, &fetch->search));
    if (is_mirror(fetch) && fetch->search.stage == FILE_NOBODY) {
        fetching->has_missed = true;
        stop(fetching, fetch);
    }
}

static void report(struct fetching *fetching, struct fetch *fetch)
{
    const struct alder_error *failure = fetching->parts->failure;
    struct file_progress now = {.stage = failure != NULL ? FILE_NO_ROOM : fetch->search.stage, .cause = failure};
    transfer_measure(&fetch->transfer, &now);
    const struct file_progress *told = &fetch->told;
    if (now.stage != told->stage || now.ready_leaf > told->ready_leaf ||
        ((now.leaves != told->leaves || now.sources != told->sources) &&
         env_due(fetching->env, fetch->told_ms + PROGRESS_MS)))
        tell(fetching, fetch, now);
}

static bool is_being_saved(const struct fetching *fetching, const struct file_id *file)
{
    FOR_EACH_FETCH (fetch, fetching) {
        if (saving_is_busy(&fetch->saving) && is_of(fetch, file))
            return true;
    }
    return false;
}

/* The traders hear of it if they were told that this node takes the file, or if it has become or ceased to be whole. */
static void finish(struct fetching *fetching, struct fetch *fetch)
{
    struct file_id file = fetch->transfer.file.id;
    bool is_whole = fetch->saving.whole;
    if (!fetch->is_stopped && transfer_takes_all(&fetch->transfer) && !is_whole) {
        start_over(fetching, fetch);
        return;
    }
    bool is_news = fetch->search.phase != SEARCH_NEW || fetch->transfer.ticket == 0;
    end(fetching, fetch, NULL);
    enum stance stance = is_news ? fetching_stance(fetching, &file) : STANCE_TAKING;
    if (stance != STANCE_TAKING)
        words_send_one(fetching->seeking.words, NULL, WORDS_TELL, (struct word){file, stance});
}

static void save(struct fetching *fetching, struct fetch *fetch)
{
    struct saving *saving = &fetch->saving;
    const struct file_ref *file = &fetch->transfer.file;
    bool is_saved = saving_tick(saving, fetching->env, &file->id);
    if (is_saved || (fetch->is_stopped && saving->phase == SAVING_IDLE && saving->unsynced == 0))
        finish(fetching, fetch);
    else if (!is_being_saved(fetching, &file->id))
        saving_start(saving, fetching->parts, file, fetch->is_ending);
}

void fetching_tick(struct fetching *fetching)
{
    if (fetching->seen_changes != books_totals(fetching->books)->changes)
        review(fetching);
    FOR_EACH_FETCH (fetch, fetching)
        saving_tick(&fetch->saving, fetching->env, &fetch->transfer.file.id);
    for (struct fetch *fetch = fetching->first, *next; fetch != NULL; fetch = next) {
        next = fetch->next;
        if (!fetch->is_ending)
            run(fetching, fetch);
        if (fetch->transfer.ticket != 0 && !fetch->is_stopped)
            report(fetching, fetch);
        save(fetching, fetch);
    }
    /* With nothing left to write, nothing would show that the disk works again. */
    if (fetching->first == NULL)
        parts_note_disk(fetching->parts, NULL);
}
