/* The plain text of a file, leaf by leaf, from the blocks that are here. It works on the caller's thread and needs no
 * host. */
#ifndef ALDER_NODE_FILES_FILE_READER_H
#define ALDER_NODE_FILES_FILE_READER_H

#include "event/file_tree.h"
#include "node/folder/folder.h"

struct file_reader;

/* `key` is that of the file's description, and is copied. The folder must outlive the reader. */
enum alder_status file_reader_open(struct file_reader **out, const struct folder *folder, const struct file_ref *file,
                                   struct slice key, struct alder_error *err);
/* The text from `offset` to the end of its leaf, which lasts until the next call. ALDER_END at the file's end.
 * ALDER_NOT_FOUND if the leaf is not here, and ALDER_CORRUPT if it was and is damaged: want it, and call again.
 * ALDER_MALFORMED if its sender encrypted it wrongly, which no other copy mends. */
enum alder_status file_reader_at(struct file_reader *reader, uint64_t offset, struct slice *out,
                                 struct alder_error *err);
/* Wipes the key and the text. Accepts NULL. */
void file_reader_close(struct file_reader *reader);

#endif
