#include "topic/history/graph/versions.h"

#include <stdlib.h>

#include "topic/history/graph/facts.h"
#include "topic/history/graph/filing.h"
#include "topic/history/graph/values/warrant.h"
#include "topic/history/tables/deletions.h"

static uint64_t short_name(const struct cid *descriptor)
{
    return bytes_get_uint(descriptor->bytes, 8);
}

static struct key key_of_open(const struct history *h, uint64_t name)
{
    return key_of_number(writer_number(h), SECTION_OPEN_VERSIONS, name);
}

void versions_touch(struct history *h)
{
    h->branches.is_fresh = h->audience.is_fresh = false;
    h->rules_tended = false;
    h->retention_due_ms = 0;
}

static struct descriptor_ref ref_of_row(const uint8_t *value)
{
    struct descriptor_ref ref = {.rank = bytes_get_uint(value, 8)};
    memcpy(&ref.cid, value + 8, CID_SIZE);
    return ref;
}

enum alder_status versions_next_open(const struct history *h, struct descriptor_ref *ref, struct alder_error *err)
{
    struct key key = cid_is_none(&ref->cid) ? key_start(writer_number(h), SECTION_OPEN_VERSIONS)
                                            : key_of_open(h, short_name(&ref->cid));
    struct entry entry;
    TRY(section_seek(h->view.store, STORE_AFTER, key, 0, &entry, err));
    *ref = ref_of_row(entry.value);
    if (bytes_get_uint(entry.key, 8) != short_name(&ref->cid) || cid_is_none(&ref->cid))
        return error_set(err, ALDER_CORRUPT, "the list of open versions is damaged");
    return ALDER_OK;
}

static enum alder_status open_version(struct history *h, const struct descriptor_ref *ref, struct alder_error *err)
{
    struct key key = key_of_open(h, short_name(&ref->cid));
    enum alder_status status = section_get(h->view.store, key, NULL, err);
    if (status != ALDER_END)
        return status;
    uint8_t value[8 + CID_SIZE];
    bytes_put_uint(value, 8, ref->rank);
    memcpy(value + 8, &ref->cid, CID_SIZE);
    writer_put(h, key, value, sizeof value);
    h->view.state.open_versions++;
    return ALDER_OK;
}

static enum alder_status close_below(struct history *h, uint64_t name, struct descriptor_ref above,
                                     struct alder_error *err)
{
    const uint8_t *value;
    enum alder_status found = section_get(h->view.store, key_of_open(h, name), &value, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    struct descriptor_ref ref = ref_of_row(value);
    if (descriptor_ref_compare(&ref, &above) < 0) {
        writer_delete(h, key_of_open(h, name));
        h->view.state.open_versions--;
    }
    return ALDER_OK;
}

static int compare_descending(const void *a, const void *b)
{
    return descriptor_ref_compare(b, a);
}

enum alder_status versions_open_only(struct history *h, const version_list *versions, struct alder_error *err)
{
    enum alder_status status;
    for (struct descriptor_ref ref = {0}; (status = versions_next_open(h, &ref, err)) == ALDER_OK;)
        if (versions->count == 0 || !bsearch(&ref, versions->items, versions->count, sizeof ref, compare_descending))
            TRY(close_below(h, short_name(&ref.cid), h->view.state.descriptor, err));
    TRY(end_is_ok(status));
    for (size_t i = 0; i < versions->count; i++)
        TRY(open_version(h, &versions->items[i], err));
    return ALDER_OK;
}

enum alder_status versions_load_below(const struct history *h, const struct descriptor *above, const struct cid *cid,
                                      struct descriptor **out, struct alder_error *err)
{
    TRY(end_is_ok(
        damage_is_end(history_load_descriptor(out, h->view.store, &(struct descriptor_ref){.cid = *cid}, err))));
    if (*out && (!cid_equal(&(*out)->topic, &above->topic) || descriptor_compare(*out, above) >= 0)) {
        descriptor_release(*out);
        *out = NULL;
    }
    return ALDER_OK;
}

/* An admin's deletions stand only while it is one. */
static enum alder_status review_deletions(struct history *h, const struct descriptor *next, struct alder_error *err)
{
    if (!h->current || !h->has_deletions || slice_equal(h->current->admins.items, next->admins.items))
        return ALDER_OK;
    enum alder_status status;
    for (struct admin_deletion each = {0}; (status = deletions_next_by_admin(&h->view, &each, err)) == ALDER_OK;) {
        struct seal_record record;
        const struct peer_id *deleter = &each.deletion.deleter;
        if (peer_list_has(h->current->admins, deleter) == peer_list_has(next->admins, deleter))
            continue;
        TRY(record_require(h->view.store, each.seal.arrival, &record, err));
        filing_list_for_review(h, &record);
    }
    return end_is_ok(status);
}

static struct key key_of_listing(const struct history *h, struct descriptor_ref ref)
{
    struct key key = key_of_number(writer_number(h), SECTION_VERSIONS, ref.rank);
    key_add_bytes(&key, &ref.cid, CID_SIZE);
    return key;
}

enum alder_status versions_find(const struct history *h, struct descriptor_ref ref, struct alder_error *err)
{
    return section_get(h->view.store, key_of_listing(h, ref), NULL, err);
}

/* ALDER_END if the topic had it. */
static enum alder_status store_version(struct history *h, const struct descriptor *descriptor, struct alder_error *err)
{
    struct slice encoded = descriptor->encoded;
    writer_put(h, key_of_cid(0, SECTION_DESCRIPTORS, &descriptor->cid), encoded.data, encoded.len);

