/* The nodes that have given receipts, as the bookmark lists them, and taking a receipt back. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_HOLDERS_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_HOLDERS_H

#include "topic/replicate/publish/coverage.h"

/* Pointers last until the next holders_enter. NULL if the holder is not listed. */
struct holder *holders_find(const struct bookmark_row *row, const uint8_t id[HOLDER_SIZE]);
/* The entry of the receipt's holder. Once `room` are listed it replaces the one furthest behind, or is NULL. */
struct holder *holders_enter(struct bookmark_row *row, const struct message *receipt, size_t room);
/* Forgets the holder's receipt, and no longer counts as shared what only that one covered. */
void holders_take_back(struct coverage *coverage, struct holder *holder);
/* A store answers at this address. One that used to has been wiped or replaced, and its receipt is taken back. */
void holders_place(struct coverage *coverage, const uint8_t id[HOLDER_SIZE], const struct address *address);
/* Notes where and for whom the neighbour holds what it has just given a receipt for. */
void holders_note_met(struct holder *holder, const struct neighbour *neighbour, const struct descriptor *rules);
/* Takes back the receipts of those whose reader the rules have removed: no reader will meet them again. */
void holders_review(struct coverage *coverage, const struct descriptor *rules);
/* Takes back the receipts given for a peer that has had a device revoked, since any may be that device's. */
void holders_note_revocation(struct coverage *coverage, const struct peer_id *peer);

#endif
