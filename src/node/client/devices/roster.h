/* The devices of one of the folder's identities, as far as this node knows them, and the records that name them. */
#ifndef ALDER_NODE_CLIENT_DEVICES_ROSTER_H
#define ALDER_NODE_CLIENT_DEVICES_ROSTER_H

#include "node/client/node.h"
#include "node/folder/key_text.h"

struct roster_entry {
    struct peer_id key;
    char name[DEVICE_NAME_SIZE_MAX + 1]; /* Empty if unknown. */
    bool revoked;
};

typedef ARRAY_OF(struct roster_entry) roster;

/* From the store, whether or not a host runs. The caller frees out->items in any case. */
enum alder_status roster_read(roster *out, struct alder_node *node, const struct peer_id *peer,
                              struct alder_error *err);
/* NULL if it is not there. */
struct roster_entry *roster_find(const roster *devices, const struct peer_id *key);
/* Appends the record that gives a device its name, for the root's inbox. */
enum alder_status roster_write_name(struct buffer *out, const struct identity *root, const struct peer_id *key,
                                    const char *name, struct alder_error *err);

#endif
