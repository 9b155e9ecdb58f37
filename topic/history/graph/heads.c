#include "topic/history/graph/heads.h"

enum { HEAD_KEY_SIZE = 8 + CID_SIZE + 8 + 8 };

static struct key key_of_head(const struct seal_record *record)
{
    struct key key = key_of_number(record->topic, SECTION_HEADS, record->descriptor.rank);
    key_add_bytes(&key, &record->descriptor.cid, CID_SIZE);
    key_add_number(&key, record->key.clock);
    key_add_number(&key, record->arrival);
    return key;
}

static void count_head(struct history *h, const struct seal_record *record)
{
    struct seal_sum one = seal_sum_of(&record->key.cid);
    seal_sum_add(&h->view.state.heads, &one);
    h->changed = true;
}

enum alder_status heads_file_tip(struct history *h, struct alder_error *err)
{
    if (h->view.state.tip == 0)
        return ALDER_OK;
    struct seal_record tip;
    TRY(record_require(h->view.store, h->view.state.tip, &tip, err));
    writer_put(h, key_of_head(&tip), NULL, 0);
    h->view.state.tip = 0;
    return ALDER_OK;
}

enum alder_status heads_add_newest(struct history *h, const struct seal_record *record, struct alder_error *err)
{
    TRY(heads_file_tip(h, err));
    h->view.state.tip = record->arrival;
    count_head(h, record);
    return ALDER_OK;
}

void heads_add_filed(struct history *h, const struct seal_record *record)
{
    writer_put(h, key_of_head(record), NULL, 0);
    count_head(h, record);
}

enum alder_status heads_find(const struct history_view *view, const struct seal_record *record, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    if (record->arrival == state->tip)
        return ALDER_OK;
    if (record->kind != SEAL_STANDING || record->children > 0 || state->heads.count == (state->tip != 0))
        return ALDER_END;
    return section_get(view->store, key_of_head(record), NULL, err);
}

void heads_remove(struct history *h, const struct seal_record *record)
{
    struct seal_sum one = seal_sum_of(&record->key.cid);
    seal_sum_subtract(&h->view.state.heads, &one);
    h->changed = true;
    if (record->arrival == h->view.state.tip)
        h->view.state.tip = 0;
    else
        writer_delete(h, key_of_head(record));
}

enum alder_status heads_previous_filed(const struct history_view *view, struct key *cursor, struct seal_record *out,
                                       struct alder_error *err)
{
    if (cursor->len == 0)
        *cursor = key_of_number(view->state.number, SECTION_HEADS, UINT64_MAX);
    struct entry entry;
    TRY(section_step(view->store, STORE_BEFORE, cursor, 0, &entry, err));
    return record_require(view->store, bytes_get_uint(entry.key + HEAD_KEY_SIZE - 8, 8), out, err);
}
