/* The driver, as every part of the core sees it: the options that it gave, the time, and what is
 * counted for it. */
#ifndef ALDER_CORE_DRIVER_H
#define ALDER_CORE_DRIVER_H

#include "core/port.h"

struct driver {
    struct core_options options; /* With the defaults filled in. */
    struct moment now;           /* Of the input being handled. */
    struct core_counters *counters;
    struct address addresses[CORE_ADDRESSES_MAX]; /* See core_set_addresses. */
    size_t address_count;
};

/* Calls one of the port's required outputs. */
#define DRIVER_CALL(driver, output, ...) (driver)->options.port->output((driver)->options.context, __VA_ARGS__)
/* Calls one of its optional outputs, if the driver has it. */
#define DRIVER_TELL(driver, output, ...)                                                                               \
    ((driver)->options.port->output ? DRIVER_CALL(driver, output, __VA_ARGS__) : (void)0)

/* topic is NULL for a notice about the node. */
void driver_notify(const struct driver *driver, enum core_notice kind, const struct cid *topic, const char *format, ...)
    ERROR_FORMAT(4);

static inline bool driver_is_self(const struct driver *driver, const struct node_id *id)
{
    return node_id_equal(id, &driver->options.self);
}

#endif
