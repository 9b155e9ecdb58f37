/* The library is the node with chat as its extension. This is the only place that joins the two. */
#include "chat/post/post.h"
#include "node/client/node.h"

enum alder_status alder_open(struct alder_node **out, const struct alder_options *options, struct alder_error *err)
{
    return node_open(out, options, &post_extension, err);
}
