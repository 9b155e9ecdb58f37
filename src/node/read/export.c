/* A topic as a CARv1 archive, from one snapshot.
 *
 * Its root is the last standing seal, or the topic id if there is none, so that an archive cut between two blocks is
 * noticed. The first block is the topic id's object. Then, in replay order, each seal: its witnesses, the descriptor
 * that it brings in, the seal itself, and its events. */
#include <errno.h>
#include <unistd.h>

#include "event/bundle.h"
#include "event/car.h"
#include "node/read/held.h"
#include "topic/history/ranges.h"

enum { WRITE_SIZE = 256 << 10 };

struct archive {
    struct alder_node *node;
    int fd;
    struct buffer unwritten;
    struct buffer storage;
    uint64_t events;
};

static enum alder_status flush(struct archive *archive, struct alder_error *err)
{
    TRY(buffer_status(&archive->unwritten, err));
    for (size_t done = 0; done < archive->unwritten.len;) {
        TRY(node_check_interrupt(archive->node, err));
        ssize_t written = write(archive->fd, archive->unwritten.data + done, archive->unwritten.len - done);
        if (written < 0 && errno != EINTR)
            return error_system(err, errno, "cannot write the archive");
        done += written > 0 ? (size_t)written : 0;
    }
    buffer_clear(&archive->unwritten);
    return ALDER_OK;
}

static enum alder_status add_bundle(struct archive *archive, struct slice encoded, struct alder_error *err)
{
    struct bundle bundle;
    TRY(bundle_decode(&bundle, encoded, err));
    if (bundle.descriptor.len > 0)
        car_write_block(&archive->unwritten, &bundle.seal.descriptor, bundle.descriptor);
    struct cid cid = cid_of(bundle.seal.encoded);
    car_write_block(&archive->unwritten, &cid, bundle.seal.encoded);
    struct slice body;
    for (size_t i = 0; bundle_next_body(&bundle.bodies, &body); i++, archive->events++) {
        cid = dag_link_at(bundle.seal.events, i);
        car_write_block(&archive->unwritten, &cid, body);
    }
    return archive->unwritten.len >= WRITE_SIZE ? flush(archive, err) : buffer_status(&archive->unwritten, err);
}

static enum alder_status add_seal(struct archive *archive, const struct history_view *view,
                                  const struct held_seal *seal, struct alder_error *err)
{
    struct parcel parcel;
    enum alder_status status = history_read_parcel(view, seal->arrival, NULL, node_now(archive->node).steady_ms,
                                                   &archive->storage, &parcel, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the seal %s is damaged here; sync the topic first",
                         cid_format(&seal->key.cid).text);
    TRY(status);
    struct dag_reader witnesses = dag_reader_of(parcel.witnesses.items, err);
    for (size_t i = 0; i < parcel.witnesses.count; i++)
        TRY(add_bundle(archive, dag_skip(&witnesses), err));
    return add_bundle(archive, parcel.bundle, err);
}

static enum alder_status write_archive(struct archive *archive, const struct history_view *view,
                                       struct alder_error *err)
{
    struct held_seal seal = {.key.clock = UINT64_MAX};
    enum alder_status status = history_seek_seal(view, STORE_BEFORE, &seal.key, &seal, err);
    TRY(end_is_ok(status));
    car_write_header(&archive->unwritten, status == ALDER_OK ? &seal.key.cid : &view->state.id, 1);
    topic_id_write(&archive->storage, &view->state.owner, view->state.name.text);
    TRY(buffer_status(&archive->storage, err));
    car_write_block(&archive->unwritten, &view->state.id, buffer_view(&archive->storage));

    seal = (struct held_seal){0};
    while ((status = history_seek_seal(view, STORE_AFTER, &seal.key, &seal, err)) == ALDER_OK)
        TRY(add_seal(archive, view, &seal, err));
    return status == ALDER_END ? flush(archive, err) : status;
}

enum alder_status alder_export(struct alder_node *node, const char *topic, int fd, uint64_t *events,
                               struct alder_error *err)
{
    struct database *database;
    struct history_view view;
    struct archive archive = {.node = node, .fd = fd};
    enum alder_status status = held_open_topic(&database, &view, node, topic, err);
    if (status == ALDER_OK)
        status = write_archive(&archive, &view, err);
    if (status == ALDER_OK && events)
        *events = archive.events;
    buffer_free(&archive.unwritten);
    buffer_free(&archive.storage);
    database_close(database);
    return status;
}
