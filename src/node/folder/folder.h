/* The data folder and the small files in it. Every write is whole or absent, also after a power loss.
 *
 *   alder.db             the store               network.key   the remembered network key
 *   identities/NAME.key  secret keys             clock         the folder's clock
 *   contacts/NAME.peer   peer ids                vetting       present if requests need approval
 *   blocked/PEER.peer    one for each block      alder.ini     the settings
 *   keeper.key           a keeper's lasting key
 *   identities/NAME.device, identities/NAME.retry: see names.h
 *   lock, node.lock, control.*: the host, and the way to it
 *
 * Each call here acts as the folder's owner. Any other access to its files goes between owner_enter and owner_leave.
 */
#ifndef ALDER_NODE_FOLDER_FOLDER_H
#define ALDER_NODE_FOLDER_FOLDER_H

#include "base/bytes.h"
#include "node/folder/place.h"
#include "node/folder/text_list.h"
#include "store/database.h"

/* Never changes once open, so any thread may use it. */
struct folder {
    char *path; /* Absolute. */
    char *database_path;
    int fd;
    struct owner owner;
};

/* Makes the folder and its parents if need be. The path may be NULL, as for place_choose. */
enum alder_status folder_open(struct folder *folder, const char *path, struct alder_error *err);
void folder_close(struct folder *folder);

/* As database_open. */
enum alder_status folder_open_database(struct database **out, const struct folder *folder,
                                       struct database_options options, struct alder_error *err);
/* In bytes, with its write-ahead log. */
uint64_t folder_database_size(const struct folder *folder);

/* `name` is relative to the folder, with at most one sub-folder, which writing makes. */

#define FOLDER_DATABASE "alder.db"
#define FOLDER_IDENTITIES "identities"
#define FOLDER_UNFINISHED "unfinished-backup" /* Where a backup is put together. */
#define FOLDER_NETWORK_KEY "network.key"
#define FOLDER_KEEPER_KEY "keeper.key"
#define FOLDER_CLOCK "clock"
#define FOLDER_VETTING "vetting"

bool folder_has(const struct folder *folder, const char *name);
/* Appends the file to *out. ALDER_NOT_FOUND if there is none; ALDER_LIMIT if it is longer than len_max. */
enum alder_status folder_read(const struct folder *folder, const char *name, size_t len_max, struct buffer *out,
                              struct alder_error *err);
/* Of several processes that create one name at once, one succeeds and the others get ALDER_EXISTS. */
enum alder_status folder_create(const struct folder *folder, const char *name, struct slice content,
                                struct alder_error *err);
enum alder_status folder_replace(const struct folder *folder, const char *name, struct slice content,
                                 struct alder_error *err);
/* The same, and then overwrites the old file, unless it has another name too. */
enum alder_status folder_replace_secret(const struct folder *folder, const char *name, struct slice content,
                                        struct alder_error *err);
enum alder_status folder_remove(const struct folder *folder, const char *name, struct alder_error *err);
/* The names in a sub-folder that end in `suffix`, without it, in byte order. The caller frees *out in any case. */
enum alder_status folder_list(const struct folder *folder, const char *sub_folder, const char *suffix,
                              struct text_list *out, struct alder_error *err);
/* A file for locks, made if need be. A child of fork() does not keep it. */
enum alder_status folder_open_lock(const struct folder *folder, const char *name, int *fd, struct alder_error *err);

/* The parts of those calls. */

/* As openat. */
int folder_open_file(const struct folder *folder, const char *name, int flags);
/* Returns 0 or an errno value. */
int folder_sync_directory(int fd);
/* Puts an errno value into words. The verb is what could not be done, such as "read". */
enum alder_status folder_error(const struct folder *folder, int code, const char *verb, const char *name,
                               struct alder_error *err);
enum alder_status folder_write_error(const struct folder *folder, int code, const char *name, struct alder_error *err);

#endif
