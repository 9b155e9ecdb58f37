/* How every alder call reports failure: a status for the program and a cause for the person. Part of alder.h. */
#ifndef ALDER_ERROR_H
#define ALDER_ERROR_H

/* Values are stable; later releases only add to the end. */
enum alder_status {
    ALDER_OK = 0,
    ALDER_END,         /* Not a failure: there is nothing more to read. */
    ALDER_INVALID,     /* The caller's argument makes no sense. */
    ALDER_MALFORMED,   /* Bytes from a peer or a file do not decode, or fail their hash or signature. */
    ALDER_REJECTED,    /* A topic's rules, or a publisher, refuse it. */
    ALDER_LIMIT,       /* It is past a stated limit, which the message names. */
    ALDER_NOT_FOUND,   /* This node holds no such thing. */
    ALDER_EXISTS,      /* The name is taken. */
    ALDER_TIMEOUT,     /* The time allowed ran out. */
    ALDER_BUSY,        /* Something else holds it, or a queue is full; trying later may work. */
    ALDER_INTERRUPTED, /* alder_interrupt was called. */
    ALDER_IO,          /* The disk, the network or the operating system failed. */
    ALDER_CORRUPT,     /* Stored data is damaged. */
    ALDER_UNSUPPORTED, /* It was written by a newer release. */
    ALDER_NO_MEMORY,
    ALDER_CONFLICT, /* The message's id was used for other content. */
    ALDER_UNKNOWN,  /* A write was cut off, and may have been stored, as may one that timed out or was interrupted. */
};

enum { ALDER_ERROR_SIZE = 512 };

/* Filled by a call that fails, and untouched by one that succeeds. Every call accepts NULL in its place.
 * The message can quote names that peers chose, so escape it as you would any text from outside. */
struct alder_error {
    enum alder_status status;
    char message[ALDER_ERROR_SIZE];
};

#endif
