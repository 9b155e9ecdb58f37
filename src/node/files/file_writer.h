/* Takes a new file into the data folder as a stream, on the caller's thread, for an event that is yet to be published.
 * Its size need not be known. After a failure only file_writer_close is of use. */
#ifndef ALDER_NODE_FILES_FILE_WRITER_H
#define ALDER_NODE_FILES_FILE_WRITER_H

#include "event/file.h"
#include "node/folder/folder.h"

struct file_writer;

struct file_writer_options {
    bool encrypts; /* A private topic takes no other file. A public one takes both, and then shows the key. */
    bool digests;  /* Set it if the message has an id, so that a retry with the same bytes is known as one. */
};

/* What a draft takes. The slice lasts as the writer. */
struct written_file {
    struct file_ref ref;
    struct slice description;
    struct cid digest;
};

/* The folder must outlive the writer. */
enum alder_status file_writer_open(struct file_writer **out, const struct folder *folder,
                                   struct file_writer_options options, struct alder_error *err);
/* ALDER_IO if the disk fails or is full, and ALDER_LIMIT past FILE_SIZE_MAX. */
enum alder_status file_writer_add(struct file_writer *writer, struct slice bytes, struct alder_error *err);
/* Makes the file durable under the id that it has for that topic and author. A name or type may be empty. If
 * file_description_check refuses one, nothing is done and the call may be repeated. */
enum alder_status file_writer_finish(struct file_writer *writer, const struct cid *topic, const struct peer_id *author,
                                     struct slice name, struct slice type, struct written_file *out,
                                     struct alder_error *err);
/* Removes a file that is not finished. A finished one stays, and is no longer safe from shelf_sweep, so close the
 * writer only once the publish is answered. Accepts NULL. */
void file_writer_close(struct file_writer *writer);
/* The same, and removes a finished file too: for one that no event can have come to name. */
void file_writer_discard(struct file_writer *writer);

#endif
