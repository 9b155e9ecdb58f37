#include "topic/replicate/files/handovers.h"

#include <stdlib.h>

#include "topic/history/write/files.h"

enum {
    ANSWER_MS = 5000,
    TAKING_AGAIN_MS = 2000,
    IDLE_MS =
        30000, /* A trader that says that it is taking a file is believed for so long without a block going out. */
    QUIET_MS = 60 * 60 * 1000,
    STEPS_PER_TICK = 128,
};

static struct handovers_link *link_of(const struct handovers *handovers, const struct trader *trader)
{
    return trader_annex(trader, handovers->annex);
}

static size_t find_index(const struct handovers_link *link, const struct file_id *file)
{
    size_t index = 0;
    while (index < link->open.count && !file_id_equal(&link->open.items[index].file, file))
        index++;
    return index;
}

/* ---- Asking ---- */

static void begin_audit(struct handovers *handovers, struct handovers_link *link, enum audit audit)
{
    link->audit = audit;
    link->at = (struct file_entry){0};
    link->audit_ms = handovers->env->now.steady_ms;
    link->audit_arrival = 0;
}

void handovers_meet(struct handovers *handovers, struct trader *trader)
{
    if (trader->phase == TRADER_NEIGHBOUR)
        begin_audit(handovers, link_of(handovers, trader), AUDIT_OWN);
}

static bool is_unconfirmed(const struct handovers *handovers, const struct history_view *view,
                           const struct trader *trader, const struct file_entry *file)
{
    const struct neighbour *neighbour = neighbours_find(handovers->words->traders->neighbours, &trader->contact.id);
    for (size_t i = 0; neighbour != NULL && i < neighbour->credit.readers.count; i++)
        if (files_find_confirmation(view, &file->ref.id, &neighbour->credit.readers.items[i], NULL) != ALDER_OK)
            return true;
    return false;
}

static void audit_next(struct handovers *handovers, const struct history_view *view, const struct trader *trader)
{
    struct env *env = handovers->env;
    struct handovers_link *link = link_of(handovers, trader);
    const struct file_entry *file = &link->at;
    bool of_pins = link->audit == AUDIT_PINNED;
    if (link->audit_arrival == 0)
        link->audit_arrival = view->state.last_arrival;
    struct alder_error err;
    if (!env_check(env, (of_pins ? files_next_pinned : files_next_own)(view, &link->at, &err), &err) ||
        (link->audit == AUDIT_NEW && (!file_entry_is_only_here(file) || file->arrival <= link->asked_arrival))) {
        if (!of_pins)
            link->asked_arrival = link->audit_arrival;
        begin_audit(handovers, link, link->audit == AUDIT_OWN ? AUDIT_PINNED : AUDIT_NONE);
        return;
    }
    if (!file_entry_stands(file) || find_index(link, &file->ref.id) < link->open.count ||
        (of_pins && !is_unconfirmed(handovers, view, trader, file)))
        return;
    bool is_awaited = file_entry_is_only_here(file) && env->now.steady_ms < link->audit_ms + ANSWER_MS;
    struct handover handover = {file->ref.id, is_awaited ? HANDOVER_AWAITED : HANDOVER_ASKED,
                                .since_ms = env->now.steady_ms};
    (void)ARRAY_APPEND(&link->open, handover, NULL); /* The next meeting asks again. */
}

static void audit(struct handovers *handovers, const struct trader *trader)
{
    struct handovers_link *link = link_of(handovers, trader);
    for (size_t count = 0; link->open.count < WORDS_MAX; count++) {
        if (link->audit == AUDIT_NONE && link->has_news) {
            link->has_news = false;
            begin_audit(handovers, link, AUDIT_NEW);
        }
        const struct history_view *view = link->audit != AUDIT_NONE ? env_view(handovers->env) : NULL;
        if (view == NULL)
            return;
        if (count == STEPS_PER_TICK) {
            env_wake(handovers->env, 0);
            return;
        }
        audit_next(handovers, view, trader);
    }
}

static void drop_stale(struct handovers *handovers, struct handovers_link *link, uint64_t sent_ms)
{
    for (size_t i = link->open.count; i-- > 0;) {
        const struct handover *handover = &link->open.items[i];
        uint64_t end_ms = handover->phase == HANDOVER_TAKING ? max_u64(handover->since_ms, sent_ms) + IDLE_MS
                                                             : handover->since_ms + ANSWER_MS;
        if (!env_due(handovers->env, end_ms))
            continue;
        if (handover->phase == HANDOVER_TAKING)
            link->doubted_ms = handovers->env->now.steady_ms;
        ARRAY_REMOVE(&link->open, i, 1);
    }
}

static void ask(struct handovers *handovers, const struct trader *trader)
{
    struct env *env = handovers->env;
    struct handovers_link *link = link_of(handovers, trader);
    const struct traders *traders = handovers->words->traders;
    if (link->open.count == 0 || !trader_has_room(traders, trader, REPLICA_CONTROL))
        return;
    SCOPED_LIST struct message_list list = {0};
    for (size_t i = 0; i < link->open.count; i++) {
        struct handover *handover = &link->open.items[i];
        uint64_t pause_ms =
            handover->phase == HANDOVER_AWAITED ? neighbours_patience_ms(traders->neighbours) : TAKING_AGAIN_MS;
        if (handover->asked_ms == 0 || env_due(env, handover->asked_ms + pause_ms)) {
            words_add(&list, (struct word){handover->file, books_stance(handovers->books, &handover->file)});
            handover->asked_ms = env->now.steady_ms;
            env_wake(env, handover->asked_ms + pause_ms);
        }
    }
    words_send(handovers->words, trader, WORDS_ASK, &list);
}

