/* Every object's decoder on the same bytes, and what is then done with each. */
#include <jansson.h>

#include "event/bundle.h"
#include "event/dag.h"
#include "event/headers.h"
#include "event/topic_record.h"
#include "event/value_entry.h"
#include "node/control/envelope.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/samples.h"
#include "tests/support/dag_items.h"
#include "topic/replicate/requests/refusal.h"
#include "topic/rules/descriptor_keys.h"
#include "topic/rules/grant.h"
#include "topic/rules/privacy.h"
#include "topic/rules/succession.h"

static struct alder_error err;
static struct sample private_sample;

static void make_private_sample(void)
{
    struct peer_ids guest = {&sample_cast()->guest.id, 1};
    if (!private_sample.descriptor)
        private_sample = sample_make(NULL, (struct rules_change){.add_readers = guest, .add_requesters = guest}, 0);
}

/* Canonical means that a value has one encoding, so writing what was read gives the same bytes. */
static bool try_any_value(struct slice input)
{
    struct buffer out = {0};
    struct dag_reader reader = dag_reader_of(input, &err);
    dag_skip(&reader);
    bool valid = dag_finish(&reader) == ALDER_OK;
    assert((dag_to_json(&out, input, &err) == ALDER_OK) == valid);
    for (size_t i = 0; valid && i < out.len; i++)
        assert(out.data[i] >= ' ');
    if (valid) {
        json_error_t fault;
        json_t *parsed =
            json_loadb((char *)out.data, out.len, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
        assert(parsed || json_error_code(&fault) == json_error_null_byte_in_key); /* Valid JSON that jansson refuses. */
        json_decref(parsed);
        buffer_clear(&out);
        for (reader = dag_reader_of(input, &err); reader.rest.len > 0;) {
            struct dag_item item = dag_read(&reader);
            dag_write(&out, &item);
        }
        assert(slice_equal(buffer_view(&out), input));
    }
    buffer_free(&out);
    return valid;
}

static void try_decrypting(struct event event)
{
    struct buffer plain = {0};
    privacy_is_wrapped_for_device(&event, &event.author);
    if (event_is_encrypted(&event) && privacy_decrypt(&event, &plain, sample_key(), &err) == ALDER_OK)
        MUST(event_check_content(&event, &err));
    buffer_free(&plain);
}

static bool try_event(struct slice input)
{
    struct event event;
    if (event_decode(&event, input, &err) != ALDER_OK)
        return false;
    struct header header;
    for (struct dag_reader at = headers_begin(event.headers); headers_next(&at, &header);)
        assert(!memchr(header.value.data, 0, header.value.len));
    try_decrypting(event);
    if (request_decode(&event, input, &err) == ALDER_OK) {
        struct buffer published = {0};
        struct cid restored, id = cid_of(input);
        MUST(request_publish(&published, input, &sample_cast()->owner.id, &event.parent, &err));
        MUST(request_id(&restored, buffer_view(&published), LINKING_CUSTOM, &err));
        assert(cid_equal(&restored, &id));
        buffer_free(&published);
    }
    return true;
}

static bool try_descriptor(struct slice input)
{
    struct descriptor *descriptor, *next;
    if (descriptor_decode_verified(&descriptor, input, NULL, &err) != ALDER_OK)
        return false;
    struct subtopic subtopic;
    for (struct dag_list rest = descriptor->subtopics; subtopic_next(&rest, &subtopic);)
        assert(subtopic.name.text[0] != '\0');
    SCOPED(key_set_free) struct key_set keys = {0};
    MUST(descriptor_open_keys(&keys, descriptor, &sample_cast()->owner, &err));

    struct random random;
    random_init_number(&random, 1);
    struct signing signing = {&sample_cast()->owner, 1, &random};
    struct rules_change change = {.remove = {&sample_cast()->guest.id, 1}};
    if (descriptor_update(&next, descriptor, &change, &signing, &err) == ALDER_OK && next) {
        MUST(descriptor_check_succession(next, descriptor, &err));
        descriptor_release(next);
    }
    descriptor_release(descriptor);
    return true;
}

static bool try_others(struct slice input)
{
    struct seal seal;
    struct bundle bundle;
    struct refusal refusal;
    struct envelope envelope;
    if (seal_decode(&seal, input, &err) == ALDER_OK) {
        struct signature_batch batch = {0};
        seal_add_check(&batch, &seal);
        for (size_t i = 0; i < seal.events.count; i++)
            (void)seal_listed_event(&seal, i);
        struct value_entries entries = {seal.values, .clock = seal.clock};
        for (struct value_entry entry; value_entries_next(&entries, &entry);)
            (void)seal_listed_event(&seal, entry.index);
        for (struct deletion deletion; deletion_next(&seal.deletes, &deletion);)
            deletion_add_check(&batch, &deletion);
        return signature_batch_require(&batch, NULL, &err) == ALDER_OK;
    }
    if (bundle_decode(&bundle, input, &err) == ALDER_OK)
        return bundle_check_hashes(&bundle, &err) == ALDER_OK &&
               bundle_check_tombstones(&bundle, &sample_cast()->owner.id, NULL, &err) == ALDER_OK;
    if (refusal_decode(&refusal, input, &err) == ALDER_OK) {
        refusal_explain(&refusal, &err);
        return refusal_verify(&refusal, input, NULL, &err) == ALDER_OK;
    }
    return envelope_decode(&envelope, input, &err) == ALDER_OK && envelope.body.len > 0;
}

static bool try_record(struct slice input)
{
    struct topic_record record;
    return topic_record_decode_verified(&record, input, NULL, &err) == ALDER_OK;
}

static bool try_grant(struct slice input)
{
    SCOPED(key_set_free) struct key_set keys = {0};
    struct topic_record record;
    struct grant grant;
    if (topic_record_decode(&record, input, &err) != ALDER_OK || !grant_decode(&grant, &record))
        return false;
    MUST(end_is_ok(grant_open_box(&keys, &grant, &sample_cast()->guest, &err)));
    MUST(end_is_ok(grant_open_under(&keys, &grant, sample_key(), &err)));
    assert(keys.count <= grant_key_count(&grant));
    return true;
}

static bool run(struct slice input)
{
    make_private_sample();
    bool canonical = try_any_value(input);
    int kinds = try_event(input) + try_descriptor(input) + try_others(input) + try_record(input) + try_grant(input);
    assert(canonical || kinds == 0);
    return kinds > 0;
}

static void seed_sample(const struct sample *sample)
{
    const struct buffer *parts[] = {&sample->request, &sample->events[0], &sample->events[1], &sample->seal,
                                    &sample->bundle};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        fuzz_add_seed(buffer_view(parts[i]));
    fuzz_add_seed(sample->descriptor->encoded);
}

/* A seal that lists a request and its deletion, and its bundle with the tombstone. */
static void seed_deletion(const struct sample_cast *cast)
{
    SCOPED(buffer_free) struct buffer deletion = {0}, request = {0}, seal = {0}, bundle = {0};
    const struct cid *any = &cast->topic;
    MUST(deletion_encode(&deletion, &cast->topic, any, &cast->guest, &err));
    seal_write_request(&request, 0, any, &cast->guest.id);
    struct seal_draft draft = {cast->topic,
                               *any,
                               .events = any,
                               .event_count = 1,
                               .clock = 1,
                               .requests = {1, buffer_view(&request)},
                               .deletes = {1, buffer_view(&deletion)},
                               .carried = *any,
                               .unlinked = true};
    MUST(seal_encode(&seal, &draft, &cast->owner, &err));
    bundle_write(&bundle, buffer_view(&seal), (struct slice){0}, draft.deletes);
    fuzz_add_seed(buffer_view(&seal));
    fuzz_add_seed(buffer_view(&bundle));
}

static void seed_records(const struct sample_cast *cast)
{
    struct buffer out = {0};
    struct identity device = cast->guest;
    device.id = cast->owner.id;
    device.certificate = certificate_make(&cast->owner, &cast->guest.id);
    topic_record_write_certificate(&out, &cast->owner.id, &device.certificate);
    fuzz_take_seed(&out);
    topic_record_write_revocation(&out, &cast->owner, &cast->guest.id);
    fuzz_take_seed(&out);
    SCOPED(buffer_free) struct buffer fields = {0};
    dag_write_map(&fields, 1);
    dag_write_text(&fields, slice_from_text("revoked"));
    dag_write_bytes(&fields, (struct slice){cast->guest.id.bytes, PEER_ID_SIZE});
    MUST(topic_record_encode(&out, RECORD_CUT, &cast->topic, buffer_view(&fields), &device, &err));
    fuzz_take_seed(&out);
}

static void seed_grant(const struct sample_cast *cast, size_t key_count)
{
    SCOPED(buffer_free) struct buffer fields = {0}, record = {0};
    struct random random;
    random_init_number(&random, 1);
    const struct cipher_key keys[] = {*sample_key(), *sample_key()};
    struct grant_draft draft = {cast->topic,        &cast->owner,    keys, key_count,
                                {{key_count == 1}}, &cast->guest.id, 1,    .under = keys};
    MUST(grant_write(&fields, &draft, &random, &err));
    MUST(topic_record_encode(&record, RECORD_GRANT, &cast->topic, buffer_view(&fields), &cast->owner, &err));
    fuzz_add_seed(buffer_view(&record));
}

static void seed(void)
{
    const struct sample_cast *cast = sample_cast();
    make_private_sample();
    struct sample samples[] = {
        sample_make(NULL, (struct rules_change){.anyone_requests = true, .set_retain = true, .retain = {9999, 9999}},
                    500),
        sample_make(&private_sample, (struct rules_change){.remove = {&cast->guest.id, 1}}, 0),
    };
    seed_sample(&private_sample);
    seed_deletion(cast);
    seed_records(cast);
    seed_grant(cast, 1);
    seed_grant(cast, 2);
    for (size_t i = 0; i < 2; i++) {
        seed_sample(&samples[i]);
        sample_free(&samples[i]);
    }

    struct descriptor *derived;
    MUST(descriptor_derive(&derived, name_for_users(NAME_DIRECT, &cast->owner.id, &cast->guest.id).text, &err));
    fuzz_add_seed(derived->encoded);
    descriptor_release(derived);
    struct buffer out = {0};
    MUST(refusal_encode(&out, &cast->topic, &cast->topic, "no", &cast->owner, &err));
    fuzz_take_seed(&out);
    envelope_write(&out, &(struct envelope){.body = slice_from_text("hi"), .from_bus = 1, .id = 2, .timeout_ms = 3});
    fuzz_take_seed(&out);
}

const struct fuzz_target fuzz_target = {seed, run, 4000};
