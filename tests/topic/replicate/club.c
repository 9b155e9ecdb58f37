#include "tests/topic/replicate/club.h"

#include <stdio.h>
#include <stdlib.h>

#include "topic/history/read/replay.h"

enum { GUESTS_MAX = 256, ENVELOPE_SIZE = 4 + CID_SIZE, ENVELOPE_TOPIC = 2 };

static const struct topic_name name = {"club"};

static struct {
    struct cluster *cluster;
    struct guest guests[GUESTS_MAX];
    struct peer_id owner;
    struct cid topic;
    struct buffer log;
    struct racks racks;
    bool forbids_relays;
    void (*tap)(struct guest *from, struct guest *to, const struct message *message);
} club;

static struct alder_error err;

struct guest *club_guest(size_t index)
{
    return &club.guests[index];
}

size_t club_size(void)
{
    return club.cluster->network.nodes.count;
}

static struct guest *guest_on(const struct cluster_node *node)
{
    return club_guest(node->machine.index);
}

static void on_result(void *node, const struct cid *topic, const struct replica_result *result)
{
    (void)topic;
    struct guest *guest = guest_on(node);
    if (result->kind == REPLICA_REQUESTED) {
        guest->requested++;
        guest->last_request = *result->cid;
    } else if (result->kind == REPLICA_FAILED) {
        guest->failed++;
        guest->last_failure = *result->cause;
    } else if (result->kind == REPLICA_PUBLISHED) {
        guest->published++;
        guest->out_of_order |= result->ticket <= guest->last_ticket;
        guest->last_ticket = result->ticket;
        guest->last_cid = *result->cid;
        guest->last_arrival = result->arrival;
    }
}

static void on_ephemeral(void *node, const struct cid *topic, struct slice packed)
{
    (void)topic;
    (void)packed;
    guest_on(node)->ephemeral++;
}

static void on_worker_news(void *node, const struct cid *topic, uint64_t ticket, const struct worker_news *news)
{
    (void)topic;
    struct guest *guest = guest_on(node);
    for (size_t i = 0; i < sizeof guest->workers / sizeof guest->workers[0]; i++)
        if (ticket == sim_worker_ticket(&guest->workers[i]))
            sim_worker_hear(&guest->workers[i], news);
}

static void on_vet(void *node, const struct cid *topic, const struct cid *id, struct slice request)
{
    (void)topic;
    struct cid hash = cid_of(request);
    assert_true(cid_equal(id, &hash));
    struct guest *guest = guest_on(node);
    *ARRAY_PUSH(&guest->to_vet) = *id;
}

static void on_notice(void *node, enum core_notice kind, const struct cid *topic, const char *text)
{
    struct guest *guest = guest_on(node);
    guest->notices[kind]++;
    if (topic != NULL && kind != CORE_NOTICE_ALONE)
        snprintf(guest->last_notice, sizeof guest->last_notice, "%s", text);
}

static bool on_send(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane, struct buffer *sent)
{
    (void)lane;
    struct message message;
    if (sent->len <= ENVELOPE_SIZE || sent->data[1] != ENVELOPE_TOPIC ||
        message_decode(&message, (struct slice){sent->data + ENVELOPE_SIZE, sent->len - ENVELOPE_SIZE}, NULL) !=
            ALDER_OK)
        return true;
    struct guest *sender = club_guest(from->machine.index);
    sender->sent[message.type]++;
    sender->sent_bytes[message.type] += sent->len;
    if (club.tap != NULL)
        club.tap(sender, club_guest(to->machine.index), &message);
    return message.type >= 64 || (sender->mutes >> message.type & 1) == 0;
}

void club_begin(struct cluster_options options)
{
    static const struct core_port application = {.result = on_result,
                                                 .ephemeral = on_ephemeral,
                                                 .worker_news = on_worker_news,
                                                 .vet = on_vet,
                                                 .notice = on_notice,
                                                 .block_job = rack_block_job,
                                                 .file_progress = rack_file_progress};
    options.latency_ms = options.latency_ms > 0 ? options.latency_ms : 5;
    options.commit_ms = options.commit_ms > 0 ? options.commit_ms : 2;
    options.application = &application;
    options.tap = on_send;
    club.cluster = cluster_new(&options);
    assert_non_null(club.cluster);
    club.topic = topic_id_of(NULL, name.text);
}

