#include "topic/history/tables/layout.h"

#include <assert.h>
#include <inttypes.h>

#include "event/file.h"
#include "event/value_entry.h"

enum { VARIES = 0xff };

static const struct {
    enum store_table table;
    uint8_t key_size;
    uint8_t value_size;
} sections[SECTION_COUNT] = {
    [SECTION_STANDING] = {STORE_ORDER, SEAL_KEY_SIZE, 8},
    [SECTION_WITHDRAWN] = {STORE_WITHDRAWN, SEAL_KEY_SIZE, 8},
    [SECTION_HOLES] = {STORE_WITHDRAWN, SEAL_KEY_SIZE, 8},
    [SECTION_WANTED] = {STORE_WITHDRAWN, SEAL_KEY_SIZE, 8},
    [SECTION_HEADS] = {STORE_HEADS, 8 + CID_SIZE + 8 + 8, 0},
    [SECTION_RUNS] = {STORE_LIVE, 8, 0},
    [SECTION_SUMS] = {STORE_SUMS, 1 + SEAL_KEY_SIZE, 8 + CID_SIZE},
    [SECTION_EXPIRY] = {STORE_EXPIRY, 8 + 8, 0},
    [SECTION_DESCRIPTORS] = {STORE_DESCRIPTORS, CID_SIZE, VARIES},
    [SECTION_VERSIONS] = {STORE_DESCRIPTORS, 8 + CID_SIZE, 0},
    [SECTION_BRINGERS] = {STORE_HEADS, 8 + CID_SIZE + 8, 0},
    [SECTION_OPEN_VERSIONS] = {STORE_DESCRIPTORS, 8, 8 + CID_SIZE},
    [SECTION_KEYS] = {STORE_PUBLISH_IDS, CID_SIZE, VARIES},
    [SECTION_OUTCOMES] = {STORE_PUBLISH_IDS, 8 + 8, 8 + 8 + 8},
    [SECTION_COPIES] = {STORE_PUBLISH_IDS, CID_SIZE + 8 + 1, CID_SIZE},
    [SECTION_TWINS] = {STORE_PUBLISH_IDS, CID_SIZE + 8 + 1, CID_SIZE},
    [SECTION_NOTES] = {STORE_PUBLISH_IDS, 8, VARIES},
    [SECTION_FEATURES] = {STORE_REPLICAS, 0, VARIES},
    [SECTION_SPARES] = {STORE_WITHDRAWN, CID_SIZE, VARIES},
    [SECTION_PURGES] = {STORE_WITHDRAWN, 8, 0},
    [SECTION_ORIGINS] = {STORE_PUBLISH_IDS, CID_SIZE + 8, 0},
    [SECTION_WORKERS] = {STORE_EXPIRY, 2 * PEER_ID_SIZE, 8},
    [SECTION_REVOKED] = {STORE_EXPIRY, 2 * PEER_ID_SIZE, 2 + SEAL_KEY_SIZE + 8 + 8 + 8 + CID_SIZE},
    [SECTION_SWEEPS] = {STORE_EXPIRY, 2 * PEER_ID_SIZE, 0},
    [SECTION_AWAITED] = {STORE_EXPIRY, 2 * CID_SIZE, 2 * PEER_ID_SIZE},
    [SECTION_VERDICTS] = {STORE_EXPIRY, 8 + 2 * PEER_ID_SIZE, 8},
    [SECTION_LEAD] = {STORE_HEADS, 0, 8},
    [SECTION_SUCCESSORS] = {STORE_HEADS, 8 + PEER_ID_SIZE, 8},
    [SECTION_RECOUNT] = {STORE_HEADS, 0, 8 + 1},
    [SECTION_DELETIONS] = {STORE_PUBLISH_IDS, CID_SIZE + 16 + 8, VARIES},
    [SECTION_CLAIMS] = {STORE_PUBLISH_IDS, CID_SIZE + 8 + 1, CID_SIZE},
    [SECTION_REVIEWS] = {STORE_EXPIRY, 8, 8},
    [SECTION_LACKING] = {STORE_EXPIRY, SEAL_KEY_SIZE, 8},
    [SECTION_RECORDS] = {STORE_DESCRIPTORS, 8, VARIES},
    [SECTION_DEVICES] = {STORE_SUMS, 2 * PEER_ID_SIZE, 8 + 8},
    [SECTION_RECORD_IDS] = {STORE_SUMS, CID_SIZE, 8},
    [SECTION_RECORD_KINDS] = {STORE_SUMS, 1 + PEER_ID_SIZE + 8, 0},
    [SECTION_RECORD_SUMS] = {STORE_SUMS, 8, 8 + CID_SIZE},
    [SECTION_RECORD_PLACES] = {STORE_SUMS, SEAL_KEY_SIZE, 8},
    [SECTION_NEW_WORKERS] = {STORE_SUMS, PEER_ID_SIZE, 0},
    [SECTION_RECORD_QUOTAS] = {STORE_SUMS, CID_SIZE, 8},
    [SECTION_GRANTS] = {STORE_SUMS, KEY_ID_SIZE + 8, 16 + KEY_ID_SIZE + PEER_ID_SIZE + 1},
    [SECTION_EPOCHS] = {STORE_SUMS, 16 + 8, KEY_ID_SIZE},
    [SECTION_FRESH_KEYS] = {STORE_REPLICAS, KEY_ID_SIZE, VARIES},
    [SECTION_LOCKS] = {STORE_PUBLISH_IDS, KEY_ID_SIZE + 8, sizeof(struct event_set) + 1},
    [SECTION_LOCKS_TRIED] = {STORE_SUMS, 0, CID_SIZE + 8},
    [SECTION_WISHES] = {STORE_SUMS, PEER_ID_SIZE + 1, 8},
    [SECTION_WISHED] = {STORE_SUMS, 0, VARIES},
    [SECTION_SERVED] = {STORE_DESCRIPTORS, 0, VARIES},
    [SECTION_FILES] = {STORE_EXPIRY, FILE_ID_SIZE, VARIES},
    [SECTION_FILE_NAMES] = {STORE_EXPIRY, 8 + 1, FILE_ID_SIZE + 1},
    [SECTION_FILES_LACKING] = {STORE_EXPIRY, 8 + 8 + FILE_ID_SIZE, 0},
    [SECTION_FILES_OWN] = {STORE_EXPIRY, 8 + 8 + FILE_ID_SIZE, 0},
    [SECTION_FILE_LEASES] = {STORE_EXPIRY, 8 + FILE_ID_SIZE, 0},
    [SECTION_FILE_LOANS] = {STORE_EXPIRY, 8 + FILE_ID_SIZE, 0},
    [SECTION_FILE_CONFIRMATIONS] = {STORE_EXPIRY, FILE_ID_SIZE + PEER_ID_SIZE, 0},
    [SECTION_FILE_TOPICS] = {STORE_EXPIRY, FILE_ID_SIZE, 8},
    [SECTION_FILES_DOOMED] = {STORE_EXPIRY, FILE_ID_SIZE, 0},
    [SECTION_TALLIES] = {STORE_DESCRIPTORS, SEAL_KEY_SIZE, VARIES},
    [SECTION_TALLY_PLACES] = {STORE_SUMS, SEAL_KEY_SIZE, 8},
    [SECTION_TALLY_SUMS] = {STORE_SUMS, 8, 8 + CID_SIZE},
    [SECTION_TALLY_ACCOUNTS] = {STORE_SUMS, 2 * PEER_ID_SIZE, 8},
    [SECTION_MARKS] = {STORE_SUMS, 16 + 8, 0},
    [SECTION_SLOTS] = {STORE_EXPIRY, VALUE_SLOT_SIZE, VARIES},
    [SECTION_LABELS] = {STORE_HEADS, VARIES, 0},
    [SECTION_VALUE_CHANGES] = {STORE_DESCRIPTORS, 8, VARIES},
    [SECTION_KEPT_SEALS] = {STORE_DESCRIPTORS, 8, VARIES},
    [SECTION_KEPT_WRITES] = {STORE_DESCRIPTORS, 8 + 1, VARIES},
    [SECTION_KEPT_EXPIRY] = {STORE_EXPIRY, 8 + 8 + 1, 0},
    [SECTION_VOUCHES] = {STORE_SUMS, CID_SIZE + 8, 2 * PEER_ID_SIZE},
};

