#include "node/host/awaited.h"

#include <stdlib.h>

struct awaited_reply {
    struct awaited_key key;
    struct node_id node;
    struct timer timer;
};

void awaited_init(struct awaited *awaited, struct random *random)
{
    *awaited = (struct awaited){0};
    map_init(&awaited->all, sizeof(struct awaited_key), sizeof(struct awaited_reply *), random);
}

void awaited_free(struct awaited *awaited)
{
    for (size_t i = 0; i < awaited->all.count; i++)
        free(map_object_at(&awaited->all, i));
    map_free(&awaited->all);
    timers_free(&awaited->timers);
}

bool awaited_expect(struct awaited *awaited, struct awaited_key key, const struct node_id *node, uint64_t deadline_ms)
{
    awaited_end(awaited, key);
    struct awaited_reply *reply = map_add_object(&awaited->all, &key, sizeof *reply);
    if (!reply || !timers_add(&awaited->timers, &reply->timer, reply)) {
        map_remove(&awaited->all, &key);
        free(reply);
        return false;
    }
    reply->key = key;
    reply->node = *node;
    timers_set(&awaited->timers, &reply->timer, deadline_ms);
    return true;
}

bool awaited_is_from(const struct awaited *awaited, struct awaited_key key, const struct node_id *node)
{
    const struct awaited_reply *reply = map_object(&awaited->all, &key);
    return reply && node_id_equal(&reply->node, node);
}

void awaited_end(struct awaited *awaited, struct awaited_key key)
{
    struct awaited_reply *reply = map_object(&awaited->all, &key);
    if (!reply)
        return;
    timers_remove(&awaited->timers, &reply->timer);
    map_remove(&awaited->all, &key);
    free(reply);
}

void awaited_forget_bus(struct awaited *awaited, uint64_t bus)
{
    for (size_t i = awaited->all.count; i-- > 0;) {
        const struct awaited_key *key = map_key_at(&awaited->all, i);
        if (key->bus == bus)
            awaited_end(awaited, *key);
    }
}

uint64_t awaited_expire(struct awaited *awaited, uint64_t now_ms)
{
    for (const struct awaited_reply *reply; (reply = timers_take(&awaited->timers, now_ms));)
        awaited_end(awaited, reply->key);
    return timers_deadline_ms(&awaited->timers);
}
