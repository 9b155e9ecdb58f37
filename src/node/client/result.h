/* Results that one free() releases, however nested. The caller describes the result twice with the same calls: the
 * first pass only measures, and its pointers are NULL.
 *
 *     struct result result = {0};
 *     describe(&result, source);
 *     TRY(result_allocate(&result, err));
 *     *out = describe(&result, source);
 */
#ifndef ALDER_NODE_CLIENT_RESULT_H
#define ALDER_NODE_CLIENT_RESULT_H

#include "alder.h"
#include "node/folder/folder.h"

struct result {
    uint8_t *base;
    size_t used;
};

/* Ends the measuring pass. The first thing placed in the second pass is what the caller frees. */
enum alder_status result_allocate(struct result *result, struct alder_error *err);
/* Zeroed room. */
void *result_place(struct result *result, size_t size);
void *result_copy(struct result *result, const void *data, size_t size);
/* Adds the NUL. */
const char *result_text(struct result *result, struct slice text);
struct alder_strings result_strings(struct result *result, const struct text_list *list);
/* All that the event points to is copied too, and a NUL follows its payload. NULL gives NULL. */
const struct alder_event *result_event(struct result *result, const struct alder_event *event);

/* A result that is one string. */
enum alder_status result_give_text(char **out, const char *text, struct alder_error *err);

#endif
