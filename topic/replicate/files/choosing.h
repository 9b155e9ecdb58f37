/* Which blocks of a transfer to ask of which source. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_CHOOSING_H
#define ALDER_TOPIC_REPLICATE_FILES_CHOOSING_H

#include "topic/replicate/files/asks.h"
#include "topic/replicate/files/transfer.h"

enum supply {
    SUPPLY_NONE,
    SUPPLY_UNKNOWN, /* The disk, or a source, has yet to say what it holds. */
    SUPPLY_SOME,    /* Blocks are under way, or a source has some. */
};

/* Of what the transfer lacks in one of its open parts. Asks the sources for their maps of it, if that is due. */
enum supply choosing_find_supply(struct asks *asks, const struct transfer *transfer, struct part *part);
/* Asks each source for as much as its window takes. expects_takers says that more may be about to turn up. */
void choosing_ask(struct asks *asks, const struct transfer *transfer, bool expects_takers);

#endif
