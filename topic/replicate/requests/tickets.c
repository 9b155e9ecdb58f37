#include "topic/replicate/requests/tickets.h"

struct ticket_key {
    struct cid id;
    uint64_t number;
};

void tickets_init(struct tickets *tickets, struct env *env)
{
    tickets->env = env;
    map_init(&tickets->waiting, sizeof(struct ticket_key), sizeof(uint64_t), env->node->histories->random);
}

enum alder_status tickets_add(struct tickets *tickets, const struct cid *id, uint64_t ticket, struct alder_error *err)
{
    struct ticket_key key = {*id, 0};
    while (map_get(&tickets->waiting, &key) != NULL)
        key.number++;
    uint64_t *place = map_put(&tickets->waiting, &key);
    if (place == NULL)
        return error_no_memory(err);
    *place = ticket;
    return ALDER_OK;
}

void tickets_cancel(struct tickets *tickets, const struct cid *id)
{
    map_remove(&tickets->waiting, &(struct ticket_key){*id, 0});
}

bool tickets_answer(struct tickets *tickets, const struct cid *id, struct replica_result result)
{
    struct map *waiting = &tickets->waiting;
    struct ticket_key key = {*id, 0};
    for (const uint64_t *ticket; (ticket = map_get(waiting, &key)) != NULL; key.number++) {
        result.ticket = *ticket;
        map_remove(waiting, &key);
        tickets->env->port->result(tickets->env->context, &result);
    }
    if (waiting->count == 0)
        map_free(waiting);
    return key.number > 0;
}

void tickets_fail_lost(struct tickets *tickets, const struct pool *pool, const struct alder_error *cause)
{
    struct map *waiting = &tickets->waiting;
    for (size_t i = waiting->count; i-- > 0;) {
        struct ticket_key key = *(const struct ticket_key *)map_key_at(waiting, i);
        if (pool_find(pool, &key.id) != NULL)
            continue;
        env_fail(tickets->env, *(const uint64_t *)map_value_at(waiting, i), cause);
        map_remove(waiting, &key);
    }
}