struct key key_start(uint64_t topic_number, enum section section)
{
    struct key key = {.table = sections[section].table, .len = SECTION_PREFIX_SIZE};
    bytes_put_uint(key.bytes, TOPIC_NUMBER_SIZE, topic_number);
    key.bytes[TOPIC_NUMBER_SIZE] = (uint8_t)section;
    return key;
}

void key_add_bytes(struct key *key, const void *bytes, size_t len)
{
    assert(len <= sizeof key->bytes - key->len);
    memcpy(key->bytes + key->len, bytes, len);
    key->len += len;
}

void key_add_number(struct key *key, uint64_t number)
{
    uint8_t bytes[STORE_NUMBER_SIZE];
    key_add_bytes(key, store_number(bytes, number).data, sizeof bytes);
}

struct key key_of_number(uint64_t topic_number, enum section section, uint64_t number)
{
    struct key key = key_start(topic_number, section);
    key_add_number(&key, number);
    return key;
}

struct key key_of_seal(uint64_t topic_number, enum section section, const struct seal_key *seal)
{
    struct key key = key_of_number(topic_number, section, seal->clock);
    key_add_bytes(&key, &seal->cid, CID_SIZE);
    return key;
}

struct key key_of_pair(uint64_t topic_number, enum section section, uint64_t first, uint64_t second)
{
    struct key key = key_of_number(topic_number, section, first);
    key_add_number(&key, second);
    return key;
}

