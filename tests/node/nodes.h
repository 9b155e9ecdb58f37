/* Real nodes for a test, through alder.h alone: folders, threads, sockets on loopback and SQLite. */
#ifndef ALDER_TESTS_NODE_NODES_H
#define ALDER_TESTS_NODE_NODES_H

#include <sys/types.h>

#include "../support/test.h"
#include "alder.h"

/* Only a bound on a test that is already failing. */
enum { PATIENCE_MS = 60 * 1000 };

/* Each test's folders lie in one that goes with the test, as do the nodes that it leaves open. */
#define NODE_TEST(test) cmocka_unit_test_setup_teardown(test, nodes_set_up, nodes_tear_down)
int nodes_set_up(void **state);
int nodes_tear_down(void **state);

/* Valid until the test ends. */
const char *nodes_path(const char *name);
/* Listens on a free port unless the options say otherwise. */
struct alder_node *nodes_open(const char *name, struct alder_options options);
/* A serving node, joined through another unless that is NULL. */
struct alder_node *nodes_serve(const char *name, struct alder_node *peer);
/* An offline serving node in a child process, to suspend or kill. Call it while this process has no node open. */
pid_t nodes_fork_host(const char *name);
/* Returns once the signal has suspended or ended that child. */
void nodes_signal_and_wait(pid_t pid, int number);
void nodes_close(struct alder_node *node);
/* Both are valid until the test ends. The second gives the canonical spelling. */
const char *nodes_address(struct alder_node *node);
const char *nodes_create(struct alder_node *node, const char *name, struct alder_rules rules);
/* Changes a byte of the text where the file first has it. */
void nodes_spoil(const char *name, const char *text);

struct alder_message nodes_message(const char *text);
struct alder_cid nodes_publish(struct alder_node *node, const char *topic, const char *text);
/* Checks the payloads of the replay, joined by spaces. */
void nodes_assert_log(struct alder_node *node, const char *topic, const char *expected);
/* Waits for a subscription's next event, past any notices, and checks its payload. */
const struct alder_event *nodes_assert_next(struct alder_reader *reader, const char *expected);

#endif
