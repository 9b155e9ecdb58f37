#include "node/client/attachment.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "node/client/state.h"
#include "node/folder/lock.h"
#include "node/folder/secrets.h"
#include "node/folder/settings.h"

enum { START_PATIENCE_MS = 60 * 1000, TURN_MIN_MS = 250, PAUSE_MAX_MS = 32 };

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
        pthread_mutex_lock(&attachment->peers_mutex);
        bool held =
            text_list_holds(&attachment->peers, text) || text_list_add(&attachment->peers, slice_from_text(text));
        pthread_mutex_unlock(&attachment->peers_mutex);
        if (!held)
            return error_no_memory(err);
    }
    return ALDER_OK;
}

struct text_list attachment_take_peers(struct attachment *attachment)
{
    pthread_mutex_lock(&attachment->peers_mutex);
    struct text_list peers = attachment->peers;
    attachment->peers = (struct text_list){0};
    pthread_mutex_unlock(&attachment->peers_mutex);
    return peers;
}

enum alder_status attachment_init(struct attachment *attachment, const struct folder *folder,
                                  const struct alder_options *options, struct alder_error *err)
{
    *attachment = (struct attachment){
        .wanted = {.folder = folder,
                   .peers = &attachment->first_peers,
                   .serve = options->serve,
                   .offline = options->offline,
                   .lan = options->lan,
                   .vet_requests = options->vet_requests,
                   .keep_bytes = options->keep_bytes,
                   .fanout_on_write_limit = options->fanout_on_write_limit,
                   .topic_quota_bytes = options->topic_quota_bytes},
        .if_hosting = options->if_hosting,
        .has_network_key = options->network_key_file != NULL,
        .claim_fd = -1,
    };
    pthread_mutex_init(&attachment->mutex, NULL);
    pthread_mutex_init(&attachment->peers_mutex, NULL);
    if (options->keep_bytes > 0 && !options->serve)
        return error_set(err, ALDER_INVALID, "only a serving node can keep topics for others");
    if (options->listen) {
        struct endpoint endpoint;
        TRY(endpoint_parse(&endpoint, options->listen, err));
        attachment->wanted.listen = endpoint_to_text(attachment->listen, &endpoint);
    }
    if (attachment->has_network_key)
        TRY(network_key_read_file(options->network_key_file, NULL, attachment->network_key, err));
    return attachment_add_peers(attachment, options->peers.items, options->peers.count, err);
}

static enum alder_status obey(struct attachment *attachment, const struct settings *settings, struct alder_error *err)
{
    struct host_options *wanted = &attachment->wanted;
    TRY(settings_check_keys(settings, wanted->folder, err));
    const struct folder_setting *offline = settings_find(settings, "offline");
    if (offline && !wanted->listen && !wanted->lan && attachment->peers.count == 0)
        wanted->offline |= strcmp(offline->value, "true") == 0;
    const struct folder_setting *key = settings_find(settings, "network-key");
    if (!key || attachment->has_network_key)
        return ALDER_OK;
    attachment->has_network_key = true;
    return network_key_read_file(key->value, wanted->folder, attachment->network_key, err);
}

enum alder_status attachment_obey_settings(struct attachment *attachment, struct alder_error *err)
{
    struct settings settings = {0};
    enum alder_status status = settings_read(&settings, attachment->wanted.folder, err);
    if (status == ALDER_OK)
        status = obey(attachment, &settings, err);
    settings_free(&settings);
    return status;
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
    sodium_memzero(attachment->network_key, KEY_SIZE);
    pthread_mutex_destroy(&attachment->mutex);
    pthread_mutex_destroy(&attachment->peers_mutex);
}

/* The steps below give ALDER_END for "try again": the folder is between two hosts. */

