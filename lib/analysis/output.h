/* Writes a file so that it appears whole under its name, or not at all. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>
#include <tenspect/result.h>

typedef struct Output Output;

/* Each fails through `host`, naming the file. With no `path`, text goes to TspHost.print. */
Output *output_open(const TspHost *host, const char *path);
/* Writes straight to the new file `draft`, which the caller will move to `path`. */
Output *output_open_draft(const TspHost *host, const char *path, const char *draft);
/* Whether it goes to standard output, where any other text would corrupt it. */
gboolean output_is_printed(const Output *output);
gboolean output_is_terminal(const Output *output);
int output_write(Output *output, const void *data, size_t size);
/* In row-major order. */
int output_write_values(Output *output, const TspTensor *tensor);
int output_commit(Output *output);
/*
 * Commits, but discards the file if the pipeline stopped early, or if it found no tensors and would
 * replace an existing file.
 */
int output_conclude(Output *output, const TspResult *result);

static inline gboolean
result_broke_off(const TspResult *result)
{
    return result->error != NULL && !result->nothing_checked;
}

static inline gboolean
result_is_process(const TspResult *result)
{
    return result->part != NULL && result->case_name == NULL;
}

/* Removes what was not committed. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
