/* What the test knows of one trial: a main pool, a small side pool and a loop, used at random by
 * several threads.
 *
 * Each job has a ticket, each queue a lane and each group a party, which record what happened to
 * it. Some properties are checked on the spot, and the rest by an audit once all is over.
 *
 * No trial can deadlock, so any hang and any unprovoked CREW_DEADLOCK is the library's fault:
 *  - Whoever pauses a queue, or holds a promise or a private queue, lets go before waiting for
 *    anything that could depend on it. So every future on the board settles.
 *  - A job may always wait for work of its own queue that it can run itself.
 *  - A job waits for other work only with a licence, of which there is one fewer than workers, and
 *    only for work on a leaf lane, whose jobs never get a licence. Its free_arg does likewise.
 *  - A job that its parent must run itself has no key and no second attempt.
 *  - A job blocks until it is stopped only if a timeout will stop it, or an actor that waits for
 *    nothing meanwhile. */
#ifndef PROPERTY_MODEL_H
#define PROPERTY_MODEL_H

#include "basics.h"

typedef struct trial trial;
typedef struct ticket ticket;
typedef struct venue venue;

/* What a queue's statistics must agree with. A `most` rises before the call that it counts, and a
 * `least` after it. */
typedef struct lane_counts {
    counter least_accepted, most_accepted;
    counter least_refused, most_refused;
    counter most_carriers; /* jobs that have no ticket */
    counter may_expire;
    counter runs;
    counter started;       /* jobs that can run only once */
    counter rounds;        /* OK runs of repeating jobs */
    counter failed_rounds; /* failed runs that end their job only if it was asked to stop */
    counter retries;
    counter returned[CREW_CANCELLED + 1];
    counter may_have_timed_out;         /* returned CREW_CANCELLED, with a timeout */
    counter reported[CREW_EXPIRED + 1]; /* by on_job_end */
    counter seen[CREW_EXPIRED + 1];     /* settled, by someone who waited */
    counter run_us;
} lane_counts;

enum { KEYS = 3 };

typedef struct lane {
    /* Constant. */
    trial *trial;
    struct lane *next;
    venue *venue; /* NULL for the loop */
    crew_queue *queue;
    int limit; /* these two are the most that it is ever given */
    size_t capacity;
    bool has_timing;
    bool is_shared;
    bool is_loop;
    bool is_leaf;
    bool may_be_unlimited; /* so a plain wait may run its jobs out of turn */
    bool is_doomed;        /* private, and destroyed without a wait for idle */
    bool pausable;
    bool closable;
    bool cancellable; /* by cancel_all and cancel_pending */
    bool resizable;   /* its limit and capacity may change */
    bool rateable;
    crew_stats before; /* a lasting pool's main queue has a past */
    int64_t adopted_ns;

    atomic_bool closing; /* set before the call, as `closed` is after it */
    atomic_bool closed;
    counter pausers;
    counter tuners;
    counter permits;          /* in use; never more than the truth */
    counter cancel_alls;      /* rises before the call */
    counter cancel_pendings;  /* likewise */
    counter cancelled_by_all; /* the sum of what those calls returned */
    counter late_heartbeats;
    lane_counts counts;

    _Atomic int64_t ending_from_ns; /* no later than its destroy or detach began; 0 before that */

    long key_entries[KEYS]; /* plain: only its key protects each */

    /* Plain: only a limit of 1 protects these. */
    long entries;
    long microtasks_owed;
} lane;

/* An argument or a value. Freeing it is only counted, so that a second free can be seen. */
typedef struct cell {
    ticket *owner;
    counter frees;
} cell;

typedef struct party {
    /* Constant once it has a member. */
    struct party *next;
    crew_group *group;
    crew_group_options options;
    const ticket *caller; /* the job that it is cancelled with, if any */
    bool is_sealed;       /* its members add no more */

    bool had_notice; /* for the audit */
    counter cancels_tried;
    atomic_bool is_cancelled; /* known to be */
    atomic_bool was_asked;    /* a crew_group_cancel has returned */
    counter accepted, may_expire, succeeded, failed, ended;
    counter may_fail;    /* failed rounds and runs with a timeout, which may or may not end a job */
    counter values_owed; /* that have no handle, and are not yet freed */
} party;

typedef enum ticket_kind { POSTED, MICROTASK, SUBMITTED, CONTINUATION, PUSHED } ticket_kind;
typedef enum plan { RETURN_NOTHING, RETURN_VALUE, RETURN_ARG, RETURN_BORROWED, FAIL } plan;
typedef enum carriage { BY_POINTER, BY_COPY, BY_TYPE } carriage; /* of the argument */

