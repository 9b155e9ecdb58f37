#include "topic/replicate/mesh/credentials.h"

#include <sodium.h>
#include <stdlib.h>

#include "event/schema.h"
#include "topic/history/graph/signers.h"

static const char proof_prefix[] = "alder/join/1";
static const char hint_prefix[] = "alder/hint/1";
static const char mask_prefix[] = "alder/mask/1";

/* A proof, or a mandate as it is shown. */
struct claim {
    uint8_t hint[HINT_SIZE];
    uint8_t signature[SIGNATURE_SIZE];
    struct certificate masked; /* Zeroed for a root. */
};

static const struct schema_field claim_fields[] = {
    FIELD(struct claim, hint, "hint", FIELD_FIXED),
    FIELD(struct claim, signature, "signature", FIELD_FIXED),
    FIELD_OPTIONAL(struct claim, masked, "device", FIELD_FIXED),
};
static const struct schema claim_schema = SCHEMA(claim_fields);

static const struct schema_field fields[] = {
    FIELD_OPTIONAL(struct credentials, proofs, "proofs", FIELD_LIST),
    FIELD_OPTIONAL(struct credentials, mandates, "mandates", FIELD_LIST),
    FIELD_OPTIONAL(struct credentials, rules, "rules", FIELD_FIXED),
    FIELD_OPTIONAL(struct credentials, descriptor, "descriptor", FIELD_BYTES),
    FIELD_OPTIONAL(struct credentials, removed, "removed", FIELD_BOOL),
    FIELD_OPTIONAL(struct credentials, revoked, "revoked", FIELD_LIST),
};
static const struct schema schema = SCHEMA(fields);

/* ---- Credit ---- */

void credit_free(struct credit *credit)
{
    free(credit->readers.items);
    free(credit->givers.items);
    free(credit->devices.items);
    *credit = (struct credit){0};
}

bool credit_end_if_revoked(struct credit *credit, const struct history_node *node)
{
    for (size_t i = 0; i < credit->devices.count; i++) {
        const struct proven_device *device = &credit->devices.items[i];
        if (signers_is_revoked(node, &device->peer, &device->certificate.device)) {
            credit_free(credit);
            return true;
        }
    }
    return false;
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

static void hash_in_venue(uint8_t digest[crypto_hash_sha256_BYTES], const char *prefix, const struct venue *venue,
                          const uint8_t named[PEER_ID_SIZE])
{
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, (const uint8_t *)prefix, strlen(prefix));
    crypto_hash_sha256_update(&hash, venue->topic.bytes, CID_SIZE);
    crypto_hash_sha256_update(&hash, venue->other.binding.hash, BINDING_HASH_SIZE);
    crypto_hash_sha256_update(&hash, named, PEER_ID_SIZE);
    crypto_hash_sha256_final(&hash, digest);
}

void credentials_hint(uint8_t out[HINT_SIZE], const struct venue *venue, const uint8_t named[PEER_ID_SIZE])
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    hash_in_venue(digest, hint_prefix, venue, named);
    memcpy(out, digest, HINT_SIZE);
}

/* Masks or unmasks it. In the clear, a certificate would let a stranger follow a device from link to link. */
static struct certificate mask(const struct certificate *certificate, const struct venue *venue,
                               const struct peer_id *signer, const uint8_t signature[SIGNATURE_SIZE])
{
    struct certificate out = {0};
    uint8_t key[crypto_stream_chacha20_ietf_KEYBYTES];
    if (peer_id_is_none(&certificate->device))
        return out;
    hash_in_venue(key, mask_prefix, venue, signer->bytes);
    crypto_stream_chacha20_ietf_xor((uint8_t *)&out, (const uint8_t *)certificate, sizeof out, signature, key);
    return out;
}

static void add_claim(struct message_list *list, const struct venue *venue, const struct peer_id *signer,
                      const struct certificate *certificate, const uint8_t signature[SIGNATURE_SIZE])
{
    struct claim claim = {.masked = mask(certificate, venue, signer, signature)};
    credentials_hint(claim.hint, venue, signer->bytes);
    memcpy(claim.signature, signature, SIGNATURE_SIZE);
    schema_write(&list->items, &claim_schema, &claim);
    list->count++;
}

