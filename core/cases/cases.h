/* `cases`: runs a pipeline once for each set of values. */
#pragma once

#include "core/config/node.h"

#include <tenspect/tenspect.h>

typedef TspResult *(*RunCase)(const Node *root, const TspObserver *observer, gint64 number,
                              const char *name);

/* Whether the pipeline has `cases`, or chooses one. */
gboolean cases_are_used(const Node *root);
/* Gives `run` the pipeline of each case. The result is a batch. */
TspResult *cases_run(const Node *root, const TspObserver *observer, RunCase run);
