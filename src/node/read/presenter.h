/* Turns stored events into the alder_events that applications see, decrypting those of private topics. */
#ifndef ALDER_NODE_READ_PRESENTER_H
#define ALDER_NODE_READ_PRESENTER_H

#include "node/client/content.h"
#include "node/client/shared/cache.h"
#include "node/client/topics/held.h"
#include "topic/history/read/epoch.h"
#include "topic/history/tables/topic_keys.h"

/* Set `node`, and `only` if one identity alone is to read; zero the rest. */
struct presenter {
    struct alder_node *node;
    const struct identity *only;
    struct keyring keyring; /* Filled once a private topic needs it. */
    struct alder_event event;
    struct alder_peer device;
    struct alder_cid parent;
    struct alder_file file;
    struct epoch epoch; /* Of the last stored item that was shown. */
    struct buffer plain;
    bool shares;                       /* Large decrypted events go in the node's cache, in place of `plain`. */
    const struct cached *shared_plain; /* The last event's. */
    struct lent_texts texts;
    char *request_topic;
};

/* What it takes to read one topic's events. Zeroed is empty. */
struct topic_access {
    struct descriptor *current; /* NULL until an owned topic's rules are here. It may be dropped if they are public. */
    bool shut_out;              /* The current rules let no identity of the presenter's read. */
    struct topic_keys *keys;    /* NULL until an event is encrypted. */
};

/* Lets go of the last event. */
void presenter_rest(struct presenter *presenter);
void presenter_free(struct presenter *presenter);
void topic_access_free(struct topic_access *access);

/* Brings access up to the view's current rules. Cheap if they have not changed. */
enum alder_status presenter_update(struct presenter *presenter, struct topic_access *access,
                                   const struct history_view *view, struct alder_error *err);
/* ALDER_REJECTED, saying why, if the presenter's identities are not among a private topic's readers. */
enum alder_status presenter_check_reader(struct presenter *presenter, const struct descriptor *descriptor,
                                         struct alder_error *err);
/* Decrypts item->event where needed, into memory that is lent until the next call. ALDER_REJECTED without its key;
 * ALDER_MALFORMED if it does not decrypt. */
enum alder_status presenter_decrypt(struct presenter *presenter, struct topic_access *access, struct store *store,
                                    struct replay_item *item, struct alder_error *err);
/* Fills presenter->event from a decrypted item, which it goes on borrowing from, as it does from topic. */
enum alder_status presenter_show(struct presenter *presenter, const char *topic, struct store *store,
                                 const struct replay_item *item, struct alder_error *err);

/* All of that for an encoded request to publish in a held topic. */
enum alder_status presenter_show_request(struct presenter *presenter, const struct cid *topic, struct slice request,
                                         struct alder_error *err);

#endif
