#include "core/links/ways.h"

enum {
    WORDS_MAX = 512,
    SHARE_MAX = 128, /* For one teller's hearsay, and for all own words together. */
};

void ways_add_address(struct ways *ways, const struct address *address, enum address_scope scope)
{
    for (size_t i = 0; i < ways->address_count; i++)
        if (address_equal(&ways->addresses[i], address))
            return;
    if (ways->address_count < WAYS_ADDRESSES_MAX && address_scope(address) >= scope)
        ways->addresses[ways->address_count++] = *address;
}

void ways_add_relay(struct ways *ways, struct contact relay, enum address_scope scope)
{
    for (size_t i = 0; i < ways->relay_count; i++)
        if (node_id_equal(&ways->relays[i].id, &relay.id))
            return;
    if (address_scope(&relay.address) < scope)
        relay.address = (struct address){0};
    if (ways->relay_count < WAYS_RELAYS_MAX)
        ways->relays[ways->relay_count++] = relay;
}

enum alder_status ways_read_addresses(struct ways *ways, struct dag_list list, enum address_scope scope)
{
    if (list.count > WAYS_ADDRESSES_MAX)
        return ALDER_MALFORMED;
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++) {
        struct address address = dht_read_address(&reader);
        ways_add_address(ways, &address, scope);
    }
    return dag_finish(&reader);
}

enum alder_status ways_read_relays(struct ways *ways, struct dag_list list, enum address_scope scope)
{
    if (list.count > WAYS_RELAYS_MAX)
        return ALDER_MALFORMED;
    struct dag_reader reader = dag_reader_of(list.items, NULL);
    for (size_t i = 0; i < list.count; i++)
        ways_add_relay(ways, dht_read_contact(&reader), scope);
    return dag_finish(&reader);
}

struct dag_list ways_write_addresses(struct buffer *out, const struct ways *ways)
{
    for (size_t i = 0; i < ways->address_count; i++)
        dht_write_address(out, &ways->addresses[i]);
    return (struct dag_list){ways->address_count, buffer_view(out)};
}

struct dag_list ways_write_relays(struct buffer *out, const struct ways *ways)
{
    for (size_t i = 0; i < ways->relay_count; i++)
        dht_write_contact(out, &ways->relays[i]);
    return (struct dag_list){ways->relay_count, buffer_view(out)};
}

static bool is_of_same_share(const struct word *a, const struct word *b)
{
    return word_is_own(a) ? word_is_own(b) : node_id_equal(&a->teller, &b->teller) && !word_is_own(b);
}

/* The word that has to go for this one, or SIZE_MAX. */
static size_t find_displaced(const struct words *words, const struct word *word)
{
    size_t shared = 0, oldest_shared = SIZE_MAX, oldest_hearsay = SIZE_MAX;
    for (size_t i = words->all.count; i-- > 0;) {
        const struct word *held = &words->all.items[i];
        if (!word_is_own(held))
            oldest_hearsay = i;
        if (!is_of_same_share(word, held))
            continue;
        if (node_id_equal(&held->node, &word->node))
            return i;
        shared++;
        oldest_shared = i;
    }
    if (shared >= SHARE_MAX)
        return oldest_shared;
    return words->all.count >= WORDS_MAX ? oldest_hearsay : SIZE_MAX;
}

void words_put(struct words *words, const struct word *word)
{
    size_t displaced = find_displaced(words, word);
    if (displaced != SIZE_MAX)
        ARRAY_REMOVE(&words->all, displaced, 1);
    (void)ARRAY_APPEND(&words->all, *word, NULL);
}

const struct word *words_next(const struct words *words, const struct node_id *node, const struct word *previous)
{
    for (size_t i = previous ? (size_t)(previous - words->all.items) : words->all.count; i-- > 0;)
        if (node_id_equal(&words->all.items[i].node, node))
            return &words->all.items[i];
    return NULL;
}
