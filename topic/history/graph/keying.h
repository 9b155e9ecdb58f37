/* What an open history remembers about a private topic's keys. graph/locks.h and write/keys/ work on it. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_KEYING_H
#define ALDER_TOPIC_HISTORY_GRAPH_KEYING_H

#include "topic/history/tables/topic_keys.h"
#include "topic/rules/grant.h"

/* While this stays the same, so do the epoch and the recipients. Zeroed is unlike any. */
struct audience_stamp {
    uint64_t audience;
    uint64_t last_fact;
    uint64_t keyring;
};

/* Zeroed is empty. Apart from in_touch it is all forgotten when a commit fails. */
struct keying {
    struct topic_keys opened;
    bool in_touch;

    /* The key that new events take. */
    struct sending {
        enum { SENDING_NONE, SENDING_FRESH, SENDING_OF_EPOCH } kind;
        struct cipher_key key;
        struct key_epoch epoch;
        struct audience_stamp stamp;
        uint64_t choices;
    } sending;
    bool has_fresh; /* There may be fresh keys to grant. */
    uint64_t paused_until_ms;

    struct audience_stamp served; /* The recipients of that time have been given what this node owes them. */
    uint64_t answer_due_ms;       /* While there are wishes to answer. */
    bool has_wishes, has_new_wishes;

    bool has_locks;         /* There may be events here that cannot be opened. */
    bool locks_due;         /* A key may have come for them, */
    uint64_t tried_keyring; /* or an identity, if the keyring has changed since. */
    bool has_new_locks;     /* Since this node last thought of wishing. */
    uint64_t wish_due_ms;
};

#endif
