#include "node/client/uplink/attachment.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "node/folder/secrets.h"
#include "node/folder/settings.h"

enum { START_PATIENCE_MS = 60 * 1000, PAUSE_MAX_MS = 32 };

enum alder_status attachment_add_peers(struct attachment *attachment, const char *const *addresses, size_t count,
                                       struct alder_error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct endpoint endpoint;
        char text[ENDPOINT_TEXT_SIZE];
        TRY(endpoint_parse(&endpoint, addresses[i], err));
        if (endpoint.port == 0)
            return error_set(err, ALDER_INVALID, "%s: a peer's port cannot be 0", addresses[i]);
        endpoint_to_text(text, &endpoint);
        SCOPED_LOCK(&attachment->mutex);
        if (!text_list_holds(&attachment->peers, text) && !text_list_add(&attachment->peers, slice_from_text(text)))
            return error_no_memory(err);
    }
    return ALDER_OK;
}

struct text_list attachment_take_peers(struct attachment *attachment)
{
    SCOPED_LOCK(&attachment->mutex);
    struct text_list peers = attachment->peers;
    attachment->peers = (struct text_list){0};
    return peers;
}

enum alder_status attachment_init(struct attachment *attachment, const struct folder *folder, struct notices *notices,
                                  const struct alder_options *options, struct alder_error *err)
{
    *attachment = (struct attachment){
        .handles = notices->handles,
        .notices = notices,
        .wanted = {.folder = folder,
                   .peers = &attachment->first_peers,
                   .serve = options->serve,
                   .offline = options->offline,
                   .lan = options->lan,
                   .vet_requests = options->vet_requests,
                   .keep_bytes = options->keep_bytes,
                   .relay_rate = options->relay_rate,
                   .fanout_on_write_limit = options->fanout_on_write_limit,
                   .topic_quota_bytes = options->topic_quota_bytes},
        .if_hosting = options->if_hosting,
        .has_network_key = options->network_key_file != NULL,
        .claim_fd = -1,
    };
    pthread_mutex_init(&attachment->mutex, NULL);
    if (options->keep_bytes > 0 && !options->serve)
        return error_set(err, ALDER_INVALID, "only a serving node can keep topics for others");
    if (options->keep_for.count > 0 && options->keep_bytes == 0)
        return error_set(err, ALDER_INVALID, "only a keeper can keep for certain identities; give it a quota too");
    if (options->relay_rate != 0 && options->relay_rate != ALDER_RELAY_OFF && !options->serve)
        return error_set(err, ALDER_INVALID, "only a serving node can relay for others");
    if (options->relay_rate != 0 && options->relay_rate < ALDER_RELAY_RATE_MIN)
        return error_set(err, ALDER_INVALID, "a relay's rate is in bytes a second, and must be at least %d",
                         ALDER_RELAY_RATE_MIN);
    if (options->listen) {
        struct endpoint endpoint;
        TRY(endpoint_parse(&endpoint, options->listen, err));
        attachment->wanted.listen = endpoint_to_text(attachment->listen, &endpoint);
    }
    if (attachment->has_network_key)
        TRY(network_key_read_file(options->network_key_file, NULL, attachment->network_key, err));
    return attachment_add_peers(attachment, options->peers.items, options->peers.count, err);
}

enum alder_status attachment_obey_settings(struct attachment *attachment, struct alder_error *err)
{
    struct host_options *wanted = &attachment->wanted;
    SCOPED(settings_free) struct settings settings = {0};
    TRY(settings_read(&settings, wanted->folder, err));
    TRY(settings_check_keys(&settings, wanted->folder, err));
    const struct folder_setting *offline = settings_find(&settings, "offline");
    if (offline && !wanted->listen && !wanted->lan && attachment->peers.count == 0)
        wanted->offline |= strcmp(offline->value, "true") == 0;
    /* Or a command that hosts before `alder node` has ever run would seal requests unvetted. */
    attachment->vets_if_hosting = !wanted->serve && !wanted->vet_requests && settings_find(&settings, "approve");
    wanted->vet_requests |= attachment->vets_if_hosting;
    const struct folder_setting *key = settings_find(&settings, "network-key");
    if (!key || attachment->has_network_key)
        return ALDER_OK;
    attachment->has_network_key = true;
    return network_key_read_file(key->value, wanted->folder, attachment->network_key, err);
}

