/* Encrypting and decrypting the events of private topics. Which key an event takes is for the history to say. */
#ifndef ALDER_TOPIC_RULES_PRIVACY_H
#define ALDER_TOPIC_RULES_PRIVACY_H

#include "event/cipher.h"

/* Call before event_encode or request_encode, once topic, author and nonce are set. Replaces the event's payload,
 * subject and headers with their encryption, which lies in `storage` until that is next used. Of its
 * file, which must have a key (ALDER_REJECTED), only root, size and salt stay in the clear. */
enum alder_status privacy_encrypt(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                  struct random *random, struct alder_error *err);
/* The reverse, on a decoded event. ALDER_MALFORMED if it does not decrypt, which leaves the event as it was. */
enum alder_status privacy_decrypt(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                  struct alder_error *err);

/* A record in an inbox has a key of its own, which it holds wrapped for the inbox's user and for those devices. */
enum alder_status privacy_encrypt_for_inbox(struct event *event, struct buffer *storage, const struct peer_id *user,
                                            const struct peer_id *devices, size_t device_count, struct random *random,
                                            struct alder_error *err);
/* False unless the record holds its key for that identity of the user. */
bool privacy_unwrap_inbox_key(struct cipher_key *out, const struct event *event, const struct identity *reader);
bool privacy_is_wrapped_for_device(const struct event *event, const struct peer_id *device);
enum alder_status privacy_decrypt_in_inbox(struct event *event, struct buffer *storage, const struct cipher_key *key,
                                           struct alder_error *err);

#endif
