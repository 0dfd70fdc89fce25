/* Colour, progress and escaping, which appear only on a terminal. */
#pragma once

#include <stdint.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD
} Style;

/* The escape sequence for standard output, or "". */
const char *terminal_style(Style style);

/* Writes to standard output: exactly to a file or a pipe, and escaped to a terminal. */
void terminal_print(const char *text);

/* A TspObserver.progress. It stays silent for the first second. */
void terminal_progress(void *context, const char *what, uint64_t done, uint64_t total);
void terminal_clear_progress(void);
