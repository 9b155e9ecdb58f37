/* Dates and times of day, as people type them and as date, git, journalctl, web servers and browsers print them. */
#ifndef ALDER_CLI_TEXT_CALENDAR_H
#define ALDER_CLI_TEXT_CALENDAR_H

#include <stdint.h>

enum calendar_verdict {
    CALENDAR_READ,
    CALENDAR_NO_TIME,
    CALENDAR_FOREIGN_ZONE, /* It ends in a zone's abbreviation, such as IST, that could mean several. */
};

/* In local time unless the text names a zone. With no day it is today, and with no year the latest such day. */
enum calendar_verdict calendar_parse(uint64_t *time_us, const char *text, uint64_t now_us);

#endif
