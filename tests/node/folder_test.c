/* The data folder: its names, key files and clock. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "node/folder/clock.h"
#include "node/folder/secrets.h"
#include "nodes.h"

#define HALF "000102030405060708090a0b0c0d0e0f"
#define KEY HALF "101112131415161718191a1b1c1d1e1f"

static unsigned mode_of(const char *name)
{
    struct stat file;
    assert_int_equal(stat(nodes_path(name), &file), 0);
    return file.st_mode & 0777;
}

static void the_folder_and_its_keys_are_private(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("deep/er/a", (struct alder_options){.offline = true});
    nodes_publish(node, "@open/news", "hi");
    assert_int_equal(mode_of("deep/er/a"), 0700);
    assert_int_equal(mode_of("deep/er/a/identities/me.key"), 0600);
    assert_int_equal(mode_of("deep/er/a/control.sock"), 0600);
}

static void the_socket_works_under_a_long_path(void **state)
{
    (void)state;
    char name[401];
    memset(name, 'x', 400);
    name[200] = '/';
    name[400] = '\0';
    nodes_serve(name, NULL);
    struct alder_node *attached = nodes_open(name, (struct alder_options){0});
    nodes_publish(attached, "@open/news", "hi");
    assert_false(alder_is_host(attached));
}

struct racer {
    struct alder_node *node;
    struct alder_peer peer;
    enum alder_status status;
};

static void *resolve_me(void *argument)
{
    struct racer *racer = argument;
    racer->status = alder_peer_resolve(racer->node, NULL, &racer->peer, NULL);
    return NULL;
}

static void racing_first_uses_agree_on_one_identity(void **state)
{
    (void)state;
    struct racer racers[12];
    pthread_t threads[COUNT_OF(racers)];
    for (size_t i = 0; i < COUNT_OF(racers); i++)
        racers[i].node = nodes_open("a", (struct alder_options){0});
    for (size_t i = 0; i < COUNT_OF(racers); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, resolve_me, &racers[i]), 0);
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(racers[i].status, ALDER_OK);
        assert_memory_equal(&racers[i].peer, &racers[0].peer, sizeof racers[0].peer);
    }
}

static void names_stay_inside_the_folder(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *cause; /* NULL if it is a name. */
    } cases[] = {
        {"..", NULL},
        {"[away]|`x`\\^", NULL},
        {"Zo\xc3\xab", NULL},
        {KEY, NULL},
        {KEY "x", "1 to 64 bytes"},
        {"", "1 to 64 bytes"},
        {"../../x", "'/'"},
        {"a:b", "':'"},
        {"bob ", "space"},
        {"a\x1b[2J", "control character"},
        {"a\xc2\x9b", "control character"},
        {"\xff", "not UTF-8"},
        {"open", "meaning of its own"},
        {"Anyone", "meaning of its own"},
        {"nobody", "meaning of its own"},
    };
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (cases[i].cause)
            assert_fails(alder_identity_new(node, cases[i].name, NULL, &err), ALDER_INVALID, cases[i].cause);
        else
            assert_ok(alder_identity_new(node, cases[i].name, NULL, &err));
    }
    assert_fails(alder_identity_new(node, "Zoe\xcc\x88", NULL, &err), ALDER_EXISTS, "already");
    assert_int_equal(mode_of("a/identities/...key"), 0600);
}

static void identities_move_between_folders_and_share_names_with_contacts(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *a = nodes_open("a", (struct alder_options){0}), *b = nodes_open("b", (struct alder_options){0});
    struct alder_peer first, second;
    char *secret, id[ALDER_PEER_TEXT_SIZE];
    assert_ok(alder_peer_resolve(a, NULL, &first, &err));
    assert_ok(alder_identity_export(a, NULL, &secret, &err));
    assert_ok(alder_identity_import(b, "laptop", secret, &second, &err));
    assert_memory_equal(&first, &second, sizeof first);
    assert_ok(alder_identity_import(b, "laptop", secret, NULL, &err));
    secret[20] = secret[20] == '0' ? '1' : '0';
    assert_fails(alder_identity_import(b, "typo", secret, NULL, &err), ALDER_MALFORMED, "mistyped");
    alder_free(secret);

    alder_peer_text(id, &first);
    assert_fails(alder_identity_import(b, "public", id, NULL, &err), ALDER_MALFORMED, "peer id, which is public");
    assert_ok(alder_contact_add(b, "alice", id, &err));
    assert_ok(alder_contact_add(b, "alice", id, &err));
    assert_fails(alder_contact_add(b, "alice", "me", &err), ALDER_EXISTS, "another key");
    assert_fails(alder_contact_add(b, "laptop", id, &err), ALDER_EXISTS, "identity");
    assert_fails(alder_identity_new(b, "alice", NULL, &err), ALDER_EXISTS, "contact");

    struct alder_names *names;
    assert_ok(alder_names(b, &names, &err));
    assert_int_equal(names->count, 3);
    assert_string_equal(names->items[0]->name, "alice");
    assert_true(!names->items[0]->own && names->items[1]->own);
    alder_free(names);
    assert_ok(alder_contact_remove(b, "alice", &err));
    assert_fails(alder_peer_resolve(b, "alice", &second, &err), ALDER_NOT_FOUND, "alice");
}

