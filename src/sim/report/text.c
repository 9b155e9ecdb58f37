#include "sim/report/html.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void html_put(struct buffer *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (len < 0) {
        out->failed = true;
        return;
    }
    buffer_append(out, text, (size_t)len);
    free(text);
}

void html_put_text(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("<>&\"'", *text) != NULL)
            html_put(out, "&#%d;", *text);
        else
            buffer_append_byte(out, (uint8_t)*text);
    }
}

static struct sim_text grouped(double value)
{
    struct sim_text out = {""};
    char digits[24];
    size_t count = (size_t)snprintf(digits, sizeof digits, "%llu", (unsigned long long)(value + 0.5)), len = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            out.text[len++] = ',';
        out.text[len++] = digits[i];
    }
    return out;
}

/* Three significant digits, and no exponent. */
static struct sim_text with_unit(double value, const char *unit, const char *suffix)
{
    struct sim_text out;
    snprintf(out.text, sizeof out.text, value < 100 ? "%.3g %s%s" : "%.0f %s%s", value < 0.001 ? 0 : value, unit,
             suffix);
    return out;
}

struct sim_text sim_format(enum sim_unit unit, double value)
{
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB"};
    struct sim_text out;
    size_t size = 0;
    switch (unit) {
    case SIM_COUNT:
        return grouped(value);
    case SIM_RATIO:
        snprintf(out.text, sizeof out.text, "%.2f", value);
        return out;
    case SIM_PERCENT: /* Rounded down, so that 100% means all. */
        snprintf(out.text, sizeof out.text, "%g%%", floor(value * 1000 + 1e-6) / 1000);
        return out;
    case SIM_MS:
        if (value < 1000)
            return with_unit(value, "ms", "");
        return value < 120000 ? with_unit(value / 1000, "s", "") : with_unit(value / 60000, "min", "");
    default:
        for (; value >= 1024 && size < sizeof sizes / sizeof *sizes - 1; size++)
            value /= 1024;
        return with_unit(value, sizes[size], unit == SIM_BYTES_A_SECOND ? "/s" : "");
    }
}
