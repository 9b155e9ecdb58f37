/* Keys and certificates as one line of text. Reading takes them as people save and paste them: with a byte order mark,
 * CRLF, blank lines, # comments, quotes, either letter case, or wrapped over several lines. */
#ifndef ALDER_NODE_FOLDER_KEY_TEXT_H
#define ALDER_NODE_FOLDER_KEY_TEXT_H

#include "base/scope.h"
#include "event/keys.h"

enum { KEY_SIZE = 32, KEY_FILE_SIZE_MAX = 4096, DEVICE_NAME_SIZE_MAX = 64 };

/* For an array of KEY_SIZE bytes that is wiped when its scope ends. */
#define SCOPED_KEY SCOPED(key_wipe)
void key_wipe(uint8_t (*key)[KEY_SIZE]);

/* A network key is 64 hexadecimal digits. Every other kind has a prefix, so that none passes for another, and ends in a
 * checksum, so that a slip of the hand gives an error and not a stranger's key. */
enum key_kind {
    KEY_NETWORK,
    KEY_IDENTITY,    /* A root's seed. */
    KEY_DEVICE,      /* A device's seed. */
    KEY_RETRY,       /* An identity's retry_key. */
    KEY_REQUEST,     /* A device's public key. */
    KEY_CERTIFICATE, /* Only for the calls on a struct enrolment. */
};

struct key_text {
    char text[432];
};

/* Wipe it after use. */
void key_text_write(struct key_text *out, enum key_kind kind, const uint8_t key[KEY_SIZE]);
/* ALDER_MALFORMED says what is wrong without quoting the text. */
enum alder_status key_text_read(uint8_t key[KEY_SIZE], enum key_kind kind, struct slice text, struct alder_error *err);
/* Whether it has that kind's prefix. */
bool key_text_is(enum key_kind kind, struct slice text);

/* What a root gives its new device. The name is not signed, and serves until the device has the root's record of it. */
struct enrolment {
    struct peer_id peer;
    struct certificate certificate;
    char name[DEVICE_NAME_SIZE_MAX + 1];
};

void enrolment_write(struct key_text *out, const struct enrolment *enrolment);
/* As key_text_read. It also checks the signature. */
enum alder_status enrolment_read(struct enrolment *out, struct slice text, struct alder_error *err);

#endif
