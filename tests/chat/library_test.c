/* The chat calls of alder.h, between two identities of one offline node. */
#include <string.h>

#include "alder.h"
#include "tests/support/test.h"

enum { PATIENCE_MS = 60000 };

static struct alder_error err;
static char *folder, *topic;
static struct alder_node *node;
static struct alder_peer bob;

static int open_node(void **state)
{
    (void)state;
    folder = test_make_folder();
    assert_ok(alder_open(&node, &(struct alder_options)ALDER_OPTIONS(alder_options, .folder = folder, .offline = true),
                         &err));
    assert_ok(alder_identity_new(node, "bob", &bob, &err));
    assert_ok(alder_conversation_with(node, NULL, "bob", &topic, &err));
    return 0;
}

static int close_node(void **state)
{
    (void)state;
    alder_free(topic);
    alder_close(node);
    test_remove_folder(folder);
    return 0;
}

static void say(const char *as, const char *where, size_t times)
{
    struct alder_publisher *publisher;
    const struct alder_message message = ALDER_OPTIONS(alder_message, .as = as, .payload = {"hi", 2});
    assert_ok(alder_publisher_open(&publisher, node, where, NULL, &err));
    for (size_t i = 0; i < times; i++)
        assert_ok(alder_publisher_add(publisher, &message, true, &err));
    for (size_t i = 0; i < times; i++)
        assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
}

static uint64_t unread_of(const char *as)
{
    struct alder_conversations *list;
    assert_ok(alder_conversations(node, as, &list, &err));
    assert_int_equal(list->count, 1);
    uint64_t unread = list->items[0]->unread;
    alder_free(list);
    return unread;
}

static void each_identity_has_its_own_read_mark_which_never_goes_back(void **state)
{
    (void)state;
    say("bob", topic, 3);
    say(NULL, topic, 1);
    assert_int_equal(unread_of(NULL), 3);
    assert_int_equal(unread_of("bob"), 1);

    struct alder_reader *log;
    const struct alder_event *first;
    char cursor[ALDER_CURSOR_TEXT_SIZE];
    assert_ok(alder_log(&log, node, topic, NULL, &err));
    assert_ok(alder_reader_next(log, &first, 0, &err));
    alder_event_cursor(cursor, first);
    alder_reader_close(log);
    assert_ok(alder_conversation_mark_read(node, NULL, topic, cursor, &err));
    assert_int_equal(unread_of(NULL), 2);
    assert_ok(alder_conversation_mark_read(node, NULL, topic, NULL, &err));
    assert_ok(alder_conversation_mark_read(node, NULL, topic, cursor, &err));
    assert_int_equal(unread_of(NULL), 0);
    assert_int_equal(unread_of("bob"), 1);
    say("bob", topic, ALDER_UNREAD_MAX + 1);
    assert_int_equal(unread_of(NULL), ALDER_UNREAD_MAX);
}

static void conversations_are_those_of_a_member_latest_first(void **state)
{
    (void)state;
    say(NULL, topic, 1);
    say(NULL, "@open/news", 1);
    assert_ok(alder_topic_create(node, "chat.group.solo", NULL, NULL, &err));
    say(NULL, "chat.group.solo", 1);
    struct alder_conversations *list;
    assert_ok(alder_conversations(node, NULL, &list, &err));
    assert_int_equal(list->count, 2);
    assert_non_null(strstr(list->items[0]->topic, "/chat.group.solo"));
    assert_null(list->items[0]->partner);
    assert_int_equal(list->items[0]->member_count, 1);
    assert_string_equal(list->items[1]->topic, topic);
    assert_memory_equal(list->items[1]->partner, &bob, sizeof bob);
    alder_free(list);
    assert_int_equal(unread_of("bob"), 1);
}

static const struct alder_chat_news *await_news(struct alder_chat *chat, struct alder_chat *other,
                                                enum alder_chat_kind kind)
{
    const struct alder_chat_news *news;
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += 10) {
        while (other && alder_chat_next(other, &news, 0, NULL) == ALDER_OK)
            continue;
        if (alder_chat_next(chat, &news, 10, NULL) == ALDER_OK && news->kind == kind &&
            (kind == ALDER_CHAT_CONVERSATIONS || memcmp(&news->peer, &bob, sizeof bob) == 0))
            return news;
    }
    fail_msg("no news of kind %d", (int)kind);
    return NULL;
}

static void signals_reach_an_invisible_listener(void **state)
{
    (void)state;
    struct alder_chat *mine, *his;
    assert_ok(alder_chat_open(&mine, node,
                              &(struct alder_chat_options)ALDER_OPTIONS(alder_chat_options, .invisible = true), &err));
    assert_ok(alder_chat_watch(mine, "bob", &err));
    assert_ok(alder_chat_typing(mine, topic, false, &err));
    assert_ok(
        alder_chat_open(&his, node, &(struct alder_chat_options)ALDER_OPTIONS(alder_chat_options, .as = "bob"), &err));
    assert_true(await_news(mine, his, ALDER_CHAT_PRESENCE)->active);

    char status[ALDER_STATUS_MAX + 2] = "";
    memset(status, 'z', ALDER_STATUS_MAX + 1);
    assert_int_equal(alder_chat_set_status(his, status, &err), ALDER_LIMIT);
    assert_ok(alder_chat_set_status(his, status + 1, &err));
    assert_string_equal(await_news(mine, his, ALDER_CHAT_PRESENCE)->status, status + 1);

    assert_int_equal(alder_chat_typing(his, "@open/news", true, &err), ALDER_INVALID);
    assert_ok(alder_chat_typing(his, topic, true, &err));
    assert_string_equal(await_news(mine, his, ALDER_CHAT_TYPING)->topic, topic);
    assert_ok(alder_chat_typing(his, topic, false, &err));
    assert_false(await_news(mine, his, ALDER_CHAT_TYPING)->active);

    say("bob", topic, 1);
    await_news(mine, his, ALDER_CHAT_CONVERSATIONS);
    alder_chat_close(his);
    assert_false(await_news(mine, NULL, ALDER_CHAT_PRESENCE)->active);
    alder_chat_close(mine);

    struct alder_topic_info *info;
    assert_int_equal(alder_topic_info(node, "presence.me", &info, &err), ALDER_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_identity_has_its_own_read_mark_which_never_goes_back, open_node,
                                        close_node),
        cmocka_unit_test_setup_teardown(conversations_are_those_of_a_member_latest_first, open_node, close_node),
        cmocka_unit_test_setup_teardown(signals_reach_an_invisible_listener, open_node, close_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