    struct descriptor_ref ref = descriptor_ref_of(descriptor);
    enum alder_status status = versions_find(h, ref, err);
    if (status != ALDER_END)
        return status == ALDER_OK ? ALDER_END : status;
    writer_put(h, key_of_listing(h, ref), NULL, 0);
    if (!descriptor_is_derived(descriptor))
        writer_put(h, key_of_cid(writer_number(h), SECTION_SPARES, &descriptor->cid), encoded.data, encoded.len);
    return ALDER_OK;
}

enum alder_status versions_add_past(struct history *h, const struct descriptor *descriptor, struct alder_error *err)
{
    enum alder_status status = versions_find(h, descriptor_ref_of(descriptor), err);
    return status == ALDER_END ? store_version(h, descriptor, err) : status;
}

enum alder_status versions_add(struct history *h, struct descriptor *descriptor, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct descriptor_ref ref = descriptor_ref_of(descriptor);
    enum alder_status status = store_version(h, descriptor, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    TRY(open_version(h, &ref, err));
    versions_touch(h);

    if (h->current && descriptor_compare(descriptor, h->current) < 0)
        return ALDER_OK;
    TRY(review_deletions(h, descriptor, err));
    TRY(facts_note_readers(h, descriptor, err));
    state->unsettled = h->current != NULL;
    h->restating = (struct restating){.may_be_due = true};
    h->settling = (struct settling){0};
    descriptor_release(h->current);
    h->current = descriptor_hold(descriptor);
    state->descriptor = ref;
    warrant_restart_judging(h);
    return ALDER_OK;
}

/* A version that does not fit in `rivals` stays open, and at worst is merged a second time. */
static enum alder_status note_rival(const struct history *h, struct seal_record *record, uint64_t name,
                                    struct alder_error *err)
{
    size_t slot = 0;
    while (slot < RIVALS_MAX && record->rivals[slot] != 0 && record->rivals[slot] != name)
        slot++;
    if (slot == RIVALS_MAX)
        return ALDER_OK;
    enum alder_status open = section_get(h->view.store, key_of_open(h, name), NULL, err);
    if (open == ALDER_OK)
        record->rivals[slot] = name;
    return end_is_ok(open);
}

static struct key key_of_bringer(const struct history *h, const struct bringer *bringer)
{
    struct key key = key_of_number(writer_number(h), SECTION_BRINGERS, bringer->version.rank);
    key_add_bytes(&key, &bringer->version.cid, CID_SIZE);
    key_add_number(&key, bringer->arrival);
    return key;
}

enum alder_status versions_next_bringer(const struct history *h, struct bringer *bringer, struct alder_error *err)
{
    struct entry entry;
    TRY(section_seek(h->view.store, STORE_AFTER, key_of_bringer(h, bringer), 0, &entry, err));
    *bringer = (struct bringer){ref_of_row(entry.key), bytes_get_uint(entry.key + 8 + CID_SIZE, 8)};
    return ALDER_OK;
}

static bool could_be_of_format_1(const struct descriptor *version)
{
    return !rank_overrules(version->rank, 0) && peer_id_is_none(&version->device) && version->merges.count == 0 &&
           version->admins.count == 0;
}

static enum alder_status close_named(struct history *h, const struct descriptor *brought, struct alder_error *err)
{
    /* What an admin names may be a change that only the owner can merge. */
    size_t merged = descriptor_is_by_admin(brought) ? 0 : brought->merges.count;
    for (size_t i = 0; i <= merged; i++) {
        struct cid named = i < merged ? dag_link_at(brought->merges, i) : brought->parent;
        TRY(close_below(h, short_name(&named), descriptor_ref_of(brought), err));
    }
    versions_touch(h);
    return ALDER_OK;
}

enum alder_status versions_inherit(struct history *h, struct seal_record *record, const struct descriptor *brought,
                                   struct alder_error *err)
{
    h->restating.may_be_due |= !cid_equal(&record->descriptor.cid, &h->current->cid);
    if (brought && !peer_id_is_none(&brought->device))
        writer_put(h, key_of_bringer(h, &(struct bringer){record->descriptor, record->arrival}), NULL, 0);
    if (brought)
        TRY(close_named(h, brought, err));
    if (rank_overrules(record->descriptor.rank, 0))
        return ALDER_OK;
    bool closes = brought && could_be_of_format_1(brought);
    for (size_t i = 0; i < record->parent_count && h->view.state.open_versions > 1; i++) {
        struct seal_record parent;
        TRY(record_require(h->view.store, record->parents[i], &parent, err));
        for (size_t j = 0; j <= RIVALS_MAX; j++) {
            uint64_t name = j < RIVALS_MAX ? parent.rivals[j] : short_name(&parent.descriptor.cid);
            if (name != 0 && name != short_name(&record->descriptor.cid))
                TRY(closes ? close_below(h, name, record->descriptor, err) : note_rival(h, record, name, err));
        }
    }
    return ALDER_OK;
}
