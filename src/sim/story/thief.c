#include "sim/story/thief.h"

#include <stdlib.h>
#include <string.h>

#include "core/links/wire.h"
#include "topic/history/history.h"
#include "topic/history/write/records.h"
#include "topic/history/write/sealing.h"
#include "topic/replicate/common/message.h"

enum { WISHED_KEYS_MAX = 32, TERM_NEAR_MAX = 8000 };

static const int64_t day_us = INT64_C(86400000000);

void thief_free(struct thief *thief)
{
    free(thief->hushed.items);
    buffer_free(&thief->overheard[0]);
    buffer_free(&thief->overheard[1]);
}

static bool one_in(const struct thief *thief, uint64_t count)
{
    return random_below(thief->stage->random, count) == 0;
}

/* ---- On the wire ---- */

static void hush(struct thief *thief, const uint8_t signature[SIGNATURE_SIZE])
{
    struct mark mark;
    memcpy(mark.signature, signature, SIGNATURE_SIZE);
    STAGE_APPEND(thief->stage, &thief->hushed, mark);
}

void thief_hush_revocation(struct thief *thief, enum role device)
{
    const struct player *players = thief->troupe->players;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct topic_record record;
    topic_record_write_revocation(&encoded, &players[players[device].peer].node->identity,
                                  identity_key(&players[device].node->identity));
    if (stage_check(thief->stage, topic_record_decode(&record, buffer_view(&encoded), &thief->stage->err)))
        hush(thief, record.signature);
}

void thief_hush_rules(struct thief *thief, enum role writer)
{
    struct replica *replica = troupe_replica(thief->troupe, &thief->troupe->players[writer]);
    if (replica != NULL && history_descriptor(replica_history(replica)) != NULL)
        hush(thief, history_descriptor(replica_history(replica))->signature);
}

/* Every other time, the stranger shows a member's proofs in place of its own. */
static void replay_proofs(struct thief *thief, const struct player *from, const struct player *to,
                          struct buffer *message)
{
    struct envelope envelope;
    if (wire_unwrap(&envelope, buffer_view(message)) != ALDER_OK || envelope.type != WIRE_TOPIC)
        return;
    enum message_type type = message_peek_type(envelope.reader.rest);
    if (type != MESSAGE_PROVE && type != MESSAGE_JOIN)
        return;
    struct buffer *overheard = &thief->overheard[type == MESSAGE_JOIN];
    if (!from->dishonest && to->dishonest) {
        buffer_clear(overheard);
        buffer_append(overheard, message->data, message->len);
    } else if (from->role == ROLE_STRANGER && overheard->len > 0 && one_in(thief, 2)) {
        buffer_clear(message);
        buffer_append(message, overheard->data, overheard->len);
        thief->replays++;
    }
}

bool thief_pass(struct thief *thief, const struct player *from, const struct player *to, struct buffer *message)
{
    if (thief->stage->plan->is_private && (from->dishonest || to->dishonest))
        replay_proofs(thief, from, to, message);
    for (size_t i = 0; to->dishonest && to->role != ROLE_STRANGER && i < thief->hushed.count; i++)
        if (memmem(message->data, message->len, thief->hushed.items[i].signature, SIGNATURE_SIZE) != NULL)
            return false;
    return true;
}

/* ---- Misdeeds ---- */

/* Once a root has cut, unless another copy of it has heard of the revocation and is about to cut too. */
static bool is_cut_off(struct thief *thief, struct player *device)
{
    bool is_cut = false, is_pending = false;
    FOR_EACH_PLAYER (player, thief->troupe) {
        if (player->peer != device->peer || player->dishonest || !player_knows_revocation(player, device))
            continue;
        *(troupe_knows_cut(thief->troupe, player, device) ? &is_cut : &is_pending) = true;
    }
    return device->is_cut_off |= is_cut && !is_pending;
}

/* The version follows the current one as if that had a far greater number and, by the owner's key, term. */
static enum alder_status write_inflated(struct history *history, const struct rules_change *change,
                                        const struct signing *signing, struct moment now, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *next = NULL;
    struct descriptor pretended = *history_descriptor(history);
    pretended.version = max_u64(pretended.version, UINT32_MAX - 1 - random_below(signing->random, 8));
    if (peer_id_equal(&signing->signer->id, &pretended.owner))
        pretended.term = max_u64(pretended.term, TERM_NEAR_MAX);
    TRY(descriptor_update(&next, &pretended, change, signing, err));
    if (next == NULL || !sealing_is_ready(history))
        return ALDER_END;
    TRY(transaction_begin(history, err));
    return transaction_finish(history, sealing_write_empty(history, signing->signer, next, now, err), err);
}

/* Tries to add the accomplice, and to make it an admin or to oust a member. Its core refuses what its peer may not do.
 */
static void change_rules(struct thief *thief, const struct player *player)
{
    struct troupe *troupe = thief->troupe;
    struct replica *replica = troupe_replica(troupe, player);
    if (replica == NULL || history_descriptor(replica_history(replica)) == NULL)
        return;
    struct peer_ids accomplice = {player_id(&troupe->players[ROLE_ACCOMPLICE]), 1};
    struct rules_change change = {.add_publishers = accomplice};
    enum role ousted = one_in(thief, 2) ? ROLE_DAVE : ROLE_BEN;
    if (one_in(thief, 2))
        change.remove = (struct peer_ids){player_id(&troupe->players[ousted]), 1};
    if (player->peer == ROLE_OWNER && one_in(thief, 2))
        change.add_admins = accomplice;
    struct history *history = replica_history(replica);
    struct moment now = cluster_moment(player->node);
    struct signing signing = {&player->node->identity, now.wall_us, thief->stage->random};
    struct alder_error cause;
    enum alder_status status = one_in(thief, 2) ? write_inflated(history, &change, &signing, now, &cause)
                                                : history_update(history, &change, now, &cause);
    replica_history_written(replica, now);
    thief->versions += status == ALDER_OK;
    troupe->ousted[ousted] |= status == ALDER_OK && change.remove.count > 0;
}

