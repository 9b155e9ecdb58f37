#include "node/client/shared/read_pool.h"

#include <string.h>

void read_pool_init(struct read_pool *pool, const struct folder *folder)
{
    *pool = (struct read_pool){folder, PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
}

static bool take_idle(struct lease *lease)
{
    struct read_pool *pool = lease->pool;
    SCOPED_LOCK(&pool->mutex);
    lease->borrowed = pool->idle_count > 0 ? pool->idle[--pool->idle_count] : NULL;
    pool->lent += lease->borrowed != NULL;
    return lease->borrowed;
}

static enum alder_status borrow(struct lease *lease, struct alder_error *err)
{
    struct read_pool *pool = lease->pool;
    if (take_idle(lease))
        return ALDER_OK;
    struct database_options options = {.mode = DATABASE_READ, .limits_wait = true, .wait_ms = lease->wait_ms};
    enum alder_status status = folder_open_database(&lease->borrowed, pool->folder, options, err);
    SCOPED_LOCK(&pool->mutex);
    /* Out of descriptors, readers take turns at the connections that are open. */
    while (status != ALDER_OK && pool->idle_count == 0) {
        if (pool->lent == 0 || status == ALDER_BUSY)
            return status;
        if (lease->wait_ms == 0)
            return ALDER_BUSY;
        pthread_cond_wait(&pool->returned, &pool->mutex);
    }
    if (status != ALDER_OK)
        lease->borrowed = pool->idle[--pool->idle_count];
    pool->lent++;
    return ALDER_OK;
}

void lease_end_read(struct lease *lease)
{
    struct read_pool *pool = lease->pool;
    if (!lease->borrowed)
        return;
    database_end_read(lease->borrowed);
    pthread_mutex_lock(&pool->mutex);
    bool kept = pool->idle_count < READ_POOL_IDLE_MAX;
    if (kept)
        pool->idle[pool->idle_count++] = lease->borrowed;
    pool->lent--;
    pthread_cond_broadcast(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
    if (!kept)
        database_close(lease->borrowed);
    lease->borrowed = NULL;
}

static enum alder_status outcome(struct lease *lease, enum alder_status status, struct alder_error *err)
{
    if (status != ALDER_BUSY || lease->wait_ms < 0)
        return status;
    lease->was_locked_out = true;
    return error_wrap(err, ALDER_TIMEOUT, "timed out");
}

static enum alder_status begin_read(struct lease *lease, struct alder_error *err)
{
    if (lease->borrowed)
        return ALDER_OK;
    TRY(outcome(lease, borrow(lease, err), err));
    database_limit_wait(lease->borrowed, lease->wait_ms);
    return ALDER_OK;
}

static enum alder_status get(struct store *store, enum store_table table, struct slice key, struct slice *value,
                             struct alder_error *err)
{
    struct lease *lease = (struct lease *)store;
    TRY(begin_read(lease, err));
    store = database_store(lease->borrowed);
    return outcome(lease, store->get(store, table, key, value, err), err);
}

static enum alder_status seek(struct store *store, enum store_table table, enum store_seek direction, struct slice key,
                              size_t prefix_len, struct store_row *row, struct alder_error *err)
{
    struct lease *lease = (struct lease *)store;
    TRY(begin_read(lease, err));
    store = database_store(lease->borrowed);
    return outcome(lease, store->seek(store, table, direction, key, prefix_len, row, err), err);
}

enum alder_status lease_open(struct lease *lease, struct read_pool *pool, struct alder_error *err)
{
    *lease = (struct lease){.store = {.get = get, .seek = seek}, .pool = pool, .wait_ms = -1};
    pthread_mutex_lock(&pool->mutex);
    pool->leases++;
    pthread_mutex_unlock(&pool->mutex);
    enum alder_status status = borrow(lease, err);
    if (status == ALDER_OK)
        memcpy(lease->store.id, database_store(lease->borrowed)->id, STORE_ID_SIZE);
    else
        lease_close(lease);
    lease_end_read(lease);
    return status;
}

void lease_close(struct lease *lease)
{
    struct read_pool *pool = lease->pool;
    if (!pool)
        return;
    lease_end_read(lease);
    SCOPED_LOCK(&pool->mutex);
    pool->leases--;
    while (pool->leases == 0 && pool->idle_count > 0)
        database_close(pool->idle[--pool->idle_count]);
    lease->pool = NULL;
}
