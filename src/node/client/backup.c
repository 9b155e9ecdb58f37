/* Copying a data folder. */
#include "node/chat/blocked.h"
#include "node/client/state.h"
#include "node/read/held.h"

static enum alder_status check_empty(const struct folder *folder, struct alder_error *err)
{
    struct text_list names = {0};
    enum alder_status status = folder_list(folder, ".", "", &names, err);
    if (status == ALDER_OK && names.count > 2) /* "." and ".." */
        status = error_set(err, ALDER_EXISTS, "%s is not empty; a backup needs a new or empty folder", folder->path);
    text_list_free(&names);
    return status;
}

/* The clock is copied after the database, so that it is behind none of the times stored there. */
static enum alder_status copy_into(struct alder_node *node, const struct folder *copy, struct alder_error *err)
{
    TRY(check_empty(copy, err));
    struct database *database;
    TRY(held_open_database(&database, node, err));
    enum alder_status status = database ? database_backup(database, copy->database_path, err) : ALDER_OK;
    database_close(database);
    TRY(status);
    static const char *const files[] = {FOLDER_CLOCK, FOLDER_NETWORK_KEY, FOLDER_VETTING, "alder.ini", "tokens.json"};
    for (size_t i = 0; i < sizeof files / sizeof files[0]; i++)
        TRY(folder_copy(&node->folder, copy, files[i], err));
    TRY(blocked_copy(&node->folder, copy, err));
    return names_copy(&node->folder, copy, err);
}

enum alder_status alder_backup(struct alder_node *node, const char *folder, struct alder_error *err)
{
    struct folder copy;
    if (!folder)
        return error_set(err, ALDER_INVALID, "a backup needs a folder");
    TRY(folder_open(&copy, folder, err));
    enum alder_status status = copy_into(node, &copy, err);
    folder_close(&copy);
    return status;
}
