#include "sim/story/ending.h"

#include "topic/rules/policy.h"

static void check_destiny(const struct diary *diary, const struct player *member, size_t number)
{
    const struct saying *saying = diary->sayings.items[number];
    const struct player *sender = &diary->troupe->players[saying->sender];
    unsigned bit = role_bit(member->role);
    if (saying->destiny == DESTINY_FALLS) {
        stage_judge(diary->stage, SIM_CUT, (saying->replayed & bit) == 0,
                    "%s still replays event %zu, which %s wrote after the cut", player_name(member), number,
                    player_name(sender));
        /* Of an event that retention has dropped, a subscriber hears no more. */
        if (diary_sighting(diary, saying).clock >= diary->floor_clock)
            stage_judge(diary->stage, SIM_CUT, (saying->given & bit) == 0,
                        "the subscriber of %s was not told that event %zu is void", player_name(member), number);
    } else if (saying->destiny == DESTINY_STAYS && diary_sighting(diary, saying).clock >= diary->floor_clock) {
        stage_judge(diary->stage, sender->dishonest ? SIM_CUT : SIM_COMPLETE, (saying->replayed & bit) != 0,
                    "%s lacks event %zu, which %s wrote%s", player_name(member), number, player_name(sender),
                    sender->dishonest ? " before the cut" : "");
    }
}

/* Under `history: joined` that takes a place among the sender's readers, and no break since. */
static bool is_entitled(const struct diary *diary, const struct player *member, const struct saying *saying)
{
    const struct troupe *troupe = diary->troupe;
    if (!diary->stage->plan->hides_history)
        return true;
    return (saying->listed & role_bit(member->peer)) != 0 && !troupe->ousted[member->peer] &&
           saying->acknowledged_us > troupe->removed[member->peer].made_us;
}

static void check_readable(const struct diary *diary, const struct player *member, size_t number, unsigned members)
{
    const struct saying *saying = diary->sayings.items[number];
    unsigned bit = role_bit(member->role);
    if ((saying->replayed & bit) == 0 || saying->sender == ROLE_ACCOMPLICE || !is_entitled(diary, member, saying) ||
        (saying->may_lose_key && (saying->given & members & ~role_bit(saying->sender)) == 0))
        return;
    stage_judge(diary->stage, SIM_READABLE, (saying->given & bit) != 0,
                "the subscriber of %s has not opened event %zu, by %s", player_name(member), number,
                player_name(&diary->troupe->players[saying->sender]));
}

static void check_rules(const struct diary *diary, const struct player *member, const struct descriptor *rules)
{
    struct troupe *troupe = diary->troupe;
    for (const struct player *peer = troupe->players; peer < troupe->players + ROLE_KEEPER; peer++) {
        const struct peer_id *id = player_id(peer);
        bool listed = troupe_lists(troupe, peer->role), is_admin = peer->role == ROLE_ANN || peer->role == ROLE_BEN;
        bool may_write =
            troupe_only_requests(troupe, peer->role) ? policy_may_request(rules, id) : policy_may_publish(rules, id);
        bool is_right = may_write == listed && peer_list_has(rules->admins, id) == is_admin &&
                        peer_list_has(rules->readers.peers, id) == (listed && diary->stage->plan->is_private);
        stage_judge(diary->stage, SIM_OVERRULED, is_right, "the rules of %s give %s the wrong rights",
                    player_name(member), player_name(peer));
    }
    for (const struct player *device = &troupe->players[ROLE_PHONE]; device <= &troupe->players[ROLE_TABLET]; device++)
        if (device->dishonest)
            stage_judge(diary->stage, SIM_CUT, troupe_knows_cut(troupe, member, device), "%s has no cut of %s",
                        player_name(member), player_name(device));
}

void ending_check(struct diary *diary)
{
    unsigned members = diary_survey(diary);
    const struct player *first = NULL;
    struct cid first_rules = {{0}};
    FOR_EACH_PLAYER (member, diary->troupe) {
        if ((members & role_bit(member->role)) == 0)
            continue;
        SCOPED_DESCRIPTOR struct descriptor *rules = troupe_rules(diary->troupe, member);
        stage_judge(diary->stage, SIM_COMPLETE, rules != NULL, "%s lacks the rules", player_name(member));
        if (rules == NULL)
            continue;
        if (first == NULL) {
            first = member;
            first_rules = rules->cid;
        }
        check_rules(diary, member, rules);
        bool same_rules = cid_equal(&rules->cid, &first_rules);
        stage_judge(diary->stage, SIM_SAME_REPLAY,
                    same_rules && cid_equal(&diary->digests[member->role], &diary->digests[first->role]),
                    "%s and %s have different %s", player_name(first), player_name(member),
                    same_rules ? "replays" : "rules");
        for (size_t i = 0; i < diary->sayings.count; i++) {
            if (diary->sayings.items[i]->acknowledged_us == 0)
                continue;
            check_destiny(diary, member, i);
            check_readable(diary, member, i, members);
        }
    }
}

bool ending_is_reached(struct diary *diary)
{
    diary->stage->rehearsing = true;
    diary->stage->unmet = false;
    ending_check(diary);
    diary->stage->rehearsing = false;
    return !diary->stage->unmet;
}
