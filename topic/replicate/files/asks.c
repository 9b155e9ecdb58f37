#include "topic/replicate/files/asks.h"

#include <stdlib.h>

enum {
    FORGET_MS = 60000, /* Without an answer. The trader is then left alone for as long again. */
    STRAY_MS = 60000,  /* For so long a block can still come that an earlier meeting, or a forgotten ask, called for. */
};

static struct asks_link *link_of(const struct asks *asks, const struct trader *trader)
{
    return trader_annex(trader, asks->annex);
}

static size_t block_len(const struct part *part, size_t slot)
{
    return file_block_len(&part->file, slot_block(part->segment, slot));
}

/* ---- Asking ---- */

bool asks_is_overdue(const struct asks *asks, const struct trader *trader)
{
    const struct asks_link *link = link_of(asks, trader);
    return link->open.count > 0 && link->open.items[0].is_overdue;
}

bool asks_trust(const struct asks *asks, const struct trader *trader)
{
    const struct asks_link *link = link_of(asks, trader);
    if (link->forgot_ms != 0 && asks->env->now.steady_ms < link->forgot_ms + FORGET_MS)
        return false;
    return !trader->is_shunned && !asks_is_overdue(asks, trader);
}

/* While the disk fails, one block at a time finds out whether it works again. */
static bool disk_takes_more(struct asks *asks)
{
    return asks->parts->failure == NULL ||
           (asks->open_count == 0 && asks->writes.count == 0 && parts_may_try_disk(asks->parts));
}

bool asks_add(struct asks *asks, struct trader *trader, struct part *part, size_t slot, bool insists,
              struct message_list *get)
{
    struct asks_link *link = link_of(asks, trader);
    if (link->flow == NULL && (link->flow = flow_join(asks->traffic, &trader->contact.id)) == NULL)
        return false;
    if (link->open.count == ASKS_MAX || link->is_held_back || !disk_takes_more(asks))
        return false;
    size_t len = block_len(part, slot);
    link->is_held_back = !flow_take(asks->traffic, link->flow, len, link->open.count == 0);
    if (link->is_held_back)
        return false;
    struct ask ask = {part, slot, asks->env->now.steady_ms, insists, .was_busy = flow_is_busy(link->flow)};
    if (ARRAY_APPEND(&link->open, ask, NULL) != ALDER_OK) {
        flow_give_back(asks->traffic, link->flow, len);
        return false;
    }
    asks->open_count++;
    part->users++;
    slots_set(&part->asked, slot, true);
    dag_write_uint(&get->items, slot);
    get->count++;
    env_wake(asks->env, ask.asked_ms + flow_patience_ms(link->flow));
    return true;
}

void asks_pass_turns(struct asks *asks)
{
    FOR_EACH_TRADER (trader, asks->traders) {
        struct asks_link *link = link_of(asks, trader);
        if (link->flow != NULL && !link->is_held_back)
            flow_pass(asks->traffic, link->flow);
        link->is_held_back = false;
    }
}

bool asks_await(const struct asks *asks, const struct trader *trader, const struct file_id *file)
{
    const struct asks_link *link = link_of(asks, trader);
    for (size_t i = 0; i < link->open.count; i++)
        if (file_id_equal(&link->open.items[i].part->file.id, file))
            return true;
    return false;
}

static void stop_waiting(struct asks *asks, struct asks_link *link, struct ask *ask)
{
    if (ask->is_overdue)
        return;
    ask->is_overdue = true;
    asks->open_count--;
    slots_set(&ask->part->asked, ask->slot, false);
    flow_give_back(asks->traffic, link->flow, block_len(ask->part, ask->slot));
}

/* The caller takes over its use of the part. */
static struct ask remove_ask(struct asks *asks, struct asks_link *link, size_t index)
{
    struct ask ask = link->open.items[index];
    stop_waiting(asks, link, &link->open.items[index]);
    ARRAY_REMOVE(&link->open, index, 1);
    return ask;
}

void asks_tick(struct asks *asks)
{
    FOR_EACH_TRADER (trader, asks->traders) {
        struct asks_link *link = link_of(asks, trader);
        if (link->open.count == 0)
            continue;
        const struct ask *oldest = link->open.items;
        if (!oldest->is_overdue &&
            (trader->is_shunned || env_due(asks->env, oldest->asked_ms + flow_patience_ms(link->flow)))) {
            flow_note_stall(link->flow);
            for (size_t i = 0; i < link->open.count; i++)
                stop_waiting(asks, link, &link->open.items[i]);
        }
        while (link->open.count > 0 &&
               env_due(asks->env, max_u64(link->open.items[0].asked_ms, link->answered_ms) + FORGET_MS)) {
            parts_release(asks->parts, remove_ask(asks, link, 0).part);
            link->forgot_ms = asks->env->now.steady_ms;
        }
    }
}

void asks_forget(struct asks *asks, struct trader *trader)
{
    struct asks_link *link = link_of(asks, trader);
    while (link->open.count > 0)
        parts_release(asks->parts, remove_ask(asks, link, link->open.count - 1).part);
    free(link->open.items);
    if (link->flow != NULL)
        flow_leave(asks->traffic, link->flow);
    for (size_t i = 0; i < asks->writes.count; i++)
        if (asks->writes.items[i].from == trader)
            asks->writes.items[i].from = NULL;
}

