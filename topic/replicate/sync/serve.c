#include "topic/replicate/sync/serve.h"

#include <stdlib.h>

#include "topic/replicate/sync/difference.h"

/* Summing a range reads the store many times, so a neighbour may keep this node at it for only part of the time. */
enum { SUM_COST_US = 250, SUM_BURST_MS = 500 };
/* A smaller parcel is sent whatever a keeper's room: it wastes little, and one without events may be let in. */
enum { WITHHELD_BYTES_MIN = 64 << 10 };

static struct serve_link *link_of(const struct serve *serve, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, serve->annex);
}

void serve_forget(struct serve *serve, const struct neighbour *neighbour)
{
    struct serve_link *link = link_of(serve, neighbour);
    buffer_free(&link->compare.items);
    free(link->fetch.items);
    *link = (struct serve_link){0};
    tree_set_fetching(serve->tree, neighbour, false);
}

static struct key_range read_range(struct dag_reader *reader)
{
    struct key_range range;
    range.from = message_read_key(reader);
    range.to = message_read_key(reader);
    if (seal_key_compare(&range.from, &range.to) >= 0)
        dag_fail(reader, "range is empty");
    return range;
}

/* ---- Comparing ---- */

static enum alder_status write_keys(struct buffer *out, const struct history_view *view, const struct key_range *range,
                                    struct alder_error *err)
{
    struct seal_key keys[RANGE_KEYS_MAX];
    size_t count = 0;
    struct held_seal seal;
    enum alder_status status = history_seek_seal(view, STORE_AT_OR_AFTER, &range->from, &seal, err);
    while (status == ALDER_OK && count < RANGE_KEYS_MAX && seal_key_compare(&seal.key, &range->to) < 0) {
        keys[count++] = seal.key;
        status = history_seek_seal(view, STORE_AFTER, &seal.key, &seal, err);
    }
    dag_write_array(out, 1 + count);
    dag_write_uint(out, RANGE_KEYS);
    for (size_t i = 0; i < count; i++)
        message_write_key(out, &keys[i]);
    return end_is_ok(status);
}

/* Cuts the span from the first seal to the last evenly: by clock, or by CID if they share one. Each cut lies above the
 * first seal and not above the last, so every part is smaller than the whole. Returns the number of cuts. */
static size_t choose_cuts(struct seal_key *cuts, const struct seal_key *first, const struct seal_key *last)
{
    uint8_t low[SEAL_KEY_SIZE];
    uint8_t high[SEAL_KEY_SIZE];
    seal_key_to_bytes(low, first);
    seal_key_to_bytes(high, last);
    size_t shared = 0;
    while (shared < SEAL_KEY_SIZE - sizeof(uint64_t) && memcmp(low + shared, high + shared, sizeof(uint64_t)) == 0)
        shared += sizeof(uint64_t);
    uint64_t from = bytes_get_uint(low + shared, sizeof from);
    uint64_t span = bytes_get_uint(high + shared, sizeof span) - from;
    uint64_t step = span / RANGE_PARTS_MAX + 1;
    memset(low + shared, 0, SEAL_KEY_SIZE - shared);
    size_t count = 0;
    for (; count + 1 < RANGE_PARTS_MAX && (count + 1) * step <= span; count++) {
        bytes_put_uint(low + shared, sizeof from, from + (count + 1) * step);
        cuts[count] = seal_key_from_bytes(low);
    }
    return count;
}

static enum alder_status write_parts(struct buffer *out, const struct history_view *view, const struct key_range *range,
                                     bool whole, struct alder_error *err)
{
    struct seal_key bounds[RANGE_PARTS_MAX + 1] = {range->from};
    size_t count = 1;
    if (!whole) {
        struct held_seal first;
        struct held_seal last;
        TRY(history_seek_seal(view, STORE_AT_OR_AFTER, &range->from, &first, err));
        TRY(history_seek_seal(view, STORE_BEFORE, &range->to, &last, err));
        count += choose_cuts(bounds + 1, &first.key, &last.key);
    }
    bounds[count] = range->to;
    struct seal_sum sums[RANGE_PARTS_MAX];
    TRY(history_sum_ranges(view, bounds, count, sums, err));
    dag_write_array(out, 1 + count);
    dag_write_uint(out, RANGE_PARTS);
    for (size_t i = 0; i < count; i++) {
        uint8_t fingerprint[FINGERPRINT_SIZE];
        seal_sum_fingerprint(fingerprint, &sums[i]);
        dag_write_array(out, 3);
        message_write_key(out, &bounds[i + 1]);
        dag_write_uint(out, sums[i].count);
        dag_write_bytes(out, (struct slice){fingerprint, sizeof fingerprint});
    }
    return ALDER_OK;
}

