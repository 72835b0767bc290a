#include "future/future.h"

/* ---- Watchers ---- */

bool crew__future_watch(crew_future *future, callback *watcher)
{
    if (future_is_settled(future))
        return false;
    sync_lock(future_lock(future));
    bool is_wanted = watcher->state == WATCHER_NEW && !future_is_settled(future);
    if (is_wanted)
        crew__watchers_add(&future->watchers, watcher);
    sync_unlock(future_lock(future));
    return is_wanted;
}

bool crew__future_unwatch(crew_future *future, callback *watcher)
{
    if (future_is_settled(future))
        return false;
    sync_lock(future_lock(future));
    bool was_listed = watcher->state == WATCHER_LISTED;
    if (was_listed)
        crew__watchers_remove(&future->watchers, watcher);
    watcher->state = WATCHER_UNLISTED;
    sync_unlock(future_lock(future));
    return was_listed;
}

void crew__note_order(const ordered_watcher *watcher, crew_status status)
{
    const struct order_note *note = &watcher->notes[status != CREW_OK];
    size_t none = SIZE_MAX;
    if (note->first)
        sync_swap_if(note->first, &none, watcher->index);
    if (note->last)
        sync_store(note->last, watcher->index);
}

void crew__future_take_watchers(crew_future *future, list *callbacks, list *owed)
{
    CHECK_HELD(future_lock(future));
    list taken = {0};
    crew__watchers_take(&future->watchers, &taken, owed);
    for (list_node *node = taken.first; node; node = node->next)
        if (callback_of(node)->goes_last)
            crew__note_order((ordered_watcher *)callback_of(node), future->result.status);
    list_splice(callbacks, &taken);
}

/* ---- Who owns the value ---- */

static crew_future *value_source_of(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    return extension ? extension->source : NULL;
}

void *crew__future_copy(crew_future *future)
{
    void *place = (char *)future_record(future).start + COPY_OFFSET;
    return future_extension_of(future)->copy_size > LONGEST_COPY_IN_RECORD ? *(void **)place
                                                                           : place;
}

bool crew__future_copy_holds(crew_future *future, const void *value)
{
    uint32_t size = future_extension_of(future)->copy_size;
    return size > 0 && (uintptr_t)value - (uintptr_t)crew__future_copy(future) < size;
}

/* Does the value of this settled future end when the future does? */
static bool owns_value(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    if (extension && extension->copy_size > 0)
        return crew__future_copy_holds(future, future->result.value);
    return extension && extension->free_value;
}

/* The future that first held a value keeps its FUTURE_TAKEN, for all that share it. */
static crew_result peek_result(crew_future *future, bool takes_value)
{
    crew_result result = future->result;
    if (!result.value)
        return result;
    while (UNLIKELY(value_source_of(future)))
        future = value_source_of(future);
    if (takes_value && future_extension_of(future) && crew__future_copy_holds(future, result.value))
        return result;
    uint32_t state =
        takes_value ? sync_or(&future->state, FUTURE_TAKEN) : sync_load(&future->state);
    if (state & FUTURE_TAKEN)
        result.value = NULL;
    return result;
}

crew_result crew__future_read(crew_future *future, bool takes_value)
{
    if (UNLIKELY(future->result.status == CREW_FAILED))
        sync_or(&future->state, FUTURE_DELIVERED);
    return peek_result(future, takes_value);
}

/* A future that shares a value refers to the origin, or to the one future on the way that frees the
 * value. So a chain of any length keeps at most two others alive. */
void crew__future_end_source(crew_future *future, bool passes_value_on)
{
    future_extension *extension = future_extension_of(future);
    crew_future *source = extension->source;
    if (!passes_value_on)
        extension->source = NULL;
    else if (value_source_of(source) && !owns_value(source))
        extension->source = crew_retain(value_source_of(source));
    if (extension->source && owns_value(extension->source) && extension->copy_size == 0)
        extension->free_value = NULL;
    if (extension->source != source)
        crew_release(source);
}

/* ---- Failures that nobody read ---- */

typedef struct failure_report {
    struct failure_report *outer;
    const future_store *store;
} failure_report;

bool crew__is_reporting_to(const future_store *shared)
{
    const failure_report *report = crew__this_thread()->reports;
    while (report && report->store != shared)
        report = report->outer;
    return report != NULL;
}

void crew__future_store_unpin(future_store *shared, list *owed)
{
    CHECK_HELD(&shared->lock);
    if (sync_sub(&shared->pins, 1) == 1 && shared->unpinned.first)
        crew__watchers_take(&shared->unpinned, NULL, owed);
}

static bool has_unread_failure(crew_future *future)
{
    return future->result.status == CREW_FAILED && future->store &&
           future->store->on_unread_failure && !(sync_load(&future->state) & FUTURE_DELIVERED);
}

