#include "holds.h"

#include "engine.h"
#include "support.h"

enum { LONGEST_HOLD_NS = 20 * US };

static const sync_mutex *_Atomic watched[LOCK_COUNT];
static double clock_cost;

/* Each thread adds up its own, so that the timing shares no cache line. */
static _Thread_local struct {
    int64_t clock_reads;
    struct {
        int64_t began; /* 0 unless it is held and watched */
        int64_t reads_before;
        hold_totals totals;
    } locks[LOCK_COUNT];
} mine;

static pthread_mutex_t sums_lock = PTHREAD_MUTEX_INITIALIZER;
static hold_totals sums[LOCK_COUNT];

void hold_began(const sync_mutex *mutex)
{
    for (int i = 0; i < LOCK_COUNT; i++) {
        if (mutex == watched[i]) {
            mine.locks[i].reads_before = mine.clock_reads++;
            mine.locks[i].began = wall_ns();
        }
    }
}

void hold_ends(const sync_mutex *mutex)
{
    for (int i = 0; i < LOCK_COUNT; i++) {
        if (mutex != watched[i] || mine.locks[i].began == 0)
            continue;
        int64_t held = wall_ns() - mine.locks[i].began;
        /* One read's worth is this hold's own. The others timed a lock taken inside it. */
        int64_t reads = mine.clock_reads++ - mine.locks[i].reads_before;
        hold_totals *totals = &mine.locks[i].totals;
        mine.locks[i].began = 0;
        if (held > LONGEST_HOLD_NS) {
            totals->long_ns += (double)held;
        } else {
            totals->ns += (double)held - (double)reads * clock_cost;
            totals->count++;
        }
    }
}

void holds_hand_in(void)
{
    pthread_mutex_lock(&sums_lock);
    for (int i = 0; i < LOCK_COUNT; i++) {
        sums[i].ns += mine.locks[i].totals.ns;
        sums[i].count += mine.locks[i].totals.count;
        sums[i].long_ns += mine.locks[i].totals.long_ns;
        mine.locks[i].totals = (hold_totals){0};
    }
    pthread_mutex_unlock(&sums_lock);
}

void holds_watch(const crew_pool *pool)
{
    watched[PUT_LOCK] = &pool->put.lock;
    watched[TAKE_LOCK] = &pool->take.lock;
}

void holds_collect(hold_totals totals[LOCK_COUNT])
{
    holds_hand_in();
    for (int i = 0; i < LOCK_COUNT; i++) {
        watched[i] = NULL;
        totals[i] = sums[i];
        sums[i] = (hold_totals){0};
    }
}

/* Times empty holds, by the same path as real ones. */
double holds_calibrate(void)
{
    enum { EMPTY_HOLDS = 20000 };
    static sync_mutex dummy;
    double costs[15];
    for (size_t round = 0; round < LENGTH(costs); round++) {
        watched[PUT_LOCK] = &dummy;
        for (int i = 0; i < EMPTY_HOLDS; i++) {
            hold_began(&dummy);
            hold_ends(&dummy);
        }
        hold_totals totals[LOCK_COUNT];
        holds_collect(totals);
        costs[round] = totals[PUT_LOCK].ns / totals[PUT_LOCK].count;
    }
    clock_cost += quantile(costs, LENGTH(costs), 0.5);
    return clock_cost;
}
