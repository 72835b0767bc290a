#include "bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool bytes_reserve(bytes **self, size_t more)
{
    size_t size = bytes_size(*self);
    if (*self && more <= (*self)->capacity - size)
        return true;
    size_t capacity = size + (more > size ? more : size);
    bytes *grown = realloc(*self, sizeof *grown + capacity);
    if (!grown)
        return false;
    grown->size = size;
    grown->capacity = capacity;
    *self = grown;
    return true;
}

bool bytes_append(bytes **self, const void *data, size_t size)
{
    if (!bytes_reserve(self, size))
        return false;
    memcpy((*self)->data + (*self)->size, data, size);
    (*self)->size += size;
    return true;
}

bool bytes_printf(bytes **self, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return false;
    bool ok = bytes_append(self, text, (size_t)size);
    free(text);
    return ok;
}
