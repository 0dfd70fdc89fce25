/* Moves a launch's inputs as far as rounding would. */
#pragma once

#include "core/program/program.h"

/* GBytes for each slot. The two signs, 1 and -1, give one draw and its mirror image. */
GPtrArray *nudge_inputs(const ProgramLaunch *launch, const GPtrArray *inputs, uint64_t draw,
                        int sign);

/*
 * Gives each element of `outputs` the value of `mirrored` where that has moved less. Rounding moves
 * a result both ways, and a threshold only one way. FALSE without the memory.
 */
gboolean nudge_drop_jumps(const ProgramLaunch *launch, GPtrArray *outputs,
                          const GPtrArray *mirrored, const GPtrArray *unmoved);
