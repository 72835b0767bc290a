/* Statuses, results, deadlines and the version. */
#include "scenes.h"

#include <errno.h>
#include <stdio.h>

static const crew_status statuses[] = {CREW_OK,      CREW_FAILED,    CREW_CANCELLED, CREW_EXPIRED,
                                       CREW_TIMEOUT, CREW_FULL,      CREW_CLOSED,    CREW_DEADLOCK,
                                       CREW_INVALID, CREW_NO_MEMORY, CREW_SYSTEM,    CREW_FORKED};
enum { JOB_ENDINGS = 4 };

TEST(the_version_is_three_numbers)
{
    int end = -1;
    ck_assert_int_eq(sscanf(crew_version(), "%*[0-9].%*[0-9].%*[0-9]%n", &end), 0);
    ck_assert_int_eq(end, (int)strlen(crew_version()));
}

TEST(each_status_has_its_own_text)
{
    const char *unknown = crew_status_text((crew_status)77);
    ck_assert_ptr_nonnull(unknown);
    for (size_t i = 0; i < LENGTH(statuses); i++) {
        const char *text = crew_status_text(statuses[i]);
        ck_assert_str_ne(text, "");
        ck_assert_str_ne(text, unknown);
        for (size_t earlier = 0; earlier < i; earlier++)
            ck_assert_str_ne(text, crew_status_text(statuses[earlier]));
    }
}

TEST(refusals_are_numbered_clear_of_errno)
{
    for (size_t i = JOB_ENDINGS; i < LENGTH(statuses); i++)
        ck_assert_int_gt(statuses[i], EHWPOISON);
}

TEST(ok_carries_a_value_and_fail_an_error)
{
    int value = 0;
    crew_result good = crew_ok(&value);
    assert_ok(good.status);
    ck_assert_int_eq(good.error, 0);
    ck_assert_ptr_eq(good.value, &value);
    crew_result bad = crew_fail(EIO);
    assert_status(bad.status, CREW_FAILED);
    ck_assert_int_eq(bad.error, EIO);
    ck_assert_ptr_null(bad.value);
}

static crew_result end_with(void *status)
{
    return (crew_result){*(crew_status *)status, 7, status};
}

TEST_EACH(a_future_holds_only_a_job_ending_and_always_the_value, LENGTH(statuses))
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_status status = statuses[_i];
    crew_result result = finish(submit(s->queue, end_with, &status));
    assert_status(result.status, _i < JOB_ENDINGS ? status : CREW_FAILED);
    ck_assert_int_eq(result.error, _i < JOB_ENDINGS ? 7 : (int)status);
    ck_assert_ptr_eq(result.value, &status);
    scene_end(s);
}

static int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

TEST(never_is_zero) { ck_assert_int_eq(crew_never().ns, 0); }

TEST(deadlines_count_from_now_on_the_monotonic_clock)
{
    int64_t before = monotonic_ns();
    int64_t origins[] = {crew_now().ns, crew_in_ns(123456789).ns - 123456789,
                         crew_in_ms(5000).ns - 5000000000, crew_in_ms(-2).ns + 2000000};
    int64_t after = monotonic_ns();
    for (size_t i = 0; i < LENGTH(origins); i++) {
        ck_assert_int_ge(origins[i], before);
        ck_assert_int_le(origins[i], after);
    }
}

TEST(a_far_deadline_saturates)
{
    ck_assert_int_eq(crew_in_ns(INT64_MAX).ns, INT64_MAX);
    ck_assert_int_eq(crew_in_ms(INT64_MAX).ns, INT64_MAX);
    ck_assert_int_eq(crew_in_ms(INT64_MAX / 1000000).ns, INT64_MAX);
}

TEST(a_negative_time_is_in_the_past_and_never_means_never)
{
    crew_deadline past[] = {crew_in_ns(-1), crew_in_ns(INT64_MIN), crew_in_ms(INT64_MIN),
                            crew_in_ms(INT64_MIN / 1000000), crew_in_ns(-crew_now().ns)};
    for (size_t i = 0; i < LENGTH(past); i++) {
        ck_assert_int_ne(past[i].ns, 0);
        ck_assert_int_lt(past[i].ns, crew_now().ns);
    }
}
