#include "topic/replicate/sync/difference.h"

#include <stdlib.h>

enum {
    RANGES_MAX = 16384, /* Only the first FETCH_RANGES_MAX are narrowed, so honest answers stay far below this. */
    RECENT_US = 4000000,
};

static enum alder_status add(struct difference *difference, struct doubtful_range range, struct alder_error *err)
{
    if (seal_key_compare(&range.range.from, &range.range.to) >= 0)
        return ALDER_OK;
    if (difference->ranges.count == RANGES_MAX)
        return error_set(err, ALDER_LIMIT, "it split the difference into more than %d ranges", RANGES_MAX);
    return ARRAY_APPEND(&difference->ranges, range, err);
}

enum alder_status difference_start(struct difference *difference, const struct seal_key *floor,
                                   const struct seal_key *latest, struct alder_error *err)
{
    /* Most differences are recent, or lie wholly after our latest seal; these cuts find them in one exchange. */
    struct seal_key cuts[] = {
        {.clock = latest->clock - min_u64(latest->clock, RECENT_US)}, message_key_after(latest), KEY_END};
    struct doubtful_range next = {.range.from = *floor};
    difference->ranges.count = 0;
    for (size_t i = seal_key_is_zero(latest) ? 2 : 0; i < sizeof cuts / sizeof cuts[0]; i++) {
        next.range.to = cuts[i];
        TRY(add(difference, next, err));
        if (seal_key_compare(&cuts[i], floor) > 0)
            next.range.from = cuts[i];
    }
    return ALDER_OK;
}

void difference_free(struct difference *difference)
{
    free(difference->ranges.items);
    *difference = (struct difference){0};
}

enum alder_status difference_write_compare(struct difference *difference, const struct history_view *view,
                                           struct message_list *out, struct alder_error *err)
{
    for (size_t i = 0; i < min_u64(difference->ranges.count, FETCH_RANGES_MAX) && out->count < COMPARE_RANGES_MAX;
         i++) {
        struct doubtful_range *doubt = &difference->ranges.items[i];
        if (doubt->state == RANGE_WANTED)
            continue;
        struct seal_sum sum;
        TRY(history_sum_ranges(view, (struct seal_key[]){doubt->range.from, doubt->range.to}, 1, &sum, err));
        uint8_t fingerprint[FINGERPRINT_SIZE];
        seal_sum_fingerprint(fingerprint, &sum);
        dag_write_array(&out->items, 4);
        message_write_key(&out->items, &doubt->range.from);
        message_write_key(&out->items, &doubt->range.to);
        dag_write_uint(&out->items, sum.count);
        dag_write_bytes(&out->items, (struct slice){fingerprint, sizeof fingerprint});
        out->count++;
        doubt->state = RANGE_ASKED;
    }
    return ALDER_OK;
}

/* Wants the listed seals that are not here; those that follow one another share a range. */
static enum alder_status read_keys(struct difference *out, const struct intake *intake, struct key_range rest,
                                   struct dag_reader *reader, size_t count)
{
    struct doubtful_range wanted = {.state = RANGE_WANTED};
    for (size_t i = 0; i < count; i++) {
        struct seal_key key = message_read_key(reader);
        if (seal_key_compare(&key, &rest.from) < 0 || seal_key_compare(&key, &rest.to) >= 0)
            dag_fail(reader, "keys are out of order or out of range");
        TRY(reader->status);
        rest.from = message_key_after(&key);
        if (intake_has(intake, &key)) {
            TRY(add(out, wanted, reader->err));
            wanted = (struct doubtful_range){.state = RANGE_WANTED};
            continue;
        }
        if (wanted.lacking++ == 0)
            wanted.range.from = key;
        wanted.range.to = rest.from;
    }
    return add(out, wanted, reader->err);
}

