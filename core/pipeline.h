#pragma once

#include "core/config/node.h"

#include <tenspect/tenspect.h>

struct TspPipeline {
    Node *root;
};

Node *pipeline_read_shipped(const char *name, GError **error);
/* Of those in a folder below the shipped pipelines' own. */
GPtrArray *pipeline_shipped_names(const char *below);
