/* Stands in for the resolver, so that no query leaves the machine. Only these names exist:
 *   both.test     ::1 and 127.0.0.1
 *   ipv4.test     127.0.0.1, and a query that covers IPv6 is never answered
 *   slow*.test    never answered
 * A final dot makes no difference. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static int look_up_number(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **out)
{
    typeof(getaddrinfo) *real = (typeof(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    return real(host, service, &numeric, out);
}

static bool is_name(const char *host, const char *name)
{
    size_t len = strlen(name);
    return strncasecmp(host, name, len) == 0 && (host[len] == '\0' || strcmp(host + len, ".") == 0);
}

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **out)
{
    int family = hints ? hints->ai_family : AF_UNSPEC;
    while (strncmp(host, "slow", 4) == 0 || (is_name(host, "ipv4.test") && family != AF_INET))
        pause();
    if (!is_name(host, "both.test") && !is_name(host, "ipv4.test"))
        return look_up_number(host, service, hints, out);
    int code = look_up_number(family == AF_INET ? "127.0.0.1" : "::1", service, hints, out);
    return code != 0 || family != AF_UNSPEC ? code : look_up_number("127.0.0.1", service, hints, &(*out)->ai_next);
}
