#include "core/driver.h"

#include <stdarg.h>
#include <stdio.h>

void driver_notify(const struct driver *driver, enum core_notice kind, const struct cid *topic, const char *format, ...)
{
    char text[2 * ALDER_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    DRIVER_TELL(driver, notice, kind, topic, text);
}