void credentials_add_proof(struct message_list *proofs, const struct venue *venue, const struct identity *identity)
{
    uint8_t signature[SIGNATURE_SIZE];
    if (binding_sign(signature, &venue->other.binding, proof_prefix, topic_of(venue), identity, NULL) == ALDER_OK)
        add_claim(proofs, venue, &identity->id, &identity->certificate, signature);
    else
        proofs->items.failed = true;
}

void credentials_add_mandate(struct message_list *mandates, const struct venue *venue, const struct mandate *mandate)
{
    add_claim(mandates, venue, &mandate->giver, &mandate->certificate, mandate->signature);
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
    bool are_mandates;
    struct signature_batch batch;
    struct proven_device signers[PROOFS_MAX]; /* For each check of the batch. */
};

static void claims_free(struct claims *claims)
{
    signature_batch_free(&claims->batch);
}

static enum alder_status read_claims(struct claims *out, struct dag_list list, struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(list.items, err);
    for (out->count = 0; out->count < list.count; out->count++)
        schema_read(&reader, &claim_schema, &out->items[out->count]);
    return reader.status;
}

/* Moves the claims that have the reader's hint into the batch. A keeper can have one from each of its devices. */
static void match_claims(struct claims *claims, const struct venue *venue, const struct peer_id *reader,
                         const uint8_t hint[HINT_SIZE])
{
    for (size_t i = claims->count; i-- > 0;) {
        const struct claim *claim = &claims->items[i];
        if (memcmp(claim->hint, hint, HINT_SIZE) != 0)
            continue;
        struct certificate certificate = mask(&claim->masked, venue, reader, claim->signature);
        claims->signers[claims->batch.checks.count] = (struct proven_device){*reader, certificate};
        if (claims->are_mandates) {
            struct mandate mandate = {venue->topic, venue->other.keeper, *reader, .certificate = certificate};
            memcpy(mandate.signature, claim->signature, SIGNATURE_SIZE);
            mandate_add_check(&claims->batch, &mandate);
        } else {
            binding_add_check(&claims->batch, &venue->other.binding, proof_prefix, topic_of(venue), reader,
                              &certificate, claim->signature);
        }
        claims->items[i] = claims->items[--claims->count];
    }
}

static enum alder_status judge_claims(struct credit *out, proven_devices *revoked, struct claims *claims,
                                      const struct history_node *node, struct alder_error *err)
{
    TRY(signature_batch_run(&claims->batch, node->verifier, err));
    for (size_t i = 0; i < claims->batch.checks.count; i++) {
        const struct proven_device *signer = &claims->signers[i];
        if (!claims->batch.checks.items[i].holds)
            continue;
        if (signers_is_revoked(node, &signer->peer, &signer->certificate.device)) {
            TRY(ARRAY_APPEND(revoked, *signer, err));
            continue;
        }
        if (!peer_id_is_none(&signer->certificate.device))
            TRY(ARRAY_APPEND(&out->devices, *signer, err));
        if (claims->are_mandates)
            TRY(ARRAY_APPEND(&out->givers, signer->peer, err));
        else if (!credit_has_reader(out, &signer->peer))
            TRY(ARRAY_APPEND(&out->readers, signer->peer, err));
    }
    return ALDER_OK;
}

enum alder_status credentials_check(struct credit *out, proven_devices *revoked, const struct credentials *credentials,
                                    const struct venue *venue, struct dag_list readers, const struct history_node *node,
                                    struct alder_error *err)
{
    SCOPED(claims_free) struct claims proofs = {0}, mandates = {.are_mandates = true};
    TRY(read_claims(&proofs, credentials->proofs, err));
    TRY(read_claims(&mandates, credentials->mandates, err));
    if (peer_id_is_none(&venue->other.keeper))
        mandates.count = 0;
    for (size_t i = 0; i < readers.count && proofs.count + mandates.count > 0; i++) {
        struct peer_id reader = peer_list_at(readers, i);
        uint8_t hint[HINT_SIZE];
        credentials_hint(hint, venue, reader.bytes);
        match_claims(&proofs, venue, &reader, hint);
        match_claims(&mandates, venue, &reader, hint);
    }
    TRY(judge_claims(out, revoked, &proofs, node, err));
    return judge_claims(out, revoked, &mandates, node, err);
}
