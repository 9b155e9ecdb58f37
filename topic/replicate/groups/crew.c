#include "topic/replicate/groups/crew.h"

#include <stdlib.h>

enum { RETRY_MS = 1000 };

void crew_init(struct crew *crew, struct env *env, uint64_t self)
{
    *crew = (struct crew){env, self, .first_serial = env->now.steady_ms + 1};
    map_init(&crew->holds, MARK_SIZE, sizeof(struct foreign_hold), env->node->histories->random);
}

void crew_free(struct crew *crew)
{
    for (size_t i = 0; i < crew->mates.count; i++)
        buffer_free(&crew->mates.items[i].encoded);
    free(crew->mates.items);
    map_free(&crew->holds);
}

static size_t echo_count(const struct beat *beat)
{
    return beat->echoes.len / sizeof(struct echo);
}

static const struct echo *find_echo(const struct beat *beat, uint64_t worker)
{
    const struct echo *echoes = (const struct echo *)beat->echoes.data;
    for (size_t i = 0; i < echo_count(beat); i++)
        if (bytes_get_uint(echoes[i].worker, 8) == worker)
            return &echoes[i];
    return NULL;
}

static struct mate *find_mate(const struct crew *crew, uint64_t worker)
{
    for (size_t i = 0; i < crew->mates.count; i++)
        if (crew->mates.items[i].beat.worker == worker)
            return &crew->mates.items[i];
    return NULL;
}

static void remove_mate(struct crew *crew, size_t index)
{
    buffer_free(&crew->mates.items[index].encoded);
    ARRAY_REMOVE(&crew->mates, index, 1);
}

/* In a full crew the newcomer replaces one that is not live, so that recorded beats cannot keep it out. */
static struct mate *add_mate(struct crew *crew)
{
    for (size_t i = 0; crew->mates.count == BEAT_ECHOES_MAX && i < crew->mates.count; i++)
        if (!crew->mates.items[i].is_live)
            remove_mate(crew, i);
    if (crew->mates.count == BEAT_ECHOES_MAX)
        return NULL;
    struct mate *mate = ARRAY_PUSH(&crew->mates);
    crew->lacks_memory |= mate == NULL;
    crew->must_ask = true;
    return mate;
}

static bool hear(struct crew *crew, const struct posting *posting, struct naming *naming)
{
    const struct beat *beat = &posting->beat;
    struct mate *mate = find_mate(crew, beat->worker);
    if (beat->worker == crew->self || (mate != NULL ? beat->serial <= mate->beat.serial : beat->leaves))
        return false;
    const struct echo *echo = find_echo(beat, crew->self);
    enum kinship kinship = mate != NULL && echo != NULL ? KIN_SAME_GROUP : naming_judge(naming, beat, echo == NULL);
    if (kinship == KIN_UNKNOWN)
        crew->stranger_ms = posting->posted_ms + 1;
    if (mate == NULL && kinship != KIN_SAME_GROUP)
        return false;
    struct buffer copy = {0};
    buffer_append(&copy, beat->encoded.data, beat->encoded.len);
    crew->lacks_memory |= copy.failed;
    if (copy.failed || (mate == NULL && (mate = add_mate(crew)) == NULL)) {
        buffer_free(&copy);
        return false;
    }
    buffer_free(&mate->encoded);
    mate->encoded = copy;
    beat_decode(&mate->beat, buffer_view(&copy), NULL);
    mate->heard_ms = posting->posted_ms;
    uint64_t echoed = echo != NULL ? bytes_get_uint(echo->serial, 8) : 0;
    bool is_ours = echoed >= crew->first_serial && echoed <= crew->last_serial;
    mate->echoed = is_ours ? echoed : mate->echoed;
    mate->takes_us_for_live = is_ours && echo->is_live;
    crew->must_answer |= beat->asks > mate->answered && !beat->leaves;
    return true;
}

static bool review_mates(struct crew *crew)
{
    bool has_changed = false;
    for (size_t i = crew->mates.count; i-- > 0;) {
        struct mate *mate = &crew->mates.items[i];
        bool is_live = !mate->beat.leaves && mate->echoed != 0 && !env_due(crew->env, mate->echoed + BEAT_LIFE_MS);
        has_changed |= is_live != mate->is_live;
        mate->is_live = is_live;
        if (!is_live && env_due(crew->env, mate->heard_ms + BEAT_LIFE_MS))
            remove_mate(crew, i);
    }
    if (has_changed) {
        crew->changes++;
        crew->since_serial = crew->last_serial + 1;
        crew->must_ask = true;
    }
    return has_changed;
}

