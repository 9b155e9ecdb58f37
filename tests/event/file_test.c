#include "event/file_tree.h"
#include "tests/event/samples.h"
#include "tests/support/test.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

static struct alder_error err;

static void the_size_fixes_the_shape_and_every_length(void **state)
{
    (void)state;
    static const struct {
        uint64_t size;
        uint32_t widths[FILE_LEVEL_MAX + 2];
    } cases[] = {
        {0, {0, 1}},
        {1, {1, 1}},
        {FILE_LEAF_SIZE, {1, 1}},
        {FILE_LEAF_SIZE + 1, {2, 1}},
        {24 * (uint64_t)FILE_LEAF_SIZE, {24, 1}},
        {256 * (uint64_t)FILE_LEAF_SIZE, {256, 1}},
        {64 * MIB, {1024, 1}},
        {64 * MIB + 1, {1025, 2, 1}},
        {4 * GIB, {65536, 64, 1}},
        {64 * GIB, {1 << 20, 1024, 1}},
        {64 * GIB + 1, {(1 << 20) + 1, 1025, 2, 1}},
        {FILE_SIZE_MAX, {1 << 30, 1 << 20, 1024, 1}},
    };
    static const struct cid children[FILE_FANOUT];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct file_ref file = {.size = cases[i].size};
        for (uint32_t level = 0; level < COUNT_OF(cases[i].widths); level++) {
            uint32_t width = cases[i].widths[level];
            assert_int_equal(file_level_width(file.size, level), width);
            assert_false(file_has_block(file.size, (struct file_block){level, width}));
            if (level == 0 || width == 0)
                continue;
            struct file_block last = {level, width - 1};
            uint32_t count = file_block_children(file.size, last);
            assert_int_equal(last.index * FILE_FANOUT + count, cases[i].widths[level - 1]);
            SCOPED(buffer_free) struct buffer block = {0};
            file_inner_write(&block, level, file_block_span(file.size, last), children, count);
            struct cid digest = cid_of(buffer_view(&block));
            assert_ok(file_block_check(&file, last, &digest, buffer_view(&block), &err));
            assert_true(block.len <= FILE_INNER_SIZE_MAX);
        }
        assert_false(file_has_block(file.size, (struct file_block){UINT32_MAX, 0}));
    }
}

static void a_root_that_does_not_fit_the_size_is_refused_whatever_its_hash(void **state)
{
    (void)state;
    enum { SIZE = 2 * FILE_LEAF_SIZE + 9 };
    static const struct {
        const char *name;
        uint64_t claimed, span;
        uint32_t level, links;
        bool fits;
    } cases[] = {
        {"honest", SIZE, SIZE, 1, 3, true},
        {"one byte more is claimed", SIZE + 1, SIZE, 1, 3, false},
        {"a huge size is claimed", FILE_SIZE_MAX, SIZE, 1, 3, false},
        {"nothing is claimed", 0, SIZE, 1, 3, false},
        {"a link too many", SIZE, SIZE, 1, 4, false},
        {"a link too few", SIZE, SIZE, 1, 2, false},
        {"deeper than its size", SIZE, SIZE, 2, 3, false},
    };
    static const struct cid children[4];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(buffer_free) struct buffer root = {0};
        file_inner_write(&root, cases[i].level, cases[i].span, children, cases[i].links);
        struct file_ref file = {.root = cid_of(buffer_view(&root)), .size = cases[i].claimed};
        enum alder_status status =
            file_block_check(&file, file_root_block(file.size), &file.root, buffer_view(&root), &err);
        if (status != (cases[i].fits ? ALDER_OK : ALDER_MALFORMED))
            fail_msg("%s: got status %d", cases[i].name, (int)status);
    }
}

static void a_leaf_needs_its_hash_its_length_and_its_place(void **state)
{
    (void)state;
    uint8_t leaf[5 + FILE_LEAF_TAG_SIZE] = "hello", copy[sizeof leaf], key[FILE_KEY_SIZE] = {1};
    file_leaf_encrypt(leaf, (struct slice){leaf, 5}, 0, key);
    struct slice bytes = {leaf, sizeof leaf};
    struct cid digest = cid_of(bytes), other = sample_cid("other");
    struct file_ref file = {.size = 5, .encrypted = true}, plain = {.size = 5};
    struct file_block first = {0, 0};
    assert_ok(file_block_check(&file, first, &digest, bytes, &err));
    assert_fails(file_block_check(&file, first, &other, bytes, &err), ALDER_MALFORMED, "hash");
    assert_fails(file_block_check(&plain, first, &digest, bytes, &err), ALDER_MALFORMED, "size");
    assert_fails(file_block_check(&file, (struct file_block){0, 1}, &digest, bytes, &err), ALDER_MALFORMED, "not in");
    memcpy(copy, leaf, sizeof leaf);
    assert_fails(file_leaf_decrypt(copy, sizeof copy, 1, key, &err), ALDER_MALFORMED, "does not decrypt");
    assert_ok(file_leaf_decrypt(leaf, sizeof leaf, 0, key, &err));
    assert_memory_equal(leaf, "hello", 5);
}

static void a_file_without_the_form_leaves_its_event_valid_and_names_nothing(void **state)
{
    (void)state;
    uint8_t text[FILE_NAME_MAX + 1];
    memset(text, 'a', sizeof text);
    struct cid root = sample_cid("root");
    const struct {
        const char *name;
        struct file_description file;
        bool counts;
    } cases[] = {
        {"at every limit", {root, FILE_SIZE_MAX, .name = {text, FILE_NAME_MAX}, .type = {text, FILE_TYPE_MAX}}, true},
        {"too large", {root, .size = FILE_SIZE_MAX + 1}, false},
        {"no root", {.size = 1}, false},
        {"long name", {root, .name = {text, FILE_NAME_MAX + 1}}, false},
        {"long type", {root, .type = {text, FILE_TYPE_MAX + 1}}, false},
        {"NUL in the name", {root, .name = {(const uint8_t *)"a\0b", 3}}, false},
        {"short key", {root, .key = {text, FILE_KEY_SIZE - 1}}, false},
    };
    struct identity author = sample_identity(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(buffer_free) struct buffer described = {0}, encoded = {0};
        struct event event = sample_event(sample_cid("topic"), &author, "text");
        struct file_ref ref;
        file_description_write(&described, &cases[i].file);
        event.file = buffer_view(&described);
        assert_ok(event_encode(&encoded, &event, &err));
        assert_ok(event_decode(&event, buffer_view(&encoded), &err));
        if (file_ref_of_event(&ref, &event) != cases[i].counts)
            fail_msg("%s", cases[i].name);
    }
}

static void an_id_has_one_spelling(void **state)
{
    (void)state;
    struct file_id id = {{0xab}}, parsed;
    struct file_id_text name = file_id_format(&id);
    assert_true(file_id_parse(&parsed, name.text) && file_id_equal(&parsed, &id));
    assert_false(file_id_parse(&parsed, "ab"));
    name.text[0] = 'A';
    assert_false(file_id_parse(&parsed, name.text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_size_fixes_the_shape_and_every_length),
        cmocka_unit_test(a_root_that_does_not_fit_the_size_is_refused_whatever_its_hash),
        cmocka_unit_test(a_leaf_needs_its_hash_its_length_and_its_place),
        cmocka_unit_test(a_file_without_the_form_leaves_its_event_valid_and_names_nothing),
        cmocka_unit_test(an_id_has_one_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
