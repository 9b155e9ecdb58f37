/* Getting at the rows of a damaged database. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "store/connection.h"

enum { HEADER_PAGE_COUNT_AT = 28 }; /* Four bytes; zero has SQLite go by the size of the file. */

struct side_path {
    char text[PATH_MAX + 8];
};

static struct side_path side_file(const char *path, const char *suffix)
{
    struct side_path side;
    snprintf(side.text, sizeof side.text, "%s%s", path, suffix);
    return side;
}

static enum alder_status open_leniently(struct database **out, const char *path, struct alder_error *err)
{
    TRY(connection_open(out, path, (struct database_options){.mode = DATABASE_READ}, err));
    /* This also has SQLite read a file that is cut short. */
    sqlite3_db_config((*out)->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    sqlite3_exec((*out)->sqlite, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
    return ALDER_OK;
}

static bool knows_every_table(struct database *database)
{
    sqlite3_stmt *unused;
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++)
        if (connection_query(&unused, database, table, QUERY_GET, slice_from_text("any key."), NULL) == ALDER_CORRUPT)
            return false;
    return true;
}

/* Returns 0 or an errno value. */
static int copy_file(const char *from, const char *to)
{
    uv_fs_t request;
    int result = uv_fs_copyfile(NULL, &request, from, to, UV_FS_COPYFILE_FICLONE, NULL);
    uv_fs_req_cleanup(&request);
    return -result;
}

/* The first page holds the header and the schema, which says where each table starts. That is alike in every database,
 * so a copy of the damaged one can be given the first page of a new one. */
static enum alder_status copy_with_new_first_page(const char *damaged, const char *scratch, struct alder_error *err)
{
    struct database *fresh;
    TRY(database_open(&fresh, scratch, (struct database_options){.mode = DATABASE_WRITE}, err));
    database_close(fresh);
    int fd = open(scratch, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot open %s", scratch);
    uint8_t page[DATABASE_PAGE_SIZE];
    errno = EIO; /* For a short read or write. */
    int code = pread(fd, page, sizeof page, 0) == sizeof page ? copy_file(damaged, scratch) : errno;
    bytes_put_uint(page + HEADER_PAGE_COUNT_AT, 4, 0);
    if (code == 0 && pwrite(fd, page, sizeof page, 0) != sizeof page)
        code = errno;
    close(fd);
    if (code == 0 && access(side_file(damaged, "-wal").text, F_OK) == 0)
        code = copy_file(side_file(damaged, "-wal").text, side_file(scratch, "-wal").text);
    return code == 0 ? ALDER_OK : error_system(err, code, "cannot copy %s", damaged);
}

static enum alder_status salvage_without_first_page(const char *damaged_path, const char *new_path,
                                                    struct database_salvage *result, struct alder_error *err)
{
    char scratch[PATH_MAX];
    TRY(database_make_scratch(scratch, new_path, err));
    result->gaps++;
    struct database *mended = NULL;
    enum alder_status status = copy_with_new_first_page(damaged_path, scratch, err);
    if (status == ALDER_OK)
        status = open_leniently(&mended, scratch, err);
    if (status == ALDER_OK)
        status = database_copy(new_path, mended, result, err);
    database_close(mended);
    unlink(side_file(scratch, "-wal").text);
    unlink(side_file(scratch, "-shm").text);
    unlink(scratch);
    return status;
}

enum alder_status database_salvage(const char *damaged_path, const char *new_path, struct database_salvage *result,
                                   struct alder_error *err)
{
    *result = (struct database_salvage){0};
    struct database *damaged = NULL;
    struct alder_error cause;
    enum alder_status status = database_open(&damaged, damaged_path, (struct database_options){0}, &cause);
    if (status != ALDER_OK && status != ALDER_CORRUPT)
        return error_set(err, status, "%s", cause.message);
    database_close(damaged);
    TRY(open_leniently(&damaged, damaged_path, err));
    bool has_schema = knows_every_table(damaged);
    status = has_schema ? database_copy(new_path, damaged, result, err) : ALDER_OK;
    database_close(damaged);
    return has_schema ? status : salvage_without_first_page(damaged_path, new_path, result, err);
}
