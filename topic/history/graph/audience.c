#include "topic/history/graph/audience.h"

#include <stdlib.h>

#include "topic/history/graph/writer.h"

void audience_free(struct audience *audience)
{
    peer_set_free(&audience->readers);
    peer_set_free(&audience->out);
    free(audience->eras.items);
    *audience = (struct audience){.serial = audience->serial};
}

static enum alder_status work_out(struct history *h, struct audience *audience, struct alder_error *err)
{
    if (!h->current || !descriptor_is_private(h->current))
        return ALDER_OK;
    peer_set_add_list(&audience->readers, h->current->readers.peers);
    TRY(ARRAY_APPEND(&audience->eras, *descriptor_era(h->current), err));
    return audience->readers.failed ? error_no_memory(err) : ALDER_OK;
}

enum alder_status history_audience(struct history *h, const struct audience **out, struct alder_error *err)
{
    struct audience *audience = &h->audience;
    *out = audience;
    if (audience->is_fresh)
        return ALDER_OK;
    audience_free(audience);
    audience->serial++;
    TRY(work_out(h, audience, err));
    audience->is_fresh = true;
    return ALDER_OK;
}
