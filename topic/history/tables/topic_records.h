/* Reading a topic's signed records (event/topic_record.h) from any view of a store. Each has a serial, which rises from
 * 1 in the order that this node stored them and lasts across restarts. state.last_record is the latest. A record is
 * never removed.
 *
 * What a read gives is borrowed until the next read or write of a record or a descriptor. Its signature held when it
 * was stored. Every read gives ALDER_END if there is no such record. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_TOPIC_RECORDS_H
#define ALDER_TOPIC_HISTORY_TABLES_TOPIC_RECORDS_H

#include "event/topic_record.h"
#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/layout.h"

struct held_record {
    uint64_t serial;
    struct cid cid;
    struct topic_record record;
};

/* The first after that serial. This is how a part follows what is new. */
enum alder_status records_next(const struct history_view *view, uint64_t after, struct held_record *out,
                               struct alder_error *err);
enum alder_status records_read(const struct history_view *view, uint64_t serial, struct held_record *out,
                               struct alder_error *err);
/* The serial of the record with that CID. */
enum alder_status records_serial_of(const struct history_view *view, const struct cid *cid, uint64_t *serial,
                                    struct alder_error *err);
/* Moves *held, zeroed at first, to the next record of a known kind by (peer, serial). With a peer, only among its own:
 *     for (struct held_record held = {0}; (status = records_next_of(view, kind, NULL, &held, err)) == ALDER_OK;) */
enum alder_status records_next_of(const struct history_view *view, enum topic_record_kind kind,
                                  const struct peer_id *peer, struct held_record *held, struct alder_error *err);

/* For the modules that file them. The number is a topic's, or 0 for the facts that the node remembers. */
enum alder_status records_seek(struct store *store, uint64_t number, uint64_t after, struct held_record *out,
                               struct alder_error *err);
enum alder_status records_unpack(struct held_record *out, uint64_t serial, struct slice value, struct alder_error *err);
struct key records_kind_key(uint64_t topic_number, uint64_t kind, const struct peer_id *peer, uint64_t serial);

#endif
