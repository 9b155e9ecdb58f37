#include "node/read/get.h"

#include "event/dag.h"
#include "node/client/result.h"
#include "node/client/topics/report.h"
#include "node/client/topics/settling.h"
#include "topic/select/pattern.h"

static enum alder_status show_event(struct object_search *search, const struct history_view *view,
                                    struct replay_item *item, struct alder_error *err)
{
    struct alder_error cause;
    TRY(presenter_update(&search->presenter, &search->access, view, err));
    enum alder_status status = presenter_decrypt(&search->presenter, &search->access, view->store, item, &cause);
    if (status == ALDER_REJECTED || status == ALDER_MALFORMED)
        return ALDER_OK;
    if (status != ALDER_OK)
        return error_set(err, status, "%s", cause.message);
    item->kind = REPLAY_EVENT;
    search->object.event = &search->presenter.event;
    return presenter_show(&search->presenter, search->object.topic, view->store, item, err);
}

static enum alder_status find(struct object_search *search, struct database *database, const struct cid *cid,
                              struct alder_error *err)
{
    static const enum alder_object_kind kinds[] = {[FOUND_EVENT] = ALDER_OBJECT_EVENT,
                                                   [FOUND_SEAL] = ALDER_OBJECT_SEAL,
                                                   [FOUND_DESCRIPTOR] = ALDER_OBJECT_DESCRIPTOR};
    struct store *store = database_store(database);
    struct history_view view;
    struct found_object *found = &search->found;
    struct alder_object *object = &search->object;
    if (history_view_open(&view, store, cid, NULL) == ALDER_OK) {
        topic_id_write(&search->storage, &view.state.owner, view.state.name.text);
        TRY(buffer_status(&search->storage, err));
        found->encoded = buffer_view(&search->storage);
        object->kind = ALDER_OBJECT_TOPIC_ID;
    } else {
        TRY(history_get(store, cid, node_now(search->presenter.node).steady_ms, &search->storage, found, err));
        TRY(history_view_open(&view, store, &found->topic, err));
        if (!topic_state_is_settled(&view.state)) {
            TRY(settling_await(search->presenter.node, database, &view, err));
            TRY(history_get(store, cid, node_now(search->presenter.node).steady_ms, &search->storage, found, err));
        }
        object->kind = kinds[found->kind];
    }
    search->topic = topic_ref_of_state(&view.state);
    search->topic_text = topic_format(&view.state.owner, view.state.name.text);
    object->topic = search->topic_text.text;
    object->encoded = (struct alder_bytes){found->encoded.data, found->encoded.len};
    object->withdrawn = found->withdrawn;
    return object->kind == ALDER_OBJECT_EVENT && found->valid ? show_event(search, &view, &found->item, err) : ALDER_OK;
}

static enum alder_status give_object(struct alder_object **out, const struct alder_object *found,
                                     struct alder_error *err)
{
    struct alder_object object = *found;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        object.topic = result_string(&result, found->topic);
        object.encoded.data = result_copy(&result, found->encoded.data, found->encoded.len);
        object.event = result_event(&result, found->event);
    }
    return RESULT_GIVE(out, &result, object, err);
}

enum alder_status object_search_run(struct object_search *search, const struct alder_cid *cid, struct alder_error *err)
{
    struct alder_node *node = search->presenter.node;
    struct cid wanted;
    struct database *database;
    memcpy(wanted.bytes, cid->bytes, CID_SIZE);
    enum alder_status status = held_open_database(&database, node, err);
    if (status == ALDER_OK && database)
        status = find(search, database, &wanted, err);
    else if (status == ALDER_OK || status == ALDER_NOT_FOUND)
        status = error_set(err, ALDER_NOT_FOUND, "this node does not hold %s", cid_format(&wanted).text);
    database_close(database);
    return damage_report_if_met(node, status, NULL, err);
}

void object_search_free(struct object_search *search)
{
    presenter_free(&search->presenter);
    topic_access_free(&search->access);
    buffer_free(&search->storage);
}

enum alder_status alder_get(struct alder_node *node, const struct alder_cid *cid, struct alder_object **out,
                            struct alder_error *err)
{
    SCOPED(object_search_free) struct object_search search = {.presenter.node = node};
    TRY(object_search_run(&search, cid, err));
    return give_object(out, &search.object, err);
}

enum alder_status alder_object_json(struct alder_bytes encoded, char **out, struct alder_error *err)
{
    struct buffer text = {0};
    return pattern_finish_text(out, &text, dag_to_json(&text, (struct slice){encoded.data, encoded.len}, err), err);
}
