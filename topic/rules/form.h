/* A descriptor's fields as they are encoded. Used only in this folder. */
#ifndef ALDER_TOPIC_RULES_FORM_H
#define ALDER_TOPIC_RULES_FORM_H

#include "event/schema.h"
#include "topic/rules/descriptor.h"

#define DESCRIPTOR_PREFIX "alder/descriptor/1"

struct rule_form {
    bool enabled;
    struct dag_list peers;
};

struct descriptor_form {
    struct slice name;
    struct slice author;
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
    struct slice signature;
};

extern const struct schema descriptor_schema;

/* A first version's defaults, as far as all descriptors share them: no sub-topics, and LAST_SEEN. */
struct descriptor_form form_begin(const char *name);
struct slice form_linking_name(enum linking linking);
/* The list borrows from storage, which must be empty. */
struct dag_list form_write_peers(struct buffer *storage, const struct peer_id *peers, size_t count);
/* Appends the descriptor that a name derives. */
enum alder_status form_write_derived(struct buffer *out, const char *name, struct alder_error *err);

#endif
