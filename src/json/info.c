#include "json/info.h"

static enum alder_status put_descriptor(struct buffer *out, const struct alder_descriptor *descriptor,
                                        struct alder_error *err)
{
    char *json = NULL;
    if (descriptor)
        TRY(alder_object_json(descriptor->encoded, &json, err));
    json_put_json(out, "descriptor", json ? json : "null");
    alder_free(json);
    return ALDER_OK;
}

static void put_peers(struct buffer *out, const char *key, struct alder_peer_list list)
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < list.count; i++)
        json_put_peer(out, NULL, &list.peers[i]);
    json_put_close(out, ']');
}

static void put_retention(struct buffer *out, struct alder_retention retain)
{
    bool by_size = retain.bytes > 0 && retain.bytes != ALDER_RETAIN_ALL;
    if (!by_size && retain.seconds == 0) {
        json_put_json(out, "retain", "null");
        return;
    }
    json_put_open(out, "retain", '{');
    json_put_uint(out, by_size ? "bytes" : "seconds", by_size ? retain.bytes : retain.seconds);
    json_put_close(out, '}');
}

static void put_replication(struct buffer *out, const struct alder_topic_info *topic)
{
    json_put_uint(out, "only_here", topic->only_here);
    json_put_uint(out, "stored_by", topic->stored_by);
    json_put_uint(out, "left_behind", topic->left_behind);
    json_put_bool(out, "excluded", topic->excluded);
    json_put_uint(out, "members", topic->members);
    json_put_bool(out, "caught_up", topic->caught_up);
    if (topic->caught_up_ago_ms == UINT64_MAX)
        json_put_json(out, "caught_up_ago_ms", "null");
    else
        json_put_uint(out, "caught_up_ago_ms", topic->caught_up_ago_ms);
    char floor[ALDER_TIME_TEXT_SIZE];
    alder_time_text(floor, topic->floor_us);
    json_put_text(out, "floor", topic->floor_us ? floor : NULL);
    put_retention(out, topic->retain);
}

static void put_files(struct buffer *out, const struct alder_topic_info *topic)
{
    json_put_uint(out, "files", topic->files);
    json_put_uint(out, "file_bytes", topic->file_bytes);
    json_put_uint(out, "files_only_here", topic->files_only_here);
    json_put_uint(out, "files_being_taken", topic->files_being_taken);
    json_put_uint(out, "files_wanted", topic->files_wanted);
    if (topic->fetches_files == ALDER_FILES_ALL || topic->fetches_files == ALDER_FILES_NONE)
        json_put_text(out, "fetches_files", topic->fetches_files == ALDER_FILES_ALL ? "all" : "none");
    else
        json_put_uint(out, "fetches_files", topic->fetches_files);
}

enum alder_status json_put_topic(struct buffer *out, const struct alder_topic_info *topic, struct alder_error *err)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, "topic", topic->topic);
    json_put_cid(out, "id", &topic->id);
    json_put_text(out, "name", topic->name);
    json_put_peer(out, "owner", topic->owner);
    TRY(put_descriptor(out, topic->descriptor, err));
    json_put_cid(out, "descriptor_cid", topic->descriptor ? &topic->descriptor->cid : NULL);
    json_put_strings(out, "subtopics", topic->descriptor ? topic->descriptor->subtopics : (struct alder_strings){0});
    put_peers(out, "admins", topic->descriptor ? topic->descriptor->admins : (struct alder_peer_list){0});
    json_put_text(out, "history",
                  !topic->descriptor                                   ? NULL
                  : topic->descriptor->history == ALDER_HISTORY_JOINED ? "joined"
                                                                       : "all");
    put_peers(out, "left", topic->left);
    json_put_bool(out, "leaving", topic->leaving);
    json_put_bool(out, "joined", topic->joined);
    json_put_bool(out, "kept", topic->kept);
    json_put_uint(out, "events", topic->events);
    json_put_uint(out, "heads", topic->heads);
    json_put_uint(out, "forks", topic->forks);
    json_put_uint(out, "pending", topic->pending);
    json_put_uint(out, "refused", topic->refused);
    json_put_uint(out, "seals", topic->seals);
    json_put_uint(out, "withdrawn", topic->withdrawn);
    json_put_uint(out, "invalid", topic->invalid);
    json_put_uint(out, "missing", topic->missing);
    if (topic->needs)
        json_put_text(out, "needs", topic->needs);
    json_put_uint(out, "bytes", topic->bytes);
    put_replication(out, topic);
    put_files(out, topic);
    json_put_close(out, '}');
    return ALDER_OK;
}

