/* The command line. */
#ifndef SERVER_OPTIONS_H
#define SERVER_OPTIONS_H

typedef struct server_options {
    const char *address;
    const char *name; /* valid UTF-8 */
    int port;
    int workers; /* that compress; the pool has one more */
    int capacity;
    int level;
    int body_limit;
    int connections;
    int queue_wait_ms, deadline_ms, stuck_after_ms;
    int idle_timeout_ms, transfer_timeout_ms, grace_ms;
} server_options;

/* Exits after --help or a bad argument. */
server_options options_parse(int argc, char **argv);

#endif
