/* Presence and typing signals. Each says that something holds, or no longer does, and for how long it is to be
 * believed. The time is counted from its arrival, so clocks need not agree. */
#ifndef ALDER_CHAT_LIVE_SIGNAL_H
#define ALDER_CHAT_LIVE_SIGNAL_H

#include "alder.h"
#include "base/bytes.h"

enum signal_kind { SIGNAL_PRESENCE, SIGNAL_TYPING };

enum { SIGNAL_LASTS_MAX_MS = 120000 };

struct signal {
    bool active;
    uint32_t lasts_ms;
    char status[ALDER_STATUS_MAX + 1];
};

/* Queues it without waiting, and discards the results of earlier ones. One that finds no room is dropped. */
enum alder_status signal_send(struct alder_publisher *publisher, const char *as, enum signal_kind kind,
                              const struct signal *signal, struct alder_error *err);
/* Reads checked headers. False if they are no such signal. */
bool signal_decode(struct signal *out, enum signal_kind kind, struct slice headers);

#endif
