/* One item of a program's `launches`. */
#pragma once

#include "core/program/program.h"

ProgramLaunch *launch_read(const Node *node, const Program *program, GError **error);
void launch_free(ProgramLaunch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProgramLaunch, launch_free)

/* Once every tensor has its size: completes the arguments, and returns the shared bytes needed. */
uint64_t launch_lay_out(ProgramLaunch *launch);
