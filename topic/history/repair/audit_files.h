/* Checking a topic's entries of files against the seals that name them, and against their lists and totals. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_AUDIT_FILES_H
#define ALDER_TOPIC_HISTORY_REPAIR_AUDIT_FILES_H

#include "topic/history/tables/catalogue.h"

/* ALDER_CORRUPT for the first thing that is wrong, which a rebuild mends. It looks at no block. */
enum alder_status audit_files(const struct history_view *view, struct alder_error *err);

#endif
