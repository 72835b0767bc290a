/* The model's stacks and heap, and a check of every access to them. */
#ifndef EXPLORER_MEMORY_H
#define EXPLORER_MEMORY_H

#include "scheduler.h"

enum { STACK_BYTES = 128 * 1024, HEAP_BYTES = 2 * 1024 * 1024 };
enum { ARENA_BYTES = MOST_THREADS * STACK_BYTES + HEAP_BYTES };

void memory_reset(void);
void memory_check_leaks(void);

void *memory_stack(int thread);

/* No address is used twice in a schedule. */
void *memory_alloc(size_t size, uint32_t place);
void memory_free(const void *block, uint32_t place);

/* Less than ARENA_BYTES for an address in a modelled stack or the modelled heap. */
size_t memory_offset(const void *address);

/* Fails the schedule if the bytes are out of use, or if the access races with an earlier one. */
void memory_access(const void *address, size_t size, bool writes, uint32_t place);

#endif
