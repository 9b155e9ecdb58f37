/* The machine's present boot: its id, and the time since. Both clocks count time in which the machine is suspended. */
#ifndef ALDER_PLATFORM_BOOT_H
#define ALDER_PLATFORM_BOOT_H

#include <stdint.h>

#include "base/error.h"

enum { BOOT_ID_LEN = 36, BOOT_UPTIME_TICK_MS = 10 };

/* Cheap and fine, but in a container it can differ from the uptime, and between processes. */
int64_t boot_clock_ms(void);
/* The uptime is coarse, and all processes agree on it. */
enum alder_status boot_read(char id[BOOT_ID_LEN + 1], int64_t *uptime_ms, struct alder_error *err);

#endif
