#include "sim/run/tampering.h"

#include <string.h>

#include "core/links/wire.h"
#include "topic/history/write/delete.h"
#include "topic/replicate/common/message.h"
#include "topic/rules/policy.h"

enum { LEAKED_SHARE = 4, EVENTS_PER_FALSE_SEAL = 5, INDEX_BITS = 32 };

/* The first two are beyond suspicion. For the others a liar is soon shunned, so only every other liar tells them. */
enum lie {
    LIE_REVIVE,       /* Sends the events that it knows to be deleted. */
    LIE_TRUE_STONE,   /* Sends, in place of an event, a deletion that its author did sign, but that need not stand. */
    LIE_OWN_STONE,    /* The same with a deletion of its own, */
    LIE_FORGED_STONE, /* or with one in the author's name. */
    LIE_EXPIRED,      /* Leaves the events out, as if they had expired. */
    LIE_COUNT,
};

/* Appends a deletion of the event by the liar, or one that claims to be its author's. */
static void write_false_deletion(struct buffer *out, const struct actor *liar, const struct run_event *event,
                                 const struct cid *target, bool forges)
{
    struct identity signer = liar->node->identity;
    if (forges)
        signer.id = *actor_id(event->author);
    out->failed |= deletion_encode(out, &event->topic->id, target, &signer, NULL) != ALDER_OK;
}

static bool write_tombstone(struct buffer *out, const struct actor *liar, enum lie lie, struct run_event *event,
                            const struct listed_event *listed)
{
    const struct cid *target = cid_is_none(&listed->request) ? &listed->cid : &listed->request;
    if (event == NULL || (lie == LIE_TRUE_STONE && event->deleter == NULL && event->number % LEAKED_SHARE != 0))
        return false;
    if (lie == LIE_TRUE_STONE) {
        event->leaked = true;
        out->failed |=
            deletion_encode(out, &event->topic->id, target, &event->author->node->identity, NULL) != ALDER_OK;
    } else {
        write_false_deletion(out, liar, event, target, lie == LIE_FORGED_STONE);
    }
    return true;
}

/* Appends the bundle as the liar tells it. */
static void retell_bundle(struct tampering *tampering, struct buffer *out, const struct actor *liar, struct slice told)
{
    struct bundle bundle;
    enum lie lie =
        (enum lie)random_below(tampering->stage->random, actor_number(liar) % 2 == 0 ? LIE_OWN_STONE : LIE_COUNT);
    const struct run_seal *seal =
        bundle_decode(&bundle, told, NULL) == ALDER_OK ? chronicle_seal(tampering->chronicle, &bundle) : NULL;
    if (seal == NULL || lie == LIE_REVIVE) {
        struct slice whole = seal != NULL ? buffer_view(&seal->whole) : told;
        buffer_append(out, whole.data, whole.len);
        return;
    }
    SCOPED(buffer_free) struct buffer bodies = {0};
    struct slice body, tombstone;
    size_t count = 0;
    for (; lie != LIE_EXPIRED && bundle_next_entry(&bundle.bodies, &body, &tombstone); count++) {
        struct listed_event listed = seal_listed_event(&bundle.seal, count);
        if (tombstone.len > 0)
            buffer_append(&bodies, tombstone.data, tombstone.len);
        else if (!write_tombstone(&bodies, liar, lie, seal->events.items[count], &listed))
            dag_write_bytes(&bodies, body);
    }
    bundle_write(out, bundle.seal.encoded, bundle.descriptor, (struct dag_list){count, buffer_view(&bodies)});
    out->failed |= bodies.failed;
}

