/* Erasing what is due in a folder that has no host. */
#ifndef ALDER_NODE_CLIENT_TIDY_H
#define ALDER_NODE_CLIENT_TIDY_H

#include "base/random.h"
#include "node/folder/clock.h"

/* If anything is due, the folder can be written and nobody hosts it: migrates its store, expires, drops and sweeps, and
 * scrubs the files. It opens no network. What it cannot do stays due, for the next host or command. */
void tidy_folder(const struct folder *folder, const struct folder_clock *clock, struct random *random);

#endif
