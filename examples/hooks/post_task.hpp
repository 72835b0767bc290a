/* What the adapters share whose libraries hand over one task at a time. */
#ifndef EXAMPLES_POST_TASK_HPP
#define EXAMPLES_POST_TASK_HPP

#include <crew/crew.h>
#include <memory>

/* Has the queue call (*task)() and delete it. A post is never dropped, even by a cancel. If the
 * queue refuses it, this returns false and `task` is still the caller's. A task that throws ends
 * the program, as it does on these libraries' own threads. */
template <class Task> bool post_task(crew_queue *queue, std::unique_ptr<Task> &task)
{
    auto run = [](void *arg) noexcept { (*std::unique_ptr<Task>(static_cast<Task *>(arg)))(); };
    Task *posted = task.release();
    if (crew_post(queue, run, posted) == CREW_OK)
        return true;
    task.reset(posted);
    return false;
}

/* True if the caller may post tasks and then sleep until they end. A worker may not, since they may
 * need that very worker. Another thread may hold the permit that they need, as the caller of
 * crew_for does. So it may only while a permit is free. */
inline bool may_wait_for_tasks(crew_queue *queue)
{
    crew_queue_options options;
    return crew_worker_index(crew_queue_pool(queue)) < 0 &&
           crew_queue_get_options(queue, &options) == CREW_OK &&
           crew_queue_running(queue) < static_cast<size_t>(options.limit);
}

#endif
