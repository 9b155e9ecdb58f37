/* A list that owns its texts. */
#ifndef ALDER_NODE_FOLDER_TEXT_LIST_H
#define ALDER_NODE_FOLDER_TEXT_LIST_H

#include "base/array.h"
#include "base/bytes.h"

/* Zeroed is empty. */
struct text_list {
    char **items;
    size_t count;
    size_t capacity;
};

/* Adds a copy of text; false when memory runs out. */
bool text_list_add(struct text_list *list, struct slice text);
bool text_list_holds(const struct text_list *list, const char *text);
void text_list_sort(struct text_list *list);
void text_list_free(struct text_list *list);

#endif
