/* Failing allocations. Two real nodes open, publish, receive and read while the Nth allocation fails, for many N.
 * A call may fail only by saying that memory ran out, and must succeed when it is repeated on the same handles.
 *
 * The allocations are alder's own (the linker wraps them) and SQLite's. Not libuv's: it aborts on some failures. */
#include <errno.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "alder.h"
#include "tests/support/test.h"

enum { PATIENCE_MS = 60000, RETRY_MS = 20, SHORT_RUN_SAMPLES = 12, SOAK_SAMPLES = 1500, LONG_BURST = 10 };
enum source { OWN, SQLITE };

/* Allocations from this source fail from number `first` on, `burst` of them. */
static struct {
    _Atomic enum source source;
    atomic_long made, first, burst;
} shortage;

static bool fails(enum source source)
{
    if (source != shortage.source)
        return false;
    long number = shortage.made++ - shortage.first;
    if (number < 0 || number >= shortage.burst)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses the names. */
#define WRAP(type, name, parameters, arguments, failure)                                                               \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        return fails(OWN) ? failure : __real_##name arguments;                                                         \
    }
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, strndup, (const char *text, size_t len), (text, len), NULL)
WRAP(int, vasprintf, (char **out, const char *format, va_list values), (out, format, values), -1)

int __wrap_asprintf(char **out, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int len = __wrap_vasprintf(out, format, values);
    va_end(values);
    return len;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static sqlite3_mem_methods sqlite_memory;

static void *sqlite_allocate(int size)
{
    return fails(SQLITE) ? NULL : sqlite_memory.xMalloc(size);
}

static void *sqlite_resize(void *old, int size)
{
    return fails(SQLITE) ? NULL : sqlite_memory.xRealloc(old, size);
}

static int hook_sqlite(void **state)
{
    (void)state;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
    sqlite3_mem_methods hooked = sqlite_memory;
    hooked.xMalloc = sqlite_allocate;
    hooked.xRealloc = sqlite_resize;
    return sqlite3_config(SQLITE_CONFIG_MALLOC, &hooked);
}

static struct alder_error err;
static unsigned refusals;

/* Whether to make the call again. */
static bool refused(enum alder_status status, const char *call)
{
    if (status == ALDER_OK)
        return false;
    if (!strstr(err.message, "memory") || ++refusals > PATIENCE_MS / RETRY_MS)
        fail_msg("allocation %ld: %s gave status %d: %s", (long)shortage.first, call, (int)status, err.message);
    usleep(RETRY_MS * 1000);
    return true;
}

#define PERSIST(call)                                                                                                  \
    while (refused((call), #call))                                                                                     \
    continue

static struct alder_node *open_node(const char *root, const char *name, const char *peer)
{
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/%s", root, name);
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = folder, .listen = "127.0.0.1:0",
                                                 .serve = true, .peers = {&peer, peer != NULL});
    struct alder_node *node;
    PERSIST(alder_open(&node, &options, &err));
    return node;
}

/* A failure can come after the topic was made. */
static enum alder_status create(struct alder_node *node)
{
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .requesting = ALDER_AUDIENCE_ANYONE);
    enum alder_status status = alder_topic_create(node, "news", &rules, NULL, &err);
    return status == ALDER_EXISTS && refusals > 0 ? ALDER_OK : status;
}

static struct alder_cid publish(struct alder_node *node, const char *topic, const char *text)
{
    struct alder_cid cid;
    struct alder_message message =
        ALDER_OPTIONS(alder_message, .payload = {text, strlen(text)}, .subject = "a/b", .id = text);
    PERSIST(alder_publish(node, topic, &message, PATIENCE_MS, &cid, &err));
    return cid;
}

static void expect(struct alder_reader *reader, const struct alder_cid *cid)
{
    const struct alder_event *event;
    do
        PERSIST(alder_reader_next(reader, &event, PATIENCE_MS, &err));
    while (event->kind == ALDER_CAUGHT_UP);
    if (event->kind != ALDER_EVENT || memcmp(&event->cid, cid, sizeof *cid) != 0)
        fail_msg("allocation %ld: read kind %d at arrival %d, not the next event", (long)shortage.first,
                 (int)event->kind, (int)event->arrival);
}

static void check_stored(struct alder_node *node, const char *topic, const struct alder_cid *cids, size_t count)
{
    struct alder_reader *log;
    PERSIST(alder_log(&log, node, topic, NULL, &err));
    for (size_t i = 0; i < count; i++)
        expect(log, &cids[i]);
    alder_reader_close(log);
    struct alder_verify_report *report;
    PERSIST(alder_verify(node, topic, false, &report, &err));
    if (report->faults != 0 || report->events != count)
        fail_msg("allocation %ld: %d faults and %d events", (long)shortage.first, (int)report->faults,
                 (int)report->events);
    alder_free(report);
}

/* One event comes by sync, one by push, and one by way of a request. Returns the number of allocations. */
static long converse(enum source source, long first, long burst)
{
    char *root = test_make_folder(), *topic;
    refusals = 0;
    shortage.source = source;
    shortage.made = 0;
    shortage.first = first;
    shortage.burst = burst;

    struct alder_node *owner = open_node(root, "owner", NULL);
    PERSIST(create(owner));
    PERSIST(alder_topic_resolve(owner, "news", &topic, &err));
    struct alder_cid cids[3] = {publish(owner, topic, "early")};
    struct alder_node_info *info;
    PERSIST(alder_node_info(owner, &info, &err));

    struct alder_node *member = open_node(root, "member", info->listen);
    struct alder_reader *reader;
    PERSIST(alder_subscribe(&reader, member, topic, NULL, &err));
    expect(reader, &cids[0]);
    cids[1] = publish(owner, topic, "live");
    expect(reader, &cids[1]);
    cids[2] = publish(member, topic, "asked");
    expect(reader, &cids[2]);
    alder_reader_close(reader);
    check_stored(member, topic, cids, COUNT_OF(cids));
    alder_close(member);
    alder_close(owner);

    owner = open_node(root, "owner", NULL);
    check_stored(owner, topic, cids, COUNT_OF(cids));
    alder_close(owner);
    shortage.burst = 0;
    alder_free(info);
    alder_free(topic);
    test_remove_folder(root);
    return shortage.made;
}

/* Spreads the samples evenly over the allocations of a whole conversation. ALDER_SEED shifts them. */
static void sweep(enum source source, long burst)
{
    const char *seed = getenv("ALDER_SEED");
    long total = converse(source, 0, 0);
    long stride = total / (getenv("ALDER_SOAK") ? SOAK_SAMPLES : SHORT_RUN_SAMPLES) + 1;
    unsigned runs = 0, noticed = 0;
    for (long first = (seed ? strtol(seed, NULL, 10) : 0) % stride; first < total; first += stride, runs++) {
        converse(source, first, burst);
        noticed += refusals > 0;
    }
    print_message("%u runs over %ld allocations; in %u a call failed\n", runs, total, noticed);
    assert_true(noticed > 0);
}

static void one_allocation_fails(void **state)
{
    (void)state;
    sweep(OWN, 1);
}

static void several_allocations_in_a_row_fail(void **state)
{
    (void)state;
    sweep(OWN, LONG_BURST);
}

static void an_allocation_in_sqlite_fails(void **state)
{
    (void)state;
    sweep(SQLITE, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_allocation_fails),
        cmocka_unit_test(several_allocations_in_a_row_fail),
        cmocka_unit_test(an_allocation_in_sqlite_fails),
    };
    return cmocka_run_group_tests(tests, hook_sqlite, NULL);
}
