/* An SQLite VFS over real files that can fill up, and can lose power. It serves one thread. */
#ifndef ALDER_TESTS_STORE_FAULTY_DISK_H
#define ALDER_TESTS_STORE_FAULTY_DISK_H

#include <stdbool.h>

#include "base/random.h"

#define FAULTY_DISK "faulty"

struct faulty_disk {
    uint64_t operations_left; /* Writes, truncations and syncs until the power fails. After that they all fail. */
    bool full;                /* No file can grow. */
    bool ignores_syncs;       /* A disk that lies. */
};

/* Registers the VFS, with nothing wrong. The caller changes the result at will. */
struct faulty_disk *faulty_disk_start(void);
/* With every database closed: each 512-byte sector written since its file's last sync keeps its old content or, with a
 * chance of keep_percent, its new one. Then the disk works again. */
void faulty_disk_reboot(struct random *random, unsigned keep_percent);

#endif
