#include "node/client/topics/report.h"

#include "node/client/calls.h"

/* The host goes on with a long repair after the reader has left. */
enum { REPORT_PATIENCE_MS = 2000 };

static struct control_message message_of(const struct damage_site *site, uint8_t key[SEAL_KEY_SIZE])
{
    if (!site || seal_key_is_zero(&site->seal))
        return (struct control_message){.type = CONTROL_REPAIR};
    seal_key_to_bytes(key, &site->seal);
    return (struct control_message){
        .type = CONTROL_REPAIR, .topic = site->topic, .bytes = {key, SEAL_KEY_SIZE}, .insists = site->awaited};
}

enum alder_status damage_report_begin(struct conduit *conduit, const struct damage_site *site, struct alder_error *err)
{
    uint8_t key[SEAL_KEY_SIZE];
    return conduit_ask(conduit, message_of(site, key), err);
}

enum alder_status damage_report_if_met(struct alder_node *node, enum alder_status status,
                                       const struct damage_site *site, struct alder_error *err)
{
    if (status != ALDER_CORRUPT)
        return status;
    uint8_t key[SEAL_KEY_SIZE];
    struct call call = {.message = message_of(site, key), .deadline_ms = node_deadline_ms(node, REPORT_PATIENCE_MS)};
    bool has_host = alder_is_served(node);
    enum alder_status told = call_if_running(node, &call, NULL);
    bool is_mending = told == ALDER_OK || told == ALDER_TIMEOUT || (told == ALDER_END && has_host);
    if (!err)
        return status;
    struct alder_error cause = *err;
    return error_set(err, status, "%s; %s", cause.message,
                     is_mending ? "the node is mending it, so try again" : "'alder verify --repair' mends it");
}
