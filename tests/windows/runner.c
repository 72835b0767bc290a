/* Runs the registered tests on Windows. Check cannot fork there, and a test expects fresh static
 * variables. So the program starts itself again for each one, with the test's number and `_i` as
 * arguments. CK_RUN_CASE=name picks one. */
#include "support.h"

#ifdef _WIN32
#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { HANG_MS = 60 * 1000, MOST_TESTS = 512 };

static struct {
    const TTest *test;
    int count;
} tests[MOST_TESTS];
static int test_count;

void register_test(const TTest *test, int count)
{
    if (test_count == MOST_TESTS)
        abort();
    tests[test_count].test = test;
    tests[test_count++].count = count;
}

static bool passes_here(const TTest *test, int round)
{
    TCase *single = tcase_create(test->name);
    tcase_add_loop_test(single, test, round, round + 1);
    Suite *suite = suite_create(test->file);
    suite_add_tcase(suite, single);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_SILENT);
    bool passed = srunner_ntests_run(runner) == 1 && srunner_ntests_failed(runner) == 0;
    if (!passed)
        srunner_print(runner, CK_NORMAL);
    srunner_free(runner);
    return passed;
}

static bool passes_in_a_new_process(int number, int round)
{
    char program[MAX_PATH];
    char command[64];
    GetModuleFileNameA(NULL, program, sizeof program);
    snprintf(command, sizeof command, "test %d %d", number, round);
    STARTUPINFOA start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    DWORD status = EXIT_FAILURE;
    if (CreateProcessA(program, command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) {
        if (WaitForSingleObject(child.hProcess, HANG_MS) != WAIT_OBJECT_0)
            TerminateProcess(child.hProcess, WAIT_TIMEOUT);
        GetExitCodeProcess(child.hProcess, &status);
        CloseHandle(child.hThread);
        CloseHandle(child.hProcess);
    } else {
        printf("cannot start a process: error %lu\n", GetLastError());
    }
    if (status != 0)
        printf("%s:%d %s (status %#lx)\n", tests[number].test->name, round,
               status == WAIT_TIMEOUT ? "hung" : "failed", status);
    return status == 0;
}

int main(int argc, char **argv)
{
    SetErrorMode(SEM_NOGPFAULTERRORBOX); /* a crash must not wait for a click */
    if (argc == 3)
        return passes_here(tests[atoi(argv[1])].test, atoi(argv[2])) ? EXIT_SUCCESS : EXIT_FAILURE;

    const char *only = getenv("CK_RUN_CASE");
    int run = 0;
    int failed = 0;
    for (int number = 0; number < test_count; number++) {
        if (only && strcmp(only, tests[number].test->name) != 0)
            continue;
        for (int round = 0; round < tests[number].count; round++, run++)
            failed += !passes_in_a_new_process(number, round);
    }
    printf("Checks: %d, Failures: %d\n", run, failed);
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
#endif
