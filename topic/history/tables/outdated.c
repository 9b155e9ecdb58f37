#include "topic/history/tables/outdated.h"

#include "base/text.h"
#include "topic/history/tables/layout.h"
#include "topic/rules/features.h"

enum alder_status outdated_find(struct slice *feature, const struct history_view *view, struct alder_error *err)
{
    struct slice descriptor;
    if (peer_id_is_none(&view->state.owner))
        return ALDER_END;
    TRY(section_read(view->store, key_start(view->state.number, SECTION_FEATURES), &descriptor, err));
    return features_find_unknown(feature, descriptor) ? ALDER_OK : ALDER_END;
}

enum alder_status outdated_check(const struct history_view *view, struct alder_error *err)
{
    struct slice feature = {0};
    enum alder_status status = outdated_find(&feature, view, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    return error_set(err, ALDER_UNSUPPORTED,
                     "the topic %s needs a newer alder, since its rules use \"%.*s\"; upgrade, and join it again",
                     view->state.name.text, TEXT_QUOTE(feature));
}

enum alder_status outdated_check_topic(struct store *store, const struct cid *topic, struct alder_error *err)
{
    struct history_view view;
    enum alder_status status = history_view_open(&view, store, topic, NULL);
    return status == ALDER_OK ? outdated_check(&view, err) : ALDER_OK;
}
