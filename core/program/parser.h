/* Reads and checks the `program` of a pipeline file. */
#pragma once

#include "core/program/program.h"

/* Points into `node`, which must outlive it. A tensor from a file has no dtype or shape yet. */
Program *program_read(const Node *node, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)
