#include "sim/story/diary.h"

#include <stdlib.h>

#include "event/bundle.h"
#include "sim/story/plans.h"
#include "topic/history/tables/topic_keys.h"
#include "topic/history/write/publish.h"
#include "topic/rules/peer_list.h"

enum { SEALING_STEPS_MAX = 100 };

void diary_init(struct diary *diary, struct troupe *troupe)
{
    *diary = (struct diary){.stage = troupe->stage, .troupe = troupe};
    map_init(&diary->sightings, sizeof(struct cid), sizeof(struct sighting), diary->stage->random);
    map_init(&diary->marks, sizeof(struct mark), 0, diary->stage->random);
}

void diary_free(struct diary *diary)
{
    free(diary->sayings.items);
    map_free(&diary->sightings);
    map_free(&diary->marks);
}

/* NULL if neither a result nor a disk has shown the event. */
static const struct sighting *find_sighting(const struct diary *diary, const struct cid *cid)
{
    const struct sighting *sighting = map_get(&diary->sightings, cid);
    return sighting == NULL || cid_is_none(&sighting->request) ? sighting
                                                               : map_get(&diary->sightings, &sighting->request);
}

/* ---- Saying ---- */

static unsigned find_listed(const struct diary *diary, const struct player *sender)
{
    struct troupe *troupe = diary->troupe;
    SCOPED_DESCRIPTOR struct descriptor *rules = troupe_rules(troupe, sender);
    unsigned listed = 0;
    for (enum role peer = 0; rules != NULL && peer < ROLE_KEEPER; peer++)
        if (peer_list_has(rules->readers.peers, player_id(&troupe->players[peer])) &&
            (troupe->removed[peer].made_us == 0 || troupe_knows_decision(troupe, sender, &troupe->added[peer])))
            listed |= role_bit(peer);
    return listed;
}

/* A revocation shuts the device out at once. What the thief did to the rules falls only with the cut. */
static unsigned find_barred(const struct diary *diary, const struct player *sender)
{
    struct troupe *troupe = diary->troupe;
    unsigned barred = role_bit(ROLE_STRANGER) | role_bit(ROLE_KEEPER) | role_bit(ROLE_ACCOMPLICE);
    for (enum role role = ROLE_PHONE; role <= ROLE_TABLET; role++) {
        const struct player *device = &troupe->players[role];
        if (device->peer == role)
            continue;
        if (player_knows_revocation(sender, device))
            barred |= role_bit(role);
        if (!troupe_knows_cut(troupe, sender, device))
            barred &= ~role_bit(ROLE_ACCOMPLICE);
    }
    if (troupe_knows_decision(troupe, sender, &troupe->removed[ROLE_DAVE]) ||
        (diary->warned & role_bit(sender->role)) != 0)
        barred |= role_bit(ROLE_DAVE);
    return barred;
}

static struct saying *add_saying(struct diary *diary, const struct player *sender, enum destiny destiny)
{
    struct saying *saying = stage_allocate(diary->stage, sizeof *saying);
    if (saying == NULL || !STAGE_APPEND(diary->stage, &diary->sayings, saying))
        return NULL;
    *saying = (struct saying){.sender = sender->role,
                              .destiny = destiny,
                              .may_lose_key = sender->dishonest || !identity_is_root(&sender->node->identity),
                              .listed = find_listed(diary, sender),
                              .barred = sender->dishonest ? 0 : find_barred(diary, sender)};
    return saying;
}

static struct draft draft_of(const struct diary *diary)
{
    static const uint8_t filling[STORY_SIZE_MAX];
    return (struct draft){.payload = {filling, (size_t)diary->stage->plan->size_bytes}};
}

/* Whether it is sealed before a reader is added can be told only now. */
static void acknowledge(struct diary *diary, struct saying *saying, const struct cid *cid)
{
    const struct troupe *troupe = diary->troupe;
    struct sighting *sighting = map_put(&diary->sightings, cid);
    if (!stage_has(diary->stage, sighting))
        return;
    sighting->saying = saying;
    saying->cid = *cid;
    saying->acknowledged_us = diary->stage->world->now_us;
    if (troupe->added[ROLE_DAVE].made_us != 0)
        saying->barred &= ~role_bit(ROLE_DAVE);
    if (troupe->added[ROLE_NEWCOMER].made_us == 0 && saying->barred != 0)
        saying->barred |= role_bit(ROLE_NEWCOMER);
}

