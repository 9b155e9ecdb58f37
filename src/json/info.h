/* The state of a topic or a node as one JSON object each, with no newline. */
#ifndef ALDER_JSON_INFO_H
#define ALDER_JSON_INFO_H

#include "json/writer.h"

/* These two fail only as alder_object_json does, and then leave the object unfinished. */
enum alder_status json_put_topic(struct buffer *out, const struct alder_topic_info *topic, struct alder_error *err);
enum alder_status json_put_version(struct buffer *out, const struct alder_descriptor *version, struct alder_error *err);

void json_put_device(struct buffer *out, const struct alder_device *device);
void json_put_link(struct buffer *out, const struct alder_link_info *link);
void json_put_status(struct buffer *out, const struct alder_node_info *node);

#endif