static void a_key_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        KEY,
        "\xef\xbb\xbf" KEY "\r\n",
        "\n\n  " KEY "\t\n\n",
        "# the ship's key\r\n" KEY " # keep it safe",
        "\"" KEY "\"",
        HALF "\n  101112131415161718191A1B1C1D1E1F\n",
    };
    struct alder_error err;
    struct buffer expected = test_from_hex(KEY);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        uint8_t key[KEY_SIZE] = {0};
        assert_ok(key_text_read(key, KEY_NETWORK, slice_from_text(spellings[i]), &err));
        assert_memory_equal(key, expected.data, KEY_SIZE);
    }
    buffer_free(&expected);
}

static void a_bad_key_is_explained_and_never_quoted(void **state)
{
    (void)state;
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"\n", "it is empty"},        {HALF, "32 digits, expected 64"},
        {KEY "\n" KEY, "128 digits"}, {HALF "g", "character 33"},
        {"\xff\xfe" KEY, "UTF-16"},   {"alder-identity-" KEY, "it is a secret identity key"},
    };
    struct alder_error err;
    uint8_t key[KEY_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(key_text_read(key, KEY_NETWORK, slice_from_text(cases[i].text), &err), ALDER_MALFORMED,
                     cases[i].cause);
        assert_null(strstr(err.message, "0a0b0c"));
    }
}

static uint64_t reading_after(const struct folder *folder, const char *record, bool shared)
{
    struct alder_error err;
    struct folder_clock clock;
    if (record)
        assert_ok(folder_replace(folder, FOLDER_CLOCK, slice_from_text(record), &err));
    assert_ok(folder_clock_load(&clock, folder, &err));
    assert_int_equal(clock.shared, shared);
    uint64_t until_ms;
    assert_ok(folder_clock_record(&clock, folder, NULL, &until_ms, &err));
    return folder_clock_now(&clock).steady_ms;
}

static void the_clock_goes_on_from_its_record_after_a_reboot(void **state)
{
    (void)state;
    struct alder_error err;
    struct folder folder;
    assert_ok(folder_open(&folder, nodes_path("a"), &err));
    assert_in_range(reading_after(&folder, NULL, false), 1, PATIENCE_MS);
    const uint64_t recorded_ms = 900000000000;
    assert_in_range(reading_after(&folder, "another-boot 5 900000000000\n", false), recorded_ms,
                    recorded_ms + PATIENCE_MS);
    assert_in_range(reading_after(&folder, NULL, true), recorded_ms - 10, recorded_ms + PATIENCE_MS);
    assert_in_range(reading_after(&folder, "damaged", false), 1, PATIENCE_MS);
    folder_close(&folder);
}

static void every_handle_reads_the_same_millisecond(void **state)
{
    (void)state;
    struct alder_error err;
    struct folder folder;
    struct folder_clock first, other;
    uint64_t until_ms;
    assert_ok(folder_open(&folder, nodes_path("a"), &err));
    assert_ok(folder_clock_load(&first, &folder, &err));
    assert_ok(folder_clock_record(&first, &folder, NULL, &until_ms, &err));
    bool own_uptime = first.uptime_offset_ms - first.process_offset_ms > 1000;
    for (uint64_t end_ms = folder_clock_now(&first).steady_ms + 30;
         !own_uptime && folder_clock_now(&first).steady_ms < end_ms;) {
        assert_ok(folder_clock_load(&other, &folder, &err));
        assert_int_equal(other.process_offset_ms, first.process_offset_ms);
    }
    folder_close(&folder);
    if (own_uptime) {
        print_message("SKIP: this container's /proc/uptime is not its CLOCK_BOOTTIME\n");
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(the_folder_and_its_keys_are_private),
        NODE_TEST(the_socket_works_under_a_long_path),
        NODE_TEST(racing_first_uses_agree_on_one_identity),
        NODE_TEST(names_stay_inside_the_folder),
        NODE_TEST(identities_move_between_folders_and_share_names_with_contacts),
        cmocka_unit_test(a_key_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_bad_key_is_explained_and_never_quoted),
        NODE_TEST(the_clock_goes_on_from_its_record_after_a_reboot),
        NODE_TEST(every_handle_reads_the_same_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