static bool follow_changes(struct handovers *handovers)
{
    if (handovers->seen_changes == books_totals(handovers->books)->changes)
        return false;
    const struct history_view *view = env_view(handovers->env);
    if (view == NULL || view->state.files.changes == handovers->seen_changes)
        return false;
    handovers->seen_changes = view->state.files.changes;
    return view->state.files.only_here > 0;
}

void handovers_tick(struct handovers *handovers, uint64_t sent_ms)
{
    bool has_news = follow_changes(handovers);
    size_t being_taken = 0;
    FOR_EACH_TRADER (trader, handovers->words->traders) {
        struct handovers_link *link = link_of(handovers, trader);
        link->has_news |= has_news && trader->phase == TRADER_NEIGHBOUR;
        drop_stale(handovers, link, sent_ms);
        audit(handovers, trader);
        ask(handovers, trader);
        size_t count = 0;
        for (size_t i = 0; i < link->open.count; i++)
            count += link->open.items[i].phase != HANDOVER_ASKED;
        being_taken = max_size(being_taken, max_size(count, link->has_news));
    }
    handovers->env->progressed |= being_taken != handovers->being_taken;
    handovers->being_taken = being_taken;
}

size_t handovers_count_being_taken(const struct handovers *handovers)
{
    const struct file_totals *totals = books_totals(handovers->books);
    bool has_yet_to_ask = totals->only_here > 0 && totals->changes != handovers->seen_changes;
    return max_size(handovers->being_taken,
                    has_yet_to_ask || !env_is_durable(handovers->env, handovers->receipt_batch));
}

void handovers_forget(struct handovers *handovers, struct trader *trader)
{
    free(link_of(handovers, trader)->open.items);
}

/* ---- Answers ---- */

static void note_receipt(struct handovers *handovers, const uint8_t holder[HOLDER_SIZE], struct word word)
{
    struct env *env = handovers->env;
    struct file_holder name;
    memcpy(name.bytes, holder, sizeof name.bytes);
    if (memcmp(holder, handovers->words->holder, HOLDER_SIZE) == 0)
        return;
    uint64_t only_here = books_totals(handovers->books)->only_here;
    struct alder_error err;
    env_check(env, history_note_file_receipt(env->history, &word.file, &name, word.stance == STANCE_WHOLE, &err), &err);
    env_wrote(env);
    if (only_here == books_totals(handovers->books)->only_here)
        return;
    handovers->receipt_batch = env->written_batch;
    env->progressed = true;
}

static void note_taken(struct env *env, const struct file_id *file)
{
    struct alder_error err;
    env_check(env, history_note_file_taken(env->history, file, env->now.steady_ms, &err), &err);
    env_wrote(env);
}

static void tell_of_no_room(struct handovers *handovers)
{
    if (handovers->env->now.steady_ms < handovers->quiet_ms)
        return;
    handovers->quiet_ms = handovers->env->now.steady_ms + QUIET_MS;
    env_notify(handovers->env, REPLICA_NOTICE_NO_ROOM,
               "a keeper or mirror has no room for a file that is only here; it follows once there is room");
}

/* Whether it is taking the file, as it says. Any trader is believed about one that it has just been asked about. */
static bool is_believed(const struct handovers *handovers, const struct trader *trader, const struct handover *handover)
{
    return handover != NULL || trader->used_ms >= link_of(handovers, trader)->doubted_ms;
}

void handovers_on_word(struct handovers *handovers, struct trader *from, const uint8_t holder[HOLDER_SIZE],
                       struct word word)
{
    /* After a failed commit the next is for upkeep alone. The trader is asked again. */
    if (handovers->env->node->clearing_until_ms != 0)
        return;
    struct handovers_link *link = link_of(handovers, from);
    uint64_t now_ms = handovers->env->now.steady_ms;
    struct file_entry file;
    bool is_known = books_find(handovers->books, &word.file, &file), is_own = is_known && file.is_own;
    const struct neighbour *neighbour = neighbours_find(handovers->words->traders->neighbours, &from->contact.id);
    if (is_known && word.stance == STANCE_WHOLE && neighbour != NULL)
        pins_on_file_held(handovers->pins, neighbour, &word.file);
    /* A keeper that has passed a file on and dropped its event no longer knows it. The receipt stands, as the seal's
     * does. */
    if (is_own && word.stance != STANCE_UNKNOWN)
        note_receipt(handovers, holder, word);
    if (is_own && word.stance == STANCE_NO_ROOM && file_entry_is_only_here(&file))
        tell_of_no_room(handovers);

    size_t index = find_index(link, &word.file);
    struct handover *handover = index < link->open.count ? &link->open.items[index] : NULL;
    if (is_own && file.is_whole && word.stance == STANCE_TAKING && is_believed(handovers, from, handover)) {
        note_taken(handovers->env, &word.file);
        if (handover == NULL && link->open.count < WORDS_MAX)
            handover = ARRAY_PUSH(&link->open);
        if (handover != NULL && handover->phase != HANDOVER_TAKING)
            *handover = (struct handover){word.file, HANDOVER_TAKING, now_ms, now_ms};
    } else if (handover != NULL && !(is_own && word.stance == STANCE_UNKNOWN && handover->phase == HANDOVER_AWAITED)) {
        ARRAY_REMOVE(&link->open, index, 1);
    }
}
