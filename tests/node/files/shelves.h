/* Data folders with files in them, and no node. */
#ifndef ALDER_TESTS_NODE_FILES_SHELVES_H
#define ALDER_TESTS_NODE_FILES_SHELVES_H

#include "node/files/blocks.h"
#include "node/files/file_writer.h"
#include "tests/support/test.h"

/* Both are new for each test. */
extern struct folder here, there;
#define SHELF_TEST(test) cmocka_unit_test_setup_teardown(test, shelves_set_up, shelves_tear_down)
int shelves_set_up(void **state);
int shelves_tear_down(void **state);

struct shelved {
    struct file_ref ref;
    uint8_t key[FILE_KEY_SIZE];
    struct cid digest;
};

/* Writes a file of known bytes to `here`, in pieces of uneven size. Leaves the writer open if `kept` is given. */
struct shelved shelves_write(uint64_t size, bool encrypts, struct file_writer **kept);
/* Checks that the folder gives all those bytes. */
void shelves_assert_reads(const struct folder *folder, const struct shelved *file);
void shelves_assert_holds(const struct folder *folder, const struct file_ref *file, uint64_t bytes, bool whole);
/* Changes a byte of the block. */
void shelves_spoil(const struct folder *folder, const struct file_ref *file, struct file_block block);
size_t shelves_count_descriptors(void);

/* A plain file of zeros that is nowhere, and any of its blocks, which lasts until the next call. The size is a multiple
 * of what each child of the root spans, so the blocks of one level are all alike. */
struct file_ref shelves_imagine(uint64_t size);
struct slice shelves_imagined_block(const struct file_ref *file, uint32_t level);

#endif
