/* Wire messages through real cores. Three simulated nodes play one script, the same each time. An input is
 * [n, message...]: the first message goes in place of the script's nth, and the others follow it on the same link. So a
 * message arrives when its receiver is in the state to act on it, and any node can be the one that lies. */
#include "sim/cluster.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"
#include "topic/history/publish.h"
#include "topic/history/verify.h"

enum { STEP_MS = 100, AFTERMATH_MS = 5000, BULK_SEALS = 28 };
enum role { OWNER, KEEPER, HIDDEN, ROLE_COUNT };
enum subject { RULED, OPEN, EPHEMERAL, SUBJECT_COUNT };

static const struct topic_name names[SUBJECT_COUNT] = {{"ruled"}, {"open.one"}, {"passing"}};
static struct alder_error err;

static struct play {
    struct cluster *cluster;
    struct cluster_node *nodes[ROLE_COUNT], *liar, *victim;
    struct cid topics[SUBJECT_COUNT];
    bool recording;
    uint64_t sent, replaced;
    struct dag_reader lies;
} play;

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
    }
    if (play.sent++ == play.replaced) {
        struct slice lie = dag_read_bytes(&play.lies);
        buffer_clear(message);
        buffer_append(message, lie.data, lie.len);
        play.liar = from;
        play.victim = to;
        cluster_after(play.cluster, 1, tell_other_lies, NULL, lane);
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
    const struct peer_id *owner = subject == OPEN ? NULL : &cluster_identity(play.nodes[OWNER])->id;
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
    struct replica_publish event = {.author = cluster_identity(play.nodes[role]), .draft = &draft, .ttl_ms = ttl_ms};
    replica_publish(replica_of(role, subject), &event, now_of(role), &err);
}

static void pass(uint64_t ms)
{
    MUST(cluster_run(play.cluster, ms, &err));
}

static void start_nodes(void)
{
    const struct cluster_traits traits[ROLE_COUNT] = {
        [KEEPER] = {.core.keep_bytes = 1 << 20}, [HIDDEN] = {.undiallable = true}};
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        play.nodes[role] = cluster_add(play.cluster, traits[role]);
        MUST(cluster_start(play.nodes[role], &err));
    }
}

static void play_script(void)
{
    create(RULED, (struct rules_change){.anyone_requests = true, .set_retain = true, .retain = {1 << 20, 0}});
    create(EPHEMERAL, (struct rules_change){.ephemeral = true, .anyone_publishes = true});
    join(OWNER, OPEN);
    join(HIDDEN, OPEN);
    /* Both sides of one topic have a history, and one is long enough to be compared in parts. */
    for (int i = 0; i < BULK_SEALS; i++) {
        publish(i == BULK_SEALS / 2 ? HIDDEN : OWNER, OPEN, i % 8 == 0 ? 2000 : 0);
        pass(10);
    }
    MUST(cluster_introduce(play.nodes[OWNER], play.nodes[KEEPER], &err));
    MUST(cluster_introduce(play.nodes[HIDDEN], play.nodes[KEEPER], &err));
    join(HIDDEN, RULED);
    join(HIDDEN, EPHEMERAL);
    MUST(core_watch(core_of(HIDDEN), "open.*", now_of(HIDDEN), &err));
    MUST(core_service_set(core_of(HIDDEN), "service", CORE_SERVICE_PROVIDE, now_of(HIDDEN), &err));
    pass(10 * STEP_MS);

    MUST(core_service_set(core_of(OWNER), "service", CORE_SERVICE_WATCH, now_of(OWNER), &err));
    publish(HIDDEN, RULED, 0);
    publish(HIDDEN, EPHEMERAL, 0);
    pass(10 * STEP_MS);

    struct contact hidden = cluster_contact(play.nodes[HIDDEN]);
    core_service_send(core_of(OWNER), &hidden.id, "service", slice_from_text("hello"), 1, now_of(OWNER), &err);
    replica_seek_copies(replica_of(OWNER, RULED), 2, now_of(OWNER));
    replica_seek_agreement(replica_of(HIDDEN, OPEN), 2, now_of(HIDDEN));
    pass(AFTERMATH_MS);
}

static void ignore_finding(void *context, const struct seal_key *damaged, const char *finding)
{
    (void)context;
    (void)damaged;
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

/* Returns whether no node found fault with a message. */
static bool perform(void)
{
    play.cluster = cluster_new(&(struct cluster_options){.seed = 1, .latency_ms = 5, .commit_ms = 2, .tap = tap});
    start_nodes();
    play_script();
    uint64_t faults = 0;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct core_status status = core_status(core_of(role));
        faults +=
            status.counters.messages_malformed + status.replicas.messages_malformed + status.replicas.seals_refused;
    }
    if (play.victim)
        check_store(play.victim);
    cluster_free(play.cluster);
    return faults == 0;
}

static bool run(struct slice input)
{
    play = (struct play){.lies = dag_reader_of(input, NULL)};
    dag_read_array(&play.lies);
    play.replaced = dag_read_uint(&play.lies);
    return play.lies.status == ALDER_OK && perform();
}

static void seed(void)
{
    play = (struct play){.recording = true, .replaced = UINT64_MAX};
    perform();
}

const struct fuzz_target fuzz_target = {seed, run, 300};
