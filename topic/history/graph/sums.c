#include "topic/history/graph/sums.h"

#include "topic/history/graph/writer.h"

/* Each level's ranges hold 2^5 times as many seals as those below. Level -1 is the seals themselves. */
enum { FANOUT_BITS = 5, LEVEL_OF_SEALS = -1 };

/* The sum of the seals after the previous range, up to and including `last`. */
struct range {
    struct seal_key last;
    struct seal_sum sum;
};

static uint64_t level_capacity(int level)
{
    return UINT64_C(1) << (FANOUT_BITS * (level + 1));
}

static struct key range_key(uint64_t topic_number, int level, const struct seal_key *last)
{
    struct key key = key_start(topic_number, SECTION_SUMS);
    key_add_bytes(&key, &(uint8_t){(uint8_t)level}, 1);
    key_add_number(&key, last->clock);
    key_add_bytes(&key, &last->cid, CID_SIZE);
    return key;
}

static enum alder_status seek_range(const struct history_view *view, int level, enum store_seek seek,
                                    const struct seal_key *from, struct range *out, struct alder_error *err)
{
    if (level == LEVEL_OF_SEALS) {
        struct held_seal seal;
        TRY(shelves_seek(view, 1 << SHELF_STANDING, seek, from, &seal, err));
        *out = (struct range){seal.key, seal_sum_of(&seal.key.cid)};
        return ALDER_OK;
    }
    struct entry entry;
    TRY(section_seek(view->store, seek, range_key(view->state.number, level, from), 1, &entry, err));
    out->last = seal_key_from_bytes(entry.key + 1);
    out->sum.count = bytes_get_uint(entry.value, 8);
    memcpy(out->sum.total, entry.value + 8, CID_SIZE);
    return ALDER_OK;
}

/* The range that ends exactly there. */
static enum alder_status get_range(const struct history *h, int level, const struct seal_key *last, struct range *out,
                                   struct alder_error *err)
{
    TRY(seek_range(&h->view, level, STORE_AT_OR_AFTER, last, out, err));
    return seal_key_compare(&out->last, last) == 0 ? ALDER_OK : ALDER_END;
}

static void put_range(struct history *h, int level, const struct range *range)
{
    struct key key = range_key(writer_number(h), level, &range->last);
    uint8_t value[8 + CID_SIZE];
    bytes_put_uint(value, 8, range->sum.count);
    memcpy(value + 8, range->sum.total, CID_SIZE);
    writer_put(h, key, value, sizeof value);
}

/* The closed range that holds the seal, or ALDER_END if the open one does. */
static enum alder_status find_closed(const struct history *h, int level, const struct seal_key *seal, struct range *out,
                                     struct alder_error *err)
{
    if (seal_key_compare(seal, &h->view.state.open_ranges[level].after) > 0)
        return ALDER_END;
    return seek_range(&h->view, level, STORE_AT_OR_AFTER, seal, out, err);
}

/* Moves the first half of a range into one of its own. */
static enum alder_status split(struct history *h, int level, struct range *range, struct alder_error *err)
{
    struct range half = {0};
    TRY(end_is_ok(seek_range(&h->view, level, STORE_BEFORE, &range->last, &half, err)));
    half.sum = (struct seal_sum){0};
    while (half.sum.count < level_capacity(level)) {
        struct range child;
        enum alder_status status = seek_range(&h->view, level - 1, STORE_AFTER, &half.last, &child, err);
        if (status != ALDER_OK || seal_key_compare(&child.last, &range->last) >= 0)
            return end_is_ok(status);
        half.last = child.last;
        seal_sum_add(&half.sum, &child.sum);
    }
    put_range(h, level, &half);
    seal_sum_subtract(&range->sum, &half.sum);
    return ALDER_OK;
}

static enum alder_status close_open_range(struct history *h, int level, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct open_range *open = &state->open_ranges[level];
    struct range range = {state->highest, open->sum}, same;
    if (seal_key_compare(&open->after, &range.last) == 0) {
        enum alder_status status = get_range(h, level, &range.last, &same, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK)
            seal_sum_add(&range.sum, &same.sum);
    }
    put_range(h, level, &range);
    *open = (struct open_range){.after = range.last};
    return ALDER_OK;
}

