/* An input is three lines: a pattern, a name, and what ${user} stands for. */
#include "tests/fuzz/fuzz.h"
#include "topic/select/pattern.h"

static struct alder_error err;

static bool try_pattern(const char *pattern, char separator, const char *name, const char *user)
{
    char *expanded;
    pattern_matches(slice_from_text(pattern), separator, slice_from_text(name));
    if (pattern_expand(&expanded, pattern, separator, &(struct placeholders){.user = user}, &err) != ALDER_OK)
        return false;
    bool matches = pattern_matches(slice_from_text(expanded), separator, slice_from_text(name));
    struct slice head = pattern_literal_head(slice_from_text(expanded), separator);
    assert(!matches || slice_starts_with(slice_from_text(name), head));
    free(expanded);
    return matches;
}

/* A user's name is one literal segment, whatever it holds. */
static void check_value_stays_data(char separator, const char *user)
{
    char *expanded;
    if (pattern_expand(&expanded, "${user}", separator, &(struct placeholders){.user = user}, &err) != ALDER_OK)
        return;
    assert(!pattern_has_wildcards(expanded, separator) && !strchr(expanded, separator));
    free(expanded);
}

static bool run(struct slice input)
{
    char *pattern = fuzz_next_line(&input);
    char *name = fuzz_next_line(&input);
    char *user = fuzz_next_line(&input);
    check_value_stays_data(PATTERN_TOPICS, user);
    check_value_stays_data(PATTERN_SUBJECTS, user);
    int matches = try_pattern(pattern, PATTERN_TOPICS, name, user) + try_pattern(pattern, PATTERN_SUBJECTS, name, user);
    free(pattern);
    free(name);
    free(user);
    return matches > 0;
}

static void seed(void)
{
    fuzz_add_seed(slice_from_text("sensors.*.#\nsensors.hall.heat.max"));
    fuzz_add_seed(slice_from_text("Stores/*/order-*-x*/#\nStores/CA/order-7-xy"));
    fuzz_add_seed(slice_from_text("inbox.${user}.*\ninbox.a%2Eb.new\na.b"));
}

const struct fuzz_target fuzz_target = {seed, run, 30000};
