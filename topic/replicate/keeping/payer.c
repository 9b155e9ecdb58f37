#include "topic/replicate/keeping/payer.h"

#include "topic/replicate/common/row.h"

struct peer_id payer_read(struct store *store, const struct topic_state *topic)
{
    struct row_key key = row_key_of(topic, ROW_PAYER, (struct slice){0});
    struct peer_id payer = {{0}};
    struct slice value;
    if (store_get(store, STORE_REPLICAS, row_key_view(&key), &value, NULL) == ALDER_OK && value.len == PEER_ID_SIZE)
        memcpy(payer.bytes, value.data, PEER_ID_SIZE);
    return payer;
}

void payer_write(struct overlay *overlay, const struct topic_state *topic, const struct peer_id *payer)
{
    struct row_key key = row_key_of(topic, ROW_PAYER, (struct slice){0});
    overlay_put(overlay, STORE_REPLICAS, row_key_view(&key), (struct slice){payer->bytes, PEER_ID_SIZE}, NULL);
}
