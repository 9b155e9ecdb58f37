#include "topic/history/tables/value_slots.h"

#include <sodium.h>

#define LABEL_PREFIX "alder/label/1"

enum { LABEL_MAC_SIZE = 16, STAMP_SIZE = 7, STAMP_BITS = 53 };

enum alder_status value_slots_damaged(struct alder_error *err)
{
    return error_set(err, ALDER_CORRUPT, "the table of values is damaged");
}

/* ---- Rows ---- */

struct key value_slots_key(uint64_t topic_number, const struct value_slot *slot)
{
    struct key key = key_start(topic_number, SECTION_SLOTS);
    key_add_bytes(&key, slot, VALUE_SLOT_SIZE);
    return key;
}

static void write_rank(struct buffer *out, const struct write_rank *rank)
{
    dag_write_uint(out, rank->stamp);
    dag_write_bytes(out, (struct slice){rank->cid.bytes, CID_SIZE});
}

static void read_rank(struct dag_reader *in, struct write_rank *out)
{
    out->stamp = dag_read_uint(in);
    dag_read_fixed(in, out->cid.bytes, CID_SIZE);
}

static void write_held(struct buffer *out, const struct held_write *write)
{
    write_rank(out, &write->rank);
    dag_write_uint(out, (write->arrival * SEAL_EVENTS_MAX + write->index) << 1 | write->is_kept);
    dag_write_uint(out, write->signer);
}

static void read_held(struct dag_reader *in, struct held_write *out)
{
    read_rank(in, &out->rank);
    uint64_t place = dag_read_uint(in);
    out->is_kept = place & 1;
    out->index = (size_t)((place >> 1) % SEAL_EVENTS_MAX);
    out->arrival = (place >> 1) / SEAL_EVENTS_MAX;
    out->signer = dag_read_uint(in);
}

/* Most rows end before the conflicts. */
void value_slots_write_row(struct buffer *out, const struct slot_row *row)
{
    write_held(out, &row->holder);
    dag_write_uint(out, row->holding);
    dag_write_uint(out, row->expires_ms);
    dag_write_uint(out, row->change);
    dag_write_bytes(out, (struct slice){row->replaced.ids[0], row->replaced.count * VALUE_SHORT_ID_SIZE});
    dag_write_bytes(out, label_view(&row->label));
    if (row->conflict_count == 0 && row->reserve_count == 0)
        return;
    dag_write_uint(out, row->conflict_count);
    for (size_t i = 0; i < row->conflict_count; i++)
        write_rank(out, &row->conflicts[i]);
    dag_write_uint(out, row->reserve_count);
    for (size_t i = 0; i < row->reserve_count; i++)
        write_held(out, &row->reserves[i]);
}

static size_t read_bounded(struct dag_reader *in, size_t max)
{
    uint64_t number = dag_read_uint(in);
    if (number <= max)
        return (size_t)number;
    dag_fail(in, "a number is out of range");
    return 0;
}

static size_t read_up_to(struct dag_reader *in, void *out, size_t max)
{
    struct slice bytes = dag_read_bytes(in);
    if (bytes.len > max) {
        dag_fail(in, "a byte string is too long");
        return 0;
    }
    if (bytes.len > 0)
        memcpy(out, bytes.data, bytes.len);
    return bytes.len;
}

