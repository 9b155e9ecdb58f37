#include "topic/replicate/broadcast/survey.h"

/* While two trees overlap, seals arrive twice. These keep that to a few in a hundred. */
enum { PERIOD_PATIENCES = 100, PERIOD_SEALS = 100 };
enum { SETTLED_MS = 5000, CHANGES_MAX = 16, NARROW_LEVELS = 2, NARROW_CHILDREN = 4 };
/* For the survey to reach the last member, for that one's overlap, and for the last duplicate to come back. */
enum { RECENT_PATIENCES = 3 };

static bool is_older_than(const struct survey *survey, uint64_t patiences)
{
    return survey->number == 0 ||
           survey->env->now.steady_ms >= survey->started_ms + patiences * neighbours_patience_ms(survey->neighbours);
}

bool survey_is_recent(const struct survey *survey)
{
    return !is_older_than(survey, RECENT_PATIENCES);
}

static void tell(struct survey *survey, struct neighbour *neighbour)
{
    survey_link(survey, neighbour)->untold = false;
    struct message onward = {.type = MESSAGE_SURVEY, .serial = survey->number};
    onward.parent = neighbour->serial == survey->parent;
    onward.hops = survey->narrow - min_u64(survey->narrow, 1);
    neighbour_send_if_room(neighbour, &onward);
}

/* A random neighbour that is to be told now, or NULL. */
static struct neighbour *next_to_tell(struct survey *survey)
{
    struct neighbour *choice = NULL;
    size_t children = 0, untold = 0;
    FOR_EACH_NEIGHBOUR (neighbour, survey->neighbours) {
        children += survey_link(survey, neighbour)->child;
        if (survey_link(survey, neighbour)->untold && env_random(survey->env, ++untold) == 0)
            choice = neighbour;
    }
    if (choice == NULL || survey->narrow == 0 || children < NARROW_CHILDREN)
        return choice;
    return env_due(survey->env, survey->started_ms + neighbours_patience_ms(survey->neighbours) / 2) ? choice : NULL;
}

static void take_part(struct survey *survey, uint64_t number, uint64_t parent, uint64_t narrow)
{
    if (is_older_than(survey, OVERLAP_PATIENCES)) {
        survey->started_ms = survey->env->now.steady_ms;
        survey->seals = history_state(survey->env->history)->seals;
        survey->launch_ms = survey->changes = 0;
    }
    survey->number = number;
    survey->parent = parent;
    survey->narrow = min_u64(narrow, NARROW_LEVELS);
    survey->changes++;
    FOR_EACH_NEIGHBOUR (neighbour, survey->neighbours) {
        survey_link(survey, neighbour)->doomed = survey_link(survey, neighbour)->child = false;
        survey_link(survey, neighbour)->untold = true;
    }
}

bool survey_on_message(struct survey *survey, struct neighbour *from, const struct message *message)
{
    if (survey->env->node->flood || message->serial == 0)
        return false;
    bool welcome = !is_older_than(survey, OVERLAP_PATIENCES)
                       ? message->serial > survey->number && survey->changes < CHANGES_MAX
                       : message->serial != survey->number && is_older_than(survey, PERIOD_PATIENCES / 4);
    if (welcome && !survey_link(survey, from)->suspect && from->strikes == 0)
        take_part(survey, message->serial, from->serial, message->hops);
    if (message->serial != survey->number)
        return false;
    if (survey_link(survey, from)->untold)
        tell(survey, from);
    survey_link(survey, from)->child = message->parent;
    survey_link(survey, from)->doomed = !message->parent && from->serial != survey->parent;
    return !survey_link(survey, from)->doomed;
}

void survey_consider(struct survey *survey)
{
    uint64_t seals = history_state(survey->env->history)->seals;
    /* Under retention the count stands still, so a long time does too. */
    bool worn =
        survey->number == 0 || seals >= survey->seals + PERIOD_SEALS || is_older_than(survey, 20 * PERIOD_PATIENCES);
    /* A command that publishes and leaves would make a poor root. */
    bool settled = survey->env->now.steady_ms >= survey->env->opened_ms + SETTLED_MS;
    if (survey->launch_ms == 0 && worn && settled && !survey->env->node->flood &&
        is_older_than(survey, PERIOD_PATIENCES))
        survey->launch_ms = survey->env->now.steady_ms + neighbours_patience_ms(survey->neighbours);
    if (survey->launch_ms != 0)
        env_wake(survey->env, survey->launch_ms);
}

void survey_note_break(struct survey *survey)
{
    struct neighbour *parent = neighbours_by_serial(survey->neighbours, survey->parent);
    if (parent != NULL)
        survey_link(survey, parent)->suspect = true;
}

void survey_tick(struct survey *survey)
{
    if (survey->launch_ms != 0 && env_due(survey->env, survey->launch_ms)) {
        survey->launch_ms = 0;
        /* With so few neighbours, the topic is too small for depth to matter. */
        if (neighbours_count(survey->neighbours) >= NEIGHBOURS_WANTED)
            take_part(survey, 1 + env_random(survey->env, UINT32_MAX), 0, NARROW_LEVELS);
    }
    for (struct neighbour *neighbour; (neighbour = next_to_tell(survey)) != NULL;) {
        survey_link(survey, neighbour)->child = true;
        tell(survey, neighbour);
    }
}
