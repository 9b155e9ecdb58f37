#include "topic/rules/grant.h"

#include <assert.h>
#include <sodium.h>

#include "event/schema.h"

#define NONCE_PREFIX "alder/grant/1"

enum { FORM = 1, TAG_SIZE = 8 };

struct box {
    uint8_t tag[TAG_SIZE];
    uint8_t key[crypto_box_MACBYTES + CIPHER_SECRET_SIZE];
};

static const struct schema_field to_fields[] = {
    FIELD(struct grant_to, boxes, "boxes", FIELD_BYTES),
    FIELD(struct grant_to, sender, "sender", FIELD_FIXED),
};
static const struct schema to_schema = SCHEMA(to_fields);

static const struct schema_field under_fields[] = {
    FIELD(struct grant_under, box, "box", FIELD_BYTES),
    FIELD(struct grant_under, key, "key", FIELD_FIXED),
};
static const struct schema under_schema = SCHEMA(under_fields);

static const struct schema_field also_fields[] = {
    FIELD(struct grant_also, box, "box", FIELD_BYTES),
    FIELD(struct grant_also, keys, "keys", FIELD_LIST),
};
static const struct schema also_schema = SCHEMA(also_fields);

static const struct schema_field grant_fields[] = {
    FIELD_OPTIONAL_STRUCT(struct grant, to, "to", &to_schema),
    FIELD(struct grant, key, "key", FIELD_FIXED),
    FIELD_OPTIONAL_STRUCT(struct grant, also, "also", &also_schema),
    FIELD(struct grant, form, "form", FIELD_UINT),
    FIELD_OPTIONAL(struct grant, epoch, "epoch", FIELD_FIXED),
    FIELD_OPTIONAL(struct grant, rules, "rules", FIELD_FIXED),
    FIELD_OPTIONAL_STRUCT(struct grant, under, "under", &under_schema),
};
static const struct schema grant_schema = SCHEMA(grant_fields);

/* ---- What binds a box to its grant ---- */

static void make_tag(uint8_t out[TAG_SIZE], const struct grant *grant, const struct peer_id *recipient)
{
    uint8_t input[GRANT_SENDER_SIZE + PEER_ID_SIZE];
    memcpy(input, grant->to.sender, GRANT_SENDER_SIZE);
    memcpy(input + GRANT_SENDER_SIZE, recipient->bytes, PEER_ID_SIZE);
    memcpy(out, cid_of((struct slice){input, sizeof input}).bytes, TAG_SIZE);
}

static int compare_tags(const void *a, const void *b)
{
    return memcmp(a, b, TAG_SIZE);
}

size_t grant_box_count(const struct grant *grant)
{
    return grant->to.boxes.len / sizeof(struct box);
}

static const struct box *find_box(const struct grant *grant, const struct peer_id *recipient)
{
    uint8_t tag[TAG_SIZE];
    if (grant->to.boxes.len == 0)
        return NULL;
    make_tag(tag, grant, recipient);
    return bsearch(tag, grant->to.boxes.data, grant_box_count(grant), sizeof(struct box), compare_tags);
}

bool grant_has_box(const struct grant *grant, const struct peer_id *recipient)
{
    return find_box(grant, recipient) != NULL;
}

/* A box that is copied beside other tags, or under another signer or epoch, does not open. */
static void make_nonce(uint8_t out[crypto_hash_sha256_BYTES], const struct grant *grant)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)NONCE_PREFIX, strlen(NONCE_PREFIX));
    crypto_hash_sha256_update(&state, grant->topic.bytes, CID_SIZE);
    crypto_hash_sha256_update(&state, grant->signer.bytes, PEER_ID_SIZE);
    crypto_hash_sha256_update(&state, grant->key.bytes, KEY_ID_SIZE);
    crypto_hash_sha256_update(&state, grant->epoch.bytes, sizeof grant->epoch.bytes);
    crypto_hash_sha256_update(&state, grant->to.sender, GRANT_SENDER_SIZE);
    for (size_t i = 0; i < grant_box_count(grant); i++)
        crypto_hash_sha256_update(&state, grant->to.boxes.data + i * sizeof(struct box), TAG_SIZE);
    crypto_hash_sha256_final(&state, out);
}

static void write_under_binding(struct buffer *out, const struct grant *grant)
{
    buffer_append(out, grant->topic.bytes, CID_SIZE);
    buffer_append(out, grant->under.key.bytes, KEY_ID_SIZE);
    buffer_append(out, grant->key.bytes, KEY_ID_SIZE);
}

static void write_also_binding(struct buffer *out, const struct grant *grant)
{
    buffer_append(out, grant->topic.bytes, CID_SIZE);
    buffer_append(out, grant->key.bytes, KEY_ID_SIZE);
    for (size_t i = 0; i < grant->also.keys.count; i++)
        buffer_append(out, grant_key_at(grant, i).bytes, KEY_ID_SIZE);
}

