#include "gateway/streams/replays.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/shared/document.h"
#include "gateway/shared/follower.h"

/* A token is a bookmark and, for a while after its reader has changed nodes, a dash and the order that is ahead. */
enum { TOKEN_SIZE = ALDER_BOOKMARK_TEXT_SIZE + ALDER_ORDER_TEXT_SIZE };

struct replay_key {
    char caller[CALLER_ID_SIZE];
    uint8_t topic[24], position[24]; /* Hashes. */
};

struct waiting {
    TAILQ_ENTRY(waiting) next;
    struct replay *replay;
    struct request *request;
    bool due; /* Its time ran out before the store had been looked at. */
};

struct replay {
    struct replays *replays;
    struct replay_key key;
    struct follower *follower;
    TAILQ_HEAD(, waiting) waiting;
    bool dry;
    bool abandoned; /* Nobody has asked since the last tick. */
};

/* The answer, a NUL, and its token. */
static void format(struct follower_batch *batch, const struct alder_event *event)
{
    if (event->kind != ALDER_EVENT || event->arrival == 0)
        return;
    char cid[ALDER_CID_TEXT_SIZE];
    alder_cid_text(cid, &event->cid);
    const char *uuid = cid;
    for (size_t i = 0; i < event->header_count; i++)
        if (strcmp(event->headers[i].name, ALDER_MESSAGE_UUID) == 0)
            uuid = event->headers[i].value;
    char token[TOKEN_SIZE];
    alder_event_bookmark(token, event, batch->from);
    if (batch->ahead[0])
        stpcpy(stpcpy(strchr(token, '\0'), "-"), batch->ahead);
    struct buffer *out = &batch->text;
    json_put_open(out, NULL, '{');
    json_put_text(out, "messageUuid", uuid);
    document_put_payload(out, "message", event->payload);
    json_put_text(out, "timestamp", event->created);
    json_put_plain(out, "dbResumeToken", token);
    json_put_close(out, '}');
    buffer_append_byte(out, '\0');
    buffer_append_text(out, token);
}

static void set_position(struct replay_key *key, struct slice token)
{
    crypto_generichash(key->position, sizeof key->position, token.data, token.len, NULL, 0);
}

static struct request *take_request(struct waiting *waiting)
{
    struct request *request = waiting->request;
    TAILQ_REMOVE(&waiting->replay->waiting, waiting, next);
    free(waiting);
    return request;
}

static void time_out(struct waiting *waiting)
{
    request_refuse(take_request(waiting), MHD_HTTP_FAILED_DEPENDENCY, "no message came within timeoutSeconds");
}

/* For one that is not in the map. */
static void free_replay(struct replay *replay)
{
    follower_close(replay->follower);
    free(replay);
}

static void close_replay(struct replay *replay)
{
    map_remove(&replay->replays->all, &replay->key);
    free_replay(replay);
}

static bool put_in_map(struct replay *replay)
{
    struct replay **slot = map_put(&replay->replays->all, &replay->key);
    if (!slot || *slot)
        return false;
    *slot = replay;
    return true;
}

/* One copy for all the polls that an event answers. */
struct answer {
    size_t holders;
    uint8_t json[];
};

static void release_answer(void *json)
{
    struct answer *answer = CONTAINER_OF(json, struct answer, json);
    if (--answer->holders == 0)
        free(answer);
}

static void answer_all(struct replay *replay, struct slice json)
{
    struct answer *answer = malloc(sizeof *answer + json.len);
    if (answer) {
        answer->holders = 1;
        memcpy(answer->json, json.data, json.len);
    }
    while (!TAILQ_EMPTY(&replay->waiting)) {
        struct MHD_Response *response =
            answer ? MHD_create_response_from_buffer_with_free_callback(json.len, answer->json, release_answer) : NULL;
        if (response)
            answer->holders++;
        request_respond(take_request(TAILQ_FIRST(&replay->waiting)), MHD_HTTP_OK, "application/json", response);
    }
    if (answer)
        release_answer(answer->json);
}

