/* Windows does not tell what a thread waits for. So the linker sends waits and wake-ups through
 * this file, which keeps a record of them. */
#include "support.h"

#ifdef _WIN32
#include <windows.h>

typedef struct sleeper {
    int thread_id;
    const void *awaited; /* NULL from the moment that it is woken */
    long sleeps;
} sleeper;

enum { MOST_SLEEPERS = 4096 };

static SRWLOCK record_lock;
static sleeper sleepers[MOST_SLEEPERS];
static int sleeper_count;

static sleeper *record_of(int thread_id)
{
    for (int i = 0; i < sleeper_count; i++)
        if (sleepers[i].thread_id == thread_id)
            return &sleepers[i];
    if (sleeper_count == MOST_SLEEPERS)
        abort();
    sleepers[sleeper_count].thread_id = thread_id;
    return &sleepers[sleeper_count++];
}

static void note_woken(const void *cond)
{
    for (int i = 0; i < sleeper_count; i++)
        if (sleepers[i].awaited == cond)
            sleepers[i].awaited = NULL;
}

static void note_awaited(const void *cond)
{
    sleeper *record = record_of(gettid());
    record->awaited = cond;
    record->sleeps += cond != NULL;
}

/* crew waits with the system's condition variables. */
typedef __typeof__(SleepConditionVariableSRW) sleep_call;
typedef __typeof__(WakeAllConditionVariable) wake_call;
extern sleep_call *const __real___imp_SleepConditionVariableSRW;
extern wake_call *const __real___imp_WakeAllConditionVariable;

/* It sleeps with the record's lock, so that no wake-up comes between the note and the sleep. */
static BOOL WINAPI recorded_sleep(CONDITION_VARIABLE *cond, SRWLOCK *lock, DWORD ms, ULONG flags)
{
    AcquireSRWLockExclusive(&record_lock);
    ReleaseSRWLockExclusive(lock);
    note_awaited(cond);
    BOOL woken = __real___imp_SleepConditionVariableSRW(cond, &record_lock, ms, flags);
    note_awaited(NULL);
    ReleaseSRWLockExclusive(&record_lock);
    AcquireSRWLockExclusive(lock);
    return woken;
}

static void WINAPI recorded_wake(CONDITION_VARIABLE *cond)
{
    AcquireSRWLockExclusive(&record_lock);
    note_woken(cond);
    __real___imp_WakeAllConditionVariable(cond);
    ReleaseSRWLockExclusive(&record_lock);
}

sleep_call *const __wrap___imp_SleepConditionVariableSRW = recorded_sleep;
wake_call *const __wrap___imp_WakeAllConditionVariable = recorded_wake;

/* Gates wait with those of winpthreads. A gate broadcasts under its mutex, so here too no wake-up
 * comes between the note and the sleep. */
__typeof__(pthread_cond_wait) __real_pthread_cond_wait, __wrap_pthread_cond_wait;
__typeof__(pthread_cond_broadcast) __real_pthread_cond_broadcast, __wrap_pthread_cond_broadcast;

static void under_record_lock(void (*note)(const void *), const void *cond)
{
    AcquireSRWLockExclusive(&record_lock);
    note(cond);
    ReleaseSRWLockExclusive(&record_lock);
}

int __wrap_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    under_record_lock(note_awaited, cond);
    int error = __real_pthread_cond_wait(cond, mutex);
    under_record_lock(note_awaited, NULL);
    return error;
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *cond)
{
    under_record_lock(note_woken, cond);
    return __real_pthread_cond_broadcast(cond);
}

static sleeper copy_of_record(int thread_id)
{
    AcquireSRWLockExclusive(&record_lock);
    sleeper copy = *record_of(thread_id);
    ReleaseSRWLockExclusive(&record_lock);
    return copy;
}

void await_thread_blocked(int thread_id) { await_that(copy_of_record(thread_id).awaited); }

long times_asleep(int thread_id) { return copy_of_record(thread_id).sleeps; }
#endif
