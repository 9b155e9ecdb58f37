/* Naming topics, writing their rules, and moving their histories by archive and backup. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "event/car.h"
#include "node/topic_ref.h"
#include "nodes.h"

static struct alder_node *open_offline(const char *name)
{
    return nodes_open(name, (struct alder_options){.offline = true});
}

static void assert_resolves(struct alder_node *node, const char *typed, const char *expected)
{
    struct alder_error err;
    char *topic;
    assert_ok(alder_topic_resolve(node, typed, &topic, &err));
    assert_string_equal(topic, expected);
    alder_free(topic);
}

static void a_bare_name_is_the_one_held_topic(void **state)
{
    (void)state;
    struct alder_error err;
    char *out;
    struct alder_node *node = open_offline("a");
    assert_fails(alder_topic_resolve(node, "caf\xc3\xa9", &out, &err), ALDER_NOT_FOUND, "@open/");
    const char *topic = nodes_create(node, "caf\xc3\xa9", (struct alder_rules){0});
    assert_resolves(node, "cafe\xcc\x81", topic);
    assert_resolves(node, "@me/caf\xc3\xa9", topic);
    assert_resolves(node, "@open/../../x", "@open/../../x");
    assert_ok(alder_topic_join(node, "@open/caf\xc3\xa9", NULL, &err));
    assert_fails(alder_topic_resolve(node, "caf\xc3\xa9", &out, &err), ALDER_INVALID, "2 topics");
    assert_ok(alder_topic_leave(node, "@open/caf\xc3\xa9", true, &err));
    assert_resolves(node, "caf\xc3\xa9", topic);

    assert_fails(alder_topic_leave(node, "@open/other", false, &err), ALDER_NOT_FOUND, "@open/other");
    assert_fails(alder_topic_resolve(node, "@bob/news", &out, &err), ALDER_INVALID, "bob");
    assert_fails(alder_topic_resolve(node, "@news", &out, &err), ALDER_INVALID, "lacks a name");
    assert_fails(alder_topic_resolve(node, "chat.group.x", &out, &err), ALDER_INVALID, "never open");
}

static void both_sides_name_one_direct_conversation(void **state)
{
    (void)state;
    struct alder_error err;
    char *topic;
    struct alder_node *node = open_offline("a");
    assert_ok(alder_identity_new(node, "bob", NULL, &err));
    assert_ok(alder_topic_resolve(node, "chat.direct.bob:me", &topic, &err));
    assert_resolves(node, "chat.direct.me:bob", topic);
    assert_resolves(node, topic, topic);
    alder_free(topic);
    assert_fails(alder_topic_resolve(node, "chat.direct.me:carol", &topic, &err), ALDER_INVALID, "carol");
}

static void an_invite_link_is_read_as_people_paste_it(void **state)
{
    (void)state;
    static const char *const pasted[] = {
        "alder://[::1]:7,localhost:8/@open/a%20b%2E",
        "  <ALDER://[::1]:7,localhost:8/@open/a%20b%2e>\r\n",
        "\"alder://[::1]:7,local\r\n  host:8/@open/a%20b%2E\",",
        "(alder://%5B::1%5D:7,localhost:8/%40open/a%20b%2E).",
    };
    struct alder_error err;
    struct topic_ref topic;
    for (size_t i = 0; i < COUNT_OF(pasted); i++) {
        struct text_list addresses = {0};
        struct buffer written = {0};
        assert_true(invite_recognize(pasted[i]));
        assert_ok(invite_read(&topic, &addresses, pasted[i], &err));
        assert_string_equal(topic.name.text, "a b.");
        invite_write(&written, &topic, &addresses);
        assert_string_equal((char *)written.data, pasted[0]);
        buffer_free(&written);
        text_list_free(&addresses);
    }
    struct text_list none = {0};
    assert_fails(invite_read(&topic, &none, "alder://localhost:8/@12D3", &err), ALDER_INVALID, "cut short");
    assert_fails(invite_read(&topic, &none, "alder:///@open/a%2", &err), ALDER_INVALID, "percent");
    assert_fails(invite_read(&topic, &none, "alder:///@open/a%00", &err), ALDER_INVALID, "percent");
    assert_fails(invite_read(&topic, &none, "alder:///@open/a see you", &err), ALDER_INVALID, "space");
}

static void an_invite_link_is_all_that_a_newcomer_needs(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_reader *reader;
    char *link;
    struct alder_node *owner = nodes_serve("owner", NULL);
    nodes_publish(owner, nodes_create(owner, "ship's log", (struct alder_rules){0}), "ahoy");
    assert_ok(alder_topic_invite(owner, "ship's log", &link, &err));
    assert_ok(alder_subscribe(&reader, nodes_serve("guest", NULL), link, NULL, &err));
    nodes_assert_next(reader, "ahoy");
    alder_reader_close(reader);
    alder_free(link);
}

static void only_the_owner_writes_rules_and_bad_ones_leave_nothing(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = open_offline("a");
    assert_ok(alder_identity_new(node, "bob", NULL, &err));
    const char *bob = "bob", *topic = nodes_create(node, "mine", (struct alder_rules){0});
    struct alder_rules rules = ALDER_OPTIONS(alder_rules, .as = "bob", .publishers = {&bob, 1});
    assert_fails(alder_topic_create(node, "mine", NULL, NULL, &err), ALDER_EXISTS, "exists already");
    assert_fails(alder_topic_update(node, topic, &rules, &err), ALDER_REJECTED, "or an admin can change the rules");
    assert_fails(alder_topic_update(node, "@open/x", NULL, &err), ALDER_REJECTED, "no owner");
    assert_fails(alder_topic_update(open_offline("b"), topic, NULL, &err), ALDER_REJECTED, "only its owner");

    struct alder_message message = nodes_message("from bob");
    message.as = "bob";
    assert_fails(alder_publish(node, topic, &message, PATIENCE_MS, NULL, &err), ALDER_REJECTED, "not allowed");
    rules.as = NULL;
    assert_ok(alder_topic_update(node, topic, &rules, &err));
    assert_ok(alder_publish(node, topic, &message, PATIENCE_MS, NULL, &err));

    char *out;
    rules.remove = rules.publishers;
    assert_fails(alder_topic_create(node, "absurd", &rules, NULL, &err), ALDER_INVALID, "");
    assert_fails(alder_topic_resolve(node, "absurd", &out, &err), ALDER_NOT_FOUND, "absurd");
}

static size_t reader_count(struct alder_node *node, const char *topic)
{
    struct alder_error err;
    struct alder_topic_info *info;
    assert_ok(alder_topic_info(node, topic, &info, &err));
    size_t count = info->descriptor->readers.count;
    alder_free(info);
    return count;
}

static void a_removed_reader_loses_the_sub_topics_too(void **state)
{
    (void)state;
    static const char *const topics[] = {"chat.group.crew", "typing.crew", "plans", "details"};
    struct alder_error err;
    struct alder_node *node = open_offline("a");
    const char *bob = "bob";
    assert_ok(alder_identity_new(node, bob, NULL, &err));
    nodes_create(node, "chat.group.crew", (struct alder_rules){.readers = {&bob, 1}});
    nodes_create(node, "plans", (struct alder_rules){.under = "chat.group.crew"});
    nodes_create(node, "details", (struct alder_rules){.under = "plans"});
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        assert_int_equal(reader_count(node, topics[i]), 2);
    struct alder_rules removal = ALDER_OPTIONS(alder_rules, .remove = {&bob, 1});
    assert_ok(alder_topic_update(node, "chat.group.crew", &removal, &err));
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        assert_int_equal(reader_count(node, topics[i]), 1);
}

static struct buffer export_topic(struct alder_node *node, const char *topic)
{
    struct alder_error err;
    FILE *file = fopen(nodes_path("topic.car"), "w");
    assert_ok(alder_export(node, topic, fileno(file), NULL, &err));
    fclose(file);
    return test_read_file(nodes_path("topic.car"));
}

static enum alder_status import(struct alder_node *node, struct slice archive, struct alder_import_report *report,
                                struct alder_error *err)
{
    struct alder_import_report *out = NULL;
    int fd = memfd_create("archive", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, archive.data, archive.len, 0), archive.len);
    enum alder_status status = alder_import(node, fd, &out, err);
    close(fd);
    assert_non_null(out);
    *report = *out;
    alder_free(out);
    return status;
}

static struct buffer three_events(void)
{
    struct alder_node *node = open_offline("source");
    const char *topic = nodes_create(node, "notes", (struct alder_rules){0});
    nodes_publish(node, topic, "one");
    nodes_publish(node, topic, "two");
    nodes_publish(node, topic, "three");
    return export_topic(node, topic);
}

static void importing_twice_adds_once(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_import_report report;
    struct buffer archive = three_events();
    struct alder_node *node = open_offline("a");
    assert_ok(import(node, buffer_view(&archive), &report, &err));
    assert_true(report.added == 3 && report.known == 0);
    assert_ok(import(node, buffer_view(&archive), &report, &err));
    assert_true(report.added == 0 && report.known == 3);
    nodes_assert_log(node, "notes", "one two three");
    buffer_free(&archive);
}

static void an_archive_cut_anywhere_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_import_report report;
    struct buffer archive = three_events();
    struct alder_node *node = open_offline("a");
    for (size_t len = 0; len < archive.len; len++)
        assert_fails(import(node, (struct slice){archive.data, len}, &report, &err), ALDER_MALFORMED, "");
    nodes_assert_log(node, "notes", "one two");
    buffer_free(&archive);
}

/* The blocks are the topic id, the descriptor and its seal, then a seal and an event three times. */
enum { SECOND_SEAL = 5, SECOND_EVENT = 6 };

