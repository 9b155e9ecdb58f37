/* The part of chat that runs in the host: it sends pointers for what is published here, and follows those in its own
 * inboxes. What is left to do lies in the store, so it outlasts any one process. */
#ifndef ALDER_CHAT_POST_POST_H
#define ALDER_CHAT_POST_POST_H

#include "node/extension.h"

/* The topics that it marks are the conversations. */
extern const struct extension post_extension;

#endif
