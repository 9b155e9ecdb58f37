/* Who is present and who is typing, as their signals say, and which changes are yet to be reported. */
#ifndef ALDER_CHAT_LIVE_BOARD_H
#define ALDER_CHAT_LIVE_BOARD_H

#include "base/array.h"
#include "chat/live/signal.h"
#include "event/cid.h"
#include "event/keys.h"

struct board_entry {
    struct cid topic;
    struct peer_id peer;
    struct signal signal;
    uint64_t lapses_ms;
    bool unreported;
};

/* Zeroed is empty, and free(board.entries.items) releases it. It has only those who are active, or just were. */
struct board {
    ARRAY_OF(struct board_entry) entries;
};

enum alder_status board_hear(struct board *board, const struct cid *topic, const struct peer_id *peer,
                             const struct signal *signal, uint64_t now_ms, struct alder_error *err);
/* Gives one change, lapses included. False if there is none. */
bool board_report(struct board *board, uint64_t now_ms, struct board_entry *out);
uint64_t board_deadline_ms(const struct board *board);

#endif