struct ticket {
    /* Written before it is offered. */
    cell arg;
    cell value;
    cell round_value; /* of each run that is meant not to be the last */
    ticket *next;
    lane *lane;
    party *party;
    ticket_kind kind;
    plan plan;
    crew_job_options options;
    crew_deadline stop_by; /* its own or its group's */
    int last_round;        /* the run in which a repeating job fails; 0 for none */
    int retries;           /* how many of its first runs ask for another */
    unsigned char key;
    carriage carriage;
    size_t parcel_size;
    int limit; /* the most that these two can be when it is accepted and starts */
    size_t capacity;
    uint64_t seed;
    dice dice;
    int depth;
    bool must_be_refused;
    bool must_not_run;
    bool awaits_stop;
    bool is_forked;        /* its parent waits for it with no licence */
    bool is_helped;        /* so it may start out of turn */
    bool is_owed;          /* a microtask that a loop's callback added */
    bool is_heartbeat;     /* it arms another */
    ticket *source;        /* NULL if the source is not a job */
    crew_promise *promise; /* for the job to settle */
    bool is_held;          /* someone gets a future for it */
    long offered_at;
    int64_t offered_ns; /* an `_ns` is on crew's clock, and an `_at` is a tick of the trial's */

    /* Written by the submitter, for the audit. */
    long accepted_at; /* 0 if it was refused */
    int64_t accepted_ns;
    bool has_future;

    /* Written by the job and its callbacks. Plain, so a reader relies on the library's ordering. */
    int runs;
    int round_values;
    int failed_rounds;
    bool is_round; /* its latest run was meant not to be the last */
    bool returned_copy;
    bool owes_value; /* it counts in its party's values_owed */
    crew_deadline retry_at;
    long started_at; /* of its first run */
    int64_t last_started_ns;
    pthread_t thread;
    long last_alive_at;
    crew_result result;
    int reports;
    crew_result reported;

    _Atomic int64_t first_deadline_ns; /* crew_job_deadline() in its first run */
    counter moves, typed_frees, destroys;
    counter runs_now;
    counter cancels_tried;
    counter cancels_won;
    atomic_bool was_asked; /* to stop, by a call that has returned */
    counter deliveries;
    counter unread_reports, unread_rounds;
    counter seen[CREW_EXPIRED + 1];
};

typedef struct handle {
    crew_future *future;
    ticket *ticket; /* NULL if it is not a job */
    lane *idle_of;  /* for an idle notice */
} handle;

/* A pool, which may outlast a trial. */
struct venue {
    crew_pool *pool;
    crew_pool_options options;
    counter live_bytes; /* with the test's allocator */
    counter live_workers;
    bool is_side; /* its jobs make no random calls, so the main pool may end first */
    lane *main_lane;
    _Atomic int64_t ending_from_ns;
};

enum { MAIN_LANE, FIRST_LEAF_LANE = 2, LOOP_LANE = 4, SIDE_LANE, SHARED_LANES, BOARD_SLOTS = 12 };

struct trial {
    venue *venue;
    venue side;
    crew_loop *loop;
    lane *shared[SHARED_LANES];
    bool pool_closable;
    bool pool_cancellable;
    bool has_shares;
    bool abandoned; /* ends by destroying the pool with work outstanding */
    bool pool_gone;
    bool calls_are_over; /* callbacks make no more */
    bool driver_dismissed;

    atomic_bool pool_closing;
    atomic_bool pool_closed;
    atomic_bool is_shutting_down; /* which may cancel all, and does not say how many */
    counter clock;
    counter licences;
    counter cancel_alls, cancelled_by_all; /* of the main pool, as in a lane */
    counter promised_values;               /* owned by a future, and not yet freed */
    _Atomic(party *) parties;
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
    bool is_callback;
    ticket *job;  /* NULL outside one */
    lane *focus;  /* its job's lane or its private one, if any */
    party *party; /* a group that it may add to, if any */
} actor;

static inline long tick(trial *self) { return bump(&self->clock); }
static inline int workers_of(const trial *self) { return self->venue->options.workers; }
static inline bool on_main_pool(const lane *self) { return self->venue == self->trial->venue; }
static inline bool in_loop_job(const actor *self) { return self->job && self->job->lane->is_loop; }
static inline bool in_pool_job(const actor *self) { return self->job && !self->job->lane->is_loop; }
static inline bool is_outsider(const actor *self) { return !self->job && !self->is_callback; }

/* actor.c */
enum { DEEPEST = 3 }; /* an actor at this depth makes no calls */
void act(actor *self, int count);
bool take_licences(trial *self, int count); /* all, or none */
bool may_get_licence(const ticket *job);
void act_for(const ticket *job, actor *inside); /* with a licence, if it can get one */
actor brief_actor(actor *self, lane *focus);    /* makes no untimed wait */
void act_briefly(actor *self, lane *focus, int most_operations);
bool can_use_pool(const actor *self);
lane *pick_lane(actor *self);
lane *pick_leaf_lane(actor *self);
lane *pick_awaitable_lane(actor *self);
crew_deadline pick_deadline(actor *self, reach needed); /* none only if it has that reach */

