/* Storing and dropping tallies, and the keys under which a shared group makes its marks. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_TALLYING_H
#define ALDER_TOPIC_HISTORY_WRITE_TALLYING_H

#include "event/cipher.h"
#include "topic/history/tables/tallies.h"

struct history;

/* Whether that key may be a worker: its peer may publish or is a listed reader, and it is no revoked device. */
bool history_may_work(const struct history *history, const struct peer_id *peer, const struct peer_id *device);
/* For another node's tally: ALDER_REJECTED unless its signer may work, and ALDER_LIMIT if there is no room for it. */
enum alder_status history_check_tally(struct history *history, const struct tally *tally, struct alder_error *err);
/* Does nothing if the tally is held already. The caller has checked its topic and signature. */
enum alder_status history_add_tally(struct history *history, const struct tally *tally, struct alder_error *err);
/* For a tally that is held, and does not borrow from the store. */
enum alder_status history_drop_tally(struct history *history, const struct tally *tally, struct alder_error *err);

/* ALDER_END if this node cannot open the key. An id of zeros, for events that have no key, gives a secret of zeros. */
enum alder_status history_find_mark_key(struct history *history, const struct key_id *id, struct cipher_key *out,
                                        struct alder_error *err);

#endif