struct question {
    struct key_range range;
    uint64_t count;
    uint8_t fingerprint[FINGERPRINT_SIZE];
};

static struct question read_question(struct dag_reader *reader)
{
    struct question question;
    message_read_tuple(reader, 4);
    question.range = read_range(reader);
    question.count = dag_read_uint(reader);
    dag_read_fixed(reader, question.fingerprint, sizeof question.fingerprint);
    return question;
}

static enum alder_status answer(struct buffer *out, const struct history_view *view, const struct question *question,
                                uint64_t *sums_taken, struct alder_error *err)
{
    struct seal_sum sum;
    TRY(history_sum_ranges(view, (struct seal_key[]){question->range.from, question->range.to}, 1, &sum, err));
    *sums_taken += 2;
    uint8_t fingerprint[FINGERPRINT_SIZE];
    seal_sum_fingerprint(fingerprint, &sum);
    if (sum.count == 0 || memcmp(fingerprint, question->fingerprint, sizeof fingerprint) == 0) {
        dag_write_array(out, 1);
        dag_write_uint(out, RANGE_NOTHING_NEW);
        return ALDER_OK;
    }
    if (sum.count <= RANGE_KEYS_MAX)
        return write_keys(out, view, &question->range, err);
    *sums_taken += RANGE_PARTS_MAX;
    return write_parts(out, view, &question->range, question->count == 0, err);
}

void serve_on_compare(struct serve *serve, struct neighbour *from, const struct message *message,
                      struct dag_reader *items)
{
    if (message->list.count > COMPARE_RANGES_MAX)
        dag_fail(items, "%zu ranges to compare, at most %d are allowed", message->list.count, COMPARE_RANGES_MAX);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++)
        read_question(items);
    if (items->status != ALDER_OK)
        return;
    serve_forget(serve, from);
    struct serve_link *link = link_of(serve, from);
    link->round = message->round;
    buffer_append(&link->compare.items, message->list.items.data, message->list.items.len);
    link->compare.count = link->compare.items.failed ? 0 : message->list.count;
}

static void answer_compare(struct serve *serve, struct neighbour *neighbour)
{
    struct serve_link *link = link_of(serve, neighbour);
    if (link->compare.count == 0 || !env_due(serve->env, rate_ready_ms(&neighbour->sums, SUM_BURST_MS)) ||
        !neighbour_has_room(neighbour, REPLICA_CONTROL))
        return;
    const struct history_view *view = env_view(serve->env);
    if (view == NULL)
        return;
    struct alder_error err;
    struct dag_reader reader = dag_reader_of(buffer_view(&link->compare.items), NULL);
    SCOPED_LIST struct message_list answers = {0};
    enum alder_status status = ALDER_OK;
    uint64_t sums_taken = 0;
    for (; answers.count < link->compare.count && status == ALDER_OK; answers.count++) {
        struct question question = read_question(&reader);
        status = answer(&answers.items, view, &question, &sums_taken, &err);
    }
    rate_spend(&neighbour->sums, serve->env->now.steady_ms, sums_taken * SUM_COST_US);
    struct message ranges = {.type = MESSAGE_RANGES, .round = link->round};
    if (env_check(serve->env, status, &err))
        neighbour_send_list(neighbour, ranges, &answers);
    serve_forget(serve, neighbour);
}

/* ---- Streaming ---- */

static struct fetched_range read_fetched_range(struct dag_reader *reader)
{
    size_t count = dag_read_array(reader);
    if (count != 2 && count != 3)
        dag_fail(reader, "a range to fetch has %zu items", count);
    struct fetched_range range = {read_range(reader), .refills = count == 3};
    if (range.refills)
        dag_read_fixed(reader, range.events.bits, sizeof range.events.bits);
    return range;
}

