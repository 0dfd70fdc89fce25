/* Writes any source's events as the database of a TT-NN memory report. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>
#include <tenspect/tenspect.h>

typedef struct Writer Writer;

/* The database gets a temporary name in `folder`, or in the temporary folder. NULL on failure. */
Writer *writer_new(const TspHost *host, const char *folder);
/* Removes the database, unless it has been renamed. */
void writer_free(Writer *writer);

/* Both return 0 or -1. */
int writer_event(Writer *writer, const TspEvent *event);
int writer_finish(Writer *writer, const TspResult *result);

const char *writer_database(const Writer *writer);
