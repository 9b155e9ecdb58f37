#include "node/client/topics/held.h"

#include <stdlib.h>

#include "base/text.h"
#include "node/client/result.h"
#include "node/client/topics/report.h"
#include "topic/select/pattern.h"

enum alder_status held_open_database(struct database **out, struct alder_node *node, struct alder_error *err)
{
    struct alder_error cause;
    *out = NULL;
    enum alder_status status =
        folder_open_database(out, node_folder(node), (struct database_options){.mode = DATABASE_READ}, &cause);
    return status == ALDER_OK || status == ALDER_NOT_FOUND ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status held_open_topic(struct database **out, struct history_view *view, struct alder_node *node,
                                  const struct cid *topic, struct alder_error *err)
{
    TRY(held_open_database(out, node, err));
    return *out ? history_view_open(view, database_store(*out), topic, err)
                : error_set(err, ALDER_NOT_FOUND, "this node holds no topic");
}

enum alder_status held_not_found(const struct topic_ref *topic, struct alder_error *err)
{
    return error_set(err, ALDER_NOT_FOUND, "this node does not hold %s; join or sync it first",
                     topic_format(&topic->owner, topic->name.text).text);
}

/* With a name, only those of that name, which are found without a scan. */
static enum alder_status list_topics(struct alder_node *node, const char *name, bool with_kept, topic_refs *out,
                                     struct alder_error *err)
{
    struct database *database;
    enum alder_status status = held_open_database(&database, node, err);
    struct history_view view = {.store = database ? database_store(database) : NULL};
    while (database && status == ALDER_OK && (status = history_view_next(&view, name, err)) == ALDER_OK)
        if (with_kept || !view.state.kept || view.state.joined)
            status = ARRAY_APPEND(out, topic_ref_of_state(&view.state), err);
    database_close(database);
    return damage_report_if_met(node, end_is_ok(status), NULL, err);
}

enum alder_status held_list_topics(struct alder_node *node, const char *bare_name, topic_refs *out,
                                   struct alder_error *err)
{
    return list_topics(node, bare_name, !bare_name, out, err);
}

enum alder_status held_expand_pattern(char **out, struct alder_node *node, const char *pattern, char separator,
                                      const struct alder_principal *principal, const char *as, struct alder_error *err)
{
    struct peer_id_text user;
    struct placeholders values = {0};
    if (principal) {
        values = (struct placeholders){principal->user, principal->device, principal->tenant};
    } else if (strstr(pattern, "${user}")) {
        const struct identity *identity;
        TRY(node_identity(node, as, &identity, err));
        user = peer_id_format(&identity->id);
        values.user = user.text;
    }
    if (separator == PATTERN_TOPICS && !text_is_utf8(slice_from_text(pattern)))
        return error_set(err, ALDER_INVALID, "the pattern is not UTF-8");
    return pattern_expand(out, pattern, separator, &values, err);
}

enum alder_status alder_topic_list(struct alder_node *node, const char *pattern, struct alder_strings **out,
                                   struct alder_error *err)
{
    SCOPED_MEMORY char *expanded = NULL;
    SCOPED_ARRAY topic_refs held = {0};
    SCOPED(text_list_free) struct text_list list = {0};
    TRY(held_expand_pattern(&expanded, node, pattern ? pattern : "#", PATTERN_TOPICS, NULL, NULL, err));
    TRY(list_topics(node, strpbrk(expanded, "*#%") ? NULL : expanded, true, &held, err));
    for (size_t i = 0; i < held.count; i++) {
        const struct topic_ref *ref = &held.items[i];
        if (pattern_matches(slice_from_text(expanded), PATTERN_TOPICS, slice_from_text(ref->name.text)) &&
            !text_list_add(&list, slice_from_text(topic_format(&ref->owner, ref->name.text).text)))
            return error_no_memory(err);
    }
    text_list_sort(&list);
    struct alder_strings strings = {0};
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result))
        strings = result_strings(&result, &list);
    return RESULT_GIVE(out, &result, strings, err);
}
