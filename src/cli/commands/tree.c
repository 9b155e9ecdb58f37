/* Draws the event tree. Only the links are held in memory; the lines wait in a temporary file, encrypted, since the
 * topic may be private. */
#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "base/characters.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "cli/topics/cid_map.h"
#include "cli/topics/display.h"

enum { EXCERPT_CHARACTERS = 60 };

/* Vertex 0 stands above all roots, so 0 also means "none". A parent always has a lower index than its children. */
struct vertex {
    uint64_t label_end; /* In the file; its label starts where the one before ends. */
    uint32_t parent, first_child, next_sibling;
    uint32_t weight; /* How many events lie below it. */
    uint32_t trunk;  /* The child with the most. */
};

struct tree {
    bool json;
    struct alder_names *names;
    struct json_event_cache cache;
    struct map indexes; /* From CID to vertex. */
    ARRAY_OF(struct vertex) vertices;
    FILE *labels;
    uint8_t key[crypto_stream_chacha20_KEYBYTES];
    struct buffer label;
};

static void tree_free(struct tree *tree)
{
    if (tree->labels)
        (void)fclose(tree->labels);
    buffer_free(&tree->label);
    free(tree->vertices.items);
    map_free(&tree->indexes);
    alder_free(tree->names);
}

static enum alder_status make_label(struct tree *tree, const struct alder_event *event, bool parent_missing,
                                    struct alder_error *err)
{
    struct buffer *label = &tree->label;
    buffer_clear(label);
    if (tree->json) {
        json_put_event(label, event, &tree->cache);
    } else {
        struct slice payload = {event->payload.data, event->payload.len}, excerpt = {payload.data, 0};
        for (size_t i = 0, len; i < EXCERPT_CHARACTERS && excerpt.len < payload.len; i++, excerpt.len += len)
            characters_first((struct slice){payload.data + excerpt.len, payload.len - excerpt.len}, &len);
        display_author(label, tree->names, &event->author);
        buffer_append_text(label, ": ");
        output_escape(label, excerpt);
        buffer_append_text(label, excerpt.len < payload.len ? "..." : "");
        if (event->file && payload.len > 0)
            buffer_append_text(label, "  ");
        if (event->file)
            display_file(label, event);
        buffer_append_text(label, parent_missing ? "  (its parent is not in the replay)" : "");
    }
    return buffer_status(label, err);
}

/* Encrypts, and decrypts, the label of one vertex. */
static void apply_key(const struct tree *tree, uint64_t index, uint8_t *label, size_t len)
{
    crypto_stream_chacha20_xor(label, label, len, (const uint8_t *)&index, tree->key);
}

static enum alder_status add_vertex(struct tree *tree, const struct alder_event *event, struct alder_error *err)
{
    const uint32_t *known = event->parent ? map_get(&tree->indexes, event->parent) : NULL;
    uint32_t parent = known ? *known : 0;
    TRY(make_label(tree, event, event->parent && !known, err));
    apply_key(tree, tree->vertices.count, tree->label.data, tree->label.len);
    if (fwrite(tree->label.data, 1, tree->label.len, tree->labels) != tree->label.len)
        return error_system(err, errno, "cannot write a temporary file");
    uint32_t *index = tree->vertices.count < UINT32_MAX ? map_put(&tree->indexes, &event->cid) : NULL;
    struct vertex *vertex = index ? ARRAY_PUSH(&tree->vertices) : NULL;
    if (!vertex)
        return error_no_memory(err);
    *index = (uint32_t)tree->vertices.count - 1;
    *vertex = (struct vertex){.label_end = vertex[-1].label_end + tree->label.len, .parent = parent};
    return ALDER_OK;
}

/* The heaviest child goes on in its parent's column, after the others have branched off. Any other child has less than
 * half of its parent's weight, so the drawing is at most log2(events) columns wide, however deep the tree is. */
