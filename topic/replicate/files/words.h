/* FILES: where a node stands on some files. Traders tell each other of changes, and answer when they are asked. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_WORDS_H
#define ALDER_TOPIC_REPLICATE_FILES_WORDS_H

#include "topic/replicate/files/books.h"
#include "topic/replicate/files/traders.h"

enum { WORDS_MAX = 64 };

/* The values are those of the wire. */
enum words_kind { WORDS_TELL, WORDS_ASK, WORDS_ANSWER };

struct word {
    struct file_id file;
    enum stance stance;
};

struct words {
    struct traders *traders;
    const uint8_t *holder; /* This node's name in receipts. */
};

void words_add(struct message_list *list, struct word word);
/* A stance of a later release reads as declining. */
struct word words_read(struct dag_reader *items);
/* Returns false, and sends nothing, if the list is empty or the trader's lane is full. */
bool words_send(const struct words *words, const struct trader *to, enum words_kind kind,
                const struct message_list *list);
/* To that trader, or with NULL to all. Returns to how many it went. */
size_t words_send_one(const struct words *words, const struct trader *to, enum words_kind kind, struct word word);

#endif
