/* What the folder's alder.ini says. The command and the library read it through here, so that they cannot disagree
 * about a line that closes the network. */
#ifndef ALDER_NODE_FOLDER_SETTINGS_H
#define ALDER_NODE_FOLDER_SETTINGS_H

#include "node/folder/folder.h"

#define SETTINGS_FILE "alder.ini"

/* As struct alder_setting describes it. */
struct folder_setting {
    const char *section;
    char *key, *value;
    unsigned line_number;
    struct slice line; /* In the file's text. */
    bool unknown;      /* A key of the section "node" that the node does not have. */
};

/* Zeroed is empty. */
struct settings {
    struct buffer text;
    ARRAY_OF(struct folder_setting) all;
};

/* A missing file has none. ALDER_INVALID names the file and the line. Free *out in any case. */
enum alder_status settings_read(struct settings *out, const struct folder *folder, struct alder_error *err);
/* ALDER_INVALID for the first unknown key. */
enum alder_status settings_check_keys(const struct settings *settings, const struct folder *folder,
                                      struct alder_error *err);
/* The node's setting of that key, or NULL. */
const struct folder_setting *settings_find(const struct settings *settings, const char *key);
void settings_free(struct settings *settings);

#endif
