/* Writes a file so that it appears whole under its name, or not at all. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef struct Output Output;

/* Each fails through `host`, naming the file. */
Output *output_open(const TspHost *host, const char *path);
int output_write(Output *output, const void *data, size_t size);
int output_commit(Output *output);

/* Removes what was not committed. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
