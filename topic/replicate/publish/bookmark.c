#include "topic/replicate/publish/bookmark.h"

#include <stdlib.h>

#include "topic/replicate/common/row.h"

enum { SAVE_PAUSE_MS = 2000, CAUGHT_UP_SAVE_MS = 600000, UNSAVED_CHANGES_MAX = 1024 };

/* A holder's id is followed by its address and reader, without the zeros at their end. */
enum {
    HOLDER_PORT_AT = HOLDER_SIZE + ADDRESS_IP_SIZE,
    HOLDER_READER_AT = HOLDER_PORT_AT + 2,
    MET_HOLDER_SIZE = HOLDER_READER_AT + PEER_ID_SIZE,
};

static void read_holder(struct dag_reader *reader, struct holder *out)
{
    uint8_t name[MET_HOLDER_SIZE] = {0};
    struct slice stored = dag_read_bytes(reader);
    if (stored.len >= HOLDER_SIZE && stored.len <= sizeof name)
        memcpy(name, stored.data, stored.len);
    else
        dag_fail(reader, "a holder has the wrong size");
    *out = (struct holder){.arrival = dag_read_uint(reader),
                           .address.port = (uint16_t)bytes_get_uint(name + HOLDER_PORT_AT, 2)};
    memcpy(out->id, name, HOLDER_SIZE);
    memcpy(out->address.ip, name + HOLDER_SIZE, ADDRESS_IP_SIZE);
    memcpy(out->reader.bytes, name + HOLDER_READER_AT, PEER_ID_SIZE);
}

static void write_holder(struct buffer *out, const struct holder *holder)
{
    uint8_t name[MET_HOLDER_SIZE];
    size_t len = sizeof name;
    memcpy(name, holder->id, HOLDER_SIZE);
    memcpy(name + HOLDER_SIZE, holder->address.ip, ADDRESS_IP_SIZE);
    bytes_put_uint(name + HOLDER_PORT_AT, 2, holder->address.port);
    memcpy(name + HOLDER_READER_AT, holder->reader.bytes, PEER_ID_SIZE);
    while (len > HOLDER_SIZE && name[len - 1] == 0)
        len--;
    dag_write_bytes(out, (struct slice){name, len});
    dag_write_uint(out, holder->arrival);
}

enum alder_status bookmark_read(struct bookmark_row *out, struct store *store, const struct topic_state *topic,
                                struct alder_error *err)
{
    *out = (struct bookmark_row){0};
    struct row_key key = row_key_of(topic, ROW_BOOKMARK, (struct slice){0});
    struct slice value;
    enum alder_status status = store_get(store, STORE_REPLICAS, row_key_view(&key), &value, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    struct dag_reader reader = dag_reader_of(value, NULL);
    out->position = dag_read_uint(&reader);
    out->caught_up_ms = dag_read_uint(&reader);
    out->own.arrival = dag_read_uint(&reader);
    out->own.key = message_read_key(&reader);
    while (reader.status == ALDER_OK && reader.rest.len > 0) {
        struct holder *holder = ARRAY_PUSH(&out->holders);
        if (holder == NULL)
            break;
        read_holder(&reader, holder);
    }
    if (reader.status != ALDER_OK) {
        free(out->holders.items);
        *out = (struct bookmark_row){0};
    }
    return ALDER_OK;
}

size_t bookmark_copies(const struct bookmark_row *row, uint64_t arrival)
{
    size_t count = 0;
    for (size_t i = 0; i < row->holders.count; i++)
        count += row->holders.items[i].arrival >= max_u64(arrival, 1);
    return count;
}

static void save(struct bookmark *bookmark)
{
    const struct bookmark_row *row = &bookmark->row;
    struct buffer value = {0};
    dag_write_uint(&value, bookmark->changes->position);
    dag_write_uint(&value, bookmark->row.caught_up_ms);
    dag_write_uint(&value, row->own.arrival);
    message_write_key(&value, &row->own.key);
    for (size_t i = 0; i < row->holders.count; i++)
        write_holder(&value, &row->holders.items[i]);
    struct row_key key = row_key_of(history_state(bookmark->env->history), ROW_BOOKMARK, (struct slice){0});
    row_put(bookmark->env, STORE_REPLICAS, &key, &value);
    bookmark->unsaved_changes = 0;
    bookmark->save_ms = bookmark->caught_up ? bookmark->env->now.steady_ms + CAUGHT_UP_SAVE_MS : MOMENT_NEVER;
    env_wake(bookmark->env, bookmark->save_ms);
}

void bookmark_change(struct bookmark *bookmark, bool urgent)
{
    bookmark->save_ms = min_u64(bookmark->save_ms, urgent ? 0 : bookmark->env->now.steady_ms + SAVE_PAUSE_MS);
}

void bookmark_note_changes(struct bookmark *bookmark, size_t count)
{
    bookmark->unsaved_changes += count;
    if (bookmark->unsaved_changes >= UNSAVED_CHANGES_MAX)
        bookmark_change(bookmark, true);
}

void bookmark_tick(struct bookmark *bookmark, bool caught_up)
{
    if (caught_up || bookmark->caught_up)
        bookmark->row.caught_up_ms = max_u64(bookmark->env->now.steady_ms, 1);
    if (caught_up != bookmark->caught_up) {
        bookmark_change(bookmark, !bookmark->was_caught_up);
        bookmark->caught_up = caught_up;
        bookmark->was_caught_up = true;
        bookmark->env->progressed = true;
    }
    if (env_due(bookmark->env, bookmark->save_ms))
        save(bookmark);
}
