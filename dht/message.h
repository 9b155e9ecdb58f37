/* The DHT's messages, to and from bytes. */
#ifndef ALDER_DHT_MESSAGE_H
#define ALDER_DHT_MESSAGE_H

#include "dht/records.h"
#include "event/dag.h"

enum {
    DHT_MESSAGE_RECORDS_MAX = 2048,
    DHT_MEMBERS_SHOWN = 12, /* The most members that can be dialled in one answer. A key with so many is popular. */
};

/* The values are those of the wire. */
enum dht_message_type {
    DHT_FIND,  /* Asks for the nodes nearest the key; with a record, stores it and asks for what its kind wants. */
    DHT_FOUND, /* The answer. */
    DHT_STORE, /* Records to hold. */
    DHT_NEWS,  /* Records that the receiver has shown interest in, or contacts that it should know. */
    DHT_MESSAGE_TYPE_COUNT,
};

struct dht_message {
    uint64_t type;
    struct node_id key;
    uint32_t query;           /* FIND: the asker's number for it, which FOUND repeats. */
    uint8_t width;            /* FIND: how many contacts to name. */
    bool fresh;               /* FIND: the record is new, not renewed, so the holder tells those who would care.
                               * Without a record: the sender is merging. */
    uint64_t rank;            /* FIND and FOUND: of the sender's descriptor for the key. */
    struct dag_list contacts; /* Read them with dht_read_contact. */
    struct dag_list records;  /* Read them with dht_read_record. */
};

/* Checks all of it, so reading its lists cannot fail. The result borrows from encoded. */
enum alder_status dht_message_decode(struct dht_message *out, struct slice encoded, struct alder_error *err);
void dht_message_write(struct buffer *out, const struct dht_message *message);

struct address dht_read_address(struct dag_reader *reader);
void dht_write_address(struct buffer *out, const struct address *address);
struct contact dht_read_contact(struct dag_reader *reader);
void dht_write_contact(struct buffer *out, const struct contact *contact);
/* A record travels with the time that it has left. Its kind is RECORD_KIND_COUNT if this release does not know it. */
struct record dht_read_record(struct dag_reader *reader, uint64_t now_ms);
void dht_write_record(struct buffer *out, const struct record *record, uint64_t now_ms);

#endif
