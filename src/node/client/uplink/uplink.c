#include "node/client/uplink/uplink.h"

#include <sys/socket.h>

#include "platform/socket.h"

enum { UNSENT_MAX = 1 << 20, UNTAKEN_MAX = 32 << 20, RETRY_MS = 1000 };

void uplink_init(struct uplink *uplink, struct attachment *attachment, struct news *news, struct random *random)
{
    *uplink = (struct uplink){.attachment = attachment, .news = news, .stream.fd = -1};
    pthread_mutex_init(&uplink->mutex, NULL);
    map_init(&uplink->outlets, sizeof(uint32_t), sizeof(struct outlet *), random);
}

void uplink_free(struct uplink *uplink)
{
    if (uplink->has_thread) {
        uplink->attachment->closing = true;
        handles_nudge(uplink->attachment->handles);
        pthread_join(uplink->thread, NULL);
    }
    stream_close(&uplink->stream);
    map_free(&uplink->outlets);
    pthread_mutex_destroy(&uplink->mutex);
}

/* ---- Under the mutex ---- */

/* Takes every outlet off the connection, and drops what is queued. The thread closes the socket. */
static void start_afresh(struct uplink *uplink, enum reach failed)
{
    for (size_t i = 0; i < uplink->outlets.count; i++) {
        struct outlet *outlet = map_object_at(&uplink->outlets, i);
        outlet->number = 0;
        outlet->hosts_lost += uplink->stream.fd >= 0 && outlet->answer.len == 0;
        if (outlet->reach == failed)
            outlet->fault = OUTLET_UNREACHED;
        handle_wake(outlet->handle);
    }
    map_free(&uplink->outlets);
    uplink->untaken = 0;
    if (uplink->stream.fd >= 0)
        shutdown(uplink->stream.fd, SHUT_RDWR);
    uplink->stream.fd = -1;
    stream_close(&uplink->stream);
    uplink->reach = REACH_NONE;
}

static void flush(struct uplink *uplink)
{
    if (stream_flush(&uplink->stream, NULL) != ALDER_OK) {
        /* The frames are cut short. Repeating them would only run out of memory again. */
        error_no_memory(&uplink->failures[uplink->reach]);
        start_afresh(uplink, uplink->reach);
    } else if (uplink->stream.fd >= 0 && stream_unsent(&uplink->stream) > 0 && !uplink->polls_output) {
        uplink->polls_output = true;
        handles_nudge(uplink->attachment->handles);
    }
}

static void offer_room(struct uplink *uplink)
{
    if (!uplink->room_is_wanted || stream_unsent(&uplink->stream) > UNSENT_MAX / 2)
        return;
    uplink->room_is_wanted = false;
    for (size_t i = 0; i < uplink->outlets.count; i++) {
        struct outlet *outlet = map_object_at(&uplink->outlets, i);
        if (outlet->wants_room)
            handle_wake(outlet->handle);
        outlet->wants_room = false;
    }
}

static void close_conduit(struct uplink *uplink, struct outlet *outlet)
{
    if (outlet->number == 0)
        return;
    map_remove(&uplink->outlets, &outlet->number);
    uplink->untaken -= outlet->untaken;
    stream_mark(&uplink->stream, STREAM_CLOSE, outlet->number);
    outlet->number = 0;
    flush(uplink);
}

/* With no frame, the cause is a want of memory. */
static void fail_outlet(struct uplink *uplink, struct outlet *outlet, struct slice failed)
{
    buffer_free(&outlet->answer);
    buffer_append(&outlet->answer, failed.data, failed.len);
    outlet->fault = OUTLET_FAILED;
    outlet->hosts_lost++;
    close_conduit(uplink, outlet);
}

static void file_frame(struct uplink *uplink, struct outlet *outlet, const struct control_message *message,
                       struct slice frame)
{
    struct buffer *buffer = message->call ? &outlet->answer : &outlet->frames;
    if (message->type == CONTROL_FAILED && !message->call) {
        fail_outlet(uplink, outlet, frame);
        return;
    }
    buffer_append(buffer, frame.data, frame.len);
    if (buffer->failed) {
        buffer_free(buffer);
        fail_outlet(uplink, outlet, (struct slice){0});
    }
}

