#include "roster.h"

#include "support.h"

#define FOUND(name, role, version) {#name, role, version, describe_##name, NULL},
#define MISSING(name, package) {#name, PEER, NULL, NULL, package},

const pool_entry pools[] = {FOUND_POOLS(FOUND) MISSING_POOLS(MISSING)};
const size_t pool_count = LENGTH(pools);
_Static_assert(LENGTH(pools) <= MOST_POOLS, "raise MOST_POOLS");

static void just_run(task *body) { body->run(body); }

adapter pool_adapter(const pool_entry *pool)
{
    adapter self = {0};
    pool->describe(&self);
    if (!self.enter)
        self.enter = just_run;
    return self;
}

static bool callers_can_help(feature needs)
{
    return needs == FUTURES || needs == FAN_OUT || needs == GROUPS || needs == STREAMS ||
           needs == LAMBDA_RESULTS;
}

bool pool_can_run(const pool_entry *pool, const workload *load)
{
    adapter self = pool_adapter(pool);
    if (pool->role == VARIANT && !load->with_variants)
        return false;
    if (pool->role == HELPING && !callers_can_help(load->needs))
        return false;
    switch (load->needs) {
    case POSTS:
    case BOUNDED_POSTS: return self.post;
    case FUTURES: return self.post || self.submit;
    case FAN_OUT: return self.post || self.submit || self.fan_out;
    case GROUPS: return self.fan_out_in_group;
    case SPLITS: return self.both;
    case PROBES: return self.find_probe && self.find_probe(load->name);
    case CANCELS: return self.cancel;
    case SERIAL_QUEUES: return self.serial_queue;
    case KEYS: return self.post_with_key;
    case LAMBDA_POSTS: return self.post_lambdas;
    case LAMBDA_RESULTS: return self.get_lambdas;
    case FORK_JOIN: return self.fibonacci;
    case EVENT_LOOP:
    case EVENT_LOOP_POSTS: return self.run_loop;
    case LOOPS: return self.parallel_for;
    case EVEN_LOOPS: return self.even_loop;
    case TEAMS: return self.team;
    case STREAMS: return self.stream;
    case MAPS: return self.map;
    }
    return false;
}
