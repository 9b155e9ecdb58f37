/* Encrypting and decrypting the events of private topics: owned ones, direct conversations and inboxes alike. */
#ifndef ALDER_TOPIC_RULES_PRIVACY_H
#define ALDER_TOPIC_RULES_PRIVACY_H

#include "topic/rules/topic_keys.h"

/* Call before event_encode or request_encode, once topic, author and nonce are set. Does nothing for a public topic.
 * Otherwise replaces the event's payload, subject and headers with their encryption under the descriptor's key, which
 * lies in `storage` until that is next used. ALDER_REJECTED if the keyring holds no reader (an inbox needs none). */
enum alder_status privacy_encrypt(struct event *event, struct buffer *storage, struct topic_keys *keys,
                                  const struct descriptor *descriptor, const struct keyring *keyring,
                                  struct random *random, struct alder_error *err);

/* The reverse, on a decoded event; does nothing unless event_is_encrypted. A failure leaves the event as it was.
 * ALDER_MALFORMED: it does not decrypt, and never will. ALDER_REJECTED: neither `keys` nor this descriptor gives the
 * keyring the event's key. Pass the current descriptor, and after ALDER_REJECTED the one that the event's seal names:
 * that serves a reader who has since been removed, and a version that lost and is not merged yet. */
enum alder_status privacy_decrypt(struct event *event, struct buffer *storage, struct topic_keys *keys,
                                  const struct descriptor *descriptor, const struct keyring *keyring,
                                  struct alder_error *err);

#endif
