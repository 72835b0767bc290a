/* The listening socket. */
#ifndef SERVER_LISTENER_H
#define SERVER_LISTENER_H

#include "server.h"

typedef struct listener {
    server *owner;
    int fd;       /* -1 when closed */
    int ceiling;  /* on connections: the option, or for a moment what the system allowed */
    bool watched; /* by epoll, with the listener as its data */
    bool warned;  /* of the present shortage */
} listener;

/* Listens, and prints where. On failure it says why, and the listener still has to be closed. */
bool listener_open(listener *self);

/* Call it before each wait: the socket is in the epoll set only while there is room to accept. */
bool listener_watch(listener *self);

void listener_accept(listener *self);
void listener_close(listener *self);

#endif
