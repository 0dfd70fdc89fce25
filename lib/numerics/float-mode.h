/*
 * A caller may flush subnormals, round another way, trap on NaN or be watching the exception
 * flags. Each entry point works in the default mode and then puts all of that back.
 *
 * The compiler does not know that arithmetic depends on the mode, so the work in between must be
 * a call to a function marked NOINLINE that leaves its results in memory.
 */
#pragma once

#define NOINLINE __attribute__((noinline))

#if defined(__x86_64__)

typedef unsigned FloatMode;

enum {
    MXCSR_FLAGS = 0x3f,
    MXCSR_DEFAULT = 0x1f80
};

static inline FloatMode
float_mode_get(void)
{
    FloatMode mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    return mode;
}

static inline void
float_mode_set(FloatMode mode)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

static inline FloatMode
float_mode_enter(void)
{
    FloatMode saved = float_mode_get();
    if ((saved & ~MXCSR_FLAGS) != MXCSR_DEFAULT)
        float_mode_set(MXCSR_DEFAULT);
    return saved;
}

static inline void
float_mode_leave(FloatMode saved)
{
    float_mode_set(saved);
}

#else

#include <fenv.h>

typedef fenv_t FloatMode;

static inline FloatMode
float_mode_enter(void)
{
    FloatMode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void
float_mode_leave(FloatMode saved)
{
    fesetenv(&saved);
}

#endif
