/* Chooses what to do next, and where. */
#include "operations.h"

static const struct operation {
    void (*perform)(actor *self);
    int share;
    reach needs;
} operations[] = {
    {post_job, 10, NOTHING},          {submit_job, 24, NOTHING},
    {submit_burst, 2, NOTHING},       {submit_distant_timer, 4, NOTHING},
    {submit_and_wait, 10, LEAF_WORK}, {fork_and_join, 10, NOTHING},
    {provoke_deadlock, 2, NOTHING},   {join_future, 8, NOTHING},
    {cancel_future, 8, NOTHING},      {continue_future, 12, NOTHING},
    {combine_futures, 5, NOTHING},    {make_promise, 3, NOTHING},
    {read_stats, 3, NOTHING},         {pause_queue, 3, NOTHING},
    {close_queue, 1, NOTHING},        {cancel_queue, 2, NOTHING},
    {await_idle, 3, NOTHING},         {await_room, 2, NOTHING},
    {use_private_queue, 4, NOTHING},  {flood_private_queue, 1, ANYTHING},
    {run_batch, 4, LEAF_WORK},        {run_nested_batch, 3, NOTHING},
    {use_stream, 3, LEAF_WORK},       {submit_repeating_job, 3, NOTHING},
    {cancel_pool, 1, NOTHING},        {use_group, 6, NOTHING},
    {cancel_group, 2, NOTHING},       {gather_jobs, 4, LEAF_WORK},
    {fork_and_gather, 3, NOTHING},    {run_split, 3, LEAF_WORK},
    {run_nested_split, 4, NOTHING},   {run_team, 4, LEAF_WORK},
    {run_team_from_job, 1, ANYTHING}, {sleep_briefly, 1, NOTHING},
    {work_interruptibly, 3, NOTHING}, {stop_blocked_job, 4, NOTHING},
    {tune_queue, 8, NOTHING},         {read_activity, 2, NOTHING},
    {cancel_pending, 2, NOTHING},     {submit_keyed_burst, 3, NOTHING},
};

static const struct operation *pick_operation(actor *self)
{
    const struct operation *chosen = operations;
    int shares = 0;
    for (int i = 0; i < LENGTH(operations); i++) {
        if (operations[i].needs > self->reach)
            continue;
        shares += operations[i].share;
        if (below(&self->dice, shares) < operations[i].share)
            chosen = &operations[i];
    }
    return chosen;
}

void act(actor *self, int count)
{
    for (int i = 0; i < count && self->depth < DEEPEST; i++) {
        pick_operation(self)->perform(self);
        dawdle(&self->dice);
    }
}

bool take_licences(trial *self, int count)
{
    if (add(&self->licences, -count) >= 0)
        return true;
    add(&self->licences, count);
    return false;
}

bool may_get_licence(const ticket *job) { return !job->lane->is_leaf && !job->is_forked; }

void act_for(const ticket *job, actor *inside)
{
    bool is_licensed = may_get_licence(job) && take_licences(inside->trial, 1);
    if (is_licensed)
        inside->reach = LEAF_WORK;
    act(inside, 1 + below(&inside->dice, inside->reach == LEAF_WORK ? 6 : 3));
    add(&inside->trial->licences, is_licensed);
}

actor brief_actor(actor *self, lane *focus)
{
    actor brief = *self;
    brief.dice = fork_dice(&self->dice);
    brief.reach = NOTHING;
    brief.focus = focus;
    return brief;
}

void act_briefly(actor *self, lane *focus, int most_operations)
{
    actor brief = brief_actor(self, focus);
    brief.depth++;
    act(&brief, below(&self->dice, most_operations + 1));
}

bool can_use_pool(const actor *self) { return !self->trial->pool_gone; }

lane *pick_lane(actor *self)
{
    if (!can_use_pool(self))
        return self->trial->shared[LOOP_LANE];
    if (self->focus && !one_in(&self->dice, 3))
        return self->focus;
    return self->trial->shared[below(&self->dice, SHARED_LANES)];
}

lane *pick_leaf_lane(actor *self)
{
    return self->trial->shared[FIRST_LEAF_LANE + below(&self->dice, LOOP_LANE - FIRST_LEAF_LANE)];
}

lane *pick_awaitable_lane(actor *self)
{
    return self->reach == ANYTHING ? self->trial->shared[below(&self->dice, LOOP_LANE)]
                                   : pick_leaf_lane(self);
}

crew_deadline pick_deadline(actor *self, reach needed)
{
    return self->reach >= needed && !one_in(&self->dice, 3) ? crew_never() : soon(&self->dice);
}
