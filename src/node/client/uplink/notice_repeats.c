#include "node/client/uplink/notice_repeats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/moment.h"

enum { INTERVAL_FIRST_MS = 2000, INTERVAL_LAST_MS = 10 * 60 * 1000, FORGET_MS = INTERVAL_LAST_MS, SORTS_MAX = 32 };

/* Addresses, CIDs, counts, topics and paths all have a digit, an @ or a slash. */
static void write_sort(char out[ALDER_ERROR_SIZE], const struct alder_notice *notice)
{
    size_t len = (size_t)snprintf(out, ALDER_ERROR_SIZE, "%.32s", notice->kind);
    for (const char *word = notice->message; *word; word += strspn(word, " ")) {
        size_t word_len = strcspn(word, " ");
        if (strcspn(word, "0123456789@/") >= word_len && len + 1 + word_len < ALDER_ERROR_SIZE)
            len += (size_t)snprintf(out + len, ALDER_ERROR_SIZE - len, " %.*s", (int)word_len, word);
        word += word_len;
    }
}

static void forget_quiet_sorts(struct notice_repeats *repeats, uint64_t now_ms)
{
    for (size_t i = repeats->sorts.count; i-- > 0;)
        if (!repeats->sorts.items[i].latest && now_ms >= repeats->sorts.items[i].heard_ms + FORGET_MS)
            ARRAY_REMOVE(&repeats->sorts, i, 1);
}

static struct repeat *find(const struct notice_repeats *repeats, const char *sort)
{
    for (size_t i = 0; i < repeats->sorts.count; i++)
        if (strcmp(repeats->sorts.items[i].sort, sort) == 0)
            return &repeats->sorts.items[i];
    return NULL;
}

bool repeats_hold(struct notice_repeats *repeats, struct alder_notice *notice, uint64_t now_ms)
{
    struct repeat fresh = {.interval_ms = INTERVAL_FIRST_MS, .due_ms = now_ms + INTERVAL_FIRST_MS, .heard_ms = now_ms};
    write_sort(fresh.sort, notice);
    forget_quiet_sorts(repeats, now_ms);
    struct repeat *repeat = find(repeats, fresh.sort);
    if (!repeat && repeats->sorts.count >= SORTS_MAX) { /* A peer can choose some of the words. */
        snprintf(fresh.sort, sizeof fresh.sort, "%s", notice->kind);
        repeat = find(repeats, fresh.sort);
    }
    if (!repeat) {
        if ((repeat = ARRAY_PUSH(&repeats->sorts)))
            *repeat = fresh;
        return false;
    }
    repeat->heard_ms = now_ms;
    /* That one is advice on the network, which more topics add nothing to. */
    if (strcmp(notice->kind, "alone") == 0) {
        free(notice);
        return true;
    }
    free(repeat->latest);
    repeat->latest = notice;
    repeat->held_count++;
    return true;
}

struct alder_notice *repeats_take_due(struct notice_repeats *repeats, uint64_t now_ms, uint64_t *count)
{
    for (size_t i = 0; i < repeats->sorts.count; i++) {
        struct repeat *repeat = &repeats->sorts.items[i];
        struct alder_notice *latest = repeat->latest;
        if (!latest || now_ms < repeat->due_ms)
            continue;
        *count = repeat->held_count;
        repeat->latest = NULL;
        repeat->held_count = 0;
        repeat->interval_ms = min_u64(2 * repeat->interval_ms, INTERVAL_LAST_MS);
        repeat->due_ms = now_ms + repeat->interval_ms;
        return latest;
    }
    return NULL;
}

uint64_t repeats_deadline_ms(const struct notice_repeats *repeats)
{
    uint64_t due_ms = MOMENT_NEVER;
    for (size_t i = 0; i < repeats->sorts.count; i++)
        if (repeats->sorts.items[i].latest)
            due_ms = min_u64(due_ms, repeats->sorts.items[i].due_ms);
    return due_ms;
}

void repeats_free(struct notice_repeats *repeats)
{
    for (size_t i = 0; i < repeats->sorts.count; i++)
        free(repeats->sorts.items[i].latest);
    free(repeats->sorts.items);
}
