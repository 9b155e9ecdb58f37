#include "topic/replicate/publish/holders.h"

#include "topic/rules/policy.h"

struct holder *holders_find(const struct bookmark_row *row, const uint8_t id[HOLDER_SIZE])
{
    for (size_t i = 0; i < row->holders.count; i++)
        if (memcmp(row->holders.items[i].id, id, HOLDER_SIZE) == 0)
            return &row->holders.items[i];
    return NULL;
}

struct holder *holders_enter(struct bookmark_row *row, const struct message *receipt, size_t room)
{
    struct holder *spare = holders_find(row, receipt->holder);
    if (spare != NULL)
        return spare;
    for (size_t i = 0; i < row->holders.count; i++) {
        struct holder *holder = &row->holders.items[i];
        if (!holder->agrees && (spare == NULL || holder->arrival < spare->arrival))
            spare = holder;
    }
    if (row->holders.count < room)
        spare = ARRAY_PUSH(&row->holders);
    else if (spare != NULL && receipt->mark != 0 && spare->arrival >= receipt->mark)
        spare = NULL;
    if (spare != NULL) {
        *spare = (struct holder){0};
        memcpy(spare->id, receipt->holder, HOLDER_SIZE);
    }
    return spare;
}

void holders_take_back(struct coverage *coverage, struct holder *holder)
{
    const struct bookmark_row *row = &coverage->bookmark->row;
    uint64_t taken = holder->arrival, others = 0;
    holder->arrival = 0;
    holder->agrees = false;
    for (size_t i = 0; i < row->holders.count; i++)
        others = max_u64(others, row->holders.items[i].arrival);
    if (others < taken)
        coverage_retreat(coverage, others);
    bookmark_change(coverage->bookmark, true);
    coverage->env->progressed = true;
}

void holders_place(struct coverage *coverage, const uint8_t id[HOLDER_SIZE], const struct address *address)
{
    const struct bookmark_row *row = &coverage->bookmark->row;
    for (size_t i = 0; address->port != 0 && i < row->holders.count; i++) {
        struct holder *holder = &row->holders.items[i];
        bool was_here = memcmp(&holder->address, address, sizeof *address) == 0;
        if (memcmp(holder->id, id, HOLDER_SIZE) == 0) {
            holder->address = *address;
            if (!was_here)
                bookmark_change(coverage->bookmark, false);
        } else if (was_here) {
            holder->address = (struct address){0};
            holders_take_back(coverage, holder);
        }
    }
}

void holders_note_met(struct holder *holder, const struct neighbour *neighbour, const struct descriptor *rules)
{
    const struct credit *credit = &neighbour->credit;
    holder->address = neighbour->member.contact.address;
    for (size_t i = 0; rules != NULL && i < credit->readers.count + credit->givers.count; i++) {
        const struct peer_id *peer =
            i < credit->readers.count ? &credit->readers.items[i] : &credit->givers.items[i - credit->readers.count];
        if (policy_may_read(rules, peer))
            holder->reader = *peer;
    }
}

void holders_review(struct coverage *coverage, const struct descriptor *rules)
{
    const struct bookmark_row *row = &coverage->bookmark->row;
    for (size_t i = 0; i < row->holders.count; i++) {
        struct holder *holder = &row->holders.items[i];
        if (!peer_id_is_none(&holder->reader) && !policy_may_read(rules, &holder->reader)) {
            holder->reader = (struct peer_id){{0}};
            holders_take_back(coverage, holder);
        }
    }
}

void holders_note_revocation(struct coverage *coverage, const struct peer_id *peer)
{
    const struct bookmark_row *row = &coverage->bookmark->row;
    for (size_t i = 0; i < row->holders.count; i++)
        if (peer_id_equal(&row->holders.items[i].reader, peer))
            holders_take_back(coverage, &row->holders.items[i]);
}
