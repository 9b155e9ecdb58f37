#include "tests/node/files/shelves.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium.h>

#include "node/files/file_reader.h"
#include "node/files/segment.h"
#include "node/files/shelf.h"
#include "platform/file.h"

enum { PERIOD = 251 * 1021 }; /* Of the bytes. No two leaves of a test's file start at the same place in it. */

struct folder here, there;
static char *paths[2];
static uint8_t pattern[2 * PERIOD];
static struct buffer imagined;
static struct alder_error err;

int shelves_set_up(void **state)
{
    (void)state;
    assert_true(sodium_init() >= 0);
    randombytes_buf(pattern, PERIOD);
    memcpy(pattern + PERIOD, pattern, PERIOD);
    assert_ok(folder_open(&here, paths[0] = test_make_folder(), &err));
    assert_ok(folder_open(&there, paths[1] = test_make_folder(), &err));
    return 0;
}

int shelves_tear_down(void **state)
{
    (void)state;
    folder_close(&here);
    folder_close(&there);
    test_remove_folder(paths[0]);
    test_remove_folder(paths[1]);
    buffer_free(&imagined);
    return 0;
}

struct shelved shelves_write(uint64_t size, bool encrypts, struct file_writer **kept)
{
    static const size_t pieces[] = {FILE_LEAF_SIZE, 1, 0, FILE_LEAF_SIZE - 2, PERIOD, 4096};
    struct file_writer *writer;
    assert_ok(file_writer_open(&writer, &here, (struct file_writer_options){encrypts, .digests = size < PERIOD}, &err));
    for (uint64_t done = 0, i = 0; done < size; i++) {
        struct slice piece = {pattern + done % PERIOD, min_u64(pieces[i % COUNT_OF(pieces)], size - done)};
        assert_ok(file_writer_add(writer, piece, &err));
        done += piece.len;
    }
    struct written_file written;
    struct file_description description;
    assert_ok(file_writer_finish(writer, &(struct cid){{1}}, &(struct peer_id){{2}}, slice_from_text("name"),
                                 (struct slice){0}, &written, &err));
    assert_true(file_description_read(&description, written.description));
    struct shelved file = {written.ref, .digest = written.digest};
    if (encrypts)
        memcpy(file.key, description.key.data, FILE_KEY_SIZE);
    if (kept)
        *kept = writer;
    else
        file_writer_close(writer);
    return file;
}

void shelves_assert_reads(const struct folder *folder, const struct shelved *file)
{
    struct file_reader *reader;
    struct slice text;
    assert_ok(file_reader_open(&reader, folder, &file->ref, (struct slice){file->key, FILE_KEY_SIZE}, &err));
    for (uint64_t at = 0; at < file->ref.size; at += at == 0 ? 1 : text.len) {
        assert_ok(file_reader_at(reader, at, &text, &err));
        assert_true(text.len <= file->ref.size - at && memcmp(text.data, pattern + at % PERIOD, text.len) == 0);
    }
    assert_int_equal(file_reader_at(reader, file->ref.size, &text, &err), ALDER_END);
    file_reader_close(reader);
}

void shelves_assert_holds(const struct folder *folder, const struct file_ref *file, uint64_t bytes, bool whole)
{
    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    struct blocks_total total;
    assert_ok(blocks_open(&blocks, folder, file, &err));
    assert_ok(blocks_count(blocks, &total, &err));
    assert_int_equal(total.bytes, bytes);
    assert_int_equal(total.whole, whole);
}

void shelves_spoil(const struct folder *folder, const struct file_ref *file, struct file_block block)
{
    SCOPED_FD int directory = shelf_open(folder, file_id_format(&file->id).text);
    SCOPED_FD int fd = segment_open(folder, directory, segment_home(block), O_RDWR);
    off_t place = segment_offset(block, file->encrypted) + (off_t)file_block_len(file, block) - 1;
    uint8_t byte;
    assert_int_equal(segment_read(fd, place, &byte, 1), 0);
    byte ^= 1;
    assert_int_equal(segment_write(fd, place, (struct slice){&byte, 1}), 0);
}

size_t shelves_count_descriptors(void)
{
    size_t count = 0;
    DIR *all = opendir("/proc/self/fd");
    while (all && readdir(all))
        count++;
    if (all)
        closedir(all);
    return count;
}

struct slice shelves_imagined_block(const struct file_ref *file, uint32_t level)
{
    static const uint8_t zeros[FILE_LEAF_SIZE];
    static struct cid children[FILE_FANOUT];
    if (level == 0)
        return (struct slice){zeros, sizeof zeros};
    struct file_block block = {level, 0};
    children[0] = cid_of(shelves_imagined_block(file, level - 1));
    for (size_t i = 1; i < FILE_FANOUT; i++)
        children[i] = children[0];
    buffer_clear(&imagined);
    file_inner_write(&imagined, level, file_block_span(file->size, block), children,
                     file_block_children(file->size, block));
    return buffer_view(&imagined);
}

struct file_ref shelves_imagine(uint64_t size)
{
    struct file_ref file = {.size = size};
    randombytes_buf(&file.id, sizeof file.id);
    file.root = cid_of(shelves_imagined_block(&file, file_root_block(size).level));
    return file;
}
