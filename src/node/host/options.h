/* What a host is started with. */
#ifndef ALDER_NODE_HOST_OPTIONS_H
#define ALDER_NODE_HOST_OPTIONS_H

#include "node/folder/folder.h"

struct extension;

/* Borrowed until the host has started or is stopped, but for the folder and the extension, which must outlive it. */
struct host_options {
    const struct folder *folder;
    const struct extension *extension;
    const char *listen; /* NULL for the default. */
    const struct text_list *peers;
    bool serve, offline, lan, vet_requests;
    bool stand_in; /* Only reported: see control_welcome. */
    uint64_t keep_bytes, topic_quota_bytes;
    uint64_t relay_rate;            /* As in alder_options. */
    const struct peer_id *keep_for; /* These too must outlive it. */
    size_t keep_for_count;
    uint32_t fanout_on_write_limit;
};

static inline uint32_t host_fanout_limit(const struct host_options *options)
{
    enum { STANDARD = 64 };
    return options->fanout_on_write_limit ? options->fanout_on_write_limit : STANDARD;
}

#endif
