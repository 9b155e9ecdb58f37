#include "cli/text/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"

enum { WORD_MAX = 40, PREFIX_MIN = 3 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t edits[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t replacing = edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            edits[i][j] = min_size(replacing, min_size(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                edits[i][j] = min_size(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    }
    return edits[a_len][b_len];
}

void suggest_offer(struct suggestion *suggestion, const char *known, const char *meaning)
{
    size_t typed_len = strlen(suggestion->typed);
    size_t len = strlen(known);
    if (typed_len > WORD_MAX || len > WORD_MAX)
        return;
    size_t shorter = min_size(typed_len, len);
    size_t edits = edit_distance(suggestion->typed, typed_len, known, len);
    size_t cost = edits <= (shorter < 6 ? 1 : 2) ? 2 * edits : SIZE_MAX;
    /* "publish" for "pub", or "part" for "partition", ranks between one edit and two. */
    if (shorter >= PREFIX_MIN && strncasecmp(suggestion->typed, known, shorter) == 0)
        cost = min_size(cost, 3);
    if (cost != SIZE_MAX && (!suggestion->best || cost < suggestion->cost)) {
        suggestion->best = meaning;
        suggestion->cost = cost;
    }
}