static void link_vertices(struct vertex *vertices, uint32_t count)
{
    for (uint32_t i = count; i-- > 1;) {
        struct vertex *parent = &vertices[vertices[i].parent];
        parent->weight += vertices[i].weight + 1;
        if (vertices[i].parent != 0 && (!parent->trunk || vertices[i].weight > vertices[parent->trunk].weight))
            parent->trunk = i;
    }
    for (uint32_t i = count; i-- > 1;) {
        struct vertex *parent = &vertices[vertices[i].parent];
        if (parent->trunk != i) {
            vertices[i].next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
}

static bool starts_branch(const struct vertex *vertices, uint32_t index)
{
    return vertices[index].parent != 0 && vertices[vertices[index].parent].trunk != index;
}

/* Depth first, by the links alone. 0 after the last. */
static uint32_t next_vertex(const struct vertex *vertices, uint32_t at, unsigned *column)
{
    if (vertices[at].first_child) {
        *column += at != 0;
        return vertices[at].first_child;
    }
    if (vertices[at].trunk)
        return vertices[at].trunk;
    while (at != 0 && vertices[vertices[at].parent].trunk == at)
        at = vertices[at].parent;
    if (vertices[at].next_sibling || !starts_branch(vertices, at))
        return vertices[at].next_sibling;
    --*column;
    return vertices[vertices[at].parent].trunk;
}

static enum alder_status draw_vertex(struct tree *tree, uint32_t index, unsigned column, struct alder_error *err)
{
    const struct vertex *vertices = tree->vertices.items;
    struct buffer *out = output_buffer();
    if (!tree->json) {
        if (vertices[index].parent == 0 && index > 1)
            output_end_line();
        for (unsigned i = 1; i <= column; i++)
            buffer_append(out, i == column && starts_branch(vertices, index) ? "|-" : "| ", 2);
        buffer_append(out, "* ", 2);
    }
    uint64_t start = vertices[index - 1].label_end;
    size_t len = (size_t)(vertices[index].label_end - start);
    uint8_t *label = buffer_extend(out, len);
    if (!label)
        return error_no_memory(err);
    if (pread(fileno(tree->labels), label, len, (off_t)start) != (ssize_t)len) {
        out->len -= len;
        return error_system(err, errno, "cannot read a temporary file");
    }
    apply_key(tree, index, label, len);
    output_end_line();
    return ALDER_OK;
}

static enum alder_status draw(struct tree *tree, struct alder_error *err)
{
    if (fflush(tree->labels) != 0)
        return error_system(err, errno, "cannot write a temporary file");
    link_vertices(tree->vertices.items, (uint32_t)tree->vertices.count);
    unsigned column = 0;
    for (uint32_t at = 0; !output_failed() && (at = next_vertex(tree->vertices.items, at, &column));) {
        TRY(stop_check(err));
        TRY(draw_vertex(tree, at, column, err));
    }
    return ALDER_OK;
}

static enum alder_status print_dot_vertex(struct tree *tree, const struct alder_event *event, struct alder_error *err)
{
    struct value_text cid = value_cid_text(&event->cid);
    TRY(make_label(tree, event, false, err));
    output_text("  \"%s\" [label=\"", cid.text);
    for (size_t i = 0; i < tree->label.len; i++) {
        uint8_t byte = tree->label.data[i];
        if (byte == '"' || byte == '\\')
            buffer_append_byte(output_buffer(), '\\');
        buffer_append_byte(output_buffer(), byte);
        if (byte == '&') /* Graphviz reads entities in labels. */
            output_text("amp;");
    }
    output_line("\"];");
    if (event->parent)
        output_line("  \"%s\" -> \"%s\";", value_cid_text(event->parent).text, cid.text);
    return ALDER_OK;
}

/* Graphviz does its own layout, so its vertices are printed as they come. */
static enum alder_status read_events(struct tree *tree, struct alder_reader *reader, bool dot, struct alder_error *err)
{
    for (const struct alder_event *event; !output_failed();) {
        enum alder_status found = alder_reader_next(reader, &event, 0, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
        if (event->kind == ALDER_EVENT)
            TRY((dot ? print_dot_vertex : add_vertex)(tree, event, err));
    }
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    TRY(cli_exclude(cli, "dot", "json", err));
    SCOPED_RESULT char *topic = NULL;
    SCOPED_READER struct alder_reader *reader = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    TRY(alder_log(&reader, cli->node, topic, NULL, err));
    SCOPED(tree_free) struct tree tree = {.json = cli->json, .indexes = cid_map(sizeof(uint32_t))};
    /* Names are this node's own, so a pipe, which may be compared with another node's, does not get them. */
    if (output_is_terminal())
        TRY(alder_names(cli->node, &tree.names, err));
    if (cli_has(cli, "dot")) {
        output_line("digraph events {");
        output_line("  node [shape=box];");
        TRY(read_events(&tree, reader, true, err));
        output_line("}");
        return ALDER_OK;
    }
    crypto_stream_chacha20_keygen(tree.key);
    if (!ARRAY_PUSH(&tree.vertices) || !(tree.labels = tmpfile()))
        return error_system(err, errno, "cannot make a temporary file");
    TRY(read_events(&tree, reader, false, err));
    return draw(&tree, err);
}

const struct command command_tree = {
    .name = "tree",
    .arguments = "TOPIC",
    .summary = "draw the tree that events form by their parents",
    .details = "Each * is an event, and answers the * above it in its column. Other answers branch off with |-, and a "
               "blank line starts a new root. With --json it prints the events in that order.",
    .example = "alder tree news",
    .options = {{"dot", OPTION_FLAG, .help = "print it for Graphviz"}},
    .run = run,
};