int club_end(void **state)
{
    (void)state;
    cluster_free(club.cluster);
    racks_free(&club.racks);
    for (size_t i = 0; i < GUESTS_MAX; i++) {
        free(club.guests[i].to_vet.items);
        sim_worker_free(&club.guests[i].workers[0]);
        sim_worker_free(&club.guests[i].workers[1]);
    }
    buffer_free(&club.log);
    memset(&club, 0, sizeof club);
    return 0;
}

void club_forbid_relays(void)
{
    club.forbids_relays = true;
}

void club_tap(void (*tap)(struct guest *from, struct guest *to, const struct message *message))
{
    club.tap = tap;
}

const struct cid *club_topic(void)
{
    return &club.topic;
}

void club_start(struct guest *guest)
{
    assert_ok(cluster_start(guest->node, &err));
}

struct guest *club_add_outsider(const struct guest *peer, struct cluster_traits traits)
{
    assert_true(club_size() < GUESTS_MAX);
    struct guest *guest = club_guest(club_size());
    traits.core.relay_off |= club.forbids_relays;
    guest->node = cluster_add(club.cluster, traits);
    assert_non_null(guest->node);
    guest_rack(guest);
    club_start(guest);
    if (peer != NULL)
        assert_ok(cluster_introduce(guest->node, peer->node, &err));
    return guest;
}

void club_join(struct guest *guest)
{
    assert_ok(core_join(cluster_core(guest->node), &club.owner, &name, &club.topic, cluster_moment(guest->node), &err));
}

struct guest *club_add(const struct guest *peer, struct cluster_traits traits)
{
    struct guest *guest = club_add_outsider(peer, traits);
    club_join(guest);
    return guest;
}

struct guest *club_host(const struct rules_change *rules)
{
    return club_host_at(NULL, ORDINARY, rules);
}

struct guest *club_host_at(const struct guest *peer, struct cluster_traits traits, const struct rules_change *rules)
{
    struct guest *host = club_add_outsider(peer, traits);
    if (rules != NULL)
        club.owner = *guest_id(host);
    club_join(host);
    if (rules != NULL) {
        assert_ok(history_create(replica_history(guest_replica(host)), rules, cluster_moment(host->node), &err));
        replica_history_written(guest_replica(host), cluster_moment(host->node));
    }
    return host;
}

void club_update(struct guest *owner, const struct rules_change *change)
{
    assert_ok(history_update(replica_history(guest_replica(owner)), change, cluster_moment(owner->node), &err));
    replica_history_written(guest_replica(owner), cluster_moment(owner->node));
}

struct guest *club_add_author_behind_removed_deputy(struct guest *owner)
{
    struct guest *deputy = club_add(owner, ORDINARY);
    struct guest *author = club_add(deputy, ORDINARY);
    club_update(owner, &(struct rules_change){.add_publishers = {guest_id(deputy), 1}});
    club_run(3000);
    cluster_set_side(owner->node, 1);
    club_run(20000);
    club_update(owner, &(struct rules_change){.remove = {guest_id(deputy), 1}});
    return author;
}

void club_run(uint64_t duration_ms)
{
    assert_ok(world_run(&club.cluster->world, duration_ms, &err));
}

uint64_t club_now_ms(void)
{
    return club.cluster->world.now_us / 1000;
}

struct replica *guest_replica(const struct guest *guest)
{
    struct replica *replica = core_replica(cluster_core(guest->node), &club.topic);
    assert_non_null(replica);
    return replica;
}

struct replica_status guest_status(const struct guest *guest)
{
    return replica_status(guest_replica(guest), cluster_moment(guest->node));
}

struct replica_counters guest_counters(const struct guest *guest)
{
    return core_status(cluster_core(guest->node)).replicas;
}

const struct peer_id *guest_id(const struct guest *guest)
{
    return &guest->node->identity.id;
}

struct topic_state guest_state(const struct guest *guest)
{
    struct history_view view;
    bool held = history_view_open(&view, cluster_store(guest->node), &club.topic, NULL) == ALDER_OK;
    return held ? view.state : (struct topic_state){0};
}

