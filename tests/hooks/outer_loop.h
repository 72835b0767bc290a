/* Another library's loop, with a crew loop inside it. One file implements this for each, and
 * loop_scenes.c tests it. */
#ifndef TEST_HOOKS_OUTER_LOOP_H
#define TEST_HOOKS_OUTER_LOOP_H

#include "hooks.h"
#include "support.h"

/* Runs the outer loop until quit_outer, and frees it. Returns how many turns it made. */
int run_outer(crew_loop *loop);

/* These are for callbacks. The second quits from a timer of the outer loop's own. */
void quit_outer(void);
void quit_outer_in_ms(unsigned ms);

#endif
