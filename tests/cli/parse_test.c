#include "cli/options/parse.h"

#include <stdio.h>
#include <string.h>

#include "cli/commands/all.h"
#include "cli/options/config.h"
#include "tests/support/test.h"

/* The command, its arguments and its settings, as one line. */
static void describe(char *out, size_t size, const struct cli *cli)
{
    FILE *text = fmemopen(out, size, "w");
    assert_non_null(text);
    (void)fputs(cli->command->name, text);
    for (size_t i = 0; i < cli->arguments.count; i++)
        (void)fprintf(text, " <%s>", cli->arguments.items[i]);
    for (size_t i = 0; i < cli->settings.count; i++)
        for (size_t j = 0; j < cli->settings.items[i].texts.count; j++)
            (void)fprintf(text, " %s=%s", cli->settings.items[i].option->name, cli->settings.items[i].texts.items[j]);
    assert_int_equal(fclose(text), 0);
}

/* Parses words separated by spaces, applies the folder's alder.ini if there is a folder, and checks that the result is
 * exactly as wanted; or, for a wanted text that starts with '!', that the error contains the rest. */
static void check(const char *line, const char *folder, const char *wanted)
{
    char words[256];
    char *argv[32] = {"alder"};
    int argc = 1;
    (void)snprintf(words, sizeof words, "%s", line);
    for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
        argv[argc++] = word;
    struct cli cli = {.commands = all_commands, .folder = folder};
    struct alder_error err = {0};
    enum alder_status status = parse_command_line(&cli, argc, argv, &err);
    if (status == ALDER_OK && folder)
        status = config_apply(&cli, &err);
    char got[1024] = "";
    if (status == ALDER_OK)
        describe(got, sizeof got, &cli);
    cli_free(&cli);
    if (wanted[0] == '!' ? status != ALDER_INVALID || !strstr(err.message, wanted + 1) : strcmp(got, wanted) != 0)
        fail_msg("'%s': wanted '%s', got '%s%s'", line, wanted, got, err.message);
}

static void options_go_anywhere_in_any_spelling(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--tail 5 -d x log news", "log <news> tail=5 data=x"},
        {"log --tail=5 news -dx --json", "log <news> tail=5 data=x json="},
        {"topic --json create -data x news", "topic create <news> json= data=x"},
        {"--as log pub log", "pub <log> as=log"},
        {"pub news --header a=b --header=c=d", "pub <news> header=a=b header=c=d"},
        {"pub news -- --help", "pub <news> <--help>"},
        {"-dx pub news -d./y", "pub <news> data=x data=./y"},
        {"pub news hi -dx", "pub <news> <hi> data=x"},
        {"pub news -5", "pub <news> <-5>"},
        {"pub news ---", "pub <news> <--->"},
        {"pub news --subject=--json", "pub <news> subject=--json"},
        {"topic create t --linking LAST_SEEN", "topic create <t> linking=LAST_SEEN"},
        {"id", "id"},
        {"id new list", "id new <list>"},
        {"", "help"},
        {"pub --bogus -h", "help <pub>"},
        {"--version", "version"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i][0], NULL, cases[i][1]);
}

static void mistakes_name_the_way_out(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"pbu news", "!did you mean 'pub'?"},
        {"publish news", "!did you mean 'pub'?"},
        {"subscribe news", "!did you mean 'sub'?"},
        {"topics", "!did you mean 'topic'?"},
        {"join news", "!did you mean 'topic join'?"},
        {"topic craete x", "!did you mean 'topic create'?"},
        {"id lsit", "!did you mean 'id list'?"},
        {"group", "!'group' needs one of: list, reset, delete"},
        {"zzzzzz", "!unknown command 'zzzzzz'"},
        {"--json", "!no command"},
        {"log news --tial 3", "!did you mean '--tail'?"},
        {"sub news --tail 3", "!'--tail' is an option of 'log', not of 'sub'"},
        {"pub news -xyz", "!put -- before it"},
        {"pub news -hello", "!'-hello' reads as --help"},
        {"pub news -Very", "!'-Very' reads as --version"},
        {"request shout -done", "!if it is the TEXT, put -- before it"},
        {"log news -hello", "!--help takes no value"},
        {"log news --tail", "!--tail needs a value: --tail N"},
        {"pub news --subject --json", "!--subject needs a value"},
        {"pub news --subject=", "!--subject: the value is empty"},
        {"log news --tail x", "!--tail: 'x' is not a whole number"},
        {"log news --json=yes", "!--json takes no value"},
        {"log news --template a --template b", "!--template is given twice"},
        {"topic create t --linking chain", "!not one of last-seen|custom"},
        {"set prices", "!SUBJECT is missing: alder set TOPIC SUBJECT [VALUE]"},
        {"pub news two words", "!quote one that has spaces"},
        {"status now", "!'status' takes none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i][0], NULL, cases[i][1]);
}

