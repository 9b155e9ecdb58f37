#include "net/endpoint.h"

#include "tests/support/test.h"

static void addresses_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"127.0.0.1:4817", "127.0.0.1:4817"},
        {" Box-1.Example.org:080\r\n", "box-1.example.org:80"},
        {"[::1]:65535", "[::1]:65535"},
        {"[2001:DB8::1]", "[2001:db8::1]:4817"},
        {"localhost", "localhost:4817"},
        {":0", "[::]:0"},
        {"::1", "[::1]:4817"},
        {"2001:DB8::1", "[2001:db8::1]:4817"},
        {"Box.Example.:1", "box.example.:1"},
        {"[FE80::1%Wlan0]:7", "[fe80::1%Wlan0]:7"},
        {"fe80::1%2", "[fe80::1%2]:4817"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err;
        struct endpoint endpoint;
        char text[ENDPOINT_TEXT_SIZE];
        assert_ok(endpoint_parse(&endpoint, cases[i][0], &err));
        assert_string_equal(endpoint_to_text(text, &endpoint), cases[i][1]);
    }
}

static void what_is_no_address_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "HOST:PORT"},
        {"host:65536", "the port"},
        {"host:", "the port"},
        {"host:-1", "the port"},
        {"host:80x", "the port"},
        {"::1:4817", "[IPv6]:PORT"},
        {"[::1", "[IPv6]:PORT"},
        {"4817", "no host name"},
        {"1.2.3.256:1", "no host name"},
        {"a b:1", "no host name"},
        {"tcp://a:1", "is not HOST:PORT"},
        {"2001:db8::1:4817", "[2001:db8::1]:4817, or with no port [2001:db8::1:4817]"},
        {"fe80::1%eth0:7", "[fe80::1%eth0]:7"},
        {"[fe80::1]:7", "[fe80::1%eth0]:7"},
        {"[::1%lo]:7", "leave out %lo"},
        {"me@box:7", "write box:7"},
        {"a:1,b:2", "a list"},
        {"/ip4/127.0.0.1/tcp/7", "no slash"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err;
        struct endpoint endpoint;
        assert_fails(endpoint_parse(&endpoint, cases[i][0], &err), ALDER_INVALID, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_as_people_write_them),
        cmocka_unit_test(what_is_no_address_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
