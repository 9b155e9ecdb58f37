/* Sending or saving one file on a thread of its own, so that the conversation goes on meanwhile. */
#ifndef ALDER_CLI_COMMANDS_CHAT_ERRAND_H
#define ALDER_CLI_COMMANDS_CHAT_ERRAND_H

#include "alder.h"

struct errand;

/* A path may start with "~/". The second never replaces a file. */
enum alder_status errand_send(struct errand **out, struct alder_node *node, const char *topic, const char *path,
                              struct alder_error *err);
enum alder_status errand_save(struct errand **out, struct alder_node *node, const struct alder_cid *cid,
                              const char *path, struct alder_error *err);
/* Says how far it has come, or how it ended. False once it has. */
bool errand_report(struct errand *errand, char out[ALDER_ERROR_SIZE]);
/* Stops it if need be. Accepts NULL. */
void errand_close(struct errand *errand);

#endif
