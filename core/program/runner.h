/* Runs a program's launches step by step, and turns them into events. */
#pragma once

#include "core/flow/flow.h"
#include "core/program/program.h"

/* A kernel that crashes or hangs is a finding that ends the program, not an error. */
gboolean program_run(Program *program, Flow *flow, GError **error);
