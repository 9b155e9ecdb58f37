/* One message from each line "IDENTITY TOPIC" of stdin, through one node. Once all have been stored elsewhere it prints
 * a line, and stays until SIGTERM. It sends no pointers to inboxes. Usage: users FOLDER KEEPER BYTES */
#include <alder.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINES_MAX = 1024, PATIENCE_MS = 600000 };

static struct alder_error err;
static struct line {
    char identity[64], topic[256];
    struct alder_publisher *publisher;
} lines[LINES_MAX];

static void must(enum alder_status status)
{
    if (status == ALDER_OK)
        return;
    (void)fprintf(stderr, "users: %s\n", err.message);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size_t count = 0, size = strtoul(argv[3], NULL, 10);
    while (count < LINES_MAX && scanf("%63s %255s", lines[count].identity, lines[count].topic) == 2)
        count++;
    struct alder_node *node;
    const char *keeper = argv[2];
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = argv[1], .listen = "127.0.0.1:0",
                                                 .peers = {&keeper, 1}, .fanout_on_write_limit = 1);
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {calloc(1, size), size});
    must(alder_open(&node, &options, &err));
    for (struct line *line = lines; line < lines + count; line++) {
        message.as = line->identity;
        must(alder_publisher_open(&line->publisher, node, line->topic, NULL, &err));
        must(alder_publisher_add(line->publisher, &message, false, &err));
    }
    for (struct line *line = lines; line < lines + count; line++) {
        must(alder_publisher_next(line->publisher, NULL, PATIENCE_MS, &err));
        alder_publisher_close(line->publisher);
        must(alder_wait_stored(node, line->topic, 1, PATIENCE_MS, NULL, &err));
    }
    (void)puts("stored");
    (void)fflush(stdout);
    pause();
    return 0;
}
