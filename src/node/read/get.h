/* Finding one stored object by its CID, and reading it if it is an event. */
#ifndef ALDER_NODE_READ_GET_H
#define ALDER_NODE_READ_GET_H

#include "node/read/presenter.h"

/* Set the presenter as it asks, and zero the rest. One serves one search. */
struct object_search {
    struct presenter presenter;
    struct topic_access access;
    struct topic_ref topic;
    struct topic_text topic_text;
    struct buffer storage;
    struct found_object found;  /* Its item is decrypted if the object has an event. */
    struct alder_object object; /* Borrows from the rest. */
};

/* Fails as alder_get does. */
enum alder_status object_search_run(struct object_search *search, const struct alder_cid *cid, struct alder_error *err);
void object_search_free(struct object_search *search);

#endif
