/* What each path does. */
#ifndef SERVER_ROUTES_H
#define SERVER_ROUTES_H

#include "reply.h"
#include "request.h"
#include "server.h"

typedef struct work {
    crew_future *job; /* NULL if the reply is complete already */
    bool is_costly;   /* worth cancelling as soon as the client seems to be gone */
} work;

/* Answers a complete request, or submits the job that will. May take the request's body. */
work routes_begin(const server *owner, request *asked, reply *answer);

/* Completes the reply from its job's result, whose value it takes. */
void routes_finish(crew_result result, reply *answer);

#endif