struct key key_of_cid(uint64_t topic_number, enum section section, const struct cid *cid)
{
    struct key key = key_start(topic_number, section);
    key_add_bytes(&key, cid, CID_SIZE);
    return key;
}

struct key key_of_sealed_request(uint64_t topic_number, const struct cid *id)
{
    struct key key = {.table = STORE_REQUESTS, .len = SECTION_PREFIX_SIZE};
    bytes_put_uint(key.bytes, TOPIC_NUMBER_SIZE, topic_number);
    key.bytes[TOPIC_NUMBER_SIZE] = TAG_SEALED_REQUEST;
    key_add_bytes(&key, id, CID_SIZE);
    return key;
}

struct slice key_of_name(uint8_t out[NAME_KEY_MAX], const char *name, const struct peer_id *owner)
{
    size_t size = strlen(name) + 1;
    assert(size <= NAME_SIZE_MAX + 1);
    memcpy(out, name, size);
    memcpy(out + size, owner, PEER_ID_SIZE);
    return (struct slice){out, size + PEER_ID_SIZE};
}

static enum alder_status check_sizes(struct store_row row, struct alder_error *err)
{
    enum section section = row.key.data[TOPIC_NUMBER_SIZE];
    if (row.key.len - SECTION_PREFIX_SIZE != sections[section].key_size ||
        row.value.len != sections[section].value_size)
        return error_set(err, ALDER_CORRUPT, "the table %s is damaged", store_table_name(sections[section].table));
    return ALDER_OK;
}

enum alder_status section_read(struct store *store, struct key key, struct slice *value, struct alder_error *err)
{
    return store_get(store, key.table, key_view(&key), value, err);
}

enum alder_status section_get(struct store *store, struct key key, const uint8_t **value, struct alder_error *err)
{
    struct store_row row = {.key = key_view(&key)};
    TRY(store_get(store, key.table, row.key, &row.value, err));
    if (value)
        *value = row.value.data;
    return check_sizes(row, err);
}

enum alder_status section_get_number(struct store *store, struct key key, uint64_t *value, struct alder_error *err)
{
    const uint8_t *bytes;
    *value = 0;
    TRY(section_get(store, key, &bytes, err));
    *value = bytes_get_uint(bytes, 8);
    return ALDER_OK;
}

enum alder_status section_seek(struct store *store, enum store_seek seek, struct key key, size_t shared,
                               struct entry *out, struct alder_error *err)
{
    struct store_row row;
    TRY(store_seek(store, key.table, seek, key_view(&key), SECTION_PREFIX_SIZE + shared, &row, err));
    *out = (struct entry){row.key.data + SECTION_PREFIX_SIZE, row.value.data};
    return check_sizes(row, err);
}

