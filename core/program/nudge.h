/* Moves a launch's inputs as little as rounding would. */
#pragma once

#include "core/program/program.h"

/*
 * GBytes for each slot, or NULL where nothing can be moved. Narrow floats cannot move as little as
 * an f32, so they are moved in draws of their own, and `excess` says by how many times too much.
 */
GPtrArray *nudge_inputs(const ProgramLaunch *launch, const GPtrArray *inputs, uint64_t draw,
                        double *excess);

/* Brings the outputs `excess` times nearer to those of the inputs as they were. */
gboolean nudge_damp(const ProgramLaunch *launch, GPtrArray *outputs, const GPtrArray *unmoved,
                    double excess);
