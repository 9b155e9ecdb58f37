#include "node/client/topics/file_count.h"

#include "node/client/calls.h"

static enum alder_status count(struct alder_node *node, const struct cid *topic, const struct file_id *id, bool asks,
                               struct alder_error *err)
{
    struct control_message call = {
        .type = CONTROL_COUNT_FILE, .topic = *topic, .bytes = {id->bytes, FILE_ID_SIZE}, .insists = asks};
    return call_simply(node, call, err);
}

enum alder_status file_count_afresh(struct alder_node *node, const struct cid *topic, const struct file_id *id,
                                    struct alder_error *err)
{
    return count(node, topic, id, false, err);
}

enum alder_status file_make_room(struct alder_node *node, const struct cid *topic, const struct file_id *id,
                                 struct alder_error *err)
{
    return count(node, topic, id, true, err);
}
