/* Making a backup. It is put together in a sub-folder of its own, and no handle opens a folder which has that. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "node/client/archive/backup_files.h"
#include "node/client/topics/held.h"
#include "node/client/topics/report.h"
#include "node/folder/copy.h"
#include "node/repair/inspection.h"

enum { REMOVAL_DESCRIPTORS_MAX = 8 };

static enum alder_status begin(const struct folder *target, struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list names = {0};
    TRY(folder_list(target, ".", "", &names, err));
    bool entered = owner_enter(&target->owner);
    int code = names.count > 0 ? EEXIST : mkdirat(target->fd, FOLDER_UNFINISHED, 0700) == 0 ? 0 : errno;
    owner_leave(entered);
    if (code == EEXIST)
        return error_set(err, ALDER_EXISTS, "%s is not empty; a backup needs a new or empty folder", target->path);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot write in %s", target->path);
}

/* It is the copy that is checked, since that holds still. */
static enum alder_status complete_copy(struct alder_node *node, const struct folder *draft, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *copy = NULL;
    TRY(folder_open_database(&copy, draft, (struct database_options){.mode = DATABASE_READ}, err));
    TRY(backup_files_copy(node, copy, draft, err));
    SCOPED(inspection_free) struct inspection inspection = {.database = copy, .depth = VERIFY_HASHES};
    TRY(inspection_check_all(&inspection, err));
    if (inspection.report.faults > 0)
        return error_set(err, ALDER_CORRUPT, "%s", inspection.first_fault.message);
    return backup_files_prune(copy, draft, err);
}

/* ALDER_END if nothing was ever stored. */
static enum alder_status copy_store(struct alder_node *node, const struct folder *draft, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    TRY(held_open_database(&database, node, err));
    if (!database)
        return ALDER_END;
    TRY(backup_files_copy(node, database, draft, err));
    bool entered = owner_enter_by_path(&draft->owner);
    enum alder_status status = database_backup(database, draft->database_path, err);
    owner_leave(entered);
    return status;
}

/* The rest follows the database, so that the clock is behind none of its times and no key that it needs is missing. */
static enum alder_status fill(struct alder_node *node, const struct folder *draft, struct alder_error *err)
{
    enum alder_status status = copy_store(node, draft, err);
    TRY(status == ALDER_OK ? complete_copy(node, draft, err) : end_is_ok(status));
    return copy_files(node_folder(node), draft, err);
}

static int move(const struct folder *draft, const struct folder *target, const char *name)
{
    return renameat(draft->fd, name, target->fd, name) == 0 ? 0 : errno;
}

/* Returns 0 or an errno value. The database goes last, so that where it is, all the rest is too. */
static int move_up(const struct folder *draft, const struct folder *target, const struct text_list *names)
{
    int code = folder_sync_directory(target->fd);
    for (size_t i = 0; code == 0 && i < names->count; i++)
        if (strcmp(names->items[i], FOLDER_DATABASE) != 0)
            code = move(draft, target, names->items[i]);
    if (code == 0)
        code = folder_sync_directory(target->fd);
    if (code == 0 && text_list_holds(names, FOLDER_DATABASE))
        code = move(draft, target, FOLDER_DATABASE);
    if (code == 0)
        code = unlinkat(target->fd, FOLDER_UNFINISHED, AT_REMOVEDIR) == 0 ? folder_sync_directory(target->fd) : errno;
    return code;
}

static enum alder_status finish(const struct folder *draft, const struct folder *target, struct text_list *names,
                                struct alder_error *err)
{
    TRY(folder_list(draft, ".", "", names, err));
    bool entered = owner_enter(&target->owner);
    int code = move_up(draft, target, names);
    owner_leave(entered);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot finish the backup in %s", target->path);
}

static int remove_entry(const char *path, const struct stat *entry, int kind, struct FTW *place)
{
    (void)entry, (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

/* Takes back what has been moved up. The draft goes last, since it marks whatever cannot be removed. */
static void discard(const char *draft_path, const struct folder *target, const struct text_list *names)
{
    bool entered = owner_enter_by_path(&target->owner);
    bool all_back = true;
    for (size_t i = 0; i < names->count; i++) {
        char inside[sizeof FOLDER_UNFINISHED + NAME_MAX + 1];
        (void)snprintf(inside, sizeof inside, FOLDER_UNFINISHED "/%s", names->items[i]);
        mkdirat(target->fd, FOLDER_UNFINISHED, 0700);
        all_back &= renameat(target->fd, names->items[i], target->fd, inside) == 0 || errno == ENOENT;
    }
    if (nftw(draft_path, remove_entry, REMOVAL_DESCRIPTORS_MAX, FTW_DEPTH | FTW_PHYS) == 0 && all_back)
        rmdir(draft_path);
    owner_leave(entered);
}

static enum alder_status write_backup(struct alder_node *node, const struct folder *target, struct alder_error *err)
{
    char draft_path[PATH_MAX + sizeof FOLDER_UNFINISHED];
    (void)snprintf(draft_path, sizeof draft_path, "%s/" FOLDER_UNFINISHED, target->path);
    TRY(begin(target, err));
    struct folder draft;
    struct text_list names = {0};
    enum alder_status status = folder_open(&draft, draft_path, err);
    if (status == ALDER_OK)
        status = fill(node, &draft, err);
    if (status == ALDER_OK)
        status = finish(&draft, target, &names, err);
    folder_close(&draft);
    if (status != ALDER_OK)
        discard(draft_path, target, &names);
    text_list_free(&names);
    return status;
}

enum alder_status alder_backup(struct alder_node *node, const char *folder, struct alder_error *err)
{
    if (!folder)
        return error_set(err, ALDER_INVALID, "a backup needs a folder");
    char path[PATH_MAX];
    struct owner owner;
    TRY(place_choose(path, folder, err));
    TRY(place_owner(&owner, path, err));
    /* What root writes among a user's files is that user's only if the keys in it are. */
    if (owner.uid != node_folder(node)->owner.uid)
        owner = (struct owner){0};
    bool is_new = access(path, F_OK) != 0;
    TRY(place_make(path, &owner, err));
    struct folder target;
    enum alder_status status = folder_open(&target, path, err);
    target.owner = owner;
    if (status == ALDER_OK)
        status = write_backup(node, &target, err);
    folder_close(&target);
    if (status != ALDER_OK && is_new)
        rmdir(path);
    return damage_report_if_met(node, status, NULL, err);
}