static void on_batch(void *context, struct spliced whole)
{
    struct replay *replay = context;
    struct slice batch = whole.before;
    replay->dry = batch.len == 0;
    if (replay->dry) {
        for (struct waiting *waiting = TAILQ_FIRST(&replay->waiting), *next; waiting; waiting = next) {
            next = TAILQ_NEXT(waiting, next);
            if (waiting->due)
                time_out(waiting);
        }
        return;
    }
    size_t len = strlen((const char *)batch.data);
    answer_all(replay, (struct slice){batch.data, len});
    map_remove(&replay->replays->all, &replay->key);
    set_position(&replay->key, (struct slice){batch.data + len + 1, batch.len - len - 1});
    if (replay->replays->hub->stopping || !put_in_map(replay))
        free_replay(replay);
}

static void on_failed(void *context, const struct alder_error *cause)
{
    struct replay *replay = context;
    while (!TAILQ_EMPTY(&replay->waiting))
        request_fail(take_request(TAILQ_FIRST(&replay->waiting)), cause);
    close_replay(replay);
}

static const struct follower_port PORT = {format, 1, NULL, on_batch, on_failed};

static void on_hurry(struct request *request)
{
    struct waiting *waiting = request->holder;
    if (request->cut || waiting->replay->dry)
        time_out(waiting);
    else
        waiting->due = true;
}

static enum alder_status open_replay(struct replay **out, struct replays *replays, struct request *request,
                                     const char *topic, const char *token, struct alder_error *err)
{
    struct replay_key key;
    const struct caller *caller = &request->caller;
    crypto_generichash(key.topic, sizeof key.topic, (const uint8_t *)topic, strlen(topic), NULL, 0);
    memcpy(key.caller, caller->id, sizeof key.caller);
    set_position(&key, slice_from_text(token));
    if ((*out = map_object(&replays->all, &key)))
        return ALDER_OK;
    struct replay *replay = map_add_object(&replays->all, &key, sizeof *replay);
    if (!replay)
        return error_no_memory(err);
    *replay = (struct replay){.replays = replays, .key = key};
    TAILQ_INIT(&replay->waiting);
    char text[TOKEN_SIZE];
    char *ahead = text;
    stpcpy(text, token ? token : "");
    const char *bookmark = strsep(&ahead, "-");
    struct follower_options options = {
        &PORT, replay, caller, topic, .from = token ? bookmark : NULL, .ahead = ahead ? ahead : ""};
    enum alder_status status = follower_open(&replay->follower, request->hub, &options, err);
    if (status == ALDER_OK)
        *out = replay;
    else
        close_replay(replay);
    return status;
}

enum alder_status replays_receive(struct replays *replays, struct request *request, const char *topic,
                                  const char *token, uint64_t wait_ms, struct alder_error *err)
{
    if (token && (token[strspn(token, "0123456789abcdef-")] || strlen(token) >= TOKEN_SIZE))
        return error_set(err, ALDER_INVALID, "dbResumeToken is not one that a receive gave");
    struct replay *replay = NULL;
    TRY(open_replay(&replay, replays, request, topic, token, err));
    struct waiting *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return error_no_memory(err);
    *waiting = (struct waiting){.replay = replay, .request = request};
    TAILQ_INSERT_TAIL(&replay->waiting, waiting, next);
    replay->abandoned = false;
    request_park(request, on_hurry, waiting);
    request_hurry_in(request, wait_ms);
    /* One that does not wait must see what was written a moment ago, so it has the store looked at again. */
    if (wait_ms == 0)
        replay->dry = false;
    if (!replay->dry)
        follower_pull(replay->follower);
    return ALDER_OK;
}

void replays_tick(struct replays *replays)
{
    for (size_t i = replays->all.count; i-- > 0;) {
        struct replay *replay = map_object_at(&replays->all, i);
        if (!TAILQ_EMPTY(&replay->waiting))
            continue;
        if (replay->abandoned || replays->hub->stopping)
            close_replay(replay);
        else
            replay->abandoned = true;
    }
}

void replays_init(struct replays *replays, struct hub *hub)
{
    replays->hub = hub;
    map_init(&replays->all, sizeof(struct replay_key), sizeof(struct replay *), &hub->random);
}

void replays_free(struct replays *replays)
{
    map_free(&replays->all);
}
