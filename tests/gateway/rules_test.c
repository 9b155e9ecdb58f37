#include "gateway/access/rules.h"
#include "tests/support/test.h"

#define ALICE "12D3KooWAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
#define BOB "12D3KooWBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB"

static const struct caller alice = {CALLER_TOKEN, ALICE, .identity = "alice", .device = "phone", .tenant = "acme"};
static const struct caller bob = {CALLER_TOKEN, BOB, .identity = "bob", .scopes = "ops admin"};
static const struct caller anonymous = {CALLER_ANONYMOUS, .peer = ALICE};
static const struct caller nobody = {CALLER_NOBODY, .peer = ALICE};
static const struct caller owner = {CALLER_OWNER, .peer = ALICE};

enum { NEITHER = 0, READ = ACCESS_READ, WRITE = ACCESS_WRITE, BOTH = READ | WRITE };

static void rules_decide_who_reads_and_writes(void **state)
{
    (void)state;
    static const struct {
        const char *allow, *deny;
        const struct caller *caller;
        const char *target;
        unsigned granted;
    } cases[] = {
        {NULL, NULL, &alice, "news", NEITHER},
        {"read news.#", NULL, &alice, "news", READ},
        {"WRITE , Read news.*", NULL, &alice, "news.today", BOTH},
        {"read,write news.*", NULL, &alice, "news.today.late", NEITHER},
        {"read,write #", "write news.#", &alice, "news.today", READ},
        {"read notify.${user}", NULL, &alice, "notify.alice", READ},
        {"read notify.${user}", NULL, &alice, "notify." ALICE, READ},
        {"read notify.${user}", NULL, &bob, "notify.alice", NEITHER},
        {"read ${tenant}.${device}", NULL, &alice, "acme.phone", READ},
        {"read audit.${tenant}", NULL, &bob, "audit.", NEITHER},
        {"read # tenant=acme device=phone user=alice", NULL, &alice, "a", READ},
        {"read # tenant=acme device=laptop", NULL, &alice, "a", NEITHER},
        {"read # scope=ops", NULL, &bob, "a", READ},
        {"read # scope=op", NULL, &bob, "a", NEITHER},
        {"read news", NULL, &alice, "@" BOB "/news", READ},
        {"read @open/news", NULL, &alice, "@" BOB "/news", NEITHER},
        {"read @" BOB "/#", NULL, &alice, "@" BOB "/news", READ},
        {"read @" BOB "/#", NULL, &alice, "news", NEITHER},
        {"write @${user}/#", NULL, &alice, "@" ALICE "/news", WRITE},
        {"write @${user}/#", NULL, &alice, "@" BOB "/news", NEITHER},

        {NULL, NULL, &alice, "@open/chat.direct." ALICE ":" BOB, BOTH},
        {NULL, NULL, &bob, "typing.alice:bob", BOTH},
        {"read,write #", NULL, &bob, "chat.direct.alice:bobby", NEITHER},
        {NULL, NULL, &alice, "chat.inbox.alice", BOTH},
        {"read,write #", NULL, &bob, "chat.inbox.alice", NEITHER},
        {"read,write #", NULL, &bob, "chat.inbox.alice.archive", NEITHER},
        {NULL, NULL, &alice, "presence.alice", BOTH},
        {"write #", NULL, &bob, "presence.alice", READ},
        {NULL, "read presence.*", &bob, "presence.alice", NEITHER},
        {"read,write #", NULL, &alice, "chat.group.team", NEITHER},
        {"write #", NULL, &alice, "system.maintenance", READ},
        {NULL, NULL, &bob, "system.maintenance", BOTH},

        {NULL, "write frozen", &anonymous, "@open/news", BOTH},
        {NULL, "write frozen", &anonymous, "frozen", READ},
        {"read,write #", NULL, &anonymous, "@" ALICE "/news", NEITHER},
        {"read,write #", NULL, &anonymous, "chat.inbox." ALICE, NEITHER},
        {"read,write #", NULL, &nobody, "news", NEITHER},
        {NULL, "read,write #", &owner, "@" BOB "/news", BOTH},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err;
        struct access_rules rules = {0};
        if (cases[i].allow)
            assert_ok(access_add_rule(&rules, true, cases[i].allow, &err));
        if (cases[i].deny)
            assert_ok(access_add_rule(&rules, false, cases[i].deny, &err));
        unsigned granted = NEITHER;
        for (enum access_action action = ACCESS_READ; action <= ACCESS_WRITE; action++)
            if (access_check(&rules, cases[i].caller, action, cases[i].target, false, &err) == ALDER_OK)
                granted |= action;
        access_free(&rules);
        if (granted != cases[i].granted)
            fail_msg("case %zu, %s: granted %u, not %u", i, cases[i].target, granted, cases[i].granted);
    }
}

static void a_bad_rule_names_its_fault_and_adds_nothing(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "'' is not an action"},
        {"news.#", "'news.#' is not an action"},
        {"read,", "'' is not an action"},
        {"read", "a pattern must follow"},
        {"read @open", "a pattern must follow"},
        {"read @bob/news", "not 'open', ${user} or a peer id"},
        {"read a.#.b", "#"},
        {"read ${group}", "group"},
        {"read write news", "'news' is not user="},
        {"read news # everybody", "a comment starts with ';'"},
        {"read news scope=", "with a value"},
        {"read news user=a,b", "takes one value"},
        {"read news user=a user=b", "takes one value"},
    };
    struct access_rules rules = {0};
    struct alder_error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(access_add_rule(&rules, true, cases[i][0], &err), ALDER_INVALID, cases[i][1]);
    assert_int_equal(rules.all.count, 0);
    access_free(&rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_decide_who_reads_and_writes),
        cmocka_unit_test(a_bad_rule_names_its_fault_and_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
