/* A descriptor's fields as they are encoded. */
#ifndef ALDER_TOPIC_RULES_FORM_H
#define ALDER_TOPIC_RULES_FORM_H

#include "event/dag.h"
#include "event/request.h"
#include "topic/rules/name.h"
#include "topic/rules/peer_list.h"

#define DESCRIPTOR_PREFIX "alder/descriptor/1"
#define DESCRIPTOR_PROTOCOL_VERSION "1"
#define HISTORY_JOINED "joined"

enum { FOLLOWS_SIZE = 8 + CID_SIZE };

/* Zero is no bound. */
struct retention {
    uint64_t size_bytes;
    uint64_t age_ms;
};

/* A private topic's readers. In a derived descriptor there are only peers. */
struct readers {
    struct dag_list peers;
    struct slice key_id;          /* With the next two, only in format 1: see descriptor_keys.h. */
    struct dag_list wrapped_keys; /* The current key, for each of the peers. */
    struct slice earlier_keys;    /* Encrypted under the current key. */
    struct cid under;             /* The topic whose readers these are; none if they are its own. */
    struct slice follows;         /* The rank and digest of the version of that topic which they were taken from. */
    struct slice history;         /* HISTORY_JOINED, or empty for all. */
    struct cid since;             /* The version since which no key has had to change; none if that is this one. */
    struct dag_list back;         /* Links to the leavings that no longer count. */
};

/* From the strictest. */
enum access { ACCESS_NOBODY, ACCESS_LISTED, ACCESS_ANYONE };

struct rule_form {
    bool enabled;
    struct dag_list peers;
};

/* The owner's signature over all that an admin may not change: see charter.h. */
struct charter {
    struct certificate certificate;
    uint8_t signature[SIGNATURE_SIZE];
};

struct descriptor_form {
    struct slice name;
    struct slice author;
    struct peer_id signer;
    struct cid parent;
    struct slice subtopics; /* The whole map. */
    struct slice created;
    struct slice protocol_version;
    uint64_t version;
    struct rule_form publishers;
    struct rule_form requesters;
    struct slice linking;
    struct readers readers;
    bool ephemeral;
    struct retention retain;
    struct dag_list admins;
    struct dag_list appointments;
    uint64_t term;
    struct dag_list revoked;
    struct charter charter;
    struct dag_list merges;
    struct slice features;
    struct slice signature;
};

extern const struct schema descriptor_schema, retain_schema;

/* A first version's defaults, as far as all descriptors share them: no sub-topics, and LAST_SEEN. */
struct descriptor_form form_begin(const char *name);
enum access form_publishing(const struct descriptor_form *form);
enum access form_requesting(const struct descriptor_form *form);
struct slice form_linking_name(enum linking linking);
/* The list borrows from storage, which must be empty. */
struct dag_list form_write_peers(struct buffer *storage, const struct peer_id *peers, size_t count);
/* Appends the descriptor that a name derives. */
enum alder_status form_write_derived(struct buffer *out, const char *name, struct alder_error *err);

#endif