/* lane.c */
extern const char main_queue_name[];
lane *lane_new(trial *owner, venue *at, dice *random);
void lane_adopt(lane *self, crew_queue *queue, const crew_queue_options *options);
lane *lane_named(const venue *at, const char *name); /* NULL for a queue with no name */
double pick_rate(dice *random);
lane *lane_create(trial *owner, dice *random); /* NULL if the pool is closed */
bool lane_is_closed(const lane *self);
bool lane_may_be_closed(const lane *self);
bool lane_had_cancel_all(const lane *self);
int64_t lane_ending_from_ns(const lane *self); /* its own end or its pool's; 0 before either */
void lane_check_batch_answer(lane *self, crew_status answer, bool was_closed, bool has_run);
long lane_enter(lane *self, int weight); /* returns the permits now in use */
void lane_leave(lane *self, int weight);

/* stats.c */
void lane_note_offer(lane *self);
void lane_note_answer(lane *self, crew_status answer, bool may_be_uncounted);
void lane_note_batch_offer(lane *self);
void lane_note_batch_answer(lane *self, crew_status answer, bool had_a_carrier);
crew_stats lane_stats(const lane *self); /* checked, and counted from the lane's adoption */
void audit_idle_stats(const lane *self);

/* ticket.c */
ticket *ticket_new(actor *maker, lane *target, ticket_kind kind);
void ticket_choose_options(ticket *self, actor *maker);
ticket *random_job(actor *maker, lane *target);
void ticket_repeat(ticket *self, dice *random, int last_round);
void ticket_give_key(ticket *self, dice *random);
void ticket_drop_key(ticket *self);
void ticket_expect_wait(ticket *self, const actor *waiter, bool helps);
void ticket_note_offer(ticket *self);
handle ticket_submit(ticket *self, const actor *maker, bool wants_future);
bool ticket_post(ticket *self, const actor *maker);
bool ticket_note_answer(ticket *self, crew_status answer, bool may_be_full);
static inline int weight_of(const ticket *self)
{
    return self->options.weight > 0 ? self->options.weight : 1;
}

static inline bool has_result(const ticket *self) { return self->runs > 0 && !self->is_round; }
static inline bool keeps_going(const ticket *self) { return self->options.flags & CREW_KEEP_GOING; }

/* A request to stop makes such a run the last, and the job cannot see one that comes late. */
static inline bool has_failed_round(const ticket *self)
{
    return self->is_round && self->result.status == CREW_FAILED;
}

static inline bool may_run_again(const ticket *self)
{
    return self->options.repeat_ns || self->options.attempts > 1;
}

static inline bool has_timeout(const ticket *self)
{
    return self->stop_by.ns || self->options.run_for_ns;
}

static inline bool is_overdue(const ticket *self)
{
    return self->stop_by.ns && has_passed(self->stop_by);
}

static inline bool has_timed_out(const ticket *self)
{
    crew_deadline first = {atomic_load_explicit(&self->first_deadline_ns, memory_order_relaxed)};
    return is_overdue(self) || (first.ns && has_passed(first));
}

static inline bool is_reported(const ticket *self)
{
    return self->options.label && self->lane->venue && self->lane->venue->options.on_job_end;
}

/* parcel.c. These offer a job whose argument is a pointer, a copy or a typed copy. */
void ticket_choose_carriage(ticket *self);
crew_status send_post(ticket *self);
crew_status send_job(ticket *self, crew_future **future);
crew_status send_continuation(ticket *self, crew_future *source, crew_future **future);
ticket *unpack(void *arg);
void audit_parcel(const ticket *self);

/* outcome.c */
bool ticket_may_be_stopped(const ticket *self);
void ticket_check_result(ticket *self, crew_result result);
void ticket_check_taken(ticket *self, crew_result result);

/* party.c */
party *party_create(actor *maker, crew_group_options options);
void party_enrol(party *self, ticket *member);
party *party_for_children(const ticket *parent);
bool party_stops_at_failure(const party *self);
bool party_may_be_cancelled(const party *self);
void party_cancel(party *self);
bool party_check_wait(party *self, crew_result result, crew_deadline deadline); /* true if idle */

/* reports.c */
extern const char ticket_label[];
void note_job_end(const crew_job_report *report, void *a_venue);
void check_own_activity(const ticket *self);

/* job.c */
crew_result run_job(void *arg);
void run_task(void *arg);
crew_result run_continuation(crew_result source, void *arg);

/* callbacks.c */
typedef struct cancel_call {
    const ticket *target;
    reach reach; /* the canceller's */
} cancel_call;

extern _Thread_local cancel_call cancel_in_progress;
extern _Thread_local bool is_trials_thread; /* the trial does not end while this thread is busy */
void free_arg(void *arg);
void free_value(void *value);
void note_unread_failure(crew_result result, void *context);

/* use_timers.c */
void start_heartbeats(actor *self, lane *target); /* the caller must close or end that queue */
void beat(actor *inside);

/* use_queues.c */
void shut_down_pool(actor *self);

/* use_stopping.c */
void await_stop(actor *inside);

/* use_splits.c */
bool is_inside_split(void);
void split_inside(lane *own, dice *random); /* the caller holds a permit of that lane */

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
void audit_tickets(const trial *self);

#endif
