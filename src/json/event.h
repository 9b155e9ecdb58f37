/* Events and a reader's notices as JSON: the lines of `sub --json`, and what the gateway sends. */
#ifndef ALDER_JSON_EVENT_H
#define ALDER_JSON_EVENT_H

#include "json/writer.h"

/* The text of what neighbouring events share, so that it is encoded once. Zeroed is empty; keep one for each stream. */
struct json_event_cache {
    struct json_cached_cid {
        struct alder_cid cid;
        char text[ALDER_CID_TEXT_SIZE];
    } event, seal;
    struct json_cached_peer {
        struct alder_peer peer;
        char text[ALDER_PEER_TEXT_SIZE];
    } author, publisher, device;
};

/* Appends one object, with no newline. A notice has no "cid"; it is one of
 *     {"withdrawn":CID,"topic":…}  {"deleted":CID,"topic":…}  {"expired":CID,"topic":…}
 *     {"fork":SEAL,"topic":…}  {"gap":TIME,"topic":…}
 * False, with nothing appended, for a kind that has no JSON form, such as ALDER_CAUGHT_UP. */
bool json_put_event(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache);
/* An ALDER_EVENT's members alone, for a caller that opens the object and adds some of its own. */
void json_put_event_members(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache);
/* The same without the payload, which is the last of them. */
void json_put_event_head(struct buffer *out, const struct alder_event *event, struct json_event_cache *cache);
/* The member "file". */
void json_put_file(struct buffer *out, const struct alder_file *file);

#endif
