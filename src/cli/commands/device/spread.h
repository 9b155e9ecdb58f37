/* Passing a change of devices on to other nodes before the command ends. */
#ifndef ALDER_CLI_COMMANDS_DEVICE_SPREAD_H
#define ALDER_CLI_COMMANDS_DEVICE_SPREAD_H

#include "cli/options/command.h"

enum spread_kind {
    SPREAD_ADDITION,   /* To the private topics, which hold the new device's keys. */
    SPREAD_ARRIVAL,    /* The same on the new device, which thus gets its conversations. */
    SPREAD_REVOCATION, /* To every joined topic, and to the identity's own that the node has left. */
};

/* `as` is an identity's name, or NULL. Reaching nobody is no failure. */
enum alder_status spread_sync_inbox(struct cli *cli, const char *as, struct alder_error *err);
/* Syncs the inbox and then those topics, and names on stderr each that no other node has taken. A running node is left
 * to do that itself, except for a revocation. */
enum alder_status spread_change(struct cli *cli, const char *as, enum spread_kind kind, struct alder_error *err);

#endif
