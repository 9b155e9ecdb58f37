/* Changing DAG-CBOR so that it still decodes. Changed at random it hardly ever does, and tests only the outer decoder.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/support/dag_items.h"
#include "tests/support/test.h"

enum { PACKING_DEPTH_MAX = 8 };

/* One copy of the input, in which the item with a chosen number is changed. */
struct rewrite {
    struct random *random;
    byte_mutator *mutate_bytes;
    size_t passed, chosen;
    unsigned packing;
};

static bool is_value(struct slice bytes)
{
    struct dag_reader reader = dag_reader_of(bytes, NULL);
    dag_skip(&reader);
    return dag_finish(&reader) == ALDER_OK;
}

static uint64_t odd_number(struct random *random, uint64_t old)
{
    static const unsigned widths[] = {0, 1, 4, 6, 8, 10, 16, 31, 32, 52, 53, 63, 64};
    unsigned width = widths[random_below(random, COUNT_OF(widths))];
    uint64_t edge = width == 64 ? 0 : UINT64_C(1) << width;
    uint64_t bases[] = {old, edge, random_below(random, 24)};
    return bases[random_below(random, COUNT_OF(bases))] + random_below(random, 3) - 1;
}

/* Leaves one member out, or repeats it. */
static void change_members(struct rewrite *rewrite, struct buffer *out, struct dag_item item, struct dag_reader *reader)
{
    static const uint64_t repeats[] = {0, 0, 2, 3, 17, 65, 257};
    bool is_map = item.type == DAG_MAP;
    uint64_t count = item.number;
    uint64_t chosen = random_below(rewrite->random, count);
    uint64_t copies = is_map ? 0 : repeats[random_below(rewrite->random, COUNT_OF(repeats))];
    item.number = count - 1 + copies;
    dag_write(out, &item);
    for (uint64_t i = 0; i < count; i++) {
        struct slice member = dag_skip(reader);
        if (is_map)
            member.len += dag_skip(reader).len;
        for (uint64_t left = i == chosen ? copies : 1; left > 0; left--)
            buffer_append(out, member.data, member.len);
    }
}

static void change(struct rewrite *rewrite, struct buffer *out, struct slice value)
{
    static const enum dag_type types[] = {DAG_UINT,  DAG_NEGATIVE, DAG_BYTES, DAG_TEXT,
                                          DAG_ARRAY, DAG_MAP,      DAG_BOOL,  DAG_NULL};
    static uint8_t bytes[FUZZ_INPUT_MAX];
    struct dag_reader reader = dag_reader_of(value, NULL);
    struct dag_item item = dag_read(&reader);
    if (random_below(rewrite->random, 8) == 0 || item.bytes.len > sizeof bytes) {
        item = (struct dag_item){.type = types[random_below(rewrite->random, COUNT_OF(types))]};
    } else if ((item.type == DAG_ARRAY || item.type == DAG_MAP) && item.number > 0) {
        change_members(rewrite, out, item, &reader);
        return;
    } else if (item.type == DAG_BYTES || item.type == DAG_TEXT || item.type == DAG_LINK) {
        memcpy(bytes, item.bytes.data, item.bytes.len);
        item.bytes = (struct slice){bytes, rewrite->mutate_bytes(bytes, item.bytes.len, sizeof bytes)};
    } else {
        item.number = item.type == DAG_BOOL ? !item.number : odd_number(rewrite->random, item.number);
    }
    dag_write(out, &item);
}

static void copy(struct rewrite *rewrite, struct buffer *out, struct dag_reader *reader)
{
    if (rewrite->passed++ == rewrite->chosen) {
        change(rewrite, out, dag_skip(reader));
        return;
    }
    struct dag_item item = dag_read(reader);
    struct buffer packed = {0};
    if (item.type == DAG_BYTES && rewrite->packing < PACKING_DEPTH_MAX && is_value(item.bytes)) {
        struct dag_reader inner = dag_reader_of(item.bytes, NULL);
        rewrite->packing++;
        copy(rewrite, &packed, &inner);
        rewrite->packing--;
        item.bytes = buffer_view(&packed);
    }
    dag_write(out, &item);
    buffer_free(&packed);
    for (uint64_t i = 0; (item.type == DAG_ARRAY || item.type == DAG_MAP) && i < item.number; i++) {
        if (item.type == DAG_MAP)
            dag_write_text(out, dag_read_text(reader));
        copy(rewrite, out, reader);
    }
}

size_t fuzz_mutate(uint8_t *data, size_t len, size_t capacity, struct random *random, byte_mutator *mutate_bytes)
{
    struct slice input = {data, len};
    if (random_below(random, 5) == 0 || !is_value(input))
        return mutate_bytes(data, len, capacity);
    /* The first copy changes nothing, and counts the items. */
    struct rewrite rewrite = {random, mutate_bytes, .chosen = SIZE_MAX};
    struct buffer out = {0};
    for (int pass = 0; pass < 2; pass++) {
        struct dag_reader reader = dag_reader_of(input, NULL);
        buffer_clear(&out);
        copy(&rewrite, &out, &reader);
        rewrite.chosen = random_below(random, rewrite.passed);
        rewrite.passed = 0;
    }
    if (out.len <= capacity)
        memcpy(data, out.data, len = out.len);
    buffer_free(&out);
    return len;
}
