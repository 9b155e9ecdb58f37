/* Secrets as one line of text. Reading takes them as people save and paste them: with a byte order mark, CRLF, blank
 * lines, # comments, quotes, either letter case, or wrapped over several lines. */
#ifndef ALDER_NODE_FOLDER_KEY_TEXT_H
#define ALDER_NODE_FOLDER_KEY_TEXT_H

#include "base/bytes.h"

enum { KEY_SIZE = 32, KEY_FILE_SIZE_MAX = 4096 };

/* A network key is 64 hexadecimal digits. An identity's seed has a prefix, so that neither passes for the other, and
 * ends in a checksum, so that a slip of the hand gives an error and not a stranger's identity. */
enum key_kind { KEY_NETWORK, KEY_IDENTITY };

struct key_text {
    char text[96];
};

/* Wipe it after use. */
void key_text_write(struct key_text *out, enum key_kind kind, const uint8_t key[KEY_SIZE]);
/* ALDER_MALFORMED says what is wrong without quoting the text. */
enum alder_status key_text_read(uint8_t key[KEY_SIZE], enum key_kind kind, struct slice text, struct alder_error *err);

#endif
