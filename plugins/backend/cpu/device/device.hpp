// Comes before a HIP or CUDA kernel's source, and stands for the device's side of the language.
#include <type_traits>
#ifdef __GLIBCXX__
// Bessel functions and their like would take a fifth of a small kernel's time to compile.
#undef _GLIBCXX_USE_STD_SPEC_FUNCS
#include <bits/stl_algobase.h>
#endif

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <limits>
#include <utility>

#define __TENSPECT_HOST__ 1
#ifdef TENSPECT_CUDA
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#else
#define __HIP__ 1
#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __AMDGCN_WAVEFRONT_SIZE TENSPECT_WARP_SIZE
#define __AMDGCN_WAVEFRONT_SIZE__ TENSPECT_WARP_SIZE
#endif

#ifndef __clang__
// GCC would pass over the attribute, and the type would be a scalar.
#pragma GCC poison ext_vector_type __ext_vector_type__
#define __builtin_assume(condition) ((void)0)
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) ((void)(*(address) = (value)))
#endif

// Inlined, so that the loop over threads is as fast as a loop written by hand.
#define TENSPECT_INLINE inline __attribute__((always_inline))
#define __global__ TENSPECT_INLINE
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// __shared__ stays a word: the backend rewrites its declarations after preprocessing.
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// Enough for the small functions that launch a kernel to stay in its file.
typedef struct TenspectStream *hipStream_t, *cudaStream_t;
#define hipLaunchKernelGGL(...) ((void)0)

// For signature.hpp, which cannot use the preprocessor.
#ifdef __FLT16_MAX__
typedef _Float16 TenspectHalf;
#else
struct TenspectHalf;
#endif

#include "module.h"
#include "vectors.hpp"

#include "threads.hpp"

#include "small-floats.hpp"

#include "atomics.hpp"
#include "functions.hpp"
#include "warps.hpp"
