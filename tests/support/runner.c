/* Runs the registered tests, each in its own process. CK_RUN_CASE=name picks one. */
#include "support.h"

#include <stdlib.h>

enum { HANG_SECONDS = 60 };

static Suite *suite;

void register_test(const TTest *test, int count)
{
    if (!suite)
        suite = suite_create(test->file);
    TCase *single = tcase_create(test->name);
    tcase_set_timeout(single, HANG_SECONDS);
    tcase_add_loop_test(single, test, 0, count);
    suite_add_tcase(suite, single);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
