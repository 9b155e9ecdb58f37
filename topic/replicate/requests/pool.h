/* The requests that wait on this node for a publisher, ours and others', in the order in which they came. Their bytes
 * stay in the store. A refused one stays for a while with its refusal in their place, to answer those who offer it. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_POOL_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_POOL_H

#include "base/map.h"
#include "topic/replicate/common/row.h"

enum { POOL_OWN_MAX = 65536, POOL_HELD_MAX = 32768, POOL_HELD_BYTES_MAX = 32 << 20, POOL_PER_AUTHOR = 4096 };

struct request {
    /* On disk. */
    struct cid id;
    struct cid previous; /* The author's request that must be settled first; none if there is no such. */
    struct peer_id author;
    uint64_t order;
    uint64_t ttl_ms;
    uint64_t held_ms;
    bool own;
    enum request_state {
        REQUEST_UNDECIDED,
        REQUEST_ASKED, /* The application is vetting it. */
        REQUEST_APPROVED,
        REQUEST_SEALED, /* By this node, in `batch`. */
        REQUEST_REFUSED,
        REQUEST_TAKEN, /* Sealed in an inbox whose seals this node does not get. */
        REQUEST_GONE,
    } state; /* Only REFUSED and TAKEN are kept across a restart. */

    bool is_deletion; /* Its bytes are a deletion. It waits for no other request, and none waits for it. */
    uint32_t size;
    uint32_t setbacks; /* Times that it was found to wait for something that is not here. */
    uint64_t retry_ms;
    uint64_t source; /* A neighbour's serial, or 0. */
    uint64_t batch;
};

struct pool_author {
    size_t waiting;
    struct cid last_own;
    uint64_t progress_ms; /* When one of its requests was last sealed. */
};

struct pool {
    struct env *env;
    ARRAY_OF(struct request) requests; /* By order. Gone ones stay until pool_tidy. */
    struct map orders;                 /* By id. */
    struct map authors;                /* Those with requests that wait. */
    uint64_t last_order;
    size_t own_count, held_count; /* That wait. */
    size_t refusal_count;
    size_t held_bytes;
    size_t per_author_max, held_bytes_max; /* For others' requests. */
    uint64_t ready_ms; /* None becomes ready to seal before then. The sealer sets it, and pool_stir clears it. */
};

void pool_init(struct pool *pool, struct env *env);
/* Empties the pool, which can be used again. */
void pool_free(struct pool *pool);
enum alder_status pool_load(struct pool *pool, struct alder_error *err);
/* What held_bytes would be after loading. */
enum alder_status pool_measure_stored(const struct history_view *view, uint64_t *bytes, struct alder_error *err);
enum alder_status pool_count_stored(const struct history_view *view, size_t *own, size_t *held,
                                    struct alder_error *err);

/* Pointers last until the next pool_add or pool_tidy. */
struct request *pool_find(const struct pool *pool, const struct cid *id);
/* The index of the first request whose order is greater. */
size_t pool_index_after(const struct pool *pool, uint64_t order);
/* The request that this one waits for, if it is here. A refused one hands on what it waited for itself. */
const struct request *pool_predecessor(const struct pool *pool, struct request *request);
struct pool_author *pool_author(const struct pool *pool, const struct peer_id *author);

/* From when on nothing has been heard of a request, or of its author's earlier ones. */
uint64_t pool_neglected_ms(const struct pool *pool, const struct request *request);

/* Has the sealer look at the requests again. */
static inline void pool_stir(struct pool *pool)
{
    pool->ready_ms = 0;
}

static inline bool request_waits(const struct request *request)
{
    return request->state < REQUEST_REFUSED;
}

/* Stores the request at the end, or at its place if it has an order. */
enum alder_status pool_add(struct pool *pool, const struct request *request, struct slice bytes,
                           struct alder_error *err);
void pool_remove(struct pool *pool, struct request *request);
/* The refusal is empty where no publisher signed one, since new rules forbid the request or its author has
 * deleted it. */
void pool_refuse(struct pool *pool, struct request *request, struct slice refusal);
/* The digest of the event takes the place of the request, as a refusal does. */
void pool_note_taken(struct pool *pool, struct request *request, const struct cid *event);
/* If the pool is nearly full, drops others' requests that wait for what never came. */
void pool_make_room(struct pool *pool);
void pool_tidy(struct pool *pool);
/* The request, or its refusal: borrowed until the next use of the pool's table. */
enum alder_status pool_read(struct pool *pool, const struct request *request, struct slice *bytes,
                            struct alder_error *err);

/* A row's value, for those who keep one elsewhere. */
void pool_write_row(struct buffer *out, const struct request *request, struct slice bytes);
enum alder_status pool_read_row(struct request *out, struct slice *bytes, struct slice row, struct alder_error *err);

#endif
