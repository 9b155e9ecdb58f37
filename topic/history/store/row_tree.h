/* Rows in memory, ordered by (table, key): an AVL tree. The caller allocates and frees rows, so no call here fails. */
#ifndef ALDER_TOPIC_HISTORY_STORE_ROW_TREE_H
#define ALDER_TOPIC_HISTORY_STORE_ROW_TREE_H

#include "topic/history/store/store.h"

struct tree_row {
    struct tree_row *child[2];
    uint8_t *value;
    uint32_t value_len;
    uint16_t key_len;
    uint8_t table;
    uint8_t height;
    bool deleted;     /* It hides the row of this key in a layer beneath. */
    bool value_apart; /* The value is an allocation of its own, not part of the row. */
    uint8_t key[];
};

/* Zeroed is empty. */
struct row_tree {
    struct tree_row *root;
    size_t count;
};

/* One allocation that holds copies of key and value. NULL when memory runs out. */
struct tree_row *tree_row_new(enum store_table table, struct slice key, struct slice value);

static inline struct store_row tree_row_view(const struct tree_row *row)
{
    return (struct store_row){{row->key, row->key_len}, {row->value, row->value_len}};
}

/* Each returns the row that left the tree, or NULL. */
struct tree_row *row_tree_put(struct row_tree *tree, struct tree_row *row);
struct tree_row *row_tree_remove(struct row_tree *tree, enum store_table table, struct slice key);

const struct tree_row *row_tree_get(const struct row_tree *tree, enum store_table table, struct slice key);
/* As store_seek; NULL if there is none. */
const struct tree_row *row_tree_seek(const struct row_tree *tree, enum store_table table, enum store_seek seek,
                                     struct slice key, size_t prefix_len);
/* In order. visit may free the row that it is given, if the tree is then zeroed. */
void row_tree_each(const struct row_tree *tree, void (*visit)(struct tree_row *row, void *context), void *context);

#endif
