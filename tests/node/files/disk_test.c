#include "node/files/shelf.h"
#include "node/host/files/disk.h"
#include "node/host/files/open_files.h"
#include "tests/node/files/shelves.h"

#define LEAF ((uint64_t)FILE_LEAF_SIZE)
#define SEGMENT (LEAF * FILE_FANOUT)

static struct alder_error err;
static uv_loop_t loop;
static uv_async_t wake;
static struct disk *disk;
static size_t under_way, failures;
/* Of each kind of job, the last outcome. */
static struct ended {
    enum alder_status status;
    struct block_outcome outcome;
} last[BLOCK_SYNC + 1];

static int set_up(void **state)
{
    shelves_set_up(state);
    uv_loop_init(&loop);
    uv_async_init(&loop, &wake, NULL);
    under_way = failures = 0;
    assert_ok(disk_open(&disk, &there, &wake, &err));
    return 0;
}

static int tear_down(void **state)
{
    disk_close(disk);
    uv_close((uv_handle_t *)&wake, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return shelves_tear_down(state);
}

static void on_done(void *context, const struct block_job *job, const struct block_outcome *outcome)
{
    (void)context;
    under_way--;
    failures += outcome->cause != NULL;
    last[job->kind] = (struct ended){outcome->cause ? outcome->cause->status : ALDER_OK, *outcome};
    if (job->kind == BLOCK_READ && !outcome->cause)
        assert_true(slice_equal(outcome->bytes, shelves_imagined_block(&job->file, job->block.level)));
}

static void submit(enum block_job_kind kind, const struct file_ref *file, uint32_t level, uint32_t index)
{
    struct slice bytes = kind == BLOCK_WRITE ? shelves_imagined_block(file, level) : (struct slice){0};
    assert_ok(disk_submit(disk, &(struct block_job){kind, .file = *file, .block = {level, index}}, bytes, &err));
    under_way++;
}

static void finish(void)
{
    while (under_way > 0) {
        uv_run(&loop, UV_RUN_ONCE);
        disk_deliver(disk, on_done, NULL);
    }
}

static struct ended run(enum block_job_kind kind, const struct file_ref *file, uint32_t level, uint32_t index)
{
    submit(kind, file, level, index);
    finish();
    return last[kind];
}

static void assert_survey(const struct file_ref *file, uint32_t segment, const size_t *slots, size_t count)
{
    struct slots expected = {{0}};
    for (size_t i = 0; i < count; i++)
        slots_set(&expected, slots[i], true);
    struct ended survey = run(BLOCK_SURVEY, file, 1, segment);
    assert_int_equal(survey.status, ALDER_OK);
    assert_memory_equal(&survey.outcome.held, &expected, sizeof expected);
}

static void a_survey_sees_what_is_written_before_during_and_after_its_sync(void **state)
{
    (void)state;
    static const size_t slots[] = {FILE_FANOUT + 1, FILE_FANOUT, 5, 6};
    struct file_ref file = shelves_imagine(2 * SEGMENT);
    assert_survey(&file, 1, slots, 0);
    submit(BLOCK_WRITE, &file, 2, 0);
    submit(BLOCK_WRITE, &file, 1, 1);
    submit(BLOCK_WRITE, &file, 0, FILE_FANOUT + 5);
    assert_survey(&file, 0, slots, 1);
    assert_survey(&file, 1, slots, 3);
    submit(BLOCK_SYNC, &file, 2, 0);
    submit(BLOCK_WRITE, &file, 0, FILE_FANOUT + 6);
    assert_survey(&file, 1, slots, 4);
    assert_int_equal(last[BLOCK_SYNC].outcome.held_bytes, LEAF);
    assert_survey(&file, 1, slots, 4);
    assert_int_equal(run(BLOCK_SYNC, &file, 2, 0).outcome.held_bytes, 2 * LEAF);
    assert_int_equal(run(BLOCK_READ, &file, 0, FILE_FANOUT + 6).status, ALDER_OK);
    assert_int_equal(failures, 0);
}

static void the_count_of_a_large_file_follows_writes_and_damage(void **state)
{
    (void)state;
    struct file_ref file = shelves_imagine(100 * SEGMENT);
    submit(BLOCK_WRITE, &file, 2, 0);
    submit(BLOCK_WRITE, &file, 1, 0);
    for (uint32_t i = 0; i < 3; i++) {
        submit(BLOCK_WRITE, &file, 0, i);
        assert_int_equal(run(BLOCK_SYNC, &file, 2, 0).outcome.held_bytes, (i + 1) * LEAF);
    }
    shelves_spoil(&there, &file, (struct file_block){0, 1});
    assert_int_equal(run(BLOCK_READ, &file, 0, 1).status, ALDER_CORRUPT);
    submit(BLOCK_WRITE, &file, 0, 3);
    assert_int_equal(run(BLOCK_SYNC, &file, 2, 0).outcome.held_bytes, 3 * LEAF);
}

static void a_survey_believes_the_disk_and_not_what_it_has_read_before(void **state)
{
    (void)state;
    struct file_ref file = shelves_imagine(LEAF);
    submit(BLOCK_WRITE, &file, 1, 0);
    run(BLOCK_WRITE, &file, 0, 0);
    shelves_spoil(&there, &file, (struct file_block){1, 0});
    assert_survey(&file, 0, NULL, 0);
}

static void many_files_at_once_take_few_descriptors_and_lose_nothing(void **state)
{
    (void)state;
    struct file_ref files[OPEN_FILES_MAX + 3];
    size_t before = shelves_count_descriptors();
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i] = shelves_imagine(LEAF);
        submit(BLOCK_WRITE, &files[i], 1, 0);
        submit(BLOCK_WRITE, &files[i], 0, 0);
    }
    finish();
    assert_true(shelves_count_descriptors() <= before + 8);
    assert_true(run(BLOCK_SYNC, &files[0], 1, 0).outcome.whole);
    assert_int_equal(failures, 0);
    submit(BLOCK_SYNC, &files[9], 1, 0);
    disk_close(disk);
    disk = NULL;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        shelves_assert_holds(&there, &files[i], LEAF, true);
}

