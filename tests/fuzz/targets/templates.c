/* An input is four lines: a template, and the values of the fields a, b and n. {hash} is the bucket of n. */
#include "tests/fuzz/fuzz.h"
#include "topic/select/pattern.h"
#include "topic/select/template.h"

static struct alder_error err;

/* A filter on any of an event's fields matches that event's subject. */
static void check_filters(const struct subject_template *form, const struct template_field fields[3],
                          const char *subject)
{
    for (size_t count = 0; count <= 3; count++) {
        char *filter, *expanded;
        if (template_filter(&filter, form, fields, count, &err) != ALDER_OK)
            continue;
        enum alder_status status = pattern_expand(&expanded, filter, PATTERN_SUBJECTS, &(struct placeholders){0}, &err);
        assert(status == ALDER_OK || status == ALDER_LIMIT);
        if (status == ALDER_OK) {
            assert(pattern_matches(slice_from_text(expanded), PATTERN_SUBJECTS, slice_from_text(subject)));
            free(expanded);
        }
        free(filter);
    }
}

static bool run(struct slice input)
{
    char *lines[4], *subject;
    for (size_t i = 0; i < 4; i++)
        lines[i] = fuzz_next_line(&input);
    bool numeric = lines[3][0] != '\0' && lines[3][strspn(lines[3], "-0123456789")] == '\0';
    struct template_field fields[] = {
        {"a", lines[1], false}, {"b", lines[2][0] ? lines[2] : NULL, false}, {"n", lines[3], numeric}};
    struct subject_template form = {lines[0], strstr(lines[0], "{hash}") ? "n" : NULL, 1000};
    bool valid =
        template_check(&form, &err) == ALDER_OK && template_subject(&subject, &form, fields, 3, &err) == ALDER_OK;
    if (valid) {
        check_filters(&form, fields, subject);
        free(subject);
    }
    for (size_t i = 0; i < 4; i++)
        free(lines[i]);
    return valid;
}

static void seed(void)
{
    fuzz_add_seed(slice_from_text("Stores/{a}/{B}/Order/{hash}/{n}\nCA\n4/2\n-1234567890123456789012"));
    fuzz_add_seed(slice_from_text("x-{a}-{b}/{other}/{hash}\n*#\n\nkey"));
}

const struct fuzz_target fuzz_target = {seed, run, 20000};
