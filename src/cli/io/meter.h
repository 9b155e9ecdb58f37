/* How far a file has come, as a line on stderr. It shows only on a terminal, and only once the work has taken a moment.
 */
#ifndef ALDER_CLI_IO_METER_H
#define ALDER_CLI_IO_METER_H

#include <stdint.h>

enum { METER_INTERVAL_MS = 200 };

struct meter {
    uint64_t next_ms; /* UINT64_MAX if it does not show. */
    uint64_t last_ms, last_done;
    double bytes_a_second;
};

struct meter meter_start(void);
/* Redraws it if that is due. A total of 0 is unknown. */
void meter_show(struct meter *meter, const char *doing, uint64_t done, uint64_t total);
void meter_end(struct meter *meter);

#endif
