/* News of the devices of the folder's own identities, from the process that added, accepted or revoked one. */
#ifndef ALDER_NODE_HOST_OWN_DEVICES_H
#define ALDER_NODE_HOST_OWN_DEVICES_H

#include "node/host/joined.h"

/* Remembers the fact, and joins that identity's inbox, where its other devices and its correspondents look for it. */
enum alder_status own_devices_tell(struct joined *topics, const struct control_message *message,
                                   struct alder_error *err);
/* As engine_read_keys, and also follows the identities that have changed between root and device. */
void own_devices_reload(struct engine *engine);

#endif
