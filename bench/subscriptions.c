/* Holds subscriptions to COUNT topics, and reads one event from each through the node's one descriptor. Then it prints
 * a line, and stays until its input ends. Usage: subscriptions FOLDER COUNT */
#include <alder.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static struct alder_error err;

static void must(enum alder_status status)
{
    if (status == ALDER_OK)
        return;
    (void)fprintf(stderr, "subscriptions: %s\n", err.message);
    exit(1);
}

static long read_dry(struct alder_reader *reader)
{
    long events = 0;
    const struct alder_event *event;
    enum alder_status status;
    while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK)
        events += event->kind == ALDER_EVENT;
    must(status == ALDER_TIMEOUT ? ALDER_OK : status);
    return events;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    struct alder_node *node;
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = argv[1]);
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {"x", 1});
    must(alder_open(&node, &options, &err));
    for (long i = 0; i < count; i++) {
        char topic[32];
        (void)snprintf(topic, sizeof topic, "@open/t.%ld", i);
        struct alder_reader *reader;
        must(alder_subscribe(&reader, node, topic, NULL, &err));
        alder_handle_watch(alder_reader_handle(reader), reader);
        must(alder_publish(node, topic, &message, 10000, NULL, &err));
    }
    for (long events = 0; events < count;) {
        poll(&(struct pollfd){.fd = alder_fd(node), .events = POLLIN}, 1, -1);
        for (struct alder_reader *reader; (reader = alder_ready(node));)
            events += read_dry(reader);
    }
    puts("every event came");
    (void)fflush(stdout);
    return getchar() != EOF;
}
