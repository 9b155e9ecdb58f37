/* Signalling a process together with those that it has started, and this one's limit on open files. */
#ifndef ALDER_PLATFORM_PROCESS_H
#define ALDER_PLATFORM_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Signals the process and, where /proc lists them, its descendants. A process group would do that too, but one in the
 * background can neither ask for a password at the terminal nor be suspended by Ctrl-Z. Safe in a signal handler. */
void process_signal_tree(pid_t pid, int number);
/* The descendants alone. False if /proc does not list them. */
bool process_signal_children(pid_t pid, int number);

uint64_t process_files_max(void);
/* As far as the hard limit. It is for the command: a library leaves that to its program. */
void process_raise_files_max(void);

#endif
