/* The routes about the devices of the caller's own identity, and about making the folder a device. */
#include "gateway/api/handlers.h"
#include "json/info.h"

static struct alder_node *node_of(const struct request *request)
{
    return request->hub->options.node;
}

/* Frees the line. */
static enum alder_status answer_line(struct request *request, const char *key, char *line)
{
    json_put_lone_member(&request->answer, key, line);
    alder_free(line);
    return ALDER_OK;
}

enum alder_status route_devices_list(struct request *request, struct alder_error *err)
{
    struct alder_devices *devices;
    TRY(alder_device_list(node_of(request), caller_identity(&request->caller), &devices, err));
    struct buffer *out = &request->answer;
    json_put_open(out, NULL, '{');
    json_put_open(out, "devices", '[');
    for (size_t i = 0; i < devices->count; i++)
        json_put_device(out, devices->items[i]);
    json_put_close(out, ']');
    json_put_close(out, '}');
    alder_free(devices);
    return ALDER_OK;
}

enum alder_status route_devices_add(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *name, *asked;
    char *line;
    TRY(document_required(&name, body, "name", err));
    TRY(document_required(&asked, body, "request", err));
    TRY(alder_device_add(node_of(request), caller_identity(&request->caller), name, asked, &line, err));
    return answer_line(request, "certificate", line);
}

enum alder_status route_devices_revoke(struct request *request, struct alder_error *err)
{
    return alder_device_revoke(node_of(request), caller_identity(&request->caller), request->argument, err);
}

enum alder_status route_devices_request(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *as;
    char *line;
    TRY(document_required(&as, body, "as", err));
    TRY(alder_device_request(node_of(request), as, &line, err));
    return answer_line(request, "request", line);
}

enum alder_status route_devices_accept(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *as, *certificate;
    struct alder_peer peer;
    char text[ALDER_PEER_TEXT_SIZE];
    TRY(document_required(&as, body, "as", err));
    TRY(document_required(&certificate, body, "certificate", err));
    TRY(alder_device_accept(node_of(request), as, certificate, &peer, err));
    alder_peer_text(text, &peer);
    json_put_lone_member(&request->answer, "peer", text);
    return ALDER_OK;
}

enum alder_status route_devices_detach(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *key, *name = NULL;
    TRY(document_required(&key, body, "key", err));
    TRY(document_text(&name, body, "name", err));
    return alder_identity_detach(node_of(request), caller_identity(&request->caller), key, name, err);
}
