/* The three ways in which a job's argument travels: as a pointer, as a copy, or as a typed copy. */
#include "model.h"

#include <stdalign.h>
#include <string.h>

/* A copy is the front of one of these. Its size falls on both sides of what a record holds. */
typedef struct parcel {
    cell cell;
    unsigned char filling[120];
} parcel;

/* A report names its job by the argument, which for a copy may be gone. So a copy has no label. */
void ticket_choose_carriage(ticket *self)
{
    dice random = {self->seed};
    if (self->options.free_value || one_in(&random, 2))
        return;
    self->carriage = self->options.free_arg || one_in(&random, 2) ? BY_COPY : BY_TYPE;
    self->parcel_size = sizeof(cell) + (size_t)below(&random, sizeof(parcel) - sizeof(cell) + 1);
    self->options.arg_size = self->carriage == BY_COPY ? self->parcel_size : 0;
    self->options.label = NULL;
}

static void pack(void *place, void *a_ticket)
{
    ticket *self = a_ticket;
    memset(place, (unsigned char)self->seed, self->parcel_size);
    *(cell *)place = (cell){.owner = self};
}

ticket *unpack(void *arg)
{
    ticket *self = ((cell *)arg)->owner;
    require((arg == &self->arg) == (self->carriage == BY_POINTER));
    require(self->carriage == BY_POINTER || (uintptr_t)arg % alignof(max_align_t) == 0);
    for (size_t i = sizeof(cell); i < self->parcel_size; i++)
        require(((unsigned char *)arg)[i] == (unsigned char)self->seed);
    return self;
}

static void move_parcel(void *copy, void *a_ticket)
{
    require(bump(&((ticket *)a_ticket)->moves) == 1);
    pack(copy, a_ticket);
}

static void free_parcel(void *copy) { require(bump(&unpack(copy)->typed_frees) == 1); }

static void destroy_parcel(void *copy)
{
    ticket *self = unpack(copy);
    require(peek(&self->typed_frees) == 1 && bump(&self->destroys) == 1);
}

static crew_arg_type type_of(const ticket *self)
{
    return (crew_arg_type){self->parcel_size, move_parcel, free_parcel, destroy_parcel, false};
}

static void *untyped_arg(ticket *self, parcel *local)
{
    if (self->carriage == BY_POINTER)
        return &self->arg;
    pack(local, self);
    return local;
}

crew_status send_post(ticket *self)
{
    crew_queue *queue = self->lane->queue;
    crew_arg_type type = type_of(self);
    parcel local;
    if (self->carriage == BY_TYPE)
        return crew_post_typed(queue, run_task, self, &type);
    if (self->carriage == BY_COPY)
        return crew_post_copy(queue, run_task, untyped_arg(self, &local), self->parcel_size);
    return crew_post(queue, run_task, &self->arg);
}

static bool has_options(const crew_job_options *options)
{
    return options->admit_by.ns || options->start_at.ns || options->start_by.ns ||
           options->weight || options->free_arg || options->free_value || options->label ||
           options->stop_by.ns || options->repeat_ns || options->key || options->run_for_ns ||
           options->attempts || options->arg_size;
}

crew_status send_job(ticket *self, crew_future **future)
{
    crew_queue *queue = self->lane->queue;
    const crew_job_options *options = has_options(&self->options) ? &self->options : NULL;
    crew_arg_type type = type_of(self);
    parcel local;
    if (self->carriage == BY_TYPE)
        return crew_submit_typed(queue, run_job, self, &type, options, sizeof *options, future);
    if (options)
        return crew_submit_with(queue, run_job, untyped_arg(self, &local), options, future);
    return crew_submit(queue, run_job, &self->arg, future);
}

crew_status send_continuation(ticket *self, crew_future *source, crew_future **future)
{
    crew_queue *queue = self->lane->queue;
    const crew_job_options *options = &self->options;
    crew_arg_type type = type_of(self);
    parcel local;
    if (self->carriage == BY_TYPE)
        return crew_then_typed(source, queue, run_continuation, self, &type, options,
                               sizeof *options, future);
    return crew_then(source, queue, run_continuation, untyped_arg(self, &local), options, future);
}

void audit_parcel(const ticket *self)
{
    if (self->carriage != BY_TYPE)
        return;
    bool is_accepted_post = self->accepted_at && self->kind == POSTED;
    require(!self->accepted_at || peek(&self->moves) == 1);
    require(peek(&self->typed_frees) == (is_accepted_post ? 0 : peek(&self->moves)));
    require(peek(&self->destroys) == self->returned_copy);
}
