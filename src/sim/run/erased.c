#include "sim/run/erased.h"

#include <string.h>

/* A shorter start of a payload could turn up by chance. */
enum { TRACE_SIZE = 24 };

/* The table in which the bytes lie, or NULL. It finds what is kept outside seals too, such as a waiting request. */
static const char *find_bytes(struct store *store, struct slice bytes)
{
    for (enum store_table table = 0; table < STORE_TABLE_COUNT; table++) {
        struct store_row row;
        for (enum alder_status status = store_first(store, table, (struct slice){0}, &row, NULL); status == ALDER_OK;
             status = store_next(store, table, 0, &row, NULL))
            if (row.value.len > 0 && memmem(row.value.data, row.value.len, bytes.data, bytes.len) != NULL)
                return store_table_name(table);
    }
    return NULL;
}

static bool is_erased(const struct run_event *event)
{
    return event->fate == FATE_DELETED || event->fate == FATE_EXPIRES;
}

static const char *cause_of(const struct run_event *event)
{
    return event->fate == FATE_DELETED ? "deleted" : event->fate == FATE_EXPIRES ? "expired" : "withdrawn";
}

static void check_holding(struct workload *workload, const struct member *member, const struct run_event *event)
{
    const struct holding *holding = &member->folder.events[event->place];
    if (!is_erased(event) && event->fate != FATE_WITHDRAWN)
        return;
    stage_judge(workload->stage, SIM_ERASED, holding->bodies == 0 || !is_erased(event),
                "node %zu still holds %s event %zu", actor_number(member->actor), cause_of(event), event->number);
    stage_judge(workload->stage, SIM_ERASED, !holding->given || holding->dropped,
                "the subscriber on node %zu was not told of %s event %zu", actor_number(member->actor), cause_of(event),
                event->number);
}

static void search_disk(struct workload *workload, const struct member *member, const struct run_event *event)
{
    if (!is_erased(event) || workload->stage->plan->size_bytes < TRACE_SIZE)
        return;
    struct slice payload = workload_payload(workload, event->number);
    const char *table =
        find_bytes(cluster_store(member->actor->node), (struct slice){payload.data, min_size(payload.len, TRACE_SIZE)});
    stage_judge(workload->stage, SIM_ERASED, table == NULL, "node %zu has the payload of %s event %zu in its table %s",
                actor_number(member->actor), cause_of(event), event->number, table != NULL ? table : "");
}

/* The latest events come first: they are the last to go, and a rehearsal stops at the first that has not. */
static void check_all(struct workload *workload, const struct fates *fates,
                      void (*check)(struct workload *, const struct member *, const struct run_event *))
{
    const struct run_topic *topic = fates->topic;
    for (size_t place = topic->events.count; place-- > 0 && !workload->stage->unmet;)
        for (size_t i = 0; i < topic->members.count; i++)
            if (fates_bind(fates, topic->members.items[i]))
                check(workload, topic->members.items[i], topic->events.items[place]);
}

void erased_check_end(struct workload *workload, const struct fates *fates)
{
    check_all(workload, fates, check_holding);
    check_all(workload, fates, search_disk);
}