static enum alder_status read_parts(struct difference *out, const struct history_view *view,
                                    const struct key_range *range, struct dag_reader *reader, size_t count)
{
    struct seal_key bounds[RANGE_PARTS_MAX + 1] = {range->from};
    uint64_t counts[RANGE_PARTS_MAX];
    uint8_t fingerprints[RANGE_PARTS_MAX][FINGERPRINT_SIZE];
    for (size_t i = 0; i < count; i++) {
        message_read_tuple(reader, 3);
        bounds[i + 1] = message_read_key(reader);
        counts[i] = min_u64(dag_read_uint(reader), UINT32_MAX);
        dag_read_fixed(reader, fingerprints[i], FINGERPRINT_SIZE);
        if (seal_key_compare(&bounds[i], &bounds[i + 1]) >= 0)
            dag_fail(reader, "parts are out of order");
    }
    if (seal_key_compare(&bounds[count], &range->to) != 0)
        dag_fail(reader, "parts do not cover their range");
    TRY(reader->status);
    struct seal_sum own[RANGE_PARTS_MAX];
    TRY(history_sum_ranges(view, bounds, count, own, reader->err));
    for (size_t i = 0; i < count; i++) {
        uint8_t fingerprint[FINGERPRINT_SIZE];
        seal_sum_fingerprint(fingerprint, &own[i]);
        if (counts[i] == 0 || memcmp(fingerprint, fingerprints[i], sizeof fingerprint) == 0)
            continue;
        struct doubtful_range part = {{bounds[i], bounds[i + 1]},
                                      own[i].count == 0 ? RANGE_WANTED : RANGE_UNCOMPARED,
                                      counts[i] - min_u64(counts[i], own[i].count)};
        TRY(add(out, part, reader->err));
    }
    return ALDER_OK;
}

static enum alder_status read_answer(struct difference *out, const struct intake *intake,
                                     const struct history_view *view, const struct key_range *range,
                                     struct dag_reader *reader)
{
    size_t count = dag_read_array(reader) - 1;
    uint64_t kind = dag_read_uint(reader);
    if (kind == RANGE_KEYS && count <= RANGE_KEYS_MAX)
        return read_keys(out, intake, *range, reader, count);
    if (kind == RANGE_PARTS && count <= RANGE_PARTS_MAX)
        return read_parts(out, view, range, reader, count);
    if (kind != RANGE_NOTHING_NEW || count != 0)
        dag_fail(reader, "answer about a range is of no known kind, or too long");
    return reader->status;
}

enum alder_status difference_read_answers(struct difference *difference, const struct intake *intake,
                                          const struct history_view *view, struct dag_list answers,
                                          struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(answers.items, err);
    struct difference narrowed = {0};
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < difference->ranges.count && status == ALDER_OK; i++) {
        const struct doubtful_range *doubt = &difference->ranges.items[i];
        if (doubt->state == RANGE_ASKED)
            status = read_answer(&narrowed, intake, view, &doubt->range, &reader);
        else
            status = add(&narrowed, *doubt, err);
    }
    difference_free(difference);
    *difference = narrowed;
    return status == ALDER_OK ? dag_finish(&reader) : status;
}

uint64_t difference_write_fetch(struct difference *difference, struct message_list *out)
{
    uint64_t lacking = 0;
    for (; out->count < min_u64(difference->ranges.count, FETCH_RANGES_MAX); out->count++) {
        const struct doubtful_range *wanted = &difference->ranges.items[out->count];
        dag_write_array(&out->items, 2);
        message_write_key(&out->items, &wanted->range.from);
        message_write_key(&out->items, &wanted->range.to);
        lacking += wanted->lacking;
    }
    ARRAY_REMOVE(&difference->ranges, 0, out->count);
    return lacking;
}

uint64_t difference_lacking(const struct difference *difference)
{
    uint64_t lacking = 0;
    for (size_t i = 0; i < difference->ranges.count; i++)
        lacking += difference->ranges.items[i].lacking;
    return lacking;
}
