/* Checking that a topic's slots, labels and kept writes agree with each other, with its seals and with its totals.
 * Both give ALDER_CORRUPT if not. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_AUDIT_VALUES_H
#define ALDER_TOPIC_HISTORY_REPAIR_AUDIT_VALUES_H

#include "topic/history/tables/seal_records.h"

enum alder_status audit_values(const struct history_view *view, struct alder_error *err);
/* That no write of the seal beats the holder of its slot, and that those which are holders are filed as they are. */
enum alder_status audit_values_of_seal(const struct history_view *view, const struct seal_record *record,
                                       struct alder_error *err);

#endif
