/* crew for C++17 and later: lambdas as jobs, typed futures, exceptions, and owners that clean up.
 * Include this header. The rules in crew.h hold here too.
 *
 * Functions
 *   A function may be move-only. It is moved or copied into its job, and lasts until its last run.
 *   One that returns a reference gives a copy. Return std::ref to give a reference.
 *   A job or continuation that returns a crew::result<T> gives a T, or fails without a throw.
 *   Under C++20, a function may take a std::stop_token first. It follows crew's stop request.
 *
 * Failures
 *   A call that is refused throws crew::error.
 *   What your function throws is thrown again by the call that waits for it.
 *   A C callback that you put in an options struct has no such guard, and must not throw.
 *   A call named try_NAME waits as NAME does. It returns a crew::result where NAME would throw.
 *   With -fno-exceptions, a call that would have thrown prints why and aborts. The linker keeps one
 *   copy of each inline function, so give that flag to every file that includes this, or to none.
 */
#ifndef CREW_CREW_HPP
#define CREW_CREW_HPP

#include <crew/crew.h>

/* Platforms and game engines define these as macros, which breaks the standard headers too. */
#pragma push_macro("check")
#pragma push_macro("max")
#pragma push_macro("min")
#undef check
#undef max
#undef min

#include <crew/cpp/compose.hpp> /* then, recover, when_all, when_any, promise */
#include <crew/cpp/future.hpp>  /* future */
#include <crew/cpp/group.hpp>   /* group */
#include <crew/cpp/loop.hpp>    /* loop */
#include <crew/cpp/options.hpp> /* deadline, job_options */
#include <crew/cpp/queue.hpp>   /* queue_ref, pool, queue, both */
#include <crew/cpp/result.hpp>  /* error, failure, result */
#include <crew/cpp/stop.hpp>    /* sleep_for, interruptible, and other calls for inside a job */
#include <crew/cpp/stream.hpp>  /* stream */

#pragma pop_macro("check")
#pragma pop_macro("max")
#pragma pop_macro("min")

#endif