/* ---- Writing ---- */

/* What the grant's slices point into. */
struct parts {
    struct buffer boxes, under, ids, also, binding;
};

static void parts_free(struct parts *parts)
{
    buffer_free(&parts->boxes);
    buffer_free(&parts->under);
    buffer_free(&parts->ids);
    buffer_free(&parts->also);
    buffer_free(&parts->binding);
}

/* Each box holds its recipient's key until the tags are in order, and the nonce is known. A recipient that is no key
 * keeps a box of zeros, so that nobody grants to it again. */
static void seal_box(struct box *box, const struct cipher_key *key, const uint8_t *nonce, const uint8_t *secret)
{
    uint8_t public[crypto_box_PUBLICKEYBYTES];
    if (crypto_sign_ed25519_pk_to_curve25519(public, box->key) != 0 ||
        crypto_box_easy(box->key, key->secret, CIPHER_SECRET_SIZE, nonce, public, secret) != 0)
        memset(box->key, 0, sizeof box->key);
}

static enum alder_status write_boxes(struct grant *grant, struct buffer *storage, const struct grant_draft *draft,
                                     const struct cipher_key *key, struct random *random, struct alder_error *err)
{
    struct box *boxes = (struct box *)buffer_extend(storage, draft->recipient_count * sizeof *boxes);
    if (!boxes)
        return error_no_memory(err);
    uint8_t secret[crypto_box_SECRETKEYBYTES], nonce[crypto_hash_sha256_BYTES];
    random_fill(random, secret, sizeof secret);
    crypto_scalarmult_base(grant->to.sender, secret);
    for (size_t i = 0; i < draft->recipient_count; i++) {
        make_tag(boxes[i].tag, grant, &draft->recipients[i]);
        memcpy(boxes[i].key, draft->recipients[i].bytes, PEER_ID_SIZE);
    }
    qsort(boxes, draft->recipient_count, sizeof *boxes, compare_tags);
    size_t count = 0;
    for (size_t i = 0; i < draft->recipient_count; i++)
        if (count == 0 || compare_tags(&boxes[count - 1], &boxes[i]) != 0)
            boxes[count++] = boxes[i];
    grant->to.boxes = (struct slice){storage->data, count * sizeof *boxes};
    make_nonce(nonce, grant);
    for (size_t i = 0; i < count; i++)
        seal_box(&boxes[i], key, nonce, secret);
    sodium_memzero(secret, sizeof secret);
    return ALDER_OK;
}

static enum alder_status encrypt_keys(struct buffer *out, const struct cipher_key *keys, size_t count,
                                      const struct cipher_key *under, const struct buffer *binding,
                                      struct random *random, struct alder_error *err)
{
    /* With the room reserved, no reallocation leaves a copy of the secrets behind. */
    if (binding->failed || !buffer_reserve(out, CIPHER_OVERHEAD + count * CIPHER_SECRET_SIZE))
        return error_no_memory(err);
    size_t start = cipher_begin(out, random);
    for (size_t i = 0; i < count; i++)
        buffer_append(out, keys[i].secret, CIPHER_SECRET_SIZE);
    cipher_end(out, start, under, buffer_view(binding));
    return ALDER_OK;
}

static enum alder_status write_also(struct grant *grant, struct parts *parts, const struct grant_draft *draft,
                                    const struct cipher_key *carrier, struct random *random, struct alder_error *err)
{
    for (size_t i = 0; i < draft->key_count; i++)
        dag_write_bytes(&parts->ids, (struct slice){draft->keys[i].id, KEY_ID_SIZE});
    TRY(buffer_status(&parts->ids, err));
    grant->also.keys = (struct dag_list){draft->key_count, buffer_view(&parts->ids)};
    write_also_binding(&parts->binding, grant);
    TRY(encrypt_keys(&parts->also, draft->keys, draft->key_count, carrier, &parts->binding, random, err));
    grant->also.box = buffer_view(&parts->also);
    return ALDER_OK;
}

