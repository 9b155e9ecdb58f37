#include "topic/replicate/mesh/credentials.h"

#include <sodium.h>
#include <stdlib.h>

#include "event/schema.h"

static const char proof_prefix[] = "alder/join/1";
static const char hint_prefix[] = "alder/hint/1";

/* A proof, or a mandate as it is shown. */
struct claim {
    uint8_t hint[HINT_SIZE];
    uint8_t signature[SIGNATURE_SIZE];
};

static const struct schema_field claim_fields[] = {
    FIELD(struct claim, hint, "hint", FIELD_FIXED),
    FIELD(struct claim, signature, "signature", FIELD_FIXED),
};
static const struct schema claim_schema = SCHEMA(claim_fields);

static const struct schema_field fields[] = {
    FIELD_OPTIONAL(struct credentials, proofs, "proofs", FIELD_LIST),
    FIELD_OPTIONAL(struct credentials, mandates, "mandates", FIELD_LIST),
    FIELD_OPTIONAL(struct credentials, rules, "rules", FIELD_FIXED),
    FIELD_OPTIONAL(struct credentials, descriptor, "descriptor", FIELD_BYTES),
    FIELD_OPTIONAL(struct credentials, removed, "removed", FIELD_BOOL),
};
static const struct schema schema = SCHEMA(fields);

/* ---- Credit ---- */

void credit_free(struct credit *credit)
{
    free(credit->readers.items);
    free(credit->givers.items);
    *credit = (struct credit){0};
}

bool credit_has_reader(const struct credit *credit, const struct peer_id *peer)
{
    for (size_t i = 0; i < credit->readers.count; i++)
        if (peer_id_equal(&credit->readers.items[i], peer))
            return true;
    return false;
}

static bool lists_any(const struct descriptor *rules, const struct peer_set *removed, const struct peer_id *peers,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (peer_list_has(rules->readers.peers, &peers[i]) && !peer_set_has(removed, &peers[i]))
            return true;
    return false;
}

bool credit_is_reader(const struct credit *credit, const struct descriptor *rules)
{
    return lists_any(rules, &(struct peer_set){0}, credit->readers.items, credit->readers.count);
}

bool credit_holds(const struct credit *credit, const struct descriptor *rules, const struct peer_set *removed)
{
    return lists_any(rules, removed, credit->readers.items, credit->readers.count) ||
           lists_any(rules, removed, credit->givers.items, credit->givers.count);
}

/* ---- Showing ---- */

static struct slice topic_of(const struct venue *venue)
{
    return (struct slice){venue->topic.bytes, CID_SIZE};
}

void credentials_hint(uint8_t out[HINT_SIZE], const struct venue *venue, const uint8_t named[PEER_ID_SIZE])
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, (const uint8_t *)hint_prefix, sizeof hint_prefix - 1);
    crypto_hash_sha256_update(&hash, venue->topic.bytes, CID_SIZE);
    crypto_hash_sha256_update(&hash, venue->other.binding.hash, BINDING_HASH_SIZE);
    crypto_hash_sha256_update(&hash, named, PEER_ID_SIZE);
    crypto_hash_sha256_final(&hash, digest);
    memcpy(out, digest, HINT_SIZE);
}

static void add_claim(struct message_list *list, const struct venue *venue, const struct peer_id *signer,
                      const uint8_t signature[SIGNATURE_SIZE])
{
    struct claim claim;
    credentials_hint(claim.hint, venue, signer->bytes);
    memcpy(claim.signature, signature, SIGNATURE_SIZE);
    schema_write(&list->items, &claim_schema, &claim);
    list->count++;
}

void credentials_add_proof(struct message_list *proofs, const struct venue *venue, const struct identity *identity)
{
    uint8_t signature[SIGNATURE_SIZE];
    if (binding_sign(signature, &venue->other.binding, proof_prefix, topic_of(venue), identity, NULL) == ALDER_OK)
        add_claim(proofs, venue, &identity->id, signature);
    else
        proofs->items.failed = true;
}

void credentials_add_mandate(struct message_list *mandates, const struct venue *venue, const struct mandate *mandate)
{
    add_claim(mandates, venue, &mandate->giver, mandate->signature);
}

void credentials_write(struct buffer *out, const struct credentials *credentials)
{
    schema_write(out, &schema, credentials);
}

/* ---- Checking ---- */

enum alder_status credentials_decode(struct credentials *out, struct slice encoded, struct alder_error *err)
{
    *out = (struct credentials){0};
    if (encoded.len > 0)
        TRY(schema_decode(out, &schema, encoded, err));
    if (out->proofs.count > PROOFS_MAX || out->mandates.count > MANDATES_MAX)
        return error_set(err, ALDER_LIMIT, "%zu proofs and %zu mandates, at most %d and %d are allowed",
                         out->proofs.count, out->mandates.count, PROOFS_MAX, MANDATES_MAX);
    return ALDER_OK;
}

struct claims {
    struct claim items[PROOFS_MAX];
    size_t count;
};

static enum alder_status read_claims(struct claims *out, struct dag_list list, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(list.items, err);
    for (out->count = 0; out->count < list.count; out->count++)
        schema_read(&reader, &claim_schema, &out->items[out->count]);
    return reader.status;
}

static const struct claim *find_claim(const struct claims *claims, const uint8_t hint[HINT_SIZE])
{
    for (size_t i = 0; i < claims->count; i++)
        if (memcmp(claims->items[i].hint, hint, HINT_SIZE) == 0)
            return &claims->items[i];
    return NULL;
}

enum alder_status credentials_check(struct credit *out, const struct credentials *credentials,
                                    const struct venue *venue, struct dag_list readers, const struct verifier *verifier,
                                    struct alder_error *err)
{
    struct claims proofs, mandates;
    TRY(read_claims(&proofs, credentials->proofs, err));
    TRY(read_claims(&mandates, credentials->mandates, err));
    SCOPED(signature_batch_free) struct signature_batch by_readers = {0};
    SCOPED(signature_batch_free) struct signature_batch by_givers = {0};
    size_t unmatched = proofs.count + mandates.count;
    for (size_t i = 0; i < readers.count && unmatched > 0; i++) {
        struct peer_id reader = peer_list_at(readers, i);
        uint8_t hint[HINT_SIZE];
        credentials_hint(hint, venue, reader.bytes);
        const struct claim *proof = find_claim(&proofs, hint), *shown = find_claim(&mandates, hint);
        if (proof != NULL)
            binding_add_check(&by_readers, &venue->other.binding, proof_prefix, topic_of(venue), &reader,
                              proof->signature);
        if (shown != NULL && !peer_id_is_none(&venue->other.keeper)) {
            struct mandate mandate = {venue->topic, venue->other.keeper, reader, {0}};
            memcpy(mandate.signature, shown->signature, SIGNATURE_SIZE);
            mandate_add_check(&by_givers, &mandate);
        }
        unmatched -= (size_t)(proof != NULL) + (size_t)(shown != NULL);
    }
    TRY(signature_batch_run(&by_readers, verifier, err));
    TRY(signature_batch_run(&by_givers, verifier, err));
    for (size_t i = 0; i < by_readers.checks.count; i++)
        if (by_readers.checks.items[i].holds)
            TRY(ARRAY_APPEND(&out->readers, by_readers.checks.items[i].signer, err));
    for (size_t i = 0; i < by_givers.checks.count; i++)
        if (by_givers.checks.items[i].holds)
            TRY(ARRAY_APPEND(&out->givers, by_givers.checks.items[i].signer, err));
    return ALDER_OK;
}
