/* The rare cases of wide arithmetic. */
#include "wide.h"

Wide
wide_normalize(Wide x)
{
    if (!isfinite(x.value))
        return x;
    int exponent;
    double fraction = frexp(x.value, &exponent);
    return (Wide){fraction, x.exponent + exponent};
}

Wide
wide_add_unaligned(Wide a, Wide b)
{
    if (a.value == 0 || b.value == 0)
        return a.value == 0 ? b : a;
    a = wide_normalize(a);
    b = wide_normalize(b);
    int exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
    return wide_scaled(
        ldexp(a.value, a.exponent - exponent) + ldexp(b.value, b.exponent - exponent), exponent);
}
