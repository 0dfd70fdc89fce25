/* The kernels for any processor, in whatever 128-bit vectors the compiler has for it. */
#include "table.h"

const Kernels kernels_portable = KERNEL_TABLE("portable");
