/* Reading a typed list of people. A name can hold spaces and commas, so the list is matched against the known names. */
#ifndef ALDER_CLI_COMMANDS_CHAT_PEOPLE_H
#define ALDER_CLI_COMMANDS_CHAT_PEOPLE_H

#include "alder.h"

enum { PEOPLE_MAX = 63 };

struct people {
    char ids[PEOPLE_MAX][ALDER_PEER_TEXT_SIZE];
    const char *items[PEOPLE_MAX]; /* Point into ids. */
    size_t count;
};

/* Names or peer ids, each bare or in double quotes, with spaces or commas between. ALDER_INVALID unless the list can
 * be read in exactly one way. */
enum alder_status people_read(struct people *out, struct alder_node *node, const char *list, struct alder_error *err);

#endif
