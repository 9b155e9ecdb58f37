#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "node/files/file_reader.h"
#include "node/files/shelf.h"
#include "tests/node/files/shelves.h"

#define LEAF ((uint64_t)FILE_LEAF_SIZE)
#define SEGMENT (LEAF * FILE_FANOUT)

static struct alder_error err;
static const struct file_block ROOT = {1, 0};

static struct file_block leaf(uint32_t index)
{
    return (struct file_block){0, index};
}

static struct blocks *open_in(const struct folder *folder, const struct file_ref *file)
{
    struct blocks *blocks;
    assert_ok(blocks_open(&blocks, folder, file, &err));
    return blocks;
}

static enum alder_status copy(struct blocks *to, struct blocks *from, struct file_block block)
{
    SCOPED(buffer_free) struct buffer bytes = {0};
    TRY(blocks_read(from, block, &bytes, &err));
    return blocks_put(to, block, buffer_view(&bytes), &err);
}

static enum alder_status try_reading(struct blocks *blocks, struct file_block block)
{
    SCOPED(buffer_free) struct buffer bytes = {0};
    return blocks_read(blocks, block, &bytes, &err);
}

/* Each level from its last block to its first. */
static void copy_all(const struct file_ref *file)
{
    SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, file), *to = open_in(&there, file);
    for (uint32_t level = file_root_block(file->size).level + 1; level-- > 0;)
        for (uint32_t index = file_level_width(file->size, level); index-- > 0;)
            assert_ok(copy(to, from, (struct file_block){level, index}));
    assert_ok(blocks_sync(to, &err));
}

static size_t count_directories(const struct folder *folder)
{
    struct text_list names = {0};
    assert_ok(folder_list(folder, FOLDER_FILES, "", &names, &err));
    size_t count = names.count;
    text_list_free(&names);
    return count;
}

static void a_file_of_any_size_is_written_copied_and_read_back(void **state)
{
    (void)state;
    static const struct {
        uint64_t size;
        bool encrypts;
    } cases[] = {{0, false},   {0, true},         {1, false},       {LEAF - 1, true},
                 {LEAF, true}, {LEAF + 1, false}, {9 * LEAF, true}, {SEGMENT + 1, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shelved file = shelves_write(cases[i].size, cases[i].encrypts, NULL);
        shelves_assert_holds(&here, &file.ref, cases[i].size, true);
        shelves_assert_holds(&there, &file.ref, 0, false);
        copy_all(&file.ref);
        shelves_assert_holds(&there, &file.ref, cases[i].size, true);
        shelves_assert_reads(&there, &file);
    }
    struct shelved full = shelves_write(SEGMENT, false, NULL);
    shelves_assert_holds(&here, &full.ref, SEGMENT, true);
}

static void each_try_has_its_own_id_and_key_but_the_same_digest(void **state)
{
    (void)state;
    struct shelved first = shelves_write(2 * LEAF, true, NULL), again = shelves_write(2 * LEAF, true, NULL);
    struct shelved plain = shelves_write(2 * LEAF, false, NULL), plain_again = shelves_write(2 * LEAF, false, NULL);
    struct shelved longer = shelves_write(2 * LEAF + 1, true, NULL);
    assert_false(cid_equal(&first.ref.root, &again.ref.root));
    assert_false(file_id_equal(&plain.ref.id, &plain_again.ref.id));
    assert_true(cid_equal(&first.digest, &again.digest) && cid_equal(&first.digest, &plain.digest));
    assert_false(cid_equal(&first.digest, &longer.digest));

    struct file_reader *reader;
    assert_fails(file_reader_open(&reader, &here, &first.ref, (struct slice){0}, &err), ALDER_REJECTED, "key");
    assert_ok(file_reader_open(&reader, &here, &first.ref, (struct slice){again.key, FILE_KEY_SIZE}, &err));
    for (int i = 0; i < 2; i++)
        assert_fails(file_reader_at(reader, 0, &(struct slice){0}, &err), ALDER_MALFORMED, "does not decrypt");
    file_reader_close(reader);
}

static void a_wrong_block_is_refused_and_leaves_nothing(void **state)
{
    (void)state;
    struct file_ref file = shelves_write(2 * LEAF, false, NULL).ref;
    SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, &file), *to = open_in(&there, &file);
    SCOPED(buffer_free) struct buffer bytes = {0};
    assert_ok(blocks_read(from, leaf(0), &bytes, &err));
    assert_fails(blocks_put(to, leaf(0), buffer_view(&bytes), &err), ALDER_NOT_FOUND, "level 1");
    assert_fails(blocks_put(to, ROOT, buffer_view(&bytes), &err), ALDER_MALFORMED, "hash");
    assert_false(shelf_has(&there, &file.id));
    assert_ok(copy(to, from, ROOT));
    assert_fails(blocks_put(to, leaf(1), buffer_view(&bytes), &err), ALDER_MALFORMED, "hash");
    assert_fails(blocks_put(to, leaf(0), (struct slice){bytes.data, 9}, &err), ALDER_MALFORMED, "hash");
    assert_fails(blocks_put(to, leaf(2), buffer_view(&bytes), &err), ALDER_MALFORMED, "no block 2");
    assert_fails(try_reading(to, (struct file_block){2, 0}), ALDER_MALFORMED, "no block 0 of level 2");
    assert_ok(blocks_sync(to, &err));
    shelves_assert_holds(&there, &file, 0, false);
}