/* Leaves out the blocks from first to last, or with `forge` flips a bit of the first's signature and hashes it again.
 */
static struct buffer altered(struct slice archive, size_t first, size_t last, bool forge)
{
    struct car_reader reader = {0};
    struct car_block block;
    struct buffer out = {0};
    assert_int_equal(car_feed(&reader, archive, NULL), ALDER_OK);
    for (size_t i = 0; car_next(&reader, &block, NULL) == ALDER_OK; i++) {
        if (i == 0)
            car_write_header(&out, (const struct cid *)reader.roots.data, 1);
        if (forge && i == first) {
            uint8_t *key = memmem(block.data.data, block.data.len, "signature", strlen("signature"));
            key[strlen("signature") + 2] ^= 1;
            block.cid = cid_of(block.data);
        }
        if (forge || i < first || i > last)
            car_write_block(&out, &block.cid, block.data);
    }
    car_reader_free(&reader);
    return out;
}

static void an_altered_archive_adds_only_what_verifies(void **state)
{
    (void)state;
    static const struct {
        size_t first, last;
        bool forge;
        enum alder_status status;
        const char *cause;
    } cases[] = {
        {SECOND_EVENT, SECOND_EVENT, false, ALDER_MALFORMED, "its events are missing"},
        {SECOND_SEAL, SECOND_SEAL, false, ALDER_MALFORMED, "builds on is missing"},
        {SECOND_SEAL, SECOND_EVENT, false, ALDER_MALFORMED, "builds on is missing"},
        {SECOND_SEAL, SECOND_SEAL, true, ALDER_REJECTED, "signature"},
    };
    struct alder_error err;
    struct alder_import_report report;
    struct buffer archive = three_events();
    struct alder_node *node = open_offline("a");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer changed = altered(buffer_view(&archive), cases[i].first, cases[i].last, cases[i].forge);
        assert_fails(import(node, buffer_view(&changed), &report, &err), cases[i].status, cases[i].cause);
        assert_non_null(strstr(err.message, "bafyrei"));
        nodes_assert_log(node, "notes", "one");
        buffer_free(&changed);
    }
    buffer_free(&archive);
}

