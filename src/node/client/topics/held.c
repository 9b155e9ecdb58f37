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
    TRY(held_open_database(&database, node, err));
    if (!database)
        return ALDER_OK;
    struct history_view view = {.store = database_store(database)};
    enum alder_status status;
    while ((status = history_view_next(&view, name, err)) == ALDER_OK) {
        if (!with_kept && view.state.kept && !view.state.joined)
            continue;
        struct topic_ref *ref = ARRAY_PUSH(out);
        if (!ref) {
            status = error_no_memory(err);
            break;
        }
        *ref = topic_ref_of_state(&view.state);
    }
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

static enum alder_status list_matching(struct text_list *out, const topic_refs *held, const char *pattern,
                                       struct alder_error *err)
{
    for (size_t i = 0; i < held->count; i++) {
        const struct topic_ref *ref = &held->items[i];
        if (pattern_matches(slice_from_text(pattern), PATTERN_TOPICS, slice_from_text(ref->name.text)) &&
            !text_list_add(out, slice_from_text(topic_format(&ref->owner, ref->name.text).text)))
            return error_no_memory(err);
    }
    text_list_sort(out);
    return ALDER_OK;
}

static struct alder_strings *describe_list(struct result *result, const struct text_list *list)
{
    struct alder_strings *placed = result_place(result, sizeof *placed);
    struct alder_strings strings = result_strings(result, list);
    if (placed)
        *placed = strings;
    return placed;
}

enum alder_status alder_topic_list(struct alder_node *node, const char *pattern, struct alder_strings **out,
                                   struct alder_error *err)
{
    char *expanded;
    TRY(held_expand_pattern(&expanded, node, pattern ? pattern : "#", PATTERN_TOPICS, NULL, NULL, err));
    topic_refs held = {0};
    struct text_list list = {0};
    struct result result = {0};
    enum alder_status status = list_topics(node, strpbrk(expanded, "*#%") ? NULL : expanded, true, &held, err);
    if (status == ALDER_OK)
        status = list_matching(&list, &held, expanded, err);
    describe_list(&result, &list);
    if (status == ALDER_OK && (status = result_allocate(&result, err)) == ALDER_OK)
        *out = describe_list(&result, &list);
    text_list_free(&list);
    free(held.items);
    free(expanded);
    return status;
}
