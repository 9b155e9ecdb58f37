/* The headers of a download. An input is three lines: a Range header, a file's name, and its type. */
#include "gateway/api/files/labels.h"
#include "gateway/http/range.h"
#include "tests/fuzz/fuzz.h"

static bool check_range(const char *header, uint64_t size)
{
    struct range range = range_parse(header, size);
    assert(range.offset <= size && range.length <= size - range.offset);
    assert(range.kind != RANGE_PART || range.length > 0);
    assert(range.kind != RANGE_WHOLE || range.length == size);
    return range.kind == RANGE_PART;
}

static void check_labels(const struct alder_file *file)
{
    struct labels labels;
    labels_of(&labels, file, false);
    size_t quotes = 0;
    for (const char *at = labels.disposition; *at; at++) {
        assert(*at >= ' ' && *at <= '~' && *at != '/' && *at != '\\');
        quotes += *at == '"';
    }
    assert(quotes == 2 && !strstr(labels.disposition, "=\"."));
    assert(!strstr(labels.type, "ml") && !strstr(labels.type, "script"));
}

static bool run(struct slice input)
{
    char *header = fuzz_next_line(&input);
    char *name = fuzz_next_line(&input);
    char *type = fuzz_next_line(&input);
    check_labels(&(struct alder_file){0, name, type});
    check_range(header, 0);
    check_range(header, 1);
    bool is_part = check_range(header, UINT64_C(1) << 46);
    free(header);
    free(name);
    free(type);
    return is_part;
}

static void seed(void)
{
    fuzz_add_seed(slice_from_text("bytes=0-18446744073709551615\n../caf\xc3\xa9 \"1\".png\nimage/png"));
    fuzz_add_seed(slice_from_text("bytes=-500\nC:\\a\r\xe2\x80\xae.html\ntext/html; charset=utf-8"));
}

const struct fuzz_target fuzz_target = {seed, run, 20000};