static void note_taken(struct uplink *uplink, struct outlet *outlet)
{
    size_t taken = min_size(outlet->untaken, STREAM_TAKEN_SIZE);
    outlet->untaken -= taken;
    uplink->untaken -= taken;
    outlet->wants_room = false;
}

/* A connection that was made only to ask has not had its options checked, so it is replaced. */
static void ask_for(struct uplink *uplink, enum reach reach)
{
    if (reach <= uplink->reach)
        return;
    if (uplink->stream.fd >= 0)
        start_afresh(uplink, REACH_NONE);
    uplink->reach = reach;
    handles_nudge(uplink->attachment->handles);
}

/* ---- The thread ---- */

/* What the thread keeps to itself. */
struct reading {
    struct stream stream; /* Owns the socket. */
    size_t used;          /* Of conduit 0. */
    uint64_t retry_ms;    /* After a failed take-over; otherwise 0. */
};

static void take_for_outlet(struct uplink *uplink, const struct stream_item *item,
                            const struct control_message *message)
{
    pthread_mutex_lock(&uplink->mutex);
    struct outlet *outlet = map_object(&uplink->outlets, &item->conduit);
    struct alder_handle *woken = outlet && (item->kind != STREAM_TAKEN || outlet->wants_room) ? outlet->handle : NULL;
    if (outlet && item->kind == STREAM_FRAME)
        file_frame(uplink, outlet, message, item->frame);
    else if (outlet && item->kind == STREAM_TAKEN)
        note_taken(uplink, outlet);
    else if (outlet)
        fail_outlet(uplink, outlet, (struct slice){0});
    pthread_mutex_unlock(&uplink->mutex);
    if (woken)
        handle_wake(woken);
}

static enum alder_status take_item(struct uplink *uplink, struct reading *reading, struct alder_error *err)
{
    struct stream_item item;
    struct control_message message = {0};
    TRY(stream_next(&reading->stream, &item, err));
    if (item.kind == STREAM_FRAME)
        TRY(control_decode(&message, &(size_t){0}, item.frame, err));
    if (item.conduit != 0)
        take_for_outlet(uplink, &item, &message);
    else if (message.type == CONTROL_FAILED)
        return control_failure(&message, err);
    else if (message.type == CONTROL_NOTICE)
        notices_hear(uplink->attachment->notices, &message);
    else if (item.kind == STREAM_FRAME)
        news_hear(uplink->news, &message);
    /* The host is told of a lost frame too, or it would take this node to be behind for good. */
    if (item.conduit == 0)
        reading->used += item.frame.len;
    stream_pop(&reading->stream);
    return ALDER_OK;
}

/* ALDER_END when the host has gone. */
static enum alder_status exchange(struct uplink *uplink, struct reading *reading, struct alder_error *err)
{
    struct pollfd socket = {.fd = reading->stream.fd};
    while (!uplink->attachment->closing) {
        enum alder_status status = socket.revents & ~POLLOUT ? stream_read(&reading->stream, err) : ALDER_OK;
        while (status == ALDER_OK)
            status = take_item(uplink, reading, err);
        if (status != ALDER_END || reading->stream.ended)
            return status;
        pthread_mutex_lock(&uplink->mutex);
        if (uplink->stream.fd >= 0)
            stream_note_taken(&uplink->stream, 0, &reading->used, 0);
        uplink->polls_output = true;
        flush(uplink);
        offer_room(uplink);
        uplink->polls_output = stream_unsent(&uplink->stream) > 0;
        socket.events = uplink->polls_output ? POLLIN | POLLOUT : POLLIN;
        pthread_mutex_unlock(&uplink->mutex);
        handles_poll(uplink->attachment->handles, &socket, MOMENT_NEVER);
    }
    return ALDER_END;
}

