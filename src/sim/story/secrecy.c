#include "sim/story/secrecy.h"

#include <stdlib.h>

#include "base/scope.h"
#include "topic/history/tables/grants.h"

void secrecy_check_message(const struct diary *diary, const struct player *from, struct slice message)
{
    bool leaks = false;
    for (size_t at = 0; at + SIGNATURE_SIZE <= message.len && !leaks; at++)
        leaks = map_get(&diary->marks, message.data + at) != NULL;
    stage_judge(diary->stage, SIM_STRANGERS, !leaks, "%s sent the stranger a seal or a descriptor", player_name(from));
}

typedef ARRAY_OF(struct grant) grant_list;

/* *out lasts as long as the run. */
static bool copy_grant(const struct diary *diary, struct slice encoded, struct grant *out)
{
    uint8_t *copy = stage_allocate(diary->stage, encoded.len);
    struct topic_record record;
    if (copy == NULL)
        return false;
    memcpy(copy, encoded.data, encoded.len);
    return topic_record_decode(&record, (struct slice){copy, encoded.len}, NULL) == ALDER_OK &&
           grant_decode(out, &record);
}

static bool is_dishonest(const struct diary *diary, const struct peer_id *key)
{
    FOR_EACH_PLAYER (player, diary->troupe)
        if (player->dishonest && peer_id_equal(identity_key(&player->node->identity), key))
            return true;
    return false;
}

/* The insider is dishonest too, but a reader by right. */
static bool is_outcast(const struct diary *diary, const struct peer_id *key)
{
    return is_dishonest(diary, key) && !peer_id_equal(key, player_id(&diary->troupe->players[ROLE_INSIDER]));
}

/* All the grants on any disk. */
struct hoard {
    grant_list grants;
    struct map seen;    /* A set of their CIDs. */
    struct map started; /* A set of the ids of the keys that honest nodes or the insider started. */
};

static void hoard_free(struct hoard *hoard)
{
    free(hoard->grants.items);
    map_free(&hoard->seen);
    map_free(&hoard->started);
}

/* The first grant of a key that a node has had tells who started it. */
static void note_started(const struct diary *diary, struct hoard *hoard, const struct history_view *view,
                         uint64_t serial, const struct grant *grant)
{
    for (size_t i = 0; i < grant_key_count(grant); i++) {
        struct grant_entry first = {.key = grant_key_at(grant, i)};
        if (grants_next_of_key(view, &first, NULL) == ALDER_OK && first.serial == serial)
            stage_has(diary->stage, map_put(&hoard->started, &first.key));
    }
}

static void gather_grants(const struct diary *diary, struct hoard *hoard, const struct player *player)
{
    struct history_view view;
    if (!troupe_view(diary->troupe, player, &view))
        return;
    for (struct held_record held = {0}; records_next_of(&view, RECORD_GRANT, NULL, &held, NULL) == ALDER_OK;) {
        bool is_trusted = !is_outcast(diary, identity_key(&player->node->identity)) &&
                          !is_outcast(diary, topic_record_key(&held.record));
        bool is_new = map_get(&hoard->seen, &held.cid) == NULL;
        struct grant grant;
        if (!(is_trusted || is_new) || !copy_grant(diary, held.record.encoded, &grant))
            continue;
        if (is_new && stage_has(diary->stage, map_put(&hoard->seen, &held.cid)))
            STAGE_APPEND(diary->stage, &hoard->grants, grant);
        if (is_trusted)
            note_started(diary, hoard, &view, held.serial, &grant);
    }
}

/* Nothing can stop a reader from passing keys on. So of the dishonest nodes' grants only those count that give keys
 * which the thief or a removed reader has started, and which an honest sender must not take up. */
static void drop_passed_on(const struct diary *diary, struct hoard *hoard)
{
    for (size_t i = hoard->grants.count; i-- > 0;) {
        const struct grant *grant = &hoard->grants.items[i];
        bool is_passed_on = false;
        for (size_t k = 0; k < grant_key_count(grant); k++) {
            struct key_id id = grant_key_at(grant, k);
            is_passed_on |= map_get(&hoard->started, &id) != NULL;
        }
        if (is_passed_on && is_dishonest(diary, &grant->signer))
            ARRAY_REMOVE(&hoard->grants, i, 1);
    }
}

static void open_boxes(struct key_set *keys, const grant_list *grants, const struct player *player)
{
    for (size_t i = 0; i < grants->count; i++)
        grant_open_box(keys, &grants->items[i], &player->node->identity, NULL);
}

/* Follows chains of keys under keys to their end, which an honest node does not. */
static void open_chains(struct key_set *keys, const grant_list *grants)
{
    for (size_t before = 0; before < keys->count;) {
        before = keys->count;
        for (const struct grant *grant = grants->items; grant < grants->items + grants->count; grant++) {
            const struct cipher_key *found = key_set_find(keys, grant->under.key.bytes);
            if (found == NULL || grant->under.box.len == 0)
                continue;
            struct cipher_key under = *found;
            grant_open_under(keys, grant, &under, NULL);
        }
    }
}

static void check_player(const struct diary *diary, const grant_list *grants, const struct player *player)
{
    const struct troupe *troupe = diary->troupe;
    SCOPED(key_set_free) struct key_set keys = {0};
    /* Under `history: all` a reader that is added gets everything. */
    if (!diary->stage->plan->hides_history && troupe->added[player->role].made_us != 0)
        return;
    open_boxes(&keys, grants, player);
    if (player->role == ROLE_ACCOMPLICE) {
        open_boxes(&keys, grants, &troupe->players[ROLE_PHONE]);
        open_boxes(&keys, grants, &troupe->players[ROLE_TABLET]);
    }
    open_chains(&keys, grants);
    for (size_t i = 0; i < diary->sayings.count; i++) {
        const struct saying *saying = diary->sayings.items[i];
        struct sighting sighting = diary_sighting(diary, saying);
        if (sighting.clock != 0 && (saying->barred & role_bit(player->role)) != 0)
            stage_judge(diary->stage, SIM_SECRET, key_set_find(&keys, sighting.key.bytes) == NULL,
                        "%s can open event %zu, by %s", player_name(player), i,
                        player_name(&troupe->players[saying->sender]));
    }
}

void secrecy_check_keys(const struct diary *diary)
{
    SCOPED(hoard_free) struct hoard hoard = {0};
    map_init(&hoard.seen, sizeof(struct cid), 0, diary->stage->random);
    map_init(&hoard.started, sizeof(struct key_id), 0, diary->stage->random);
    FOR_EACH_PLAYER (player, diary->troupe)
        gather_grants(diary, &hoard, player);
    drop_passed_on(diary, &hoard);
    unsigned barred = 0;
    for (size_t i = 0; i < diary->sayings.count; i++)
        barred |= diary->sayings.items[i]->barred;
    FOR_EACH_PLAYER (player, diary->troupe)
        if ((barred & role_bit(player->role)) != 0)
            check_player(diary, &hoard.grants, player);
}
