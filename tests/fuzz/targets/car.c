/* An archive, from its bytes into a history, and out again as a replay.
 *
 * An input that is a DAG-CBOR array of byte strings stands for the archive of those blocks: a changed block would
 * otherwise never get past its hash. */
#include <sys/mman.h>
#include <unistd.h>

#include "node/client/archive/archive.h"
#include "node/client/archive/kept_block.h"
#include "node/control/message.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/samples.h"
#include "tests/support/memory_store.h"
#include "topic/history/history.h"
#include "topic/history/read/replay.h"
#include "topic/history/repair/verify.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/admit_kept.h"

static struct alder_error err;

static bool pack(struct buffer *out, struct slice input)
{
    struct dag_reader reader = dag_reader_of(input, NULL);
    struct buffer blocks = {0};
    struct cid root = {{1}};
    for (size_t count = dag_read_array(&reader); count > 0; count--) {
        struct slice block = dag_read_bytes(&reader);
        struct cid cid = cid_of(block);
        if (seal_decode(&(struct seal){0}, block, NULL) == ALDER_OK)
            root = cid;
        car_write_block(&blocks, &cid, block);
    }
    car_write_header(out, &root, 1);
    buffer_append(out, blocks.data, blocks.len);
    buffer_free(&blocks);
    return dag_finish(&reader) == ALDER_OK;
}

static enum alder_status read_archive(struct archive *archive, struct car_reader *car, struct slice bytes)
{
    size_t step = 1 + bytes.len % 509;
    for (size_t at = 0; at < bytes.len; at += step) {
        TRY(car_feed(car, (struct slice){bytes.data + at, step < bytes.len - at ? step : bytes.len - at}, &err));
        struct car_block block;
        enum alder_status status;
        while ((status = car_next(car, &block, &err)) == ALDER_OK)
            TRY(archive_index_add(&archive->index, &block, &err));
        if (status != ALDER_END)
            return status;
    }
    TRY(car_finish(car, &err));
    TRY(archive_index_end(&archive->index, &err));
    TRY(archive_check_roots(archive, buffer_view(&car->roots), &err));
    TRY(archive_read_topic(archive, &err));
    enum alder_status status;
    while ((status = archive_pack_next(archive, &err)) == ALDER_OK)
        continue;
    return end_is_ok(status);
}

static void ignore_finding(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding)
{
    (void)context;
    (void)kind;
    (void)seal;
    (void)finding;
}

/* Whatever was admitted verifies, and can be read to its end. */
static void check_stored(struct store *store, const struct cid *topic)
{
    struct history_view view;
    struct verify_run verify = {.report = ignore_finding};
    enum alder_status status;
    MUST(history_view_open(&view, store, topic, &err));
    while ((status = history_verify_step(&view, &verify, &err)) == ALDER_OK)
        continue;
    assert(status == ALDER_END && verify.counts.faults == 0);

    struct replay *replay;
    MUST(replay_open(&replay, store, topic, &(struct replay_options){0}, &err));
    while ((status = replay_next(replay, 0, &(struct replay_item){0}, &err)) == ALDER_OK)
        continue;
    assert(status == ALDER_END);
    replay_close(replay);
}

static bool admit_kept(struct archive *archive, struct history *history, struct moment now)
{
    struct dag_list parcels;
    enum alder_status status;
    while ((status = archive_pack_kept(archive, &parcels, &err)) == ALDER_OK)
        if (history_admit_kept(history, parcels, now, &(struct kept_haul){0}, &err) != ALDER_OK)
            return false;
    return status == ALDER_END;
}

