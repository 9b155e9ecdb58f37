/* The transfers that are running, from their start until what they brought is durable and in the books. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_FETCHING_H
#define ALDER_TOPIC_REPLICATE_FILES_FETCHING_H

#include "topic/replicate/files/saving.h"
#include "topic/replicate/files/seeking.h"

struct fetch {
    struct fetch *next;
    struct transfer transfer;
    struct search search;
    struct saving saving;
    bool is_ending; /* It is complete or stopped, and waits for its last sync. */
    bool is_stopped;
    struct file_progress told;
    uint64_t told_ms;
};

struct fetching {
    struct env *env;
    struct books *books;
    struct parts *parts;
    struct seeking seeking;
    struct fetch *first; /* In the order in which they get a window: wants before the rest, and the shorter first. */
    size_t want_count, mirror_count;
    uint64_t seen_changes;
    bool has_missed; /* Nobody had a file that the policy takes. The owner clears it. */
};

/* As replica_want_file and replica_unwant_file. */
enum alder_status fetching_want(struct fetching *fetching, const struct file_want *want, struct alder_error *err);
void fetching_unwant(struct fetching *fetching, uint64_t ticket);
/* Fetches a file that the policy takes, unless that is being done. See struct search for is_patient. */
void fetching_mirror(struct fetching *fetching, const struct file_ref *file, bool is_patient);
bool fetching_is_mirroring(const struct fetching *fetching, const struct file_id *file);
/* Has what is here of the file counted again, since some of it has turned out to be missing. */
void fetching_recount(struct fetching *fetching, const struct file_ref *file);
/* Ends the file's transfers, and fails its wants. */
void fetching_fail(struct fetching *fetching, const struct file_id *file, const struct alder_error *cause);

/* books_stance, with what the books do not know: the user's wants, and a failing disk. */
enum stance fetching_stance(struct fetching *fetching, const struct file_id *file);
/* Whether some transfer of the file is looking for sources. */
bool fetching_seeks(const struct fetching *fetching, const struct file_id *file);
/* How many files the policy is getting from nodes that have them, or may have. */
size_t fetching_count_coming(const struct fetching *fetching);

void fetching_meet(struct fetching *fetching, const struct trader *trader);
void fetching_forget(struct fetching *fetching, struct trader *trader);
void fetching_on_word(struct fetching *fetching, struct trader *from, struct word word, bool is_answer);
void fetching_note_gain(struct fetching *fetching, const struct file_id *file);
void fetching_on_sync(struct fetching *fetching, const struct block_job *job, const struct block_outcome *outcome);
void fetching_commit_failed(struct fetching *fetching);
void fetching_tick(struct fetching *fetching);
void fetching_close(struct fetching *fetching, const struct alder_error *cause);

#endif
