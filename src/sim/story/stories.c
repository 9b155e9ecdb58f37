#include "sim/story/stories.h"

#include "sim/story/play.h"

enum { START_MS = 200, GATHER_MS = 15000, STEP_MS = 100, WAIT_MAX_MS = 120000, STALL_MAX_MS = 60000 };

static uint64_t draw(struct play *play, uint64_t count)
{
    return random_below(play->stage.random, count);
}

static struct player *player_in(struct play *play, enum role role)
{
    return &play->troupe.players[role];
}

static void stop(struct play *play, enum role role)
{
    cluster_stop(player_in(play, role)->node, CLUSTER_QUIT);
}

/* Starts those roles, with the members that every story has, and lets them join the new topic. */
static void gather(struct play *play, enum role creator, unsigned others, unsigned absent)
{
    unsigned roles = (role_bit(ROLE_INSIDER) - 1) | role_bit(ROLE_STRANGER) | others;
    if (play->stage.plan->keepers > 0)
        troupe_start(&play->troupe, ROLE_KEEPER);
    troupe_start(&play->troupe, creator);
    troupe_create_topic(&play->troupe, creator);
    stop(play, creator); /* It is started again once there are others to tell it of. */
    for (enum role role = ROLE_ANN; role <= ROLE_COUNT; role++) {
        if ((roles & ~absent & role_bit(role % ROLE_COUNT)) != 0)
            troupe_start(&play->troupe, role % ROLE_COUNT);
        play_pass(play, START_MS);
    }
    play_pass(play, GATHER_MS);
}

/* Splits the network. The roles in neither set take a side at random. */
static void split(struct play *play, unsigned here, unsigned there)
{
    FOR_EACH_PLAYER (player, &play->troupe) {
        unsigned bit = role_bit(player->role);
        cluster_set_side(player->node, (here & bit) != 0 ? 0 : (there & bit) != 0 ? 1 : (unsigned)draw(play, 2));
    }
}

static void heal(struct play *play)
{
    split(play, ~0U, 0);
}

/* ---- Stolen devices ---- */

static const unsigned gang = 1U << ROLE_PHONE | 1U << ROLE_INSIDER | 1U << ROLE_ACCOMPLICE;

/* The phone is in good hands for a while, and adds the newcomer if its peer may. */
static void begin_with_phone(struct play *play, enum role peer, unsigned others, bool root_is_on_paper)
{
    struct troupe *troupe = &play->troupe;
    troupe_make_device(troupe, ROLE_PHONE, peer);
    troupe_copy_key(troupe, ROLE_OLD_PHONE, ROLE_PHONE);
    gather(play, root_is_on_paper && peer == ROLE_OWNER ? ROLE_PHONE : ROLE_OWNER, gang | others,
           root_is_on_paper ? role_bit(peer) : 0);
    troupe_certify(troupe, peer, ROLE_PHONE);
    play_begin(play);
    play_until(play, 2, 10);
    diary_say(&play->diary, player_in(play, ROLE_PHONE));
    troupe_add(troupe, peer == ROLE_CAROL ? ROLE_BEN : ROLE_PHONE, ROLE_NEWCOMER);
    troupe_start(troupe, ROLE_NEWCOMER);
    play_until(play, 10, 20);
    play->thief.old_disk = memory_store_clone(player_in(play, ROLE_PHONE)->node->machine.disk);
    stage_has(&play->stage, play->thief.old_disk);
    play_until(play, 25, 30);
}

static void steal(struct play *play, enum role device)
{
    player_in(play, device)->dishonest = true;
    thief_hush_revocation(&play->thief, device);
}

