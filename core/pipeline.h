#pragma once

#include "core/config/node.h"

#include <tenspect/tenspect.h>

struct TspPipeline {
    Node *root;
};

Node *pipeline_read_shipped(const char *name, GError **error);
/* Of those in a folder below the shipped pipelines' own. */
GPtrArray *pipeline_shipped_names(const char *below);
/* The list of analyses for a pipeline that names none. */
Node *pipeline_default_analyses(gboolean has_reference, GError **error);
/* Whether the plugin is among its analyses, or else among the default ones. */
gboolean pipeline_has_analysis(const TspPipeline *pipeline, const char *plugin);
