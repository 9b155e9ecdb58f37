/* A row in the table of an HTTP server. */
#ifndef ALDER_GATEWAY_HTTP_ROUTE_H
#define ALDER_GATEWAY_HTTP_ROUTE_H

#include "gateway/shared/document.h"

struct request;

/* On the loop: answers the request, or parks it. If it fails, it has done neither. */
typedef enum alder_status route_handler(struct request *request, struct alder_error *err);
/* On a worker: puts the answer in request->answer. */
typedef enum alder_status route_work(struct request *request, struct alder_error *err);
/* The same, with the JSON object that is the request's body. */
typedef enum alder_status route_action(struct request *request, struct json_document *body, struct alder_error *err);

struct route {
    const char *method;
    const char *path; /* One '*' may stand for any text, and a second for the last segment. */
    enum {
        FOR_USERS,   /* What they may do depends on the access rules. */
        FOR_CLIENTS, /* The same, but the sign-in link counts for nothing. */
        FOR_ANYONE,
        FOR_MONITORS,
        FOR_ADMINS,
    } audience;
    route_handler *handle; /* One of these three. */
    route_work *work;
    route_action *act;
    const char *type;                   /* Of what `work` answers, if that is not JSON. */
    bool (*has_path)(const char *path); /* Unless NULL, it decides in place of `path`. */
    bool token_may_follow;
    bool gives_events; /* Server-sent ones. */
    bool streams_body; /* `handle` is called before the body, and sets request->sink. */
    bool takes_head;
    bool takes_ticket; /* In place of the sign-in link; see guard_ticket. */
};

#endif
