/* Failures and traces, in words. */
#ifndef EXPLORER_REPORT_H
#define EXPLORER_REPORT_H

#include "scheduler.h"

#include <stdarg.h>

extern bool tracing;
extern bool reports_are_muted;
extern const char *expected_failure; /* the kind that is not printed, or NULL */
extern const char *last_failure;     /* its kind */

/* The functions and the line at a code address. The last two results stay valid. */
const char *place_text(uint32_t place);

void trace_move(move made);
void trace_operation(const char *operation, uint32_t place);

/* Prints the failure, and what each thread was about to do. */
void report_failure(const char *kind, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

#endif
