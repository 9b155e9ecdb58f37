/* What the routes do. The word after route_ names the file. */
#ifndef ALDER_GATEWAY_API_HANDLERS_H
#define ALDER_GATEWAY_API_HANDLERS_H

#include "gateway/http/request.h"

/* What the handlers reach through request->context. */
struct api_parts {
    struct streams *streams;
    struct replays *replays;
    struct bridge *bridge;
};

route_work route_devices_list, route_devices_revoke;
route_action route_devices_add, route_devices_request, route_devices_accept, route_devices_detach;
route_handler route_download, route_download_link, route_upload;
route_handler route_eventbus_info, route_eventbus_upgrade;
route_handler route_events_of_topic, route_events_of_pattern, route_events_of_state, route_events_for_worker;
route_work route_history_page, route_history_object, route_history_delete;
route_action route_history_publish;

/* On a worker: publishes for the request's caller, if it may, and answers with the CID. */
enum alder_status route_history_store(struct request *request, const char *typed, const struct alder_message *message,
                                      struct alder_error *err);

route_work route_metrics;
route_work route_state_read;
route_work route_node_me, route_node_status, route_node_health;
route_action route_node_add_contact, route_node_add_peer;
route_handler route_streams_send, route_streams_receive;
route_work route_topics_list, route_topics_show, route_topics_leave, route_topics_leave_group, route_topics_invite;
route_action route_topics_create, route_topics_update, route_topics_join;
route_action route_work_finish;

#endif
