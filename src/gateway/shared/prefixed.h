/* Runs of bytes end to end, each after its length: the frames of the TCP bridge, and a batch of a stream's messages. */
#ifndef ALDER_GATEWAY_SHARED_PREFIXED_H
#define ALDER_GATEWAY_SHARED_PREFIXED_H

#include "base/bytes.h"

/* The length is big-endian. */
enum { PREFIX_SIZE = 4 };

void prefixed_append(struct buffer *out, struct slice item);
/* Moves *rest past its first item. False if it holds no whole one. */
bool prefixed_next(struct slice *rest, struct slice *item);

#endif
