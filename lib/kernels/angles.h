/*
 * A nudged run also moves the arguments of sines and cosines. A large angle that is worked out
 * from an index carries a rounding error which no move of the inputs shows.
 */
#pragma once

#include <float.h>
#include <tenspect/events.h>

/* In TspLaunch.flags. A backend may ignore them. */
enum {
    LAUNCH_ANGLES_UP = 1u << 29,
    LAUNCH_ANGLES_DOWN = 1u << 30
};

/* By a few roundings, in f32 unless a result is f64: no kernel keeps an angle in 16 bits. */
static inline double
angles_factor(const TspLaunch *launch)
{
    double step = 4 * FLT_EPSILON;
    for (size_t i = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        if ((arg->kind == TSP_ARG_OUT || arg->kind == TSP_ARG_INOUT) &&
            (arg->dtype == TSP_F64 || arg->dtype == TSP_C128))
            step = 4 * DBL_EPSILON;
    }
    return launch->flags & LAUNCH_ANGLES_UP     ? 1 + step
           : launch->flags & LAUNCH_ANGLES_DOWN ? 1 - step
                                                : 1;
}
