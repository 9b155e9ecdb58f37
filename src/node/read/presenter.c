#include "node/read/presenter.h"

#include <stdlib.h>

#include "event/file.h"
#include "node/extension.h"
#include "topic/rules/policy.h"
#include "topic/rules/privacy.h"

/* A smaller event is decrypted faster than it is looked up. */
enum { SHARED_PLAIN_MIN = 4 << 10 };

void presenter_rest(struct presenter *presenter)
{
    if (presenter->shared_plain)
        cache_release(node_cache(presenter->node), &presenter->shared_plain);
    buffer_wipe_and_free(&presenter->plain);
    lent_texts_free(&presenter->texts);
    presenter->event = (struct alder_event){0};
}

void presenter_free(struct presenter *presenter)
{
    presenter_rest(presenter);
    keyring_free(&presenter->keyring);
    free(presenter->request_topic);
}

void topic_access_free(struct topic_access *access)
{
    descriptor_release(access->current);
    if (access->keys)
        topic_keys_free(access->keys);
    free(access->keys);
}

static bool holds_reader(const struct keyring *keyring, const struct descriptor *descriptor)
{
    for (size_t i = 0; i < keyring->identities.count; i++)
        if (policy_may_read(descriptor, &keyring->identities.items[i]->id))
            return true;
    return false;
}

enum alder_status presenter_check_reader(struct presenter *presenter, const struct descriptor *descriptor,
                                         struct alder_error *err)
{
    if (!descriptor || !descriptor_is_private(descriptor) || holds_reader(&presenter->keyring, descriptor))
        return ALDER_OK;
    TRY(presenter->only ? node_copy_identity(presenter->node, presenter->only, &presenter->keyring, err)
                        : node_load_keyring(presenter->node, &presenter->keyring, err));
    if (holds_reader(&presenter->keyring, descriptor))
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED, "%s is private, and %s one of its readers%s",
                     topic_format(&descriptor->owner, descriptor->name.text).text,
                     presenter->only ? "this identity is not" : "no identity here is",
                     descriptor_is_derived(descriptor) ? "" : "; its owner can add one");
}

/* Replaces *slot unless it is that version already. */
static enum alder_status load_version(struct descriptor **slot, struct store *store, const struct descriptor_ref *ref,
                                      struct alder_error *err)
{
    if (*slot && cid_equal(&(*slot)->cid, &ref->cid))
        return ALDER_OK;
    descriptor_release(*slot);
    *slot = NULL;
    return history_load_descriptor(slot, store, ref, err);
}