static void an_option_is_a_flag_in_every_command_or_in_none(void **state)
{
    (void)state;
    const struct option *option;
    for (const struct command *const *command = all_commands; *command; command++) {
        for (size_t i = 0; (option = command_option_at(*command, i, true)); i++) {
            assert_ptr_equal(command_option(*command, option->name), option);
            assert_true((option->kind == OPTION_FLAG) == (option->value == NULL));
            for (const struct command *const *other = all_commands; *other; other++) {
                const struct option *namesake = command_option(*other, option->name);
                if (namesake && (namesake->kind == OPTION_FLAG) != (option->kind == OPTION_FLAG))
                    fail_msg("--%s differs between %s and %s", option->name, (*command)->name, (*other)->name);
            }
        }
    }
}

static void check_config(const char *content, const char *line, const char *wanted)
{
    char *folder = test_make_folder();
    char path[512];
    (void)snprintf(path, sizeof path, "%s/alder.ini", folder);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    (void)fputs(content, file);
    assert_int_equal(fclose(file), 0);
    check(line, folder, wanted);
    test_remove_folder(folder);
}

static void the_config_file_reads_alike_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "peer = a:1\npeer = [::1]:2\nlan = true\ntopic-quota = 1G\n",
        "\xef\xbb\xbfpeer = a:1\r\n\r\npeer = [::1]:2\r\nlan = true\r\ntopic-quota = 1G",
        "# mine\rpeer = a:1\rpeer = [::1]:2\rlan =\xc2\xa0true\rtopic-quota = 1G\r",
        "# mine\n[ Node ]\n  Peer=a:1, [::1]:2 ; both\n\tLAN : true # why not\n  topic_quota = \"1G\"\n",
        "peer = 'a:1' '[::1]:2'\nlan = Yes\noffline = no\ntopic-quota = 1G\n[access readers]\nallow = read #\n",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check_config(spellings[i], "node", "node peer=a:1 peer=[::1]:2 lan=true topic-quota=1G");
    check_config("approve = read x ; test \"$x\" = '#'\n", "node", "node approve=read x ; test \"$x\" = '#'");
}

static void the_command_line_wins_over_the_config_file(void **state)
{
    (void)state;
    check_config("keep = 1G\nas = work\n", "id", "id as=work");
    check_config("peer = a:1\nlan = on\n", "node --offline", "node offline=");
    check_config("peer = a:1\nas = work\n", "id --peer b:2 --as home", "id peer=a:1 peer=b:2 as=work as=home");
    check_config("offline = on\n", "node --peer a:1", "node peer=a:1");
}

static void a_bad_config_file_names_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n# x\nlisen = a:1\n", "!alder.ini, line 3: unknown key 'lisen'; did you mean 'listen'?"},
        {"json = true\n", "!line 1: unknown key 'json'"},
        {"lan = yes\r\nkeep = big\r\n", "!line 2: keep: 'big' is not a size"},
        {"lan = maybe\n", "!line 1: lan: 'maybe' is not true or false"},
        {"lan\nbogus = 1\n", "!line 1: expected 'key = value'"},
        {"keep = 1G\nkeep = 2G\n", "!line 2: 'keep' is set twice"},
        {"[nodes]\nlan = yes\n", "!line 2: unknown section [nodes]"},
        {"[node] lan = yes\n", "!line 1: expected '[section]' on a line of its own"},
        {"[gateway]\nnetwork_key = k\n", "!line 2: 'network-key' is under [gateway]; it belongs at the top"},
        {"[access]\noffline = true\n", "!line 2: 'offline' is under [access]"},
        {"[gateway]\nmax-bdy = 1M\n", "!line 2: unknown key 'max-bdy' under [gateway]; did you mean 'max-body'?"},
        {"[gateway]\nmax-body = 1M\nmax-body = 2M\n", "!line 3: 'max-body' is set twice"},
        {"[access]\nanything = goes\n", "!line 2: a rule is"},
        {"[access]\nallow = reed news\n", "!line 2: 'reed' is not an action"},
        {"http = hub\n", "!line 1: http: 'hub' is not HOST:PORT"},
        {"peer = a:1, b:0\n", "!line 1: peer: b:0: a peer's port cannot be 0"},
        {"listen = a:70000\n", "!line 1: listen: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_config(cases[i][0], "id", cases[i][1]);
}

static void the_library_knows_every_key_of_the_command(void **state)
{
    (void)state;
    const struct option *option;
    const struct command *node = parse_command_name(&(struct cli){.commands = all_commands}, "node", NULL);
    for (size_t i = 0; (option = command_option_at(node, i, true)); i++) {
        char content[128];
        (void)snprintf(content, sizeof content, "[gateway]\n%s = 1\n", option->name);
        check_config(content, "id", option->in_config ? "!it belongs at the top" : "!unknown key");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_go_anywhere_in_any_spelling),
        cmocka_unit_test(mistakes_name_the_way_out),
        cmocka_unit_test(an_option_is_a_flag_in_every_command_or_in_none),
        cmocka_unit_test(the_config_file_reads_alike_however_it_was_saved),
        cmocka_unit_test(the_command_line_wins_over_the_config_file),
        cmocka_unit_test(a_bad_config_file_names_its_line),
        cmocka_unit_test(the_library_knows_every_key_of_the_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
