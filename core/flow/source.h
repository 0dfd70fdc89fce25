/* Reads a path with whichever source plugin knows it, or else a folder file by file. */
#pragma once

#include "core/config/node.h"
#include "core/flow/flow.h"

typedef struct Source Source;

/* `node` is a path, or a map with `path`. It and `flow` must outlive the source. */
Source *source_open(const Node *node, Flow *flow, GError **error);
/* Returns 1 while there may be more, 0 at the end, or -1. */
int source_next(Source *source, GError **error);
const char *source_path(const Source *source);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)
