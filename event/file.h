/* The file that an event names: the reference that every node sees, and the description that its readers see. */
#ifndef ALDER_EVENT_FILE_H
#define ALDER_EVENT_FILE_H

#include "event/event.h"

enum { FILE_ID_SIZE = 32, FILE_SALT_SIZE = 16, FILE_KEY_SIZE = 32, FILE_NAME_MAX = 255, FILE_TYPE_MAX = 255 };
#define FILE_SIZE_MAX (1ULL << 46) /* 64 TiB */

/* Names a file on disk and on the wire. It covers the topic and the author, so nobody else's event has the same. */
struct file_id {
    uint8_t bytes[FILE_ID_SIZE];
};

/* All that it takes to fetch, check, store and serve a file. See event/file_tree.h for its blocks. */
struct file_ref {
    struct file_id id;
    struct cid root;
    uint64_t size; /* Of the plain text. */
    bool encrypted;
};

/* The fields of `file`. The slices are borrowed, and empty if absent. Name and type are the sender's text. */
struct file_description {
    struct cid root;
    uint64_t size;
    uint8_t salt[FILE_SALT_SIZE];
    struct slice name, type;
    struct slice key; /* Of FILE_KEY_SIZE bytes, if the leaves are encrypted. */
};

/* ALDER_LIMIT or ALDER_INVALID for a size, name, type or key that the format does not allow. */
enum alder_status file_description_check(const struct file_description *file, struct alder_error *err);
/* Appends the encoding, which is the `file` of a draft or an event. Checks nothing. */
void file_description_write(struct buffer *out, const struct file_description *file);
/* False if the value, which may be empty, does not have the form. It is then an unknown field. */
bool file_description_read(struct file_description *out, struct slice encoded);
/* Whether they have the same root, size and salt. */
bool file_description_matches(const struct file_description *a, const struct file_description *b);

struct file_ref file_ref_make(const struct file_description *file, const struct cid *topic,
                              const struct peer_id *author);
/* False if the event or request names no file, which takes no time to find. Gives the same before and after the event
 * is decrypted. Name, type and key are file_description_read of event->file, once it is. */
bool file_ref_of_event(struct file_ref *out, const struct event *event);

static inline bool file_id_equal(const struct file_id *a, const struct file_id *b)
{
    return memcmp(a->bytes, b->bytes, FILE_ID_SIZE) == 0;
}

struct file_id_text {
    char text[2 * FILE_ID_SIZE + 1];
};

/* In lower-case hex. */
struct file_id_text file_id_format(const struct file_id *id);
bool file_id_parse(struct file_id *out, const char *text);

#endif
