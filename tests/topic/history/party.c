#include "tests/topic/history/party.h"

#include <stdlib.h>

#include "tests/event/samples.h"
#include "tests/support/memory_store.h"
#include "topic/history/graph/facts.h"
#include "topic/history/repair/rebuild.h"
#include "topic/history/repair/repair.h"
#include "topic/history/tables/topic_records.h"
#include "topic/history/write/delete.h"
#include "topic/history/write/records.h"
#include "topic/history/write/sweep.h"

static struct alder_error err;

static enum person root_of(enum person device)
{
    return device == OWNER_PHONE || device == OWNER_TABLET ? OWNER : ALICE;
}

const struct identity *party_person(enum person person)
{
    static struct identity people[SIGNER_COUNT];
    if (peer_id_is_none(&people[OWNER].id)) {
        for (enum person each = 0; each <= NOBODY; each++)
            identity_from_seed(&people[each], (uint8_t[IDENTITY_SEED_SIZE]){(uint8_t)(each + 1)});
        for (enum person each = NOBODY + 1; each < SIGNER_COUNT; each++)
            people[each] = sample_device(&people[root_of(each)], (uint8_t)each);
    }
    return &people[person];
}

struct peer_ids party_only(enum person person)
{
    return (struct peer_ids){&party_person(person)->id, 1};
}

static struct party *allocate(uint64_t seed)
{
    struct party *party = calloc(1, sizeof *party);
    assert_non_null(party);
    random_init_number(&party->random, seed);
    party->now = (struct moment){.steady_ms = 1000, .wall_us = UINT64_C(1798185600000000)};
    return party;
}

static void open_history(struct party *party, const struct peer_id *owner)
{
    party->node = (struct history_node){
        .overlay = overlay_new(memory_store_view(party->memory), 8 << 20),
        .random = &party->random,
        .verifier = party->node.verifier,
        .keyring = &party->keyring,
    };
    assert_ok(facts_load(&party->node, &err));
    assert_ok(history_open(&party->history, &party->node, owner, "news", &err));
    party->topic = party_state(party)->id;
    party_commit(party);
}

struct party *party_new(enum person owner, enum person self, uint64_t seed)
{
    struct party *party = allocate(seed);
    if (self != NOBODY)
        assert_ok(keyring_add(&party->keyring, party_person(self), &err));
    party->memory = memory_store_new(NULL, &party->random);
    open_history(party, owner == NOBODY ? NULL : &party_person(owner)->id);
    return party;
}

struct party *party_create(struct rules_change rules)
{
    struct party *party = party_new(OWNER, OWNER, 1);
    assert_ok(history_create(party->history, &rules, party->now, &err));
    party_settle(party);
    return party;
}

struct party *party_join(struct party *from, enum person self)
{
    bool owned = !peer_id_is_none(&party_state(from)->owner);
    struct party *party = party_new(owned ? OWNER : NOBODY, self, random_below(&from->random, UINT64_MAX));
    party->node.verifier = from->node.verifier;
    party_send(from, party);
    return party;
}

struct party *party_clone(struct party *from, uint64_t seed)
{
    struct party *party = allocate(seed);
    party->now = from->now;
    party->node.verifier = from->node.verifier;
    for (size_t i = 0; i < from->keyring.identities.count; i++)
        assert_ok(keyring_add(&party->keyring, from->keyring.identities.items[i], &err));
    party->memory = memory_store_clone(from->memory);
    open_history(party, &party_state(from)->owner);
    return party;
}

void party_free(struct party *party)
{
    history_close(party->history);
    overlay_free(party->node.overlay);
    memory_store_free(party->memory);
    keyring_free(&party->keyring);
    free(party);
}

void party_commit(struct party *party)
{
    assert_ok(memory_store_drain(party->memory, party->node.overlay, &err));
}

void party_restart(struct party *party)
{
    struct peer_id owner = party_state(party)->owner;
    history_close(party->history);
    overlay_free(party->node.overlay);
    open_history(party, &owner);
}

void party_settle(struct party *party)
{
    for (size_t ticks = 0; history_deadline_ms(party->history) <= party->now.steady_ms; ticks++) {
        assert_true(ticks < 10000);
        assert_ok(history_tick(party->history, party->now, &err));
    }
    party_commit(party);
}

void party_update(struct party *party, struct rules_change change)
{
    assert_ok(history_update(party->history, &change, party->now, &err));
    party_settle(party);
}

