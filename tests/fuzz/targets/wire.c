/* Wire messages through real cores. Four simulated nodes play one script, the same each time. An input is
 * [n, message...]: the first message goes in place of the script's nth, and the others follow it on the same link. So a
 * message arrives when its receiver is in the state to act on it, and any node can be the one that lies.
 *
 * The whole script takes a hundred times as long as one message. So most inputs start from a snapshot just before the
 * lie, and end once it has been acted on. Some, picked by their hash, play all of it and meet the later time-outs. */
#include <stdio.h>

#include "core/links/wire.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/snapshot.h"
#include "tests/sim/meddling.h"
#include "tests/sim/racks.h"
#include "tests/support/test.h"
#include "topic/history/repair/verify.h"
#include "topic/history/retention/sharing.h"
#include "topic/history/write/delete.h"
#include "topic/history/write/publish.h"
#include "topic/history/write/records.h"
#include "topic/history/write/tallying.h"
#include "topic/replicate/common/message.h"

enum { ACT_MS = 1000, SCRIPT_MS = 7000, LATENCY_MS = 5, REACTION_MS = 12, BULK_SEALS = 28, WHOLE_ONE_IN = 100 };
enum role { OWNER, KEEPER, HIDDEN, PUNCHER, ROLE_COUNT };
enum subject { RULED, OPEN, EPHEMERAL, PRIVATE, SUBJECT_COUNT };

static const struct topic_name names[SUBJECT_COUNT] = {{"ruled"}, {"open.one"}, {"passing"}, {"secret"}};
static struct alder_error err;

static struct play {
    struct cluster *cluster;
    struct cluster_node *nodes[ROLE_COUNT], *liar, *victim;
    struct cid topics[SUBJECT_COUNT];
    struct racks racks;
    struct file_id torn_file;
    bool recording;
    bool brief;              /* Then nothing is sent after the lie. */
    unsigned types_recorded; /* A bit for each wire type. */
    uint64_t sent, replaced;
    struct dag_reader lies;
} play;

/* The play as it was before each millisecond in which something is sent. */
static struct checkpoint {
    struct play play;
    const struct snapshot *memory;
} checkpoints[512];
static size_t checkpoint_count;

static void tell_other_lies(void *context, uint64_t lane)
{
    (void)context;
    for (struct slice lie; (lie = dag_read_bytes(&play.lies)).len > 0;)
        cluster_inject(play.liar, play.victim, (enum replica_lane)lane, lie);
}

static bool tap(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane, struct buffer *message)
{
    if (play.recording) {
        struct buffer seed = {0};
        dag_write_array(&seed, 2);
        dag_write_uint(&seed, play.sent);
        dag_write_bytes(&seed, buffer_view(message));
        if (seed.len <= FUZZ_INPUT_MAX)
            fuzz_add_seed(buffer_view(&seed));
        buffer_free(&seed);
        play.types_recorded |= 1U << message->data[1];
    }
    if (play.brief && play.victim)
        return false;
    if (play.sent++ == play.replaced) {
        struct slice lie = dag_read_bytes(&play.lies);
        buffer_clear(message);
        buffer_append(message, lie.data, lie.len);
        play.liar = from;
        play.victim = to;
        world_after(&play.cluster->world, 1, tell_other_lies, NULL, lane);
    }
    return true;
}

static struct core *core_of(enum role role)
{
    return cluster_core(play.nodes[role]);
}

static struct moment now_of(enum role role)
{
    return cluster_moment(play.nodes[role]);
}

static struct replica *replica_of(enum role role, enum subject subject)
{
    return core_replica(core_of(role), &play.topics[subject]);
}

static void join(enum role role, enum subject subject)
{
    const struct peer_id *owner = subject == OPEN ? NULL : &play.nodes[OWNER]->identity.id;
    MUST(core_join(core_of(role), owner, &names[subject], &play.topics[subject], now_of(role), &err));
}

static void create(enum subject subject, struct rules_change rules)
{
    join(OWNER, subject);
    MUST(history_create(replica_history(replica_of(OWNER, subject)), &rules, now_of(OWNER), &err));
    replica_history_written(replica_of(OWNER, subject), now_of(OWNER));
}

/* Like the rest of the script, it may fail once a lie has been told. */
static void publish(enum role role, enum subject subject, uint64_t ttl_ms)
{
    struct draft draft = {.payload = slice_from_text("hello")};
    struct replica_publish event = {.author = &play.nodes[role]->identity, .draft = &draft, .ttl_ms = ttl_ms};
    replica_publish(replica_of(role, subject), &event, now_of(role), &err);
}

