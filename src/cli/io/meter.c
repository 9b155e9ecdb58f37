#include "cli/io/meter.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"

enum { QUIET_MS = 300, BAR_WIDTH = 15 };

struct meter meter_start(void)
{
    uint64_t now_ms = stop_now_ms();
    return (struct meter){.next_ms = isatty(STDERR_FILENO) ? now_ms + QUIET_MS : UINT64_MAX, .last_ms = now_ms};
}

static void measure_rate(struct meter *meter, uint64_t done, uint64_t now_ms)
{
    double rate =
        done > meter->last_done ? (double)(done - meter->last_done) * 1000 / (double)(now_ms - meter->last_ms) : 0;
    meter->bytes_a_second = meter->last_done == 0 ? rate : (3 * meter->bytes_a_second + rate) / 4;
    meter->last_ms = now_ms;
    meter->last_done = done;
}

void meter_show(struct meter *meter, const char *doing, uint64_t done, uint64_t total)
{
    if (meter->next_ms == UINT64_MAX || stop_ms_until(meter->next_ms) > 0)
        return;
    uint64_t now_ms = stop_now_ms();
    meter->next_ms = now_ms + METER_INTERVAL_MS;
    measure_rate(meter, done, now_ms);
    struct value_text rate = value_size_text((uint64_t)meter->bytes_a_second);
    double share = done < total ? (double)done / (double)total : 1;
    char line[256];
    if (total == 0)
        (void)snprintf(line, sizeof line, "%s  %s  %s/s", doing, value_size_text(done).text, rate.text);
    else
        (void)snprintf(line, sizeof line, "%s [%-*.*s] %3d%% of %s  %s/s", doing, BAR_WIDTH, (int)(share * BAR_WIDTH),
                       "###############", (int)(share * 100), value_size_text(total).text, rate.text);
    output_transient(line);
}

void meter_end(struct meter *meter)
{
    meter->next_ms = UINT64_MAX;
    output_transient(NULL);
}
