/* Ends the processes that commands leave.
 *
 * Each command has a session of its own, which its children share. A child that leaves the session
 * cannot be traced to its command. But this program adopts it once its parent has gone. */
#ifndef EACH_LEFTOVERS_H
#define EACH_LEFTOVERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Call it before the first command. False, with errno set, if the system does not allow it. */
bool leftovers_adopt(void);

/* Frees the adopted processes that have exited. Only the main thread may call it. */
void leftovers_reap(void);

/* Sends SIGTERM to the processes of a session, and later SIGKILL, and waits for them to go. It
 * passes the time in `pause`. */
void leftovers_end_session(pid_t session, void (*pause)(int ms, void *context), void *context);

/* The same, for all that were adopted. Call it when no command is running. */
void leftovers_end_adopted(void);

#endif
