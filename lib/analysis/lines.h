/* The callbacks of an exporter that writes text as events come. Its state is an `Output *`. */
#pragma once

#include "lib/analysis/output.h"

#include <tenspect/plugin.h>

static const TspOption lines_options[] = {
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_OUTPUT,
     .help = "the file to write; by default it is printed"},
    {0},
};

static inline int
lines_open(const TspHost *host, void *state)
{
    *(Output **)state = output_open(host, host->option(host, "output")->text);
    return *(Output **)state != NULL ? 0 : -1;
}

static inline int
lines_conclude(G_GNUC_UNUSED const TspHost *host, void *state, const TspResult *result)
{
    return output_conclude(*(Output **)state, result);
}

static inline void
lines_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    g_clear_pointer((Output **)state, output_free);
}