static void note_holds(struct crew *crew, struct slice marks, struct foreign_hold how)
{
    for (size_t i = 0; i < marks_count(marks); i++) {
        struct foreign_hold *hold = map_put(&crew->holds, marks_at(marks, i));
        if (hold != NULL)
            *hold = (struct foreign_hold){hold->is_busy || how.is_busy, hold->outranks || how.outranks};
        crew->lacks_memory |= hold == NULL;
    }
}

bool crew_update(struct crew *crew, const struct board *board, struct naming *naming)
{
    bool has_changed = crew->lacks_memory;
    crew->lacks_memory = false;
    for (size_t i = board_first_after(board, crew->seen_stamp); i < board->postings.count; i++)
        has_changed |= hear(crew, &board->postings.items[i], naming);
    has_changed |= review_mates(crew);
    if (has_changed)
        map_free(&crew->holds);
    for (size_t i = 0; has_changed && i < crew->mates.count; i++) {
        const struct mate *mate = &crew->mates.items[i];
        if (mate->is_live) {
            note_holds(crew, mate->beat.busy, (struct foreign_hold){.is_busy = true});
            note_holds(crew, mate->beat.claims, (struct foreign_hold){.outranks = mate->beat.worker > crew->self});
        }
    }
    if (crew->lacks_memory)
        env_wake(crew->env, crew->env->now.steady_ms + RETRY_MS);
    else
        crew->seen_stamp = board->last_stamp;
    return has_changed;
}

struct slice crew_begin_beat(struct crew *crew, struct echo echoes[BEAT_ECHOES_MAX])
{
    crew->last_serial = max_u64(crew->last_serial, crew->env->now.steady_ms) + 1;
    crew->must_ask = crew->must_answer = false;
    for (size_t i = 0; i < crew->mates.count; i++) {
        struct mate *mate = &crew->mates.items[i];
        bytes_put_uint(echoes[i].worker, 8, mate->beat.worker);
        bytes_put_uint(echoes[i].serial, 8, mate->beat.serial);
        echoes[i].is_live = mate->is_live;
        mate->answered = mate->beat.serial;
    }
    return (struct slice){(const uint8_t *)echoes, crew->mates.count * sizeof *echoes};
}

uint32_t crew_count_live(const struct crew *crew)
{
    uint32_t count = 1;
    for (size_t i = 0; i < crew->mates.count; i++)
        count += crew->mates.items[i].is_live;
    return count;
}

bool crew_has_doubts(const struct crew *crew)
{
    for (size_t i = 0; i < crew->mates.count; i++)
        if (crew->mates.items[i].echoed == 0 && !crew->mates.items[i].beat.leaves)
            return true;
    return false;
}

bool crew_has_heard(const struct crew *crew, uint64_t serial)
{
    for (size_t i = 0; i < crew->mates.count; i++) {
        const struct mate *mate = &crew->mates.items[i];
        if (mate->is_live && (!mate->takes_us_for_live || mate->echoed < serial))
            return false;
    }
    return !crew->lacks_memory;
}

static bool has_same_set(const struct crew *crew, const struct mate *mate)
{
    const struct echo *echoes = (const struct echo *)mate->beat.echoes.data;
    uint32_t count = 1;
    for (size_t i = 0; i < echo_count(&mate->beat); i++) {
        uint64_t worker = bytes_get_uint(echoes[i].worker, 8);
        const struct mate *known = find_mate(crew, worker);
        if (echoes[i].is_live && worker != crew->self && (known == NULL || !known->is_live))
            return false;
        count += echoes[i].is_live != 0;
    }
    return count == crew_count_live(crew);
}

bool crew_agrees(const struct crew *crew)
{
    for (size_t i = 0; i < crew->mates.count; i++)
        if (crew->mates.items[i].is_live && !has_same_set(crew, &crew->mates.items[i]))
            return false;
    return crew_has_heard(crew, crew->since_serial);
}

/* The last step of SplitMix64. Both inputs are hashes already, and no two workers get the same weight. */
static uint64_t weight_of(uint64_t worker, uint64_t lane)
{
    uint64_t x = worker ^ lane;
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

bool crew_owns(const struct crew *crew, uint64_t lane)
{
    uint64_t own = weight_of(crew->self, lane);
    for (size_t i = 0; i < crew->mates.count; i++)
        if (crew->mates.items[i].is_live && weight_of(crew->mates.items[i].beat.worker, lane) > own)
            return false;
    return true;
}
