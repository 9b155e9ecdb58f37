#include "topic/replicate/groups/board.h"

#include <stdlib.h>

#include "topic/history/write/tallying.h"

enum {
    POSTINGS_MAX = 1024,
    POSTINGS_PER_PEER_MAX = 256,
    /* A worker beats at most 50 times a second. Members allow twice that, since delays bunch beats up. */
    BEAT_COST_US = 10000,
    BEAT_BURST_MS = 1000,
    CHECK_COST_US = 250,
    CHECK_BURST_MS = 1000,
};

static struct board_link *link_of(const struct board *board, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, board->annex);
}

static void take_down(struct board *board, struct posting *posting)
{
    buffer_free(&posting->encoded);
    ARRAY_REMOVE(&board->postings, (size_t)(posting - board->postings.items), 1);
}

void board_close(struct board *board)
{
    for (size_t i = 0; i < board->postings.count; i++)
        buffer_free(&board->postings.items[i].encoded);
    free(board->postings.items);
}

static struct posting *find(const struct board *board, uint64_t worker)
{
    for (size_t i = 0; i < board->postings.count; i++)
        if (board->postings.items[i].beat.worker == worker)
            return &board->postings.items[i];
    return NULL;
}

size_t board_first_after(const struct board *board, uint64_t stamp)
{
    size_t index = board->postings.count;
    while (index > 0 && board->postings.items[index - 1].stamp > stamp)
        index--;
    return index;
}

static enum alder_status post(struct board *board, struct slice encoded, uint64_t source, struct alder_error *err)
{
    struct posting posting = {.stamp = ++board->last_stamp, .posted_ms = board->env->now.steady_ms, .source = source};
    buffer_append(&posting.encoded, encoded.data, encoded.len);
    enum alder_status status = buffer_status(&posting.encoded, err);
    if (status == ALDER_OK)
        status = beat_decode(&posting.beat, buffer_view(&posting.encoded), err);
    struct posting *earlier = status == ALDER_OK ? find(board, posting.beat.worker) : NULL;
    if (earlier != NULL) {
        posting.rate = earlier->rate;
        take_down(board, earlier);
    }
    rate_spend(&posting.rate, posting.posted_ms, BEAT_COST_US);
    if (status == ALDER_OK)
        status = ARRAY_APPEND(&board->postings, posting, err);
    if (status != ALDER_OK)
        buffer_free(&posting.encoded);
    env_wake(board->env, 0);
    return status;
}

enum alder_status board_post_own(struct board *board, const struct beat *beat, const struct identity *signer,
                                 struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    TRY(beat_encode(&encoded, beat, signer, err));
    return post(board, buffer_view(&encoded), 0, err);
}

static bool is_wanted(const struct board *board, const struct beat *beat)
{
    const struct posting *earlier = find(board, beat->worker);
    if (earlier != NULL)
        return beat->serial > earlier->beat.serial &&
               rate_ready_ms(&earlier->rate, BEAT_BURST_MS) <= board->env->now.steady_ms;
    size_t of_peer = 0;
    for (size_t i = 0; i < board->postings.count; i++)
        of_peer += peer_id_equal(&board->postings.items[i].beat.peer, &beat->peer);
    return board->postings.count < POSTINGS_MAX && of_peer < POSTINGS_PER_PEER_MAX;
}

/* A beat no longer holds the events that its worker has tallied, so it must not count before that tally does. */
static bool follows_its_tally(const struct board *board, const struct beat *beat)
{
    const struct history_view *view = history_pending(board->env->history);
    return cid_is_none(&beat->tally) || beat->era < tallies_floor(view).clock ||
           tallies_find(view, &(struct seal_key){beat->era, beat->tally}, NULL) == ALDER_OK;
}

static enum alder_status take(struct board *board, struct neighbour *from, struct slice encoded,
                              struct alder_error *err)
{
    struct env *env = board->env;
    struct beat beat;
    if (beat_decode(&beat, encoded, err) != ALDER_OK)
        return ALDER_MALFORMED;
    if (!cid_equal(&beat.topic, &history_state(env->history)->id))
        return error_set(err, ALDER_MALFORMED, "the beat does not belong here");
    if (!is_wanted(board, &beat))
        return ALDER_END;
    struct lists_link *lists = lists_link(board->lists, from);
    if (lists->is_behind) {
        lists->missed_beats = true;
        return ALDER_END;
    }
    if (!history_may_work(env->history, &beat.peer, &beat.device) || !follows_its_tally(board, &beat) ||
        rate_ready_ms(&from->ephemeral_checks, CHECK_BURST_MS) > env->now.steady_ms)
        return ALDER_END;
    rate_spend(&from->ephemeral_checks, env->now.steady_ms, CHECK_COST_US);
    struct signature_batch batch = {0};
    beat_add_check(&batch, &beat);
    TRY(signature_batch_require(&batch, env->node->histories->verifier, err));
    return post(board, encoded, from->serial, err);
}

void board_on_beat(struct board *board, struct neighbour *from, struct slice encoded, struct dag_reader *items)
{
    struct alder_error err;
    enum alder_status status = take(board, from, encoded, &err);
    if (status == ALDER_MALFORMED)
        dag_fail(items, "%s", err.message);
    else
        env_check(board->env, status, &err);
}

void board_repeat(struct board *board, const struct neighbour *neighbour)
{
    link_of(board, neighbour)->sent_stamp = 0;
}

static void pass_on(struct board *board, const struct neighbour *neighbour)
{
    struct board_link *link = link_of(board, neighbour);
    for (size_t i = board_first_after(board, link->sent_stamp); i < board->postings.count; i++) {
        const struct posting *posting = &board->postings.items[i];
        struct message message = {.type = MESSAGE_BEAT, .data = posting->beat.encoded};
        if (posting->source != neighbour->serial && !neighbour_send_if_room(neighbour, &message))
            return;
        link->sent_stamp = posting->stamp;
    }
}

void board_tick(struct board *board)
{
    while (board->postings.count > 0 && env_due(board->env, board->postings.items[0].posted_ms + BEAT_LIFE_MS))
        take_down(board, &board->postings.items[0]);
    if (board->postings.count == 0)
        return;
    FOR_EACH_NEIGHBOUR (neighbour, board->neighbours) {
        if (lists_link(board->lists, neighbour)->is_informed)
            pass_on(board, neighbour);
    }
}
