#include "topic/replicate/requests/deposits.h"

void deposits_add_taken(struct message_list *list, const struct cid *request, const struct cid *event)
{
    dag_write_array(&list->items, 2);
    message_write_id(&list->items, request);
    message_write_id(&list->items, event);
    list->count++;
}

const struct neighbour *deposits_source(const struct neighbours *neighbours, const struct request *request)
{
    const struct neighbour *source = neighbours_partner_by_serial(neighbours, request->source);
    return source != NULL && source->phase == NEIGHBOUR_DEPOSITING ? source : NULL;
}

void deposits_tell(const struct neighbour *depositor, const struct cid *request, const struct cid *event)
{
    SCOPED_LIST struct message_list list = {0};
    deposits_add_taken(&list, request, event);
    if (neighbour_has_room(depositor, REPLICA_CONTROL))
        neighbour_send_any(depositor, MESSAGE_TAKEN, &list);
}

enum alder_status deposits_read_event(struct pool *pool, const struct request *request, struct cid *out,
                                      struct alder_error *err)
{
    struct slice event;
    TRY(pool_read(pool, request, &event, err));
    if (event.len != CID_SIZE)
        return error_set(err, ALDER_CORRUPT, "stored request %s is damaged", cid_format(&request->id).text);
    memcpy(out->bytes, event.data, CID_SIZE);
    return ALDER_OK;
}

void deposits_on_taken(struct ledger *ledger, const struct neighbours *neighbours, const struct neighbour *from,
                       size_t count, struct dag_reader *items)
{
    /* A node that gets the seals needs nobody's word. */
    if (from->phase != NEIGHBOUR_DEPOSITING || gate_is_inside(neighbours->gate))
        return;
    for (size_t i = 0; i < min_u64(count, REQUEST_LIST_MAX); i++) {
        message_read_tuple(items, 2);
        struct cid id = message_read_id(items), event = message_read_id(items);
        struct request *request = items->status == ALDER_OK ? pool_find(ledger->pool, &id) : NULL;
        if (request == NULL || !request_waits(request) || !offers_may_give(neighbours, from, request))
            continue;
        ledger_answer(ledger, &id, (struct replica_result){.kind = REPLICA_PUBLISHED, .cid = &event});
        pool_note_taken(ledger->pool, request, &event);
        const struct neighbour *source = deposits_source(neighbours, request);
        if (source != NULL)
            deposits_tell(source, &id, &event);
    }
}
