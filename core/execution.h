/* Takes a pipeline from its first event to its verdict. */
#pragma once

#include "core/flow/flow.h"
#include "core/pipeline.h"

#include <tenspect/plugin.h>

typedef struct {
    Run *run;
    Flow *flow;
    Node *root;
    char *source_path;
    gboolean needs_no_tensors; /* As all of its analyses say. */
    gboolean without_defaults; /* No `analyses` means none. */
    char *part;                /* As in TspResult. */
    gboolean has_siblings;     /* Other cases or processes may run the same pipeline. */
    const char *case_name;
    /* The stages point into these. */
    Node *defaults, *store;
    Node *last_analysis; /* Optional: one more, unless the pipeline names its plugin. */
    TspPlugin own_stage;
} Execution;

Execution *execution_new(const TspPipeline *pipeline, const TspObserver *observer);
void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)

/* All of it, for a pipeline with a source or a program. */
void execution_run(Execution *execution, GError **error);

/* For a caller that sends events into the flow between these two. */
gboolean execution_open_stages(Execution *execution, GError **error);
/* Also after `error` was set, so that what the stages have found so far still comes out. */
void execution_finish_stages(Execution *execution, GError **error);

/* `error` is optional. */
TspResult *execution_conclude(Execution *execution, const GError *error);
