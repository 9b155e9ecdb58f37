/* Getting the rows out of a damaged database, and putting a sound one in its place. */
#ifndef ALDER_STORE_SALVAGE_H
#define ALDER_STORE_SALVAGE_H

#include "store/database.h"

/* Copies the file, and its log if that cannot be emptied first, whatever state they are in. Nothing may be writing
 * them. */
enum alder_status salvage_keep_copy(const char *path, const char *copy_path, struct alder_error *err);

/* Copies every row that can still be read, and the store id, from a file that this process does not have open into a
 * new database. The rows are unverified, and one table may refer to what another has lost. A second bundle under one
 * arrival is filed from ARRIVAL_LIMIT up. has_gaps gets the tables in which some rows could not be read. */
enum alder_status salvage_rows(const char *damaged_path, const char *new_path, bool has_gaps[STORE_TABLE_COUNT],
                               struct alder_error *err);

enum alder_status salvage_set_id(struct database *database, const uint8_t id[STORE_ID_SIZE], struct alder_error *err);

/* Replaces all of a database with a sound one's content, in one transaction, so its readers can stay open. Nothing else
 * may be writing either. */
enum alder_status salvage_overwrite(const char *path, const char *sound_path, struct alder_error *err);

/* Deletes a database that nothing has open, with its log. */
void salvage_remove(const char *path);
/* Renames a database that nothing has open, with its log, in place of any under that name. */
bool salvage_rename(const char *path, const char *new_path);

#endif
