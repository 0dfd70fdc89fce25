/* Writes any source's events as the database of a TT-NN memory report. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>
#include <tenspect/plugin.h>

typedef struct Writer Writer;

/* `path` is new or empty, and messages call it `name`. NULL on failure. */
Writer *writer_new(const TspHost *host, const char *path, const char *name);
void writer_free(Writer *writer);

/* Both return 0 or -1. */
int writer_event(Writer *writer, const TspEvent *event);
int writer_finish(Writer *writer, const TspResult *result);
