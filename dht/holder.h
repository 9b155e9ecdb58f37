/* Holding records for others: answering, telling earlier announcers of a newcomer, and handing records on. */
#ifndef ALDER_DHT_HOLDER_H
#define ALDER_DHT_HOLDER_H

#include "dht/interests.h"

struct holder {
    const struct dht_options *options;
    const struct routing_table *table;
    const struct interests *interests; /* They are shown what arrives, and their records go into answers. */
    struct records records;
};

void holder_on_find(struct holder *holder, const struct dht_peer *from, const struct dht_message *message,
                    uint64_t now_ms);
void holder_on_store(struct holder *holder, const struct dht_peer *from, const struct dht_message *message,
                     uint64_t now_ms);
/* A look-up of our own has begun, and this node answers it as any other holder would. */
void holder_on_own_search(struct holder *holder, const struct interest *interest, uint64_t now_ms);
/* Gives a new contact the records that it should hold too. */
void holder_hand_on(struct holder *holder, const struct dht_peer *to, uint64_t now_ms);

#endif
