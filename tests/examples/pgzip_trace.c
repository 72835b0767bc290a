/* pgzip's trace writer, on jobs that pgzip itself never makes. Each must become an event. */
#include "support.h"
#include "trace.h"

#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static void on_job_end(const crew_job_report *report, void *a_trace) { trace_job(a_trace, report); }

/* Returns the events of a pool of one worker and one job. The job's event is the last. */
static json_t *trace_one_job(const char *pool_name, crew_job_options options)
{
    char path[] = "/tmp/crew-trace-XXXXXX";
    ck_assert_int_eq(close(mkstemp(path)), 0);
    trace *writer = trace_open(path, 1);
    ck_assert_ptr_nonnull(writer);
    crew_pool *pool = new_pool_with((crew_pool_options){
        .workers = 1, .name = pool_name, .on_job_end = on_job_end, .context = writer});
    crew_future *job = submit_with(crew_pool_queue(pool), return_arg, NULL, options);
    if (options.start_at.ns)
        crew_cancel(job);
    assert_ok(crew_pool_wait_idle(pool));
    crew_release(job);
    assert_ok(crew_pool_destroy(pool));
    bool is_whole = trace_close(writer);
    json_t *events = json_load_file(path, 0, NULL);
    unlink(path);
    ck_assert(is_whole);
    ck_assert_ptr_nonnull(events);
    return events;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

TEST(a_long_japanese_name_loses_no_event)
{
    json_t *events =
        trace_one_job("あいうえおかきくけこさしす", (crew_job_options){.label = "圧縮"});
    ck_assert_uint_eq(json_array_size(events), 2);
    ck_assert_pstr_eq(text_of(json_array_get(events, 1), "name"), "圧縮");
    json_decref(events);
}

TEST(names_that_are_not_utf8_are_escaped)
{
    json_t *events = trace_one_job("\xff pool", (crew_job_options){.label = "caf\xe9 \"1\""});
    ck_assert_pstr_eq(text_of(json_array_get(events, 1), "name"), "caf\\xe9 \"1\"");
    ck_assert_pstr_eq(text_of(json_array_get(events, 1), "cat"), "\\xff pool");
    json_decref(events);
}

TEST(a_job_that_never_ran_is_on_a_row_of_its_own)
{
    json_t *events = trace_one_job("pool", (crew_job_options){.start_at = crew_in_ms(3600000)});
    ck_assert_uint_eq(json_array_size(events), 3);
    const json_t *row = json_array_get(events, 1), *job = json_array_get(events, 2);
    ck_assert_pstr_eq(text_of(json_object_get(row, "args"), "name"), "no worker");
    ck_assert(json_equal(json_object_get(job, "tid"), json_object_get(row, "tid")));
    ck_assert_pstr_eq(text_of(json_object_get(job, "args"), "status"),
                      crew_status_text(CREW_CANCELLED));
    ck_assert(json_real_value(json_object_get(job, "ts")) > 0);
    ck_assert(json_real_value(json_object_get(job, "dur")) == 0);
    json_decref(events);
}
