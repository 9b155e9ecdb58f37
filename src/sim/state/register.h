/* What is written in the story about state, and what the honest nodes have been seen to hold. */
#ifndef ALDER_SIM_STATE_REGISTER_H
#define ALDER_SIM_STATE_REGISTER_H

#include "sim/story/troupe.h"
#include "topic/history/read/values.h"

enum { REGISTER_SUBJECTS = 12 };

struct sim_write {
    size_t subject;
    enum role writer;
    enum write_kind kind;
    bool expires;
    struct cid seen; /* The subject's value on its node beforehand, or none. */
    struct cid cid;  /* None until it is sealed. */
    bool is_request;
    bool is_forged; /* By a removed publisher or a revoked device, where no member was listening. */
    /* A node that is never restored, removed or revoked has had these: */
    bool is_safe;    /* it as a holder, and its signer's writes count for good; */
    bool is_deleted; /* its deletion, by someone whose deletions do. */
    bool has_deleter, has_safe_deleter;
};

/* The greatest safe write that has held a slot. */
struct best_write {
    struct value_slot slot;
    struct write_rank rank;
};

struct value_register {
    struct troupe *troupe;
    ARRAY_OF(struct sim_write) writes; /* A ticket is a place in it, plus one. */
    ARRAY_OF(struct best_write) best;
    uint64_t observed[ROLE_COUNT]; /* Each node's count of changes when it was last looked at. */
    uint64_t deletions;
};

void register_free(struct value_register *book);
/* Has a running node write to a subject, or delete one of its peer's writes; the owner and admins delete anyone's. */
void register_write(struct value_register *book, const struct player *writer, size_t subject);
void register_delete(struct value_register *book, const struct player *deleter);
void register_result(struct value_register *book, const struct replica_result *result);
/* Looks at the slots of the nodes that have changed. */
void register_observe(struct value_register *book);
/* Those of the signer's writes that hold a slot on this node are safe, since it is about to remove or revoke that. */
void register_trust(struct value_register *book, const struct player *remover, enum role signer);

/* NULL if that is no write of the register. */
struct sim_write *register_find(const struct value_register *book, const struct cid *cid);
/* The write that gives the subject a value on that node, or none. */
struct cid register_read(const struct value_register *book, const struct player *reader, size_t subject);

#endif
