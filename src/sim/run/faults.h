/* What befalls nodes and the network during the measured time. */
#ifndef ALDER_SIM_RUN_FAULTS_H
#define ALDER_SIM_RUN_FAULTS_H

#include "sim/run/promises.h"

/* A copy of a data folder, until it is restored. */
struct backup {
    struct actor *actor;
    uint64_t made_us;
    struct memory_store *disk;
    struct folder *folders; /* One for each of the actor's memberships. */
};

struct faults {
    struct stage *stage;
    struct cast *cast;
    struct workload *workload;
    struct promises *promises;
    ARRAY_OF(struct backup) backups;
};

/* The measured time begins now. */
void faults_start(struct faults *faults);
/* Call it while the cluster is still there. */
void faults_free(struct faults *faults);
/* Copies the actor's folder, and gives the number with which faults_restore puts that back. */
size_t faults_back_up(struct faults *faults, struct actor *actor);
/* context is the struct faults. */
void faults_restore(void *context, uint64_t number);

#endif
