// stdint.h. It comes only when included, since kernels for these compilers often have their own.
#pragma once

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
// hiprtc had its own up to ROCm 6.
#if !defined(HIP_VERSION_MAJOR) || HIP_VERSION_MAJOR >= 7
typedef long int64_t;
typedef unsigned long uint64_t;
#endif
