/* The folder's clock, which gives moment.steady_ms. Within one boot it follows the machine's uptime, whether or not a
 * process runs; after a reboot, or on another machine, it goes on from the last reading that the host recorded. */
#ifndef ALDER_NODE_FOLDER_CLOCK_H
#define ALDER_NODE_FOLDER_CLOCK_H

#include "base/moment.h"
#include "node/folder/folder.h"
#include "platform/boot.h"

/* Never changes once loaded, so any thread may read it. */
struct folder_clock {
    char boot_id[BOOT_ID_LEN + 1];
    int64_t uptime_offset_ms;  /* From the uptime, which all processes agree on, to the folder's clock. */
    int64_t process_offset_ms; /* From this process's boot clock to the folder's clock. */
    bool shared;               /* The file is from this boot, so every process reads the same time. */
};

/* The file and the store each have a record, and the one that gives the later time counts. So removing or damaging the
 * file sets nothing back. */
enum alder_status folder_clock_load(struct folder_clock *clock, const struct folder *folder, struct alder_error *err);
struct moment folder_clock_now(const struct folder_clock *clock);

/* For the host. Records that no stored time lies after the returned *until_ms, a little ahead of now: less than a
 * reboot takes, so the clock neither goes back nor runs ahead across one. With a database, which may be NULL, the
 * record also goes with its next commit, even if the file cannot be written. */
enum alder_status folder_clock_record(const struct folder_clock *clock, const struct folder *folder,
                                      struct database *database, uint64_t *until_ms, struct alder_error *err);

#endif
