/* Trying every way to a node that budget_reach has been asked for: its addresses at once, then the relays that it is
 * said to be linked to, then any relay of ours. A way that is slow does not hold up the next for long, and ways that
 * are heard of meanwhile join in, so a false one locks nobody out. */
#ifndef ALDER_CORE_PEERS_RACE_H
#define ALDER_CORE_PEERS_RACE_H

#include "core/peers/book.h"

/* Due at the links' races_ms. Gives a node to which every way has failed, as links_give_up does, and must then be
 * called again. NULL when there is no more to do now. */
struct remote *races_tick(const struct book *book);

#endif
