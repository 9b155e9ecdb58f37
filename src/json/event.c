#include "json/event.h"

#include <stdio.h>
#include <string.h>

static void put_cid(struct buffer *out, const char *key, const struct alder_cid *cid, struct json_cached_cid *cached)
{
    if (!cached->text[0] || memcmp(&cached->cid, cid, sizeof *cid) != 0) {
        cached->cid = *cid;
        alder_cid_text(cached->text, cid);
    }
    json_put_plain(out, key, cached->text);
}

static void put_peer(struct buffer *out, const char *key, const struct alder_peer *peer,
                     struct json_cached_peer *cached)
{
    if (!cached->text[0] || memcmp(&cached->peer, peer, sizeof *peer) != 0) {
        cached->peer = *peer;
        alder_peer_text(cached->text, peer);
    }
    json_put_plain(out, key, cached->text);
}

void json_put_file(struct buffer *out, const struct alder_file *file)
{
    json_put_open(out, "file", '{');
    json_put_text(out, "name", file->name);
    json_put_uint(out, "size", file->size);
    json_put_text(out, "type", file->type);
    json_put_close(out, '}');
}

void json_put_event_head(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache)
{
    struct json_cached_cid previous = cache->event; /* In a chain, it is this event's parent. */
    char order[ALDER_ORDER_TEXT_SIZE];
    char cursor[ALDER_CURSOR_TEXT_SIZE];
    alder_event_order(order, event);
    alder_event_cursor(cursor, event);

    put_cid(out, "cid", &event->cid, &cache->event);
    json_put_text(out, "topic", event->topic);
    put_peer(out, "author", &event->author, &cache->author);
    put_peer(out, "publisher", &event->publisher, &cache->publisher);
    if (event->parent)
        put_cid(out, "parent", event->parent, &previous);
    else
        json_put_cid(out, "parent", NULL);
    json_put_text(out, "created", event->created);
    put_cid(out, "seal", &event->seal, &cache->seal);
    json_put_plain(out, "order", order);
    json_put_plain(out, "cursor", cursor);
    if (event->subject)
        json_put_text(out, "subject", event->subject);
    if (event->header_count > 0)
        json_put_headers(out, "headers", event->headers, event->header_count);
    if (event->file)
        json_put_file(out, event->file);
    if (event->write != ALDER_NO_WRITE)
        json_put_bool(out, event->write == ALDER_SET ? "set" : "unset", true);
    if (event->conflict_count > 0) {
        json_put_open(out, "conflicts", '[');
        for (size_t i = 0; i < event->conflict_count; i++)
            json_put_cid(out, NULL, &event->conflicts[i]);
        json_put_close(out, ']');
    }
    if (event->ttl_ms > 0) {
        char seconds[32];
        (void)snprintf(seconds, sizeof seconds, "%.15g", (double)event->ttl_ms / 1000);
        json_put_json(out, "ttl", seconds);
        json_put_uint(out, "expires_in_ms", event->expires_in_ms);
    }
    if (event->carried)
        json_put_json(out, "carried", "true");
    if (event->device)
        put_peer(out, "device", event->device, &cache->device);
    if (event->revoked)
        json_put_json(out, "revoked", "true");
}

void json_put_event_members(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache)
{
    json_put_event_head(out, event, cache);
    json_put_payload(out, event->payload);
}

bool json_put_event(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache)
{
    if (event->kind == ALDER_CAUGHT_UP)
        return false;
    if (event->kind == ALDER_NO_VALUE) {
        json_put_lone_member(out, "unset", event->subject);
        return true;
    }
    json_put_open(out, NULL, '{');
    if (event->kind == ALDER_EVENT) {
        json_put_event_members(out, event, cache);
    } else if (event->kind == ALDER_WITHDRAWN) {
        json_put_cid(out, "withdrawn", &event->cid);
    } else if (event->kind == ALDER_DELETED) {
        json_put_cid(out, "deleted", &event->cid);
    } else if (event->kind == ALDER_EXPIRED) {
        json_put_cid(out, "expired", &event->cid);
    } else if (event->kind == ALDER_FORK) {
        json_put_cid(out, "fork", &event->seal);
    } else {
        json_put_text(out, "gap", event->created);
        if (event->damaged)
            json_put_bool(out, "damaged", true);
    }
    if (event->kind != ALDER_EVENT)
        json_put_text(out, "topic", event->topic);
    json_put_close(out, '}');
    return true;
}
