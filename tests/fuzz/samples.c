#include "tests/fuzz/samples.h"

#include "event/bundle.h"
#include "event/headers.h"
#include "event/value_entry.h"
#include "tests/fuzz/fuzz.h"
#include "topic/rules/privacy.h"

const struct sample_cast *sample_cast(void)
{
    static struct sample_cast cast;
    if (cid_is_none(&cast.topic)) {
        identity_from_seed(&cast.owner, (uint8_t[IDENTITY_SEED_SIZE]){1});
        identity_from_seed(&cast.guest, (uint8_t[IDENTITY_SEED_SIZE]){2});
        MUST(keyring_add(&cast.keyring, &cast.owner, NULL));
        MUST(keyring_add(&cast.keyring, &cast.guest, NULL));
        cast.topic = topic_id_of(&cast.owner.id, SAMPLE_NAME);
    }
    return &cast;
}

const struct cipher_key *sample_key(void)
{
    static struct cipher_key key;
    cipher_key_from_secret(&key, (uint8_t[CIPHER_SECRET_SIZE]){1});
    return &key;
}

/* An event if the author is the owner, and otherwise a request. */
static void write_event(struct buffer *out, const struct descriptor *descriptor, const struct identity *author,
                        struct cid parent, struct random *random)
{
    const struct sample_cast *cast = sample_cast();
    struct buffer headers = {0}, encrypted = {0};
    MUST(headers_encode(&headers, &(struct header){slice_from_text("key"), slice_from_text("k")}, 1, NULL));
    struct event event = {
        .topic = cast->topic,
        .parent = parent,
        .payload = slice_from_text("hello"),
        .subject = slice_from_text("a/b"),
        .headers = buffer_view(&headers),
        .write = write_kind_encoded(author == &cast->owner ? WRITE_SET : WRITE_UNSET),
        .author = author->id,
        .publisher = author == &cast->owner ? author->id : (struct peer_id){{0}},
        .created = slice_from_text("2026-12-25T08:00:00.000Z"),
    };
    random_fill(random, event.nonce, sizeof event.nonce);
    if (descriptor_is_private(descriptor))
        MUST(privacy_encrypt(&event, &encrypted, sample_key(), random, NULL));
    MUST(author == &cast->owner ? event_encode(out, &event, NULL) : request_encode(out, &event, author, NULL));
    buffer_free(&encrypted);
    buffer_free(&headers);
}

/* The two events contend for one slot, and the second vacates another. */
static struct dag_list write_values(struct buffer *out, uint64_t stamp, const struct cid *replaced)
{
    struct value_entry entry = {.slot = value_slot_of_subject(slice_from_text("a/b")), .stamp = stamp};
    replaced_writes_add(&entry.replaced, replaced);
    value_entry_write(out, &entry);
    entry.index = 1;
    value_entry_write(out, &entry);
    entry.slot.bytes[0]++;
    value_entry_write(out, &entry);
    return (struct dag_list){3, buffer_view(out)};
}

struct sample sample_make(const struct sample *previous, struct rules_change change, uint64_t ttl_ms)
{
    const struct sample_cast *cast = sample_cast();
    struct sample sample = {0};
    struct random random;
    random_init_number(&random, previous ? previous->descriptor->version : 0);
    struct signing signing = {&cast->owner, 1, &random};
    MUST(previous ? descriptor_update(&sample.descriptor, previous->descriptor, &change, &signing, NULL)
                  : descriptor_create(&sample.descriptor, SAMPLE_NAME, &change, &signing, NULL));

    struct cid none = {{0}}, ids[2];
    struct cid last_seen = previous ? cid_of(buffer_view(&previous->events[1])) : none;
    write_event(&sample.events[0], sample.descriptor, &cast->owner, last_seen, &random);
    write_event(&sample.request, sample.descriptor, &cast->guest, none, &random);
    ids[0] = cid_of(buffer_view(&sample.events[0]));
    MUST(request_publish(&sample.events[1], buffer_view(&sample.request), &cast->owner.id, &ids[0], NULL));
    ids[1] = cid_of(buffer_view(&sample.events[1]));

    struct cid after = previous ? cid_of(buffer_view(&previous->seal)) : none;
    struct seal_draft draft = {cast->topic, sample.descriptor->cid,     &after,          previous != NULL, ids,
                               2,           sample.descriptor->version, .ttl_ms = ttl_ms};
    struct buffer values = {0};
    draft.values = write_values(&values, draft.clock, &last_seen);
    MUST(seal_encode(&sample.seal, &draft, &cast->owner, NULL));
    buffer_free(&values);
    struct buffer bodies = {0};
    for (size_t i = 0; i < 2; i++)
        dag_write_bytes(&bodies, buffer_view(&sample.events[i]));
    bundle_write(&sample.bundle, buffer_view(&sample.seal), sample.descriptor->encoded,
                 (struct dag_list){2, buffer_view(&bodies)});
    buffer_free(&bodies);
    return sample;
}

void sample_free(struct sample *sample)
{
    descriptor_release(sample->descriptor);
    buffer_free(&sample->request);
    buffer_free(&sample->events[0]);
    buffer_free(&sample->events[1]);
    buffer_free(&sample->seal);
    buffer_free(&sample->bundle);
}
