#include "topic/history/graph/transaction.h"

#include "topic/history/graph/facts.h"
#include "topic/history/graph/forks.h"
#include "topic/history/graph/key_news.h"
#include "topic/history/graph/values/books.h"
#include "topic/history/graph/versions.h"
#include "topic/history/tables/deletions.h"

static enum alder_status enter_in_catalogue(struct history *h, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    struct overlay *overlay = h->node->overlay;
    SCOPED_DESCRIPTOR struct descriptor *derived = NULL;
    if (peer_id_is_none(&state->owner))
        TRY(descriptor_derive(&derived, state->name.text, err));
    descriptor_release(h->current);
    h->current = NULL;
    uint64_t last;
    TRY(setting_read(h->view.store, SETTING_LAST_TOPIC, &last, err));
    if (last >= UINT32_MAX)
        return error_set(err, ALDER_LIMIT, "this data folder has held %u topics, which is the limit", UINT32_MAX);
    *state = (struct topic_state){.id = state->id, .name = state->name, .owner = state->owner, .number = last + 1};
    state->spread_fact = h->node->last_fact;
    uint8_t name[NAME_KEY_MAX];
    h->changed = true;
    writer_put_setting(overlay, SETTING_LAST_TOPIC, state->number);
    overlay_put(overlay, STORE_NAMES, key_of_name(name, state->name.text, &state->owner),
                (struct slice){state->id.bytes, CID_SIZE}, NULL);
    forks_start(h);
    return derived ? versions_add(h, derived, err) : ALDER_OK;
}

static enum alder_status load_entry(struct history *h, struct alder_error *err)
{
    struct history_view view;
    struct descriptor *current;
    enum alder_status status = history_view_open(&view, h->view.store, &h->view.state.id, err);
    if (status == ALDER_NOT_FOUND)
        return transaction_finish(h, enter_in_catalogue(h, err), err);
    TRY(status);
    TRY(history_load_descriptor(&current, view.store, &view.state.descriptor, err));
    descriptor_release(h->current);
    h->current = current;
    h->view = view;
    return ALDER_OK;
}

static enum alder_status load_deletions(struct history *h, struct alder_error *err)
{
    enum alder_status status = deletions_find_any(&h->view, err);
    TRY(end_is_ok(status));
    h->has_deletions = status == ALDER_OK;
    uint64_t first;
    status = section_first(h->view.store, writer_number(h), SECTION_REVIEWS, &first, err);
    h->reviews_due = status == ALDER_OK && first < REVIEWS_CROWDED;
    h->crowded_due_ms = status == ALDER_OK ? 0 : MOMENT_NEVER;
    return end_is_ok(status);
}

static enum alder_status load_revoking(struct history *h, struct alder_error *err)
{
    writer_forget_sweep(h);
    h->last_worker = (struct worker){0};
    enum alder_status any = section_first(h->view.store, writer_number(h), SECTION_REVOKED, &(uint64_t){0}, err);
    TRY(end_is_ok(any));
    enum alder_status due =
        any == ALDER_OK ? section_first(h->view.store, writer_number(h), SECTION_SWEEPS, &(uint64_t){0}, err) : any;
    h->revoking = (struct revoking){.any = any == ALDER_OK, .is_due = due == ALDER_OK};
    return end_is_ok(due);
}

enum alder_status history_reload(struct history *h, struct alder_error *err)
{
    h->stale = true;
    h->changed = h->is_outdated = false;
    h->tip = (struct seal_record){0};
    h->settling = (struct settling){0};
    h->least_wanted = (struct seal_key){0};
    h->merged_to.len = 0;
    value_books_forget(h);
    versions_touch(h);
    h->restating.may_be_due = true;
    uint64_t last_arrival;
    TRY(history_last_arrival(h->view.store, &last_arrival, err));
    h->node->last_arrival = max_u64(h->node->last_arrival, last_arrival);
    h->spreading = (struct spreading){0};
    TRY(facts_load(h->node, err));
    TRY(load_entry(h, err));
    h->change_begun = h->view.state.unsettled;
    TRY(forks_read_recount(&h->view, &h->recount, err));
    h->expiry_due_ms = MOMENT_NEVER;
    TRY(end_is_ok(section_first(h->view.store, writer_number(h), SECTION_EXPIRY, &h->expiry_due_ms, err)));
    TRY(load_deletions(h, err));
    TRY(load_revoking(h, err));
    TRY(key_news_reload(h, err));
    h->stale = false;
    return ALDER_OK;
}

enum alder_status transaction_begin(struct history *h, struct alder_error *err)
{
    TRY(overlay_status(h->node->overlay, err));
    return h->stale ? history_reload(h, err) : ALDER_OK;
}

enum alder_status transaction_finish(struct history *h, enum alder_status status, struct alder_error *err)
{
    if (!h->changed)
        return status;
    if (status == ALDER_OK)
        status = value_books_flush(h, err);
    if (status == ALDER_OK) {
        writer_save_state(h);
    } else if (overlay_status(h->node->overlay, NULL) == ALDER_OK) {
        overlay_spoil(h->node->overlay, err ? err : &(struct alder_error){status, "a change to a topic failed"});
    }
    /* If a write failed, report that: any later failure only follows from it. */
    status = overlay_status(h->node->overlay, err);
    h->changed = false;
    h->stale = status != ALDER_OK;
    return status;
}
