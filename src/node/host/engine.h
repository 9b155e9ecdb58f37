/* The core and what it runs on: the loop, the clock, the keys and the store. The other parts of the host are built on
 * this, and it knows none of them. All of it belongs to the loop thread. */
#ifndef ALDER_NODE_HOST_ENGINE_H
#define ALDER_NODE_HOST_ENGINE_H

#include <stdatomic.h>
#include <uv.h>

#include "node/extension.h"
#include "node/folder/clock.h"
#include "node/folder/identity_cache.h"
#include "node/host/files/disk.h"
#include "node/host/notice_queue.h"
#include "node/host/options.h"
#include "node/host/writer.h"

struct engine {
    const struct folder *folder;
    struct host_options options; /* Its pointers are good only while the host starts. */
    atomic_bool stopping;        /* Any thread may set it. */

    uv_loop_t loop;
    uv_async_t wake; /* For other threads. */
    struct folder_clock clock;
    struct moment now; /* See engine_now. */
    uint64_t started_ms;
    struct random random;
    struct identity_cache identities;
    struct verifier_pool *verifiers;
    struct database *database; /* For reading. */
    struct writer *writer;
    bool is_committing;
    struct disk *disk;
    struct core *core;
    const struct extension *extension;
    void *extension_state;

    struct callers callers;
    notice_queue notices;
    bool suspects_damage; /* Until the store is next inspected. */
};

/* For a zeroed engine. It leaves the loop alone, and so does engine_free, which comes after the core has closed. */
enum alder_status engine_init(struct engine *engine, const struct host_options *options, struct alder_error *err);
void engine_free(struct engine *engine);

enum alder_status engine_open_writer(struct engine *engine, struct alder_error *err);
/* The writer, and then the connection that reads. */
enum alder_status engine_open_store(struct engine *engine, struct alder_error *err);
/* Tells the core what the writer has to report. True if a commit has ended, and the next has not begun. */
bool engine_hear_writer(struct engine *engine);
/* Tells the core of the jobs on blocks that have ended. */
void engine_hear_disk(struct engine *engine);

/* Reads the clock afresh. */
struct moment engine_now(struct engine *engine);
/* For libuv callbacks, some of which run before the loop sleeps: makes sure that a turn follows. */
void engine_want_turn(struct engine *engine);

/* Takes the folder's new identities into the keyring. A key that cannot be read gives a notice. */
void engine_read_keys(struct engine *engine);
/* Looks in the folder for one that the keyring lacks. ALDER_NOT_FOUND if it is not there either. */
enum alder_status engine_find_identity(struct engine *engine, const struct peer_id *peer, const struct identity **out,
                                       struct alder_error *err);

/* The core's callbacks may call these three. topic can be NULL. */
void engine_notice(struct engine *engine, enum core_notice kind, const struct cid *topic, const char *text);
/* Takes the status of anything that has failed. */
void engine_note_failure(struct engine *engine, enum alder_status status);
/* Both, for a failure of the store. */
void engine_report(struct engine *engine, const struct cid *topic, const struct alder_error *failure);

#endif
