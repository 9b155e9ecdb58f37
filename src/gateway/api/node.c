/* The routes about the node itself, its names and its peers. */
#include <string.h>

#include "gateway/api/handlers.h"
#include "json/info.h"

enum alder_status route_node_health(struct request *request, struct alder_error *err)
{
    TRY(health_check(&request->hub->health, request->hub->options.node, err));
    struct buffer *out = &request->answer;
    json_put_open(out, NULL, '{');
    json_put_text(out, "status", "healthy");
    json_put_text(out, "version", alder_version());
    json_put_close(out, '}');
    return ALDER_OK;
}

static const char *own_name(const struct caller *caller, const struct alder_names *names)
{
    for (size_t i = 0; caller->kind == CALLER_OWNER && i < names->count; i++) {
        char peer[ALDER_PEER_TEXT_SIZE];
        alder_peer_text(peer, &names->items[i]->peer);
        if (names->items[i]->own && strcmp(peer, caller->peer) == 0)
            return names->items[i]->name;
    }
    return caller_identity(caller);
}

enum alder_status route_node_me(struct request *request, struct alder_error *err)
{
    static const char *const kinds[] = {
        [CALLER_ANONYMOUS] = "anonymous", [CALLER_TOKEN] = "token", [CALLER_OWNER] = "owner"};
    const struct caller *caller = &request->caller;
    bool admin = caller_has_scope(caller, "admin");
    struct alder_names *names;
    TRY(alder_names(request->hub->options.node, &names, err));
    struct buffer *out = &request->answer;
    json_put_open(out, NULL, '{');
    json_put_text(out, "access", kinds[caller->kind]);
    json_put_text(out, "name", own_name(caller, names));
    json_put_text(out, "peer", caller->peer);
    json_put_bool(out, "admin", admin);
    json_put_open(out, "names", '[');
    for (size_t i = 0; admin && i < names->count; i++) {
        json_put_open(out, NULL, '{');
        json_put_text(out, "name", names->items[i]->name);
        json_put_peer(out, "peer", &names->items[i]->peer);
        json_put_bool(out, "own", names->items[i]->own);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
    json_put_close(out, '}');
    alder_free(names);
    return ALDER_OK;
}

enum alder_status route_node_add_contact(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *name;
    const char *peer;
    TRY(document_required(&name, body, "name", err));
    TRY(document_required(&peer, body, "peer", err));
    return alder_contact_add(request->hub->options.node, name, peer, err);
}

enum alder_status route_node_add_peer(struct request *request, struct json_document *body, struct alder_error *err)
{
    const char *address;
    TRY(document_required(&address, body, "address", err));
    return alder_peer_add(request->hub->options.node, address, err);
}

enum alder_status route_node_status(struct request *request, struct alder_error *err)
{
    struct alder_node_info *info;
    TRY(alder_node_info(request->hub->options.node, &info, err));
    json_put_status(&request->answer, info);
    alder_free(info);
    return ALDER_OK;
}
