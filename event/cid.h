/* Content identifiers. Every alder object is named by a CIDv1 (dag-cbor, sha2-256), so only the digest is kept. */
#ifndef ALDER_EVENT_CID_H
#define ALDER_EVENT_CID_H

#include <string.h>

#include "base/bytes.h"

enum { CID_SIZE = 32, CID_BINARY_SIZE = 4 + CID_SIZE, CID_TEXT_LEN = 59 };

/* Zeroed is "none": a null or absent link. Decoders refuse a link whose digest is all zeros. */
struct cid {
    uint8_t bytes[CID_SIZE];
};

struct cid_text {
    char text[CID_TEXT_LEN + 1];
};

struct cid cid_of(struct slice encoded);
/* "bafyrei...". Usable in place: printf("%s", cid_format(&cid).text). */
struct cid_text cid_format(const struct cid *cid);
/* Ignores surrounding white space and letter case. Fails with ALDER_INVALID. */
enum alder_status cid_parse(struct cid *out, struct slice text, struct alder_error *err);

/* The binary form, as in links and archives. cid_from_binary is false for any other kind of CID. */
void cid_to_binary(uint8_t out[CID_BINARY_SIZE], const struct cid *cid);
bool cid_from_binary(struct cid *out, struct slice binary);
/* The length of the binary CID, of any version, codec or hash, that bytes start with; 0 if there is none. */
size_t cid_measure(struct slice bytes);

/* The order of the digests' bytes, which is "greater CID" in every rule. */
static inline int cid_compare(const struct cid *a, const struct cid *b)
{
    return memcmp(a->bytes, b->bytes, CID_SIZE);
}

static inline bool cid_equal(const struct cid *a, const struct cid *b)
{
    return cid_compare(a, b) == 0;
}

static inline bool cid_is_none(const struct cid *cid)
{
    return cid_equal(cid, &(const struct cid){{0}});
}

/* Whether this is the CID of those bytes. */
static inline bool cid_names(struct cid cid, struct slice encoded)
{
    return memcmp(cid_of(encoded).bytes, cid.bytes, CID_SIZE) == 0;
}

#endif
