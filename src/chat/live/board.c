#include "chat/live/board.h"

#include "base/moment.h"

static struct board_entry *find(const struct board *board, const struct cid *topic, const struct peer_id *peer)
{
    for (size_t i = 0; i < board->entries.count; i++) {
        struct board_entry *entry = &board->entries.items[i];
        if (cid_equal(&entry->topic, topic) && peer_id_equal(&entry->peer, peer))
            return entry;
    }
    return NULL;
}

enum alder_status board_hear(struct board *board, const struct cid *topic, const struct peer_id *peer,
                             const struct signal *signal, uint64_t now_ms, struct alder_error *err)
{
    struct board_entry *entry = find(board, topic, peer);
    if (!entry && !signal->active)
        return ALDER_OK;
    if (!entry && !(entry = ARRAY_PUSH(&board->entries)))
        return error_no_memory(err);
    bool changed = entry->signal.active != signal->active || strcmp(entry->signal.status, signal->status) != 0;
    *entry = (struct board_entry){*topic, *peer, *signal, now_ms + signal->lasts_ms, entry->unreported || changed};
    return ALDER_OK;
}

bool board_report(struct board *board, uint64_t now_ms, struct board_entry *out)
{
    for (size_t i = 0; i < board->entries.count; i++) {
        struct board_entry *entry = &board->entries.items[i];
        if (!entry->unreported && entry->lapses_ms > now_ms)
            continue;
        if (!entry->unreported)
            entry->signal = (struct signal){0};
        entry->unreported = false;
        *out = *entry;
        if (!entry->signal.active)
            ARRAY_REMOVE(&board->entries, i, 1);
        return true;
    }
    return false;
}

uint64_t board_deadline_ms(const struct board *board)
{
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < board->entries.count; i++)
        if (board->entries.items[i].lapses_ms < deadline_ms)
            deadline_ms = board->entries.items[i].lapses_ms;
    return deadline_ms;
}
