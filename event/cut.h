/* Cuts: the records that say how much of a revoked device's work stays. */
#ifndef ALDER_EVENT_CUT_H
#define ALDER_EVENT_CUT_H

#include "event/topic_record.h"

/* A head is a seal's key: its clock in 8 bytes, and its digest. */
enum { CUT_HEAD_SIZE = 8 + CID_SIZE };

/* Borrows from its record. */
struct cut {
    struct peer_id revoked;
    struct dag_list heads; /* Byte strings. */
    bool provisional;      /* Its signer held nothing of the topic when it heard of the revocation. */
    struct slice rules;    /* The greatest version that its signer held, as a head with a rank for a clock; or empty. */
};

/* Appends the further fields of the record. */
void cut_write_fields(struct buffer *out, const struct cut *cut);
/* False if the record lacks the form of a cut. */
bool cut_read(struct cut *out, const struct topic_record *record);
/* The bytes of one head of a cut that has been read. */
const uint8_t *cut_head_at(const struct cut *cut, size_t index);

#endif
