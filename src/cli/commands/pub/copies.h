/* Publishing what `log --json` has printed. A copy has a new CID, so its children need a new parent: under custom
 * linking that is the copy of their parent, and otherwise the topic chooses it. */
#ifndef ALDER_CLI_COMMANDS_PUB_COPIES_H
#define ALDER_CLI_COMMANDS_PUB_COPIES_H

#include "alder.h"
#include "base/map.h"
#include "json/message.h"

struct pub_copies {
    struct alder_node *node;
    const char *topic;
    enum alder_linking linking; /* UNCHANGED until the topic's rules are here. */
    struct map by_original;     /* To a struct copy, while the linking may be custom. map_free releases it. */
    bool told_of_orphan;
};

struct pub_copies pub_copies_start(struct alder_node *node, const char *topic);
/* Gives a copy its parent. ALDER_BUSY, with no message, until that has been published: call it again. */
enum alder_status pub_copies_link(struct pub_copies *copies, struct json_message *line, struct alder_error *err);
/* Notes what the copy of `original` was published as. */
void pub_copies_settle(struct pub_copies *copies, const struct alder_cid *original, const struct alder_cid *cid);

#endif