enum alder_status json_put_version(struct buffer *out, const struct alder_descriptor *version, struct alder_error *err)
{
    json_put_open(out, NULL, '{');
    json_put_uint(out, "version", version->version);
    json_put_cid(out, "cid", &version->cid);
    if (version->device)
        json_put_peer(out, "device", version->device);
    TRY(put_descriptor(out, version, err));
    json_put_close(out, '}');
    return ALDER_OK;
}

void json_put_device(struct buffer *out, const struct alder_device *device)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, "name", device->name);
    json_put_peer(out, "id", &device->id);
    json_put_bool(out, "revoked", device->revoked);
    json_put_bool(out, "this", device->is_this);
    json_put_close(out, '}');
}

void json_put_link(struct buffer *out, const struct alder_link_info *link)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, "address", link->address);
    json_put_text(out, "node_id", link->node_id);
    json_put_text(out, "path", link->relayed ? "relayed" : "direct");
    json_put_bool(out, "outbound", link->outbound);
    json_put_bool(out, "keeper", link->keeper);
    json_put_uint(out, "age_ms", link->age_ms);
    json_put_uint(out, "bytes_sent", link->bytes_sent);
    json_put_uint(out, "bytes_received", link->bytes_received);
    json_put_close(out, '}');
}

static void put_kept(struct buffer *out, const struct alder_node_info *node)
{
    json_put_open(out, "kept", '[');
    for (size_t i = 0; i < node->kept_count; i++) {
        json_put_open(out, NULL, '{');
        json_put_text(out, "topic", node->kept[i]->topic);
        json_put_uint(out, "bytes", node->kept[i]->bytes);
        json_put_uint(out, "share_bytes", node->kept[i]->share_bytes);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}

void json_put_status(struct buffer *out, const struct alder_node_info *node)
{
    json_put_open(out, NULL, '{');
    json_put_bool(out, "running", node->running);
    json_put_bool(out, "serving", node->serving);
    json_put_text(out, "listen", node->listen);
    json_put_text(out, "node_id", node->node_id);
    json_put_bool(out, "lan", node->lan);
    json_put_bool(out, "closed_network", node->closed_network);
    json_put_uint(out, "uptime_ms", node->uptime_ms);
    json_put_uint(out, "topics", node->topics);
    json_put_uint(out, "store_bytes", node->store_bytes);
    json_put_uint(out, "files", node->files);
    json_put_uint(out, "file_bytes", node->file_bytes);
    json_put_uint(out, "files_only_here", node->files_only_here);
    json_put_uint(out, "routing_table_size", node->routing_table_size);
    json_put_strings(out, "routing_table", node->routing_table);
    json_put_open(out, "links", '[');
    for (size_t i = 0; i < node->link_count; i++)
        json_put_link(out, node->links[i]);
    json_put_close(out, ']');
    json_put_strings(out, "remembered_peers", node->remembered_peers);
    json_put_strings(out, "unreachable_peers", node->unreachable);
    json_put_bool(out, "relay", node->relay_rate > 0);
    if (node->relay_rate > 0 && node->relay_rate != ALDER_RELAY_UNLIMITED)
        json_put_uint(out, "relay_rate", node->relay_rate);
    json_put_uint(out, "relay_circuits", node->relay_circuits);
    json_put_uint(out, "keep_bytes", node->keep_bytes);
    json_put_uint(out, "kept_topics", node->kept_topics);
    json_put_uint(out, "kept_topics_awake", node->kept_topics_awake);
    json_put_uint(out, "kept_bytes", node->kept_bytes);
    json_put_uint(out, "kept_pinned_bytes", node->kept_pinned_bytes);
    put_kept(out, node);
    json_put_open(out, "counters", '{');
    for (size_t i = 0; i < node->counter_count; i++)
        json_put_uint(out, node->counters[i].name, node->counters[i].value);
    json_put_close(out, '}');
    json_put_close(out, '}');
}
