/* Chooses the kernels for this processor. */
#include "kernels.h"

#include <stdatomic.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool
has_avx2(void)
{
    unsigned eax, ebx, ecx = 0, edx;
    __builtin_cpu_init();
    /* Clang 14 cannot ask the builtin about F16C. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C) != 0;
}

/* Processors from before VBMI2 lower their clock for these vectors, which would slow the caller. */
static bool
has_avx512(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi2");
}
#endif

static const Kernels *_Atomic current;

const Kernels *const *
kernels_available(void)
{
    static const Kernels *const portable[] = {&kernels_portable, NULL};
#if defined(__x86_64__)
    static const Kernels *const all[] = {&kernels_avx512, &kernels_avx2, &kernels_portable, NULL};
    if (has_avx2())
        return has_avx512() ? all : all + 1;
#endif
    return portable;
}

const Kernels *
kernels_current(void)
{
    const Kernels *kernels = atomic_load_explicit(&current, memory_order_relaxed);
    if (kernels == NULL) {
        kernels = kernels_available()[0];
        kernels_force(kernels);
    }
    return kernels;
}

void
kernels_force(const Kernels *kernels)
{
    atomic_store_explicit(&current, kernels, memory_order_relaxed);
}
