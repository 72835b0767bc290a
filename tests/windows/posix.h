/* The few POSIX calls of the tests that MinGW-w64 lacks. It is read before each test's file, and
 * keeps <windows.h> and its many names away from them. */
#ifndef TEST_WINDOWS_POSIX_H
#define TEST_WINDOWS_POSIX_H

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

int gettid(void);

/* On Linux the main thread's id is the process's, and the tests rely on that. */
int main_thread_id(void);
#define getpid main_thread_id

/* winpthreads' own refuses CLOCK_MONOTONIC. This one takes only an absolute time on that clock. */
int sleep_until_time(const struct timespec *until);
#define clock_nanosleep(clock, flags, until, left) sleep_until_time(until)

#define EHWPOISON EWOULDBLOCK /* the highest errno */
#define malloc_usable_size _msize
#define pipe(ends) _pipe(ends, 4096, O_BINARY)

/* Empties a socket, and returns how many datagrams it had. */
int take_datagrams(int socket);

/* As in support/process.h. */
int thread_count(void);
long resident_kib(void);
long peak_resident_kib(void);
size_t malloc_bytes(void);
long times_asleep(int thread_id);

#ifdef __cplusplus
}
#endif

#endif