static void a_removal_outlasts_the_writes_around_it(void **state)
{
    (void)state;
    struct file_ref file = shelves_imagine(64 * LEAF);
    size_t before = shelves_count_descriptors();
    submit(BLOCK_WRITE, &file, 1, 0);
    for (uint32_t i = 0; i < 64; i++) {
        if (i == 32) {
            run(BLOCK_READ, &file, 0, 0);
            assert_ok(shelf_remove(&there, &file.id, 1, &err));
            disk_forget(disk, &file.id);
        }
        submit(BLOCK_WRITE, &file, 0, i);
    }
    finish();
    assert_int_equal(run(BLOCK_READ, &file, 0, 0).status, ALDER_NOT_FOUND);
    assert_false(shelf_has(&there, &file.id));
    assert_int_equal(shelves_count_descriptors(), before);

    submit(BLOCK_WRITE, &file, 1, 0);
    submit(BLOCK_WRITE, &file, 0, 7);
    assert_int_equal(run(BLOCK_SYNC, &file, 1, 0).outcome.held_bytes, LEAF);
}

static void a_file_that_vanishes_fails_its_sync_and_can_be_fetched_again(void **state)
{
    (void)state;
    struct file_ref file = shelves_imagine(LEAF);
    for (int round = 0; round < 2; round++) {
        submit(BLOCK_WRITE, &file, 1, 0);
        run(BLOCK_WRITE, &file, 0, 0);
        if (round == 0)
            assert_ok(shelf_remove(&there, &file.id, 1, &err));
        struct ended sync = run(BLOCK_SYNC, &file, 1, 0);
        assert_int_equal(sync.status, round == 0 ? ALDER_NOT_FOUND : ALDER_OK);
        assert_int_equal(sync.outcome.whole, round == 1);
    }
}

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(a_survey_sees_what_is_written_before_during_and_after_its_sync),
        DISK_TEST(the_count_of_a_large_file_follows_writes_and_damage),
        DISK_TEST(a_survey_believes_the_disk_and_not_what_it_has_read_before),
        DISK_TEST(many_files_at_once_take_few_descriptors_and_lose_nothing),
        DISK_TEST(a_removal_outlasts_the_writes_around_it),
        DISK_TEST(a_file_that_vanishes_fails_its_sync_and_can_be_fetched_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
