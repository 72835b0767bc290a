/* From a code address to the functions and lines that it belongs to. */
#ifndef EXPLORER_SYMBOLS_H
#define EXPLORER_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_INLINED = 16, SYMBOL_BYTES = 80 };

typedef struct source_line {
    char function[SYMBOL_BYTES];
    char file[SYMBOL_BYTES]; /* without its directory */
    int line;
    bool is_in_library;
} source_line;

/* Gives one line for each level of inlining, innermost first. Returns how many, or 0 if addr2line
 * cannot tell. */
int symbols_at(uint32_t place, source_line lines[MOST_INLINED]);

#endif