struct history_view party_view(struct party *party)
{
    struct history_view view;
    assert_ok(history_view_open(&view, memory_store_view(party->memory), &party->topic, &err));
    return view;
}

const struct topic_state *party_state(const struct party *party)
{
    return history_state(party->history);
}

enum alder_status party_try_publish(struct party *party, enum person who, struct publication *publications,
                                    size_t count, uint64_t ttl_ms, struct alder_error *cause)
{
    enum alder_status status = ALDER_OK;
    for (size_t done = 0, taken, calls = 0; status == ALDER_OK && done < count; done += taken) {
        assert_true(calls++ < 10000);
        party->now.wall_us += 1000;
        status = history_publish(party->history, party_person(who), publications + done, count - done, ttl_ms,
                                 party->now, &taken, cause);
    }
    party_commit(party);
    return status;
}

struct cid party_say(struct party *party, enum person who, const char *text)
{
    struct publication publication = {.draft.payload = slice_from_text(text)};
    assert_ok(party_try_publish(party, who, &publication, 1, 0, &err));
    return publication.cid;
}

struct buffer party_request(struct party *party, enum person author, const char *text)
{
    struct buffer request = {0};
    struct draft draft = {.payload = slice_from_text(text)};
    assert_ok(history_make_request(party->history, party_person(author), &draft, party->now, &request, &err));
    return request;
}

enum alder_status party_try_delete(struct party *party, enum person who, const struct cid *event,
                                   struct alder_error *cause)
{
    struct cid target;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct deletion deletion;
    struct appointment appointment;
    TRY(history_name_target(party->history, &party_person(who)->id, event, &target, &appointment, cause));
    assert_ok(deletion_encode_appointed(&encoded, &party->topic, &target, party_person(who), &appointment, &err));
    assert_ok(deletion_decode(&deletion, buffer_view(&encoded), &err));
    TRY(history_delete(party->history, party_person(who), &deletion, party->now, &(uint64_t){0}, cause));
    party_commit(party);
    return ALDER_OK;
}

struct admission party_offer(struct party *to, struct parcel parcel)
{
    struct admission admission = {.parcel = parcel};
    to->cause = (struct alder_error){0};
    assert_ok(history_admit(to->history, &admission, 1, to->now, &to->cause, &err));
    party_commit(to);
    return admission;
}

static void note_revocations(struct party *party, bool caught_up)
{
    assert_ok(end_is_ok(history_note_revocations(party->history, caught_up, &err)));
}

void party_revoke(struct party *party, enum person device)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    topic_record_write_revocation(&encoded, party_person(root_of(device)), &party_person(device)->certificate.device);
    assert_ok(topic_record_decode(&record, buffer_view(&encoded), &err));
    assert_ok(facts_remember(&party->node, &record, &err));
    note_revocations(party, false);
    party_settle(party);
}

size_t party_send_records(struct party *from, struct party *to)
{
    struct history_view view = party_view(from);
    uint64_t before = party_state(to)->last_record;
    for (struct held_record held = {0}; records_next(&view, held.serial, &held, &err) == ALDER_OK;) {
        enum alder_status status = history_add_record(to->history, &held.record, RECORD_OF_OTHERS, &err);
        assert_ok(status == ALDER_REJECTED ? ALDER_OK : status);
    }
    note_revocations(to, false);
    party_commit(to);
    return (size_t)(party_state(to)->last_record - before);
}

size_t party_send(struct party *from, struct party *to)
{
    struct history_view view = party_view(from);
    struct seal_key floor = party_state(to)->floor;
    struct buffer storage = {0};
    size_t added = party_send_records(from, to);
    history_set_syncing(to->history, true);
    for (struct held_seal seal = {0}; history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err) == ALDER_OK;) {
        bool held;
        struct parcel parcel;
        assert_ok(history_holds(to->history, &seal.key, &held, &err));
        if (held && party_state(to)->lacking == 0)
            continue;
        assert_ok(history_read_parcel(&view, seal.arrival, &floor, from->now.steady_ms, &storage, &parcel, &err));
        struct admission admission = party_offer(to, parcel);
        enum admit_verdict verdict = admission.verdict;
        added += admission.filled > 0;
        if (held)
            continue;
        if (verdict != ADMIT_NEW)
            fail_msg("an honest seal got verdict %d: %s", verdict, to->cause.message);
        added++;
    }
    buffer_free(&storage);
    added += party_send_records(from, to);
    history_set_syncing(to->history, false);
    note_revocations(to, true);
    assert_ok(history_mark_shared(from->history, view.state.last_arrival, &err));
    party_commit(from);
    party_settle(to);
    return added;
}

