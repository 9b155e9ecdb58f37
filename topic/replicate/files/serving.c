#include "topic/replicate/files/serving.h"

#include <stdlib.h>

enum {
    QUEUED_MAX = 2 * ASKS_MAX,
    READING_MAX = 16,
    MAPS_MAX = 64,
    SURVEYING_MAX = 2,
    HANDOUTS_MAX = 16,
    HANDOUT_MS = 30000, /* After so long without a taker, those who got the leaves may have gone. */
    INTRODUCED_MAX = 3,
};

static struct serving_link *link_of(const struct serving *serving, const struct trader *trader)
{
    return trader_annex(trader, serving->annex);
}

static void send_about(struct serving *serving, const struct trader *to, enum message_type type,
                       const struct errand *errand, struct slice data)
{
    struct message message = {
        .type = type, .file = errand->file, .segment = errand->segment, .slot = errand->slot, .data = data};
    trader_send(serving->traders, to, &message);
}

/* ---- Handing out different leaves ---- */

/* NULL unless the whole file is here. */
static struct handout *find_handout(struct serving *serving, const struct file_id *id, uint32_t segment, bool adds)
{
    uint64_t now_ms = serving->env->now.steady_ms;
    struct handout *stalest = NULL;
    for (size_t i = 0; i < serving->handouts.count; i++) {
        struct handout *handout = &serving->handouts.items[i];
        if (handout->segment == segment && file_id_equal(&handout->file, id) && now_ms < handout->used_ms + HANDOUT_MS)
            return handout;
        if (stalest == NULL || handout->used_ms < stalest->used_ms)
            stalest = handout;
    }
    struct file_entry file;
    if (!adds || parts_find(serving->parts, id, segment) != NULL || !books_find(serving->books, id, &file) ||
        !file.is_whole)
        return NULL;
    struct handout *handout = serving->handouts.count < HANDOUTS_MAX ? ARRAY_PUSH(&serving->handouts) : stalest;
    if (handout != NULL)
        *handout = (struct handout){*id, segment, .used_ms = now_ms};
    return handout;
}

static bool is_taking(const struct serving *serving, const struct trader *trader, const struct file_id *id)
{
    const struct serving_link *link = link_of(serving, trader);
    return file_id_equal(&link->taking, id) && serving->env->now.steady_ms < link->taking_ms + HANDOUT_MS;
}

/* Names a few of the file's other takers, who may be far from this one in the mesh. */
static void introduce(struct serving *serving, const struct trader *to, const struct file_id *id)
{
    const struct contact *chosen[INTRODUCED_MAX];
    size_t seen = 0;
    FOR_EACH_TRADER (other, serving->traders) {
        if (other == to || !is_taking(serving, other, id))
            continue;
        size_t place = seen < INTRODUCED_MAX ? seen : (size_t)env_random(serving->env, seen + 1);
        if (place < INTRODUCED_MAX)
            chosen[place] = &other->contact;
        seen++;
    }
    SCOPED_LIST struct message_list takers = {0};
    while (takers.count < min_size(seen, INTRODUCED_MAX))
        traders_name(serving->traders, &to->contact.id, chosen[takers.count], &takers);
    if (takers.count > 0)
        env_send_list(serving->env, &to->contact.id, (struct message){.type = MESSAGE_FOUND, .file = *id}, &takers);
}

static void note_taker(struct serving *serving, const struct trader *taker, const struct file_id *id)
{
    struct serving_link *link = link_of(serving, taker);
    if (!is_taking(serving, taker, id))
        introduce(serving, taker, id);
    link->taking = *id;
    link->taking_ms = serving->env->now.steady_ms;
}

/* ---- Blocks ---- */

static void deny(struct serving *serving, const struct trader *to, const struct errand *errand, struct slice given)
{
    if (trader_has_room(serving->traders, to, REPLICA_CONTROL))
        send_about(serving, to, MESSAGE_DENY, errand, given);
}

