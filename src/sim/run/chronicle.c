#include "sim/run/chronicle.h"

#include <stdlib.h>

#include "topic/history/graph/writer.h"
#include "topic/rules/policy.h"
#include "topic/rules/privacy.h"

enum { BUNDLE_FRAME_MAX = 16 };

void chronicle_init(struct chronicle *chronicle, struct workload *workload)
{
    *chronicle = (struct chronicle){.stage = workload->stage, .cast = workload->cast, .workload = workload};
    map_init(&chronicle->seals, sizeof(struct cid), sizeof(struct run_seal *), NULL);
    map_init(&chronicle->descriptors, sizeof(struct cid), sizeof(struct descriptor *), NULL);
}

void chronicle_free(struct chronicle *chronicle)
{
    for (size_t i = 0; i < chronicle->seals.count; i++) {
        struct run_seal *seal = map_object_at(&chronicle->seals, i);
        buffer_free(&seal->whole);
        free(seal->after.items);
        free(seal->events.items);
        free(seal->deleted.items);
        free(seal);
    }
    for (size_t i = 0; i < chronicle->descriptors.count; i++)
        descriptor_release(map_object_at(&chronicle->descriptors, i));
    map_free(&chronicle->seals);
    map_free(&chronicle->descriptors);
    key_set_free(&chronicle->keys);
    buffer_free(&chronicle->plain);
}

const struct descriptor *chronicle_newer(const struct descriptor *a, const struct descriptor *b)
{
    return a == NULL || (b != NULL && descriptor_compare(b, a) > 0) ? b : a;
}

/* NULL if no node has it. */
static const struct cipher_key *find_key(struct chronicle *chronicle, const struct event *event)
{
    const struct cast *cast = chronicle->cast;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    for (size_t i = 0; i < cast->actors.count && !key_set_find(&chronicle->keys, event->key_id.data); i++)
        if (actor_opens(cast->actors.items[i], &event->topic, key_id_of(event->key_id.data), &key))
            stage_check(chronicle->stage, key_set_add(&chronicle->keys, &key, &chronicle->stage->err));
    return key_set_find(&chronicle->keys, event->key_id.data);
}

struct run_event *chronicle_identify(struct chronicle *chronicle, const struct run_topic *topic, struct event event)
{
    const struct cipher_key *key = event_is_encrypted(&event) ? find_key(chronicle, &event) : NULL;
    struct key_id id = key != NULL ? key_id_of(event.key_id.data) : (struct key_id){{0}};
    if (event_is_encrypted(&event) &&
        (key == NULL || privacy_decrypt(&event, &chronicle->plain, key, NULL) != ALDER_OK))
        return NULL;
    struct run_event *found = workload_event(chronicle->workload, event.payload);
    bool genuine = found != NULL && found->topic == topic && found->author != NULL &&
                   peer_id_equal(&event.author, actor_id(found->author));
    if (genuine && key != NULL)
        found->key = id;
    return genuine ? found : NULL;
}

static const struct descriptor *enter_descriptor(struct chronicle *chronicle, const struct bundle *bundle)
{
    struct stage *stage = chronicle->stage;
    struct descriptor *named = map_object(&chronicle->descriptors, &bundle->seal.descriptor);
    if (named != NULL || !stage_check(stage, descriptor_decode(&named, bundle->descriptor, &stage->err)))
        return named;
    struct descriptor **entry = map_put(&chronicle->descriptors, &named->cid);
    if (stage_has(stage, entry))
        return *entry = named;
    descriptor_release(named);
    return NULL;
}

static void enter_events(struct chronicle *chronicle, struct run_seal *seal, const struct bundle *bundle)
{
    struct workload *workload = chronicle->workload;
    struct dag_list rest = bundle->bodies;
    for (size_t i = 0; i < bundle->seal.events.count; i++) {
        struct listed_event listed = seal_listed_event(&bundle->seal, i);
        bool is_request = !cid_is_none(&listed.request);
        struct run_event *event = map_object(&workload->events_by_cid, is_request ? &listed.request : &listed.cid);
        struct slice body;
        struct event decoded;
        if (bundle_next_body(&rest, &body) && event_decode(&decoded, body, NULL) == ALDER_OK &&
            (!event_is_encrypted(&decoded) || find_key(chronicle, &decoded)))
            event = chronicle_identify(chronicle, seal->topic, decoded);
        if (!STAGE_APPEND(chronicle->stage, &seal->events, event) || event == NULL)
            continue;
        workload_name(workload, event, &listed.cid);
        if (is_request)
            workload_name(workload, event, &listed.request);
        event->seals++;
        if (seal_key_compare(&seal->key, &event->last_key) > 0)
            event->last_key = seal->key;
    }
}