/* The pin makes a destroy wait for the call, and there is no call once it has stopped waiting. */
static void report_unread_failure(future_store *shared, crew_result result)
{
    sync_lock(&shared->lock);
    bool is_wanted = !shared->is_retired;
    if (is_wanted)
        sync_add(&shared->pins, 1);
    sync_unlock(&shared->lock);
    if (!is_wanted)
        return;

    thread_state *thread = crew__this_thread();
    failure_report report = {thread->reports, shared};
    thread->reports = &report;
    user_call call = begin_user_call(thread);
    shared->on_unread_failure(result, shared->context);
    end_user_call(thread, call);
    thread->reports = report.outer;

    list owed = {0};
    sync_lock(&shared->lock);
    crew__future_store_unpin(shared, &owed);
    sync_unlock(&shared->lock);
    crew__wake_all(owed);
}

/* ---- The end of a future ---- */

void crew__future_store_release(future_store *shared)
{
    if (sync_sub(&shared->references, 1) != 1)
        return;
    crew_allocator allocator = shared->records.allocator;
    sync_mutex_destroy(&shared->lock);
    crew__dealloc(&allocator, shared);
}

static inline void give_record_back(crew_future *future)
{
    future_store *shared = future->store;
    if (crew__store_give(&shared->records, future_record(future)))
        crew__future_store_release(shared);
}

void crew__future_free(crew_future *future)
{
    future_store *shared = future->store;
    if (!shared) {
        sync_mutex_destroy(future_lock(future));
        crew__heap_free(future);
        return;
    }
    const future_extension *extension = future_extension_of(future);
    if (extension && UNLIKELY(extension->copy_size > LONGEST_COPY_IN_RECORD))
        crew__dealloc(&shared->records.allocator, crew__future_copy(future));
    if (future_unpin(future))
        give_record_back(future);
}

/* What its free_value must be given at the end, or NULL. */
static void *value_to_free(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    if (!extension || !extension->free_value)
        return NULL;
    if (extension->copy_size == 0)
        return peek_result(future, false).value;
    return sync_load(&future->state) & FUTURE_RETURNED_COPY ? crew__future_copy(future) : NULL;
}

bool crew__future_has_last_calls(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    return (extension && (extension->source || extension->copy_size > LONGEST_COPY_IN_RECORD ||
                          value_to_free(future))) ||
           has_unread_failure(future);
}

static bool drop_reference(crew_future *future)
{
    return sync_sub(&future->state, FUTURE_REFERENCE) / FUTURE_REFERENCE == 1;
}

static void dispose_with_last_calls(crew_future *future)
{
    while (future) {
        crew_future *source = value_source_of(future);
        if (has_unread_failure(future))
            report_unread_failure(future->store, peek_result(future, false));
        void *value = value_to_free(future);
        if (value)
            crew__call_user(future_extension_of(future)->free_value, value);
        crew__future_free(future);
        future = source && drop_reference(source) ? source : NULL;
    }
}

/* Each free_value may release the next future. Deep in such a chain, a future waits on a stack for
 * the call that encloses it. Nobody watches it any more, so `watchers` is free to be the link. */
static __attribute__((noinline)) void dispose_in_turn(crew_future *future)
{
    thread_state *thread = crew__this_thread();
    future->watchers.first = (list_node *)(void *)thread->postponed_disposals;
    thread->postponed_disposals = future;
    if (thread->disposal_depth == DEEPEST_CALLBACKS)
        return;
    thread->disposal_depth++;
    while ((future = thread->postponed_disposals)) {
        thread->postponed_disposals = (crew_future *)(void *)future->watchers.first;
        dispose_with_last_calls(future);
    }
    thread->disposal_depth--;
}

void crew__future_dispose(crew_future *future)
{
    if (future_has_last_calls(future))
        dispose_in_turn(future);
    else
        crew__future_free(future);
}

bool crew_is_settled(const crew_future *future)
{
    return future_check(future) == CREW_OK && future_is_settled(future);
}

crew_future *crew_retain(crew_future *future)
{
    if (future) {
        report_if_poisoned(future);
        sync_add(&future->state, FUTURE_REFERENCE);
    }
    return future;
}

/* Is it a job whose copy of arg is inside its record, and needs no call at the end? */
static inline bool has_inert_copy(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    return extension->copy_size > 0 && extension->copy_size <= LONGEST_COPY_IN_RECORD &&
           !extension->source && !(sync_load(&future->state) & FUTURE_RETURNED_COPY);
}

static inline bool stash_record(crew_future *future)
{
    stash *own = stash_for(&future->store->records);
    if (!own || own->count == STASH_SIZE)
        return false;
    own->records[own->count] = future_record(future);
    poison(own->records[own->count++].start, CACHE_LINE);
    return true;
}

void crew_release(crew_future *future)
{
    if (future_check(future) != CREW_OK)
        return;
    /* The only holder has nobody to race with, and can skip the atomic subtraction. */
    if (sync_load(&future->state) / FUTURE_REFERENCE != 1 && !drop_reference(future))
        return;
    if (future->traits & FUTURE_EXTENDED) {
        if (future->result.status == CREW_FAILED || !has_inert_copy(future))
            crew__future_dispose(future);
        else if (future_unpin(future))
            give_record_back(future);
    } else if (future->result.status == CREW_FAILED) {
        crew__future_dispose(future);
    } else if (!stash_record(future)) {
        give_record_back(future);
    }
}
