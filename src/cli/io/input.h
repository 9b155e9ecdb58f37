/* Reads a descriptor as lines, or as a whole, in bounded memory. */
#ifndef ALDER_CLI_IO_INPUT_H
#define ALDER_CLI_IO_INPUT_H

#include "base/bytes.h"

enum { INPUT_READ_BYTES = 256 << 10 };

/* Set the first three members and zero the rest. */
struct input {
    int fd;
    size_t record_max; /* Bytes in a record, without its newline. */
    bool whole;        /* All the input is one record, even if it is empty. */

    struct buffer data;
    size_t start, scanned;
    uint64_t records; /* How many have been taken. */
    bool ended;
};

/* One read(), which waits if there is nothing yet. It moves the records that were taken before. */
enum alder_status input_fill(struct input *input, struct alder_error *err);
/* The next record. ALDER_BUSY, with no message, if it needs input_fill first; ALDER_END; ALDER_LIMIT as soon as one is
 * seen to be too long. A last line needs no newline. */
enum alder_status input_take(struct input *input, struct slice *record, struct alder_error *err);
/* Waits for the next record. ALDER_INTERRUPTED by a stop. */
enum alder_status input_wait(struct input *input, struct slice *record, struct alder_error *err);
/* Tells someone at a terminal that the command waits for them to type `what`. */
void input_prompt(const char *what);
void input_wipe_and_free(struct input *input);

#endif