static void publish(struct diary *diary, const struct player *sender, enum destiny destiny)
{
    struct replica *replica = troupe_replica(diary->troupe, sender);
    struct draft draft = draft_of(diary);
    struct replica_publish request = {
        .ticket = diary->sayings.count, .author = &sender->node->identity, .draft = &draft};
    if (replica != NULL && add_saying(diary, sender, destiny) != NULL)
        replica_publish(replica, &request, cluster_moment(sender->node), NULL);
}

static void seal_at_once(struct diary *diary, const struct player *sender, enum destiny destiny)
{
    struct replica *replica = troupe_replica(diary->troupe, sender);
    struct publication publication = {.draft = draft_of(diary)};
    struct moment now = cluster_moment(sender->node);
    struct alder_error cause;
    size_t taken = 0;
    if (replica == NULL)
        return;
    enum alder_status status = ALDER_OK;
    for (size_t step = 0; status == ALDER_OK && taken == 0 && step < SEALING_STEPS_MAX; step++)
        status =
            history_publish(replica_history(replica), &sender->node->identity, &publication, 1, 0, now, &taken, &cause);
    replica_history_written(replica, now);
    struct saying *saying = status == ALDER_OK && taken == 1 ? add_saying(diary, sender, destiny) : NULL;
    if (saying != NULL)
        acknowledge(diary, saying, &publication.cid);
}

void diary_say(struct diary *diary, const struct player *sender)
{
    publish(diary, sender, DESTINY_STAYS);
}

void diary_blurt(struct diary *diary, const struct player *sender, enum destiny destiny)
{
    (troupe_only_requests(diary->troupe, sender->peer) ? publish : seal_at_once)(diary, sender, destiny);
}

void diary_result(struct diary *diary, const struct replica_result *result)
{
    if (result->kind != REPLICA_FAILED && result->ticket < diary->sayings.count &&
        diary->sayings.items[result->ticket]->acknowledged_us == 0)
        acknowledge(diary, diary->sayings.items[result->ticket], result->cid);
}

static void note_bundle(struct diary *diary, const struct bundle *bundle)
{
    SCOPED_DESCRIPTOR struct descriptor *version = NULL;
    if (map_get(&diary->marks, bundle->seal.signature) != NULL)
        return;
    stage_has(diary->stage, map_put(&diary->marks, bundle->seal.signature));
    if (bundle->descriptor.len > 0 && descriptor_decode(&version, bundle->descriptor, NULL) == ALDER_OK)
        stage_has(diary->stage, map_put(&diary->marks, version->signature));
    struct dag_list rest = bundle->bodies;
    struct slice body;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        struct listed_event listed = seal_listed_event(&bundle->seal, i);
        struct sighting *sighting = map_put(&diary->sightings, &listed.cid);
        struct event event;
        if (sighting != NULL && !cid_is_none(&listed.request)) {
            sighting->request = listed.request;
            sighting = map_put(&diary->sightings, &listed.request);
        }
        if (!stage_has(diary->stage, sighting) || sighting->clock != 0)
            continue;
        sighting->clock = bundle->seal.clock;
        if (event_decode(&event, body, NULL) == ALDER_OK && event_is_encrypted(&event))
            sighting->key = key_id_of(event.key_id.data);
    }
}

void diary_note_batch(struct diary *diary, const struct store_batch *batch)
{
    struct bundle bundle;
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++)
        if (write->table == STORE_BODIES && !write->deletes && bundle_decode(&bundle, write->value, NULL) == ALDER_OK)
            note_bundle(diary, &bundle);
}

struct sighting diary_sighting(const struct diary *diary, const struct saying *saying)
{
    const struct sighting *sighting = find_sighting(diary, &saying->cid);
    return sighting != NULL ? *sighting : (struct sighting){0};
}

/* ---- Reading ---- */

struct reading {
    struct diary *diary;
    const struct player *player;
    struct replay *replay; /* NULL, which reads as empty, if the store does not hold the topic. */
    struct replay_item item;
    struct saying *saying; /* The item's, or NULL. */
};

