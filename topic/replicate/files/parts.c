#include "topic/replicate/files/parts.h"

#include <stdlib.h>

enum { DISK_RETRY_MS = 1000 };

struct part *parts_find(const struct parts *parts, const struct file_id *file, uint32_t segment)
{
    struct part *part = parts->first;
    while (part != NULL && (part->segment != segment || !file_id_equal(&part->file.id, file)))
        part = part->next;
    return part;
}

struct part *parts_open(struct parts *parts, const struct file_ref *file, uint32_t segment)
{
    struct part *part = parts_find(parts, &file->id, segment);
    if (part == NULL) {
        if ((part = malloc(sizeof *part)) == NULL)
            return NULL;
        *part = (struct part){.next = parts->first, .file = *file, .segment = segment};
        parts->first = part;
    }
    /* Also if it is open already: whoever asks may have just found a block damaged. */
    part->needs_survey = true;
    part->transfers++;
    part->users++;
    return part;
}

void parts_close(struct parts *parts, struct part *part)
{
    part->transfers--;
    parts_release(parts, part);
}

void parts_release(struct parts *parts, struct part *part)
{
    if (--part->users > 0)
        return;
    struct part **link = &parts->first;
    while (*link != part)
        link = &(*link)->next;
    *link = part->next;
    free(part->offers.items);
    free(part);
}

/* ---- Offers ---- */

struct offer *part_offer(struct parts *parts, struct part *part, struct trader *trader, bool adds)
{
    for (size_t i = 0; i < part->offers.count; i++)
        if (part->offers.items[i].trader == trader)
            return &part->offers.items[i];
    struct offer *offer = adds ? ARRAY_PUSH(&part->offers) : NULL;
    if (offer != NULL)
        *offer = (struct offer){.trader = trader, .next_leaf = (size_t)env_random(parts->env, FILE_FANOUT)};
    return offer;
}

void parts_on_map(struct parts *parts, struct trader *from, const struct message *message)
{
    struct part *part = parts_find(parts, &message->file, (uint32_t)min_u64(message->segment, UINT32_MAX));
    struct offer *offer = part != NULL ? part_offer(parts, part, from, false) : NULL;
    if (offer == NULL)
        return;
    slots_add_bytes(&offer->mapped, message->data);
    offer->has_answered = true;
}

void parts_forget(struct parts *parts, const struct trader *trader)
{
    for (struct part *part = parts->first; part != NULL; part = part->next)
        for (size_t i = part->offers.count; i-- > 0;)
            if (part->offers.items[i].trader == trader)
                ARRAY_REMOVE(&part->offers, i, 1);
}

/* ---- The disk ---- */

void parts_note_disk(struct parts *parts, const struct alder_error *cause)
{
    parts->env->progressed |= (cause == NULL) != (parts->failure == NULL);
    if (cause == NULL) {
        free(parts->failure);
        parts->failure = NULL;
        return;
    }
    if (parts->failure == NULL) {
        env_notify(parts->env, REPLICA_NOTICE_NO_ROOM, "files wait until they can be stored: %s", cause->message);
        parts->failure = malloc(sizeof *parts->failure);
    }
    if (parts->failure != NULL)
        *parts->failure = *cause;
    parts->retry_ms = parts->env->now.steady_ms + DISK_RETRY_MS;
    env_wake(parts->env, parts->retry_ms);
}

uint64_t parts_start_job(struct parts *parts, enum block_job_kind kind, const struct file_ref *file,
                         struct file_block block, struct slice bytes)
{
    uint64_t tag = traffic_start_job(parts->traffic, kind, file, block, bytes);
    if (tag == 0) {
        struct alder_error cause;
        error_no_memory(&cause);
        parts_note_disk(parts, &cause);
    }
    return tag;
}

bool parts_may_try_disk(struct parts *parts)
{
    return env_due(parts->env, parts->retry_ms);
}

void parts_tick(struct parts *parts)
{
    for (struct part *part = parts->first; part != NULL; part = part->next) {
        if (!part->needs_survey || part->survey_tag != 0 || part->transfers == 0)
            continue;
        if (!parts_may_try_disk(parts) || !traffic_may_read(parts->traffic, false))
            return;
        part->fresh = (struct slots){{0}};
        part->survey_tag =
            parts_start_job(parts, BLOCK_SURVEY, &part->file, (struct file_block){1, part->segment}, (struct slice){0});
        part->needs_survey = part->survey_tag == 0;
    }
}

bool parts_on_survey(struct parts *parts, const struct block_job *job, const struct block_outcome *outcome)
{
    struct part *part = parts_find(parts, &job->file.id, job->block.index);
    if (part == NULL || part->survey_tag != job->tag)
        return false;
    part->survey_tag = 0;
    if (outcome->cause != NULL) {
        parts_note_disk(parts, outcome->cause);
        part->needs_survey = true;
        return true;
    }
    part->held = outcome->held;
    slots_add_bytes(&part->held, slots_view(&part->fresh));
    return true;
}
