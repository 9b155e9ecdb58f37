#include "core/topics/keep.h"

enum { NEAREST_ASKED = 2, QUIET_MS = 60 * 60 * 1000 };

static const char *const reason_texts[KEEP_REFUSAL_COUNT] = {
    [KEEP_NO_KEEPER] = "it keeps nothing for others",
    [KEEP_FULL] = "it has no room for another topic",
    [KEEP_EVICTED] = "the topic outgrew its share of the quota",
};

static void ask(struct topic *topic, struct links *links, struct remote *keeper)
{
    struct buffer name = {0};
    dag_write_text(&name, slice_from_text(topic->name));
    if (!name.failed) {
        links_send_item(links, keeper, REPLICA_CONTROL, wire_head(WIRE_KEEP, topic->owner.bytes), buffer_view(&name));
        replica_add_member(topic_touch(topic), &keeper->peer.contact, REPLICA_MEMBER_NAMED, topic->driver->now);
    }
    buffer_free(&name);
}

void keep_ask(struct topic *topic, struct links *links, const struct book *book, const struct node_id *nearest,
              size_t count)
{
    for (size_t i = 0; i < book->known.count; i++) {
        struct remote *remote = book_chosen_link(book, i);
        if (remote && remote->keeper)
            ask(topic, links, remote);
    }
    for (size_t i = 0, asked = 0; i < count && asked < NEAREST_ASKED; i++) {
        struct remote *remote = links_find(links, &nearest[i]);
        if (remote && remote->keeper) {
            ask(topic, links, remote);
            asked++;
        }
    }
}

void keep_refuse(struct links *links, struct remote *to, const struct cid *topic, enum keep_refusal reason)
{
    uint8_t encoded = (uint8_t)reason; /* A small number is its own CBOR. */
    links_send_item(links, to, REPLICA_CONTROL, wire_head(WIRE_NOT_KEPT, topic->bytes), (struct slice){&encoded, 1});
}

enum alder_status keep_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message)
{
    uint64_t reason = dag_read_uint(message);
    TRY(dag_finish(message));
    if (!topic || !topic->joined || !from->keeper || topic->driver->now.steady_ms < topic->quiet_on_keepers_ms)
        return ALDER_OK;
    topic->quiet_on_keepers_ms = topic->driver->now.steady_ms + QUIET_MS;
    char text[ADDRESS_TEXT_SIZE];
    driver_notify(topic->driver, CORE_NOTICE_KEEPER, &topic->id, "the keeper at %s does not keep this topic: %s",
                  address_to_text(text, &from->connection->address),
                  reason < KEEP_REFUSAL_COUNT ? reason_texts[reason] : "its reason is unknown to this release");
    return ALDER_OK;
}
