/* The data folder and the small files in it. Every write is whole or absent, also after a power loss.
 *
 *   alder.db             the store               network.key   the remembered network key
 *   identities/NAME.key  secret keys             clock         the folder's clock
 *   contacts/NAME.peer   peer ids                vetting       present if requests need approval
 *   blocked/PEER.peer    one for each block      lock, node.lock, control.sock: the host, and the way to it
 */
#ifndef ALDER_NODE_FOLDER_FOLDER_H
#define ALDER_NODE_FOLDER_FOLDER_H

#include <limits.h>

#include "event/bytes.h"
#include "node/folder/text_list.h"

/* Never changes once open, so any thread may use it. */
struct folder {
    char *path; /* Absolute. */
    char *database_path;
    int fd;
};

/* NULL stands for $ALDER_DATA, else $XDG_DATA_HOME/alder, else ~/.local/share/alder. */
enum alder_status folder_choose_path(char out[PATH_MAX], const char *path, struct alder_error *err);
/* Makes the folder (0700) and its parents if need be. The path may be NULL, as above. */
enum alder_status folder_open(struct folder *folder, const char *path, struct alder_error *err);
void folder_close(struct folder *folder);

/* In bytes, with its write-ahead log. */
uint64_t folder_database_size(const struct folder *folder);

/* `name` is relative to the folder, with at most one sub-folder, which writing makes. */

#define FOLDER_NETWORK_KEY "network.key"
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
enum alder_status folder_remove(const struct folder *folder, const char *name, struct alder_error *err);
/* Does nothing if `from` has no such file. */
enum alder_status folder_copy(const struct folder *from, const struct folder *to, const char *name,
                              struct alder_error *err);
/* The names in a sub-folder that end in `suffix`, without it, in byte order. The caller frees *out in any case. */
enum alder_status folder_list(const struct folder *folder, const char *sub_folder, const char *suffix,
                              struct text_list *out, struct alder_error *err);

#endif