static struct alder_topic_info numbers_of(struct alder_node *node, const char *topic)
{
    struct alder_error err;
    struct alder_topic_info *info;
    assert_ok(alder_topic_info(node, topic, &info, &err));
    struct alder_topic_info numbers = *info;
    alder_free(info);
    return numbers;
}

static void a_retained_window_imports_without_its_beginning(void **state)
{
    (void)state;
    static char text[8 << 10];
    struct alder_error err;
    struct alder_node *a = nodes_serve("a", NULL), *b = nodes_serve("b", a);
    const char *topic = nodes_create(a, "sensor", (struct alder_rules){.retain.bytes = 64 << 10});
    assert_ok(alder_sync(b, topic, 1, PATIENCE_MS, NULL, &err));
    memset(text, 'x', sizeof text - 1);
    for (int published = 0; numbers_of(b, topic).floor_us == 0; assert_true(published++ < 2000)) {
        nodes_publish(a, topic, text);
        assert_ok(alder_wait_stored(a, topic, 1, PATIENCE_MS, NULL, &err));
    }
    struct buffer archive = export_topic(b, topic);
    struct alder_import_report report;
    assert_ok(import(open_offline("c"), buffer_view(&archive), &report, &err));
    assert_true(report.added > 0 && report.refused == 0);
    buffer_free(&archive);
}

static void a_backup_of_a_running_node_is_a_whole_folder(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_serve("a", NULL);
    const char *topic = nodes_create(node, "mine", (struct alder_rules){0});
    nodes_publish(node, topic, "kept");
    assert_ok(alder_contact_add(node, "myself", "me", &err));
    assert_ok(alder_backup(node, nodes_path("copy"), &err));
    assert_fails(alder_backup(node, nodes_path("copy"), &err), ALDER_EXISTS, "not empty");
    nodes_publish(node, topic, "later");

    struct alder_node *copy = open_offline("copy");
    nodes_publish(copy, "@myself/mine", "restored");
    nodes_assert_log(copy, topic, "kept restored");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_bare_name_is_the_one_held_topic),
        NODE_TEST(both_sides_name_one_direct_conversation),
        cmocka_unit_test(an_invite_link_is_read_as_people_paste_it),
        NODE_TEST(an_invite_link_is_all_that_a_newcomer_needs),
        NODE_TEST(only_the_owner_writes_rules_and_bad_ones_leave_nothing),
        NODE_TEST(a_removed_reader_loses_the_sub_topics_too),
        NODE_TEST(importing_twice_adds_once),
        NODE_TEST(an_archive_cut_anywhere_is_refused),
        NODE_TEST(an_altered_archive_adds_only_what_verifies),
        NODE_TEST(a_retained_window_imports_without_its_beginning),
        NODE_TEST(a_backup_of_a_running_node_is_a_whole_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