/* The device's work must stay if the revoker holds it now, or, where that starts empty, if every member does. */
static void revoke_device(struct play *play, enum role by, enum role device)
{
    struct diary *diary = &play->diary;
    bool is_first = !player_runs(player_in(play, ROLE_TABLET)) || device == ROLE_PHONE;
    unsigned members = diary_survey(diary), holders = player_runs(player_in(play, by)) ? role_bit(by) : members;
    for (size_t i = 0; i < diary->sayings.count; i++) {
        struct saying *saying = diary->sayings.items[i];
        bool is_held = (saying->replayed & holders) == holders;
        if (saying->sender == device || (device == ROLE_PHONE && saying->sender == ROLE_OLD_PHONE))
            saying->destiny = is_held ? DESTINY_STAYS : DESTINY_OPEN;
        saying->is_safe |= is_first && is_held;
    }
    troupe_start(&play->troupe, by);
    troupe_revoke(&play->troupe, by, device);
}

/* Two times in three the thief has some members to itself, who hear of the revocation late. */
static void lose_phone(struct play *play, enum role peer)
{
    steal(play, ROLE_PHONE);
    play_until(play, 30, 35);
    if (draw(play, 3) > 0)
        split(play, role_bit(peer) | role_bit(ROLE_DAVE) | role_bit(ROLE_KEEPER), gang | role_bit(ROLE_BEN));
    play_until(play, 35, 40);
    revoke_device(play, peer, ROLE_PHONE);
}

static enum role draw_victim(struct play *play)
{
    static const enum role victims[] = {ROLE_OWNER, ROLE_OWNER, ROLE_ANN, ROLE_CAROL};
    return victims[draw(play, sizeof victims / sizeof *victims)];
}

static void end_theft(struct play *play)
{
    play_until(play, 75, 90);
    heal(play);
    play_settle(play);
}

static void stolen_phone(struct play *play, bool root_is_on_paper)
{
    enum role peer = draw_victim(play);
    begin_with_phone(play, peer, 0, root_is_on_paper);
    lose_phone(play, peer);
    end_theft(play);
}

/* Each copy of the root is split off with the device that the other one revokes. */
static void two_roots(struct play *play)
{
    struct troupe *troupe = &play->troupe;
    enum role peer = draw(play, 3) > 0 ? ROLE_OWNER : ROLE_ANN;
    troupe_copy_key(troupe, ROLE_ROOT_COPY, peer);
    troupe_make_device(troupe, ROLE_TABLET, peer);
    begin_with_phone(play, peer, role_bit(ROLE_ROOT_COPY) | role_bit(ROLE_TABLET), false);
    steal(play, ROLE_PHONE);
    steal(play, ROLE_TABLET);
    split(play, role_bit(peer) | role_bit(ROLE_DAVE) | role_bit(ROLE_TABLET),
          role_bit(ROLE_ROOT_COPY) | role_bit(ROLE_BEN) | role_bit(ROLE_PHONE));
    play->thief.spares_events = true; /* Each root obeys the other device's deletions. */
    play_until(play, 30, 35);
    revoke_device(play, peer, ROLE_PHONE);
    play_until(play, 35, 40);
    revoke_device(play, ROLE_ROOT_COPY, ROLE_TABLET);
    end_theft(play);
}

/* Once another member has the cut, the revoker goes back to a backup from before the theft, maybe beside the thief. */
static void restored_root(struct play *play)
{
    enum role peer = draw_victim(play);
    struct player *root = player_in(play, peer);
    begin_with_phone(play, peer, 0, false);
    uint64_t backup_us = play->stage.world->now_us;
    play->backup = memory_store_clone(root->node->machine.disk);
    play->thief.spares_events = true; /* The last copy of an event could be the one that the restore loses. */
    lose_phone(play, peer);
    play_until(play, 50, 65);
    if (stage_has(&play->stage, play->backup) &&
        troupe_knows_cut(&play->troupe, player_in(play, ROLE_DAVE), player_in(play, ROLE_PHONE))) {
        cluster_set_side(root->node, (unsigned)draw(play, 2) * player_in(play, ROLE_PHONE)->node->side);
        troupe_restore(&play->troupe, peer, play->backup);
        diary_rewind(&play->diary, root, backup_us);
    }
    end_theft(play);
}

