#include "core/topics/listing.h"

#include <stdlib.h>

#include "core/lookup/keys.h"

enum { CALLED_MAX = 1024 };

struct listing {
    struct listings *all;
    struct interest *members;
    struct interest *name; /* Of an open topic. */
    struct descriptor *descriptor;
    char text[];
};

/* Members that a look-up finds will find us too. Only a node that cannot be dialled is sent news of a member. */
static void on_found(void *owner, const struct record *record, const struct node_id *holder)
{
    struct listing *listing = owner;
    if (record->kind != RECORD_MEMBER || !holder || listing->members->search || listing->members->anchor_count == 0 ||
        listing->all->called.count == CALLED_MAX)
        return;
    struct cid topic;
    memcpy(topic.bytes, listing->members->key.bytes, CID_SIZE);
    (void)ARRAY_APPEND(&listing->all->called, topic, NULL);
}

static void on_searched(void *owner, const struct node_id *nearest, size_t count)
{
    (void)owner;
    (void)nearest;
    (void)count;
}

struct listing *listing_open(struct listings *all, const struct topic_state *topic, struct descriptor *descriptor,
                             uint64_t now_ms)
{
    static const struct interest_listener listener = {on_found, on_searched};
    bool is_open = peer_id_is_none(&topic->owner) && name_split(topic->name.text).kind == NAME_PLAIN;
    size_t len = is_open ? strlen(topic->name.text) : 0;
    struct listing *listing = calloc(1, sizeof *listing + len);
    if (!listing)
        return NULL;
    listing->all = all;
    struct interest_options members = {
        .key = keys_of_cid(&topic->id), .kind = RECORD_MEMBER, .listener = &listener, .owner = listing};
    listing->members = interest_open(all->interests, &members, now_ms);
    if (is_open) {
        struct slice text = {memcpy(listing->text, topic->name.text, len), len};
        struct interest_options name = {keys_of_name(text), RECORD_NAME, members.key, text, &listener, listing};
        listing->name = interest_open(all->interests, &name, now_ms);
    }
    if (!listing->members || (is_open && !listing->name)) {
        listing_close(listing);
        return NULL;
    }
    if (descriptor && descriptor->version > 0 && descriptor->encoded.len <= RECORD_DESCRIPTOR_MAX) {
        listing->descriptor = descriptor_hold(descriptor);
        struct record record = {.kind = RECORD_DESCRIPTOR,
                                .contact.id = keys_of_cid(&descriptor->cid),
                                .rank = descriptor->version,
                                .value = descriptor->encoded};
        interest_set_descriptor(listing->members, &record, now_ms);
    }
    return listing;
}

void listing_close(struct listing *listing)
{
    if (!listing)
        return;
    interest_close(listing->members);
    interest_close(listing->name);
    descriptor_release(listing->descriptor);
    free(listing);
}