enum alder_status value_slots_read_row(struct slot_row *out, struct value_slot slot, struct slice value,
                                       struct alder_error *err)
{
    memset(out, 0, offsetof(struct slot_row, label.bytes));
    out->slot = slot;
    if (value.len == 0)
        return ALDER_END;
    struct dag_reader in = dag_reader_of(value, NULL);
    read_held(&in, &out->holder);
    out->holding = (enum holding)read_bounded(&in, HOLDING_COUNT - 1);
    out->expires_ms = dag_read_uint(&in);
    out->change = dag_read_uint(&in);
    out->replaced.count = read_up_to(&in, out->replaced.ids, sizeof out->replaced.ids) / VALUE_SHORT_ID_SIZE;
    out->label.len = read_up_to(&in, out->label.bytes, LABEL_SIZE_MAX);
    if (in.rest.len > 0) {
        out->conflict_count = read_bounded(&in, SLOT_CONFLICTS_MAX);
        for (size_t i = 0; i < out->conflict_count; i++)
            read_rank(&in, &out->conflicts[i]);
        out->reserve_count = read_bounded(&in, SLOT_RESERVES_MAX);
        for (size_t i = 0; i < out->reserve_count; i++)
            read_held(&in, &out->reserves[i]);
    }
    return dag_finish(&in) == ALDER_OK ? ALDER_OK : value_slots_damaged(err);
}

enum alder_status value_slots_read(const struct history_view *view, const struct value_slot *slot, struct slot_row *out,
                                   struct alder_error *err)
{
    struct slice value = {0};
    TRY(end_is_ok(section_read(view->store, value_slots_key(view->state.number, slot), &value, err)));
    return value_slots_read_row(out, *slot, value, err);
}

enum alder_status value_slots_seek(const struct history_view *view, enum store_seek seek, struct value_slot slot,
                                   struct slot_row *out, struct alder_error *err)
{
    struct key key = value_slots_key(view->state.number, &slot);
    struct store_row row;
    TRY(store_seek(view->store, key.table, seek, key_view(&key), SECTION_PREFIX_SIZE, &row, err));
    if (row.key.len != key.len || row.value.len == 0)
        return value_slots_damaged(err);
    memcpy(slot.bytes, row.key.data + SECTION_PREFIX_SIZE, VALUE_SLOT_SIZE);
    return value_slots_read_row(out, slot, row.value, err);
}

void value_slots_add_conflict(struct slot_row *row, const struct write_rank *loser)
{
    size_t at = 0;
    for (size_t i = 0; i < row->conflict_count; i++) {
        if (cid_equal(&row->conflicts[i].cid, &loser->cid))
            return;
        at += write_rank_compare(&row->conflicts[i], loser) > 0;
    }
    if (at == SLOT_CONFLICTS_MAX)
        return;
    row->conflict_count = min_size(row->conflict_count + 1, SLOT_CONFLICTS_MAX);
    memmove(&row->conflicts[at + 1], &row->conflicts[at], (row->conflict_count - 1 - at) * sizeof *loser);
    row->conflicts[at] = *loser;
}

/* ---- Totals ---- */

enum grade holding_grade(enum holding holding, uint64_t expires_ms)
{
    switch (holding) {
    case HOLDING_LACKING:
        return GRADE_LACKING;
    case HOLDING_EXPIRED:
        return GRADE_EXPIRING;
    case HOLDING_INVALID:
    case HOLDING_VACATED:
        return GRADE_EMPTY;
    case HOLDING_DELETED:
        return GRADE_DELETED;
    default:
        return expires_ms != 0 ? GRADE_EXPIRING : GRADE_PRESENT;
    }
}

void value_slots_write_mark(uint8_t out[SLOT_MARK_SIZE], const struct slot_row *row)
{
    memcpy(out, row->slot.bytes, VALUE_SLOT_SIZE);
    bytes_put_uint(out + VALUE_SLOT_SIZE, STAMP_SIZE, (uint64_t)slot_grade(row) << STAMP_BITS | row->holder.rank.stamp);
    memcpy(out + VALUE_SLOT_SIZE + STAMP_SIZE, row->holder.rank.cid.bytes, CID_SIZE);
}

struct slot_mark value_slots_read_mark(const uint8_t mark[SLOT_MARK_SIZE])
{
    uint64_t number = bytes_get_uint(mark + VALUE_SLOT_SIZE, STAMP_SIZE);
    struct slot_mark read = {.rank.stamp = number % (UINT64_C(1) << STAMP_BITS),
                             .grade = (unsigned)(number >> STAMP_BITS)};
    memcpy(read.rank.cid.bytes, mark + VALUE_SLOT_SIZE + STAMP_SIZE, CID_SIZE);
    return read;
}

