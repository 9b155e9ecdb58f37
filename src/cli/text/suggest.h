/* Finds what a mistyped word was meant to be. */
#ifndef ALDER_CLI_TEXT_SUGGEST_H
#define ALDER_CLI_TEXT_SUGGEST_H

#include <stddef.h>

/* Set `typed`, offer each known word, then read `best`: NULL if none is close. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t cost;
};

/* Compares the typed word with `known`; if that is the closest so far, `meaning` becomes the best. */
void suggest_offer(struct suggestion *suggestion, const char *known, const char *meaning);

#endif
