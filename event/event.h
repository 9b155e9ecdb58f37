/* Events: what is published. Neither encoding nor decoding allocates for each event. */
#ifndef ALDER_EVENT_EVENT_H
#define ALDER_EVENT_EVENT_H

#include "event/cid.h"
#include "event/keys.h"
#include "event/limits.h"

enum { EVENT_NONCE_SIZE = 12, KEY_ID_SIZE = 16 };

/* What an event does to the value of its subject. */
enum write_kind { WRITE_NONE, WRITE_SET, WRITE_UNSET };

/* All slices are borrowed; after event_decode, from the encoding. Empty ones are absent. */
struct event {
    struct cid topic;
    struct cid parent; /* None for null. */
    struct slice payload;
    struct slice subject;
    struct slice headers; /* See event/headers.h. */
    struct slice file;    /* Encoded, and of any form: see event/file.h. Decrypting adds its name, type and key. */
    struct slice write;   /* Encoded, and of any form: see event_write_kind. While it is encrypted, only a hint. */
    struct peer_id author;
    struct peer_id publisher; /* None in a request that is not published yet. */
    struct slice created;     /* See base/timestamp.h. */
    uint8_t nonce[EVENT_NONCE_SIZE];
    struct slice key_id;           /* Set if the payload is the encrypted content: see topic/rules/privacy.h. */
    struct slice author_signature; /* Set in a request, and in the event made from it. */
    struct slice device;  /* Encoded. Counts only in a request, where a device signed it: see certificate_of_value. */
    struct slice wrapped; /* Encoded. Counts only in an inbox: the key, for its user's devices. */
};

/* The limits on payload, subject and headers (ALDER_LIMIT), and that they are well formed (ALDER_MALFORMED).
 * Encoding and decoding both do this; call it to refuse an event before it is queued. */
enum alder_status event_check_content(const struct event *event, struct alder_error *err);
/* Appends the encoding, whose cid_of is the event's CID. Appends nothing if the content is refused. */
enum alder_status event_encode(struct buffer *out, const struct event *event, struct alder_error *err);
enum alder_status event_decode(struct event *out, struct slice encoded, struct alder_error *err);

/* For the member `write`. Empty for WRITE_NONE. */
struct slice write_kind_encoded(enum write_kind kind);
/* An event without a subject is no write, and so is none that is still encrypted. */
enum write_kind event_write_kind(const struct event *event);

static inline bool event_is_request(const struct event *event)
{
    return event->author_signature.len > 0;
}

static inline bool event_is_encrypted(const struct event *event)
{
    return event->key_id.len > 0;
}

#endif