void party_meet(struct party *a, struct party *b)
{
    for (size_t rounds = 0; party_send(a, b) + party_send(b, a) > 0; rounds++)
        assert_true(rounds < 20);
    party_settle(b);
}

struct held_seal party_last_seal(struct party *party)
{
    struct history_view view = party_view(party);
    struct held_seal seal = {0};
    enum alder_status status =
        history_seek_seal(&view, STORE_BEFORE, &(struct seal_key){.clock = UINT64_MAX}, &seal, &err);
    assert_true(status == ALDER_OK || status == ALDER_END);
    return seal;
}

const char *party_read(struct party *party, struct replay *replay)
{
    static struct buffer text;
    static const char *const marks[] = {
        [REPLAY_EVENT] = "",  [REPLAY_WITHDRAWN] = "-",     [REPLAY_FORK] = "fork",
        [REPLAY_GAP] = "gap", [REPLAY_DELETED] = "deleted", [REPLAY_EXPIRED] = "expired"};
    buffer_clear(&text);
    struct replay_item item;
    enum alder_status status;
    while ((status = replay_next(replay, party->now.steady_ms, &item, &err)) == ALDER_OK) {
        if (item.kind == REPLAY_NOTHING)
            continue;
        buffer_append(&text, marks[item.kind], strlen(marks[item.kind]));
        buffer_append(&text, item.event.payload.data, item.event.payload.len);
        buffer_append_byte(&text, ' ');
    }
    if (status != ALDER_END)
        fail_msg("replay: %s", err.message);
    buffer_append_byte(&text, 0);
    return (const char *)text.data;
}

struct replay *party_follow(struct party *party, struct replay_options options)
{
    struct replay *replay;
    assert_ok(replay_open(&replay, memory_store_view(party->memory), &party->topic, &options, &err));
    return replay;
}

const char *party_replay(struct party *party, struct replay_options options)
{
    struct replay *replay = party_follow(party, options);
    const char *text = party_read(party, replay);
    replay_close(replay);
    return text;
}

const char *party_log(struct party *party)
{
    return party_replay(party, (struct replay_options){0});
}

struct findings {
    ARRAY_OF(struct seal_key) bundles;
    bool need_rebuild;
};

static void take_finding(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding)
{
    (void)finding;
    struct findings *findings = context;
    findings->need_rebuild |= kind == FINDING_BOOKKEEPING;
    if (kind == FINDING_BUNDLE)
        *ARRAY_PUSH(&findings->bundles) = *seal;
}

static enum alder_status commit_rebuilt(void *context, struct alder_error *cause)
{
    struct party *party = context;
    return memory_store_drain(party->memory, party->node.overlay, cause);
}

/* A party has no disk, so it holds every file of an even size, and none of the others. */
static void measure_file(void *context, const struct file_ref *file, uint64_t *held_bytes, bool *is_whole)
{
    (void)context;
    *is_whole = file->size % 2 == 0;
    *held_bytes = *is_whole ? file->size : 0;
}

void party_rebuild(struct party *party)
{
    struct peer_id owner = party_state(party)->owner;
    struct memory_store *old = party->memory;
    static const struct keyring no_keys;
    history_close(party->history);
    overlay_free(party->node.overlay);
    party->memory = memory_store_new(NULL, &party->random);
    party->node = (struct history_node){.overlay = overlay_new(memory_store_view(party->memory), 4096),
                                        .random = &party->random,
                                        .verifier = party->node.verifier,
                                        .keyring = &no_keys};
    struct rebuild_plan job = {memory_store_view(old), &party->node, party->now,
                               commit_rebuilt,         measure_file, .context = party};
    assert_ok(history_rebuild(&job, &err));
    memory_store_free(old);
    overlay_free(party->node.overlay);
    open_history(party, &owner);
}

