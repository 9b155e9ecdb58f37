#include "topic/replicate/files/seeking.h"

enum {
    /* How long a trader that is taking the file may have nothing to give, before the mesh is asked. A new file reaches
     * most members through their neighbours, and they would flood the mesh if they all asked at once. */
    WANT_WAITS_MS = 1000,
    MIRROR_WAITS_MS = 5000,
    FAR_TRIES_MAX = 2,
    FAR_WAIT_MAX_MS = 10000,
    SLOW_AGAIN_MS = 30000, /* How often the mesh is asked for something better than a source that is very slow. */
    REST_MS = 1000,
    REST_MAX_MS = 16000,
};

static uint64_t patience_ms(const struct seeking *seeking)
{
    return neighbours_patience_ms(seeking->asks->traders->neighbours);
}

static void enter(const struct seeking *seeking, struct search *search, enum search_phase phase)
{
    search->phase = phase;
    search->since_ms = seeking->env->now.steady_ms;
    env_wake(seeking->env, 0);
}

static void ask_traders(const struct seeking *seeking, struct search *search, const struct transfer *transfer,
                        const struct trader *only)
{
    bool takes_all =
        transfer_takes_all(transfer) || books_stance(seeking->locating->books, &transfer->file.id) == STANCE_TAKING;
    struct word word = {transfer->file.id, takes_all ? STANCE_TAKING : STANCE_SOME};
    if (seeking->env->now.steady_ms >= search->asked_ms + patience_ms(seeking))
        search->unanswered = 0;
    search->unanswered += words_send_one(seeking->words, only, WORDS_ASK, word);
    search->asked_ms = seeking->env->now.steady_ms;
}

void seeking_meet(const struct seeking *seeking, struct search *search, const struct transfer *transfer,
                  const struct trader *trader)
{
    if (search->phase != SEARCH_NEW)
        ask_traders(seeking, search, transfer, trader);
}

static bool awaits_answers(const struct seeking *seeking, const struct search *search)
{
    return search->unanswered > 0 && !env_due(seeking->env, search->asked_ms + patience_ms(seeking));
}

bool seeking_expects_more(const struct seeking *seeking, const struct search *search)
{
    return awaits_answers(seeking, search) || traders_await_guest(seeking->asks->traders);
}

/* First only the neighbours' neighbours. Returns false if there is no more asking to do. */
static bool ask_mesh(const struct seeking *seeking, struct search *search, const struct transfer *transfer)
{
    if (search->far_tries == FAR_TRIES_MAX || neighbours_count(seeking->asks->traders->neighbours) == 0)
        return false;
    if (!env_due(seeking->env, locating_ready_ms(seeking->locating)))
        return search->is_patient;
    locating_ask(seeking->locating, &transfer->file.id, search->far_tries++ == 0 ? 1 : LOCATE_HOPS_MAX);
    search->far_ms = seeking->env->now.steady_ms;
    enter(seeking, search, SEARCH_FAR);
    return true;
}

static bool must_wait(const struct seeking *seeking, const struct search *search, const struct transfer *transfer)
{
    struct env *env = seeking->env;
    if (search->phase == SEARCH_FAR)
        return !env_due(env, search->since_ms +
                                 (seeking_expects_more(seeking, search) ? FAR_WAIT_MAX_MS : 2 * patience_ms(seeking)));
    uint64_t wait_ms = transfer->ticket != 0 ? WANT_WAITS_MS : MIRROR_WAITS_MS;
    return (awaits_answers(seeking, search) || transfer_count_sources(transfer, STANCE_TAKING) > 0) &&
           !env_due(env, search->since_ms + patience_ms(seeking) + wait_ms);
}

static void rest(const struct seeking *seeking, struct search *search)
{
    search->rest_ms = min_u64(max_u64(2 * search->rest_ms, REST_MS), REST_MAX_MS);
    search->stage = FILE_NOBODY;
    enter(seeking, search, SEARCH_RESTING);
}

/* Whether a source owes blocks that are overdue. It may have stalled, or only be slow. */
static bool has_slow_source(const struct seeking *seeking, const struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->sources.count; i++) {
        const struct trader *trader = transfer->sources.items[i].trader;
        if (!trader->is_shunned && asks_is_overdue(seeking->asks, trader))
            return true;
    }
    return false;
}

static void go_further(const struct seeking *seeking, struct search *search, const struct transfer *transfer)
{
    bool is_slow = has_slow_source(seeking, transfer);
    if (must_wait(seeking, search, transfer) || (is_slow && search->far_tries == 0 && search->far_ms != 0 &&
                                                 !env_due(seeking->env, search->far_ms + SLOW_AGAIN_MS)))
        return;
    if (search->stage == FILE_FETCHING)
        search->stage = FILE_SEEKING;
    if (ask_mesh(seeking, search, transfer) || !seeking->recruit->settled || is_slow)
        return;
    if (transfer->sources.count > 0 && transfer->next_segment < transfer->end_segment)
        enter(seeking, search, SEARCH_SKIPPING);
    else
        rest(seeking, search);
}

static enum supply find_supply(const struct seeking *seeking, const struct search *search, struct transfer *transfer)
{
    enum supply best = SUPPLY_NONE;
    for (size_t i = transfer->open_count; i-- > 0;) {
        enum supply supply = choosing_find_supply(seeking->asks, transfer, transfer->open[i]);
        if (supply == SUPPLY_NONE && search->phase == SEARCH_SKIPPING)
            transfer_skip(transfer, seeking->asks->parts, i);
        best = supply > best ? supply : best;
    }
    return best;
}

static void begin(const struct seeking *seeking, struct search *search, const struct transfer *transfer)
{
    search->far_tries = 0;
    ask_traders(seeking, search, transfer, NULL);
    enter(seeking, search, SEARCH_NEAR);
}

void seeking_tick(const struct seeking *seeking, struct search *search, struct transfer *transfer)
{
    struct parts *parts = seeking->asks->parts;
    /* What the user wants may be here already, and is then nobody else's business. */
    if (search->phase == SEARCH_NEW && transfer->ticket != 0 && !transfer_is_surveyed(transfer))
        return;
    if (search->phase == SEARCH_NEW)
        begin(seeking, search, transfer);
    enum supply supply = find_supply(seeking, search, transfer);
    if (supply == SUPPLY_SOME) {
        search->stage = FILE_FETCHING;
        search->phase = search->phase == SEARCH_SKIPPING ? SEARCH_SKIPPING : SEARCH_NEAR;
        search->since_ms = seeking->env->now.steady_ms;
        search->far_tries = 0;
    } else if (search->phase == SEARCH_SKIPPING) {
        if (transfer->open_count > 0 || transfer->next_segment < transfer->end_segment)
            return;
        transfer_rewind(transfer, parts, transfer->gap_segment);
        rest(seeking, search);
    } else if (search->phase == SEARCH_RESTING) {
        if (transfer->open_count == 0 || !env_due(seeking->env, search->since_ms + search->rest_ms))
            return;
        transfer_rewind(transfer, parts, transfer->open[0]->segment);
        begin(seeking, search, transfer);
    } else if (supply == SUPPLY_NONE) {
        go_further(seeking, search, transfer);
    }
}