void asks_close(struct asks *asks)
{
    for (size_t i = 0; i < asks->writes.count; i++)
        parts_release(asks->parts, asks->writes.items[i].part);
    free(asks->writes.items);
}

/* ---- Answers ---- */

static bool take_answered(struct asks *asks, struct trader *from, const struct message *message, struct ask *out)
{
    struct asks_link *link = link_of(asks, from);
    for (size_t i = 0; i < link->open.count; i++) {
        const struct ask *ask = &link->open.items[i];
        if (ask->slot == message->slot && ask->part->segment == message->segment &&
            file_id_equal(&ask->part->file.id, &message->file)) {
            *out = remove_ask(asks, link, i);
            link->answered_ms = asks->env->now.steady_ms;
            return true;
        }
    }
    if (asks->env->now.steady_ms >= max_u64(from->since_ms, link->forgot_ms) + STRAY_MS)
        traders_blame(asks->traders, from, "it answered for a block that was not asked for");
    return false;
}

static void refuse(struct asks *asks, struct trader *from, const char *cause)
{
    asks->env->node->counters.blocks_refused++;
    if (from != NULL)
        traders_shun(asks->traders, from, cause);
}

static void start_write(struct asks *asks, struct trader *from, const struct ask *ask, struct slice bytes)
{
    struct part *part = ask->part;
    if (part->transfers == 0 || slots_has(&part->held, ask->slot) || slots_has(&part->writing, ask->slot) ||
        !traffic_may_write(asks->traffic))
        return;
    struct block_write *write = ARRAY_PUSH(&asks->writes);
    if (write == NULL)
        return;
    uint64_t tag = parts_start_job(asks->parts, BLOCK_WRITE, &part->file, slot_block(part->segment, ask->slot), bytes);
    if (tag == 0) {
        asks->writes.count--;
        return;
    }
    *write = (struct block_write){tag, part, ask->slot, from};
    part->users++;
    slots_set(&part->writing, ask->slot, true);
}

bool asks_on_block(struct asks *asks, struct trader *from, const struct message *message, struct alder_error *err)
{
    struct ask ask;
    if (!take_answered(asks, from, message, &ask))
        return true;
    struct env *env = asks->env;
    const struct file_ref *file = &ask.part->file;
    struct file_block block = slot_block(ask.part->segment, ask.slot);
    struct slice bytes = message->data;
    env->node->counters.block_bytes_received += bytes.len;
    bool is_false = file_block_equal(block, file_root_block(file->size)) && bytes.len <= FILE_INNER_SIZE_MAX &&
                    cid_names(file->root, bytes) && file_block_check(file, block, &file->root, bytes, err) != ALDER_OK;
    if (is_false || bytes.len != file_block_len(file, block)) {
        refuse(asks, from, "a block of a file does not fit the file's size");
    } else {
        from->used_ms = env->now.steady_ms;
        flow_note_block(link_of(asks, from)->flow, bytes.len, ask.was_busy, ask.asked_ms, env->now.steady_ms);
        start_write(asks, from, &ask, bytes);
    }
    parts_release(asks->parts, ask.part);
    return !is_false;
}

void asks_on_deny(struct asks *asks, struct trader *from, const struct message *message)
{
    struct ask ask;
    if (!take_answered(asks, from, message, &ask))
        return;
    struct offer *offer = part_offer(asks->parts, ask.part, from, false);
    if (offer != NULL) {
        bool is_given = message->data.len > 0 && !ask.insisted;
        slots_set(is_given ? &offer->given : &offer->denied, ask.slot, true);
        slots_add_bytes(&offer->given, message->data);
        offer->next_leaf = (size_t)env_random(asks->env, FILE_FANOUT);
    }
    parts_release(asks->parts, ask.part);
}

bool asks_on_written(struct asks *asks, const struct block_job *job, const struct block_outcome *outcome,
                     uint32_t *segment)
{
    size_t index = 0;
    while (index < asks->writes.count && asks->writes.items[index].tag != job->tag)
        index++;
    if (index == asks->writes.count)
        return false;
    struct block_write write = asks->writes.items[index];
    ARRAY_REMOVE(&asks->writes, index, 1);
    struct part *part = write.part;
    slots_set(&part->writing, write.slot, false);
    *segment = part->segment;
    const struct alder_error *cause = outcome->cause;
    if (cause == NULL) {
        slots_set(&part->held, write.slot, true);
        slots_set(&part->fresh, write.slot, true);
        parts_note_disk(asks->parts, NULL);
    } else if (cause->status == ALDER_MALFORMED) {
        refuse(asks, write.from, cause->message);
    } else if (cause->status == ALDER_NOT_FOUND || cause->status == ALDER_CORRUPT) {
        part->needs_survey = true;
    } else {
        parts_note_disk(asks->parts, cause);
    }
    parts_release(asks->parts, part);
    return cause == NULL;
}
