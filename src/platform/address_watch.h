/* Hearing from the kernel that a network interface or one of its addresses has changed. */
#ifndef ALDER_PLATFORM_ADDRESS_WATCH_H
#define ALDER_PLATFORM_ADDRESS_WATCH_H

/* A descriptor that becomes readable at each change, or -1 where the system refuses one. */
int address_watch_open(void);
/* Discards what waits to be read. */
void address_watch_drain(int fd);

#endif
