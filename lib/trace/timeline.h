/* Writes events as they come in Chrome's trace event format, which Perfetto opens. */
#pragma once

#include "lib/analysis/output.h"
#include "lib/trace/levels.h"

/* Our traces, and the reports beside them, begin with this. A profile removes no other file. */
#define TIMELINE_SIGNATURE "{\"generator\":\"tenspect\""

typedef struct Timeline Timeline;

/* With no `path` it is printed. `levels` must see each event first. NULL on failure. */
Timeline *timeline_open(const TspHost *host, const char *path, const Levels *levels);
/* These return 0 or -1. The file appears when it is finished. */
int timeline_observe(Timeline *timeline, const TspEvent *event);
int timeline_finish(Timeline *timeline);
void timeline_free(Timeline *timeline);
