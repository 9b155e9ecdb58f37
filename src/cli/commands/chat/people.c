#include "cli/commands/chat/people.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/scope.h"

/* Room for the longest name in quotes, with its accents decomposed. */
enum { SPELLING_SIZE = 256 };

static const char SEPARATORS[] = " ,";

/* How the list up to one offset can be read. */
struct place {
    unsigned readings; /* 2 stands for any more. */
    size_t before;     /* Where the last person but one ends, in the first reading. */
    struct alder_peer peer;
};

static bool resolve(struct alder_node *node, const char *text, size_t len, struct alder_peer *peer)
{
    if (text[0] == ' ' || text[len - 1] == ' ') /* A peer id is read with spaces too, which is no second reading. */
        return false;
    char name[SPELLING_SIZE];
    (void)snprintf(name, sizeof name, "%.*s", (int)len, text);
    return alder_peer_resolve(node, name, peer, NULL) == ALDER_OK;
}

static void add_reading(struct place *places, size_t end, struct place reading)
{
    unsigned readings = places[end].readings + places[reading.before].readings;
    if (places[end].readings == 0)
        places[end] = reading;
    places[end].readings = readings > 1 ? 2 : 1;
}

/* Tries each person that could start at an offset. */
static void read_person(struct place *places, struct alder_node *node, const char *list, size_t before, size_t start)
{
    const char *text = list + start;
    struct place reading = {.before = before};
    for (size_t len = 1; len < SPELLING_SIZE && text[len - 1]; len++) {
        if (text[len] && !strchr(SEPARATORS, text[len]))
            continue;
        if (resolve(node, text, len, &reading.peer))
            add_reading(places, start + len, reading);
        if (len > 2 && text[0] == '"' && text[len - 1] == '"' && resolve(node, text + 1, len - 2, &reading.peer))
            add_reading(places, start + len, reading);
    }
}

static enum alder_status collect(struct people *out, const struct place *places, size_t end, struct alder_error *err)
{
    for (out->count = 0; end > 0; end = places[end].before, out->count++) {
        if (out->count == PEOPLE_MAX)
            return error_set(err, ALDER_LIMIT, "name at most %d people at once, and /add the rest", PEOPLE_MAX);
        alder_peer_text(out->ids[out->count], &places[end].peer);
        out->items[out->count] = out->ids[out->count];
    }
    return ALDER_OK;
}

enum alder_status people_read(struct people *out, struct alder_node *node, const char *list, struct alder_error *err)
{
    size_t len = strlen(list), furthest = 0, last = 0;
    SCOPED_MEMORY struct place *places = calloc(len + 1, sizeof *places);
    if (!places)
        return error_no_memory(err);
    unsigned readings = 0;
    places[0].readings = 1;
    for (size_t end = 0; end <= len; end++) {
        if (places[end].readings == 0)
            continue;
        size_t next = furthest = end + strspn(list + end, SEPARATORS);
        for (size_t start = end + (end > 0); start <= next && start < len; start++) /* A name can start with a comma. */
            read_person(places, node, list, end, start);
        if (next == len) {
            readings += places[end].readings;
            last = end;
        }
    }
    if (readings == 1)
        return collect(out, places, last, err);
    if (readings > 1)
        return error_set(err, ALDER_INVALID, "that can mean different people; put each name in \"quotes\"");
    /* For the node's own words on what is wrong with the name. */
    char name[SPELLING_SIZE];
    struct alder_peer peer;
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(list + furthest, SEPARATORS), list + furthest);
    TRY(alder_peer_resolve(node, name, &peer, err));
    return error_set(err, ALDER_INVALID, "the contacts have just changed; try again");
}
