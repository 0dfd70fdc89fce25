/* The kernels for x86-64 processors with AVX2, F16C and FMA. */
#if defined(__x86_64__)
#define KERNELS_AVX2
#include "table.h"

const Kernels kernels_avx2 = KERNEL_TABLE("avx2");
#endif
