/* A set of keys that leaves no copy of them in freed memory. */
#ifndef ALDER_TOPIC_RULES_KEY_SET_H
#define ALDER_TOPIC_RULES_KEY_SET_H

#include "event/cipher.h"

/* Zeroed is empty. */
struct key_set {
    struct cipher_key *items; /* In order of id. */
    size_t count;
    size_t capacity;
};

/* NULL if it is not in the set. Valid until the set changes. */
const struct cipher_key *key_set_find(const struct key_set *set, const uint8_t id[KEY_ID_SIZE]);
enum alder_status key_set_add(struct key_set *set, const struct cipher_key *key, struct alder_error *err);
/* Adds the keys whose secrets are joined in `secrets`. */
enum alder_status key_set_add_secrets(struct key_set *set, struct slice secrets, struct alder_error *err);
/* Wipes them. */
void key_set_free(struct key_set *set);

#endif
