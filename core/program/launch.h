/* One item of a program's `launches`. */
#pragma once

#include "core/program/program.h"

ProgramLaunch *launch_read(const Node *node, const Program *program, GError **error);
void launch_free(ProgramLaunch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProgramLaunch, launch_free)

/* `timeout` and `repeat`, which both a program and a launch may have. */
gboolean launch_read_limits(const Node *node, double *timeout, gint64 *repeat, GError **error);

/* Once every tensor has its size: completes the arguments, and returns the shared bytes needed. */
uint64_t launch_lay_out(ProgramLaunch *launch);
