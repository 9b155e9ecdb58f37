/* Running under systemd. */
#ifndef ALDER_CLI_COMMANDS_NODE_SERVICE_H
#define ALDER_CLI_COMMANDS_NODE_SERVICE_H

#include <stdbool.h>

/* Whether stdout leads to the journal. */
bool service_logs_output(void);
/* Tells the service manager that the start has succeeded, if one is waiting to hear. */
void service_report_ready(void);

#endif
