/* The CPU work: a job that compresses one body. */
#ifndef SERVER_GZIP_H
#define SERVER_GZIP_H

#include "bytes.h"

#include <crew/crew.h>

/* Never waits for room. Takes the body whatever it returns. The job's value is its `bytes`. */
crew_status gzip_submit(crew_queue *queue, bytes *body, int level, crew_deadline start_by,
                        crew_future **job);

#endif
