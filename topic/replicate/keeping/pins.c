#include "topic/replicate/keeping/pins.h"

#include "topic/history/read/holdings.h"
#include "topic/history/retention/file_pins.h"
#include "topic/history/retention/releasing.h"
#include "topic/replicate/common/row.h"
#include "topic/replicate/keeping/confirm.h"

static struct pins_link *link_of(const struct pins *pins, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, pins->annex);
}

/* NULL unless this node only keeps the topic, and the topic lists readers. */
static const struct dag_list *listed_readers(const struct pins *pins)
{
    const struct descriptor *descriptor = gate_rules(pins->neighbours->gate);
    bool applies = topic_state_is_for_others(history_state(pins->env->history)) && descriptor != NULL &&
                   descriptor_is_private(descriptor);
    return applies ? &descriptor->readers.peers : NULL;
}

/* ---- Marks ---- */

static struct row_key key_of_mark(const struct env *env, const struct peer_id *reader)
{
    return row_key_of(history_state(env->history), ROW_CONFIRMED, (struct slice){reader->bytes, PEER_ID_SIZE});
}

/* 0 if it cannot be read, which only keeps seals for longer. */
static uint64_t read_mark(struct env *env, const struct peer_id *reader)
{
    struct row_key key = key_of_mark(env, reader);
    struct alder_error err;
    struct slice value;
    bool found = env_check(env, store_get(row_store(env), STORE_REPLICAS, row_key_view(&key), &value, &err), &err);
    uint64_t mark = found && value.len == STORE_NUMBER_SIZE ? bytes_get_uint(value.data, STORE_NUMBER_SIZE) : 0;
    return mark <= topic_state_last_kept(history_state(env->history)) ? mark : 0;
}

static void write_mark(struct env *env, const struct peer_id *reader, uint64_t mark)
{
    struct row_key key = key_of_mark(env, reader);
    uint8_t number[STORE_NUMBER_SIZE];
    struct buffer value = {0};
    buffer_append(&value, store_number(number, mark).data, sizeof number);
    row_put(env, STORE_REPLICAS, &key, &value);
}

void pins_on_confirm(struct pins *pins, struct neighbour *from, const struct message *message)
{
    struct pins_link *link = link_of(pins, from);
    const struct dag_list *readers = listed_readers(pins);
    if (!link->awaited || message->mark != link->asked)
        return;
    link->awaited = false;
    for (size_t i = 0; readers != NULL && i < from->credit.readers.count; i++) {
        const struct peer_id *reader = &from->credit.readers.items[i];
        if (peer_list_has(*readers, reader) && read_mark(pins->env, reader) < link->asked) {
            write_mark(pins->env, reader, link->asked);
            pins->review_due = true;
        }
    }
}

void pins_on_file_held(struct pins *pins, const struct neighbour *from, const struct file_id *id)
{
    const struct dag_list *readers = listed_readers(pins);
    struct env *env = pins->env;
    struct alder_error err;
    for (size_t i = 0; readers != NULL && i < from->credit.readers.count; i++)
        env_check(env, history_confirm_file(env->history, id, &from->credit.readers.items[i], *readers, &err), &err);
    if (readers != NULL)
        env_wrote(env);
}

/* ---- Asking ---- */

/* Of the listed readers that the neighbour has proven to be, the one furthest behind. NULL if there is none. */
static const struct peer_id *slowest_reader(struct pins *pins, const struct neighbour *neighbour,
                                            const struct dag_list *readers, uint64_t *mark)
{
    const struct peer_id *slowest = NULL;
    for (size_t i = 0; i < neighbour->credit.readers.count; i++) {
        const struct peer_id *reader = &neighbour->credit.readers.items[i];
        uint64_t own = peer_list_has(*readers, reader) ? read_mark(pins->env, reader) : UINT64_MAX;
        if (own < *mark) {
            slowest = reader;
            *mark = own;
        }
    }
    return slowest;
}

