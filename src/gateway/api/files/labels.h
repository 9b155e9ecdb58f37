/* The headers that tell a browser what a file is. Its name and type are its sender's text, so no byte of the type is
 * repeated, the name is reduced to a harmless one, and only a type that cannot run anything is shown in place. */
#ifndef ALDER_GATEWAY_API_FILES_LABELS_H
#define ALDER_GATEWAY_API_FILES_LABELS_H

#include "alder.h"

enum { LABELS_NAME_MAX = 255 };

struct labels {
    const char *type;
    char disposition[64 + 4 * LABELS_NAME_MAX];
};

/* With `saves`, it is an attachment whatever its type. */
void labels_of(struct labels *out, const struct alder_file *file, bool saves);

#endif
