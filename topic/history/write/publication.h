/* What is handed in to be published. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_PUBLICATION_H
#define ALDER_TOPIC_HISTORY_WRITE_PUBLICATION_H

#include "event/event.h"

/* What an author wants said. Borrowed; empty slices are absent. */
struct draft {
    struct slice payload;
    struct slice subject;
    struct slice headers;   /* See event/headers.h. */
    struct slice file;      /* An encoded description (event/file.h), of a file that is in the data folder. */
    struct cid file_digest; /* Of its plain text, by which a retry is known. It is never published. */
    struct cid parent;      /* Under CUSTOM only; none for null. */
    struct cid deletes;     /* Unless none, this event or waiting request is to be deleted, and the rest is empty. */
    enum write_kind write;  /* A write needs a subject, and an unset has no payload or file. */
};

/* One event to be: the publisher's own draft, or someone's request. */
struct publication {
    struct draft draft;
    struct slice request; /* In place of the draft. The caller has checked its signature. */
    struct slice key;     /* If this publisher has published under it before, that event is the result. */
    uint64_t session;     /* Unless 0, the same goes for (session, sequence). Keys and sequences last as their seal. */
    uint64_t sequence;

    /* Set for those that are taken. A request that a standing seal holds already gives that event. */
    struct cid cid;
    uint64_t arrival; /* Of its seal. */
    bool is_taken;    /* It has no seal here, but is sealed in an inbox that this node only sends to. */
};

#endif
