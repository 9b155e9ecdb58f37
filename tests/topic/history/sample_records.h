/* Signed records for tests. Each fails the test on an error. */
#ifndef ALDER_TESTS_TOPIC_HISTORY_SAMPLE_RECORDS_H
#define ALDER_TESTS_TOPIC_HISTORY_SAMPLE_RECORDS_H

#include "topic/history/write/records.h"

/* Valid until the next of these calls. */
const struct topic_record *sample_certificate(const struct identity *root, const struct peer_id *device);
const struct topic_record *sample_revocation(const struct identity *root, const struct peer_id *device);
/* Its further fields are a number that makes it unique, that much filler, and `revoked` unless that is NULL. */
const struct topic_record *sample_record(uint64_t kind, const struct cid *topic, const struct identity *signer,
                                         size_t filler, const struct peer_id *revoked);
/* A key that stands for a device, and signs nothing. */
struct peer_id sample_key(uint64_t number);

#endif