enum alder_status presenter_update(struct presenter *presenter, struct topic_access *access,
                                   const struct history_view *view, struct alder_error *err)
{
    if (access->current && cid_equal(&access->current->cid, &view->state.descriptor.cid))
        return ALDER_OK;
    TRY(load_version(&access->current, view->store, &view->state.descriptor, err));
    struct alder_error cause;
    enum alder_status status = presenter_check_reader(presenter, access->current, &cause);
    access->shut_out = status != ALDER_OK;
    return status == ALDER_OK || status == ALDER_REJECTED ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

static enum alder_status decrypt_alone(struct presenter *presenter, struct topic_access *access, struct store *store,
                                       struct replay_item *item, struct alder_error *err)
{
    struct event *event = &item->event;
    const struct cipher_key *key = topic_keys_at_hand(access->keys, event->key_id.data);
    if (key && access->current->kind != NAME_INBOX)
        return privacy_decrypt(event, &presenter->plain, key, err);
    struct history_view view;
    enum alder_status status = history_view_open(&view, store, &access->current->topic, err);
    TRY(status == ALDER_NOT_FOUND ? error_wrap(err, ALDER_REJECTED, "its keys are gone") : status);
    struct key_holder holder = {access->keys, &view, &presenter->keyring};
    return topic_keys_decrypt(&holder, &item->descriptor, event, &presenter->plain, err);
}

/* Only a reader that has opened an event's key itself is given what another has decrypted. */
static enum alder_status decrypt(struct presenter *presenter, struct topic_access *access, struct store *store,
                                 struct replay_item *item, struct alder_error *err)
{
    struct event *event = &item->event;
    if (!presenter->shares || event->payload.len < SHARED_PLAIN_MIN)
        return decrypt_alone(presenter, access, store, item, err);
    struct cache *cache = node_cache(presenter->node);
    struct cache_key key = {item->cid, .is_plain = true};
    uint64_t now_ms = node_now(presenter->node).steady_ms;
    cache_release(cache, &presenter->shared_plain);
    const struct cached *shared =
        topic_keys_at_hand(access->keys, event->key_id.data) ? cache_find(cache, &key, now_ms) : NULL;
    if (!shared) {
        TRY(decrypt_alone(presenter, access, store, item, err));
        struct cached draft = {presenter->plain,
                               .plain = {event->payload, event->subject, event->headers, event->file, event->write}};
        presenter->plain = (struct buffer){0};
        if (!(shared = cache_add(cache, &key, &draft, now_ms)))
            return error_no_memory(err);
    }
    presenter->shared_plain = shared;
    event->payload = shared->plain.payload;
    event->subject = shared->plain.subject;
    event->headers = shared->plain.headers;
    event->file = shared->plain.file;
    event->write = shared->plain.write;
    event->key_id = (struct slice){0};
    return ALDER_OK;
}

enum alder_status presenter_decrypt(struct presenter *presenter, struct topic_access *access, struct store *store,
                                    struct replay_item *item, struct alder_error *err)
{
    if (access->current && !descriptor_takes_files(access->current))
        item->event.file = (struct slice){0};
    if (!event_is_encrypted(&item->event))
        return ALDER_OK;
    if (!access->current)
        return error_set(err, ALDER_REJECTED, "none of the topic's rules that are here gives a key");
    if (!access->keys && !(access->keys = calloc(1, sizeof *access->keys)))
        return error_no_memory(err);
    TRY(decrypt(presenter, access, store, item, err));
    /* A private request is sealed unread, so its reader is the first who can judge it. */
    return node_extension(presenter->node)->check_content(access->current, &item->event, err);
}

/* The texts take less room than the encoded description. */
static void show_file(struct presenter *presenter, const struct event *event)
{
    struct file_description file;
    if (event->file.len == 0 || !file_description_read(&file, event->file))
        return;
    presenter->file.size = file.size;
    presenter->file.name = file.name.len ? lent_texts_add(&presenter->texts, file.name) : NULL;
    presenter->file.type = file.type.len ? lent_texts_add(&presenter->texts, file.type) : NULL;
    presenter->event.file = &presenter->file;
}

static enum alder_status show_content(struct presenter *presenter, const struct event *event, struct alder_error *err)
{
    struct alder_event *shown = &presenter->event;
    struct lent_texts *texts = &presenter->texts;
    size_t room = event->created.len + 1 + event->subject.len + 1 + event->file.len;
    TRY(lent_texts_begin(texts, event->headers, room, err));
    memcpy(shown->author.bytes, event->author.bytes, PEER_ID_SIZE);
    memcpy(shown->publisher.bytes, event->publisher.bytes, PEER_ID_SIZE);
    memcpy(presenter->parent.bytes, event->parent.bytes, CID_SIZE);
    shown->parent = cid_is_none(&event->parent) ? NULL : &presenter->parent;
    shown->payload = (struct alder_bytes){event->payload.data, event->payload.len};
    shown->created = lent_texts_add(texts, event->created);
    shown->subject = event->subject.len ? lent_texts_add(texts, event->subject) : NULL;
    shown->headers = event->headers.len ? texts->headers.items : NULL;
    shown->header_count = texts->headers.count;
    static const enum alder_write writes[] = {[WRITE_SET] = ALDER_SET, [WRITE_UNSET] = ALDER_UNSET};
    shown->write = writes[event_write_kind(event)];
    show_file(presenter, event);
    return ALDER_OK;
}

static void show_device(struct presenter *presenter, const struct replay_item *item)
{
    const struct event *event = &item->event;
    struct peer_id device = event_is_request(event) ? certificate_of_value(event->device).device : item->seal_device;
    memcpy(presenter->device.bytes, device.bytes, PEER_ID_SIZE);
    presenter->event.device = peer_id_is_none(&device) ? NULL : &presenter->device;
    presenter->event.revoked = item->in_doubt;
}

static enum alder_status show_lineage(struct presenter *presenter, struct store *store, struct alder_error *err)
{
    struct epoch *epoch = &presenter->epoch;
    uint64_t arrival = presenter->event.arrival;
    if (arrival == 0)
        return ALDER_OK;
    if (arrival < epoch->first || arrival > epoch->last)
        TRY(epoch_of_arrival(store, arrival, epoch, err));
    memcpy(presenter->event.lineage, epoch->lineage, EPOCH_LINEAGE_SIZE);
    return ALDER_OK;
}

enum alder_status presenter_show(struct presenter *presenter, const char *topic, struct store *store,
                                 const struct replay_item *item, struct alder_error *err)
{
    static const enum alder_event_kind kinds[] = {
        [REPLAY_EVENT] = ALDER_EVENT, [REPLAY_WITHDRAWN] = ALDER_WITHDRAWN, [REPLAY_FORK] = ALDER_FORK,
        [REPLAY_GAP] = ALDER_GAP,     [REPLAY_DELETED] = ALDER_DELETED,     [REPLAY_EXPIRED] = ALDER_EXPIRED};
    struct alder_event *shown = &presenter->event;
    *shown = (struct alder_event){.kind = kinds[item->kind],
                                  .topic = topic,
                                  .carried = item->kind == REPLAY_EVENT && item->carried,
                                  .damaged = item->kind == REPLAY_GAP && item->damaged,
                                  .ttl_ms = item->kind == REPLAY_EVENT ? item->ttl_ms : 0,
                                  .clock_us = item->position.seal.clock,
                                  .index = item->position.index,
                                  .store_id = bytes_get_uint(store->id, STORE_ID_SIZE),
                                  .arrival = item->cursor.arrival};
    memcpy(shown->cid.bytes, item->cid.bytes, CID_SIZE);
    memcpy(shown->seal.bytes, item->position.seal.cid.bytes, CID_SIZE);
    if (shown->ttl_ms > 0) {
        uint64_t now_ms = node_now(presenter->node).steady_ms;
        shown->expires_in_ms = item->expires_ms > now_ms ? min_u64(item->expires_ms - now_ms, item->ttl_ms) : 1;
    }
    TRY(show_lineage(presenter, store, err));
    if (item->kind != REPLAY_EVENT)
        return ALDER_OK;
    show_device(presenter, item);
    return show_content(presenter, &item->event, err);
}

enum alder_status presenter_show_request(struct presenter *presenter, const struct cid *topic, struct slice request,
                                         struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    SCOPED(topic_access_free) struct topic_access access = {0};
    struct history_view view;
    struct replay_item item = {.kind = REPLAY_EVENT, .cid = cid_of(request)};
    TRY(request_decode(&item.event, request, err));
    TRY(held_open_topic(&database, &view, presenter->node, topic, err));
    TRY(presenter_update(presenter, &access, &view, err));
    TRY(presenter_decrypt(presenter, &access, view.store, &item, err));
    free(presenter->request_topic);
    if (!(presenter->request_topic = strdup(topic_format(&view.state.owner, view.state.name.text).text)))
        return error_no_memory(err);
    return presenter_show(presenter, presenter->request_topic, view.store, &item, err);
}
