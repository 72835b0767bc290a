/* What an actor can do. Each does nothing where it does not apply. */
#ifndef PROPERTY_OPERATIONS_H
#define PROPERTY_OPERATIONS_H

#include "model.h"

/* use_jobs.c */
void post_job(actor *self);
void submit_job(actor *self);
void submit_burst(actor *self);
void submit_keyed_burst(actor *self);
void submit_and_wait(actor *self);
void fork_and_join(actor *self);
void provoke_deadlock(actor *self);
bool can_fork(const actor *self);
ticket *forked_child(actor *self); /* one that its parent can always help */

/* use_timers.c */
void submit_distant_timer(actor *self);
void submit_repeating_job(actor *self);

/* use_futures.c */
void join_future(actor *self);
void cancel_future(actor *self);
void continue_future(actor *self);
void combine_futures(actor *self);
void make_promise(actor *self);
void cancel(actor *self, handle target);

/* use_queues.c */
void read_stats(actor *self);
void pause_queue(actor *self);
void close_queue(actor *self);
void cancel_queue(actor *self);
void cancel_pending(actor *self);
void cancel_pool(actor *self);
void await_idle(actor *self);
void await_room(actor *self);
void use_private_queue(actor *self);
void flood_private_queue(actor *self);
void cancel_lane(lane *target);

/* use_batches.c */
void run_batch(actor *self);
void run_nested_batch(actor *self);

/* use_streams.c */
void use_stream(actor *self);

/* use_groups.c */
void use_group(actor *self);
void cancel_group(actor *self);
void gather_jobs(actor *self);
void fork_and_gather(actor *self);

/* use_splits.c */
void run_split(actor *self);
void run_nested_split(actor *self);

/* use_teams.c */
void run_team(actor *self);
void run_team_from_job(actor *self);

/* use_stopping.c */
void sleep_briefly(actor *self);
void work_interruptibly(actor *self);
void stop_blocked_job(actor *self);

/* use_tuning.c */
void tune_queue(actor *self);

/* reports.c */
void read_activity(actor *self);

#endif
