/* What every cmocka program here needs. */
#ifndef ALDER_TESTS_SUPPORT_TEST_H
#define ALDER_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Both expect a `struct alder_error err` in scope, and print its message when they fail. */
#define assert_ok(call) test_check_status((call), ALDER_OK, &err, "", __FILE__, __LINE__)
#define assert_fails(call, status, cause) test_check_status((call), (status), &err, (cause), __FILE__, __LINE__)

/* Fails the test unless the status is the one wanted and the message contains `cause`. */
void test_check_status(enum alder_status got, enum alder_status wanted, const struct alder_error *err,
                       const char *cause, const char *file, int line);

/* The path of a file in the public test data, valid until the next call. Skips the test if it is absent. */
const char *test_fixture_path(const char *relative);

/* Skips the test unless ALDER_SOAK is set. `cost` says why it is left to the long runs. */
void test_needs_soak(const char *cost);

/* How many seeds to play: `soak` if ALDER_SOAK is set, else `usual`, or a fifth of that under a sanitizer. */
uint64_t test_seed_count(uint64_t usual, uint64_t soak);

/* Caps this process's memory and CPU time. A sanitizer maps terabytes, so under one only the time is capped. */
void test_cap_resources(size_t memory_mib, unsigned cpu_seconds);

/* The caller frees the result. */
struct buffer test_read_file(const char *path);
struct buffer test_from_hex(const char *hex);

/* A new empty folder, and its removal with all that it holds. The second frees the path. */
char *test_make_folder(void);
void test_remove_folder(char *path);

#endif
