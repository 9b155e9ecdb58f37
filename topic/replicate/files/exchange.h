/* A replica's exchange of files. It wires this folder's parts together, and takes each input to its part. They stand in
 * this order, and each uses only those before it: books, traffic, traders, words, locating, parts, serving, asks,
 * transfer, choosing, seeking, saving, fetching, mirroring, handovers.
 *
 * The parts are made when the topic's first file appears, or the first message about one. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_EXCHANGE_H
#define ALDER_TOPIC_REPLICATE_FILES_EXCHANGE_H

#include "topic/replicate/keeping/pins.h"
#include "topic/replicate/mesh/recruit.h"

struct file_exchange {
    struct env *env;
    struct neighbours *neighbours;
    const struct recruit *recruit;
    struct pins *pins;
    const uint8_t *holder; /* This node's name in receipts. */
    struct exchange_parts *parts;
};

void file_exchange_close(struct file_exchange *exchange, const struct alder_error *cause);

void file_exchange_meet(struct file_exchange *exchange, const struct neighbour *neighbour);
void file_exchange_link_up(struct file_exchange *exchange, const struct node_id *node);
/* Its link has gone down, or it is no longer a neighbour. */
void file_exchange_part(struct file_exchange *exchange, const struct node_id *node);
/* The rules of who may join have changed. */
void file_exchange_review(struct file_exchange *exchange);
/* Takes a message of message_is_about_files from any node. */
void file_exchange_receive(struct file_exchange *exchange, const struct contact *from, const struct message *message);
/* Frees what the job took of the node's allowance. */
void file_exchange_end_job(struct replica_node *node, const struct block_job *job);
void file_exchange_on_job(struct file_exchange *exchange, const struct block_job *job,
                          const struct block_outcome *outcome);
void file_exchange_commit_failed(struct file_exchange *exchange);
void file_exchange_tick(struct file_exchange *exchange);

/* As in replica.h. */
enum alder_status file_exchange_want(struct file_exchange *exchange, const struct file_want *want,
                                     struct alder_error *err);
void file_exchange_unwant(struct file_exchange *exchange, uint64_t ticket);
size_t file_exchange_count_coming(const struct file_exchange *exchange);
size_t file_exchange_count_being_taken(const struct file_exchange *exchange);

#endif
