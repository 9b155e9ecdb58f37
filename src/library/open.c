/* The library is the node with chat as its extension. This is the only place that joins the two. */
#include <stdlib.h>

#include "chat/post/post.h"
#include "node/client/node.h"
#include "node/client/topics/resolve.h"
#include "node/options.h"

static enum alder_status limit_keeper(struct alder_node *node, const struct alder_options *given,
                                      struct alder_error *err)
{
    struct alder_options options;
    TRY(OPTIONS_READ(&options, given, err));
    if (options.keep_for.count == 0)
        return ALDER_OK;
    struct peer_id *peers = calloc(options.keep_for.count, sizeof *peers);
    if (!peers)
        return error_no_memory(err);
    attachment_keep_for(node_attachment(node), peers, options.keep_for.count);
    for (size_t i = 0; i < options.keep_for.count; i++)
        TRY(node_resolve_peer(node, options.keep_for.items[i], &peers[i], err));
    return ALDER_OK;
}

enum alder_status alder_open(struct alder_node **out, const struct alder_options *options, struct alder_error *err)
{
    struct alder_node *node;
    TRY(node_open(&node, options, &post_extension, err));
    enum alder_status status = limit_keeper(node, options, err);
    if (status == ALDER_OK && node_attachment(node)->wanted.serve)
        status = alder_start(node, err);
    if (status == ALDER_OK)
        *out = node;
    else
        alder_close(node);
    return status;
}
