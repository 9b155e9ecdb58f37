#include "topic/replicate/broadcast/survey.h"

/* While two trees overlap, seals arrive twice. These keep that to a few in a hundred. */
enum { PERIOD_PATIENCES = 100, PERIOD_SEALS = 100 };
enum { SETTLED_MS = 5000, CHANGES_MAX = 16, NARROW_LEVELS = 2, NARROW_CHILDREN = 4 };
/* For the survey to reach the last member, for that one's overlap, and for the last duplicate to come back. */
enum { RECENT_PATIENCES = 3 };

struct survey_link {
    bool untold;  /* Our message is held back from it. */
    bool child;   /* It is our child on the new tree, or may be about to say so. */
    bool doomed;  /* Not on the new tree. */
    bool suspect; /* The tree broke while it was our parent, and it has pushed nothing since. */
};

static struct survey_link *link_of(const struct survey *survey, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, survey->annex);
}

void survey_init(struct survey *survey, struct neighbours *neighbours)
{
    *survey = (struct survey){.env = neighbours->env,
                              .neighbours = neighbours,
                              .annex = neighbours_reserve_annex(neighbours, sizeof(struct survey_link))};
}

void survey_meet(struct survey *survey, const struct neighbour *neighbour)
{
    *link_of(survey, neighbour) = (struct survey_link){0};
}

static uint64_t overlap_end_ms(const struct survey *survey)
{
    return survey->started_ms + neighbours_patience_ms(survey->neighbours);
}

static bool is_running(const struct survey *survey)
{
    return survey->number != 0 && survey->env->now.steady_ms < overlap_end_ms(survey);
}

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
    link_of(survey, neighbour)->untold = false;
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
        children += link_of(survey, neighbour)->child;
        if (link_of(survey, neighbour)->untold && env_random(survey->env, ++untold) == 0)
            choice = neighbour;
    }
    if (choice == NULL || survey->narrow == 0 || children < NARROW_CHILDREN)
        return choice;
    return env_due(survey->env, survey->started_ms + neighbours_patience_ms(survey->neighbours) / 2) ? choice : NULL;
}

static void take_part(struct survey *survey, uint64_t number, uint64_t parent, uint64_t narrow)
{
    if (!is_running(survey)) {
        survey->started_ms = survey->env->now.steady_ms;
        survey->seals = history_state(survey->env->history)->seals;
        survey->launch_ms = survey->changes = 0;
    }
    survey->number = number;
    survey->parent = parent;
    survey->narrow = min_u64(narrow, NARROW_LEVELS);
    survey->changes++;
    FOR_EACH_NEIGHBOUR (neighbour, survey->neighbours) {
        link_of(survey, neighbour)->doomed = link_of(survey, neighbour)->child = false;
        link_of(survey, neighbour)->untold = true;
    }
}

bool survey_on_message(struct survey *survey, struct neighbour *from, const struct message *message)
{
    if (survey->env->node->flood || message->serial == 0)
        return false;
    bool welcome = is_running(survey)
                       ? message->serial > survey->number && survey->changes < CHANGES_MAX
                       : message->serial != survey->number && is_older_than(survey, PERIOD_PATIENCES / 4);
    if (welcome && !link_of(survey, from)->suspect && from->strikes == 0)
        take_part(survey, message->serial, from->serial, message->hops);
    if (message->serial != survey->number)
        return false;
    if (link_of(survey, from)->untold)
        tell(survey, from);
    link_of(survey, from)->child = message->parent;
    link_of(survey, from)->doomed = !message->parent && from->serial != survey->parent;
    return !link_of(survey, from)->doomed;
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
        link_of(survey, parent)->suspect = true;
}

void survey_note_push(struct survey *survey, const struct neighbour *from)
{
    link_of(survey, from)->suspect = false;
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
        link_of(survey, neighbour)->child = true;
        tell(survey, neighbour);
    }
}

bool survey_is_doomed(const struct survey *survey, const struct neighbour *neighbour)
{
    return link_of(survey, neighbour)->doomed;
}

void survey_reprieve(struct survey *survey, const struct neighbour *neighbour)
{
    link_of(survey, neighbour)->doomed = false;
}

bool survey_drops(struct survey *survey, const struct neighbour *neighbour)
{
    if (!link_of(survey, neighbour)->doomed || !env_due(survey->env, overlap_end_ms(survey)))
        return false;
    link_of(survey, neighbour)->doomed = false;
    return true;
}
