#pragma once

#include "core/config/node.h"

#include <tenspect/tenspect.h>

struct TspPipeline {
    Node *root;
};

Node *pipeline_read_shipped(const char *name, GError **error);
