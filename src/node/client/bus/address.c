#include "node/client/bus/address.h"

#include <stdio.h>

#include "node/client/result.h"
#include "node/client/topics/resolve.h"

static enum alder_status spell(struct bus_address *out, const char *name, struct alder_error *err)
{
    TRY(bus_address_check(slice_from_text(name), err));
    if (peer_id_is_none(&out->owner)) {
        if (name[0] == '@')
            return error_set(err, ALDER_INVALID, "only an owned address can have a name that starts with @");
        memcpy(out->text, name, strlen(name) + 1);
        return ALDER_OK;
    }
    int len = snprintf(out->text, sizeof out->text, "@%s/%s", peer_id_format(&out->owner).text, name);
    if (len > BUS_ADDRESS_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "address is %d bytes with its owner's peer id, over the limit of %d", len,
                         BUS_ADDRESS_SIZE_MAX);
    return ALDER_OK;
}

enum alder_status bus_address_resolve(struct bus_address *out, struct alder_node *node, const char *typed,
                                      struct alder_error *err)
{
    const char *name = typed;
    out->owner = (struct peer_id){0};
    if (typed && typed[0] == '@')
        TRY(node_resolve_owner(node, typed, &out->owner, &name, err));
    return spell(out, name, err);
}

enum alder_status alder_address_resolve(struct alder_node *node, const char *address, char **out,
                                        struct alder_error *err)
{
    struct bus_address resolved;
    TRY(bus_address_resolve(&resolved, node, address, err));
    return result_give_text(out, resolved.text, err);
}
