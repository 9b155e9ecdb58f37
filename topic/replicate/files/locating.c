#include "topic/replicate/files/locating.h"

enum {
    QUESTIONS_MAX = 128,
    QUESTION_MS = 30000,
    OWN_COST_US = 250000, /* Four a second, after a burst. */
    OWN_BURST_MS = 4000,
    /* A question costs less with each hop, so a neighbour that passes a flood on has allowance left for others. */
    HOP_COST_US = 20000,
    RELAYED_BURST_MS = 4000,
};

static struct question *find_question(const struct locating *locating, uint64_t number)
{
    for (size_t i = locating->recent.count; i-- > 0;)
        if (locating->recent.items[i].number == number)
            return &locating->recent.items[i];
    return NULL;
}

static bool remember(struct locating *locating, const struct message *locate, uint64_t asker)
{
    uint64_t now_ms = locating->env->now.steady_ms;
    while (locating->recent.count == QUESTIONS_MAX ||
           (locating->recent.count > 0 && now_ms >= locating->recent.items[0].heard_ms + QUESTION_MS))
        ARRAY_REMOVE(&locating->recent, 0, 1);
    struct question question = {locate->serial, asker, locate->hops, now_ms, .file = locate->file};
    return ARRAY_APPEND(&locating->recent, question, NULL) == ALDER_OK;
}

static void spread(const struct locating *locating, const struct message *locate, const struct neighbour *except)
{
    FOR_EACH_NEIGHBOUR (neighbour, locating->traders->neighbours) {
        if (neighbour != except)
            neighbour_send_if_room(neighbour, locate);
    }
}

uint64_t locating_ready_ms(const struct locating *locating)
{
    return rate_ready_ms(&locating->own, OWN_BURST_MS);
}

void locating_ask(struct locating *locating, const struct file_id *file, uint64_t hops)
{
    struct env *env = locating->env;
    rate_spend(&locating->own, env->now.steady_ms, OWN_COST_US);
    struct message locate = {.type = MESSAGE_LOCATE, .file = *file, .hops = hops};
    locate.serial = 1 + env_random(env, UINT64_C(1) << 52);
    if (remember(locating, &locate, 0))
        spread(locating, &locate, NULL);
}

void locating_on_locate(struct locating *locating, struct trader *from, const struct message *message)
{
    uint64_t now_ms = locating->env->now.steady_ms;
    struct locating_link *link = trader_annex(from, locating->annex);
    const struct neighbour *asker = neighbours_find(locating->traders->neighbours, &from->contact.id);
    if (asker == NULL || message->serial == 0 || find_question(locating, message->serial) != NULL ||
        rate_ready_ms(&link->questions, RELAYED_BURST_MS) > now_ms)
        return;
    struct message locate = *message;
    locate.hops = min_u64(locate.hops, LOCATE_HOPS_MAX);
    rate_spend(&link->questions, now_ms, HOP_COST_US * (locate.hops + 1));
    if (!remember(locating, &locate, asker->serial))
        return;
    struct file_entry file;
    bool is_known = books_find(locating->books, &locate.file, &file);
    if (is_known && (file.is_whole || file.held_bytes > 0))
        neighbour_send_if_room(asker,
                               &(struct message){.type = MESSAGE_FOUND, .file = locate.file, .serial = locate.serial});
    /* Even a holder passes it on: it may be out of the asker's reach. */
    if (locate.hops-- > 0)
        spread(locating, &locate, asker);
}

/* A node takes one more holder from each neighbour than that neighbour takes from each of its own. So one member that
 * answers at once with false holders cannot crowd out a true one. */
static bool takes_holder(struct question *question, const struct neighbour *from)
{
    for (struct answerer *answerer = question->answerers; answerer < question->answerers + ANSWERERS_MAX; answerer++) {
        if (answerer->serial != 0 && answerer->serial != from->serial)
            continue;
        answerer->serial = from->serial;
        return answerer->holders++ <= question->hops + (question->asker == 0);
    }
    return false;
}

void locating_on_found(struct locating *locating, struct trader *from, const struct message *message,
                       struct dag_reader *items)
{
    struct neighbours *neighbours = locating->traders->neighbours;
    const struct neighbour *answerer = neighbours_find(neighbours, &from->contact.id);
    struct question *question = find_question(locating, message->serial);
    struct contact holder = message->list.count > 0 ? neighbours_read_referral(&from->contact, items) : from->contact;
    if (items->status != ALDER_OK || answerer == NULL || question == NULL ||
        !file_id_equal(&question->file, &message->file) || !takes_holder(question, answerer))
        return;
    if (question->asker == 0) {
        traders_invite(locating->traders, from, holder);
        return;
    }
    const struct neighbour *asker = neighbours_by_serial(neighbours, question->asker);
    if (asker == NULL || !neighbour_has_room(asker, REPLICA_CONTROL))
        return;
    SCOPED_LIST struct message_list list = {0};
    traders_name(locating->traders, &asker->member.contact.id, &holder, &list);
    neighbour_send_list(asker, *message, &list);
}
