/* Making a transfer's blocks durable, and entering their count in the books: every so often, and at its end. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_SAVING_H
#define ALDER_TOPIC_REPLICATE_FILES_SAVING_H

#include "topic/replicate/files/parts.h"

/* Zeroed is new. */
struct saving {
    enum { SAVING_IDLE, SAVING_SYNCING, SAVING_COUNTED, SAVING_NOTED } phase;
    bool is_last;    /* The transfer had ended when this sync began. */
    size_t unsynced; /* Blocks written since then. */
    uint64_t due_ms; /* For them. */
    uint64_t tag;
    uint64_t held_bytes;
    bool whole;
    uint64_t batch; /* That holds the note. */
};

void saving_note_gain(struct saving *saving, uint64_t now_ms);
/* Whether a sync has yet to be noted. Two of one file at once could be noted in the wrong order. */
bool saving_is_busy(const struct saving *saving);
/* Starts a sync if one is due. */
void saving_start(struct saving *saving, struct parts *parts, const struct file_ref *file, bool is_ending);
/* Returns whether the job was this one's. */
bool saving_on_sync(struct saving *saving, const struct block_job *job, const struct block_outcome *outcome);
/* Returns whether the last sync has been noted, and that committed. */
bool saving_tick(struct saving *saving, struct env *env, const struct file_id *file);
void saving_commit_failed(struct saving *saving);

#endif