/* The owner comes to keep writes that the others can only get by a walk: with an event, a tombstone, and a ttl. */
static void write_values(void)
{
    struct history *history = replica_history(replica_of(OWNER, RULED));
    const struct identity *owner = &play.nodes[OWNER]->identity;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct deletion deletion;
    uint64_t arrival;
    for (size_t i = 0; i < 3; i++) {
        struct publication write = {.draft = {.subject = slice_from_text("abc" + i), .write = WRITE_SET}};
        MUST(history_publish(history, owner, &write, 1, i == 1 ? 2000 : 0, now_of(OWNER), &(size_t){0}, &err));
        buffer_clear(&encoded);
        MUST(deletion_encode(&encoded, &play.topics[RULED], &write.cid, owner, &err));
    }
    MUST(deletion_decode(&deletion, buffer_view(&encoded), &err));
    MUST(history_delete(history, owner, &deletion, now_of(OWNER), &arrival, &err));
    struct publication last = {0};
    MUST(history_publish(history, owner, &last, 1, 0, now_of(OWNER), &(size_t){0}, &err));
    MUST(history_mark_shared(history, last.arrival, &err));
    MUST(history_set_retention(history, (struct retention){.size_bytes = 1}, &err));
    MUST(history_tick(history, now_of(OWNER), &err));
    MUST(history_set_retention(history, (struct retention){0}, &err));
    assert(history_state(history)->values.kept == 3);
    replica_history_written(replica_of(OWNER, RULED), now_of(OWNER));
}

static struct sample_file *share(enum subject subject, uint64_t size)
{
    struct sample_file *file =
        racks_make_file(&play.racks, play.nodes[OWNER], &play.topics[subject], size, subject == PRIVATE);
    struct draft draft = {.file = buffer_view(&file->description)};
    struct replica_publish event = {.author = &play.nodes[OWNER]->identity, .draft = &draft};
    replica_publish(replica_of(OWNER, subject), &event, now_of(OWNER), &err);
    return file;
}

/* One has lost a leaf, so that it is denied, its maps are followed, and it is looked for. */
static void share_files(void)
{
    share(RULED, 100);
    struct sample_file *torn = share(PRIVATE, FILE_LEAF_SIZE + 10);
    *rack_mark(racks_of(&play.racks, play.nodes[OWNER]), torn, (struct file_block){0, 0}) = MARK_ABSENT;
    play.torn_file = torn->ref.id;
}

/* The members are all neighbours, so none would invite another. */
static void invite(enum subject subject)
{
    SCOPED(buffer_free) struct buffer invitation = {0};
    message_write_head(&invitation, &(struct message){.type = MESSAGE_GUEST});
    replica_receive(replica_of(OWNER, subject), &play.nodes[KEEPER]->contact, buffer_view(&invitation), now_of(OWNER));
}

static void write_records(enum role role, size_t count, size_t size)
{
    static const uint8_t filler[20000];
    for (size_t i = 0; i < count; i++) {
        SCOPED(buffer_free) struct buffer fields = {0};
        dag_write_map(&fields, 1);
        dag_write_text(&fields, slice_from_text("x"));
        dag_write_bytes(&fields, (struct slice){filler, size + i});
        history_write_record(replica_history(replica_of(role, PRIVATE)), RECORD_UNKNOWN, buffer_view(&fields),
                             &play.nodes[role]->identity, NULL, &err);
    }
    replica_history_written(replica_of(role, PRIVATE), now_of(role));
}

/* Two workers that are offered the same made-up events, of which one finishes the first. */
static void work(enum role role)
{
    struct chore steps[] = {{.id = {{1}}}, {.id = {{2}}, .lane = 1}, {.id = {{1}}, .step = CHORE_FINISH}};
    struct worker_terms terms = {1, NULL, slice_from_text("group"), role, 1};
    if (replica_add_worker(replica_of(role, OPEN), &terms, now_of(role), &err) == ALDER_OK)
        replica_take_steps(replica_of(role, OPEN), 1, steps, role == OWNER ? 3 : 2, now_of(role));
}

/* Enough to be compared in branches, and all but the last on both sides. */
static void write_tallies(enum role role)
{
    for (int i = 0; i < (role == OWNER ? 18 : 17); i++) {
        SCOPED(buffer_free) struct buffer encoded = {0};
        struct event_mark mark = {{(uint8_t)i}};
        struct tally tally;
        MUST(tally_encode(&encoded, &play.topics[OPEN], (uint32_t)i << 24, (struct slice){mark.bytes, MARK_SIZE},
                          &play.nodes[OWNER]->identity, &err));
        MUST(tally_decode(&tally, buffer_view(&encoded), &err));
        MUST(history_add_tally(replica_history(replica_of(role, OPEN)), &tally, &err));
    }
    replica_history_written(replica_of(role, OPEN), now_of(role));
}

