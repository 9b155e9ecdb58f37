/* The tallies between neighbours: pushing new ones, and reconciling the sets after a meeting or a push that was left
 * out. Pushes and HAVE_TALLIES share a lane with beats, so a node that is not behind a neighbour has every tally that
 * the neighbour had when it sent a beat. */
#ifndef ALDER_TOPIC_REPLICATE_GROUPS_LISTS_H
#define ALDER_TOPIC_REPLICATE_GROUPS_LISTS_H

#include "event/tally.h"
#include "topic/replicate/sets/answers.h"
#include "topic/replicate/sets/descent.h"
#include "topic/replicate/sync/schedule.h"

struct lists_link {
    /* Giving. */
    bool is_informed; /* It has been pushed every tally, or has been told our digest since. */
    uint64_t told_mark;
    struct set_question question;

    /* Taking. */
    uint8_t digest[FINGERPRINT_SIZE]; /* As it last told; zero if that is out of date. */
    bool is_behind;
    bool is_owed;      /* A pass is to begin, */
    uint64_t owed_ms;  /* from then on, */
    bool awaits_seals; /* and not before the first sync round with it has ended. */
    unsigned refusals; /* Passes in a row that left tallies behind. */
    struct descent descent;
    uint64_t round, asked_ms; /* Of the open question; 0 for none. */
    bool has_refused;
    bool missed_beats;
    uint64_t asked_mark; /* It waits for a LEVEL with this. */
};

struct lists {
    struct env *env;
    struct neighbours *neighbours;
    const struct schedule *schedule;
    size_t annex;
    uint64_t last_round;
    uint64_t last_mark, confirmed_mark;
    uint64_t written_batch; /* That holds the latest tally. */
    uint64_t prune_ms;      /* Unless 0, tallies below the floor have come, which can go then. */
    bool has_listeners;
    struct buffer news; /* While it has listeners: the marks of the tallies that were added, for the caller to clear. */
};

static inline struct lists_link *lists_link(const struct lists *lists, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, lists->annex);
}

void lists_tick(struct lists *lists);
/* For a neighbour that has gone. */
void lists_forget(struct lists *lists, const struct neighbour *neighbour);
/* Any message about tallies. Fails the reader for a fault. */
void lists_receive(struct lists *lists, struct neighbour *from, const struct message *message,
                   struct dag_reader *items);
void lists_commit_failed(struct lists *lists);

/* Signs, stores and pushes a tally. */
enum alder_status lists_add_own(struct lists *lists, const struct identity *signer, uint32_t era, struct slice marks,
                                struct seal_key *place, struct alder_error *err);
/* Once confirmed_mark has reached the result, a neighbour has stored the tallies that this node has now. */
uint64_t lists_seek_copy(struct lists *lists);
/* Whether some neighbour may have tallies that this node has yet to fetch. */
bool lists_are_behind(const struct lists *lists);

#endif
