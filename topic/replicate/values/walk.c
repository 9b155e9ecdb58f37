#include "topic/replicate/values/walk.h"

#include "topic/history/write/admit_kept.h"

enum {
    PAUSE_MS = 1000,
    QUESTION_PAUSE_MS = 100, /* So a large topic spends only a part of its time on walks. */
    PAUSE_SHIFT_MAX = 8,
    PAUSE_MAX_MS = 300000,
    /* A neighbour can make differences up without end, so a walk gives up after so many questions in a row that add
     * nothing, and one more for each SLOTS_PER_IDLE_QUESTION of this node's. One that brought parcels counts as
     * several.
     */
    IDLE_QUESTIONS = 256,
    SLOTS_PER_IDLE_QUESTION = 256,
    IDLE_PARCELS_WEIGHT = 8,
};

static struct walk_link *link_of(const struct walk *walk, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, walk->annex);
}

/* Sync brings every seal from this key on that a neighbour holds. */
static struct seal_key synced_from(const struct topic_state *state)
{
    bool has_gap = history_has_gaps(state) && seal_key_compare(&state->gap, &state->floor) >= 0;
    return has_gap ? seal_key_successor(&state->gap) : state->floor;
}

/* ---- When to walk ---- */

static bool may_gain(const struct walk *walk, const struct walk_link *link)
{
    const struct topic_state *state = history_state(walk->env->history);
    struct seal_key floor = synced_from(state);
    if (!link->has_told || !(link->has_kept || state->values.lacking > 0 || !seal_key_is_zero(&floor)))
        return false;
    uint8_t own[FINGERPRINT_SIZE];
    seal_sum_fingerprint(own, &state->values.holders);
    return memcmp(own, link->holders, FINGERPRINT_SIZE) != 0;
}

void walk_on_have(struct walk *walk, const struct neighbour *from, const struct message *message)
{
    struct walk_link *link = link_of(walk, from);
    link->has_told = true;
    link->has_kept = message->has_kept;
    memcpy(link->holders, message->summary.digest, FINGERPRINT_SIZE);
}

static void owe_all(struct walk *walk)
{
    FOR_EACH_NEIGHBOUR (neighbour, walk->neighbours) {
        struct walk_link *link = link_of(walk, neighbour);
        link->owed = true;
        link->idle_walks = 0;
        link->not_before_ms = min_u64(link->not_before_ms, walk->env->now.steady_ms + PAUSE_MS);
    }
}

void walk_tick(struct walk *walk)
{
    const struct value_totals *values = &history_state(walk->env->history)->values;
    if (values->judging.count != walk->judgings || values->lacking > walk->lacking)
        owe_all(walk);
    walk->judgings = values->judging.count;
    walk->lacking = values->lacking;
}

void walk_room_gained(struct walk *walk)
{
    FOR_EACH_NEIGHBOUR (neighbour, walk->neighbours) {
        struct walk_link *link = link_of(walk, neighbour);
        link->not_before_ms = min_u64(link->not_before_ms, walk->env->now.steady_ms + PAUSE_MS);
    }
}

/* One that has not told of its values yet may have some that this node lacks, if this node has any. */
bool walk_is_due(struct walk *walk, const struct neighbour *neighbour)
{
    struct walk_link *link = link_of(walk, neighbour);
    link->owed = link->owed && !changes_agree(walk->changes, neighbour->summary.digest) &&
                 (!link->has_told || may_gain(walk, link));
    return link->owed && env_due(walk->env, link->not_before_ms);
}

/* ---- Beginning and ending ---- */

void walk_begin(struct walk *walk, const struct neighbour *partner, bool is_urgent)
{
    struct walk_link *link = link_of(walk, partner);
    link->owed = may_gain(walk, link);
    if (!link->owed || (!is_urgent && walk->env->now.steady_ms < link->not_before_ms))
        return;
    link->owed = false;
    walk->now =
        (struct walking){partner->serial, .is_resumed = !value_slot_equal(&link->from, &(struct value_slot){{0}})};
}

static void forget(struct walk *walk)
{
    free(walk->now.ranges.items);
    walk->now = (struct walking){0};
}