static void a_block_is_readable_at_once_and_held_only_when_synced(void **state)
{
    (void)state;
    struct file_ref file = shelves_write(2 * LEAF + 7, true, NULL).ref;
    SCOPED(scope_close_blocks)
    struct blocks *from = open_in(&here, &file), *to = open_in(&there, &file), *other = open_in(&there, &file);
    assert_fails(try_reading(other, leaf(2)), ALDER_NOT_FOUND, "not here");
    assert_ok(copy(to, from, ROOT));
    assert_ok(copy(to, from, leaf(2)));
    assert_ok(try_reading(other, leaf(2)));
    assert_fails(try_reading(other, leaf(1)), ALDER_NOT_FOUND, "not here");
    shelves_assert_holds(&there, &file, 0, false);

    /* Neither of two writers undoes the other's marks. */
    assert_ok(copy(other, from, leaf(1)));
    assert_ok(blocks_sync(other, &err));
    shelves_assert_holds(&there, &file, LEAF, false);
    assert_ok(blocks_sync(to, &err));
    shelves_assert_holds(&there, &file, LEAF + 7, false);
}

static void a_damaged_block_is_never_given_and_can_be_put_again(void **state)
{
    (void)state;
    struct shelved file = shelves_write(3 * LEAF, true, NULL);
    copy_all(&file.ref);
    const struct file_block spoilt[] = {leaf(1), ROOT};
    for (size_t i = 0; i < COUNT_OF(spoilt); i++) {
        SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, &file.ref), *to = open_in(&there, &file.ref);
        shelves_spoil(&there, &file.ref, spoilt[i]);
        assert_fails(try_reading(to, leaf(1)), ALDER_CORRUPT, "damaged");
        assert_true(file_block_equal(blocks_lacking(to), spoilt[i]));
        assert_fails(try_reading(to, leaf(1)), ALDER_NOT_FOUND, "not here");
        shelves_assert_holds(&there, &file.ref, i == 0 ? 2 * LEAF : 0, false);
        assert_ok(copy(to, from, spoilt[i]));
        assert_ok(blocks_sync(to, &err));
        shelves_assert_holds(&there, &file.ref, 3 * LEAF, true);
        shelves_assert_reads(&there, &file);
    }
}

static void a_reader_tells_a_damaged_leaf_from_a_missing_one(void **state)
{
    (void)state;
    for (int encrypts = 0; encrypts < 2; encrypts++) {
        struct shelved file = shelves_write(2 * LEAF, encrypts, NULL);
        struct file_reader *reader;
        struct slice text;
        shelves_spoil(&here, &file.ref, leaf(1));
        assert_ok(file_reader_open(&reader, &here, &file.ref, (struct slice){file.key, FILE_KEY_SIZE}, &err));
        assert_ok(file_reader_at(reader, 0, &text, &err));
        assert_fails(file_reader_at(reader, LEAF, &text, &err), ALDER_CORRUPT, "damaged");
        assert_fails(file_reader_at(reader, LEAF, &text, &err), ALDER_NOT_FOUND, "not here");
        file_reader_close(reader);
    }
}

static void a_block_that_is_lost_before_its_sync_is_not_marked(void **state)
{
    (void)state;
    struct file_ref file = shelves_write(LEAF, false, NULL).ref;
    SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, &file), *to = open_in(&there, &file);
    assert_ok(copy(to, from, ROOT));
    assert_ok(copy(to, from, leaf(0)));
    shelves_spoil(&there, &file, leaf(0));
    assert_fails(try_reading(to, leaf(0)), ALDER_NOT_FOUND, "not here");
    assert_ok(blocks_sync(to, &err));
    shelves_assert_holds(&there, &file, 0, false);
}

static void scattered_parts_of_the_largest_file_take_few_descriptors(void **state)
{
    (void)state;
    enum { PARTS = MARKS_SEGMENTS_MAX / 2 + 4 };
    struct file_ref file = shelves_imagine(FILE_SIZE_MAX);
    size_t before = shelves_count_descriptors();
    SCOPED(scope_close_blocks) struct blocks *blocks = open_in(&there, &file);
    for (uint32_t i = 0; i < PARTS; i++) {
        uint32_t index = file_leaf_count(file.size) - 1 - i * 50000017;
        for (uint32_t level = FILE_LEVEL_MAX + 1; level-- > 0;)
            assert_ok(blocks_put(blocks, (struct file_block){level, index >> 10 * level},
                                 shelves_imagined_block(&file, level), &err));
        assert_ok(try_reading(blocks, leaf(index)));
    }
    assert_ok(blocks_sync(blocks, &err));
    assert_true(shelves_count_descriptors() <= before + 7);
    shelves_assert_holds(&there, &file, PARTS * LEAF, false);
    blocks_rest(blocks);
    assert_int_equal(shelves_count_descriptors(), before);
}

