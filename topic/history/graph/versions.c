#include "topic/history/graph/versions.h"

static uint64_t short_name(const struct cid *descriptor)
{
    return bytes_get_uint(descriptor->bytes, 8);
}

static struct key key_of_open(const struct history *h, uint64_t name)
{
    return key_of_number(writer_number(h), SECTION_OPEN_VERSIONS, name);
}

static enum alder_status close_version(struct history *h, uint64_t name, struct alder_error *err)
{
    enum alder_status found = section_get(h->view.store, key_of_open(h, name), NULL, err);
    if (found != ALDER_OK)
        return end_is_ok(found);
    writer_delete(h, key_of_open(h, name));
    h->view.state.open_versions--;
    h->audience.is_fresh = false;
    return ALDER_OK;
}

enum alder_status versions_close(struct history *h, const struct cid *version, struct alder_error *err)
{
    return close_version(h, short_name(version), err);
}

enum alder_status versions_close_all_but_current(struct history *h, struct alder_error *err)
{
    enum alder_status status;
    for (struct descriptor_ref ref = {0}; (status = history_next_version(&h->view, &ref, err)) == ALDER_OK;)
        if (!cid_equal(&ref.cid, &h->current->cid))
            TRY(close_version(h, short_name(&ref.cid), err));
    return end_is_ok(status);
}

enum alder_status versions_add(struct history *h, struct descriptor *descriptor, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct slice encoded = descriptor->encoded;
    writer_put(h, key_of_cid(0, SECTION_DESCRIPTORS, &descriptor->cid), encoded.data, encoded.len);

    struct key listing = key_of_number(state->number, SECTION_VERSIONS, descriptor->rank);
    key_add_bytes(&listing, &descriptor->cid, CID_SIZE);
    enum alder_status status = section_get(h->view.store, listing, NULL, err);
    if (status != ALDER_END)
        return status;
    writer_put(h, listing, NULL, 0);
    if (!descriptor_is_derived(descriptor))
        writer_put(h, key_of_cid(state->number, SECTION_SPARES, &descriptor->cid), encoded.data, encoded.len);
    struct key open = key_of_open(h, short_name(&descriptor->cid));
    writer_put(h, open, listing.bytes + SECTION_PREFIX_SIZE, listing.len - SECTION_PREFIX_SIZE);
    state->open_versions++;
    h->audience.is_fresh = false;

    if (h->current && descriptor_compare(descriptor, h->current) < 0)
        return ALDER_OK;
    state->unsettled = h->current != NULL;
    h->restating = (struct restating){.may_be_due = true};
    h->settling = (struct settling){0};
    descriptor_release(h->current);
    h->current = descriptor_hold(descriptor);
    state->descriptor = (struct descriptor_ref){descriptor->rank, descriptor->cid};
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

enum alder_status versions_inherit(struct history *h, struct seal_record *record, bool brings_version,
                                   struct alder_error *err)
{
    h->restating.may_be_due |= !cid_equal(&record->descriptor.cid, &h->current->cid);
    for (size_t i = 0; i < record->parent_count && h->view.state.open_versions > 1; i++) {
        struct seal_record parent;
        TRY(record_require(h->view.store, record->parents[i], &parent, err));
        for (size_t j = 0; j <= RIVALS_MAX; j++) {
            uint64_t name = j < RIVALS_MAX ? parent.rivals[j] : short_name(&parent.descriptor.cid);
            if (name != 0 && name != short_name(&record->descriptor.cid))
                TRY(brings_version ? close_version(h, name, err) : note_rival(h, record, name, err));
        }
    }
    return ALDER_OK;
}
