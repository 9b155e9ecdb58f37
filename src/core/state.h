/* The core's parts. Each has its own header; the drivers see only core.h. */
#ifndef ALDER_CORE_STATE_H
#define ALDER_CORE_STATE_H

#include "core/commit.h"
#include "core/discovery.h"
#include "core/keeper.h"
#include "core/peers.h"
#include "core/services.h"
#include "core/watch.h"

struct core {
    struct core_options options;
    struct moment now; /* Of the input being handled. */
    struct overlay *overlay;
    struct history_node histories;
    struct replica_node replicas;
    struct dht *dht;
    struct links links;
    struct peers peers;
    struct topics topics;
    struct commits commits;
    struct keeper keeper;
    struct watches watches;
    struct services services;
    struct channels channels;
    struct core_counters counters;
};

/* topic may be NULL. */
void core_notify(const struct core *core, enum core_notice kind, const struct topic *topic, const char *format, ...)
    ERROR_FORMAT(4);

#endif
