#include "ledger.h"

#include "support.h"

#include <stdatomic.h>

enum { MOST_THREADS = 8192, POLL_NS = 250 * US, POLLS_BEFORE_LOST = 2 * (SECOND / POLL_NS) };

static struct {
    _Alignas(APART) atomic_size_t jobs;
} accounts[MOST_THREADS];
static atomic_size_t accounts_opened;
static size_t checked;

void ledger_add(size_t jobs)
{
    static _Thread_local atomic_size_t *mine;
    if (!mine) {
        size_t index = atomic_fetch_add(&accounts_opened, 1);
        require(index < MOST_THREADS, "counting jobs on one more thread");
        mine = &accounts[index].jobs;
    }
    size_t before = atomic_load_explicit(mine, memory_order_relaxed);
    atomic_store_explicit(mine, before + jobs, memory_order_release);
}

static size_t unchecked(void)
{
    size_t opened = atomic_load(&accounts_opened);
    size_t total = 0;
    for (size_t i = 0; i < opened && i < MOST_THREADS; i++)
        total += atomic_load_explicit(&accounts[i].jobs, memory_order_acquire);
    return total - checked;
}

void ledger_check(size_t jobs)
{
    size_t ran = unchecked();
    if (ran != jobs)
        quit(EXIT_LOST, "%zu jobs ran where %zu should have", ran, jobs);
    checked += jobs;
}

void ledger_await(size_t jobs)
{
    size_t ran = unchecked();
    for (int quiet_polls = 0; ran < jobs && quiet_polls < POLLS_BEFORE_LOST;) {
        sleep_for(POLL_NS);
        size_t now = unchecked();
        quiet_polls = now == ran ? quiet_polls + 1 : 0;
        ran = now;
    }
    ledger_check(jobs);
}