/* Of an event that the revoker holds, so that those who obey the deletion can get it back. */
static void delete_event(struct thief *thief, const struct player *player)
{
    const struct diary *diary = thief->diary;
    struct replica *replica = troupe_replica(thief->troupe, player);
    if (replica == NULL || diary->sayings.count == 0 || thief->spares_events)
        return;
    const struct saying *saying = diary->sayings.items[random_below(thief->stage->random, diary->sayings.count)];
    struct replica_publish request = {
        .ticket = UINT64_MAX, .author = &player->node->identity, .draft = &(struct draft){.deletes = saying->cid}};
    if (saying->is_safe)
        thief->deletions += replica_publish(replica, &request, cluster_moment(player->node), NULL) == ALDER_OK;
}

/* Goes back to an old copy of the phone's folder, with a clock that is a day slow or a day fast. What it writes there
 * forks the history and, with the slow clock, lies among events from before the theft. */
static struct player *fork_history(struct thief *thief)
{
    struct player *phone = &thief->troupe->players[ROLE_PHONE], *old = &thief->troupe->players[ROLE_OLD_PHONE];
    old->dishonest = true;
    old->node->machine.traits.clock_offset_us = one_in(thief, 4) ? day_us : -day_us;
    cluster_set_side(old->node, phone->node->side);
    troupe_restore(thief->troupe, ROLE_OLD_PHONE, thief->old_disk);
    thief->forks++;
    return old;
}

/* Asks for the keys of the latest events that are not meant for it, as if it had been shown those. */
static void wish_for_keys(struct thief *thief, const struct player *player)
{
    const struct diary *diary = thief->diary;
    struct replica *replica = troupe_replica(thief->troupe, player);
    SCOPED(buffer_free) struct buffer keys = {0}, fields = {0};
    size_t count = 0;
    for (size_t i = diary->sayings.count; i-- > 0 && count < WISHED_KEYS_MAX;) {
        struct sighting sighting = diary_sighting(diary, diary->sayings.items[i]);
        if ((diary->sayings.items[i]->barred & role_bit(player->role)) == 0 || sighting.clock == 0)
            continue;
        dag_write_bytes(&keys, (struct slice){sighting.key.bytes, KEY_ID_SIZE});
        count++;
    }
    uint8_t nonce[EVENT_NONCE_SIZE];
    random_fill(thief->stage->random, nonce, sizeof nonce);
    dag_write_map(&fields, 2);
    dag_write_text(&fields, slice_from_text("keys"));
    dag_write_array(&fields, count);
    buffer_append(&fields, keys.data, keys.len);
    dag_write_text(&fields, slice_from_text("nonce"));
    dag_write_bytes(&fields, (struct slice){nonce, sizeof nonce});
    struct alder_error cause;
    if (replica == NULL || count == 0 || keys.failed || fields.failed)
        return;
    thief->wishes += history_write_record(replica_history(replica), RECORD_WISH, buffer_view(&fields),
                                          &player->node->identity, NULL, &cause) == ALDER_OK;
    replica_history_written(replica, cluster_moment(player->node));
}

/* Until the cut it only publishes, since what it does by then may rightly stay. */
static void use_device(struct thief *thief, struct player *device)
{
    bool is_late = is_cut_off(thief, device);
    if (device->role == ROLE_PHONE && thief->old_disk != NULL && one_in(thief, 4))
        device = fork_history(thief);
    if (is_late && one_in(thief, 2))
        change_rules(thief, device);
    diary_blurt(thief->diary, device, is_late ? DESTINY_FALLS : DESTINY_OPEN);
    if (is_late && one_in(thief, 3))
        delete_event(thief, device);
}

static void pester(struct thief *thief, const struct player *stranger)
{
    cluster_break_link(stranger->node);
    core_catch_up(cluster_core(stranger->node), &thief->troupe->topic, cluster_moment(stranger->node));
    replica_ask_again(troupe_replica(thief->troupe, stranger));
}

void thief_act(void *context, uint64_t number)
{
    static const enum role turns[] = {ROLE_PHONE, ROLE_INSIDER,    ROLE_TABLET, ROLE_STRANGER,
                                      ROLE_PHONE, ROLE_ACCOMPLICE, ROLE_DAVE,   ROLE_NEWCOMER};
    struct thief *thief = context;
    const struct sim_plan *plan = thief->stage->plan;
    struct player *player = &thief->troupe->players[turns[number % (sizeof turns / sizeof *turns)]];
    if (troupe_replica(thief->troupe, player) == NULL)
        return;
    /* A reader that is added, and otherwise honest, would like to know what was said before. */
    if (player->dishonest ? plan->is_private : plan->hides_history)
        wish_for_keys(thief, player);
    if (!player->dishonest || player->role == ROLE_DAVE)
        return;
    if (player->role == ROLE_STRANGER)
        pester(thief, player);
    else if (player->role >= ROLE_PHONE)
        use_device(thief, player);
    else
        diary_blurt(thief->diary, player, DESTINY_OPEN);
    if (player->role == ROLE_ACCOMPLICE)
        change_rules(thief, player);
}
