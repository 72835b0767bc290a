/* Bytes that are kept for later: the first few in memory, and the rest in a file under TMPDIR. */
#ifndef EACH_SPOOL_H
#define EACH_SPOOL_H

#include <stdbool.h>
#include <sys/types.h>

/* Start from zeroes. */
typedef struct spool {
    size_t head_size;
    off_t file_size;
    int file; /* 0 until it is needed */
    char head[4096];
} spool;

/* These two return false, with errno set, if they fail. */
bool spool_append(spool *self, const char *bytes, size_t size);
bool spool_write_to(const spool *self, int fd);

void spool_clear(spool *self);

#endif
