/* poll for one socket or none, by WSAPoll. */
#ifndef TEST_WINDOWS_POLL_H
#define TEST_WINDOWS_POLL_H

enum { POLLIN = 1 };

struct pollfd {
    int fd;
    short events;
    short revents;
};

int poll_for_reading(int socket, int timeout_ms);

static inline int poll(struct pollfd *watched, int count, int timeout_ms)
{
    return poll_for_reading(count > 0 ? watched->fd : -1, timeout_ms);
}

#endif
