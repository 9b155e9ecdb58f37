#include "tests/support/test.h"

#include <ftw.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void test_check_status(enum alder_status got, enum alder_status wanted, const struct alder_error *err,
                       const char *cause, const char *file, int line)
{
    if (got == wanted && (!*cause || strstr(err->message, cause)))
        return;
    print_error("wanted status %d \"%s\", got %d \"%s\"\n", (int)wanted, cause, (int)got, got ? err->message : "");
    _fail(file, line);
}

const char *test_fixture_path(const char *relative)
{
    static char path[PATH_MAX];
    const char *folder = getenv("ALDER_FIXTURES");
    (void)snprintf(path, sizeof path, "%s/%s", folder ? folder : "../shared/fixtures", relative);
    if (access(path, R_OK) != 0) {
        print_message("SKIP: no public test data at %s\n", path);
        skip();
    }
    return path;
}

void test_needs_soak(const char *cost)
{
    if (getenv("ALDER_SOAK"))
        return;
    print_message("SKIP: %s; set ALDER_SOAK=1\n", cost);
    skip();
}

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(resource, &limit), 0);
    limit.rlim_cur = most < limit.rlim_cur ? most : limit.rlim_cur;
    assert_int_equal(setrlimit(resource, &limit), 0);
}

static const bool sanitized = sizeof ALDER_SANITIZE > 1;

uint64_t test_seed_count(uint64_t usual, uint64_t soak)
{
    return getenv("ALDER_SOAK") ? soak : sanitized ? (usual + 4) / 5 : usual;
}

void test_cap_resources(size_t memory_mib, unsigned cpu_seconds)
{
    lower_limit(RLIMIT_CPU, (rlim_t)cpu_seconds * (sanitized ? 10 : 1));
    if (!sanitized)
        lower_limit(RLIMIT_DATA, (rlim_t)memory_mib << 20);
}

struct buffer test_read_file(const char *path)
{
    struct buffer content = {0};
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("cannot open %s", path);
    uint8_t chunk[4096];
    for (size_t len; (len = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_append(&content, chunk, len);
    assert_int_equal(fclose(file), 0);
    return content;
}

struct buffer test_from_hex(const char *hex)
{
    struct buffer bytes = {0};
    assert_true(buffer_reserve(&bytes, strlen(hex) / 2));
    assert_int_equal(sodium_hex2bin(bytes.data, bytes.capacity, hex, strlen(hex), " \n", &bytes.len, NULL), 0);
    return bytes;
}

char *test_make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = NULL;
    assert_true(asprintf(&path, "%s/alder-test-XXXXXX", parent ? parent : "/tmp") > 0);
    assert_non_null(mkdtemp(path));
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *position)
{
    (void)info;
    (void)kind;
    (void)position;
    return remove(path);
}

void test_remove_folder(char *path)
{
    assert_int_equal(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    free(path);
}
