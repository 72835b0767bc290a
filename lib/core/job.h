/* The records that stand in a queue. A job and its future are one record, and it has only the parts
 * that the job's options need:
 *
 *     job  [ the rest of an extended_job  [copy of arg] [membership] [controls] [key_link] ]
 *
 * Fields are constant unless they say otherwise. "The lock" is the lock of the job's engine. */
#ifndef CREW_CORE_JOB_H
#define CREW_CORE_JOB_H

#include "base/heap.h"
#include "future/set.h"

/* docs/design.md draws the steps between these, and step_is_legal in validate.c lists them. */
typedef enum job_state {
    JOB_NEW,      /* not accepted yet */
    JOB_DEFERRED, /* waiting for its time, its source or its key */
    JOB_PENDING,
    JOB_RUNNING,
    JOB_DROPPED, /* cancelled or expired, and about to settle */
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_EXPIRED,
} job_state;

enum { JOB_STATES = JOB_EXPIRED + 1 };

/* A job's traits are those of its future: these flags, and one of the kinds. */
enum {
    JOB_EXTENDED = FUTURE_EXTENDED, /* it is an extended_job */
    JOB_HAS_PARTS = 2,              /* it has a membership, controls or a key_link */
    JOB_HOLDS_ROOM = 4,
    JOB_GOES_AHEAD = 8, /* of the jobs that lack this, as a loop's microtask does */
    JOB_KIND_MASK = 7 * 16,
};

/* They are the highest bits of the traits, and run.c relies on their order. */
typedef enum job_kind {
    KIND_CALL = 0,
    KIND_CONTINUATION = 1 * 16,
    KIND_POST = 2 * 16,       /* its future is unused */
    KIND_POST_BLOCK = 3 * 16, /* a post_block */
    KIND_TICKET = 4 * 16,     /* a ticket */
    /* A notice is a future only. It is never run or counted. */
    KIND_IDLE_NOTICE = 5 * 16,
    KIND_ROOM_NOTICE = 6 * 16,
} job_kind;

typedef struct job {
    union {                          /* under the lock; in an inbox, under the submit lock */
        list_node link;              /* while it is deferred, pending or dropped */
        struct applicant *applicant; /* while it is new: who waits for room for it, or NULL */
        struct frame *frame;         /* while it runs */
    };
    crew_queue *queue;  /* may dangle once the job has settled */
    crew_future future; /* `stage` is its job_state, under the lock */
} job;

/* The lock guards a timer. */
typedef struct timer {
    heap_node node; /* its key is the time, and its order breaks ties */
    /* Runs under the lock, once the timer is no longer armed. NULL unless it is armed. */
    void (*on_due)(struct timer *due);
} timer;

typedef struct extended_job {
    job base;
    future_extension extension;
    void (*free_arg)(void *arg);
    union {
        int64_t start_by;      /* under the lock; or NEVER. A ticket leaves its queue by then */
        bool has_expired;      /* once it is dropped. Otherwise it was cancelled */
        uint64_t queue_serial; /* of a notice */
    };
    int weight;

    /* Where each part starts, in units of PART_ALIGNMENT. 0 if the job has no such part. */
    uint8_t membership_at;
    uint8_t controls_at;
    uint8_t key_link_at;

    /* Under the lock. */
    bool is_unusual : 1; /* constant: it has a source, or rare options */
    bool is_timer : 1;
    bool awaits_source : 1;
    bool awaits_key : 1;
    bool awaits_retry : 1;
    timer start; /* its key is start_at, and then the time at which the job became pending */

    callback on_source; /* while this is out, it pins the record and the engine */
} extended_job;

enum { PART_ALIGNMENT = 8 };

/* A job's place in a group. */
typedef struct membership {
    set_member member;
    /* Under the lock. A job that settles with no handle left stays in its set until its value is
     * freed. This is the frame that will free it. */
    struct frame *disposer;
} membership;

/* For a job with a label, a timeout, a period or attempts. */
typedef struct controls {
    job *job;
    const char *label;
    int64_t stop_by; /* or NEVER */
    int64_t run_for; /* or 0 */
    int64_t period;  /* or 0 */
    union {
        int64_t first_run_at; /* with a period */
        int64_t retry_at;     /* the running job's own: 0 unless it has called crew_retry */
    };
    unsigned attempts : 31;
    bool keeps_going : 1;

    /* Under the lock. */
    int attempt; /* how many have started */
    timer timeout;
    list_node in_repeating;
} controls;

