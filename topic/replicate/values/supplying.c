#include "topic/replicate/values/supplying.h"

#include "topic/history/read/kept_parcel.h"
#include "topic/history/tables/seal_records.h"
#include "topic/replicate/values/ranges.h"

enum {
    ANSWER_READS = 8192,
    READ_COST_US = 2,
    READ_BURST_MS = 500,
};

static struct supplying_link *link_of(const struct supplying *supplying, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, supplying->annex);
}

void supplying_tell(struct supplying *supplying, const struct neighbour *neighbour)
{
    struct supplying_link *link = link_of(supplying, neighbour);
    const struct history_view *view =
        history_state(supplying->env->history)->values.changes > 0 ? env_view(supplying->env) : NULL;
    if (view == NULL)
        return;
    struct message have = {.type = MESSAGE_HAVE_VALUES, .has_kept = view->state.values.kept > 0};
    seal_sum_fingerprint(have.summary.digest, &view->state.values.holders);
    if (have.has_kept == link->told_of_kept && memcmp(have.summary.digest, link->told, FINGERPRINT_SIZE) == 0)
        return;
    neighbour_send(neighbour, &have);
    link->told_of_kept = have.has_kept;
    memcpy(link->told, have.summary.digest, FINGERPRINT_SIZE);
}

void supplying_forget(struct supplying *supplying, const struct neighbour *neighbour)
{
    struct supplying_link *link = link_of(supplying, neighbour);
    message_list_free(&link->ranges);
    link->round = link->ranges.count = 0;
}

void supplying_on_question(struct supplying *supplying, const struct neighbour *from, const struct message *message,
                           struct dag_reader *items)
{
    bool fetches = message->type == MESSAGE_FETCH_VALUES;
    size_t total = 0;
    supplying_forget(supplying, from);
    if (message->round == 0 || message->list.count > RANGES_PER_QUESTION)
        dag_fail(items, "a question needs a round, and at most %d ranges", RANGES_PER_QUESTION);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++) {
        struct slice bytes;
        slot_range_read(items, &bytes);
        total += bytes.len;
        if (fetches ? bytes.len % SLOT_MARK_SIZE != 0 || total > (size_t)MARKS_PER_QUESTION * SLOT_MARK_SIZE
                    : bytes.len != FINGERPRINT_SIZE)
            dag_fail(items, "that is no range of slots");
    }
    if (items->status != ALDER_OK)
        return;
    struct supplying_link *link = link_of(supplying, from);
    buffer_append(&link->ranges.items, message->list.items.data, message->list.items.len);
    if (link->ranges.items.failed)
        return;
    link->ranges.count = message->list.count;
    link->round = message->round;
    link->fetches = fetches;
    link->floor = message->summary.floor;
}

/* ---- Answering ---- */

struct answer {
    const struct history_view *view;
    struct seal_key floor;
    uint64_t now_ms;
    struct message_list list;
    uint64_t reads;
    struct value_slot next;  /* Where it was cut short. */
    ARRAY_OF(uint64_t) sent; /* The arrivals of the seals that it has, or could not read. */
    carried_descriptors carried;
    struct holder_set holders;
};

static void answer_free(struct answer *answer)
{
    message_list_free(&answer->list);
    free(answer->sent.items);
    free(answer->carried.items);
    holder_set_free(&answer->holders);
}

static enum alder_status compare(struct answer *answer, struct slot_range range, struct slice theirs,
                                 struct alder_error *err)
{
    uint8_t own[FINGERPRINT_SIZE];
    struct slot_range summed = range;
    TRY(slot_range_sum(answer->view, &summed, 2 * (size_t)RANGE_SLOTS, own, err));
    dag_write_bool(&answer->list.items,
                   value_slot_equal(&summed.last, &range.last) && slice_equal(theirs, (struct slice){own, sizeof own}));
    answer->list.count++;
    answer->reads += RANGE_SLOTS;
    return ALDER_OK;
}

