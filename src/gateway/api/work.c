/* Finishing an event that a worker's stream has given. The stream itself is in events.c. */
#include <stdlib.h>
#include <string.h>

#include "gateway/api/handlers.h"
#include "gateway/shared/follower.h"

static enum alder_status bury(struct request *request, const char *topic, const struct alder_object *object,
                              struct alder_failure failure, struct alder_error *err)
{
    enum { PATIENCE_MS = 10000 };
    const struct admission *admission = &request->hub->admission;
    if (!object->event || strcmp(object->topic, topic) != 0)
        return error_set(err, ALDER_NOT_FOUND, "the topic has no such event");
    char *target;
    TRY(admit_topic(admission, &request->caller, ACCESS_WRITE, failure.topic, &target, err));
    failure.topic = target;
    enum alder_status status = alder_dead_letter(request->hub->options.node, object->event, &failure, PATIENCE_MS, err);
    alder_free(target);
    return status;
}

static enum alder_status finish(struct request *request, struct json_document *body, const char *topic,
                                struct alder_error *err)
{
    struct alder_failure failure = ALDER_OPTIONS(alder_failure, .as = caller_identity(&request->caller));
    struct work_item item = {.caller = &request->caller, .topic = topic};
    TRY(alder_cid_parse(&item.cid, request->item, err));
    TRY(document_required(&item.group, body, "group", err));
    TRY(document_text(&failure.topic, body, "dead_letter", err));
    TRY(document_text(&failure.reason, body, "reason", err));
    TRY(document_count(&failure.tries, body, "tries", UINT32_MAX, err));
    if (failure.topic) {
        /* alder_get decrypts with any identity here, so only an event that the caller was given may be copied. */
        TRY(follower_find_work(request->hub, &item, false, err));
        struct alder_object *object;
        TRY(alder_get(request->hub->options.node, &item.cid, &object, err));
        failure.group = item.group;
        enum alder_status status = bury(request, topic, object, failure, err);
        alder_free(object);
        TRY(status);
    }
    TRY(follower_find_work(request->hub, &item, true, err));
    json_put_lone_member(&request->answer, "finished", request->item);
    return ALDER_OK;
}

enum alder_status route_work_finish(struct request *request, struct json_document *body, struct alder_error *err)
{
    char *topic;
    TRY(admit_topic(&request->hub->admission, &request->caller, ACCESS_WRITE, request->argument, &topic, err));
    enum alder_status status = finish(request, body, topic, err);
    alder_free(topic);
    return status;
}
