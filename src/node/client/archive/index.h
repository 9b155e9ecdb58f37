/* Where the blocks of an archive lie, so that they can be read in any order. The index is on disk, and the blocks stay
 * in their file. Events that follow their seal in its order, as in an export, need no entries of their own. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_INDEX_H
#define ALDER_NODE_CLIENT_ARCHIVE_INDEX_H

#include "event/car.h"
#include "event/seal.h"
#include "store/scratch.h"
#include "topic/history/tables/seal_key.h"

struct block_place {
    uint64_t offset; /* Of its length prefix. */
    uint32_t size;   /* With that prefix and the CID. */
    enum block_use { BLOCK_UNUSED, BLOCK_USED, BLOCK_VERSION_READ, BLOCK_SEAL, BLOCK_WITNESS, BLOCK_WITNESS_USED } use;
};

struct indexed_seal {
    struct seal_key key;
    struct block_place place;
    uint32_t run_count, run_size; /* Its first events, where they come right after it. */
    /* The importer's, zero until it saves them. */
    uint32_t valid_events;
    uint8_t verdict;    /* An admit_verdict. */
    bool is_incomplete; /* It was not admitted, and may be only a witness. */
};

struct archive_index {
    int fd;           /* Borrowed. Holds the archive, or as much of it as has been added, */
    uint64_t start;   /* from this offset on. */
    struct cid topic; /* The one that the first seal names; failing that, the end mark or first block. */
    uint64_t size;    /* Of the blocks that have been added. */

    struct scratch *table;
    uint64_t unused;
    bool has_seals, has_files;
    bool runs_indexed;
    /* The seal whose events may come next. */
    struct indexed_seal open;
    struct buffer open_bytes;
    struct dag_list open_events;
};

/* Call archive_index_free whatever it returns. */
enum alder_status archive_index_open(struct archive_index *index, int fd, uint64_t start, struct alder_error *err);
void archive_index_free(struct archive_index *index);
/* Each block in the order of the file, and then the end. ALDER_MALFORMED names the block. */
enum alder_status archive_index_add(struct archive_index *index, const struct car_block *block,
                                    struct alder_error *err);
enum alder_status archive_index_end(struct archive_index *index, struct alder_error *err);

/* Moves *seal, zeroed at first, to the next by key, which puts ancestors first. ALDER_END after the last. */
enum alder_status archive_index_next_seal(struct archive_index *index, struct indexed_seal *seal,
                                          struct alder_error *err);
enum alder_status archive_index_find_seal(struct archive_index *index, const struct seal_key *key,
                                          struct indexed_seal *out, struct alder_error *err);
enum alder_status archive_index_save_seal(struct archive_index *index, const struct indexed_seal *seal,
                                          struct alder_error *err);
/* Moves *place, zeroed at first, to the next signed record in the file. ALDER_END after the last. */
enum alder_status archive_index_next_record(struct archive_index *index, struct block_place *place,
                                            struct alder_error *err);
/* Likewise to the next block of kept writes. */
enum alder_status archive_index_next_kept(struct archive_index *index, struct block_place *place,
                                          struct alder_error *err);

/* ALDER_END if the block is absent, or is an event in a seal's run. A block that is found counts as used. */
enum alder_status archive_index_find(struct archive_index *index, const struct cid *cid, struct block_place *out,
                                     struct alder_error *err);
/* The same, but it finds those events too, since two seals can list one. The first miss reads the runs again. */
enum alder_status archive_index_search(struct archive_index *index, const struct cid *cid, struct block_place *out,
                                       struct alder_error *err);
enum alder_status archive_index_mark(struct archive_index *index, const struct cid *cid, struct block_place place,
                                     enum block_use use, struct alder_error *err);
/* A file's block of that level, or ALDER_END. A leaf has not been checked against its digest. */
enum alder_status archive_index_find_of_file(struct archive_index *index, uint32_t level, const struct cid *digest,
                                             struct block_place *out, struct alder_error *err);
/* Appends a deletion of the event by its author or that owner, from any seal or a block of its own; or ALDER_END. */
enum alder_status archive_index_find_deletion(struct archive_index *index, const struct listed_event *event,
                                              const struct peer_id *owner, struct buffer *out, struct alder_error *err);
/* ALDER_MALFORMED names a block that nothing has used. */
enum alder_status archive_index_check_all_used(struct archive_index *index, struct alder_error *err);

/* Both clear storage, which *out borrows from. A run is for car_take_block. */
enum alder_status archive_index_read(const struct archive_index *index, struct block_place place,
                                     struct buffer *storage, struct slice *out, struct alder_error *err);
enum alder_status archive_index_read_run(const struct archive_index *index, const struct indexed_seal *seal,
                                         struct buffer *storage, struct slice *out, struct alder_error *err);

#endif