void attachment_keep_for(struct attachment *attachment, struct peer_id *peers, size_t count)
{
    attachment->wanted.keep_for = attachment->keep_for = peers;
    attachment->wanted.keep_for_count = count;
}

static void drop_claim(struct attachment *attachment)
{
    if (attachment->claim_fd >= 0)
        close(attachment->claim_fd);
    attachment->claim_fd = -1;
}

void attachment_free(struct attachment *attachment)
{
    host_stop(attachment->host);
    drop_claim(attachment);
    text_list_free(&attachment->peers);
    text_list_free(&attachment->first_peers);
    free(attachment->keep_for);
    sodium_memzero(attachment->network_key, KEY_SIZE);
    pthread_mutex_destroy(&attachment->mutex);
}

/* The steps below give ALDER_END for "try again": the folder is between two hosts. */

/* Until fd is readable (with -1, never): else ALDER_TIMEOUT or ALDER_INTERRUPTED. */
static enum alder_status await(struct attachment *attachment, int fd, uint64_t deadline_ms, struct alder_error *err)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    while (!attachment->closing && !(attachment->reach == REACH_START && attachment->handles->interrupted)) {
        if (watched.revents != 0)
            return ALDER_OK;
        if (handles_now_ms(attachment->handles) >= deadline_ms)
            return ALDER_TIMEOUT;
        handles_poll(attachment->handles, &watched, deadline_ms);
    }
    return error_set(err, ALDER_INTERRUPTED, "interrupted");
}

static enum alder_status exchange(struct attachment *attachment, struct stream *stream,
                                  const struct control_message *call, struct control_message *answer,
                                  uint64_t deadline_ms, struct alder_error *err)
{
    stream_queue(stream, 0, call);
    TRY(stream_flush(stream, err));
    enum alder_status status;
    while ((status = stream_peek(stream, answer, err)) == ALDER_END && !stream->ended) {
        TRY(await(attachment, stream->fd, deadline_ms, err));
        if (stream_read(stream, err) == ALDER_NO_MEMORY)
            return ALDER_NO_MEMORY;
    }
    TRY(status);
    return answer->type == CONTROL_FAILED ? control_failure(answer, err) : ALDER_OK;
}

static enum alder_status remember_network_key(const struct attachment *attachment, struct alder_error *err)
{
    if (attachment->settled || !attachment->has_network_key)
        return ALDER_OK;
    return network_key_remember(attachment->wanted.folder, attachment->network_key, err);
}

static enum alder_status copy_first_peers(struct attachment *attachment, struct alder_error *err)
{
    bool copied = true;
    text_list_free(&attachment->first_peers);
    SCOPED_LOCK(&attachment->mutex);
    for (size_t i = 0; copied && i < attachment->peers.count; i++)
        copied = text_list_add(&attachment->first_peers, slice_from_text(attachment->peers.items[i]));
    return copied ? ALDER_OK : error_no_memory(err);
}

static void set_host(struct attachment *attachment, struct host *host)
{
    SCOPED_LOCK(&attachment->mutex);
    attachment->host = host;
}

static enum alder_status become_host(struct attachment *attachment, struct alder_error *err)
{
    struct host_options options = attachment->wanted;
    if (attachment->claim_fd < 0 && lock_is_claimed(options.folder))
        return ALDER_END;
    TRY(copy_first_peers(attachment, err));
    int lock_fd;
    enum alder_status status = lock_take_host(options.folder, &lock_fd, err);
    if (status != ALDER_OK)
        return status == ALDER_BUSY ? ALDER_END : status;
    status = remember_network_key(attachment, err);
    if (status != ALDER_OK) {
        close(lock_fd);
        return status;
    }
    options.stand_in = attachment->was_served && !options.serve;
    options.offline |= options.stand_in;
    struct host *host;
    TRY(host_start(&host, &options, lock_fd, err));
    set_host(attachment, host);
    attachment->starting = true;
    return ALDER_END;
}

static void stop_host(struct attachment *attachment)
{
    struct host *host = attachment->host;
    set_host(attachment, NULL);
    const char *address = host_address_to_resume(host);
    if (address) /* A port that the system chose must not change under the node's peers. */
        attachment->wanted.listen = memcpy(attachment->listen, address, strlen(address) + 1);
    host_stop(host);
}

