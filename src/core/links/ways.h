/* What is known of how to reach nodes: what each has said of itself, and what others have said of it. The two are kept
 * apart, and each teller has a share of the room, so no peer can push out or overwrite another's word. */
#ifndef ALDER_CORE_LINKS_WAYS_H
#define ALDER_CORE_LINKS_WAYS_H

#include "base/array.h"
#include "dht/host.h"

enum { WAYS_ADDRESSES_MAX = 4, WAYS_RELAYS_MAX = 3 };

struct ways {
    struct address addresses[WAYS_ADDRESSES_MAX];
    struct contact relays[WAYS_RELAYS_MAX]; /* One without an address is of use only to a node that is linked to it. */
    uint8_t address_count;
    uint8_t relay_count;
};

/* These two pass over what is there already, and what there is no room for. The first also passes over an address that
 * is narrower than the scope, and the second drops it. */
void ways_add_address(struct ways *ways, const struct address *address, enum address_scope scope);
void ways_add_relay(struct ways *ways, struct contact relay, enum address_scope scope);

/* The items of a list that came on a link of that scope. A failure means that it was malformed. */
enum alder_status ways_read_addresses(struct ways *ways, struct dag_list list, enum address_scope scope);
enum alder_status ways_read_relays(struct ways *ways, struct dag_list list, enum address_scope scope);
/* Each gives a list whose items are in the buffer. */
struct dag_list ways_write_addresses(struct buffer *out, const struct ways *ways);
struct dag_list ways_write_relays(struct buffer *out, const struct ways *ways);

struct word {
    struct node_id node;
    struct node_id teller; /* The node itself, for its own word. */
    struct ways ways;
    struct node_id suspect; /* In an own word: a relay that failed a link which was needed. Otherwise zeros. */
};

struct words {
    ARRAY_OF(struct word) all; /* Oldest first. */
};

static inline bool word_is_own(const struct word *word)
{
    return node_id_equal(&word->node, &word->teller);
}

/* Replaces what that teller said of that node before. Forgets it when memory runs out. */
void words_put(struct words *words, const struct word *word);
/* The words about the node, latest first. Start with NULL. They last until the next words_put. */
const struct word *words_next(const struct words *words, const struct node_id *node, const struct word *previous);

#endif