/* None, if there are too many. */
static enum alder_status list_heads(const struct history_view *view, struct message_list *out, struct alder_error *err)
{
    struct history_head heads[CHECK_HEADS_MAX];
    if (view->state.heads.count > CHECK_HEADS_MAX)
        return ALDER_OK;
    TRY(history_read_heads(view, heads, CHECK_HEADS_MAX, &out->count, err));
    for (size_t i = 0; i < out->count; i++) {
        dag_write_array(&out->items, 2);
        message_write_key(&out->items, &heads[i].key);
        dag_write_bool(&out->items, heads[i].is_whole);
    }
    return ALDER_OK;
}

static void ask(struct pins *pins, struct neighbour *neighbour, const struct dag_list *readers)
{
    struct pins_link *link = link_of(pins, neighbour);
    uint64_t record_arrival = history_state(pins->env->history)->record_arrival;
    if (link->awaited || link->asked >= max_u64(pins->changes->position, record_arrival))
        return;
    const struct history_view *view = env_view(pins->env);
    if (view == NULL || !topic_state_is_settled(&view->state) || !neighbour_has_room(neighbour, REPLICA_CONTROL))
        return;
    uint64_t position = topic_state_last_kept(&view->state), mark = position;
    const struct peer_id *reader = slowest_reader(pins, neighbour, readers, &mark);
    if (reader == NULL || position <= link->asked)
        return;
    struct message check = {.type = MESSAGE_CHECK, .mark = position};
    check.since_meeting = view->state.last_arrival <= neighbour->met_position;
    struct alder_error err;
    SCOPED_LIST struct message_list heads = {0};
    if (!env_check(pins->env, list_heads(view, &heads, &err), &err))
        return;
    env_check(pins->env, history_last_published(view, reader, mark, &check.summary.latest, &err), &err);
    neighbour_send_list(neighbour, check, &heads);
    *link = (struct pins_link){position, true};
}

/* ---- Releasing ---- */

static void start_file_review(struct pins *pins)
{
    pins->reviews_files = history_state(pins->env->history)->files.pinned_bytes > 0;
    pins->reviewed_file = (struct file_entry){0};
}

static void review_files(struct pins *pins, const struct dag_list *readers)
{
    struct env *env = pins->env;
    struct alder_error err;
    if (!pins->reviews_files || !env_may_write(env))
        return;
    enum alder_status status = history_review_files(env->history, *readers, &pins->reviewed_file, &err);
    pins->reviews_files = status != ALDER_END;
    if (env_check(env, status, &err))
        env_wake(env, 0);
    env_wrote(env);
}

static void review(struct pins *pins, const struct dag_list *readers)
{
    uint64_t released = history_state(pins->env->history)->released_arrival;
    pins->confirmed = UINT64_MAX;
    for (size_t i = 0; i < readers->count && pins->confirmed > released; i++) {
        struct peer_id reader = peer_list_at(*readers, i);
        pins->confirmed = min_u64(pins->confirmed, read_mark(pins->env, &reader));
    }
    pins->review_due = false;
    if (!cid_equal(&pins->reviewed_by, &gate_rules(pins->neighbours->gate)->cid))
        start_file_review(pins);
    pins->reviewed_by = gate_rules(pins->neighbours->gate)->cid;
}

static void release(struct pins *pins)
{
    struct env *env = pins->env;
    if (history_state(env->history)->released_arrival >= pins->confirmed || !env_may_write(env))
        return;
    struct alder_error err;
    if (env_check(env, history_release(env->history, pins->confirmed, &err), &err))
        env_wake(env, 0);
    env_wrote(env);
}

void pins_tick(struct pins *pins)
{
    const struct dag_list *readers = listed_readers(pins);
    if (readers == NULL)
        return;
    FOR_EACH_NEIGHBOUR (neighbour, pins->neighbours)
        ask(pins, neighbour, readers);
    if (pins->review_due || !cid_equal(&pins->reviewed_by, &gate_rules(pins->neighbours->gate)->cid))
        review(pins, readers);
    release(pins);
    review_files(pins, readers);
}

void pins_commit_failed(struct pins *pins)
{
    pins->review_due = true;
    start_file_review(pins);
    FOR_EACH_NEIGHBOUR (neighbour, pins->neighbours) {
        if (!link_of(pins, neighbour)->awaited)
            link_of(pins, neighbour)->asked = 0;
    }
}
