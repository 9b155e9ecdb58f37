/* Strict, canonical DAG-CBOR, item by item. Maps with named fields are easier through event/schema.h. */
#ifndef ALDER_EVENT_DAG_H
#define ALDER_EVENT_DAG_H

#include "base/bytes.h"
#include "event/cid.h"

/* A link to an alder object is the tag, the head of a byte string and a zero, then the binary CID. */
#define DAG_LINK_HEAD "\xd8\x2a\x58\x25\x00"
enum { DAG_LINK_TAG = 42, DAG_LINK_HEAD_SIZE = 5, DAG_LINK_SIZE = DAG_LINK_HEAD_SIZE + CID_BINARY_SIZE };

/* Copies and allocates nothing: slices point into the input. The first failure sticks: it fills err, and every later
 * read gives zero, so read on and ask once at the end. Failures are ALDER_MALFORMED, or ALDER_LIMIT for nesting. */
struct dag_reader {
    struct slice rest;
    unsigned depth;
    enum alder_status status;
    struct alder_error *err;
};

/* The items of an array, still encoded, one after another. Read them with dag_reader_of(list.items, err). */
struct dag_list {
    size_t count;
    struct slice items;
};

enum dag_type {
    DAG_NOTHING,
    DAG_UINT,
    DAG_NEGATIVE,
    DAG_BYTES,
    DAG_TEXT,
    DAG_ARRAY,
    DAG_MAP,
    DAG_LINK,
    DAG_BOOL,
    DAG_NULL,
    DAG_FLOAT
};

struct dag_item {
    enum dag_type type; /* DAG_NOTHING once the reader has failed. */
    uint64_t number; /* The value; n for the negative -1 - n; the count of an array or map; 0 or 1; a float's bits. */
    struct slice bytes; /* Of bytes or text, or a link's binary CID, which can be of any kind. */
};

static inline struct dag_reader dag_reader_of(struct slice encoded, struct alder_error *err)
{
    return (struct dag_reader){.rest = encoded, .err = err};
}

/* The reader's status; input left over is a failure. */
enum alder_status dag_finish(struct dag_reader *reader);
/* Fails the reader with ALDER_MALFORMED for a reason of the caller's, unless it has failed already. */
void dag_fail(struct dag_reader *reader, const char *format, ...) ERROR_FORMAT(2);
/* Counts one level of nesting, for a caller that recurses. If it returns true, decrement depth on the way out. */
bool dag_descend(struct dag_reader *reader);

/* The next item of any type. The members of an array or map follow it. */
struct dag_item dag_read(struct dag_reader *reader);
uint64_t dag_read_uint(struct dag_reader *reader);
bool dag_read_bool(struct dag_reader *reader);
struct slice dag_read_bytes(struct dag_reader *reader);
/* A byte string of exactly len bytes. */
void dag_read_fixed(struct dag_reader *reader, void *out, size_t len);
/* Valid UTF-8, which can contain NUL. */
struct slice dag_read_text(struct dag_reader *reader);
/* A link to an alder object. */
struct cid dag_read_link(struct dag_reader *reader);
/* Takes the next item and returns true only if it is null. */
bool dag_read_null(struct dag_reader *reader);
/* The number of items, or of pairs. It never exceeds the bytes left, so it is safe to loop on. */
size_t dag_read_array(struct dag_reader *reader);
size_t dag_read_map(struct dag_reader *reader);
/* Replaces *key, the map's previous key (zeroed before the first), with the next, which must sort after it. */
void dag_read_key(struct dag_reader *reader, struct slice *key);
/* Checks one whole value of any type and returns its encoding. */
struct slice dag_skip(struct dag_reader *reader);
/* Checks a whole array. */
struct dag_list dag_read_list(struct dag_reader *reader);
/* The same for an array of links, whose items can then be had by index. */
struct dag_list dag_read_links(struct dag_reader *reader);
struct cid dag_link_at(struct dag_list links, size_t index);
/* The index of the first link to cid, or links.count if there is none. */
size_t dag_links_find(struct dag_list links, const struct cid *cid);

/* Writers append to a buffer; ask buffer_status once at the end. Text must be UTF-8, and a map's keys must be written
 * in the order of dag_key_compare: shorter first, then by bytes. */
int dag_key_compare(struct slice a, struct slice b);
void dag_write_uint(struct buffer *out, uint64_t value);
void dag_write_bool(struct buffer *out, bool value);
void dag_write_null(struct buffer *out);
void dag_write_bytes(struct buffer *out, struct slice bytes);
void dag_write_text(struct buffer *out, struct slice text);
/* Null if the cid is none. */
void dag_write_link(struct buffer *out, const struct cid *cid);
void dag_write_array(struct buffer *out, size_t count);
void dag_write_map(struct buffer *out, size_t count);
void dag_write_list(struct buffer *out, struct dag_list list);

/* These two take an encoded map that a reader has accepted. The first finds a key's encoded value (empty if absent).
 * The second copies the map with the key set to an encoded value, or left out if that is empty. */
struct slice dag_map_get(struct slice map, const char *key);
void dag_write_map_with(struct buffer *out, struct slice map, const char *key, struct slice value);

/* Appends any block as one line of JSON, for people to read. Links become CIDs, the keys in author, publisher, peers,
 * admins and signer
 * become peer ids, and other bytes become base64. Every control character is escaped, so the text is safe for a
 * terminal. */
enum alder_status dag_to_json(struct buffer *out, struct slice encoded, struct alder_error *err);

#endif