enum alder_status section_step(struct store *store, enum store_seek seek, struct key *key, size_t shared,
                               struct entry *out, struct alder_error *err)
{
    TRY(section_seek(store, seek, *key, shared, out, err));
    key->len = SECTION_PREFIX_SIZE;
    key_add_bytes(key, out->key, sections[key->bytes[TOPIC_NUMBER_SIZE]].key_size);
    return ALDER_OK;
}

enum alder_status section_first(struct store *store, uint64_t topic_number, enum section section, uint64_t *number,
                                struct alder_error *err)
{
    struct entry entry;
    TRY(section_seek(store, STORE_AT_OR_AFTER, key_start(topic_number, section), 0, &entry, err));
    *number = bytes_get_uint(entry.key, 8);
    return ALDER_OK;
}

enum alder_status setting_read(struct store *store, const char *name, uint64_t *value, struct alder_error *err)
{
    struct slice bytes;
    *value = 0;
    enum alder_status found = store_get(store, STORE_SETTINGS, slice_from_text(name), &bytes, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    if (bytes.len != STORE_NUMBER_SIZE)
        return error_set(err, ALDER_CORRUPT, "the setting %s is damaged", name);
    *value = bytes_get_uint(bytes.data, bytes.len);
    return ALDER_OK;
}

/* Writes if it has a buffer, and reads otherwise, so that one list of members serves both ways. */
struct packer {
    struct buffer *out;
    struct dag_reader in;
};

static void pack_number(struct packer *p, uint64_t *value)
{
    if (p->out)
        dag_write_uint(p->out, *value);
    else
        *value = dag_read_uint(&p->in);
}

static void pack_bounded(struct packer *p, uint64_t *value, uint64_t max)
{
    pack_number(p, value);
    if (*value > max) {
        *value = 0;
        dag_fail(&p->in, "a number is out of range");
    }
}

static void pack_bool(struct packer *p, bool *value)
{
    if (p->out)
        dag_write_bool(p->out, *value);
    else
        *value = dag_read_bool(&p->in);
}

/* Trailing zeros are left out, so what is absent takes one byte. Reads into zeroed memory. */
static void pack_bytes(struct packer *p, void *value, size_t size)
{
    if (p->out) {
        const uint8_t *bytes = value;
        while (size > 0 && bytes[size - 1] == 0)
            size--;
        dag_write_bytes(p->out, (struct slice){bytes, size});
        return;
    }
    struct slice bytes = dag_read_bytes(&p->in);
    if (bytes.len > size)
        dag_fail(&p->in, "a byte string is too long");
    else if (bytes.len > 0)
        memcpy(value, bytes.data, bytes.len);
}

static void pack_key(struct packer *p, struct seal_key *key)
{
    pack_number(p, &key->clock);
    pack_bytes(p, &key->cid, CID_SIZE);
}

static void pack_sum(struct packer *p, struct seal_sum *sum)
{
    pack_number(p, &sum->count);
    pack_bytes(p, sum->total, CID_SIZE);
}

static void pack_descriptor_ref(struct packer *p, struct descriptor_ref *ref)
{
    pack_number(p, &ref->rank);
    pack_bytes(p, &ref->cid, CID_SIZE);
}

static void pack_numbers(struct packer *p, uint64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pack_number(p, numbers[i]);
}

#define PACK_NUMBERS(p, ...)                                                                                           \
    pack_numbers(p, (uint64_t *const[]){__VA_ARGS__}, sizeof((uint64_t *const[]){__VA_ARGS__}) / sizeof(uint64_t *))

/* For a member that format 1 lacked, at the end of a record. It reads as 0 from a record that ends before it. */
static void pack_later_number(struct packer *p, uint64_t *value)
{
    if (p->out || p->in.rest.len > 0)
        pack_number(p, value);
}

static void pack_last_seen(struct packer *p, struct seal_record *record)
{
    pack_bytes(p, &record->last_seen.event, CID_SIZE);
    if (record->event_count == 0) {
        pack_key(p, &record->last_seen.source);
        pack_bool(p, &record->last_seen.unknown);
    } else if (!p->out) {
        record->last_seen.source = record->key;
    }
}

static void pack_record(struct packer *p, struct seal_record *record)
{
    uint64_t kind = record->kind;
    pack_bounded(p, &kind, RECORD_KIND_COUNT - 1);
    if (!p->out)
        record->kind = (enum record_kind)kind;
    PACK_NUMBERS(p, &record->topic, &record->previous, &record->own_events, &record->notice, &record->live_at);
    if (kind >= NOTICE_WITHDRAWN) {
        pack_number(p, &record->subject);
        pack_bytes(p, &record->passed_over, sizeof(struct event_set));
        return;
    }
    pack_key(p, &record->key);
    pack_descriptor_ref(p, &record->descriptor);
    pack_bytes(p, &record->publisher, PEER_ID_SIZE);
    PACK_NUMBERS(p, &record->flags, &record->children, &record->children_withdrawn, &record->born_ms,
                 &record->expires_ms, &record->bytes);
    pack_bounded(p, &record->event_count, SEAL_EVENTS_MAX);
    pack_bounded(p, &record->invalid_count, record->event_count);
    if (record->invalid_count > 0)
        pack_bytes(p, &record->invalid, sizeof(struct event_set));
    if (record->flags & (SEAL_REPEATS | SEAL_JUDGED | SEAL_TOMBSTONES | SEAL_LATE)) {
        pack_bytes(p, &record->passed_over, sizeof(struct event_set));
        pack_bytes(p, &record->understudies, sizeof(struct event_set));
    }
    if (record->flags & SEAL_TOMBSTONES) {
        pack_bytes(p, &record->erased, sizeof(struct event_set));
        pack_bytes(p, &record->lacking, sizeof(struct event_set));
    }
    if (record->flags & SEAL_HAS_ORIGIN) {
        pack_bytes(p, &record->origin.id, CID_SIZE);
        PACK_NUMBERS(p, &record->origin.first_arrival, &record->origin.sibling_clock);
    }
    if (record->flags & SEAL_BY_DEVICE)
        pack_bytes(p, &record->device, PEER_ID_SIZE);
    if (record->flags & SEAL_JUDGED) {
        pack_bytes(p, &record->voided, sizeof(struct event_set));
        pack_bytes(p, &record->doubted, sizeof(struct event_set));
    }
    pack_last_seen(p, record);
    for (size_t i = 0; i < RIVALS_MAX && (i == 0 || record->rivals[i - 1] != 0); i++)
        pack_number(p, &record->rivals[i]);
    pack_bounded(p, &record->parent_count, SEAL_AFTER_MAX);
    for (size_t i = 0; i < record->parent_count; i++)
        pack_number(p, &record->parents[i]);
}

static void pack_values(struct packer *p, struct value_totals *v)
{
    pack_later_number(p, &v->changes);
    pack_later_number(p, &v->kept);
    if (v->changes == 0 && v->kept == 0)
        return;
    pack_sum(p, &v->holders);
    PACK_NUMBERS(p, &v->forgotten, &v->set, &v->locked, &v->lacking, &v->kept_bytes, &v->expires_ms);
    pack_bounded(p, &v->rescan, RESCAN_SLOTS);
    pack_key(p, &v->rescanned_to);
    pack_bytes(p, v->label_key, sizeof v->label_key);
    pack_bounded(p, &v->judging.stage, JUDGING_HOLDERS);
    pack_key(p, &v->judging.at);
    PACK_NUMBERS(p, &v->judging.first_kept, &v->judging.sealed, &v->judging.count);
    pack_bool(p, &v->judging.repeats);
    pack_bool(p, &v->judging.has_cut);
}

static void pack_state(struct packer *p, struct topic_state *s)
{
    pack_bytes(p, &s->id, CID_SIZE);
    pack_bytes(p, s->name.text, NAME_SIZE_MAX);
    pack_bytes(p, &s->owner, PEER_ID_SIZE);
    pack_bool(p, &s->joined);
    pack_bool(p, &s->kept);
    pack_bool(p, &s->unsettled);
    pack_descriptor_ref(p, &s->descriptor);
    PACK_NUMBERS(p, &s->number, &s->local_retain.size_bytes, &s->local_retain.age_ms, &s->events, &s->seals,
                 &s->withdrawn, &s->invalid, &s->forks, &s->damaged, &s->bytes, &s->withdrawn_bytes, &s->unseen_bytes,
                 &s->last_arrival, &s->own_events, &s->shared_events, &s->shared_arrival, &s->tip, &s->roots,
                 &s->wanted, &s->open_versions, &s->left_behind);
    for (size_t i = 0; i < SHELF_COUNT; i++)
        pack_number(p, &s->shelved[i]);
    pack_sum(p, &s->heads);
    pack_key(p, &s->floor);
    pack_key(p, &s->gap);
    pack_key(p, &s->highest);
    for (size_t i = 0; i < SUM_LEVELS; i++) {
        pack_key(p, &s->open_ranges[i].after);
        pack_sum(p, &s->open_ranges[i].sum);
    }
    pack_later_number(p, &s->lacking);
    pack_later_number(p, &s->released_arrival);
    pack_later_number(p, &s->stripped_arrival);
    pack_later_number(p, &s->loose_bytes);
    pack_later_number(p, &s->stubs);
    pack_later_number(p, &s->copies_held);
    pack_later_number(p, &s->carrying.delivered);
    pack_later_number(p, &s->carrying.last_late);
    pack_later_number(p, &s->carrying.last_copy);
    pack_later_number(p, &s->carrying.before_copies);
    if (p->out || p->in.rest.len > 0) {
        pack_sum(p, &s->records);
        PACK_NUMBERS(p, &s->last_record, &s->own_record, &s->shared_record, &s->record_bytes, &s->revocations,
                     &s->spread_fact, &s->spread_workers);
        pack_bytes(p, &s->spread_rules, CID_SIZE);
    }
    pack_later_number(p, &s->departing);
    pack_later_number(p, &s->record_arrival);
    struct file_totals *f = &s->files;
    pack_later_number(p, &f->changes);
    if (f->changes > 0)
        PACK_NUMBERS(p, &f->policy, &f->count, &f->lacking, &f->only_here, &f->held_bytes, &f->standing_bytes,
                     &f->lent_bytes, &f->charged_bytes, &f->pinned_bytes, &f->leased_from, &f->lent_until_ms);
    pack_values(p, &s->values);
}

void layout_write_record(struct buffer *out, const struct seal_record *record)
{
    pack_record(&(struct packer){.out = out}, (struct seal_record *)record);
}

void layout_write_state(struct buffer *out, const struct topic_state *state)
{
    pack_state(&(struct packer){.out = out}, (struct topic_state *)state);
}

/* A record has no hash, so look for the contradictions that would make a reader skip its events. */
static bool is_consistent(const struct seal_record *record)
{
    if (record->previous >= record->arrival ||
        (record_has(record, SEAL_HAS_BODIES) && (record->flags & (SEAL_DAMAGED | SEAL_TRIMMED))))
        return false;
    if (record->kind == SEAL_STANDING)
        return record->live_at == record->arrival ||
               (record->live_at > record->arrival && record->live_at <= record->notice);
    if (record->kind == SEAL_WITHDRAWN)
        return record->live_at == 0 || record->notice != 0;
    return record->kind != SEAL_WITNESS || record->live_at == 0 || record_has(record, SEAL_STRANDED);
}

enum alder_status layout_read_record(struct seal_record *out, uint64_t arrival, struct slice value,
                                     struct alder_error *err)
{
    struct packer packer = {.in = dag_reader_of(value, NULL)};
    *out = (struct seal_record){.arrival = arrival};
    pack_record(&packer, out);
    if (dag_finish(&packer.in) != ALDER_OK || !is_consistent(out))
        return error_set(err, ALDER_CORRUPT, "the record of arrival %" PRIu64 " is damaged", arrival);
    return ALDER_OK;
}

enum alder_status layout_read_state(struct topic_state *out, struct slice value, struct alder_error *err)
{
    struct packer packer = {.in = dag_reader_of(value, NULL)};
    *out = (struct topic_state){0};
    pack_state(&packer, out);
    if (dag_finish(&packer.in) != ALDER_OK)
        return error_set(err, ALDER_CORRUPT, "the record of a topic is damaged");
    return ALDER_OK;
}