void serving_on_get(struct serving *serving, struct trader *from, const struct message *message,
                    struct dag_reader *items)
{
    struct serving_link *link = link_of(serving, from);
    if (message->segment > UINT32_MAX || message->list.count > QUEUED_MAX - link->blocks.count) {
        dag_fail(items, "it asks for more than %d blocks at a time, or for a segment that no file has", QUEUED_MAX);
        return;
    }
    struct errand errand = {message->file, .segment = (uint32_t)message->segment};
    struct handout *handout = find_handout(serving, &errand.file, errand.segment, !message->insists);
    if (handout != NULL && (!message->insists || is_taking(serving, from, &errand.file)))
        note_taker(serving, from, &errand.file);
    for (size_t i = 0; i < message->list.count; i++) {
        uint64_t slot = dag_read_uint(items);
        if (slot >= SLOT_COUNT)
            dag_fail(items, "it asks for a slot that no segment has");
        if (items->status != ALDER_OK)
            return;
        errand.slot = (uint32_t)slot;
        if (handout != NULL && !message->insists && slots_has(&handout->given, slot)) {
            deny(serving, from, &errand, slots_view(&handout->given));
        } else if (ARRAY_APPEND(&link->blocks, errand, NULL) != ALDER_OK) {
            deny(serving, from, &errand, (struct slice){0});
        } else if (handout != NULL && slot < FILE_FANOUT) {
            slots_set(&handout->given, slot, true);
            handout->used_ms = serving->env->now.steady_ms;
        }
    }
}

/* Returns whether there may be another. Blocks wait on the disk, not in the lane, so that seals find room in that. */
static bool start_read(struct serving *serving, struct trader *trader)
{
    struct serving_link *link = link_of(serving, trader);
    if (link->reading == link->blocks.count || link->reading == READING_MAX ||
        !trader_has_room(serving->traders, trader, REPLICA_BULK) || !traffic_may_read(serving->traffic, true))
        return false;
    struct errand *errand = &link->blocks.items[link->reading];
    const struct file_ref *file = books_find_ref(serving->books, &errand->file);
    struct file_block block;
    if (file != NULL && slot_locate(&block, file->size, errand->segment, errand->slot))
        errand->tag = traffic_start_job(serving->traffic, BLOCK_READ, file, block, (struct slice){0});
    if (errand->tag != 0) {
        link->reading++;
    } else {
        deny(serving, trader, errand, (struct slice){0});
        ARRAY_REMOVE(&link->blocks, link->reading, 1);
    }
    return true;
}

static bool end_read(struct serving *serving, struct trader *trader, uint64_t tag, const struct block_outcome *outcome)
{
    struct serving_link *link = link_of(serving, trader);
    for (size_t i = 0; i < link->reading; i++) {
        const struct errand *errand = &link->blocks.items[i];
        if (errand->tag != tag)
            continue;
        if (outcome->cause == NULL && books_find_ref(serving->books, &errand->file) != NULL) {
            send_about(serving, trader, MESSAGE_BLOCK, errand, outcome->bytes);
            serving->env->node->counters.block_bytes_sent += outcome->bytes.len;
            serving->sent_ms = trader->used_ms = serving->env->now.steady_ms;
        } else {
            deny(serving, trader, errand, (struct slice){0});
        }
        ARRAY_REMOVE(&link->blocks, i, 1);
        link->reading--;
        return true;
    }
    return false;
}

/* ---- Maps ---- */

static struct errand *find_map(const struct serving_link *link, const struct file_id *file, uint64_t segment)
{
    for (size_t i = 0; i < link->maps.count; i++)
        if (link->maps.items[i].segment == segment && file_id_equal(&link->maps.items[i].file, file))
            return &link->maps.items[i];
    return NULL;
}

static void remove_map(struct serving_link *link, size_t index)
{
    link->surveying -= link->maps.items[index].tag != 0;
    ARRAY_REMOVE(&link->maps, index, 1);
}

