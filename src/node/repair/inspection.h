/* Looking through a database for damage: its pages, then each topic's hashes, signatures, rules and bookkeeping. */
#ifndef ALDER_NODE_REPAIR_INSPECTION_H
#define ALDER_NODE_REPAIR_INSPECTION_H

#include "alder.h"
#include "node/topic_ref.h"
#include "store/database.h"
#include "topic/history/repair/verify.h"

struct damaged_seal {
    struct cid topic;
    struct seal_key key;
};

/* Fill in the first members, zero the rest, and call inspection_free in the end. */
struct inspection {
    struct database *database;
    const struct verifier *verifier;
    enum verify_depth depth;
    /* Unless NULL, it is asked between steps, and a failure ends the inspection. */
    enum alder_status (*may_go_on)(void *context, struct alder_error *err);
    void *context;

    struct alder_verify_report report; /* But for its findings. */
    struct text_list findings;
    uint64_t seals_lost;                   /* Those that hold report.lost. */
    ARRAY_OF(struct damaged_seal) damaged; /* For repair_bundle. */
    struct alder_error first_fault;
    struct alder_error needs_rebuild; /* The first fault of any other kind; its status is ALDER_OK if none. */
    struct topic_ref topic;           /* The one in hand; its id is none between topics. */
    bool out_of_memory;
};

/* Damage goes into the inspection, with ALDER_OK. */
enum alder_status inspection_check_pages(struct inspection *inspection, struct alder_error *err);
/* ALDER_NOT_FOUND if it is not held. */
enum alder_status inspection_check_topic(struct inspection *inspection, const struct topic_ref *topic,
                                         struct alder_error *err);
/* The pages and every topic. */
enum alder_status inspection_check_all(struct inspection *inspection, struct alder_error *err);
/* Takes the outcome of a read: ALDER_CORRUPT is one more fault, and any other failure is passed on. */
enum alder_status inspection_note_outcome(struct inspection *inspection, enum alder_status status,
                                          const struct alder_error *cause, struct alder_error *err);
/* Adds a finding, about the topic in hand if there is one. */
void inspection_note(struct inspection *inspection, const char *finding);
void inspection_free(struct inspection *inspection);

#endif
