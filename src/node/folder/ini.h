/* The syntax of alder.ini: [sections], `key = value` lines and comments, with any line ends, indentation and byte order
 * marks. A line has no length limit. */
#ifndef ALDER_NODE_FOLDER_INI_H
#define ALDER_NODE_FOLDER_INI_H

#include "base/bytes.h"

/* Start with only `rest` set, and free `plain` at the end. The texts are lent until the next ini_next. */
struct ini {
    struct slice rest;
    struct slice line; /* As it is in the file, without its end. */
    unsigned line_number;
    char section[64]; /* In lower case; empty before the first. */
    char *key;        /* In lower case, with '-' for '_'. */
    char *value;      /* All the rest of the line, with any quotes and comment. */
    struct buffer plain;
};

/* Moves to the next key. ALDER_END after the last; ALDER_INVALID if the line at line_number cannot be understood. */
enum alder_status ini_next(struct ini *ini, struct alder_error *err);
/* Cuts off a comment, which starts with a blank and one of `comment_marks`, and the quotes around what is left. */
char *ini_bare_value(char *value, const char *comment_marks);

#endif
