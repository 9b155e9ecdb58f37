/* DAG-CBOR maps to and from structs, by a table of fields in any order:
 *
 *     struct hello { uint64_t version; struct cid topic; struct slice note; };
 *     static const struct schema_field hello_fields[] = {
 *         FIELD(struct hello, version, "version", FIELD_UINT),
 *         FIELD(struct hello, topic, "topic", FIELD_LINK),
 *         FIELD_OPTIONAL(struct hello, note, "note", FIELD_TEXT),
 *     };
 *     static const struct schema hello_schema = SCHEMA(hello_fields);
 *
 * An optional field is left out when it is zero or empty, and reads as zero when absent. Unknown keys are checked and
 * skipped. An error names the field. What is read borrows from the input. */
#ifndef ALDER_EVENT_SCHEMA_H
#define ALDER_EVENT_SCHEMA_H

#include "event/dag.h"

enum { SCHEMA_FIELDS_MAX = 32 };

enum field_kind {
    FIELD_UINT,         /* An unsigned integer of 1, 2, 4 or 8 bytes; a number that does not fit is refused. */
    FIELD_BOOL,         /* bool */
    FIELD_BYTES,        /* struct slice */
    FIELD_TEXT,         /* struct slice */
    FIELD_FIXED,        /* Any member, as a byte string of exactly its size: a peer id, a digest, a signature. */
    FIELD_LINK,         /* struct cid */
    FIELD_LINK_OR_NULL, /* struct cid */
    FIELD_LIST,         /* struct dag_list, of any items */
    FIELD_LINKS,        /* struct dag_list, of links only: see dag_link_at */
    FIELD_ANY,          /* struct slice: one value, still encoded */
    FIELD_MAP,          /* A struct with a schema of its own: see FIELD_STRUCT and FIELD_GROUP. */
};

struct schema {
    const struct schema_field *fields;
    size_t count;
};

struct schema_field {
    struct slice key;
    enum field_kind kind;
    bool optional;
    size_t offset;
    size_t size;
    const struct schema *inner;
};

#define SCHEMA(fields)                                                                                                 \
    {                                                                                                                  \
        (fields), sizeof(fields) / sizeof((fields)[0])                                                                 \
    }
#define FIELD_OF(key, kind, optional, ...)                                                                             \
    {                                                                                                                  \
        {(const uint8_t *)(key), sizeof("" key) - 1}, kind, optional, __VA_ARGS__                                      \
    }
#define FIELD_PLACE(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define FIELD(type, member, key, kind) FIELD_OF(key, kind, false, FIELD_PLACE(type, member), NULL)
#define FIELD_OPTIONAL(type, member, key, kind) FIELD_OF(key, kind, true, FIELD_PLACE(type, member), NULL)
/* A nested map for a member that is a struct. */
#define FIELD_STRUCT(type, member, key, map) FIELD_OF(key, FIELD_MAP, false, FIELD_PLACE(type, member), map)
#define FIELD_OPTIONAL_STRUCT(type, member, key, map) FIELD_OF(key, FIELD_MAP, true, FIELD_PLACE(type, member), map)
/* A nested map whose fields are members of the outer struct. */
#define FIELD_GROUP(key, map) FIELD_OF(key, FIELD_MAP, false, 0, 0, map)

/* Sets every member that the schema names, and no other. */
void schema_read(struct dag_reader *reader, const struct schema *schema, void *out);
/* The same for input that is exactly one map. */
enum alder_status schema_decode(void *out, const struct schema *schema, struct slice encoded, struct alder_error *err);
void schema_write(struct buffer *out, const struct schema *schema, const void *value);

#endif
