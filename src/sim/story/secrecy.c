#include "sim/story/secrecy.h"

#include <stdlib.h>

#include "base/scope.h"
#include "topic/history/tables/topic_records.h"
#include "topic/rules/grant.h"

void secrecy_check_message(const struct diary *diary, const struct player *from, struct slice message)
{
    bool leaks = false;
    for (size_t at = 0; at + SIGNATURE_SIZE <= message.len && !leaks; at++)
        leaks = map_get(&diary->marks, message.data + at) != NULL;
    stage_judge(diary->stage, SIM_STRANGERS, !leaks, "%s sent the stranger a seal or a descriptor", player_name(from));
}

typedef ARRAY_OF(struct grant) grant_list;

static void add_grant(const struct diary *diary, grant_list *grants, struct slice encoded)
{
    uint8_t *copy = stage_allocate(diary->stage, encoded.len);
    struct topic_record record;
    struct grant grant;
    if (copy != NULL &&
        topic_record_decode(&record, (struct slice){memcpy(copy, encoded.data, encoded.len), encoded.len}, NULL) ==
            ALDER_OK &&
        grant_decode(&grant, &record))
        STAGE_APPEND(diary->stage, grants, grant);
}

/* Nothing can stop a reader from passing its keys on, so the insider's grants are left out. */
static void gather_grants(const struct diary *diary, grant_list *grants)
{
    const struct peer_id *insider = player_id(&diary->troupe->players[ROLE_INSIDER]);
    SCOPED(map_free) struct map seen;
    map_init(&seen, sizeof(struct cid), 0, diary->stage->random);
    FOR_EACH_PLAYER (player, diary->troupe) {
        struct history_view view;
        if (!troupe_view(diary->troupe, player, &view))
            continue;
        for (struct held_record held = {0}; records_next_of(&view, RECORD_GRANT, NULL, &held, NULL) == ALDER_OK;)
            if (!peer_id_equal(&held.record.peer, insider) && map_get(&seen, &held.cid) == NULL &&
                stage_has(diary->stage, map_put(&seen, &held.cid)))
                add_grant(diary, grants, held.record.encoded);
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
    SCOPED_ARRAY grant_list grants = {0};
    unsigned barred = 0;
    for (size_t i = 0; i < diary->sayings.count; i++)
        barred |= diary->sayings.items[i]->barred;
    gather_grants(diary, &grants);
    FOR_EACH_PLAYER (player, diary->troupe)
        if ((barred & role_bit(player->role)) != 0)
            check_player(diary, &grants, player);
}
