/* The segments that this node is fetching: what it holds of each, what it has asked for, and what each trader offers.
 * Only a few are open for each transfer, so memory does not grow with a file. Transfers of one file share them. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_PARTS_H
#define ALDER_TOPIC_REPLICATE_FILES_PARTS_H

#include "topic/replicate/files/slots.h"
#include "topic/replicate/files/traders.h"
#include "topic/replicate/files/traffic.h"

/* What one trader has of a part. */
struct offer {
    struct trader *trader;
    struct slots mapped; /* By its own word, unless it has the whole file. */
    struct slots denied; /* It lacks these after all. */
    struct slots given;  /* It has given these to others, and would rather that they passed them on. */
    uint64_t asked_ms;   /* For its map; 0 if never. */
    bool has_answered;   /* With a map. */
    uint64_t insist_ms;  /* When to ask for what it has given all the same; 0 until only that is left. */
    size_t next_leaf;    /* Where to go on choosing. */
};

struct part {
    struct part *next;
    struct file_ref file;
    uint32_t segment;
    size_t transfers; /* That have it open. */
    size_t users;     /* Those, and the blocks that are asked for or being written. */
    bool needs_survey;
    uint64_t survey_tag; /* Of the one under way, or 0. */
    struct slots fresh;  /* Written since that began, so it may have missed them. */
    struct slots held, asked, writing;
    ARRAY_OF(struct offer) offers;
};

struct parts {
    struct env *env;
    struct traffic *traffic;
    struct part *first;
    /* While the disk fails: how it did, and when to try again. NULL otherwise. */
    struct alder_error *failure;
    uint64_t retry_ms;
};

/* Whether `held` can be relied on. */
static inline bool part_is_surveyed(const struct part *part)
{
    return !part->needs_survey && part->survey_tag == 0;
}

struct part *parts_find(const struct parts *parts, const struct file_id *file, uint32_t segment);
/* For a transfer. NULL when memory runs out. */
struct part *parts_open(struct parts *parts, const struct file_ref *file, uint32_t segment);
void parts_close(struct parts *parts, struct part *part);
/* For a block that is no longer under way. */
void parts_release(struct parts *parts, struct part *part);

/* Pointers last until the next call. NULL if there is none; or with `adds`, when memory runs out. */
struct offer *part_offer(struct parts *parts, struct part *part, struct trader *trader, bool adds);
void parts_on_map(struct parts *parts, struct trader *from, const struct message *message);
void parts_forget(struct parts *parts, const struct trader *trader);

void parts_tick(struct parts *parts);
/* Whether the survey was a part's. */
bool parts_on_survey(struct parts *parts, const struct block_job *job, const struct block_outcome *outcome);
/* A write or a sync has failed for that cause, or with NULL has succeeded. */
void parts_note_disk(struct parts *parts, const struct alder_error *cause);
/* As traffic_start_job, and a job that the driver cannot take counts as a failure of the disk. */
uint64_t parts_start_job(struct parts *parts, enum block_job_kind kind, const struct file_ref *file,
                         struct file_block block, struct slice bytes);
/* Whether the disk is to be tried now. If not, there will be a tick when it is. */
bool parts_may_try_disk(struct parts *parts);

#endif