static struct reading begin_reading(struct diary *diary, const struct player *player, struct replay_options options)
{
    struct reading reading = {.diary = diary, .player = player};
    enum alder_status status =
        replay_open(&reading.replay, cluster_store(player->node), &diary->troupe->topic, &options, &diary->stage->err);
    if (status == ALDER_NOT_FOUND || !stage_check(diary->stage, status))
        reading.replay = NULL;
    return reading;
}

/* Closes the replay at its end. */
static bool read_on(struct reading *reading)
{
    struct stage *stage = reading->diary->stage;
    uint64_t now_ms = cluster_moment(reading->player->node).steady_ms;
    enum alder_status status = reading->replay == NULL ? ALDER_END : ALDER_OK;
    while (status == ALDER_OK &&
           (status = replay_next(reading->replay, now_ms, &reading->item, &stage->err)) == ALDER_OK) {
        enum replay_kind kind = reading->item.kind;
        if (kind == REPLAY_GAP || kind == REPLAY_FORK || kind == REPLAY_NOTHING)
            continue;
        const struct sighting *sighting = find_sighting(reading->diary, &reading->item.cid);
        reading->saying = sighting != NULL ? sighting->saying : NULL;
        return true;
    }
    stage_check(stage, end_is_ok(status));
    replay_close(reading->replay);
    return false;
}

static void follow(struct diary *diary, struct player *player)
{
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    SCOPED(buffer_free) struct buffer plain = {0};
    struct history_view view;
    if (!troupe_view(diary->troupe, player, &view))
        return;
    struct key_holder holder = {&keys, &view, &player->node->keyring};
    struct reading at = begin_reading(diary, player, (struct replay_options){.live = true, .cursor = player->cursor});
    while (read_on(&at)) {
        player->cursor = at.item.cursor;
        if (at.saying == NULL)
            continue;
        if (at.item.kind != REPLAY_EVENT)
            at.saying->given &= ~role_bit(player->role);
        else if (topic_keys_decrypt(&holder, &at.item.descriptor, &at.item.event, &plain, NULL) == ALDER_OK)
            at.saying->given |= role_bit(player->role);
    }
}

void diary_follow(struct diary *diary)
{
    FOR_EACH_PLAYER (player, diary->troupe) {
        if (player->has_news && !player->dishonest && player->role != ROLE_KEEPER)
            follow(diary, player);
        player->has_news = false;
    }
}

void diary_rewind(struct diary *diary, struct player *player, uint64_t backup_us)
{
    player->cursor = (struct live_position){0};
    player->has_news = true;
    for (size_t i = 0; i < diary->sayings.count; i++) {
        struct saying *saying = diary->sayings.items[i];
        saying->given &= ~role_bit(player->role);
        if (saying->sender == player->role && saying->acknowledged_us >= backup_us) {
            saying->destiny = DESTINY_OPEN;
            saying->may_lose_key = true;
        }
    }
}

/* A carried event lies at different places for those that hold its first seal and those that do not. */
static void survey(struct diary *diary, const struct player *player)
{
    SCOPED(buffer_free) struct buffer order = {0};
    for (struct reading at = begin_reading(diary, player, (struct replay_options){0}); read_on(&at);) {
        if (at.saying != NULL)
            at.saying->replayed |= role_bit(player->role);
        const struct sighting *first = find_sighting(diary, &at.item.cid);
        if (first != NULL && first->clock >= diary->floor_clock && !at.item.carried)
            buffer_append(&order, &at.item.cid, sizeof at.item.cid);
    }
    stage_check(diary->stage, buffer_status(&order, &diary->stage->err));
    diary->digests[player->role] = cid_of(buffer_view(&order));
}

unsigned diary_survey(struct diary *diary)
{
    unsigned members = 0;
    struct history_view view;
    diary->floor_clock = 0;
    for (size_t i = 0; i < diary->sayings.count; i++)
        diary->sayings.items[i]->replayed = 0;
    FOR_EACH_PLAYER (player, diary->troupe) {
        if (!troupe_has_member(diary->troupe, player))
            continue;
        members |= role_bit(player->role);
        if (troupe_view(diary->troupe, player, &view))
            diary->floor_clock = max_u64(diary->floor_clock, max_u64(view.state.floor.clock, view.state.gap.clock) + 1);
    }
    FOR_EACH_PLAYER (player, diary->troupe)
        if ((members & role_bit(player->role)) != 0)
            survey(diary, player);
    return members;
}
