/* A file's description; or eight bytes of size and then a root, whose hash is taken to be the one that was named. */
#include "event/file_tree.h"
#include "tests/fuzz/fuzz.h"

static bool try_description(struct slice input)
{
    struct file_description file, again;
    if (!file_description_read(&file, input))
        return false;
    SCOPED(buffer_free) struct buffer out = {0};
    file_description_write(&out, &file);
    bool reads_back = file_description_read(&again, buffer_view(&out));
    assert(reads_back && file_description_matches(&file, &again) && slice_equal(file.name, again.name));
    struct file_ref ref = file_ref_make(&file, &file.root, &(struct peer_id){{1}});
    assert(file_block_len(&ref, file_root_block(ref.size)) <= FILE_INNER_SIZE_MAX);
    return true;
}

static bool try_root(struct slice input)
{
    if (input.len < 8 || bytes_get_uint(input.data, 8) > FILE_SIZE_MAX)
        return false;
    struct slice bytes = {input.data + 8, input.len - 8};
    struct file_ref file = {.root = cid_of(bytes), .size = bytes_get_uint(input.data, 8), .encrypted = true};
    struct file_block root = file_root_block(file.size);
    if (file_block_check(&file, root, &file.root, bytes, NULL) != ALDER_OK)
        return false;
    static struct cid children[FILE_FANOUT];
    uint32_t count = file_block_children(file.size, root);
    uint64_t span = 0;
    for (struct file_block child = {root.level - 1, 0}; child.index < count; child.index++) {
        assert(file_has_block(file.size, child) && file_block_len(&file, child) <= FILE_BLOCK_SIZE_MAX);
        children[child.index] = file_inner_link(file.size, bytes, child);
        span += file_block_span(file.size, child);
    }
    SCOPED(buffer_free) struct buffer out = {0};
    file_inner_write(&out, root.level, span, children, count);
    assert(slice_equal(buffer_view(&out), bytes));
    return true;
}

static bool run(struct slice input)
{
    return try_description(input) + try_root(input) > 0;
}

static void seed(void)
{
    static const uint64_t sizes[] = {0, 1, 3 << 19, (1 << 26) + 1, (1ULL << 37) + 1};
    static const struct cid children[FILE_FANOUT] = {{{1}}, {{2}}};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        struct buffer out = {0};
        struct file_block root = file_root_block(sizes[i]);
        bytes_put_uint(buffer_extend(&out, 8), 8, sizes[i]);
        file_inner_write(&out, root.level, sizes[i], children, file_block_children(sizes[i], root));
        fuzz_take_seed(&out);
        struct file_description file = {children[0],
                                        sizes[i],
                                        {1},
                                        slice_from_text("a.txt"),
                                        slice_from_text("text/plain"),
                                        {children[1].bytes, i % 2 * FILE_KEY_SIZE}};
        file_description_write(&out, &file);
        fuzz_take_seed(&out);
    }
}

const struct fuzz_target fuzz_target = {seed, run, 20000};