static bool admit_all(struct archive *archive)
{
    struct random random;
    random_init_number(&random, 1);
    struct memory_store *memory = memory_store_new(NULL, &random);
    struct history_node node = {overlay_new(memory_store_view(memory), 1 << 20), &random,
                                .keyring = &sample_cast()->keyring};
    struct history *history;
    struct moment now = {1, 1};
    MUST(history_open(&history, &node, &archive->topic.owner, archive->topic.name.text, &err));
    struct dag_reader reader = dag_reader_of(buffer_view(&archive->parcels), &err);
    for (size_t i = 0; i < archive->seals.count; i++) {
        struct control_parcel parcel;
        schema_read(&reader, &control_parcel_schema, &parcel);
        MUST(reader.status);
        struct admission admission = {
            .parcel = {.bundle = parcel.bundle, .ttl_left_ms = 1000, .witnesses = parcel.witnesses}};
        MUST(history_admit(history, &admission, 1, now, NULL, &err));
    }
    bool valid = admit_kept(archive, history, now);
    MUST(history_tick(history, now, &err));
    MUST(memory_store_drain(memory, node.overlay, &err));
    check_stored(memory_store_view(memory), &archive->topic.id);
    history_close(history);
    overlay_free(node.overlay);
    memory_store_free(memory);
    return valid && node.counters.seals_admitted > 0;
}

static bool run(struct slice input)
{
    struct buffer packed = {0};
    struct archive archive = {0};
    struct car_reader car = {0};
    struct slice bytes = pack(&packed, input) ? buffer_view(&packed) : input;
    int fd = memfd_create("archive", MFD_CLOEXEC);
    ssize_t written = write(fd, bytes.data, bytes.len);
    assert(written == (ssize_t)bytes.len);
    MUST(archive_index_open(&archive.index, fd, 0, &err));
    bool valid = read_archive(&archive, &car, bytes) == ALDER_OK;
    if (archive.seals.count > 0)
        valid &= admit_all(&archive);
    valid = valid && archive_index_check_all_used(&archive.index, &err) == ALDER_OK;
    car_reader_free(&car);
    archive_free(&archive);
    close(fd);
    buffer_free(&packed);
    return valid;
}

static void add_kept_block(struct buffer *blocks, const struct sample *sample)
{
    SCOPED(buffer_free) struct buffer writes = {0}, block = {0};
    for (size_t i = 0; i < 2; i++)
        kept_parcel_append_write(&writes, &(struct parcelled_write){i, .event = buffer_view(&sample->events[i])});
    kept_block_write(&block, &(struct kept_block){buffer_view(&sample->seal), {2, buffer_view(&writes)}});
    dag_write_bytes(blocks, buffer_view(&block));
}

static void seed_archive(const struct sample *samples, size_t count, bool first_is_witness)
{
    struct buffer blocks = {0}, id = {0}, packed = {0};
    topic_id_write(&id, &sample_cast()->owner.id, SAMPLE_NAME);
    dag_write_array(&blocks, 1 + 4 * count - (first_is_witness ? 1 : 0));
    dag_write_bytes(&blocks, buffer_view(&id));
    if (first_is_witness)
        add_kept_block(&blocks, &samples[0]);
    for (size_t i = 0; i < count; i++) {
        dag_write_bytes(&blocks, samples[i].descriptor->encoded);
        dag_write_bytes(&blocks, buffer_view(&samples[i].seal));
        for (size_t j = 0; j < 2 && (i > 0 || !first_is_witness); j++)
            dag_write_bytes(&blocks, buffer_view(&samples[i].events[j]));
    }
    pack(&packed, buffer_view(&blocks));
    fuzz_take_seed(&packed);
    fuzz_take_seed(&blocks);
    buffer_free(&id);
}

static void seed(void)
{
    struct sample samples[2];
    samples[0] = sample_make(
        NULL, (struct rules_change){.anyone_requests = true, .set_retain = true, .retain = {1 << 20, 0}}, 0);
    samples[1] = sample_make(&samples[0], (struct rules_change){.add_readers = {&sample_cast()->guest.id, 1}}, 500);
    seed_archive(samples, 1, false);
    seed_archive(samples, 2, false);
    seed_archive(samples, 2, true);
    sample_free(&samples[0]);
    sample_free(&samples[1]);
}

const struct fuzz_target fuzz_target = {seed, run, 3000};
