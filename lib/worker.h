/* The workers of a pool, shared by the code that starts them and the code that they run. */
#ifndef CREW_WORKER_H
#define CREW_WORKER_H

#include "recycle.h"

typedef struct worker {
    _Alignas(CACHE_LINE) lasting_waiter sleeper;
    bool listed;          /* in staff.sleepers; take.lock */
    spin_history polling; /* its own, as is the stash */
    stash stash;
    crew_pool *pool; /* constant, as are the rest */
    int index;
    sync_thread thread;
} worker;

typedef struct staff {
    /* Under take.lock. */
    worker *searcher;   /* the one that is polling, or has been woken to look */
    list sleepers;      /* the latest first, since its cache is warm */
    worker *timekeeper; /* the sleeper that will wake by itself at `alarm` */
    int64_t alarm;      /* NEVER without a timekeeper */
    int64_t shed_at;    /* when to give back burst memory, or NEVER */
    bool stopping;
    int reported; /* workers whose on_worker_start has returned */
    bool start_failed;
    sync_cond all_reported;

    /* Constant. */
    int started;
    char name[16];
    int (*on_start)(int index, void *context);
    void (*on_stop)(int index, void *context);
    worker workers[];
} staff;

/* Runs jobs until the staff is stopping. Requires take.lock, and releases it meanwhile. */
void crew__worker_serve(worker *self, thread_state *thread);

/* A pool's `summon`. */
void crew__summon_worker(crew_pool *pool);

/* Makes every worker leave crew__worker_serve. Requires take.lock. */
void crew__dismiss_workers(crew_pool *pool);

#endif
