#include "topic/history/store/row_tree.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct tree_row *tree_row_new(enum store_table table, struct slice key, struct slice value)
{
    assert(key.len > 0 && key.len <= STORE_KEY_MAX && value.len <= INT32_MAX);
    struct tree_row *row = malloc(sizeof *row + key.len + value.len);
    if (row == NULL)
        return NULL;
    *row = (struct tree_row){.value_len = (uint32_t)value.len, .key_len = (uint16_t)key.len, .table = (uint8_t)table};
    row->value = row->key + key.len;
    memcpy(row->key, key.data, key.len);
    if (value.len > 0)
        memcpy(row->value, value.data, value.len);
    return row;
}

/* Positive if (table, key) lies after the row. */
static int compare(enum store_table table, struct slice key, const struct tree_row *row)
{
    if (table != row->table)
        return table > row->table ? 1 : -1;
    return slice_compare(key, (struct slice){row->key, row->key_len});
}

static int height(const struct tree_row *row)
{
    return row == NULL ? 0 : row->height;
}

static void measure(struct tree_row *row)
{
    int left = height(row->child[0]), right = height(row->child[1]);
    row->height = (uint8_t)(1 + (left > right ? left : right));
}

/* Lifts the child on `side` into the row's place. */
static struct tree_row *rotate(struct tree_row *row, bool side)
{
    struct tree_row *lifted = row->child[side];
    row->child[side] = lifted->child[!side];
    lifted->child[!side] = row;
    measure(row);
    measure(lifted);
    return lifted;
}

static struct tree_row *balance(struct tree_row *row)
{
    int lean = height(row->child[1]) - height(row->child[0]);
    if (abs(lean) < 2) {
        measure(row);
        return row;
    }
    bool side = lean > 0;
    struct tree_row *tall = row->child[side];
    if (height(tall->child[!side]) > height(tall->child[side]))
        row->child[side] = rotate(tall, !side);
    return rotate(row, side);
}

static struct tree_row *take_place(struct tree_row *row, const struct tree_row *of)
{
    row->child[0] = of->child[0];
    row->child[1] = of->child[1];
    return balance(row);
}

static struct tree_row *put_under(struct tree_row *top, struct tree_row *row, struct tree_row **replaced)
{
    if (top == NULL)
        return take_place(row, &(struct tree_row){0});
    int order = compare(row->table, tree_row_view(row).key, top);
    if (order == 0) {
        *replaced = top;
        return take_place(row, top);
    }
    top->child[order > 0] = put_under(top->child[order > 0], row, replaced);
    return balance(top);
}

struct tree_row *row_tree_put(struct row_tree *tree, struct tree_row *row)
{
    struct tree_row *replaced = NULL;
    tree->root = put_under(tree->root, row, &replaced);
    tree->count += replaced == NULL;
    return replaced;
}

static struct tree_row *remove_least(struct tree_row *top, struct tree_row **least)
{
    if (top->child[0] == NULL) {
        *least = top;
        return top->child[1];
    }
    top->child[0] = remove_least(top->child[0], least);
    return balance(top);
}

static struct tree_row *remove_under(struct tree_row *top, enum store_table table, struct slice key,
                                     struct tree_row **removed)
{
    if (top == NULL)
        return NULL;
    int order = compare(table, key, top);
    if (order != 0) {
        top->child[order > 0] = remove_under(top->child[order > 0], table, key, removed);
        return balance(top);
    }
    *removed = top;
    if (top->child[1] == NULL)
        return top->child[0];
    struct tree_row *successor;
    top->child[1] = remove_least(top->child[1], &successor);
    return take_place(successor, top);
}

struct tree_row *row_tree_remove(struct row_tree *tree, enum store_table table, struct slice key)
{
    struct tree_row *removed = NULL;
    tree->root = remove_under(tree->root, table, key, &removed);
    tree->count -= removed != NULL;
    return removed;
}

const struct tree_row *row_tree_get(const struct row_tree *tree, enum store_table table, struct slice key)
{
    const struct tree_row *row = tree->root;
    int order;
    while (row != NULL && (order = compare(table, key, row)) != 0)
        row = row->child[order > 0];
    return row;
}

const struct tree_row *row_tree_seek(const struct row_tree *tree, enum store_table table, enum store_seek seek,
                                     struct slice key, size_t prefix_len)
{
    bool forward = store_seek_is_forward(seek);
    const struct tree_row *nearest = NULL;
    for (const struct tree_row *row = tree->root; row != NULL;) {
        int order = compare(table, key, row);
        if (order == 0 && (seek == STORE_AT_OR_AFTER || seek == STORE_AT_OR_BEFORE))
            return row;
        bool beyond = forward ? order < 0 : order > 0;
        if (beyond)
            nearest = row;
        row = row->child[beyond != forward];
    }
    if (nearest == NULL || nearest->table != table)
        return NULL;
    return slice_starts_with(tree_row_view(nearest).key, (struct slice){key.data, prefix_len}) ? nearest : NULL;
}

static void each_under(struct tree_row *row, void (*visit)(struct tree_row *row, void *context), void *context)
{
    while (row != NULL) {
        struct tree_row *later = row->child[1];
        each_under(row->child[0], visit, context);
        visit(row, context);
        row = later;
    }
}

void row_tree_each(const struct row_tree *tree, void (*visit)(struct tree_row *row, void *context), void *context)
{
    each_under(tree->root, visit, context);
}