static void a_late_block_does_not_bring_a_removed_file_back(void **state)
{
    (void)state;
    struct file_ref file = shelves_write(2 * LEAF, false, NULL).ref;
    SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, &file), *to = open_in(&there, &file);
    assert_ok(copy(to, from, ROOT));
    assert_ok(try_reading(to, ROOT));
    for (int i = 0; i < 2; i++)
        assert_ok(shelf_remove(&there, &file.id, 1, &err));
    assert_fails(copy(to, from, leaf(0)), ALDER_NOT_FOUND, "not here");
    assert_int_equal(count_directories(&there), 0);
    assert_ok(copy(to, from, ROOT));
    assert_ok(copy(to, from, leaf(0)));
    assert_ok(blocks_sync(to, &err));
    shelves_assert_holds(&there, &file, LEAF, false);
}

static bool is_the_one(void *context, const struct file_id *id)
{
    return file_id_equal(context, id);
}

static enum alder_status count_file(void *context, const struct file_id *id, struct alder_error *unused)
{
    (void)id;
    (void)unused;
    ++*(size_t *)context;
    return ALDER_OK;
}

static void a_sweep_spares_what_is_named_or_locked(void **state)
{
    (void)state;
    struct file_writer *unanswered, *unfinished;
    struct file_ref named = shelves_write(1, false, NULL).ref, orphan = shelves_write(1, false, NULL).ref;
    struct file_ref imported = shelves_imagine(LEAF);
    shelves_write(1, false, &unanswered);
    assert_ok(file_writer_open(&unfinished, &here, (struct file_writer_options){0}, &err));
    struct blocks *importing = open_in(&here, &imported);
    assert_ok(blocks_lock(importing, &err));
    close(shelf_make(&here, SHELF_NEW_PREFIX "killed", false));
    close(shelf_make(&here, "somebody's", false));
    size_t listed = 0;
    assert_ok(shelf_list(&here, count_file, &listed, &err));
    assert_int_equal(listed, 4);

    assert_ok(shelf_sweep(&here, is_the_one, &named.id, &err));
    assert_false(shelf_has(&here, &orphan.id));
    assert_int_equal(count_directories(&here), 5);
    file_writer_close(unfinished);
    file_writer_close(unanswered);
    blocks_close(importing);
    assert_int_equal(count_directories(&here), 4);
    assert_ok(shelf_sweep(&here, is_the_one, &named.id, &err));
    assert_int_equal(count_directories(&here), 2);
    shelves_assert_holds(&here, &named, 1, true);
    assert_ok(shelf_sweep(&there, is_the_one, &named.id, &err));
}

static void only_the_owner_can_read_the_files_and_no_link_leads_out(void **state)
{
    (void)state;
    struct file_ref file = shelves_write(1, false, NULL).ref;
    char directory[128], segment[160];
    struct stat found;
    snprintf(directory, sizeof directory, FOLDER_FILES "/%s", file_id_format(&file.id).text);
    snprintf(segment, sizeof segment, "%s/1.0", directory);
    const char *const names[] = {FOLDER_FILES, directory, segment};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(fstatat(here.fd, names[i], &found, 0) == 0 && (found.st_mode & 077) == 0);

    SCOPED(scope_close_blocks) struct blocks *from = open_in(&here, &file), *to = open_in(&there, &file);
    assert_ok(blocks_lock(to, &err));
    assert_int_equal(symlinkat("../../outside", there.fd, segment), 0);
    assert_fails(copy(to, from, ROOT), ALDER_IO, "cannot write");
    assert_false(folder_has(&there, "outside"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHELF_TEST(a_file_of_any_size_is_written_copied_and_read_back),
        SHELF_TEST(each_try_has_its_own_id_and_key_but_the_same_digest),
        SHELF_TEST(a_wrong_block_is_refused_and_leaves_nothing),
        SHELF_TEST(a_block_is_readable_at_once_and_held_only_when_synced),
        SHELF_TEST(a_damaged_block_is_never_given_and_can_be_put_again),
        SHELF_TEST(a_reader_tells_a_damaged_leaf_from_a_missing_one),
        SHELF_TEST(a_block_that_is_lost_before_its_sync_is_not_marked),
        SHELF_TEST(scattered_parts_of_the_largest_file_take_few_descriptors),
        SHELF_TEST(a_late_block_does_not_bring_a_removed_file_back),
        SHELF_TEST(a_sweep_spares_what_is_named_or_locked),
        SHELF_TEST(only_the_owner_can_read_the_files_and_no_link_leads_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
