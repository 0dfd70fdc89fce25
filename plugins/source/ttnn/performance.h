/* Plays the profiler's table of operations, ops_perf_results*.csv, as events. */
#pragma once

#include <glib.h>
#include <tenspect/plugin.h>

typedef struct Performance Performance;

/* The newest such table in a folder, or NULL. */
char *performance_find(const char *folder);
gboolean performance_recognize(const TspRequest *request);

/* NULL on failure. */
Performance *performance_open(const TspHost *host, const char *path);
void performance_free(Performance *performance);
/* Returns 1 to be called again, 0 at the end, or -1. */
int performance_next(Performance *performance);
