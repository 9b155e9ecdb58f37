#include "topic/replicate/records/pass.h"

#include "topic/history/tables/record_sums.h"

enum {
    SHARE_BYTES = 8 << 20,
    SHARE_QUESTIONS = 32,
};

static struct set records_of(const struct pass *pass)
{
    return (struct set){.tree = record_sums_of(history_pending(pass->taking->env->history))};
}

void pass_begin(struct pass *pass, struct taking *taking, const struct neighbour *partner, bool is_bounded)
{
    *pass = (struct pass){taking, partner->serial, .is_bounded = is_bounded};
    struct taking_link *link = taking_link(taking, partner);
    link->owed = link->lacked_room = false;
    link->passing = true;
    struct set records = records_of(pass);
    if (descent_begin(&pass->descent, &records, &(struct seal_key){0}, NULL) != ALDER_OK)
        pass->refused++;
}

static void end(struct pass *pass, bool is_cut_short)
{
    const struct neighbour *partner = neighbours_by_serial(pass->taking->neighbours, pass->partner);
    if (partner != NULL) {
        struct taking_link *link = taking_link(pass->taking, partner);
        link->passing = false;
        if (is_cut_short) {
            link->owed = true;
            link->owed_ms = 0;
        } else if (pass->refused > 0) {
            taking_put_off(pass->taking, partner);
        }
        link->refusals = pass->refused > 0 ? link->refusals + 1 : 0;
    }
    descent_close(&pass->descent);
    *pass = (struct pass){0};
}

void pass_abandon(struct pass *pass)
{
    if (pass_is_running(pass))
        end(pass, true);
}

bool pass_ask(struct pass *pass, struct neighbour *partner, uint64_t exchange)
{
    bool is_spent = pass->is_bounded && (pass->questions >= SHARE_QUESTIONS || pass->bytes >= SHARE_BYTES);
    bool gives_up = descent_is_futile(&pass->descent);
    if (descent_is_done(&pass->descent) || is_spent || gives_up) {
        pass->refused += gives_up;
        end(pass, is_spent && !descent_is_done(&pass->descent));
        return false;
    }
    SCOPED_LIST struct message_list list = {0};
    struct alder_error err;
    struct set records = records_of(pass);
    if (!env_check(pass->taking->env, descent_ask(&pass->descent, &records, &list, &err), &err)) {
        pass->refused++;
        end(pass, false);
        return false;
    }
    pass->questions++;
    struct message question = {.type = pass->descent.is_fetching ? MESSAGE_FETCH_RECORDS : MESSAGE_COMPARE_RECORDS,
                               .round = exchange,
                               .summary.latest = pass->descent.through};
    neighbour_send_list(partner, question, &list);
    return true;
}

size_t pass_on_answer(struct pass *pass, struct neighbour *partner, const struct message *message,
                      struct dag_reader *items)
{
    if (pass->descent.is_fetching != (message->type == MESSAGE_RECORDS)) {
        dag_fail(items, "that does not answer the question");
        return 0;
    }
    struct alder_error err;
    if (!pass->descent.is_fetching) {
        struct set records = records_of(pass);
        env_check(pass->taking->env, descent_on_sums(&pass->descent, &records, items, &err), &err);
        return 0;
    }
    struct haul haul = taking_read(pass->taking, partner, message->list.count, items);
    pass->bytes += message->list.items.len;
    pass->refused += haul.refused;
    descent_on_members(&pass->descent, &haul.last, haul.taken > 0, message->last);
    return haul.taken;
}
