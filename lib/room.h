/* A queue's capacity, and the submitters who wait for it. Everything here requires take.lock. */
#ifndef CREW_ROOM_H
#define CREW_ROOM_H

#include "engine.h"

/* Accepts the job, waiting for room if it may, or counts a refusal. May release the lock meanwhile,
 * and the queue may be gone by the time it returns. */
crew_status crew__room_admit(job *made, crew_deadline admit_by, const sync_word *withdrawn);

/* One job's room comes back, and goes to the first who waits. */
void crew__room_return(crew_queue *queue);

/* Would a submit go through without waiting? */
bool crew__room_available(crew_queue *queue);

/* Refuses, with CREW_CLOSED, those who wait with that `withdrawn` flag, or all if it is NULL. */
void crew__room_turn_away(crew_queue *queue, const sync_word *withdrawn);

void crew__count_refusal(crew_queue *queue);

#endif
