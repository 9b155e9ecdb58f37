#include "gateway/api/routes.h"

#include "gateway/api/assets.h"
#include "gateway/api/handlers.h"

/* The first row that has the path decides which rows apply, so a longer ending comes before a shorter. */
const struct route API_ROUTES[] = {
    {"POST", "/api/v1/streams/send", FOR_CLIENTS, .handle = route_streams_send},
    {"GET", "/api/v1/streams/receive", FOR_CLIENTS, .handle = route_streams_receive},
    {"GET", "/api/v1/me", .work = route_node_me},
    {"POST", "/api/v1/contacts", FOR_ADMINS, .act = route_node_add_contact},
    {"GET", "/api/v1/devices", FOR_ADMINS, .work = route_devices_list},
    {"POST", "/api/v1/devices", FOR_ADMINS, .act = route_devices_add},
    {"DELETE", "/api/v1/devices/*", FOR_ADMINS, .work = route_devices_revoke},
    {"POST", "/api/v1/identity/request", FOR_ADMINS, .act = route_devices_request},
    {"POST", "/api/v1/identity/accept", FOR_ADMINS, .act = route_devices_accept},
    {"POST", "/api/v1/identity/detach", FOR_ADMINS, .act = route_devices_detach},
    {"GET", "/api/v1/status", FOR_ADMINS, .work = route_node_status},
    {"POST", "/api/v1/peers", FOR_ADMINS, .act = route_node_add_peer},
    {"GET", "/api/v1/topics", .work = route_topics_list},
    {"POST", "/api/v1/topics", .act = route_topics_create},
    {"POST", "/api/v1/join", .act = route_topics_join},
    {"GET", "/api/v1/topics/*/events", .handle = route_events_of_topic, .gives_events = true},
    {"POST", "/api/v1/topics/*/events", .act = route_history_publish},
    {"POST", "/api/v1/topics/*/files", .handle = route_upload, .streams_body = true},
    {"GET", "/api/v1/topics/*/history", .work = route_history_page},
    {"POST", "/api/v1/topics/*/rules", .act = route_topics_update},
    {"POST", "/api/v1/topics/*/leave", .work = route_topics_leave_group},
    {"GET", "/api/v1/topics/*/invite", .work = route_topics_invite},
    {"DELETE", "/api/v1/topics/*/events/*", .work = route_history_delete},
    {"GET", "/api/v1/topics/*", .work = route_topics_show},
    {"DELETE", "/api/v1/topics/*", FOR_ADMINS, .work = route_topics_leave},
    {"GET", "/api/v1/events", .handle = route_events_of_pattern, .gives_events = true},
    {"GET", "/api/v1/objects/*", .work = route_history_object},
    {"GET", "/api/v1/files/*/link", .handle = route_download_link},
    {"GET", "/api/v1/files/*", .handle = route_download, .takes_head = true, .takes_ticket = true},
    {"GET", "/eventbus/info", FOR_ANYONE, .handle = route_eventbus_info},
    {"GET", "/eventbus/websocket", FOR_CLIENTS, .handle = route_eventbus_upgrade, .token_may_follow = true},
    {"GET", "/eventbus/*/websocket", FOR_CLIENTS, .handle = route_eventbus_upgrade, .token_may_follow = true},
    {"GET", "/health", FOR_ANYONE, .work = route_node_health},
    {"GET", "/metrics", FOR_MONITORS, .work = route_metrics, .type = "text/plain; version=0.0.4; charset=utf-8"},
    {"GET", "/*", FOR_ANYONE, .handle = route_assets, .has_path = assets_have},
    {0},
};
