/* The event bus over HTTP: SockJS's greeting, and the WebSocket handshake that hands a socket to the bridge. */
#include <inttypes.h>
#include <nettle/sha1.h>
#include <nettle/version.h>
#include <string.h>
#include <strings.h>

#include "gateway/api/handlers.h"
#include "gateway/bridge/bridge.h"

enum { KEY_LEN = 24, ACCEPT_SIZE = 29 };

static const char WANTED[] = "this route takes a WebSocket handshake, of version 13";

enum alder_status route_eventbus_info(struct request *request, struct alder_error *err)
{
    (void)err;
    char text[128];
    (void)snprintf(text, sizeof text,
                   "{\"websocket\":true,\"cookie_needed\":false,\"origins\":[\"*:*\"],\"entropy\":%" PRIu64 "}",
                   random_below(&request->hub->random, UINT32_MAX));
    request_answer(request, slice_from_text(text));
    return ALDER_OK;
}

static void release_socket(void *owner)
{
    struct request *request = owner;
    daemon_wake(request->daemon);
    MHD_upgrade_action(request->holder, MHD_UPGRADE_ACTION_CLOSE);
}

static void on_upgraded(void *context, struct MHD_Connection *connection, void *state, const char *early,
                        size_t early_len, MHD_socket fd, struct MHD_UpgradeResponseHandle *upgrade)
{
    (void)connection, (void)state;
    struct request *request = context;
    const struct api_parts *parts = request->context;
    request->holder = upgrade;
    struct client_socket socket = {fd, request->argument ? DIALECT_SOCKJS : DIALECT_WEBSOCKET, release_socket, request};
    if (!bridge_serve(parts->bridge, &socket, &request->caller, (struct slice){(const uint8_t *)early, early_len})) {
        hub_log_refusal(request->hub, "out of memory");
        release_socket(request);
    }
}

/* RFC 6455, section 4.2.2. */
static void make_accept(char out[ACCEPT_SIZE], const char *key)
{
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    struct sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&hash);
    sha1_update(&hash, KEY_LEN, (const uint8_t *)key);
    sha1_update(&hash, strlen(suffix), (const uint8_t *)suffix);
#if NETTLE_VERSION_MAJOR >= 4
    sha1_digest(&hash, digest);
#else
    sha1_digest(&hash, sizeof digest, digest);
#endif
    sodium_bin2base64(out, ACCEPT_SIZE, digest, sizeof digest, sodium_base64_VARIANT_ORIGINAL);
}

enum alder_status route_eventbus_upgrade(struct request *request, struct alder_error *err)
{
    const char *upgrade = request_header(request, MHD_HTTP_HEADER_UPGRADE);
    const char *version = request_header(request, "Sec-WebSocket-Version");
    const char *key = request_header(request, "Sec-WebSocket-Key");
    if (upgrade && (!version || strcmp(version, "13") != 0)) {
        request_refuse(request, MHD_HTTP_UPGRADE_REQUIRED, "%s", WANTED);
        return ALDER_OK;
    }
    if (!upgrade || strcasecmp(upgrade, "websocket") != 0 || !key || strlen(key) != KEY_LEN)
        return error_set(err, ALDER_INVALID, "%s", WANTED);
    struct MHD_Response *response = MHD_create_response_for_upgrade(on_upgraded, request);
    if (!response)
        return error_no_memory(err);
    char accept[ACCEPT_SIZE];
    make_accept(accept, key);
    MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    MHD_add_response_header(response, "Sec-WebSocket-Accept", accept);
    request_respond(request, MHD_HTTP_SWITCHING_PROTOCOLS, NULL, response);
    return ALDER_OK;
}