/* The parcels are the end of the message, and their number stays. */
static void retell_seals(struct tampering *tampering, const struct actor *liar, struct dag_list parcels,
                         struct buffer *message)
{
    SCOPED(buffer_free) struct buffer retold = {0};
    SCOPED(buffer_free) struct buffer bundle = {0};
    buffer_append(&retold, message->data, message->len - parcels.items.len);
    struct dag_reader reader = dag_reader_of(parcels.items, NULL);
    for (size_t i = 0; i < parcels.count; i++) {
        struct parcel parcel = message_read_parcel(&reader);
        buffer_clear(&bundle);
        retell_bundle(tampering, &bundle, liar, parcel.bundle);
        tampering->lies += !slice_equal(parcel.bundle, buffer_view(&bundle));
        parcel.bundle = buffer_view(&bundle);
        message_write_parcel(&retold, &parcel);
        retold.failed |= bundle.failed;
    }
    if (!stage_check(tampering->stage, buffer_status(&retold, &tampering->stage->err)))
        return;
    struct buffer told = *message;
    *message = retold;
    retold = told;
}

static bool is_running_liar(const struct actor *actor)
{
    return actor->lies && actor_is_running(actor);
}

/* A liar that may publish lists, in a sound seal, a deletion of another's event. */
static void seal_false_deletion(void *context, uint64_t number)
{
    struct tampering *tampering = context;
    const struct workload *workload = tampering->chronicle->workload;
    const struct actor *liar = cast_pick(workload->cast, is_running_liar);
    const struct run_event *event = &workload->events[random_below(tampering->stage->random, workload->event_count)];
    const struct member *member = liar != NULL ? actor_member(liar, event->topic) : NULL;
    if (member == NULL || member->folder.rules == NULL || !policy_stands(member->folder.rules, actor_id(liar)) ||
        cid_is_none(&event->cid))
        return;
    SCOPED(buffer_free) struct buffer encoded = {0};
    struct deletion deletion;
    uint64_t arrival;
    struct replica *replica = member_replica(member);
    struct moment now = cluster_moment(liar->node);
    write_false_deletion(&encoded, liar, event, &event->cid, number % 2 == 0);
    if (deletion_decode(&deletion, buffer_view(&encoded), NULL) != ALDER_OK ||
        history_delete(replica_history(replica), &liar->node->identity, &deletion, now, &arrival, NULL) != ALDER_OK)
        return;
    replica_history_written(replica, now);
    tampering->lies++;
}

static void cut_link(void *context, uint64_t ends)
{
    const struct cast *cast = context;
    cluster_cut(cast->actors.items[ends >> INDEX_BITS]->node, cast->actors.items[(uint32_t)ends]->node);
}

void tampering_start(struct tampering *tampering)
{
    struct stage *stage = tampering->stage;
    if (stage->plan->lost_receipts > 0)
        tampering->losing_until_us = stage->world->now_us + 1000 * stage->plan->duration_ms;
    if (stage->plan->lying > 0)
        stage_scatter(stage, stage->plan->events / EVENTS_PER_FALSE_SEAL, seal_false_deletion, tampering);
}

bool tampering_pass(struct tampering *tampering, const struct actor *from, const struct cluster_node *to,
                    struct buffer *message)
{
    struct stage *stage = tampering->stage;
    bool loses = stage->world->now_us < tampering->losing_until_us;
    struct envelope envelope;
    struct message inner;
    if ((!loses && !from->lies) || wire_unwrap(&envelope, buffer_view(message)) != ALDER_OK ||
        envelope.type != WIRE_TOPIC || message_decode(&inner, envelope.reader.rest, NULL) != ALDER_OK)
        return true;
    if (inner.type == MESSAGE_SEALS && from->lies)
        retell_seals(tampering, from, inner.list, message);
    if (inner.type != MESSAGE_RECEIPT || !loses || random_below(stage->random, 100) >= stage->plan->lost_receipts)
        return true;
    /* A link loses nothing unless it breaks. */
    world_after(stage->world, 0, cut_link, tampering->chronicle->cast,
                (uint64_t)actor_number(from) << INDEX_BITS | to->machine.index);
    tampering->receipts_lost++;
    return false;
}
