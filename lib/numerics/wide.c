/* The rare cases of wide arithmetic. */
#include "wide.h"

WideDouble
wide_normalize(WideDouble x)
{
    if (!isfinite(x.value))
        return x;
    int exponent;
    double fraction = frexp(x.value, &exponent);
    return (WideDouble){fraction, x.exponent + exponent};
}

WideDouble
wide_add_unaligned(WideDouble a, WideDouble b)
{
    if (a.value == 0 || b.value == 0)
        return a.value == 0 ? b : a;
    a = wide_normalize(a);
    b = wide_normalize(b);
    int exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
    return wide_scaled(
        ldexp(a.value, a.exponent - exponent) + ldexp(b.value, b.exponent - exponent), exponent);
}
