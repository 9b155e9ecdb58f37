/* The blocks of files on simulated nodes. A file's bytes exist once. A node only marks which blocks it has, and checks
 * what it is sent by comparing, so a test can move large files. */
#ifndef ALDER_TESTS_SIM_RACKS_H
#define ALDER_TESTS_SIM_RACKS_H

#include "sim/cluster.h"

enum { RACK_TICKETS = 8 };

struct sample_file {
    struct sample_file *next;
    struct file_ref ref;
    struct buffer description; /* For a draft. */
    uint8_t *noise;            /* Each leaf is a stretch of this. */
    struct buffer *inner[FILE_LEVEL_MAX + 1];
};

enum block_mark { MARK_ABSENT, MARK_WRITTEN, MARK_DURABLE, MARK_DAMAGED };

/* One node's. It is the `context` of the node's traits. */
struct rack {
    struct rack *next;
    struct racks *all;
    struct cluster_node *node;
    uint64_t starts; /* Of the node, when it last had a job. What was not synced in an earlier run is lost. */
    ARRAY_OF(struct racked_file) holdings;
    ARRAY_OF(struct pending_job) jobs;
    size_t jobs_max;                             /* The most that it has had at one moment. */
    uint64_t job_us;                             /* How long one takes, at most. */
    bool is_full;                                /* Writes fail. */
    bool fails_syncs;                            /* And lose what they should have saved. */
    struct file_progress progress[RACK_TICKETS]; /* The latest, by ticket. */
    struct alder_error causes[RACK_TICKETS];
};

/* Zeroed is empty. */
struct racks {
    struct sample_file *files;
    struct rack *racks;
};

/* After the cluster. */
void racks_free(struct racks *racks);
/* The node's rack, made if it has none. */
struct rack *racks_of(struct racks *racks, struct cluster_node *node);
/* A new file for the node's identity to publish in the topic, all of which is put on its rack. */
struct sample_file *racks_make_file(struct racks *racks, struct cluster_node *node, const struct cid *topic,
                                    uint64_t size, bool encrypted);
struct slice sample_file_block(const struct sample_file *file, struct file_block block);

/* An enum block_mark. */
uint8_t *rack_mark(struct rack *rack, const struct sample_file *file, struct file_block block);
uint32_t rack_count_leaves(struct rack *rack, const struct sample_file *file, enum block_mark mark);

/* For core_port. A node without a rack takes no job. */
bool rack_block_job(void *node, const struct block_job *job, struct slice bytes);
void rack_file_progress(void *node, const struct cid *topic, uint64_t ticket, const struct file_progress *progress);

#endif
