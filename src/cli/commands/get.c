#include "cli/io/output.h"
#include "cli/options/command.h"

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    TRY(cli_exclude(cli, "raw", "payload", err));
    struct alder_cid cid;
    if (alder_cid_parse(&cid, cli_argument(cli, 0), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "expected a whole CID, as pub prints it");
    SCOPED_RESULT struct alder_object *object = NULL;
    TRY(alder_get(cli->node, &cid, &object, err));
    if (object->withdrawn)
        output_note("this is withdrawn from %s, and not in its replay", object->topic);
    if (cli_has(cli, "raw")) {
        output_bytes((struct slice){object->encoded.data, object->encoded.len});
        return ALDER_OK;
    }
    if (!cli_has(cli, "payload")) {
        SCOPED_RESULT char *json = NULL;
        TRY(alder_object_json(object->encoded, &json, err));
        json_put_json(output_buffer(), NULL, json);
        output_end_line();
        return ALDER_OK;
    }
    if (object->kind != ALDER_OBJECT_EVENT)
        return error_set(err, ALDER_NOT_FOUND, "that is not an event, so it has no payload; leave out --payload");
    if (!object->event)
        return error_set(err, ALDER_REJECTED,
                         "that event is invalid, or private and for no identity here; --raw gives its stored bytes");
    output_bytes((struct slice){object->event->payload.data, object->event->payload.len});
    return ALDER_OK;
}

const struct command command_get = {
    .name = "get",
    .arguments = "CID",
    .summary = "print a stored event, seal or descriptor as JSON",
    .example = "alder get \"$(alder pub news hello)\"",
    .options = {{"raw", OPTION_FLAG, .help = "its exact bytes, which hash to the CID"},
                {"payload", OPTION_FLAG, .help = "an event's payload alone"}},
    .run = run,
};