void serving_on_ask_map(struct serving *serving, struct trader *from, const struct message *message)
{
    struct serving_link *link = link_of(serving, from);
    const struct file_ref *file = books_find_ref(serving->books, &message->file);
    if (file == NULL || message->segment >= file_level_width(file->size, 1))
        return;
    struct errand *map = find_map(link, &file->id, message->segment);
    /* One that is being surveyed stays, or a trader could start surveys without end. */
    for (size_t i = 0; map == NULL && link->maps.count == MAPS_MAX; i++)
        if (link->maps.items[i].tag == 0)
            remove_map(link, i);
    if (map == NULL && (map = ARRAY_PUSH(&link->maps)) == NULL)
        return;
    *map = (struct errand){file->id, (uint32_t)message->segment, .tag = map->tag, .is_due = true};
}

void serving_note_gain(struct serving *serving, const struct file_id *file, uint32_t segment)
{
    FOR_EACH_TRADER (trader, serving->traders) {
        struct errand *map = find_map(link_of(serving, trader), file, segment);
        if (map != NULL)
            map->is_due = true;
    }
}

static void send_maps(struct serving *serving, struct trader *trader)
{
    struct serving_link *link = link_of(serving, trader);
    for (size_t i = link->maps.count; i-- > 0;) {
        struct errand *map = &link->maps.items[i];
        if (!map->is_due || map->tag != 0 || !trader_has_room(serving->traders, trader, REPLICA_CONTROL))
            continue;
        const struct file_ref *file = books_find_ref(serving->books, &map->file);
        const struct part *part = parts_find(serving->parts, &map->file, map->segment);
        if (file == NULL) {
            remove_map(link, i);
        } else if (part != NULL && part_is_surveyed(part)) {
            map->is_due = false;
            send_about(serving, trader, MESSAGE_MAP, map, slots_view(&part->held));
        } else if (link->surveying < SURVEYING_MAX && traffic_may_read(serving->traffic, true)) {
            map->is_due = false;
            map->tag = traffic_start_job(serving->traffic, BLOCK_SURVEY, file, (struct file_block){1, map->segment},
                                         (struct slice){0});
            link->surveying += map->tag != 0;
        }
    }
}

static bool end_survey(struct serving *serving, struct trader *trader, const struct block_job *job,
                       const struct block_outcome *outcome)
{
    struct serving_link *link = link_of(serving, trader);
    struct errand *map = find_map(link, &job->file.id, job->block.index);
    if (map == NULL || map->tag != job->tag)
        return false;
    map->tag = 0;
    link->surveying--;
    send_about(serving, trader, MESSAGE_MAP, map,
               outcome->cause == NULL ? slots_view(&outcome->held) : (struct slice){0});
    return true;
}

/* ---- Both ---- */

void serving_on_job(struct serving *serving, const struct block_job *job, const struct block_outcome *outcome)
{
    FOR_EACH_TRADER (trader, serving->traders) {
        if (job->kind == BLOCK_READ ? end_read(serving, trader, job->tag, outcome)
                                    : end_survey(serving, trader, job, outcome))
            return;
    }
}

/* A read at a time for each, those with the fewest first, so that a greedy trader cannot take all of the node's. */
static void start_reads(struct serving *serving)
{
    for (size_t level = 1; level <= READING_MAX; level++) {
        bool any_waits = false;
        FOR_EACH_TRADER (trader, serving->traders) {
            const struct serving_link *link = link_of(serving, trader);
            while (link->reading < level && start_read(serving, trader))
                continue;
            any_waits |= link->reading >= level && link->reading < link->blocks.count;
        }
        if (!any_waits)
            return;
    }
}

void serving_tick(struct serving *serving)
{
    FOR_EACH_TRADER (trader, serving->traders)
        send_maps(serving, trader);
    start_reads(serving);
}

void serving_forget(struct serving *serving, struct trader *trader)
{
    struct serving_link *link = link_of(serving, trader);
    free(link->blocks.items);
    free(link->maps.items);
}
