#include "sim/state/reckoning.h"

static bool is_bound(const struct troupe *troupe, const struct player *player)
{
    return troupe_has_member(troupe, player) || (player->role == ROLE_KEEPER && player_runs(player));
}

static void check_slots(const struct value_register *book, const struct player *player, const struct history_view *view)
{
    struct stage *stage = book->troupe->stage;
    struct slot_row row;
    for (const struct best_write *best = book->best.items; best < book->best.items + book->best.count; best++)
        if (stage_check(stage, end_is_ok(value_slots_read(view, &best->slot, &row, &stage->err))))
            stage_judge(stage, SIM_LATEST, write_rank_compare(&row.holder.rank, &best->rank) >= 0,
                        "%s has lost write %td, or gone back to an earlier one", player_name(player),
                        register_find(book, &best->rank.cid) - book->writes.items);
    for (enum alder_status status = value_slots_seek(view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, NULL);
         status == ALDER_OK; status = value_slots_seek(view, STORE_AFTER, row.slot, &row, NULL)) {
        const struct sim_write *write = register_find(book, &row.holder.rank.cid);
        if (write == NULL)
            continue;
        bool is_readable = row.holding < HOLDING_LACKING;
        stage_judge(stage, SIM_UNREVIVED, !write->is_forged && !(is_readable && (write->is_deleted || write->expires)),
                    "%s holds write %td, which %s", player_name(player), write - book->writes.items,
                    write->is_forged    ? "was forged"
                    : write->is_deleted ? "was deleted"
                                        : "has expired");
    }
}

static void check_subject(const struct value_register *book, const struct player *player, const struct player *model,
                          size_t subject)
{
    struct stage *stage = book->troupe->stage;
    struct cid value = register_read(book, player, subject), expected = register_read(book, model, subject);
    stage_judge(stage, SIM_SAME_VALUES, cid_equal(&value, &expected), "%s and %s differ on subject %zu",
                player_name(model), player_name(player), subject);
    for (const struct sim_write *write = book->writes.items; write < book->writes.items + book->writes.count; write++)
        if (write->is_safe && write->subject == subject && !cid_is_none(&write->seen))
            stage_judge(stage, SIM_LATEST, !cid_equal(&write->seen, &value),
                        "%s has a value that write %td had seen and replaced", player_name(player),
                        write - book->writes.items);
}

void reckoning_check(const struct value_register *book)
{
    struct troupe *troupe = book->troupe;
    const struct player *model = &troupe->players[ROLE_OWNER];
    struct history_view expected, view;
    if (!troupe_view(troupe, model, &expected))
        return;
    FOR_EACH_PLAYER (player, troupe) {
        if (!is_bound(troupe, player))
            continue;
        bool holds = troupe_view(troupe, player, &view);
        stage_judge(
            troupe->stage, SIM_SAME_VALUES,
            holds && memcmp(&view.state.values.holders, &expected.state.values.holders, sizeof(struct seal_sum)) == 0,
            "%s and %s have different holders", player_name(model), player_name(player));
        if (holds)
            check_slots(book, player, &view);
        for (size_t subject = 0; holds && player->role != ROLE_KEEPER && subject < REGISTER_SUBJECTS; subject++)
            check_subject(book, player, model, subject);
    }
}
