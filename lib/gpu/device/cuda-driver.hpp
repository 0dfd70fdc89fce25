// cuda.h: the toolkit's if there is one, since kernels use its types, such as CUtensorMap.
#pragma once

#if __has_include(<cuda_fp16.h>) && __has_include(<../include/cuda.h>)
#include <../include/cuda.h>
#else
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
