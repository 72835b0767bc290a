/* The functions of posix.h and poll.h. */
#include "support.h"

#ifdef _WIN32
#include <winsock2.h>

#include <psapi.h>
#include <tlhelp32.h>

int gettid(void) { return (int)GetCurrentThreadId(); }

static int main_thread;
__attribute__((constructor)) static void note_main_thread(void) { main_thread = gettid(); }
int main_thread_id(void) { return main_thread; }

int sleep_until_time(const struct timespec *until)
{
    int64_t left = until->tv_sec * INT64_C(1000000000) + until->tv_nsec - crew_now().ns;
    Sleep(left > 0 ? (DWORD)(left / 1000000 + 1) : 0);
    return 0;
}

int poll_for_reading(int socket, int timeout_ms);
int poll_for_reading(int socket, int timeout_ms)
{
    if (socket < 0)
        return (int)SleepEx((DWORD)timeout_ms, FALSE);
    return WSAPoll(&(WSAPOLLFD){.fd = (SOCKET)socket, .events = POLLIN}, 1, timeout_ms);
}

int take_datagrams(int socket)
{
    int count = 0;
    while (recv((SOCKET)socket, (char[1]){0}, 1, 0) >= 0)
        count++;
    return count;
}

int thread_count(void)
{
    HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    int count = 0;
    for (BOOL more = Thread32First(all, &thread); more; more = Thread32Next(all, &thread))
        count += thread.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(all);
    return count;
}

static PROCESS_MEMORY_COUNTERS memory_counters(void)
{
    PROCESS_MEMORY_COUNTERS counters;
    ck_assert(GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters));
    ck_assert_uint_gt(counters.WorkingSetSize, 0);
    return counters;
}

long resident_kib(void) { return (long)(memory_counters().WorkingSetSize / 1024); }

long peak_resident_kib(void) { return (long)(memory_counters().PeakWorkingSetSize / 1024); }

size_t malloc_bytes(void)
{
    size_t bytes = 0;
    for (_HEAPINFO block = {0}; _heapwalk(&block) == _HEAPOK;)
        bytes += block._useflag == _USEDENTRY ? block._size : 0;
    ck_assert_uint_gt(bytes, 0);
    return bytes;
}
#endif