/* Sleeps until an outlet wants a connection, or the node has to be started again. REACH_NONE if it closes first. */
static enum reach await_demand(struct uplink *uplink, uint64_t retry_ms)
{
    struct handles *handles = uplink->attachment->handles;
    while (!uplink->attachment->closing) {
        bool restarts = uplink->has_started && !handles->interrupted;
        pthread_mutex_lock(&uplink->mutex);
        if (restarts && handles_now_ms(handles) >= retry_ms)
            uplink->reach = REACH_START;
        enum reach reach = uplink->reach;
        pthread_mutex_unlock(&uplink->mutex);
        if (reach != REACH_NONE)
            return reach;
        handles_poll(handles, &(struct pollfd){.fd = -1}, restarts ? retry_ms : MOMENT_NEVER);
    }
    return REACH_NONE;
}

/* False if more has been asked for meanwhile than this connection gives. */
static bool adopt(struct uplink *uplink, enum reach reach, int fd)
{
    SCOPED_LOCK(&uplink->mutex);
    if (uplink->reach != reach)
        return false;
    if (reach == REACH_START)
        stream_queue(&uplink->stream, 0, &(struct control_message){.type = CONTROL_HEAR_NOTICES});
    uplink->stream.fd = fd;
    uplink->has_started |= reach == REACH_START;
    for (size_t i = 0; i < uplink->outlets.count; i++)
        handle_wake(((struct outlet *)map_object_at(&uplink->outlets, i))->handle);
    return true;
}

static void note_outcome(struct uplink *uplink, struct reading *reading, enum alder_status status,
                         struct alder_error cause)
{
    bool stopped = status != ALDER_OK && status != ALDER_INTERRUPTED && uplink->has_started;
    if (stopped && reading->retry_ms == 0) {
        error_wrap(&cause, status, "the node has stopped and cannot be started again");
        notices_keep(uplink->attachment->notices, "stopped", cause.message);
    }
    /* The handles that were told of the failure are on no connection, so nothing else would call them back. */
    if (status == ALDER_OK && reading->retry_ms != 0)
        handles_wake_all(uplink->attachment->handles);
    reading->retry_ms = stopped ? handles_now_ms(uplink->attachment->handles) + RETRY_MS : 0;
}

static void *run(void *argument)
{
    struct uplink *uplink = argument;
    struct reading reading = {.stream.fd = -1};
    for (enum reach reach; (reach = await_demand(uplink, reading.retry_ms)) != REACH_NONE;) {
        struct alder_error cause = {0};
        enum alder_status status = attachment_connect(uplink->attachment, reach, &reading.stream, &cause);
        if (reach == REACH_START)
            note_outcome(uplink, &reading, status, cause);
        reading.used = 0;
        if (status == ALDER_OK)
            status = adopt(uplink, reach, reading.stream.fd) ? exchange(uplink, &reading, &cause) : ALDER_END;
        pthread_mutex_lock(&uplink->mutex);
        if (status != ALDER_END)
            uplink->failures[reach] = cause;
        /* Otherwise the outlets have moved on to the next connection already. */
        if (uplink->stream.fd >= 0 || (status != ALDER_END && uplink->reach == reach))
            start_afresh(uplink, status == ALDER_END ? REACH_NONE : reach);
        pthread_mutex_unlock(&uplink->mutex);
        stream_close(&reading.stream);
    }
    return NULL;
}

/* ---- The outlets ---- */

static enum alder_status take_fault(struct uplink *uplink, struct outlet *outlet, struct alder_error *err)
{
    enum alder_status status = ALDER_OK;
    if (outlet->fault == OUTLET_FAILED) {
        struct control_message failed;
        bool is_known = control_decode(&failed, &(size_t){0}, buffer_view(&outlet->answer), NULL) == ALDER_OK;
        status = is_known ? control_failure(&failed, err) : error_no_memory(err);
        buffer_free(&outlet->answer);
    } else if (outlet->fault == OUTLET_UNREACHED) {
        status = error_set(err, uplink->failures[outlet->reach].status, "%s", uplink->failures[outlet->reach].message);
    }
    outlet->fault = OUTLET_SOUND;
    return status;
}

