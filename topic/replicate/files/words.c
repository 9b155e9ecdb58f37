#include "topic/replicate/files/words.h"

void words_add(struct message_list *list, struct word word)
{
    dag_write_array(&list->items, 2);
    dag_write_bytes(&list->items, (struct slice){word.file.bytes, FILE_ID_SIZE});
    dag_write_uint(&list->items, word.stance);
    list->count++;
}

struct word words_read(struct dag_reader *items)
{
    struct word word;
    message_read_tuple(items, 2);
    dag_read_fixed(items, word.file.bytes, FILE_ID_SIZE);
    uint64_t stance = dag_read_uint(items);
    word.stance = stance <= STANCE_WHOLE ? (enum stance)stance : STANCE_DECLINES;
    return word;
}

bool words_send(const struct words *words, const struct trader *to, enum words_kind kind,
                const struct message_list *list)
{
    if (list->count == 0 || !trader_has_room(words->traders, to, REPLICA_CONTROL))
        return false;
    struct message message = {.type = MESSAGE_FILES, .reason = kind};
    memcpy(message.holder, words->holder, HOLDER_SIZE);
    env_send_list(words->traders->env, &to->contact.id, message, list);
    return true;
}

size_t words_send_one(const struct words *words, const struct trader *to, enum words_kind kind, struct word word)
{
    SCOPED_LIST struct message_list list = {0};
    words_add(&list, word);
    size_t count = 0;
    FOR_EACH_TRADER (trader, words->traders) {
        count += (to == NULL || trader == to) && words_send(words, trader, kind, &list);
    }
    return count;
}
