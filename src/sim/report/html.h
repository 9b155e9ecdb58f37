/* The pieces of a report's page: text, and pictures as inline SVG. */
#ifndef ALDER_SIM_REPORT_HTML_H
#define ALDER_SIM_REPORT_HTML_H

#include "sim/sim.h"

/* Appends markup. The arguments are not escaped. */
void html_put(struct buffer *out, const char *format, ...) ERROR_FORMAT(2);
/* Appends text so that it shows as it is. */
void html_put_text(struct buffer *out, const char *text);
void charts_put(struct buffer *out, const struct sim_outcome *outcome);
/* The tree must have a member besides its root. */
void chart_tree(struct buffer *out, const struct sim_outcome *outcome);

#endif