void walk_abandon(struct walk *walk)
{
    const struct neighbour *partner = neighbours_by_serial(walk->neighbours, walk->now.partner);
    if (partner != NULL) {
        link_of(walk, partner)->owed = true;
        link_of(walk, partner)->not_before_ms = 0;
    }
    forget(walk);
}

/* A walk that went on from an earlier one has not seen what changed meanwhile in the first slots. */
static void end(struct walk *walk, struct walk_link *link)
{
    const struct walking *now = &walk->now;
    link->idle_walks = now->taken > 0 ? 0 : link->idle_walks + 1;
    uint64_t pause_ms = PAUSE_MS + now->questions * QUESTION_PAUSE_MS;
    link->not_before_ms =
        walk->env->now.steady_ms +
        max_u64(pause_ms, min_u64(pause_ms << min_u64(link->idle_walks, PAUSE_SHIFT_MAX), PAUSE_MAX_MS));
    link->owed |= now->refused > 0 || !now->has_ended || now->is_resumed;
    forget(walk);
}

/* ---- Asking ---- */

static enum alder_status write_comparison(struct walk *walk, struct value_slot from, struct message_list *list,
                                          struct alder_error *err)
{
    struct walking *now = &walk->now;
    do {
        struct slot_range range = {.first = from};
        uint8_t fingerprint[FINGERPRINT_SIZE];
        memset(range.last.bytes, 0xff, VALUE_SLOT_SIZE);
        TRY(slot_range_sum(history_pending(walk->env->history), &range, RANGE_SLOTS, fingerprint, err));
        slot_range_write(list, &range, (struct slice){fingerprint, sizeof fingerprint});
        TRY(ARRAY_APPEND(&now->ranges, range, err));
        from = now->compared_last = range.last;
    } while (list->count < RANGES_PER_QUESTION && value_slot_advance(&from));
    return ALDER_OK;
}

/* The question ends where it has read as many rows as it may have marks. */
static enum alder_status write_fetch(struct walk *walk, struct message_list *list, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer marks = {0};
    struct walking *now = &walk->now;
    for (size_t left = MARKS_PER_QUESTION; left > 0 && list->count < now->ranges.count;) {
        struct slot_range range = now->ranges.items[list->count];
        struct slot_row row;
        size_t count = 0;
        enum alder_status status = ALDER_OK;
        buffer_clear(&marks);
        while (count < left &&
               (status = slot_range_next(history_pending(walk->env->history), &range, &count, &row, err)) == ALDER_OK) {
            uint8_t mark[SLOT_MARK_SIZE];
            value_slots_write_mark(mark, &row);
            buffer_append(&marks, mark, slot_is_held(&row) ? sizeof mark : 0);
        }
        TRY(end_is_ok(status));
        TRY(buffer_status(&marks, err));
        now->fetched_last = range.last = status == ALDER_OK ? row.slot : range.last;
        slot_range_write(list, &range, buffer_view(&marks));
        left -= count;
    }
    return ALDER_OK;
}

bool walk_ask(struct walk *walk, const struct neighbour *partner, uint64_t exchange)
{
    struct walking *now = &walk->now;
    if (now->partner == 0)
        return false;
    struct walk_link *link = link_of(walk, partner);
    const struct topic_state *state = history_state(walk->env->history);
    if (now->taken > 0 && !may_gain(walk, link)) {
        now->has_ended = true;
        link->from = (struct value_slot){{0}};
    }
    SCOPED_LIST struct message_list list = {0};
    struct alder_error err;
    now->is_fetching = now->ranges.count > 0;
    if (now->has_ended || now->idleness >= IDLE_QUESTIONS + state->values.holders.count / SLOTS_PER_IDLE_QUESTION ||
        !env_check(walk->env,
                   now->is_fetching ? write_fetch(walk, &list, &err) : write_comparison(walk, link->from, &list, &err),
                   &err)) {
        end(walk, link);
        return false;
    }
    now->questions++;
    now->idleness++;
    struct message question = {.type = now->is_fetching ? MESSAGE_FETCH_VALUES : MESSAGE_COMPARE_VALUES,
                               .round = exchange,
                               .summary.floor = synced_from(state)};
    neighbour_send_list(partner, question, &list);
    return true;
}