/* Signing is deterministic, so a deletion is genuine if its deleter would sign the same bytes. */
static bool is_signed_by(const struct deletion *deletion, const struct actor *actor)
{
    SCOPED(buffer_free) struct buffer own = {0};
    return deletion_encode(&own, &deletion->topic, &deletion->target, &actor->node->identity, NULL) == ALDER_OK &&
           slice_equal(buffer_view(&own), deletion->encoded);
}

static void enter_deletions(struct chronicle *chronicle, struct run_seal *seal, struct dag_list rest)
{
    for (struct deletion deletion; deletion_next(&rest, &deletion);) {
        struct run_event *event = map_object(&chronicle->workload->events_by_cid, &deletion.target);
        if (event != NULL && policy_may_delete(seal->rules, &deletion.deleter) &&
            (is_signed_by(&deletion, event->author) || is_signed_by(&deletion, seal->topic->owner)))
            STAGE_APPEND(chronicle->stage, &seal->deleted, event);
    }
}

static bool is_history(const struct bundle *bundle)
{
    struct dag_list rest = bundle->bodies;
    struct slice body;
    struct event event;
    return bundle_next_body(&rest, &body) && event_decode(&event, body, NULL) == ALDER_OK &&
           workload_is_history(event.payload);
}

static struct run_topic *find_topic(const struct chronicle *chronicle, const struct cid *id)
{
    for (size_t i = 0; i < chronicle->stage->plan->topics; i++)
        if (cid_equal(&chronicle->cast->topics[i].id, id))
            return &chronicle->cast->topics[i];
    return NULL;
}

struct run_seal *chronicle_seal(struct chronicle *chronicle, const struct bundle *bundle)
{
    struct stage *stage = chronicle->stage;
    if (stage->plan->history > 0 && is_history(bundle))
        return NULL;
    struct cid cid = cid_of(bundle->seal.encoded);
    struct run_seal *seal = map_object(&chronicle->seals, &cid);
    if (seal != NULL)
        return seal;
    struct run_topic *topic = find_topic(chronicle, &bundle->seal.topic);
    const struct descriptor *rules = topic != NULL ? enter_descriptor(chronicle, bundle) : NULL;
    if (rules == NULL || !stage_has(stage, seal = map_add_object(&chronicle->seals, &cid, sizeof *seal)))
        return NULL;
    size_t bare_size = bundle->seal.encoded.len + bundle->descriptor.len, count = bundle->seal.events.count;
    *seal = (struct run_seal){.topic = topic,
                              .place = topic->seals.count,
                              .key = {bundle->seal.clock, cid},
                              .publisher = bundle->seal.publisher,
                              .rules = rules,
                              .made_us = stage->world->now_us,
                              .bytes = writer_cost(bare_size + bundle->bodies.items.len + BUNDLE_FRAME_MAX, count),
                              .bare_bytes = writer_cost(bare_size + BUNDLE_FRAME_MAX, count),
                              .is_copy = !cid_is_none(&bundle->seal.carried)};
    topic->rules = chronicle_newer(topic->rules, rules);
    for (size_t i = 0; i < bundle->seal.after.count; i++) {
        struct cid link = dag_link_at(bundle->seal.after, i);
        struct run_seal *parent = map_object(&chronicle->seals, &link);
        if (parent != NULL)
            STAGE_APPEND(stage, &seal->after, parent);
    }
    enter_events(chronicle, seal, bundle);
    enter_deletions(chronicle, seal, bundle->seal.deletes);
    if (stage->plan->lying > 0)
        bundle_write(&seal->whole, bundle->seal.encoded, bundle->descriptor, bundle->bodies);
    bool entered = stage_check(stage, buffer_status(&seal->whole, &stage->err)) && seal->events.count == count &&
                   STAGE_APPEND(stage, &topic->seals, seal);
    return entered ? seal : NULL;
}
