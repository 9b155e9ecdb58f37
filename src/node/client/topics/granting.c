#include "node/client/topics/granting.h"

#include "node/client/calls.h"
#include "topic/history/tables/fresh_keys.h"
#include "topic/history/tables/topic_records.h"

enum alder_status node_grant_owed(struct alder_node *node, const struct history_view *view, struct alder_error *err)
{
    static const enum topic_record_kind causes[] = {RECORD_CERTIFICATE, RECORD_WISH};
    enum alder_status status = fresh_keys_next(view, &(struct fresh_key){0}, err);
    for (size_t i = 0; i < sizeof causes / sizeof causes[0] && status == ALDER_END; i++)
        status = records_next_of(view, causes[i], NULL, &(struct held_record){0}, err);
    TRY(status);
    return call_simply(node, (struct control_message){.type = CONTROL_GRANT, .topic = view->state.id}, err);
}
