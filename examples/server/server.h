/* What the parts of the server share. Jobs read only the options, which are constant. The rest is
 * the I/O thread's, so it needs no lock. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "options.h"

#include <crew/crew.h>
#include <sys/queue.h>

typedef struct server {
    server_options options;
    int epoll_fd;
    crew_loop *loop; /* brings results and time-outs to the I/O thread */
    crew_pool *pool;
    crew_queue *gzip_queue, *health_queue;
    LIST_HEAD(, connection) connections;
    int connection_count;
    bool draining;
    crew_deadline serve_until; /* once it is draining */
} server;

#endif
