#include "dht/refresh.h"

#include "base/moment.h"

enum {
    REFRESH_FIRST_MS = 20 * 1000,
    REFRESH_LAST_MS = 45 * 60 * 1000,
    REFRESH_WIDTH = 5,    /* A bucket with fewer contacts is filled by a look-up that wide. */
    CHECK_AGE_S = 5 * 60, /* A contact unseen for so long must answer to keep its place in a full bucket. */
    CHECK_SPACING_MS = 10 * 1000,
};

void refresh_check_oldest(struct refresh *refresh, const struct node_id *newcomer, uint64_t now_ms)
{
    struct routing_entry *oldest = routing_oldest(refresh->table, newcomer);
    if (now_ms < refresh->check_ms || now_ms / 1000 < (uint64_t)oldest->seen_s + CHECK_AGE_S)
        return;
    refresh->check_ms = now_ms + CHECK_SPACING_MS;
    oldest->seen_s = (uint32_t)(now_ms / 1000);
    dht_send(refresh->options, &oldest->contact,
             &(struct dht_draft){.message = {DHT_FIND, .key = refresh->options->self}});
}

void refresh_restart(struct refresh *refresh, uint64_t now_ms)
{
    if (refresh->options->transient)
        return;
    for (size_t i = 0; i < refresh->searches->count; i++)
        if (!refresh->searches->running[i]->owner)
            return;
    refresh->due_ms = now_ms;
    refresh->step = 0;
    refresh->interval_ms = REFRESH_FIRST_MS;
}

static struct node_id random_id_in_bucket(struct refresh *refresh, size_t bucket)
{
    struct node_id id;
    random_fill(refresh->options->random, id.bytes, NODE_ID_SIZE);
    size_t byte = bucket / 8;
    unsigned bit = 0x80U >> bucket % 8;
    memcpy(id.bytes, refresh->options->self.bytes, byte);
    id.bytes[byte] =
        (uint8_t)(((refresh->options->self.bytes[byte] ^ bit) & ~(bit - 1)) | (id.bytes[byte] & (bit - 1)));
    return id;
}

/* The look-up of our own id fills the buckets from that of our DHT_K-th nearest contact on. */
static size_t buckets_to_refresh(const struct refresh *refresh)
{
    struct contact nearest[DHT_K];
    if (routing_nearest(refresh->table, &refresh->options->self, ADDRESS_LOOPBACK, nearest, DHT_K) < DHT_K)
        return 0;
    return node_id_common_bits(&refresh->options->self, &nearest[DHT_K - 1].id);
}

/* Starts the refresh's next look-up, if it has one. */
static bool start_next(struct refresh *refresh, struct merge *merge)
{
    if (merge->target_count > 0) {
        struct search *search = search_start(refresh->searches, &merge->targets[--merge->target_count], DHT_K, true);
        if (search)
            search->introduces = true;
        return search != NULL;
    }
    if (refresh->step == 0) {
        refresh->step++;
        return search_start(refresh->searches, &refresh->options->self, DHT_K, false) != NULL;
    }
    for (size_t end = buckets_to_refresh(refresh); refresh->step <= end;) {
        size_t bucket = refresh->step++ - 1;
        if (routing_bucket_size(refresh->table, bucket) < REFRESH_WIDTH) {
            struct node_id target = random_id_in_bucket(refresh, bucket);
            return search_start(refresh->searches, &target, REFRESH_WIDTH, false) != NULL;
        }
    }
    return false;
}

/* Early refreshes come close together, since nodes that start at the same time first see each other's empty tables. */
void refresh_step(struct refresh *refresh, struct merge *merge, uint64_t now_ms)
{
    refresh->due_ms = MOMENT_NEVER;
    if (start_next(refresh, merge))
        return;
    uint64_t interval_ms = refresh->interval_ms;
    refresh->step = 0;
    refresh->due_ms = now_ms + interval_ms / 2 + random_below(refresh->options->random, interval_ms);
    refresh->interval_ms = min_u64(interval_ms * 12, REFRESH_LAST_MS);
}
