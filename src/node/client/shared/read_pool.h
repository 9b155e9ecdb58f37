/* The read-only connections that a node's readers share. A reader has one only while it is inside a call, so there are
 * about as many as threads that read at once, and none while no reader is open. */
#ifndef ALDER_NODE_CLIENT_SHARED_READ_POOL_H
#define ALDER_NODE_CLIENT_SHARED_READ_POOL_H

#include "node/folder/folder.h"
#include "platform/thread.h"
#include "store/database.h"

enum { READ_POOL_IDLE_MAX = 4 }; /* Each connection takes two descriptors. */

struct read_pool {
    const struct folder *folder;
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    size_t leases, lent;
    struct database *idle[READ_POOL_IDLE_MAX];
    size_t idle_count;
};

/* Any thread may use a pool. Once its leases are closed, it holds nothing. */
void read_pool_init(struct read_pool *pool, const struct folder *folder);

/* One reader's store. Its first read borrows a connection, and all reads see one snapshot until lease_end_read.
 * A thread reads through one lease at a time. Zeroed is closed. */
struct lease {
    struct store store;
    struct read_pool *pool;
    struct database *borrowed;
    int wait_ms; /* For a lock or a connection, after which a read gives ALDER_TIMEOUT. Negative for the usual wait. */
    bool was_locked_out; /* Set when that has happened. */
};

/* ALDER_NOT_FOUND if nothing was ever stored in the folder. */
enum alder_status lease_open(struct lease *lease, struct read_pool *pool, struct alder_error *err);
/* Ends the snapshot and every borrowed row, and gives the connection back. Costs nothing if there is none. */
void lease_end_read(struct lease *lease);
void lease_close(struct lease *lease);

#endif
