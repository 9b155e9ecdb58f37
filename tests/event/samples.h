/* Fixed identities and events for the tests of objects and rules. */
#ifndef ALDER_TESTS_EVENT_SAMPLES_H
#define ALDER_TESTS_EVENT_SAMPLES_H

#include "event/event.h"

#define SAMPLE_TIME "2026-12-25T08:00:00.000Z"
#define SAMPLE_TIME_US 1798185600000000ULL

/* Its seed is that byte, 32 times. */
/* The nth device of that root. */
struct identity sample_device(const struct identity *root, uint8_t number);
struct identity sample_identity(uint8_t byte);
/* The CID of a text's bytes, for links that lead nowhere. */
struct cid sample_cid(const char *text);
/* Published by its author, with no parent, at SAMPLE_TIME; its nonce is the bytes 0 to 11. */
struct event sample_event(struct cid topic, const struct identity *author, const char *payload);
/* len times the letter x. */
struct slice sample_filler(size_t len);
void assert_slice_is(struct slice slice, const char *text);

#endif