enum alder_status grant_write(struct buffer *out, const struct grant_draft *draft, struct random *random,
                              struct alder_error *err)
{
    assert(draft->key_count > 0 && draft->key_count <= GRANT_KEYS_MAX);
    assert(draft->key_count == 1 || key_epoch_is_none(&draft->epoch));
    SCOPED(parts_free) struct parts parts = {0};
    SCOPED_CIPHER_KEY struct cipher_key key = draft->keys[0];
    if (draft->key_count > 1)
        cipher_key_generate(&key, random);
    struct grant grant = {draft->topic, .signer = *identity_key(draft->signer),
                          .form = FORM, key_id_of(key.id),
                          draft->epoch, .rules = draft->rules};
    if (draft->key_count > 1)
        TRY(write_also(&grant, &parts, draft, &key, random, err));
    if (draft->recipient_count > 0)
        TRY(write_boxes(&grant, &parts.boxes, draft, &key, random, err));
    if (draft->under) {
        grant.under.key = key_id_of(draft->under->id);
        buffer_clear(&parts.binding);
        write_under_binding(&parts.binding, &grant);
        TRY(encrypt_keys(&parts.under, &key, 1, draft->under, &parts.binding, random, err));
        grant.under.box = buffer_view(&parts.under);
    }
    schema_write(out, &grant_schema, &grant);
    return buffer_status(out, err);
}

/* ---- Reading ---- */

static bool also_has_form(const struct grant *grant)
{
    const struct grant_also *also = &grant->also;
    if (also->keys.count == 0)
        return also->box.len == 0;
    return key_epoch_is_none(&grant->epoch) && key_ids_have_form(also->keys, GRANT_KEYS_MAX) &&
           also->box.len == CIPHER_OVERHEAD + also->keys.count * CIPHER_SECRET_SIZE;
}

bool grant_decode(struct grant *out, const struct topic_record *record)
{
    *out = (struct grant){record->topic, record->peer, .signer = *topic_record_key(record)};
    return record->kind == RECORD_GRANT && schema_decode(out, &grant_schema, record->encoded, NULL) == ALDER_OK &&
           out->form == FORM && out->to.boxes.len % sizeof(struct box) == 0 && also_has_form(out) &&
           (out->under.box.len == 0 || out->under.box.len == CIPHER_OVERHEAD + CIPHER_SECRET_SIZE);
}

size_t grant_key_count(const struct grant *grant)
{
    return max_size(1, grant->also.keys.count);
}

struct key_id grant_key_at(const struct grant *grant, size_t index)
{
    return grant->also.keys.count == 0 ? grant->key : key_ids_at(grant->also.keys, index);
}

/* ALDER_END if it does not decrypt. */
static enum alder_status decrypt_keys(struct buffer *out, struct slice box, const struct cipher_key *key,
                                      const struct buffer *binding, struct alder_error *err)
{
    TRY(buffer_status(binding, err));
    enum alder_status status = cipher_decrypt(out, box, key, buffer_view(binding), NULL);
    TRY(buffer_status(out, err));
    return status == ALDER_OK ? ALDER_OK : ALDER_END;
}

/* Takes what a box held as the grant's own key. */
static enum alder_status take_keys(struct key_set *out, const struct grant *grant, const uint8_t *secret,
                                   struct alder_error *err)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    cipher_key_from_secret(&key, secret);
    if (memcmp(key.id, grant->key.bytes, KEY_ID_SIZE) != 0)
        return ALDER_END;
    if (grant->also.keys.count == 0)
        return key_set_add(out, &key, err);
    SCOPED(buffer_wipe_and_free) struct buffer binding = {0}, secrets = {0};
    write_also_binding(&binding, grant);
    TRY(decrypt_keys(&secrets, grant->also.box, &key, &binding, err));
    for (size_t i = 0; i < grant->also.keys.count; i++) {
        cipher_key_from_secret(&key, secrets.data + i * CIPHER_SECRET_SIZE);
        if (memcmp(key.id, grant_key_at(grant, i).bytes, KEY_ID_SIZE) == 0)
            TRY(key_set_add(out, &key, err));
    }
    return ALDER_OK;
}

enum alder_status grant_open_box(struct key_set *out, const struct grant *grant, const struct identity *recipient,
                                 struct alder_error *err)
{
    const struct box *box = find_box(grant, identity_key(recipient));
    if (!box)
        return ALDER_END;
    uint8_t nonce[crypto_hash_sha256_BYTES], own[crypto_box_SECRETKEYBYTES], secret[CIPHER_SECRET_SIZE];
    make_nonce(nonce, grant);
    crypto_sign_ed25519_sk_to_curve25519(own, recipient->secret);
    bool opens = crypto_box_open_easy(secret, box->key, sizeof box->key, nonce, grant->to.sender, own) == 0;
    enum alder_status status = opens ? take_keys(out, grant, secret, err) : ALDER_END;
    sodium_memzero(own, sizeof own);
    sodium_memzero(secret, sizeof secret);
    return status;
}

enum alder_status grant_open_under(struct key_set *out, const struct grant *grant, const struct cipher_key *under,
                                   struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer binding = {0}, secret = {0};
    write_under_binding(&binding, grant);
    TRY(decrypt_keys(&secret, grant->under.box, under, &binding, err));
    return take_keys(out, grant, secret.data, err);
}
