/* Who hosts the folder's node, and the Unix socket that leads there. The kernel releases each lock when its
 * descriptor is closed, so a killed process leaves nothing to clean up. */
#ifndef ALDER_NODE_FOLDER_LOCK_H
#define ALDER_NODE_FOLDER_LOCK_H

#include "node/folder/folder.h"

/* The right to write the store and serve the socket. ALDER_BUSY while another handle has it. */
enum alder_status lock_take_host(const struct folder *folder, int *fd, struct alder_error *err);

/* While a claim is held, handles without one leave the host's lock alone, so a claimant gets it once the present host
 * has given way. Only one handle can claim to serve: the next gets ALDER_BUSY. */
enum claim { CLAIM_SERVE, CLAIM_NETWORK };
enum alder_status lock_take_claim(const struct folder *folder, enum claim claim, int *fd, struct alder_error *err);
bool lock_is_claimed(const struct folder *folder);
bool lock_is_served(const struct folder *folder);

/* For the holder of the host's lock. The descriptor does not block. */
enum alder_status lock_listen(const struct folder *folder, int *fd, struct alder_error *err);
void lock_stop_listening(const struct folder *folder, int fd);
/* As accept4, but it turns away those who have no right to the folder. The descriptor does not block. */
int lock_accept(const struct folder *folder, int listener);
/* ALDER_NOT_FOUND if no host is listening; ALDER_END if its backlog is full, as a suspended host's becomes.
 * The descriptor blocks. */
enum alder_status lock_connect(const struct folder *folder, int *fd, struct alder_error *err);

#endif
