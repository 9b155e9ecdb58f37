/* The sections [gateway] and [access] of alder.ini. Every command checks them, in builds without the gateways too. */
#ifndef ALDER_CLI_OPTIONS_GATEWAY_SETTINGS_H
#define ALDER_CLI_OPTIONS_GATEWAY_SETTINGS_H

#include "gateway/gateway.h"

typedef ARRAY_OF(char *) word_list;

struct gateway_settings {
    struct gateway_options options; /* Its limits, rules, hosts and origins. */
    word_list hosts, origins;
    uint32_t numbers_seen; /* A bit for each key that takes a number. */
};

/* The defaults. */
void gateway_settings_init(struct gateway_settings *settings);
enum alder_status gateway_settings_add(struct gateway_settings *settings, const struct alder_setting *setting,
                                       struct alder_error *err);
void gateway_settings_free(struct gateway_settings *settings);

#endif
