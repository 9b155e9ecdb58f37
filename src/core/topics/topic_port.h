/* A replica's outputs, passed on to the links, the topic's discovery and the driver, and what the replica is owed in
 * return: word of each commit that holds its writes, and a tick when the overlay has room again. */
#ifndef ALDER_CORE_TOPICS_TOPIC_PORT_H
#define ALDER_CORE_TOPICS_TOPIC_PORT_H

#include "core/topics/discovery.h"

/* The context of topic_port_calls. */
struct topic_port {
    struct topic_ports *all;
    struct topic *topic;
    struct discovery *discovery;
    bool stored;  /* Seals were committed since the topic's last turn. */
    bool blocked; /* The replica found the overlay full. */
    bool writing; /* This port is in the list of writers. */
    uint64_t written_serial;
    struct topic_port *next_writer;
};

struct topic_ports {
    struct links *links;
    struct overlay *overlay;
    struct topic_port *writers; /* Those that wait for a commit. No other topic hears of one. */
    struct map waiting;         /* Kept topics that found no room: topic id to the bytes that it needs. */
    uint64_t quiet_on_room_ms;  /* The operator is not told again until then that room has run out. */
};

extern const struct replica_port topic_port_calls;

/* Ticks the replica, if it is due or is owed a tick. */
void topic_port_tick(struct topic_port *port);
/* After the replica has been closed. */
void topic_port_close(struct topic_port *port);
void topic_ports_on_committed(struct topic_ports *ports);
/* Empties the list of writers. The caller tells every replica. */
void topic_ports_on_commit_failed(struct topic_ports *ports);

#endif