enum alder_status sums_add(struct history *h, const struct seal_key *seal, struct alder_error *err)
{
    struct seal_sum one = seal_sum_of(&seal->cid);
    int full_level = -1;
    for (int level = 0; level < SUM_LEVELS; level++) {
        struct range range;
        enum alder_status status = find_closed(h, level, seal, &range, err);
        if (status == ALDER_END) {
            struct seal_sum *open = &h->view.state.open_ranges[level].sum;
            seal_sum_add(open, &one);
            if (open->count >= level_capacity(level))
                full_level = level;
            continue;
        }
        TRY(status);
        seal_sum_add(&range.sum, &one);
        if (range.sum.count >= 2 * level_capacity(level))
            TRY(split(h, level, &range, err));
        put_range(h, level, &range);
    }
    for (int level = 0; level <= full_level; level++)
        TRY(close_open_range(h, level, err));
    return ALDER_OK;
}

/* An empty range goes, unless one of the level above ends with it. */
static enum alder_status put_or_drop_range(struct history *h, int level, const struct range *range,
                                           struct alder_error *err)
{
    enum alder_status needed = range->sum.count > 0 ? ALDER_OK : ALDER_END;
    struct range above;
    if (needed == ALDER_END && level + 1 < SUM_LEVELS)
        needed = get_range(h, level + 1, &range->last, &above, err);
    if (needed == ALDER_END)
        writer_delete(h, range_key(writer_number(h), level, &range->last));
    else
        put_range(h, level, range);
    return end_is_ok(needed);
}

enum alder_status sums_remove(struct history *h, const struct seal_key *seal, struct alder_error *err)
{
    struct seal_sum one = seal_sum_of(&seal->cid);
    for (int level = SUM_LEVELS - 1; level >= 0; level--) {
        struct range range;
        enum alder_status status = find_closed(h, level, seal, &range, err);
        if (status == ALDER_END) {
            seal_sum_subtract(&h->view.state.open_ranges[level].sum, &one);
            continue;
        }
        TRY(status);
        seal_sum_subtract(&range.sum, &one);
        TRY(put_or_drop_range(h, level, &range, err));
    }
    return ALDER_OK;
}

/* Extends a sum from the very start over that level's ranges, for as long as they end before the bound. */
static enum alder_status advance(const struct history_view *view, int level, struct range *prefix,
                                 const struct seal_key *bound, struct alder_error *err)
{
    for (;;) {
        struct range next;
        enum alder_status status = seek_range(view, level, STORE_AFTER, &prefix->last, &next, err);
        if (status != ALDER_OK || seal_key_compare(&next.last, bound) >= 0)
            return end_is_ok(status);
        prefix->last = next.last;
        seal_sum_add(&prefix->sum, &next.sum);
    }
}

enum alder_status history_sum_ranges(const struct history_view *view, const struct seal_key *bounds, size_t count,
                                     struct seal_sum *sums, struct alder_error *err)
{
    /* From the top level down. Each bound goes on from where the last left each level. */
    struct range prefixes[SUM_LEVELS + 1] = {0};
    const struct seal_sum *below_bound = &prefixes[SUM_LEVELS].sum;
    for (size_t i = 0; i <= count; i++) {
        struct seal_sum below_previous = *below_bound;
        for (int depth = 0; depth <= SUM_LEVELS; depth++) {
            if (depth > 0 && seal_key_compare(&prefixes[depth].last, &prefixes[depth - 1].last) < 0)
                prefixes[depth] = prefixes[depth - 1];
            TRY(advance(view, SUM_LEVELS - 1 - depth, &prefixes[depth], &bounds[i], err));
        }
        if (i > 0) {
            sums[i - 1] = *below_bound;
            seal_sum_subtract(&sums[i - 1], &below_previous);
        }
    }
    return ALDER_OK;
}