enum alder_status uplink_enter(struct uplink *uplink, struct outlet *outlet, struct alder_error *err)
{
    SCOPED_LOCK(&uplink->mutex);
    TRY(take_fault(uplink, outlet, err));
    /* A last answer from the old host is taken first, or the call would be made twice. */
    if (outlet->number != 0 || outlet->answer.len > 0)
        return ALDER_OK;
    if (outlet->reach == REACH_START && uplink->reach != REACH_START)
        TRY(handle_check_interrupt(outlet->handle, err));
    if (!uplink->has_thread)
        TRY(thread_start(&uplink->thread, "alder-attach", run, uplink, err));
    uplink->has_thread = true;
    ask_for(uplink, outlet->reach);
    do
        uplink->last_number = (uplink->last_number + 1) % STREAM_CONDUITS;
    while (uplink->last_number == 0 || map_get(&uplink->outlets, &uplink->last_number));
    struct outlet **slot = map_put(&uplink->outlets, &uplink->last_number);
    if (!slot)
        return error_no_memory(err);
    *slot = outlet;
    outlet->number = uplink->last_number;
    outlet->untaken = outlet->used = 0;
    return ALDER_END;
}

void uplink_leave(struct uplink *uplink, struct outlet *outlet)
{
    SCOPED_LOCK(&uplink->mutex);
    close_conduit(uplink, outlet);
    buffer_free(&outlet->frames);
    buffer_free(&outlet->answer);
    outlet->fault = OUTLET_SOUND;
}

bool uplink_send(struct uplink *uplink, struct outlet *outlet, struct slice frames, bool may_decline)
{
    SCOPED_LOCK(&uplink->mutex);
    bool is_clogged = stream_unsent(&uplink->stream) > UNSENT_MAX;
    /* The host keeps all that it cannot use yet. A outlet this far ahead is sure of a mark, and a wake-up, once it
     * does.
     */
    bool is_ahead = outlet->number != 0 && outlet->untaken >= STREAM_TAKEN_SIZE && uplink->untaken > UNTAKEN_MAX;
    bool declined = may_decline && (is_clogged || is_ahead);
    if (declined) {
        outlet->wants_room = true;
        uplink->room_is_wanted |= is_clogged;
    } else if (outlet->number != 0) {
        outlet->untaken += frames.len;
        uplink->untaken += frames.len;
        stream_write(&uplink->stream, outlet->number, frames);
        flush(uplink);
    }
    return !declined;
}

bool uplink_has_room(struct uplink *uplink, struct outlet *outlet, size_t untaken_max)
{
    SCOPED_LOCK(&uplink->mutex);
    outlet->wants_room |= outlet->untaken > untaken_max;
    return outlet->untaken <= untaken_max;
}

static void swap(struct buffer *a, struct buffer *b)
{
    struct buffer was = *a;
    *a = *b;
    *b = was;
}

void uplink_take_frames(struct uplink *uplink, struct outlet *outlet, struct buffer *frames)
{
    SCOPED_LOCK(&uplink->mutex);
    swap(frames, &outlet->frames);
    if (outlet->number != 0 && frames->len > 0) {
        stream_note_taken(&uplink->stream, outlet->number, &outlet->used, frames->len);
        flush(uplink);
    }
}

unsigned uplink_take_answer(struct uplink *uplink, struct outlet *outlet, struct buffer *answer)
{
    SCOPED_LOCK(&uplink->mutex);
    if (outlet->fault != OUTLET_FAILED)
        swap(answer, &outlet->answer);
    unsigned hosts_lost = outlet->hosts_lost;
    outlet->hosts_lost = 0;
    return hosts_lost;
}

struct uplink_state uplink_state(struct uplink *uplink, const struct outlet *outlet)
{
    SCOPED_LOCK(&uplink->mutex);
    return (struct uplink_state){uplink->stream.fd >= 0, stream_unsent(&uplink->stream), outlet->untaken};
}

bool uplink_has_hung_up(struct uplink *uplink)
{
    SCOPED_LOCK(&uplink->mutex);
    return uplink->stream.fd >= 0 && socket_has_hung_up(uplink->stream.fd);
}

bool uplink_host_is_awake(struct uplink *uplink)
{
    SCOPED_LOCK(&uplink->mutex);
    return uplink->stream.fd >= 0 && !socket_peer_is_suspended(uplink->stream.fd);
}
