/* Descriptors that a child of fork() gives up at once. A child that kept a lock or a socket would go on holding the
 * folder or the port, with nobody to answer, after its parent had let go or died. */
#ifndef ALDER_PLATFORM_UNINHERITED_H
#define ALDER_PLATFORM_UNINHERITED_H

/* Holds off fork() until uninherited_end. */
void uninherited_begin(void);
/* Takes the descriptor that was made since, or -1 with errno set, and returns it. If memory runs out, closes it and
 * returns -1. It is closed as any other. */
int uninherited_end(int fd);

/* A copy of such a descriptor that a child does keep, until it calls exec. -1 with errno set. */
int uninherited_copy_for_child(int fd);

/* Wraps a call that makes a descriptor and does not block. */
#define UNINHERITED(call) (uninherited_begin(), uninherited_end(call))

#endif
