#include "sim/run/disks.h"

#include "sim/run/losses.h"
#include "topic/rules/policy.h"

/* A body that a batch takes from a row. It may put it back, there or elsewhere. */
struct taken {
    struct member *member;
    const struct run_event *event;
    const struct run_seal *seal;
};

/* One row of bundles, decoded. */
struct stored_bundle {
    struct bundle bundle;
    struct run_seal *seal;
    struct member *member;
    uint8_t *marks;
};

/* False if the simulator does not follow that seal. */
static bool read_row(struct stored_bundle *out, struct chronicle *chronicle, const struct actor *actor,
                     struct slice value)
{
    struct stage *stage = chronicle->stage;
    if (!stage_check(stage, bundle_decode(&out->bundle, value, &stage->err)) ||
        (out->seal = chronicle_seal(chronicle, &out->bundle)) == NULL ||
        (out->member = actor_member(actor, out->seal->topic)) == NULL)
        return false;
    struct folder *folder = &out->member->folder;
    while (folder->seal_marks.count <= out->seal->place)
        if (!stage_has(stage, ARRAY_PUSH(&folder->seal_marks)))
            return false;
    out->marks = &folder->seal_marks.items[out->seal->place];
    return true;
}

static void note_had(const struct stage *stage, struct member *member, struct run_event *event)
{
    member->folder.events[event->place].had = true;
    if (member->ever_had[event->place])
        return;
    member->ever_had[event->place] = true;
    if (++event->holders == 1)
        event->sealer = member;
    else if (event->holders == 2)
        event->shared_us = stage->world->now_us;
}

static void put_row(const struct stage *stage, const struct stored_bundle *row)
{
    *row->marks |= MARK_HELD | MARK_STORED;
    struct dag_list rest = row->bundle.bodies;
    struct slice body;
    for (size_t i = 0; bundle_next_body(&rest, &body); i++) {
        struct run_event *event = row->seal->events.items[i];
        if (event == NULL)
            continue;
        struct holding *holding = &row->member->folder.events[event->place];
        if (!holding->had)
            holding->stored_s = (uint32_t)(stage->world->now_us / 1000000);
        if (body.len > 0)
            holding->bodies++;
        note_had(stage, row->member, event);
    }
}

/* A seal stands if its publisher may publish, or a standing seal names it. */
static void mark_standing(struct member *member, const struct descriptor *rules)
{
    struct folder *folder = &member->folder;
    for (size_t place = folder->seal_marks.count; place-- > 0;) {
        const struct run_seal *seal = member->topic->seals.items[place];
        uint8_t *marks = &folder->seal_marks.items[place];
        if ((*marks & MARK_STORED) != 0 && policy_stands(rules, &seal->publisher))
            *marks |= MARK_STOOD;
        for (size_t i = 0; (*marks & MARK_STOOD) != 0 && i < seal->after.count; i++)
            folder->seal_marks.items[seal->after.items[i]->place] |= MARK_STOOD;
    }
}

/* Within one commit a seal may have come before or after the rules that it brings, so both count. */
static void follow_rules(struct member *member)
{
    struct folder *folder = &member->folder;
    const struct descriptor *before = folder->rules;
    for (size_t place = 0; place < folder->seal_marks.count; place++) {
        const struct run_seal *seal = member->topic->seals.items[place];
        if (!folder_has(folder, seal, MARK_STORED) || chronicle_newer(folder->rules, seal->rules) == folder->rules)
            continue;
        folder->rules = seal->rules;
        mark_standing(member, folder->rules);
    }
    if (before != NULL)
        mark_standing(member, before);
}

void disks_write(struct chronicle *chronicle, const struct actor *actor, const struct store_batch *batch)
{
    struct stage *stage = chronicle->stage;
    SCOPED_ARRAY ARRAY_OF(struct taken) taken = {0};
    struct stored_bundle row;
    bool changed = false;
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++) {
        struct slice value;
        if (write->table != STORE_BODIES ||
            store_get(cluster_store(actor->node), STORE_BODIES, write->key, &value, NULL) != ALDER_OK ||
            !read_row(&row, chronicle, actor, value))
            continue;
        *row.marks &= (uint8_t)~MARK_HELD;
        for (size_t i = 0; bundle_next_body(&row.bundle.bodies, &value); i++) {
            const struct run_event *event = row.seal->events.items[i];
            if (event != NULL && value.len > 0 &&
                STAGE_APPEND(stage, &taken, ((struct taken){row.member, event, row.seal})))
                row.member->folder.events[event->place].bodies--;
        }
    }
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++) {
        if (write->table != STORE_BODIES || write->deletes || !read_row(&row, chronicle, actor, write->value))
            continue;
        put_row(stage, &row);
        changed = true;
        if (stage->plan->removals == 0) {
            *row.marks |= MARK_STOOD;
            row.member->folder.rules = row.seal->rules;
        }
    }
    for (size_t i = 0; changed && stage->plan->removals > 0 && i < actor->memberships.count; i++)
        follow_rules(actor->memberships.items[i]);
    for (const struct taken *gone = taken.items; gone < taken.items + taken.count; gone++)
        if (gone->member->folder.events[gone->event->place].bodies == 0)
            losses_judge(chronicle->cast, gone->member, gone->event, gone->seal);
}
