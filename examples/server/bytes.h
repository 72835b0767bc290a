/* A growable run of bytes in one allocation: free() frees it, and NULL is empty. */
#ifndef SERVER_BYTES_H
#define SERVER_BYTES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct bytes {
    size_t size, capacity;
    unsigned char data[];
} bytes;

static inline size_t bytes_size(const bytes *self) { return self ? self->size : 0; }

/* These return false, and leave *self as it was, when there is no memory. */
bool bytes_reserve(bytes **self, size_t more);
bool bytes_append(bytes **self, const void *data, size_t size);
__attribute__((format(printf, 2, 3))) bool bytes_printf(bytes **self, const char *format, ...);

#endif