static enum alder_status exchange(struct alder_node *node, struct stream *stream, const struct control_message *call,
                                  struct control_message *answer, uint64_t deadline_ms, struct alder_error *err)
{
    stream_queue(stream, call);
    TRY(stream_flush(stream, err));
    enum alder_status status;
    while ((status = stream_peek(stream, answer, err)) == ALDER_END && !stream->ended) {
        TRY(node_wait(node, stream->fd, deadline_ms, err));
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
    pthread_mutex_lock(&attachment->peers_mutex);
    for (size_t i = 0; copied && i < attachment->peers.count; i++)
        copied = text_list_add(&attachment->first_peers, slice_from_text(attachment->peers.items[i]));
    pthread_mutex_unlock(&attachment->peers_mutex);
    return copied ? ALDER_OK : error_no_memory(err);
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
    TRY(host_start(&attachment->host, &options, lock_fd, err));
    attachment->starting = true;
    return ALDER_END;
}

static void stop_host(struct attachment *attachment)
{
    const char *address = host_address_to_resume(attachment->host);
    if (address) /* A port that the system chose must not change under the node's peers. */
        attachment->wanted.listen = memcpy(attachment->listen, address, strlen(address) + 1);
    host_stop(attachment->host);
    attachment->host = NULL;
}

/* After a time-out the host goes on starting, and the next caller takes up the wait. */
static enum alder_status await_own_host(struct alder_node *node, uint64_t deadline_ms, struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    TRY(node_wait(node, host_started_fd(attachment->host), deadline_ms, err));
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

static enum alder_status ask_to_yield(struct alder_node *node, struct stream *stream, uint64_t deadline_ms,
                                      struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    if (attachment->claim_fd < 0)
        TRY(lock_take_claim(&node->folder, CLAIM_NETWORK, &attachment->claim_fd, err));
    struct control_message answer;
    stream_pop(stream);
    TRY(exchange(node, stream, &(struct control_message){.type = CONTROL_YIELD, .call = true}, &answer, deadline_ms,
                 err));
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
    if (wanted->vet_requests && !welcome->vets_all)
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

static enum alder_status settle(struct alder_node *node, const struct control_welcome *welcome, struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    attachment->was_served |= welcome->serving || welcome->stand_in;
    if (attachment->settled)
        return ALDER_OK;
    TRY(check_limits(attachment, welcome, err));
    TRY(remember_network_key(attachment, err));
    attachment->settled = true;
    if (attachment->wanted.offline && !welcome->offline)
        notices_keep(node, "attached", "a node is already running on this folder, and it does use the network");
    else if (attachment->wanted.lan && !attachment->wanted.offline && !welcome->lan)
        notices_keep(node, "attached", "a node is already running on this folder, and it does not search the LAN");
    return ALDER_OK;
}

static enum alder_status greet(struct alder_node *node, enum reach reach, struct stream *stream, struct origin *origin,
                               uint64_t deadline_ms, struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    struct control_message hello = {.type = CONTROL_HELLO, .call = true, .version = CONTROL_VERSION}, answer;
    enum alder_status status = exchange(node, stream, &hello, &answer, deadline_ms, err);
    if (status == ALDER_UNSUPPORTED && attachment->wanted.serve)
        return ask_to_yield(node, stream, deadline_ms, err);
    TRY(status);
    if (reach == REACH_START && should_take_over(attachment, &answer.welcome))
        return ask_to_yield(node, stream, deadline_ms, err);
    TRY(check_conflicts(attachment, &answer.welcome, err));
    if (reach == REACH_START)
        TRY(settle(node, &answer.welcome, err));
    *origin = (struct origin){answer.welcome.node, answer.welcome.connection};
    stream_pop(stream);
    return ALDER_OK;
}

static enum alder_status attempt(struct alder_node *node, enum reach reach, struct stream *stream,
                                 struct origin *origin, uint64_t deadline_ms, struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    if (attachment->host && !host_is_running(attachment->host))
        stop_host(attachment);
    if (attachment->wanted.serve && attachment->claim_fd < 0)
        TRY(lock_take_claim(&node->folder, CLAIM_SERVE, &attachment->claim_fd, err));
    /* A host in this process needs a descriptor too. Were ours the last, we would wait for an accept that cannot be. */
    int spare_fd = attachment->host ? fcntl(node->folder.fd, F_DUPFD_CLOEXEC, 0) : -1;
    enum alder_status status = lock_connect(&node->folder, &stream->fd, err);
    if (spare_fd >= 0)
        close(spare_fd);
    if (status == ALDER_NOT_FOUND && reach == REACH_START)
        return become_host(attachment, err);
    TRY(status);
    return greet(node, reach, stream, origin, deadline_ms, err);
}

static enum alder_status keep_trying(struct alder_node *node, enum reach reach, struct stream *stream,
                                     struct origin *origin, uint64_t deadline_ms, struct alder_error *err)
{
    int patience_ms = reach == REACH_START ? START_PATIENCE_MS : ASK_PATIENCE_MS;
    uint64_t patience_end_ms = node_deadline_ms(node, patience_ms);
    enum alder_status status = ALDER_END;
    for (int pause_ms = 0; status == ALDER_END; pause_ms = pause_ms < PAUSE_MAX_MS ? 2 * pause_ms + 1 : pause_ms) {
        if (node->attachment.starting) {
            status = await_own_host(node, deadline_ms, err);
            if (status == ALDER_TIMEOUT)
                return error_set(err, status, "timed out while the node on %s was starting", node->folder.path);
            TRY(status);
            patience_end_ms = node_deadline_ms(node, patience_ms);
        } else if (node_wait(node, -1, node_deadline_ms(node, pause_ms), err) == ALDER_INTERRUPTED) {
            return ALDER_INTERRUPTED;
        }
        uint64_t end_ms = min_u64(deadline_ms, patience_end_ms);
        status = node_now(node).steady_ms < end_ms ? attempt(node, reach, stream, origin, end_ms, err) : ALDER_TIMEOUT;
        if (status != ALDER_OK)
            stream_close(stream);
    }
    if (status != ALDER_TIMEOUT)
        return status;
    return error_set(err, deadline_ms < patience_end_ms ? ALDER_TIMEOUT : ALDER_BUSY,
                     "the process that holds %s has not answered in time; is it suspended?", node->folder.path);
}

enum alder_status attachment_connect(struct alder_node *node, enum reach reach, struct stream *stream,
                                     struct origin *origin, uint64_t deadline_ms, struct alder_error *err)
{
    struct attachment *attachment = &node->attachment;
    TRY(node_lock(node, &attachment->mutex, deadline_ms, err));
    struct alder_error cause;
    uint64_t turn_end_ms = node_deadline_ms(node, TURN_MIN_MS);
    enum alder_status status =
        keep_trying(node, reach, stream, origin, deadline_ms > turn_end_ms ? deadline_ms : turn_end_ms, &cause);
    if (!attachment->wanted.serve || !attachment->host)
        drop_claim(attachment);
    pthread_mutex_unlock(&attachment->mutex);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

bool alder_is_host(struct alder_node *node)
{
    pthread_mutex_lock(&node->attachment.mutex);
    bool is_host = node->attachment.host && host_is_running(node->attachment.host);
    pthread_mutex_unlock(&node->attachment.mutex);
    return is_host;
}

bool alder_is_served(struct alder_node *node)
{
    return lock_is_served(&node->folder);
}
