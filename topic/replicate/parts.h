/* The parts of a replica, for the files that implement replica.h. The folders stand in this order, and each uses only
 * those before it: common, mesh, broadcast, sets, records, values, sync, requests, publish, keeping, groups, files. */
#ifndef ALDER_TOPIC_REPLICATE_PARTS_H
#define ALDER_TOPIC_REPLICATE_PARTS_H

#include "topic/replicate/common/upkeep.h"
#include "topic/replicate/files/exchange.h"
#include "topic/replicate/groups/groups.h"
#include "topic/replicate/keeping/confirm.h"
#include "topic/replicate/keeping/pins.h"
#include "topic/replicate/keeping/urgent.h"
#include "topic/replicate/publish/carrying.h"
#include "topic/replicate/publish/holders.h"
#include "topic/replicate/publish/queue.h"
#include "topic/replicate/publish/watchers.h"
#include "topic/replicate/records/giving.h"
#include "topic/replicate/requests/holding.h"
#include "topic/replicate/requests/sealer.h"
#include "topic/replicate/sync/serve.h"
#include "topic/replicate/sync/sync.h"
#include "topic/replicate/sync/touch.h"
#include "topic/replicate/values/supplying.h"

/* What the parts keep about each neighbour. */
struct annexes {
    struct tree_link tree;
    struct survey_link survey;
    struct taking_link taking;
    struct giving_link giving;
    struct walk_link walk;
    struct supplying_link supplying;
    struct schedule_link schedule;
    struct serve_link serve;
    struct offers_link offers;
    struct coverage_link coverage;
    struct receipts_link receipts;
    struct confirm_link confirm;
    struct pins_link pins;
    struct urgent_link urgent;
    struct groups_link groups;
};

struct replica {
    struct env env;
    struct changes changes;
    struct mend mend;
    struct upkeep upkeep;
    uint64_t followed_record; /* The parts have been told of the records up to this serial. */
    uint64_t told_value_changes;

    struct gate gate;
    struct neighbours neighbours;
    struct recruit recruit;

    struct tree tree;
    struct ephemeral ephemeral;

    struct taking taking;
    struct giving giving;
    struct supplying supplying;

    struct sync sync;
    struct serve serve;
    struct touch touch;

    struct requests requests;
    struct sealer sealer;

    struct queue queue;
    struct bookmark bookmark;
    struct coverage coverage;
    struct receipts receipts;
    struct carrying carrying;
    struct watchers watchers;

    struct confirm confirm;
    struct pins pins;
    struct urgent urgent;

    struct groups groups;
    struct file_exchange files;
};

#endif