/* A start has no time limit: it may rebuild the store. After an interrupt it goes on. */
static enum alder_status await_own_host(struct attachment *attachment, struct alder_error *err)
{
    TRY(await(attachment, host_started_fd(attachment->host), MOMENT_NEVER, err));
    attachment->starting = false;
    enum alder_status status = host_start_outcome(attachment->host, err);
    if (status != ALDER_OK)
        stop_host(attachment);
    return status;
}

/* A serving node replaces any other host. A command that wants the network replaces an offline one, unless it serves.
 */
static bool should_take_over(const struct attachment *attachment, const struct control_welcome *welcome)
{
    if (attachment->host || welcome->serving)
        return false;
    return attachment->wanted.serve || (!attachment->settled && welcome->offline && !attachment->wanted.offline);
}

static enum alder_status ask_to_yield(struct attachment *attachment, struct stream *stream, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    if (attachment->claim_fd < 0)
        TRY(lock_take_claim(attachment->wanted.folder, CLAIM_NETWORK, &attachment->claim_fd, err));
    struct control_message answer;
    stream_pop(stream);
    TRY(exchange(attachment, stream, &(struct control_message){.type = CONTROL_YIELD, .call = true}, &answer,
                 deadline_ms, err));
    return ALDER_END;
}

static bool listen_conflicts(const char *wanted, const struct control_welcome *welcome)
{
    struct slice text = slice_from_text(wanted);
    return wanted && strcmp(strrchr(wanted, ':'), ":0") != 0 && !slice_equal(text, welcome->listen) &&
           !slice_equal(text, welcome->listen_asked);
}

static enum alder_status check_conflicts(const struct attachment *attachment, const struct control_welcome *welcome,
                                         struct alder_error *err)
{
    const char *path = attachment->wanted.folder->path;
    if (attachment->settled || attachment->host || (welcome->offline && !welcome->serving))
        return ALDER_OK;
    uint8_t tag[NETWORK_TAG_SIZE];
    control_network_tag(tag, attachment->network_key);
    if (attachment->has_network_key && memcmp(tag, welcome->network_tag, sizeof tag) != 0)
        return error_set(err, ALDER_INVALID, "the node running on %s does not use that network key; stop it first",
                         path);
    if (attachment->if_hosting & ALDER_IF_HOSTING_LISTEN || !listen_conflicts(attachment->wanted.listen, welcome))
        return ALDER_OK;
    struct slice bound = welcome->offline ? slice_from_text("nothing") : welcome->listen;
    return error_set(err, ALDER_INVALID, "the node running on %s listens on %.*s, not on %s; stop it first", path,
                     (int)bound.len, (const char *)bound.data, attachment->wanted.listen);
}

/* These bind only the host. To go on under another would leave the caller trusting a limit that is not in force. */
static enum alder_status check_limits(const struct attachment *attachment, const struct control_welcome *welcome,
                                      struct alder_error *err)
{
    const struct host_options *wanted = &attachment->wanted;
    const char *difference = NULL;
    if (wanted->vet_requests && !attachment->vets_if_hosting && !welcome->vets_all)
        difference = "does not vet requests";
    if (!(attachment->if_hosting & ALDER_IF_HOSTING_FANOUT) && wanted->fanout_on_write_limit != 0 &&
        wanted->fanout_on_write_limit != welcome->fanout_on_write_limit)
        difference = "has another fan-out limit";
    if (!(attachment->if_hosting & ALDER_IF_HOSTING_QUOTA) && wanted->topic_quota_bytes != 0 &&
        wanted->topic_quota_bytes != welcome->topic_quota_bytes)
        difference = welcome->topic_quota_bytes ? "has another topic quota" : "has no topic quota";
    if (!difference)
        return ALDER_OK;
    return error_set(err, ALDER_INVALID, "the node running on %s %s; stop it first, or leave that option out",
                     wanted->folder->path, difference);
}

static enum alder_status settle(struct attachment *attachment, const struct control_welcome *welcome,
                                struct alder_error *err)
{
    attachment->was_served |= welcome->serving || welcome->stand_in;
    attachment->awaits_serving_node = welcome->stand_in && !attachment->wanted.offline;
    if (attachment->settled)
        return ALDER_OK;
    TRY(check_limits(attachment, welcome, err));
    TRY(remember_network_key(attachment, err));
    attachment->settled = true;
    if (attachment->wanted.offline && !welcome->offline)
        notices_keep(attachment->notices, "attached",
                     "a node is already running on this folder, and it does use the network");
    else if (attachment->wanted.lan && !attachment->wanted.offline && !welcome->lan)
        notices_keep(attachment->notices, "attached",
                     "a node is already running on this folder, and it does not search the LAN");
    return ALDER_OK;
}