static void pass(uint64_t ms)
{
    MUST(world_run(&play.cluster->world, ms, &err));
}

static void start_nodes(void)
{
    const struct cluster_traits traits[ROLE_COUNT] = {
        [KEEPER] = {.core.keep_bytes = 1 << 20},
        [HIDDEN] = {.undiallable = true, .router = ROUTER_KEEPS_PORTS},
        [PUNCHER] = {.undiallable = true, .router = ROUTER_KEEPS_PORTS},
    };
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        play.nodes[role] = cluster_add(play.cluster, traits[role]);
        racks_of(&play.racks, play.nodes[role]);
        MUST(cluster_start(play.nodes[role], &err));
    }
}

/* It is owned, so that its vouchers and proofs are among the seeds. */
static const char *service_name(void)
{
    static char name[PEER_ID_TEXT_LEN + sizeof "@/service"];
    snprintf(name, sizeof name, "@%s/service", peer_id_format(&play.nodes[HIDDEN]->identity.id).text);
    return name;
}

static void second_act(void *context, uint64_t unused)
{
    (void)context;
    (void)unused;
    MUST(core_service_set(core_of(OWNER), service_name(), CORE_SERVICE_WATCH, now_of(OWNER), &err));
    /* The two behind routers meet through a relay, punch, and move their link. */
    cluster_introduce(play.nodes[PUNCHER], play.nodes[KEEPER], &err);
    MUST(core_service_set(core_of(PUNCHER), service_name(), CORE_SERVICE_WATCH, now_of(PUNCHER), &err));
    publish(HIDDEN, RULED, 0);
    publish(HIDDEN, EPHEMERAL, 0);
    share_files();
    work(OWNER);
    work(HIDDEN);
    /* Enough to be compared in branches, once one is too large to push. */
    write_records(OWNER, 17, 0);
}

static void third_act(void *context, uint64_t unused)
{
    (void)context;
    (void)unused;
    struct contact hidden = play.nodes[HIDDEN]->contact;
    struct core_letter letter = {service_name(), hidden.id, play.nodes[OWNER]->identity.id, slice_from_text("hello")};
    core_service_send(core_of(OWNER), &letter, 1, now_of(OWNER), &err);
    replica_seek_copies(replica_of(OWNER, RULED), 2, now_of(OWNER));
    write_records(OWNER, 1, 17000);
    replica_want_file(replica_of(HIDDEN, PRIVATE), &(struct file_want){1, play.torn_file, 0, 1}, now_of(HIDDEN), &err);
    invite(RULED);
    invite(PRIVATE);
    replica_stop_worker(replica_of(OWNER, OPEN), 1, false, now_of(OWNER));
    replica_seek_agreement(replica_of(HIDDEN, OPEN), 2, now_of(HIDDEN));
}

/* Nothing has been sent when it returns, and the rest of the script is on the cluster's agenda. */
static void start_script(void)
{
    static const struct core_port application = {.block_job = rack_block_job};
    play.cluster = cluster_new(&(struct cluster_options){
        .seed = 1, .latency_ms = LATENCY_MS, .commit_ms = 2, .application = &application, .tap = tap});
    start_nodes();
    create(RULED, (struct rules_change){.anyone_requests = true, .set_retain = true, .retain = {1 << 20, 0}});
    write_values();
    create(EPHEMERAL, (struct rules_change){.ephemeral = true, .anyone_publishes = true});
    create(PRIVATE, (struct rules_change){.add_readers = {&play.nodes[HIDDEN]->identity.id, 1}});
    join(OWNER, OPEN);
    join(HIDDEN, OPEN);
    write_tallies(OWNER);
    write_tallies(HIDDEN);
    /* Both sides of one topic have a history, and one is long enough to be compared in parts. */
    for (int i = 0; i < BULK_SEALS; i++) {
        publish(i == BULK_SEALS / 2 ? HIDDEN : OWNER, OPEN, i % 8 == 0 ? 2000 : 0);
        pass(10);
    }
    MUST(cluster_introduce(play.nodes[OWNER], play.nodes[KEEPER], &err));
    MUST(cluster_introduce(play.nodes[HIDDEN], play.nodes[KEEPER], &err));
    join(HIDDEN, RULED);
    join(HIDDEN, EPHEMERAL);
    join(HIDDEN, PRIVATE);
    MUST(core_watch(core_of(HIDDEN), "open.*", now_of(HIDDEN), &err));
    MUST(core_service_set(core_of(HIDDEN), service_name(), CORE_SERVICE_PROVIDE, now_of(HIDDEN), &err));
    world_after(&play.cluster->world, UINT64_C(1000) * ACT_MS, second_act, NULL, 0);
    world_after(&play.cluster->world, UINT64_C(2000) * ACT_MS, third_act, NULL, 0);
}

