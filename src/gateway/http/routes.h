/* Every route. openapi.yaml describes them. */
#ifndef ALDER_GATEWAY_HTTP_ROUTES_H
#define ALDER_GATEWAY_HTTP_ROUTES_H

#include "gateway/document.h"
#include "gateway/http/request.h"

/* On the loop: answers the request, or parks it. If it fails, it has done neither. */
typedef enum alder_status route_handler(struct request *request, struct alder_error *err);

/* On a worker, with the JSON object that is the request's body. */
typedef enum alder_status route_action(struct request *request, struct json_document *body, struct alder_error *err);

struct route {
    const char *method;
    const char *path; /* One '*' may stand for any text. */
    enum {
        FOR_USERS,   /* What they may do depends on the access rules. */
        FOR_CLIENTS, /* The same, but the sign-in link counts for nothing. */
        FOR_ANYONE,
        FOR_MONITORS,
        FOR_ADMINS,
    } audience;
    route_handler *handle; /* One of these three. */
    request_work *work;
    route_action *act;
    const char *type; /* Of what `work` answers, if that is not JSON. */
    bool token_may_follow;
    bool gives_events; /* Server-sent ones. */
};

struct route_methods {
    char text[32];
};

/* Sets request->route and request->argument, or answers the request and gives false. */
bool routes_choose(struct request *request, const char *method);
void routes_serve(struct request *request);
/* As in an Allow header; empty if no route has the path. */
struct route_methods routes_methods(const char *path);

/* On a worker: publishes for the request's caller, if it may, and answers with the CID. */
enum alder_status routes_publish(struct request *request, const char *typed, const struct alder_message *message,
                                 struct alder_error *err);

route_handler route_assets, route_events_of_topic, route_events_of_pattern;
route_handler route_streams_send, route_streams_receive, route_eventbus_info, route_eventbus_upgrade;
request_work route_node_me, route_node_status, route_metrics, route_topics_list, route_topics_show, route_topics_leave,
    route_topics_invite;
request_work route_node_health, route_history_page, route_history_object;
route_action route_node_add_contact, route_node_add_peer, route_topics_create, route_topics_join, route_history_publish;

#endif
