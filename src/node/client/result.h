/* Results that one free() releases, however nested. The caller describes what the result points to in two passes. The
 * first only measures, and its pointers are NULL.
 *
 *     struct result result = RESULT_FOR(out);
 *     while (result_next_pass(&result))
 *         root.name = result_string(&result, name);
 *     return RESULT_GIVE(out, &result, root, err);
 */
#ifndef ALDER_NODE_CLIENT_RESULT_H
#define ALDER_NODE_CLIENT_RESULT_H

#include "alder.h"
#include "node/folder/folder.h"

struct result {
    uint8_t *base;
    size_t root_size, used;
    int passes;
};

#define RESULT_FOR(out) ((struct result){.root_size = sizeof **(out)})
/* Puts the root at the start of the result, and sets *out to it; or gives ALDER_NO_MEMORY. */
#define RESULT_GIVE(out, result, root, err)                                                                            \
    ((result)->base ? (*(*(out) = (void *)(result)->base) = (root), (enum alder_status)ALDER_OK) : error_no_memory(err))

/* False after the second pass, or after the first if memory runs out. */
bool result_next_pass(struct result *result);
/* Zeroed room. */
void *result_place(struct result *result, size_t size);
void *result_copy(struct result *result, const void *data, size_t size);
/* Room for a list of pointers, and setting one of them. */
void *result_list(struct result *result, size_t count);
void result_set(void *list, size_t index, const void *item);
/* Adds the NUL. */
const char *result_text(struct result *result, struct slice text);
/* Both give NULL for NULL. All that an event points to is copied too, and a NUL follows its payload. */
const char *result_string(struct result *result, const char *text);
const struct alder_event *result_event(struct result *result, const struct alder_event *event);
struct alder_strings result_strings(struct result *result, const struct text_list *list);

/* A result that is one string. */
enum alder_status result_give_text(char **out, const char *text, struct alder_error *err);

#endif