void serve_on_room(struct serve *serve, struct neighbour *from, const struct message *message)
{
    serve_forget(serve, from);
    *link_of(serve, from) =
        (struct serve_link){.round = message->round, .is_limited = true, .room_bytes = message->bytes};
}

void serve_on_fetch(struct serve *serve, struct neighbour *from, const struct message *message,
                    struct dag_reader *items)
{
    struct serve_link *link = link_of(serve, from);
    if (!link->is_limited || link->round != message->round || link->fetch.count > 0)
        serve_forget(serve, from);
    link->round = message->round;
    link->floor = from->summary.floor = message->summary.floor;
    if (message->list.count > FETCH_RANGES_MAX || message->round == 0)
        dag_fail(items, "a fetch needs a round, and at most %d ranges", FETCH_RANGES_MAX);
    for (size_t i = 0; i < message->list.count && items->status == ALDER_OK; i++) {
        struct fetched_range *range = ARRAY_PUSH(&link->fetch);
        if (range == NULL) {
            serve->env->port->send_failed(serve->env->context, &from->member.contact.id);
            break;
        }
        *range = read_fetched_range(items);
    }
    tree_set_fetching(serve->tree, from, link->fetch.count > 0);
    if (items->status != ALDER_OK || link->fetch.count < message->list.count)
        serve_forget(serve, from);
}

/* Adds the next seal, or moves on to the next range. False if the store fails. */
static bool stream_next(struct serve *serve, const struct history_view *view, struct serve_link *link,
                        struct message_list *parcels)
{
    struct alder_error err;
    struct fetched_range *wanted = &link->fetch.items[0];
    struct key_range *range = &wanted->keys;
    struct held_seal seal;
    enum alder_status status = history_seek_seal(view, STORE_AT_OR_AFTER, &range->from, &seal, &err);
    if (status == ALDER_END || (status == ALDER_OK && seal_key_compare(&seal.key, &range->to) >= 0)) {
        ARRAY_REMOVE(&link->fetch, 0, 1);
        return true;
    }
    if (!mend_check_read(serve->mend, status, &err, parcels))
        return false;
    range->from = wanted->refills ? range->to : message_key_after(&seal.key);
    if (wanted->refills) {
        status = history_holds_any_of(view, &seal, &wanted->events, serve->env->now.steady_ms, &err);
        if (!mend_check_read(serve->mend, status, &err, parcels))
            return status == ALDER_END;
    }
    size_t before = parcels->items.len;
    bool healthy = mend_add_parcel(serve->mend, view, seal.arrival, &link->floor, parcels);
    size_t size = parcels->items.len - before;
    if (link->is_limited && size > link->room_bytes && size >= WITHHELD_BYTES_MIN) {
        parcels->items.len = before;
        parcels->count--;
        link->withheld_bytes = size;
    }
    link->room_bytes -= min_u64(link->room_bytes, size);
    return healthy;
}

static void stream(struct serve *serve, struct neighbour *neighbour)
{
    struct serve_link *link = link_of(serve, neighbour);
    if (link->fetch.count == 0 || !neighbour_has_room(neighbour, REPLICA_BULK))
        return;
    const struct history_view *view = env_view(serve->env);
    if (view == NULL)
        return;
    SCOPED_LIST struct message_list parcels = {0};
    bool healthy = true;
    while (healthy && link->withheld_bytes == 0 && link->fetch.count > 0 && parcels.items.len < MESSAGE_BATCH_BYTES)
        healthy = stream_next(serve, view, link, &parcels);
    struct message seals = {.type = MESSAGE_SEALS, .round = link->round, .last = !healthy || link->fetch.count == 0};
    neighbour_send_list(neighbour, seals, &parcels);
    if (link->withheld_bytes > 0)
        neighbour_send(neighbour, &(struct message){
                                      .type = MESSAGE_WITHHELD, .round = link->round, .bytes = link->withheld_bytes});
    if (seals.last || link->withheld_bytes > 0)
        serve_forget(serve, neighbour);
    else
        env_wake(serve->env, 0);
}

void serve_tick(struct serve *serve)
{
    FOR_EACH_NEIGHBOUR (neighbour, serve->neighbours) {
        answer_compare(serve, neighbour);
        stream(serve, neighbour);
    }
}
