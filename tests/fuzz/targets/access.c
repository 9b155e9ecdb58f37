/* A gateway's access rules. An input is three lines: a rule, a topic, and the caller's tenant. */
#include <stdio.h>

#include "gateway/access/rules.h"
#include "tests/fuzz/fuzz.h"

static struct alder_error err;

static bool passes(const char *rule, bool allows, const struct caller *caller, const char *topic)
{
    struct access_rules rules = {0};
    bool passed = (!rule || access_add_rule(&rules, allows, rule, &err) == ALDER_OK) &&
                  access_check(&rules, caller, ACCESS_READ, topic, false, &err) == ALDER_OK;
    access_free(&rules);
    return passed;
}

static bool run(struct slice input)
{
    char *rule = fuzz_next_line(&input);
    char *topic = fuzz_next_line(&input);
    char *tenant = fuzz_next_line(&input);
    struct caller caller = {CALLER_TOKEN, .peer = "someone", .device = "phone", .scopes = "read write"};
    snprintf(caller.tenant, sizeof caller.tenant, "%s", tenant);
    bool allowed = passes(rule, true, &caller, topic);
    /* A rule that denies grants nothing, and no rule lets in a caller without a token. */
    assert(!passes(rule, false, &caller, topic) || passes(NULL, false, &caller, topic));
    assert(!passes(rule, true, &(struct caller){CALLER_NOBODY}, topic));
    free(rule);
    free(topic);
    free(tenant);
    return allowed;
}

static void seed(void)
{
    fuzz_add_seed(slice_from_text("read,write @open/notify.${tenant}.# tenant=acme\n@open/notify.acme.x\nacme"));
    fuzz_add_seed(slice_from_text("read news.*\nnews.today"));
}

const struct fuzz_target fuzz_target = {seed, run, 20000};
