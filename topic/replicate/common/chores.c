#include "topic/replicate/common/chores.h"

#include "event/headers.h"

enum alder_status chore_of(struct chore *out, struct slice encoded, const struct event *event, struct slice key_id,
                           uint64_t clock, enum linking linking, struct alder_error *err)
{
    *out = (struct chore){.event = cid_of(encoded), .clock = clock};
    out->id = out->event;
    if (key_id.len == KEY_ID_SIZE)
        out->key = key_id_of(key_id.data);
    struct slice key;
    if (!headers_find(event->headers, "key", &key))
        key = event->subject;
    if (key.len > 0)
        out->lane = bytes_get_uint(cid_of(key).bytes, 8) | 1;
    return event_is_request(event) ? request_id(&out->id, encoded, linking, err) : ALDER_OK;
}
