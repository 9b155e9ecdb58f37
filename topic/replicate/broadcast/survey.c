#include "topic/replicate/broadcast/survey.h"

#include "topic/replicate/state.h"

/* While two trees overlap, seals arrive twice. These keep that to a few in a hundred. */
enum { PERIOD_PATIENCES = 100, PERIOD_SEALS = 100 };
enum { SETTLED_MS = 5000, CHANGES_MAX = 16, NARROW_LEVELS = 2, NARROW_CHILDREN = 4 };
/* For the survey to reach the last member, for that one's overlap, and for the last duplicate to come back. */
enum { RECENT_PATIENCES = 3 };

static uint64_t overlap_end_ms(const struct replica *replica)
{
    return replica->survey.started_ms + neighbours_patience_ms(replica);
}

static bool is_running(const struct replica *replica)
{
    return replica->survey.number != 0 && replica->now.steady_ms < overlap_end_ms(replica);
}

static bool is_older_than(const struct replica *replica, uint64_t patiences)
{
    return replica->survey.number == 0 ||
           replica->now.steady_ms >= replica->survey.started_ms + patiences * neighbours_patience_ms(replica);
}

bool survey_is_recent(const struct replica *replica)
{
    return !is_older_than(replica, RECENT_PATIENCES);
}

static void tell(struct replica *replica, struct neighbour *neighbour)
{
    const struct survey *survey = &replica->survey;
    neighbour->survey.untold = false;
    struct message onward = {.type = MESSAGE_SURVEY, .serial = survey->number};
    onward.parent = neighbour->serial == survey->parent;
    onward.hops = survey->narrow - min_u64(survey->narrow, 1);
    if (replica_has_room(replica, neighbour, REPLICA_CONTROL))
        replica_send(replica, &neighbour->member.contact.id, &onward);
}

/* A random neighbour that is to be told now, or NULL. */
static struct neighbour *next_to_tell(struct replica *replica)
{
    struct neighbour *choice = NULL;
    size_t children = 0, untold = 0;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        children += neighbour->survey.child;
        if (neighbour->survey.untold && replica_random(replica, ++untold) == 0)
            choice = neighbour;
    }
    if (choice == NULL || replica->survey.narrow == 0 || children < NARROW_CHILDREN)
        return choice;
    return replica_due(replica, replica->survey.started_ms + neighbours_patience_ms(replica) / 2) ? choice : NULL;
}

static void take_part(struct replica *replica, uint64_t number, uint64_t parent, uint64_t narrow)
{
    struct survey *survey = &replica->survey;
    if (!is_running(replica))
        *survey =
            (struct survey){.started_ms = replica->now.steady_ms, .seals = history_state(replica->history)->seals};
    survey->number = number;
    survey->parent = parent;
    survey->narrow = min_u64(narrow, NARROW_LEVELS);
    survey->changes++;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        neighbour->survey.doomed = neighbour->survey.child = false;
        neighbour->survey.untold = true;
    }
}

void survey_on_message(struct replica *replica, struct neighbour *from, const struct message *message)
{
    struct survey *survey = &replica->survey;
    if (replica->node->flood || message->serial == 0)
        return;
    bool welcome = is_running(replica)
                       ? message->serial > survey->number && survey->changes < CHANGES_MAX
                       : message->serial != survey->number && is_older_than(replica, PERIOD_PATIENCES / 4);
    if (welcome && !from->survey.suspect && from->sync.strikes == 0)
        take_part(replica, message->serial, from->serial, message->hops);
    if (message->serial != survey->number)
        return;
    if (from->survey.untold)
        tell(replica, from);
    from->survey.child = message->parent;
    from->survey.doomed = !message->parent && from->serial != survey->parent;
    if (!from->survey.doomed)
        tree_on_graft(replica, from, message);
}

void survey_consider(struct replica *replica)
{
    struct survey *survey = &replica->survey;
    uint64_t seals = history_state(replica->history)->seals;
    /* Under retention the count stands still, so a long time does too. */
    bool worn =
        survey->number == 0 || seals >= survey->seals + PERIOD_SEALS || is_older_than(replica, 20 * PERIOD_PATIENCES);
    /* A command that publishes and leaves would make a poor root. */
    bool settled = replica->now.steady_ms >= replica->opened_ms + SETTLED_MS;
    if (survey->launch_ms == 0 && worn && settled && !replica->node->flood && is_older_than(replica, PERIOD_PATIENCES))
        survey->launch_ms = replica->now.steady_ms + neighbours_patience_ms(replica);
    if (survey->launch_ms != 0)
        replica_wake(replica, survey->launch_ms);
}

void survey_note_break(struct replica *replica)
{
    struct neighbour *parent = neighbours_by_serial(replica, replica->survey.parent);
    if (parent != NULL)
        parent->survey.suspect = true;
}

void survey_tick(struct replica *replica)
{
    struct survey *survey = &replica->survey;
    if (survey->launch_ms != 0 && replica_due(replica, survey->launch_ms)) {
        survey->launch_ms = 0;
        /* With so few neighbours, the topic is too small for depth to matter. */
        if (neighbours_count(replica) >= NEIGHBOURS_WANTED)
            take_part(replica, 1 + replica_random(replica, UINT32_MAX), 0, NARROW_LEVELS);
    }
    for (struct neighbour *neighbour; (neighbour = next_to_tell(replica)) != NULL;) {
        neighbour->survey.child = true;
        tell(replica, neighbour);
    }
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour->survey.doomed && replica_due(replica, overlap_end_ms(replica)))
            neighbour->survey.doomed = neighbour->tree.eager = false;
    }
}
