/* Writing a report's text. */
#ifndef ALDER_SIM_REPORT_TEXT_H
#define ALDER_SIM_REPORT_TEXT_H

#include "sim/sim.h"

/* Appends markup. The arguments are not escaped. */
void html_put(struct buffer *out, const char *format, ...) ERROR_FORMAT(2);
/* Appends text so that it shows as it is. */
void html_put_text(struct buffer *out, const char *text);

#endif
