/* What the test knows of one trial: a pool and a loop, used at random by several threads.
 *
 * Each job has a ticket and each queue a lane, which record what happened to it. Some properties
 * are checked on the spot, and the rest by an audit once all is over.
 *
 * No trial can deadlock, so any hang and any unprovoked CREW_DEADLOCK is the library's fault:
 *  - Whoever pauses a queue, or holds a promise or a private queue, lets go before waiting for
 *    anything that could depend on it. So every future on the board settles.
 *  - A job may always wait for work of its own queue that it can run itself.
 *  - A job waits for other work only with a licence, of which there is one fewer than workers, and
 *    only for work on a leaf lane, whose jobs never get a licence. */
#ifndef PROPERTY_MODEL_H
#define PROPERTY_MODEL_H

#include "basics.h"

typedef struct trial trial;
typedef struct ticket ticket;

typedef struct lane {
    /* Constant. */
    trial *trial;
    struct lane *next;
    crew_queue *queue;
    int limit;
    size_t capacity;
    bool is_shared;
    bool is_loop;
    bool is_leaf;
    bool is_doomed; /* private, and destroyed without a wait for idle */
    bool pausable;
    bool closable;
    bool cancellable;  /* by cancel_all */
    crew_stats before; /* a lasting pool's main queue has a past */

    atomic_bool closing; /* set before the call, as `closed` is after it */
    atomic_bool closed;
    counter pausers;
    counter permits; /* in use; never more than the truth */
    counter accepted;
    counter returned[CREW_CANCELLED + 1];
    counter refused;
    counter maybe_refused; /* a stream's own refusals are not its queue's */
    counter batches;

    /* Plain: only a limit of 1 protects these. */
    long entries;
    long microtasks_owed;
} lane;

/* An argument or a value. Freeing it is only counted, so that a second free can be seen. */
typedef struct cell {
    ticket *owner;
    counter frees;
} cell;

typedef enum ticket_kind { POSTED, MICROTASK, SUBMITTED, CONTINUATION, PUSHED } ticket_kind;
typedef enum plan { RETURN_NOTHING, RETURN_VALUE, RETURN_ARG, RETURN_BORROWED, FAIL } plan;

struct ticket {
    /* Written before it is offered. */
    cell arg;
    cell value;
    ticket *next;
    lane *lane;
    ticket_kind kind;
    plan plan;
    crew_job_options options;
    dice dice;
    int depth;
    bool must_not_run;
    bool is_forked;        /* its parent waits for it with no licence */
    bool is_helped;        /* so it may start out of turn */
    bool is_owed;          /* a microtask that a loop's callback added */
    ticket *source;        /* NULL if the source is not a job */
    crew_promise *promise; /* for the job to settle */
    long offered_at;       /* the times are ticks of trial.clock */

    /* Written by the submitter, for the audit. */
    long accepted_at; /* 0 if it was refused */
    bool has_future;

    /* Written by the job and its free_arg. Plain, so a reader relies on the library's ordering. */
    int runs;
    long started_at;
    long last_alive_at;
    crew_result result;

    counter cancels_tried;
    counter cancels_won;
    counter deliveries;
    counter unread_reports;
    counter seen[CREW_EXPIRED + 1];
};

typedef struct handle {
    crew_future *future;
    ticket *ticket; /* NULL if it is not a job */
    lane *idle_of;  /* for an idle notice */
} handle;

/* A pool, which may outlast a trial. */
typedef struct venue {
    crew_pool *pool;
    crew_pool_options options;
    counter live_bytes; /* with the test's allocator */
    counter live_workers;
} venue;

enum { MAIN_LANE, FIRST_LEAF_LANE = 2, LOOP_LANE = 4, SHARED_LANES, BOARD_SLOTS = 12 };

struct trial {
    venue *venue;
    crew_loop *loop;
    lane *shared[SHARED_LANES];
    bool pool_closable;
    bool abandoned; /* ends by destroying the pool with work outstanding */
    bool pool_gone; /* read only by the loop's callbacks */
    bool driver_dismissed;

    atomic_bool pool_closing;
    atomic_bool pool_closed;
    counter clock;
    counter licences;
    _Atomic(ticket *) tickets;
    _Atomic(lane *) lanes;

    pthread_mutex_t board_lock;
    handle board[BOARD_SLOTS]; /* futures for anyone to use */
};

/* What an untimed wait may be for. */
typedef enum reach { NOTHING, LEAF_WORK, ANYTHING } reach;

/* A thread or a job that makes random calls. */
typedef struct actor {
    trial *trial;
    dice dice;
    reach reach;
    int depth;
    ticket *job; /* NULL outside one */
    lane *focus; /* its job's lane or its private one, if any */
} actor;

static inline long tick(trial *self) { return bump(&self->clock); }
static inline int workers_of(const trial *self) { return self->venue->options.workers; }
static inline bool in_loop_job(const actor *self) { return self->job && self->job->lane->is_loop; }
static inline bool in_pool_job(const actor *self) { return self->job && !self->job->lane->is_loop; }

/* actor.c */
void act(actor *self, int count);
void act_briefly(actor *self, lane *focus, int most_operations);
bool can_use_pool(const actor *self);
lane *pick_lane(actor *self);
lane *pick_awaitable_lane(actor *self);
crew_deadline pick_deadline(actor *self, reach needed); /* none only if it has that reach */

/* lane.c */
lane *lane_adopt(trial *owner, crew_queue *queue, const crew_queue_options *options, dice *random);
lane *lane_create(trial *owner, dice *random); /* NULL if the pool is closed */
bool lane_is_closed(const lane *self);
bool lane_may_be_closed(const lane *self);
void lane_enter(lane *self, int weight);
void lane_leave(lane *self, int weight);
crew_stats lane_stats(const lane *self);

/* ticket.c */
ticket *ticket_new(actor *maker, lane *target, ticket_kind kind);
void ticket_choose_options(ticket *self, actor *maker);
handle ticket_submit(ticket *self, const actor *maker, bool wants_future);
bool ticket_post(ticket *self, const actor *maker);
bool ticket_note_answer(ticket *self, crew_status answer, bool was_closed, bool may_be_full);
void ticket_check_result(ticket *self, crew_result result);
void ticket_check_taken(ticket *self, crew_result result);
static inline int weight_of(const ticket *self)
{
    return self->options.weight > 0 ? self->options.weight : 1;
}

/* job.c */
crew_result run_job(void *arg);
void run_task(void *arg);
crew_result run_continuation(crew_result source, void *arg);

/* board.c. A handle with no future is accepted, and may be returned. */
void publish(actor *self, handle given);
handle borrow(actor *self);
bool check_wait(handle awaited, crew_result result, crew_deadline deadline); /* true if settled */
crew_result await(handle awaited, crew_deadline deadline);
void clear_board(trial *self);

/* driver.c */
extern _Thread_local bool is_driving;
void *drive_loop(void *an_actor);
void dismiss_driver(trial *self, pthread_t driver);

/* audit.c */
void audit_idle_stats(const lane *self);
void audit_tickets(const trial *self);

#endif