static void ignore_finding(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding)
{
    (void)context;
    (void)kind;
    (void)seal;
    (void)finding;
}

/* Whatever a node was told, what it stored verifies. */
static void check_store(struct cluster_node *node)
{
    struct history_view view = {.store = cluster_store(node)};
    while (history_view_next(&view, NULL, &err) == ALDER_OK) {
        struct verify_run verify = {.report = ignore_finding};
        enum alder_status status;
        while ((status = history_verify_step(&view, &verify, &err)) == ALDER_OK)
            continue;
        assert(status == ALDER_END && verify.counts.faults == 0);
    }
}

static uint64_t count_faults(void)
{
    uint64_t faults = 0;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct core_status status = core_status(core_of(role));
        faults +=
            status.counters.messages_malformed + status.replicas.messages_malformed + status.replicas.seals_refused;
    }
    return faults;
}

/* Returns whether no node found fault with a message. */
static bool play_whole(struct play script)
{
    play = script;
    start_script();
    pass(SCRIPT_MS);
    bool faultless = count_faults() == 0;
    if (play.victim)
        check_store(play.victim);
    cluster_free(play.cluster);
    racks_free(&play.racks);
    return faultless;
}

/* The first play finds the moments, and the second saves them. */
static void take_checkpoints(void)
{
    static bool sends[SCRIPT_MS];
    play = (struct play){.replaced = UINT64_MAX};
    start_script();
    for (size_t ms = 0; ms < SCRIPT_MS; ms++) {
        uint64_t sent = play.sent;
        pass(1);
        sends[ms] = play.sent > sent;
    }
    cluster_free(play.cluster);
    racks_free(&play.racks);

    snapshot_track(true);
    play = (struct play){.replaced = UINT64_MAX, .brief = true};
    start_script();
    for (size_t ms = 0; ms < SCRIPT_MS; ms++) {
        if (sends[ms]) {
            assert(checkpoint_count < COUNT_OF(checkpoints));
            checkpoints[checkpoint_count++] = (struct checkpoint){play, snapshot_take()};
        }
        pass(1);
    }
    snapshot_take(); /* So that restoring knows what is in place. */
    snapshot_track(false);
}

static uint64_t count_taken(struct cluster_node *node)
{
    struct history_view view = {0};
    history_view_open(&view, cluster_store(node), &play.topics[RULED], NULL);
    return core_status(cluster_core(node)).histories.seals_admitted + view.state.values.changes;
}

static bool play_briefly(struct play script)
{
    if (checkpoint_count == 0)
        take_checkpoints();
    const struct checkpoint *from = &checkpoints[checkpoint_count - 1];
    while (from->play.sent > script.replaced)
        from--;
    snapshot_track(true);
    snapshot_restore(from->memory);
    play = from->play;
    play.replaced = script.replaced;
    play.lies = script.lies;
    pass(LATENCY_MS);
    if (play.victim) {
        uint64_t admitted = count_taken(play.victim);
        pass(REACTION_MS);
        if (count_taken(play.victim) > admitted)
            check_store(play.victim);
    }
    bool faultless = count_faults() == 0;
    snapshot_track(false);
    return faultless;
}

static bool run(struct slice input)
{
    struct play script = {.lies = dag_reader_of(input, NULL)};
    dag_read_array(&script.lies);
    script.replaced = dag_read_uint(&script.lies);
    if (script.lies.status != ALDER_OK)
        return false;
    bool whole = bytes_get_uint(cid_of(input).bytes, 4) % WHOLE_ONE_IN == 0;
    return whole ? play_whole(script) : play_briefly(script);
}

static void seed(void)
{
    play_whole((struct play){.recording = true, .replaced = UINT64_MAX});
    assert((play.types_recorded | 1U << WIRE_NOT_KEPT) == (1U << WIRE_TYPE_COUNT) - 1);
}

const struct fuzz_target fuzz_target = {seed, run, 2000};