static enum alder_status greet(struct attachment *attachment, struct stream *stream, uint64_t deadline_ms,
                               struct alder_error *err)
{
    struct control_message hello = {.type = CONTROL_HELLO, .call = true, .version = CONTROL_VERSION}, answer;
    enum alder_status status = exchange(attachment, stream, &hello, &answer, deadline_ms, err);
    if (status == ALDER_UNSUPPORTED && attachment->wanted.serve)
        return ask_to_yield(attachment, stream, deadline_ms, err);
    TRY(status);
    if (attachment->reach == REACH_START && should_take_over(attachment, &answer.welcome))
        return ask_to_yield(attachment, stream, deadline_ms, err);
    TRY(check_conflicts(attachment, &answer.welcome, err));
    if (attachment->reach == REACH_START)
        TRY(settle(attachment, &answer.welcome, err));
    stream_pop(stream);
    return ALDER_OK;
}

static enum alder_status attempt(struct attachment *attachment, struct stream *stream, uint64_t deadline_ms,
                                 struct alder_error *err)
{
    if (attachment->host && !host_is_running(attachment->host))
        stop_host(attachment);
    if (attachment->wanted.serve && attachment->claim_fd < 0)
        TRY(lock_take_claim(attachment->wanted.folder, CLAIM_SERVE, &attachment->claim_fd, err));
    /* A host in this process needs a descriptor too. Were ours the last, we would wait for an accept that cannot be. */
    int spare_fd = attachment->host ? fcntl(attachment->wanted.folder->fd, F_DUPFD_CLOEXEC, 0) : -1;
    enum alder_status status = lock_connect(attachment->wanted.folder, &stream->fd, err);
    if (spare_fd >= 0)
        close(spare_fd);
    if (status == ALDER_NOT_FOUND && attachment->reach == REACH_START)
        return become_host(attachment, err);
    TRY(status);
    return greet(attachment, stream, deadline_ms, err);
}

static enum alder_status keep_trying(struct attachment *attachment, struct stream *stream, struct alder_error *err)
{
    uint64_t patience_ms = attachment->reach == REACH_START ? START_PATIENCE_MS : ASK_PATIENCE_MS;
    uint64_t end_ms = handles_now_ms(attachment->handles) + patience_ms;
    enum alder_status status = ALDER_END;
    for (uint64_t pause_ms = 0; status == ALDER_END; pause_ms = min_u64(2 * pause_ms + 1, PAUSE_MAX_MS)) {
        if (attachment->starting) {
            TRY(await_own_host(attachment, err));
            end_ms = handles_now_ms(attachment->handles) + patience_ms;
        } else if (await(attachment, -1, handles_now_ms(attachment->handles) + pause_ms, err) == ALDER_INTERRUPTED) {
            return ALDER_INTERRUPTED;
        }
        status =
            handles_now_ms(attachment->handles) < end_ms ? attempt(attachment, stream, end_ms, err) : ALDER_TIMEOUT;
        if (status != ALDER_OK)
            stream_close(stream);
    }
    return status == ALDER_TIMEOUT ? attachment_not_answered(attachment, err) : status;
}

enum alder_status attachment_connect(struct attachment *attachment, enum reach reach, struct stream *stream,
                                     struct alder_error *err)
{
    attachment->reach = reach;
    enum alder_status status = keep_trying(attachment, stream, err);
    if (!attachment->wanted.serve || !attachment->host)
        drop_claim(attachment);
    return status;
}

enum alder_status attachment_not_answered(struct attachment *attachment, struct alder_error *err)
{
    const char *path = attachment->wanted.folder->path;
    if (attachment_is_host(attachment))
        return error_set(err, ALDER_TIMEOUT, "the node on %s has not answered in time", path);
    return error_set(err, ALDER_TIMEOUT, "the process that holds %s has not answered in time; is it suspended?", path);
}

bool attachment_is_host(struct attachment *attachment)
{
    SCOPED_LOCK(&attachment->mutex);
    return attachment->host && host_is_running(attachment->host);
}