void guest_publish(struct guest *guest, struct replica_publish publish, const char *text)
{
    struct draft draft = {.payload = slice_from_text(text)};
    publish.draft = publish.draft != NULL ? publish.draft : &draft;
    publish.ticket = ++guest->tickets;
    if (publish.author == NULL)
        publish.author = &guest->node->identity;
    enum alder_status status;
    assert_soon(60000, (status = replica_publish(guest_replica(guest), &publish, cluster_moment(guest->node), &err)) !=
                           ALDER_BUSY);
    assert_ok(status);
}

void guest_say(struct guest *guest, const char *text)
{
    guest_publish(guest, (struct replica_publish){0}, text);
}

struct rack *guest_rack(const struct guest *guest)
{
    return racks_of(&club.racks, guest->node);
}

struct sample_file *guest_share(struct guest *guest, uint64_t size)
{
    const struct descriptor *rules = replica_rules(guest_replica(guest));
    struct sample_file *file =
        racks_make_file(&club.racks, guest->node, &club.topic, size, rules != NULL && descriptor_is_private(rules));
    struct draft draft = {.payload = slice_from_text("file"), .file = buffer_view(&file->description)};
    guest_publish(guest, (struct replica_publish){.draft = &draft}, "");
    return file;
}

void guest_flood(struct guest *guest, size_t count, size_t size)
{
    char *text = calloc(size + 1, 1);
    memset(text, 'x', size);
    for (size_t i = 0; i < count; i++)
        guest_say(guest, text);
    free(text);
}

void guest_seal(struct guest *guest, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct publication publication = {.draft.payload = slice_from_text("s")};
        size_t taken = 0;
        while (taken == 0)
            assert_ok(history_publish(replica_history(guest_replica(guest)), &guest->node->identity, &publication, 1, 0,
                                      cluster_moment(guest->node), &taken, &err));
        replica_history_written(guest_replica(guest), cluster_moment(guest->node));
        if (i % 256 == 255)
            club_run(5);
    }
}

const char *guest_log(const struct guest *guest)
{
    struct replay *replay;
    assert_ok(replay_open(&replay, cluster_store(guest->node), &club.topic, &(struct replay_options){0}, &err));
    buffer_clear(&club.log);
    struct replay_item item;
    enum alder_status status;
    while ((status = replay_next(replay, cluster_moment(guest->node).steady_ms, &item, &err)) == ALDER_OK) {
        if (item.kind != REPLAY_EVENT)
            continue;
        buffer_append(&club.log, item.event.payload.data, item.event.payload.len);
        buffer_append_byte(&club.log, ' ');
    }
    replay_close(replay);
    assert_int_equal(status, ALDER_END);
    buffer_append_byte(&club.log, 0);
    return (const char *)club.log.data;
}

void guest_inject(struct guest *from, const struct guest *to, const struct message *message)
{
    struct buffer bytes = {0};
    dag_write_array(&bytes, 3);
    dag_write_uint(&bytes, ENVELOPE_TOPIC);
    dag_write_bytes(&bytes, (struct slice){club.topic.bytes, CID_SIZE});
    message_write_head(&bytes, message);
    buffer_append(&bytes, message->list.items.data, message->list.items.len);
    assert_true(cluster_inject(from->node, to->node, REPLICA_BULK, buffer_view(&bytes)));
    buffer_free(&bytes);
}

bool club_agrees(uint64_t events)
{
    struct seal_sum heads = {0};
    for (size_t i = 0; i < club_size(); i++) {
        const struct guest *guest = club_guest(i);
        struct topic_state state = guest_state(guest);
        if (!cluster_is_running(guest->node) || guest->node->machine.traits.conduct != CLUSTER_HONEST ||
            !core_is_joined(cluster_core(guest->node), &club.topic))
            continue;
        if (state.events != events || (heads.count > 0 && memcmp(&heads, &state.heads, sizeof heads) != 0))
            return false;
        heads = state.heads;
    }
    return true;
}

struct replica_counters club_counters(void)
{
    struct replica_counters sum = {0};
    for (size_t i = 0; i < club_size(); i++) {
        if (!cluster_is_running(club_guest(i)->node))
            continue;
        struct replica_counters one = guest_counters(club_guest(i));
        sum.seals_received += one.seals_received;
        sum.seals_duplicate += one.seals_duplicate;
        sum.seals_refused += one.seals_refused;
        sum.messages_malformed += one.messages_malformed;
        sum.grafts += one.grafts;
        sum.sync_rounds += one.sync_rounds;
        sum.sync_bytes += one.sync_bytes;
    }
    return sum;
}
