#include "nodes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/folder/folder.h"

static char *root;
static struct text_list texts;
static ARRAY_OF(struct alder_node *) open_nodes;

int nodes_set_up(void **state)
{
    (void)state;
    root = test_make_folder();
    return 0;
}

int nodes_tear_down(void **state)
{
    (void)state;
    while (open_nodes.count > 0)
        alder_close(open_nodes.items[--open_nodes.count]);
    text_list_free(&texts);
    test_remove_folder(root);
    return 0;
}

static const char *keep(const char *text)
{
    assert_true(text_list_add(&texts, slice_from_text(text)));
    return texts.items[texts.count - 1];
}

const char *nodes_path(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return keep(path);
}

struct alder_node *nodes_open(const char *name, struct alder_options options)
{
    struct alder_error err;
    struct alder_node *node;
    options.size = sizeof options;
    options.folder = nodes_path(name);
    options.listen = options.listen ? options.listen : "127.0.0.1:0";
    assert_ok(alder_open(&node, &options, &err));
    return *ARRAY_PUSH(&open_nodes) = node;
}

struct alder_node *nodes_serve(const char *name, struct alder_node *peer)
{
    const char *address = peer ? nodes_address(peer) : NULL;
    return nodes_open(name, (struct alder_options){.serve = true, .peers = {&address, peer != NULL}});
}

pid_t nodes_fork_host(const char *name)
{
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        nodes_open(name, (struct alder_options){.serve = true, .offline = true});
        close(ready[1]);
        for (;;)
            pause();
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    return pid;
}

void nodes_signal_and_wait(pid_t pid, int number)
{
    assert_int_equal(kill(pid, number), 0);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
}

void nodes_close(struct alder_node *node)
{
    for (size_t i = 0; i < open_nodes.count; i++)
        if (open_nodes.items[i] == node)
            ARRAY_REMOVE(&open_nodes, i, 1);
    alder_close(node);
}

const char *nodes_address(struct alder_node *node)
{
    struct alder_error err;
    struct alder_node_info *info;
    assert_ok(alder_node_info(node, &info, &err));
    assert_non_null(info->listen);
    const char *address = keep(info->listen);
    alder_free(info);
    return address;
}

const char *nodes_create(struct alder_node *node, const char *name, struct alder_rules rules)
{
    struct alder_error err;
    char *topic;
    rules.size = sizeof rules;
    assert_ok(alder_topic_create(node, name, &rules, &topic, &err));
    const char *kept = keep(topic);
    alder_free(topic);
    return kept;
}

void nodes_spoil(const char *name, const char *text)
{
    const char *path = nodes_path(name);
    struct buffer file = test_read_file(path);
    const uint8_t *found = memmem(file.data, file.len, text, strlen(text));
    assert_non_null(found);
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, "?", 1, found - file.data), 1);
    close(fd);
    buffer_free(&file);
}

struct alder_message nodes_message(const char *text)
{
    return (struct alder_message)ALDER_OPTIONS(alder_message, .payload = {text, strlen(text)});
}

struct alder_cid nodes_publish(struct alder_node *node, const char *topic, const char *text)
{
    struct alder_error err;
    struct alder_cid cid;
    struct alder_message message = nodes_message(text);
    assert_ok(alder_publish(node, topic, &message, PATIENCE_MS, &cid, &err));
    return cid;
}

void nodes_assert_log(struct alder_node *node, const char *topic, const char *expected)
{
    struct alder_error err;
    struct alder_reader *reader;
    const struct alder_event *event;
    struct buffer all = {0};
    assert_ok(alder_log(&reader, node, topic, NULL, &err));
    enum alder_status status;
    while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK) {
        if (event->kind != ALDER_EVENT)
            continue;
        buffer_append(&all, " ", all.len > 0);
        buffer_append(&all, event->payload.data, event->payload.len);
    }
    alder_reader_close(reader);
    assert_int_equal(status, ALDER_END);
    buffer_append_byte(&all, '\0');
    assert_string_equal((char *)all.data, expected);
    buffer_free(&all);
}

const struct alder_event *nodes_assert_next(struct alder_reader *reader, const char *expected)
{
    struct alder_error err;
    const struct alder_event *event;
    do
        assert_ok(alder_reader_next(reader, &event, PATIENCE_MS, &err));
    while (event->kind != ALDER_EVENT);
    assert_int_equal(event->payload.len, strlen(expected));
    assert_memory_equal(event->payload.data, expected, event->payload.len);
    return event;
}
