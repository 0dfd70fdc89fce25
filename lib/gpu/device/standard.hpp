// Constants of the standard headers, which hiprtc and NVRTC lack in part or in whole.
#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ < 13
// These lack __builtin_bit_cast, at least up to 12.1, and fold a division by zero.
#define TENSPECT_FLOAT(bits, quotient) (quotient)
#else
#define TENSPECT_FLOAT(bits, quotient) __builtin_bit_cast(float, bits)
#endif
#ifndef INFINITY
#define INFINITY TENSPECT_FLOAT(0x7f800000, 1.0f / 0.0f)
#endif
#ifndef NAN
#define NAN TENSPECT_FLOAT(0x7fc00000, 0.0f / 0.0f)
#endif
#ifndef FLT_MAX
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#endif
#ifndef INT_MAX
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_2_SQRTPI 1.12837916709551257390
#endif
#if !defined(assert) && !defined(__CUDACC_RTC__)
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif
#ifndef NULL
#define NULL nullptr
#endif
// For signature.hpp, which cannot use the preprocessor.
#ifdef __FLT16_MAX__
typedef _Float16 TenspectHalf;
#else
struct TenspectHalf;
#endif