/* ALDER_END unless our holder beats the asker's, and sync will not bring it. Takes the lesser slots off *marks. */
static enum alder_status find_lack(struct answer *answer, const struct slot_row *row, struct slice *marks,
                                   struct alder_error *err)
{
    struct slot_mark theirs = {0};
    struct seal_record record;
    while (marks->len > 0 && memcmp(marks->data, row->slot.bytes, VALUE_SLOT_SIZE) < 0)
        *marks = (struct slice){marks->data + SLOT_MARK_SIZE, marks->len - SLOT_MARK_SIZE};
    if (slice_starts_with(*marks, (struct slice){row->slot.bytes, VALUE_SLOT_SIZE}))
        theirs = value_slots_read_mark(marks->data);
    int order = write_rank_compare(&row->holder.rank, &theirs.rank);
    if (!slot_is_held(row) || order < 0 || (order == 0 && slot_grade(row) <= theirs.grade))
        return ALDER_END;
    if (order == 0 || row->holder.is_kept)
        return ALDER_OK;
    answer->reads++;
    TRY(record_read(answer->view->store, row->holder.arrival, &record, err));
    return seal_key_compare(&record.key, &answer->floor) < 0 ? ALDER_OK : ALDER_END;
}

/* A seal goes with all its holders, whatever their slots, so that it is sent only once. */
static enum alder_status add_seal(struct answer *answer, const struct held_write *write, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer witness = {0};
    struct holder_set *holders = &answer->holders;
    for (size_t i = 0; i < answer->sent.count; i++)
        if (answer->sent.items[i] == write->arrival)
            return ALDER_OK;
    TRY(ARRAY_APPEND(&answer->sent, write->arrival, err));
    TRY(holder_set_read(holders, answer->view, write->arrival, write->is_kept, answer->now_ms, err));
    answer->reads += holders->seal.values.count;
    TRY(kept_parcel_write_witness(&witness, &answer->carried, answer->view, &holders->seal, err));
    kept_parcel_append(&answer->list.items, &(struct kept_parcel){buffer_view(&witness), holders->writes});
    answer->list.count++;
    return ALDER_OK;
}

/* ALDER_END if the answer is full before the range is done. */
static enum alder_status gather(struct answer *answer, struct slot_range range, struct slice marks,
                                struct alder_error *err)
{
    struct slot_row row;
    size_t count = 0;
    enum alder_status status;
    while ((status = slot_range_next(answer->view, &range, &count, &row, err)) == ALDER_OK) {
        answer->next = row.slot;
        if (answer->reads++ >= ANSWER_READS || answer->sent.count == KEPT_PARCELS_MAX ||
            answer->list.items.len > KEPT_PARCELS_BYTES)
            return ALDER_END;
        status = find_lack(answer, &row, &marks, err);
        TRY(end_is_ok(status == ALDER_OK ? add_seal(answer, &row.holder, err) : status));
    }
    return end_is_ok(status);
}

static void answer_question(struct supplying *supplying, struct neighbour *asker)
{
    struct env *env = supplying->env;
    struct supplying_link *link = link_of(supplying, asker);
    struct message reply = {.type = link->fetches ? MESSAGE_VALUES : MESSAGE_VALUE_RANGES, .round = link->round};
    if (!env_due(env, rate_ready_ms(&asker->sums, READ_BURST_MS)) ||
        !neighbour_has_room(asker, message_lane(reply.type)))
        return;
    SCOPED(answer_free) struct answer answer = {env_view(env), link->floor, .now_ms = env->now.steady_ms};
    if (answer.view == NULL)
        return;
    struct dag_reader reader = dag_reader_of(buffer_view(&link->ranges.items), NULL);
    struct alder_error err;
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < link->ranges.count && status == ALDER_OK; i++) {
        struct slice bytes;
        struct slot_range range = slot_range_read(&reader, &bytes);
        status = (link->fetches ? gather : compare)(&answer, range, bytes, &err);
    }
    rate_spend(&asker->sums, env->now.steady_ms, (answer.reads + link->ranges.count) * READ_COST_US);
    reply.data = (struct slice){answer.next.bytes, status == ALDER_END ? VALUE_SLOT_SIZE : 0};
    if (env_check(env, end_is_ok(status), &err))
        neighbour_send_list(asker, reply, &answer.list);
    supplying_forget(supplying, asker);
}

void supplying_tick(struct supplying *supplying)
{
    FOR_EACH_NEIGHBOUR (neighbour, supplying->neighbours) {
        if (link_of(supplying, neighbour)->round != 0)
            answer_question(supplying, neighbour);
    }
}