/* A mark fits one block of the hash. */
struct cid value_slots_digest(const struct slot_row *row)
{
    uint8_t mark[SLOT_MARK_SIZE];
    value_slots_write_mark(mark, row);
    return cid_of((struct slice){mark, sizeof mark});
}

static void count(uint64_t *total, bool counts, bool add)
{
    *total = add ? *total + counts : *total - min_u64(counts, *total);
}

void value_slots_count(struct value_totals *totals, const struct slot_row *row, bool add)
{
    if (!slot_is_held(row))
        return;
    struct cid digest = value_slots_digest(row);
    struct seal_sum one = seal_sum_of(&digest);
    (add ? seal_sum_add : seal_sum_subtract)(&totals->holders, &one);
    count(&totals->set, row->holding == HOLDING_SET, add);
    count(&totals->locked, row->holding == HOLDING_LOCKED, add);
    count(&totals->lacking, row->holding == HOLDING_LACKING, add);
}

/* ---- Labels ---- */

/* No subject has a zero byte, and the other labels have one size, so the keys sort as the labels do. */
void value_slots_label_key(struct label_key *out, uint64_t topic_number, const struct label *label,
                           const struct value_slot *slot)
{
    struct key start = key_start(topic_number, SECTION_LABELS);
    uint8_t *end = mempcpy(mempcpy(out->bytes, start.bytes, start.len), label->bytes, label->len);
    *end++ = 0;
    end = mempcpy(end, slot->bytes, VALUE_SLOT_SIZE);
    out->table = start.table;
    out->len = (size_t)(end - out->bytes);
}

enum alder_status value_slots_seek_label(const struct history_view *view, enum store_seek seek,
                                         struct label_place *place, struct alder_error *err)
{
    enum { FRAME_SIZE = SECTION_PREFIX_SIZE + 1 + VALUE_SLOT_SIZE };
    struct label_key key;
    struct store_row row;
    value_slots_label_key(&key, view->state.number, &place->label, &place->slot);
    TRY(store_seek(view->store, key.table, seek, (struct slice){key.bytes, key.len}, SECTION_PREFIX_SIZE, &row, err));
    if (row.key.len <= FRAME_SIZE || row.key.len > sizeof key.bytes ||
        row.key.data[row.key.len - VALUE_SLOT_SIZE - 1] != 0)
        return value_slots_damaged(err);
    place->label.len = row.key.len - FRAME_SIZE;
    memcpy(place->label.bytes, row.key.data + SECTION_PREFIX_SIZE, place->label.len);
    memcpy(place->slot.bytes, row.key.data + row.key.len - VALUE_SLOT_SIZE, VALUE_SLOT_SIZE);
    return ALDER_OK;
}

void value_slots_public_label(struct slice subject, struct label *out)
{
    out->len = min_size(subject.len, LABEL_SIZE_MAX);
    if (out->len > 0)
        memcpy(out->bytes, subject.data, out->len);
}

enum alder_status value_slots_private_label(const struct key_holder *holder, struct slice subject, struct label *out,
                                            struct alder_error *err)
{
    if (!value_totals_have_label_key(&holder->view->state.values))
        return ALDER_END;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    struct key_id id = key_id_of(holder->view->state.values.label_key);
    TRY(topic_keys_find(holder, &id, NULL, &key, err));
    crypto_generichash_state state;
    crypto_generichash_init(&state, key.secret, CIPHER_SECRET_SIZE, LABEL_MAC_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)LABEL_PREFIX, strlen(LABEL_PREFIX));
    crypto_generichash_update(&state, subject.data, subject.len);
    crypto_generichash_final(&state, out->bytes + 1, LABEL_MAC_SIZE);
    sodium_memzero(&state, sizeof state);
    out->bytes[0] = LABEL_PRIVATE;
    out->len = 1 + LABEL_MAC_SIZE;
    return ALDER_OK;
}
