/* The whole of a core, for the files that carry out core.h. No part includes this. */
#ifndef ALDER_CORE_PARTS_H
#define ALDER_CORE_PARTS_H

#include "core/circuits/traffic.h"
#include "core/direct/punches.h"
#include "core/peers/homes.h"
#include "core/relay/relay.h"
#include "core/services/services.h"
#include "core/topics/keeper.h"
#include "core/topics/watch.h"

/* Each part uses only those before it. */
struct core {
    struct core_counters counters;
    struct driver driver;
    struct overlay *overlay;
    struct history_node histories;
    struct replica_node replicas;
    struct commits commits;
    struct circuits circuits;
    struct links links;
    struct relay relay;
    struct greeter greeter;
    struct punches punches;
    struct book book;
    struct dht *dht;
    struct peers peers;
    struct homes homes;
    struct kept kept;
    struct topics topics;
    struct keeper keeper;
    struct watches watches;
    struct services services;
};

#endif
