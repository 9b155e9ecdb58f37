/* Writing and reading values at a party. Each text is valid until the next call of its function. */
#ifndef ALDER_TESTS_TOPIC_HISTORY_VALUING_H
#define ALDER_TESTS_TOPIC_HISTORY_VALUING_H

#include "tests/topic/history/party.h"
#include "topic/history/read/values.h"
#include "topic/history/write/keys/granting.h"

/* A value of NULL unsets. */
struct draft valuing_draft(const char *subject, const char *value);
struct cid valuing_write(struct party *party, enum person who, const char *subject, const char *value);

/* The row that wins, which has to exist. */
struct slot_row valuing_row(struct party *party, const char *subject);
/* "" if the subject has no value. */
const char *valuing_get(struct party *party, const char *subject);
/* "subject=value " for a row that has a value, and otherwise "". */
const char *valuing_show(struct party *party, const struct slot_row *row);
/* All of those, sorted. */
const char *valuing_all(struct party *party);

/* Has the party drop all but its newest seal, from now on. */
void valuing_retain_nothing(struct party *party);
/* Whether any key or value of its store has the text. */
bool valuing_store_has(struct party *party, const char *text);
/* Verifies it, and frees it. */
void valuing_finish(struct party *party);

#endif