/* ---- Answers ---- */

/* Nothing is left to do before `from`, and the walk goes on with the next range that differs. */
static void move_on(struct walking *now, struct walk_link *link, struct value_slot from)
{
    size_t done = 0;
    while (done < now->ranges.count && value_slot_compare(&now->ranges.items[done].last, &from) < 0)
        done++;
    ARRAY_REMOVE(&now->ranges, 0, done);
    if (now->ranges.count == 0) {
        link->from = now->compared_last;
        now->has_ended = !value_slot_advance(&link->from);
        return;
    }
    struct value_slot *first = &now->ranges.items[0].first;
    link->from = *first = value_slot_compare(first, &from) < 0 ? from : *first;
}

static void read_comparison(struct walking *now, struct walk_link *link, size_t count, struct dag_reader *items)
{
    size_t differing = 0;
    if (count != now->ranges.count)
        dag_fail(items, "%zu answers about %zu ranges of slots", count, now->ranges.count);
    for (size_t i = 0; i < now->ranges.count; i++)
        if (!dag_read_bool(items))
            now->ranges.items[differing++] = now->ranges.items[i];
    now->ranges.count = differing;
    if (items->status == ALDER_OK)
        move_on(now, link, link->from);
}

static struct kept_haul take(struct walk *walk, const struct neighbour *partner, struct dag_list parcels,
                             struct dag_reader *items)
{
    struct env *env = walk->env;
    struct kept_haul haul;
    struct alder_error err;
    enum alder_status status = history_admit_kept(env->history, parcels, env->now, &haul, &err);
    if (status == ALDER_MALFORMED || status == ALDER_REJECTED)
        dag_fail(items, "%s", err.message);
    else if (!env_check(env, status, &err))
        haul = (struct kept_haul){.refused = 1};
    if (haul.taken > 0)
        changes_note(walk->changes, ARRIVED_FETCHED, partner->serial);
    if (haul.lacked_bytes > 0 && topic_state_is_for_others(history_state(env->history)))
        env->port->keeper_full(env->context, &partner->member.contact.id, haul.lacked_bytes);
    return haul;
}

static size_t read_fetched(struct walk *walk, const struct neighbour *partner, const struct message *message,
                           struct dag_reader *items)
{
    struct walking *now = &walk->now;
    struct walk_link *link = link_of(walk, partner);
    struct value_slot next = now->fetched_last;
    bool is_whole = message->data.len == 0;
    if (message->data.len == VALUE_SLOT_SIZE)
        memcpy(next.bytes, message->data.data, VALUE_SLOT_SIZE);
    if (!is_whole && (message->data.len != VALUE_SLOT_SIZE || value_slot_compare(&next, &link->from) <= 0 ||
                      value_slot_compare(&next, &now->fetched_last) > 0)) {
        dag_fail(items, "the answer ends outside the question");
        return 0;
    }
    struct kept_haul haul = take(walk, partner, message->list, items);
    if (items->status != ALDER_OK)
        return 0;
    now->taken += haul.taken;
    now->refused += haul.refused;
    now->idleness = haul.taken > 0 ? 0 : now->idleness + (message->list.count > 0 ? IDLE_PARCELS_WEIGHT : 0);
    if (is_whole && !value_slot_advance(&next))
        now->ranges.count = 0;
    move_on(now, link, next);
    /* A seal brings holders of slots all over, so what was compared is out of date. */
    if (haul.taken > 0)
        now->ranges.count = 0;
    return haul.taken;
}

size_t walk_on_answer(struct walk *walk, const struct neighbour *partner, const struct message *message,
                      struct dag_reader *items)
{
    if (walk->now.is_fetching != (message->type == MESSAGE_VALUES))
        dag_fail(items, "that does not answer the question");
    else if (walk->now.is_fetching)
        return read_fetched(walk, partner, message, items);
    else
        read_comparison(&walk->now, link_of(walk, partner), message->list.count, items);
    return 0;
}
