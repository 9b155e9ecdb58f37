/* The library is the node with chat as its extension. This is the only place that joins the two. */
#include "chat/post/post.h"
#include "node/client/node.h"

enum alder_status alder_open(struct alder_node **out, const struct alder_options *options, struct alder_error *err)
{
    struct alder_node *node;
    TRY(node_open(&node, options, &post_extension, err));
    enum alder_status status = node_attachment(node)->wanted.serve ? alder_start(node, err) : ALDER_OK;
    if (status == ALDER_OK)
        *out = node;
    else
        alder_close(node);
    return status;
}
