/* Fills a working directory: the binaries, and a trace and a report for every nth execution. */
#pragma once

#include <tenspect/host.h>

typedef struct Executions Executions;

/* In a plugin's open(). NULL on failure. The other two return 0 or -1. */
Executions *executions_open(const TspHost *host);
int executions_observe(Executions *executions, const TspEvent *event);
int executions_finish(Executions *executions);
void executions_free(Executions *executions);