/* The promises must hold without the owner, and again once it is back. */
static void bring_owner_back(struct play *play)
{
    troupe_start(&play->troupe, ROLE_OWNER);
    play_settle(play);
}

/* What only the owner had is owed to nobody until it returns. */
static void send_owner_away(struct play *play)
{
    diary_rewind(&play->diary, player_in(play, ROLE_OWNER), 0);
    stop(play, ROLE_OWNER);
}

static void absent_owner(struct play *play)
{
    begin_with_phone(play, ROLE_ANN, 0, false);
    send_owner_away(play);
    lose_phone(play, ROLE_ANN);
    end_theft(play);
    bring_owner_back(play);
}

/* ---- Removed readers ---- */

/* Dave will not hear of it, and goes on as a member with whoever lets him. */
static void remove_dave(struct play *play, enum role by)
{
    troupe_remove(&play->troupe, by, ROLE_DAVE);
    player_in(play, ROLE_DAVE)->dishonest = true;
    thief_hush_rules(&play->thief, by);
}

static void two_admins(struct play *play)
{
    gather(play, ROLE_OWNER, 0, 0);
    play_begin(play);
    play_until(play, 10, 20);
    send_owner_away(play);
    split(play, role_bit(ROLE_ANN), role_bit(ROLE_BEN) | role_bit(ROLE_NEWCOMER));
    play_until(play, 20, 30);
    remove_dave(play, ROLE_ANN);
    troupe_add(&play->troupe, ROLE_BEN, ROLE_NEWCOMER);
    troupe_start(&play->troupe, ROLE_NEWCOMER);
    play_until(play, 40, 70);
    heal(play);
    play_settle(play);
    bring_owner_back(play);
}

static bool keeper_knows_removal(struct play *play)
{
    return troupe_knows_decision(&play->troupe, player_in(play, ROLE_KEEPER), &play->troupe.removed[ROLE_DAVE]);
}

static bool keeper_stalls(struct play *play)
{
    return play->stall_after == 0;
}

static void await(struct play *play, bool (*has_happened)(struct play *play), const char *what)
{
    for (uint64_t waited_ms = 0; waited_ms < WAIT_MAX_MS && !has_happened(play); waited_ms += STEP_MS)
        play_pass(play, STEP_MS);
    stage_judge(&play->stage, SIM_COMPLETE, has_happened(play), "the keeper never %s", what);
}

/* Carol is away when Dave is removed. She comes back to a keeper that knows, but stalls in their first exchange. Dave
 * then offers her a quick one. */
static void stalling_keeper(struct play *play)
{
    struct player *carol = player_in(play, ROLE_CAROL), *dave = player_in(play, ROLE_DAVE);
    gather(play, ROLE_OWNER, 0, 0);
    play_begin(play);
    play_until(play, 10, 20);
    stop(play, ROLE_CAROL);
    diary_rewind(&play->diary, carol, 0);
    remove_dave(play, ROLE_OWNER);
    await(play, keeper_knows_removal, "heard of the removal");
    split(play, role_bit(ROLE_CAROL) | role_bit(ROLE_KEEPER), ~0U);
    play->diary.warned = role_bit(ROLE_CAROL);
    play->stall_after = 1 + (unsigned)draw(play, 4);
    troupe_start(&play->troupe, ROLE_CAROL);
    diary_say(&play->diary, carol);
    await(play, keeper_stalls, "answered Carol");
    cluster_set_side(dave->node, carol->node->side);
    stop(play, ROLE_DAVE);
    troupe_start(&play->troupe, ROLE_DAVE);
    for (uint64_t i = 0, step_ms = 1 + draw(play, STALL_MAX_MS / 4); i < 4; i++) {
        play_pass(play, step_ms);
        diary_say(&play->diary, carol);
    }
    heal(play);
    play_settle(play);
}