struct verify_counts party_verify(struct party *party, bool repair)
{
    struct history_view view = party_view(party);
    struct findings findings = {0};
    struct verify_run run = {party->node.verifier, take_finding, &findings, .depth = VERIFY_EVERYTHING};
    enum alder_status status;
    while ((status = history_verify_step(&view, &run, &err)) == ALDER_OK)
        continue;
    if (status != ALDER_END && !(repair && status == ALDER_CORRUPT))
        fail_msg("%s", err.message);
    findings.need_rebuild |= status == ALDER_CORRUPT;
    if (repair && findings.need_rebuild)
        party_rebuild(party);
    for (size_t i = 0; repair && !findings.need_rebuild && i < findings.bundles.count; i++)
        assert_ok(repair_bundle(party->history, &findings.bundles.items[i], &(struct repair){0}, &err));
    free(findings.bundles.items);
    party_commit(party);
    return run.counts;
}

void party_assert_agree(struct party *a, struct party *b)
{
    uint8_t digests[2][FINGERPRINT_SIZE];
    history_digest(digests[0], party_state(a));
    history_digest(digests[1], party_state(b));
    assert_memory_equal(digests[0], digests[1], FINGERPRINT_SIZE);
    char *log = strdup(party_log(a));
    assert_string_equal(log, party_log(b));
    free(log);
    assert_int_equal(party_state(a)->events, party_state(b)->events);
    assert_int_equal(party_state(a)->forks, party_state(b)->forks);
}

struct buffer party_forge_event(struct party *party, enum person author, enum person publisher,
                                const struct cid *parent, const char *text)
{
    struct timestamp created = timestamp_format(party->now.wall_us);
    struct event event = {
        .topic = party->topic,
        .parent = parent ? *parent : (struct cid){{0}},
        .payload = slice_from_text(text),
        .author = party_person(author)->id,
        .created = slice_from_text(created.text),
    };
    random_fill(&party->random, event.nonce, sizeof event.nonce);
    struct buffer request = {0}, encoded = {0};
    if (author == publisher) {
        event.publisher = event.author;
        assert_ok(event_encode(&encoded, &event, &err));
        return encoded;
    }
    struct cid given = event.parent;
    if (history_descriptor(party->history)->linking == LINKING_LAST_SEEN)
        event.parent = (struct cid){{0}};
    assert_ok(request_encode(&request, &event, party_person(author), &err));
    assert_ok(request_publish(&encoded, buffer_view(&request), &party_person(publisher)->id, &given, &err));
    buffer_free(&request);
    return encoded;
}

struct buffer party_forge_seal(struct party *party, struct forgery forgery)
{
    struct held_seal last = party_last_seal(party);
    if (!forgery.after && !forgery.root && last.arrival != 0) {
        forgery.after = &last;
        forgery.after_count = 1;
    }
    const struct descriptor *descriptor = forgery.descriptor ? forgery.descriptor : history_descriptor(party->history);
    struct cid after[SEAL_AFTER_MAX], events[SEAL_EVENTS_MAX];
    struct buffer bodies = {0}, seal = {0}, bundle = {0};
    uint64_t clock = 0;
    for (size_t i = 0; i < forgery.after_count; i++) {
        after[i] = forgery.after[i].key.cid;
        clock = forgery.after[i].key.clock > clock ? forgery.after[i].key.clock : clock;
    }
    for (size_t i = 0; i < forgery.body_count; i++) {
        events[i] = cid_of(forgery.bodies[i]);
        dag_write_bytes(&bodies, forgery.bodies[i]);
    }
    struct seal_draft draft = {
        .topic = party->topic,
        .descriptor = descriptor->cid,
        .after = after,
        .after_count = forgery.after_count,
        .events = events,
        .event_count = forgery.body_count,
        .clock = forgery.clock ? forgery.clock : clock + 1,
        .ttl_ms = forgery.ttl_ms,
        .requests = forgery.requests,
        .values = forgery.values,
        .carried = forgery.carried,
        .deletes = forgery.deletes,
    };
    assert_ok(seal_encode(&seal, &draft, party_person(forgery.publisher), &err));
    bundle_write(&bundle, buffer_view(&seal), forgery.brings_descriptor ? descriptor->encoded : (struct slice){0},
                 (struct dag_list){forgery.body_count, buffer_view(&bodies)});
    buffer_free(&bodies);
    buffer_free(&seal);
    return bundle;
}

struct admission party_offer_forgery(struct party *to, struct forgery forgery)
{
    struct buffer bundle = party_forge_seal(to, forgery);
    struct admission admission =
        party_offer(to, (struct parcel){.bundle = buffer_view(&bundle), .ttl_left_ms = forgery.ttl_ms});
    buffer_free(&bundle);
    return admission;
}
