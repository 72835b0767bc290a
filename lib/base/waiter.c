#include "base/waiter.h"

void crew__run_callbacks(list callbacks)
{
    list last = {0};
    for (;;) {
        list_node *node;
        while ((node = list_pop(&callbacks)) && callback_of(node)->goes_last)
            list_append(&last, node);
        if (!node && !(node = list_pop(&last)))
            return;
        callback_of(node)->run(callback_of(node), &callbacks);
    }
}

/* ---- Sleeping and waking ---- */

bool crew__waiter_init(waiter *sleeper)
{
    sleeper->link = (callback){.run = NULL};
    sleeper->is_lasting = false;
    sync_init(&sleeper->signals, 0);
    if (!sync_mutex_init(&sleeper->lock))
        return false;
    if (sync_cond_init(&sleeper->signalled))
        return true;
    sync_mutex_destroy(&sleeper->lock);
    return false;
}

bool crew__lasting_waiter_init(lasting_waiter *sleeper)
{
    if (!crew__waiter_init(&sleeper->base))
        return false;
    if (sync_mutex_init(&sleeper->waking))
        return sleeper->base.is_lasting = true;
    crew__waiter_destroy(&sleeper->base);
    return false;
}

/* Inlined for a plain waiter, its first branch would make gcc warn of an overflow. */
__attribute__((noinline)) void crew__waiter_destroy(waiter *sleeper)
{
    if (sleeper->is_lasting) {
        sync_mutex *waking = &((lasting_waiter *)sleeper)->waking;
        sync_lock(waking);
        sync_unlock(waking);
        sync_mutex_destroy(waking);
    }
    sync_cond_destroy(&sleeper->signalled);
    sync_mutex_destroy(&sleeper->lock);
}

static unsigned await_signals(waiter *sleeper, int64_t until, bool is_nap)
{
    sync_word *shown = crew__this_thread()->is_waiting;
    if (shown)
        sync_publish_hint(shown, 1);
    sync_lock(&sleeper->lock);
    for (bool in_time = true; in_time && !sync_peek(&sleeper->signals);)
        // NOLINTNEXTLINE(bugprone-branch-clone): they differ in the explorer
        in_time = is_nap ? sync_nap(&sleeper->signalled, &sleeper->lock, until)
                         : sync_wait(&sleeper->signalled, &sleeper->lock, until);
    unsigned signals = sync_peek(&sleeper->signals);
    sync_publish_hint(&sleeper->signals, 0);
    sync_unlock(&sleeper->lock);
    if (shown)
        sync_publish_hint(shown, 0);
    return signals;
}

unsigned crew__waiter_sleep(waiter *sleeper, int64_t until)
{
    return await_signals(sleeper, until, false);
}

unsigned crew__waiter_nap(waiter *sleeper, int64_t until)
{
    return await_signals(sleeper, until, true);
}

void crew__waiter_collect_wake(waiter *sleeper)
{
    while (!(crew__waiter_sleep(sleeper, NEVER) & WAITER_WOKEN)) {
    }
}

/* It signals under the mutex. Otherwise the sleeper could see the flag and destroy the condition
 * variable first. */
static void set_and_signal(waiter *sleeper, unsigned signal)
{
    sync_lock(&sleeper->lock);
    sync_publish_hint(&sleeper->signals, sync_peek(&sleeper->signals) | signal);
    sync_broadcast(&sleeper->signalled);
    sync_unlock(&sleeper->lock);
}

static void wake_lasting(lasting_waiter *lasting)
{
    waiter *sleeper = &lasting->base;
    sync_lock(&lasting->waking);
    sync_lock(&sleeper->lock);
    sync_publish_hint(&sleeper->signals, sync_peek(&sleeper->signals) | WAITER_WOKEN);
    sync_unlock(&sleeper->lock);
    sync_broadcast(&sleeper->signalled);
    sync_unlock(&lasting->waking);
}

void crew__waiter_signal(waiter *sleeper, unsigned signal)
{
    if (SYNC_WAKE_UP())
        set_and_signal(sleeper, signal);
}

void crew__wake_later(list *owed, waiter *sleeper)
{
    if (SYNC_WAKE_UP())
        list_append(owed, &sleeper->link.node);
}

/* Helgrind objects to a signal outside the mutex. */
void crew__wake_all(list owed)
{
    for (list_node *node; (node = list_pop(&owed));) {
        waiter *sleeper = waiter_of(node);
        if (sleeper->is_lasting && !crew__has_checker)
            wake_lasting((lasting_waiter *)sleeper);
        else
            set_and_signal(sleeper, WAITER_WOKEN);
    }
}

/* ---- Lists of watchers ---- */

void crew__watchers_add(watchers *all, callback *watcher)
{
    watcher->state = WATCHER_LISTED;
    if (all->first)
        ring_insert_before(all->first, &watcher->node);
    else
        all->first = ring_of_one(&watcher->node);
}

void crew__watchers_remove(watchers *all, callback *watcher)
{
    watcher->state = WATCHER_UNLISTED;
    list_node *next = ring_remove(&watcher->node);
    if (all->first == &watcher->node)
        all->first = next;
}

void crew__watchers_take(watchers *all, list *callbacks, list *owed)
{
    while (all->first) {
        callback *watcher = callback_of(all->first);
        crew__watchers_remove(all, watcher);
        if (watcher->run)
            list_append(callbacks, &watcher->node);
        else
            crew__wake_later(owed, (waiter *)watcher);
    }
}

/* ---- Polling before a sleep ----
 *
 * Two threads that hand work back and forth are fast while both poll, because neither needs a
 * wake-up. But a poll that fails has wasted a core. So after each failure a thread skips twice as
 * many polls as before, and each success halves that number.
 *
 * Two sleeping partners get back to polling when one polls for longer than a wake-up, and the other
 * happens to poll next. So that this happens soon, every fourth skip is a very short poll instead.
 * The benchmark's `join` row is slower without that. */

enum { POLL_NS = 30000, GLANCE_NS = 1000, SKIPS_PER_GLANCE = 4, MOST_SKIPPED_POLLS = 255 };

bool crew__poll_is_worthwhile(poll_history *history)
{
    return history->skips_left == 0 || --history->skips_left % SKIPS_PER_GLANCE == 0;
}

bool crew__poll_and_learn(poll_history *history, bool (*ready)(const void *), const void *subject)
{
    if (crew__poll(ready, subject, history->skips_left > 0 ? GLANCE_NS : POLL_NS)) {
        history->skips_left = 0;
        history->skips_per_failure /= 2;
        return true;
    }
    if (history->skips_left > 0)
        return false;
    history->skips_left = history->skips_per_failure;
    if (history->skips_per_failure < MOST_SKIPPED_POLLS)
        history->skips_per_failure = history->skips_per_failure * 2 + 1;
    return false;
}

static bool is_never_ready(const void *unused)
{
    (void)unused;
    return false;
}

void crew__pause(int64_t ns) { crew__poll(is_never_ready, NULL, ns); }
