/* The kernels for x86-64 processors with AVX-512. */
#if defined(__x86_64__)
#define KERNELS_AVX512
#include "table.h"

const Kernels kernels_avx512 = KERNEL_TABLE("avx512");
#endif
