/* Valid objects for seeds, the same in every run. */
#ifndef ALDER_TESTS_FUZZ_SAMPLES_H
#define ALDER_TESTS_FUZZ_SAMPLES_H

#include "event/cipher.h"
#include "topic/rules/change.h"

#define SAMPLE_NAME "news"

/* The topic's owner, and someone who may ask and read. The keyring holds both. */
struct sample_cast {
    struct identity owner, guest;
    struct keyring keyring;
    struct cid topic;
};

/* A version of the rules, the seal that brings it in, and that seal's events: the owner's, and one made from a request.
 */
struct sample {
    struct descriptor *descriptor;
    struct buffer request, events[2], seal, bundle;
};

const struct sample_cast *sample_cast(void);
/* The next step of a history after `previous`, or with NULL its first. */
struct sample sample_make(const struct sample *previous, struct rules_change change, uint64_t ttl_ms);
void sample_free(struct sample *sample);

/* Of the private samples. */
const struct cipher_key *sample_key(void);

#endif
