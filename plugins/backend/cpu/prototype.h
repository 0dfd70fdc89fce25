/* Reads a function's parameters from a library's debug information, with typedefs resolved. */
#pragma once

#include <glib.h>
#include <tenspect/plugin.h>

typedef struct {
    gboolean found, returns_struct;
    GArray *parameters;  /* TspParameter */
    GString *functions;  /* Those that the library exports, for a message. */
    GStringChunk *names; /* Owns the parameters' text. */
} Prototype;

Prototype *prototype_read(const char *library, const char *function);
void prototype_free(Prototype *prototype);