/* Dave is removed and added again, while some members are split off and write by what they last heard. */
static void added_again(struct play *play)
{
    gather(play, ROLE_OWNER, 0, 0);
    play_begin(play);
    play_until(play, 15, 25);
    troupe_remove(&play->troupe, draw(play, 2) == 0 ? ROLE_OWNER : ROLE_ANN, ROLE_DAVE);
    play_until(play, 35, 45);
    split(play, role_bit(ROLE_BEN), role_bit(ROLE_CAROL));
    play_until(play, 50, 60);
    troupe_add(&play->troupe, ROLE_BEN, ROLE_DAVE);
    play_until(play, 65, 80);
    heal(play);
    play_settle(play);
}

/* ---- A shared group ---- */

static void heal_workshop(struct play *play)
{
    heal(play);
    for (uint64_t waited_ms = 0; waited_ms < WAIT_MAX_MS && !workshop_is_whole(&play->workshop); waited_ms += STEP_MS)
        play_pass(play, STEP_MS);
    stage_judge(&play->stage, SIM_WORKED, workshop_is_whole(&play->workshop), "the workers never met again");
    play->workshop.healed_us = play->stage.world->now_us;
}

/* Five workers go through a split. Ben goes back to a backup, Dave is removed, and the newcomer reads from the start.
 */
static void workers(struct play *play)
{
    struct workshop *workshop = &play->workshop;
    struct player *ben = player_in(play, ROLE_BEN);
    gather(play, ROLE_OWNER, 0, 0);
    for (enum role role = ROLE_OWNER; role <= ROLE_DAVE; role++)
        workshop_hire(workshop, role);
    play_begin(play);
    play_until(play, 5, 10);
    uint64_t backup_us = play->stage.world->now_us;
    play->backup = memory_store_clone(ben->node->machine.disk);
    play_until(play, 15, 20);
    workshop->split_us = play->stage.world->now_us;
    split(play, role_bit(ROLE_ANN), role_bit(ROLE_BEN));
    play_until(play, 30, 45);
    heal_workshop(play);
    play_pass(play, GATHER_MS);
    if (!stage_has(&play->stage, play->backup))
        return;
    workshop_note_upset(workshop, ROLE_BEN);
    troupe_restore(&play->troupe, ROLE_BEN, play->backup);
    diary_rewind(&play->diary, ben, backup_us);
    workshop_hire(workshop, ROLE_BEN);
    play_until(play, 65, 75);
    workshop_note_upset(workshop, ROLE_DAVE);
    troupe_remove(&play->troupe, ROLE_ANN, ROLE_DAVE);
    play_until(play, 80, 90);
    troupe_add(&play->troupe, ROLE_ANN, ROLE_NEWCOMER);
    troupe_start(&play->troupe, ROLE_NEWCOMER);
    workshop_hire(workshop, ROLE_NEWCOMER);
    play_settle(play);
}

static void tell(struct play *play)
{
    switch ((enum sim_story)play->stage.plan->story) {
    case SIM_NO_STORY:
    case SIM_STATE:
        break;
    case SIM_STOLEN_PHONE:
    case SIM_PAPER_ROOT:
        stolen_phone(play, play->stage.plan->story == SIM_PAPER_ROOT);
        break;
    case SIM_TWO_ROOTS:
        two_roots(play);
        break;
    case SIM_RESTORED_ROOT:
        restored_root(play);
        break;
    case SIM_ABSENT_OWNER:
        absent_owner(play);
        break;
    case SIM_TWO_ADMINS:
        two_admins(play);
        break;
    case SIM_STALLING_KEEPER:
        stalling_keeper(play);
        break;
    case SIM_ADDED_AGAIN:
        added_again(play);
        break;
    case SIM_WORKERS:
        workers(play);
        break;
    }
}

enum alder_status stories_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                              struct alder_error *err)
{
    struct play play;
    enum alder_status status = play_open(&play, plan, progress, out, err);
    if (status == ALDER_OK) {
        tell(&play);
        status = play_finish(&play, err);
    }
    play_close(&play);
    return status;
}
