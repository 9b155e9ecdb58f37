#include "sim/state/liar.h"

#include "core/links/wire.h"
#include "topic/history/read/kept_parcel.h"
#include "topic/replicate/common/message.h"

enum { PARCELS_PER_LIE = 8 };

void liar_free(struct liar *liar)
{
    for (size_t i = 0; i < liar->hoard.count; i++)
        buffer_free(&liar->hoard.items[i].encoded);
    free(liar->hoard.items);
}

static enum alder_status hoard_seal(struct liar *liar, const struct player *holder, const struct history_view *view,
                                    const struct held_write *write, struct alder_error *err)
{
    SCOPED(holder_set_free) struct holder_set set = {0};
    SCOPED_ARRAY carried_descriptors carried = {0};
    SCOPED(buffer_free) struct buffer witness = {0};
    TRY(holder_set_read(&set, view, write->arrival, write->is_kept, cluster_moment(holder->node).steady_ms, err));
    TRY(kept_parcel_write_witness(&witness, &carried, view, &set.seal, err));
    TRY(ARRAY_APPEND(&liar->hoard, (struct hoarded_parcel){.holder = holder->role}, err));
    struct buffer *out = &liar->hoard.items[liar->hoard.count - 1].encoded;
    kept_parcel_append(out, &(struct kept_parcel){buffer_view(&witness), set.writes});
    return buffer_status(out, err);
}

void liar_hoard(struct liar *liar, const struct player *holder)
{
    struct stage *stage = liar->troupe->stage;
    struct history_view view;
    struct slot_row row;
    if (!troupe_view(liar->troupe, holder, &view))
        return;
    for (enum alder_status status = value_slots_seek(&view, STORE_AT_OR_AFTER, (struct value_slot){{0}}, &row, NULL);
         status == ALDER_OK; status = value_slots_seek(&view, STORE_AFTER, row.slot, &row, NULL))
        if (slot_is_held(&row))
            stage_check(stage, end_is_ok(hoard_seal(liar, holder, &view, &row.holder, &stage->err)));
}

/* A node that has not heard would be right to take a forgery, as it would the same seal by sync. */
static bool would_be_a_forgery(const struct liar *liar, const struct player *to, enum role holder)
{
    const struct troupe *troupe = liar->troupe;
    return holder == ROLE_ROOT_COPY ? troupe_knows_decision(troupe, to, &troupe->removed[ROLE_DAVE]) &&
                                          !troupe_lets_publish(troupe, to, ROLE_DAVE)
                                    : troupe_knows_cut(troupe, to, &troupe->players[ROLE_PHONE]);
}

static void add_without_events(struct message_list *out, struct dag_reader *parcels)
{
    SCOPED(buffer_free) struct buffer writes = {0};
    struct kept_parcel parcel = kept_parcel_read(parcels);
    struct dag_reader reader = dag_reader_of(parcel.writes.items, NULL);
    for (size_t i = 0; i < parcel.writes.count; i++) {
        struct parcelled_write write = kept_parcel_read_write(&reader);
        kept_parcel_append_write(&writes, &(struct parcelled_write){write.index, .ttl_left_ms = write.ttl_left_ms});
    }
    parcel.writes.items = buffer_view(&writes);
    kept_parcel_append(&out->items, &parcel);
    out->count++;
}

static void make_up_parcels(struct liar *liar, const struct player *to, struct dag_list truth, struct message_list *out)
{
    struct random *random = liar->troupe->stage->random;
    struct dag_reader parcels = dag_reader_of(truth.items, NULL);
    while (out->count < min_size(truth.count, PARCELS_PER_LIE))
        add_without_events(out, &parcels);
    for (size_t i = 0; i < PARCELS_PER_LIE && liar->hoard.count > 0; i++) {
        const struct hoarded_parcel *parcel = &liar->hoard.items[random_below(random, liar->hoard.count)];
        bool is_forged = parcel->holder == ROLE_ROOT_COPY || parcel->holder == ROLE_OLD_PHONE;
        if (is_forged && !would_be_a_forgery(liar, to, parcel->holder))
            continue;
        buffer_append(&out->items, parcel->encoded.data, parcel->encoded.len);
        out->count++;
        liar->forgeries += is_forged;
    }
    liar->lies++;
}

void liar_retell(struct liar *liar, const struct player *to, struct buffer *message)
{
    SCOPED_LIST struct message_list list = {0};
    struct envelope envelope;
    struct message inner;
    if (wire_unwrap(&envelope, buffer_view(message)) != ALDER_OK || envelope.type != WIRE_TOPIC ||
        message_decode(&inner, envelope.reader.rest, NULL) != ALDER_OK)
        return;
    if (inner.type == MESSAGE_HAVE || inner.type == MESSAGE_HAVE_VALUES) {
        inner.summary.digest[0] ^= (uint8_t)(1 + random_below(liar->troupe->stage->random, UINT8_MAX));
        inner.has_kept = true;
    } else if (inner.type == MESSAGE_VALUE_RANGES) {
        for (; list.count < inner.list.count; list.count++)
            dag_write_bool(&list.items, false);
    } else if (inner.type == MESSAGE_VALUES) {
        make_up_parcels(liar, to, inner.list, &list);
    } else {
        return;
    }
    struct buffer retold = {0};
    inner.list = message_list_view(&list);
    buffer_append(&retold, message->data, message->len - envelope.reader.rest.len);
    message_write_head(&retold, &inner);
    buffer_append(&retold, list.items.data, list.items.len);
    retold.failed |= list.items.failed;
    stage_check(liar->troupe->stage, buffer_status(&retold, &liar->troupe->stage->err));
    buffer_free(message);
    *message = retold;
}
