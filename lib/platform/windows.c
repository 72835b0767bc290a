/* os.h and the locks of sync.h on Windows, with MinGW-w64. */
#include "platform/sync.h"

#ifdef _WIN32
/* In a unity build, an earlier <windows.h> may have brought in Winsock 1, which is enough. */
#ifndef _WINSOCKAPI_
#include <winsock2.h>
#endif

#include <crew/pool.h>
#include <errno.h>
#include <ntsecapi.h>
#include <stdlib.h>

/* Threads come from winpthreads, but locks do not. Its timed waits follow the wall clock, and its
 * mutexes allocate when they are first taken. The system's own are one pointer each, cannot fail,
 * and need no clean-up. */
int NATIVE(mutex_init)(void **mutex, const void *attributes)
{
    (void)attributes;
    InitializeSRWLock((SRWLOCK *)mutex);
    return 0;
}

int NATIVE(mutex_trylock)(void **mutex) { return !TryAcquireSRWLockExclusive((SRWLOCK *)mutex); }
void NATIVE(mutex_lock)(void **mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void NATIVE(mutex_unlock)(void **mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }
void NATIVE(mutex_destroy)(void **mutex) { (void)mutex; }
void NATIVE(cond_destroy)(void **cond) { (void)cond; }
void NATIVE(cond_broadcast)(void **cond) { WakeAllConditionVariable((CONDITION_VARIABLE *)cond); }

bool crew__cond_init(sync_cond *cond)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)cond);
    return true;
}

/* The system counts a wait in ticks, and may end it early. So the clock says whether time is up. */
bool crew__cond_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    int64_t now = crew__clock();
    if (until <= now)
        return false;
    int64_t ms = (until - now - 1) / NS_PER_MS + 1;
    DWORD timeout = until == NEVER ? INFINITE : (DWORD)(ms < INT32_MAX ? ms : INT32_MAX);
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)cond, (SRWLOCK *)&mutex->mutex, timeout,
                                     0) ||
           crew__clock() < until;
}

int64_t crew__clock(void)
{
    LARGE_INTEGER ticks;
    LARGE_INTEGER rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * NS_PER_SECOND +
           ticks.QuadPart % rate.QuadPart * NS_PER_SECOND / rate.QuadPart;
}

int64_t crew__clock_ceiling(void) { return crew__clock(); }

/* The mask is empty if the process has threads in several groups of processors. */
int crew__cpus_allowed(void)
{
    DWORD_PTR allowed = 0;
    DWORD_PTR present = 0;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != 0)
        return __builtin_popcountll(allowed);
    DWORD active = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return active > 1 ? (int)active : 1;
}

int crew_cpu_count(void) { return crew__cpus_allowed(); }

void *crew__heap_alloc(size_t size) { return malloc(size); }
__attribute__((noinline)) void crew__heap_free(void *block) { free(block); } /* as in posix.c */

void *crew__pages_alloc(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void crew__pages_free(void *block, size_t size)
{
    (void)size;
    VirtualFree(block, 0, MEM_RELEASE);
}

size_t crew__page_size(void)
{
    SYSTEM_INFO about;
    GetSystemInfo(&about);
    return about.dwPageSize;
}

void crew__pages_discard(void *pages, size_t size)
{
    VirtualAlloc(pages, size, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(pages, size); /* pages that are not locked leave the working set */
}

/* Windows has no fork, so the count stays 0 and no thread is ever in a child. */
unsigned crew__fork_count;
bool crew__watch_forks(void) { return true; }
void crew__exit_child(void) { abort(); }

void crew__random_seed(uint64_t seed[2])
{
    if (RtlGenRandom(seed, 2 * sizeof *seed))
        return;
    seed[0] = (uint64_t)crew__clock();
    seed[1] = (uintptr_t)seed;
}

/* select and WSAPoll take only sockets. So the notifier is a UDP socket on the loopback address. It
 * is connected to itself, and so it hears nobody else. */
static bool connect_to_itself(SOCKET own)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *name = (struct sockaddr *)&address;
    int size = sizeof address;
    u_long never_blocks = 1;
    SetHandleInformation((HANDLE)own, HANDLE_FLAG_INHERIT, 0);
    return bind(own, name, size) == 0 && getsockname(own, name, &size) == 0 &&
           connect(own, name, size) == 0 && ioctlsocket(own, (long)FIONBIO, &never_blocks) == 0;
}

/* Winsock counts its start-ups, so this one does not disturb the program's own. */
bool crew__notifier_open(notifier *self)
{
    WSADATA about;
    int error = WSAStartup(MAKEWORD(2, 2), &about);
    if (error == 0) {
        SOCKET own = socket(AF_INET, SOCK_DGRAM, 0);
        self->read_fd = self->write_fd = (int)own; /* a handle has 32 significant bits */
        if (own != INVALID_SOCKET && connect_to_itself(own))
            return true;
        error = WSAGetLastError();
        crew__notifier_close(self);
    }
    errno = error == WSAEMFILE ? EMFILE : error == WSAENOBUFS ? ENOBUFS : ENETDOWN;
    return false;
}

void crew__notifier_fire(const notifier *self) { send((SOCKET)self->write_fd, "", 1, 0); }

/* The datagram may still be on its way. If it came after the clear, the socket would stay readable
 * with no work to do. */
void crew__notifier_clear(const notifier *self)
{
    SOCKET own = (SOCKET)self->read_fd;
    char byte = 0;
    if (recv(own, &byte, 1, 0) < 0)
        select(0, &(fd_set){1, {own}}, NULL, NULL, &(struct timeval){.tv_usec = 100000});
    while (recv(own, &byte, 1, 0) >= 0)
        continue;
}

void crew__notifier_close(const notifier *self)
{
    closesocket((SOCKET)self->read_fd);
    WSACleanup();
}
#endif
