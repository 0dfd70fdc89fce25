/* One use of a plugin: its options, its state, and the host through which it calls the core. */
#pragma once

#include "core/config/node.h"
#include "core/flow/run.h"

#include <tenspect/plugin.h>

typedef struct {
    TspHost host; /* First, so that a host is its stage. */
    const TspPlugin *plugin;
    Run *run;
    struct Flow *flow; /* Where a source's or a backend's events go; NULL for an analysis. */
    guint successor;   /* Of an analysis: the index of the next stage. */
    const Node *node;  /* Its part of the pipeline file; may be NULL. */
    TspValue options;
    uint32_t wanted; /* TSP_WANT_* */
    void *state;
    gboolean opened, is_opening;
    gboolean retired; /* It failed, and gets no more events. */
    GError *error;
    gboolean relayed; /* `error` is another stage's, or the core's, and is complete. */
} Stage;

/* Takes over `options`. `flow` is NULL for an analysis, which is added to the run's stages. */
Stage *stage_new(const TspPlugin *plugin, Run *run, struct Flow *flow, const Node *node,
                 TspValue options);
void stage_free(Stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stage, stage_free)
/* Closes and frees the run's analyses. */
void stages_close(Run *run);

gboolean stage_open(Stage *stage, GError **error);

/* Takes `error` as the reason for the current callback's failure. Returns -1. */
int stage_keep_error(Stage *stage, GError *error, gboolean relayed);
/* Turns what a callback returned, and any fail() within it, into an error. */
gboolean stage_check(Stage *stage, int status, GError **error);
