#include "waiter.h"

#include <os.h>

bool crew__waiter_init(waiter *self)
{
    self->link = (watcher){.state = WATCHER_NEW};
    self->woken = self->nudged = self->is_lasting = false;
    if (!sync_mutex_init(&self->lock))
        return false;
    if (sync_cond_init(&self->stirred))
        return true;
    sync_mutex_destroy(&self->lock);
    return false;
}

bool crew__lasting_waiter_init(lasting_waiter *self)
{
    if (!crew__waiter_init(&self->base))
        return false;
    if (sync_mutex_init(&self->waking))
        return self->base.is_lasting = true;
    crew__waiter_destroy(&self->base);
    return false;
}

void crew__waiter_destroy(waiter *self)
{
    if (self->is_lasting) {
        sync_mutex *waking = &((lasting_waiter *)self)->waking;
        sync_lock(waking);
        sync_unlock(waking);
        sync_mutex_destroy(waking);
    }
    sync_cond_destroy(&self->stirred);
    sync_mutex_destroy(&self->lock);
}

bool crew__waiter_sleep(waiter *self, int64_t until)
{
    sync_lock(&self->lock);
    bool in_time = true;
    while (!self->woken && !self->nudged && in_time)
        in_time = sync_wait(&self->stirred, &self->lock, until);
    bool woken = self->woken;
    self->woken = self->nudged = false;
    sync_unlock(&self->lock);
    return woken;
}

void crew__waiter_collect_wake(waiter *self)
{
    while (!crew__waiter_sleep(self, NEVER)) {
    }
}

/* Under the mutex, or the sleeper could see the flag and destroy the condition variable first. */
static void stir(waiter *self, bool *reason)
{
    sync_lock(&self->lock);
    *reason = true;
    sync_broadcast(&self->stirred);
    sync_unlock(&self->lock);
}

static void wake_lasting(lasting_waiter *self)
{
    sync_lock(&self->waking);
    sync_lock(&self->base.lock);
    self->base.woken = true;
    sync_unlock(&self->base.lock);
    sync_broadcast(&self->base.stirred);
    sync_unlock(&self->waking);
}

void crew__waiter_nudge(waiter *self) { stir(self, &self->nudged); }

void crew__wake_all(list waiters)
{
    for (list_node *node; (node = list_pop(&waiters));) {
        waiter *sleeper = CONTAINER_OF(node, waiter, link.node);
        if (sleeper->is_lasting)
            wake_lasting((lasting_waiter *)sleeper);
        else
            stir(sleeper, &sleeper->woken);
    }
}

/* Witnesses go last: they may run users' callbacks, which may wait for a continuation. */
static list_node *next_to_fire(list *watchers, list *witnesses)
{
    for (list_node *node; (node = list_pop(watchers));) {
        if (!CONTAINER_OF(node, watcher, node)->is_witness)
            return node;
        list_append(witnesses, node);
    }
    return list_pop(witnesses);
}

void crew__fire_all(list watchers)
{
    list witnesses = {0};
    for (list_node *node; (node = next_to_fire(&watchers, &witnesses));) {
        watcher *next = CONTAINER_OF(node, watcher, node);
        next->fire(next, &watchers);
    }
}
