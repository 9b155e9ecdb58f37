/* Publishes an event, then prints the topic's history. Usage: hello FOLDER [HOST:PORT] */
#include <alder.h>
#include <stdio.h>
#include <string.h>

int main(int argc, const char **argv)
{
    const char *topic = "@open/hello", *text = "hello, world";
    struct alder_options options =
        ALDER_OPTIONS(alder_options, .folder = argc > 1 ? argv[1] : "hello-data", .peers = {argv + 2, argc > 2});
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {text, strlen(text)});
    struct alder_node *node = NULL;
    struct alder_reader *reader = NULL;
    const struct alder_event *event;
    struct alder_error err;

    enum alder_status status = alder_open(&node, &options, &err);
    if (status == ALDER_OK)
        status = alder_publish(node, topic, &message, 10000, NULL, &err);
    if (status == ALDER_OK)
        status = alder_log(&reader, node, topic, NULL, &err);
    while (status == ALDER_OK && (status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK)
        if (event->kind == ALDER_EVENT)
            printf("%s %.*s\n", event->created, (int)event->payload.len, (const char *)event->payload.data);
    if (status != ALDER_END)
        fprintf(stderr, "hello: %s\n", err.message);
    alder_reader_close(reader);
    alder_close(node);
    return status != ALDER_END;
}
