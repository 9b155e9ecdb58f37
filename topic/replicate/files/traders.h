/* The members with which this node exchanges files: its neighbours, and guests. A guest is linked for files alone, so
 * a popular sender need not make every taker a neighbour. Both ends prove themselves, as they would to join. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_TRADERS_H
#define ALDER_TOPIC_REPLICATE_FILES_TRADERS_H

#include "topic/replicate/mesh/neighbours.h"

enum { SHUNNED_MAX = 16 };

/* The values are those of the wire. */
enum guest_step { GUEST_ASK, GUEST_WELCOME, GUEST_END };

struct trader {
    struct trader *next;
    struct contact contact;
    enum { TRADER_DIALLING, TRADER_PROVING, TRADER_GUEST, TRADER_NEIGHBOUR, TRADER_GONE } phase;
    bool is_new;          /* traders_take_met has yet to give it. */
    bool is_invited;      /* A guest that this node asked. */
    bool is_shunned;      /* It has sent a bad block, and is asked for no other. */
    struct credit credit; /* A guest's. */
    unsigned faults;      /* A guest's. */
    struct rate namings;  /* Members that were invited on its word. */
    uint64_t since_ms;    /* In this phase. */
    uint64_t used_ms;     /* When a block last went either way. */
    uint64_t annexes[];   /* What the other parts keep about it, each in a type of its own. */
};

struct traders {
    struct env *env;
    struct neighbours *neighbours;
    size_t annexes_size;
    struct trader *first;
    struct node_id shunned[SHUNNED_MAX]; /* The latest. */
    size_t shunned_count;
};

static inline void *trader_annex(const struct trader *trader, size_t annex)
{
    return (uint8_t *)trader->annexes + annex;
}

static inline bool trader_is_met(const struct trader *trader)
{
    return trader->phase == TRADER_GUEST || trader->phase == TRADER_NEIGHBOUR;
}

/* The next that is met. Starts from NULL, and ends with it. */
struct trader *traders_next(const struct traders *traders, const struct trader *previous);

#define FOR_EACH_TRADER(name, traders)                                                                                 \
    for (struct trader * (name) = traders_next(traders, NULL); (name) != NULL; (name) = traders_next(traders, name))

/* A guest that is met, or a neighbour, which is entered if need be. Otherwise NULL. */
struct trader *traders_find(struct traders *traders, const struct node_id *id);
/* Whether a member that was invited has yet to answer. */
bool traders_await_guest(const struct traders *traders);

void trader_send(const struct traders *traders, const struct trader *to, const struct message *message);
/* If the lane is full, there will be a tick when it has room. */
bool trader_has_room(const struct traders *traders, const struct trader *trader, enum replica_lane lane);
/* For one that sent what no honest member sends. */
void traders_blame(struct traders *traders, struct trader *trader, const char *cause);
/* The same, and it is asked for no more blocks. */
void traders_shun(struct traders *traders, struct trader *trader, const char *cause);

/* Meeting and parting. */

/* Adds a member to a list that is for that node, and shows it the ways there. */
void traders_name(const struct traders *traders, const struct node_id *to, const struct contact *member,
                  struct message_list *list);
/* Asks the member to trade, unless it does already, or its namer has named too many. */
void traders_invite(struct traders *traders, struct trader *namer, struct contact member);
void traders_on_guest(struct traders *traders, const struct contact *from, const struct message *message);
void traders_link_up(struct traders *traders, const struct node_id *id);
/* The node's link has gone down, or it is no longer a neighbour. */
void traders_lose(struct traders *traders, const struct node_id *id);
/* Judges the guests again, after the rules have changed. */
void traders_review(struct traders *traders);
void traders_tick(struct traders *traders);
/* Says goodbye to the guests. All have then gone. */
void traders_end_all(struct traders *traders);

/* Each gives one trader, once, so that the other parts can be told; then NULL. */
struct trader *traders_take_met(struct traders *traders);
/* The caller ends with trader_free. */
struct trader *traders_take_gone(struct traders *traders);
void trader_free(struct trader *trader);

#endif