enum { KEY_BITS_PER_LEVEL = 2, KEY_CHILDREN = 1 << KEY_BITS_PER_LEVEL };

/* A job's place among those of its key: see keys.c. The lock guards all but the first two. */
typedef struct key_link {
    job *job;
    uint64_t hash;
    list_node in_line;
    struct key_link *children[KEY_CHILDREN]; /* while it is the first of its line */
} key_link;

/* Stands in a queue for work that has no records, such as a batch. It lives on its caller's stack.
 * Both functions run under the lock. */
typedef struct ticket {
    extended_job base;
    int jobs; /* the pending jobs that it stands for; under the lock */
    /* Its turn has come, and it is still listed. This may unlock meanwhile. */
    void (*start)(struct ticket *first, thread_state *thread);
    void (*cancel)(struct ticket *unlisted);
} ticket;

typedef struct post {
    crew_task_fn fn;
    void *arg;
} post;

/* A post needs 16 bytes. Given a record of its own, each would move a cache line between cores. So
 * consecutive posts to one queue share a block, which is one node of the same list as other jobs.
 * Workers still take them one at a time. A block is filled in an inbox and emptied in the pending
 * list, so no two threads use it at once. */
typedef struct post_block {
    job base;
    uint16_t copy_size; /* 0, or the bytes that each post has from its `arg` on */
    uint16_t stride;    /* the entries that each post takes */
    uint16_t taken;     /* these three count entries */
    uint16_t count;
    uint16_t capacity;
    post entries[];
} post_block;

enum { LONGEST_COPY_IN_BLOCK = 64 };

_Static_assert(sizeof(job) <= CACHE_LINE && sizeof(extended_job) <= COPY_OFFSET,
               "each record fits its size");
_Static_assert(offsetof(extended_job, extension) == offsetof(job, future) + sizeof(crew_future),
               "the extension follows the future");

static inline job *job_of(list_node *link) { return CONTAINER_OF(link, job, link); }

/* Requires a future that has a store. */
static inline job *job_of_future(crew_future *future) { return CONTAINER_OF(future, job, future); }

static inline job *ticket_job(ticket *listed) { return &listed->base.base; }
static inline job_state state_of(const job *work) { return (job_state)work->future.stage; }
static inline bool job_has(const job *work, unsigned trait) { return work->future.traits & trait; }

static inline job_kind kind_of(const job *work)
{
    return (job_kind)(work->future.traits & JOB_KIND_MASK);
}

static inline bool is_notice(const job *work) { return kind_of(work) >= KIND_IDLE_NOTICE; }

static inline job_state state_after(crew_status status)
{
    return (job_state)(JOB_SUCCEEDED + (int)status);
}

/* ---- Each of these gives NULL, or the default, for a job that lacks that part ---- */

static inline extended_job *extension_of(job *work)
{
    return job_has(work, JOB_EXTENDED) ? (extended_job *)work : NULL;
}

static inline void *job_part(job *work, uint8_t at)
{
    return at != 0 ? (char *)work + (size_t)at * PART_ALIGNMENT : NULL;
}

#define JOB_PART(work, at)                                                                         \
    (job_has(work, JOB_HAS_PARTS) ? job_part(work, ((extended_job *)(work))->at) : NULL)

static inline membership *membership_of(job *work) { return JOB_PART(work, membership_at); }
static inline controls *controls_of(job *work) { return JOB_PART(work, controls_at); }
static inline key_link *key_link_of(job *work) { return JOB_PART(work, key_link_at); }

static inline future_set *set_of(job *work)
{
    const membership *place = membership_of(work);
    return place ? place->member.set : NULL;
}

static inline int weight_of(job *work)
{
    return job_has(work, JOB_EXTENDED) ? ((extended_job *)work)->weight : 1;
}

/* When it became pending. It means something only on a queue that stamps its jobs. */
static inline int64_t pending_time_of(job *work)
{
    return job_has(work, JOB_EXTENDED) ? ((extended_job *)work)->start.node.key : 0;
}

#endif
