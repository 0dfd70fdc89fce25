/* One element to or from a double. */
#include "dtype.h"
#include "float-mode.h"
#include "wide.h"

typedef struct {
    uint32_t sign_bit;
    int mantissa_bits, min_exponent;
    SmallFloatCodes codes;
} SmallFloat;

static SmallFloat
small_float(const DtypeRow *row)
{
    return (SmallFloat){1u << (8 * row->info.size - 1), -ilogb(row->info.epsilon),
                        ilogb(row->info.min_normal), row->codes};
}

static uint32_t
small_float_encode(SmallFloat format, double value)
{
    uint32_t sign_bit = format.sign_bit;
    uint32_t sign = signbit(value) ? sign_bit : 0;
    uint32_t overflow =
        sign | (format.codes.has_infinity ? format.codes.max_code + 1 : format.codes.nan_code);
    if (isnan(value))
        return sign | format.codes.nan_code;
    if (isinf(value))
        return overflow;

    int exponent = value == 0 ? format.min_exponent : ilogb(value);
    if (exponent < format.min_exponent)
        exponent = format.min_exponent;
    /* A mantissa that rounds up to the next power of two carries into the exponent. */
    uint32_t code = ((uint32_t)(exponent - format.min_exponent) << format.mantissa_bits) +
                    (uint32_t)rint(ldexp(fabs(value), format.mantissa_bits - exponent));
    if (code > format.codes.max_code)
        return overflow;
    return code == 0 && format.codes.nan_code == sign_bit ? 0 : sign | code;
}

static double
small_float_decode(SmallFloat format, uint32_t bits)
{
    uint32_t sign_bit = format.sign_bit;
    uint32_t code = bits & ~sign_bit;
    double sign = bits & sign_bit ? -1 : 1;
    if (format.codes.has_infinity && code == format.codes.max_code + 1)
        return sign * INFINITY;
    if (code > format.codes.max_code || bits == format.codes.nan_code)
        return NAN;

    uint32_t field = code >> format.mantissa_bits;
    uint32_t steps = field > 0 ? field - 1 : 0;
    return sign * ldexp(code - (steps << format.mantissa_bits),
                        format.min_exponent + (int)steps - format.mantissa_bits);
}

static uint64_t
saturate(const TspDtypeInfo *info, double value)
{
    bool is_signed = info->type_class == TSP_CLASS_SIGNED;
    uint64_t max = UINT64_MAX >> (64 - 8 * info->size + is_signed);
    if (isnan(value))
        return 0;
    if (value >= info->max)
        return max;
    if (!is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return value <= -info->max - 1 ? ~max : (uint64_t)(int64_t)value;
}

#define STORE(type, ...) memcpy(element, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void
store_bits(uint64_t bits, uint32_t size, void *element)
{
    if (size == 1)
        STORE(uint8_t, (uint8_t)bits);
    else if (size == 2)
        STORE(uint16_t, (uint16_t)bits);
    else if (size == 4)
        STORE(uint32_t, (uint32_t)bits);
    else
        STORE(uint64_t, bits);
}

static NOINLINE void
encode(const TspDtypeInfo *info, double value, void *element)
{
    if (info->dtype == TSP_BOOL)
        STORE(uint8_t, value != 0);
    else if (info->dtype == TSP_F32)
        STORE(float, (float)value);
    else if (info->dtype == TSP_F64)
        STORE(double, value);
    else if (info->dtype == TSP_C64)
        STORE(float, (float)value, 0);
    else if (info->dtype == TSP_C128)
        STORE(double, value, 0);
    else if (info->type_class == TSP_CLASS_FLOAT)
        store_bits(small_float_encode(small_float(dtype_row(info->dtype)), value), info->size,
                   element);
    else if (info->size > 0)
        store_bits(saturate(info, value), info->size, element);
}

void
dtype_encode(TspDtype dtype, double value, void *element)
{
    FloatMode mode = float_mode_enter();
    encode(dtype_info(dtype), value, element);
    float_mode_leave(mode);
}

static NOINLINE void
decode(TspDtype dtype, const void *element, double *value)
{
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32[2];
        double f64[2];
    } as = {.f64 = {0, 0}};
    const DtypeRow *row = dtype_row(dtype);
    memcpy(&as, element, row->info.size);

    /* clang-format off */
    switch (dtype) {
    case TSP_BOOL: *value = as.u8 != 0; break;
    case TSP_I8:   *value = as.i8; break;
    case TSP_I16:  *value = as.i16; break;
    case TSP_I32:  *value = as.i32; break;
    case TSP_I64:  *value = (double)as.i64; break;
    case TSP_U8:   *value = as.u8; break;
    case TSP_U16:  *value = as.u16; break;
    case TSP_U32:  *value = as.u32; break;
    case TSP_U64:  *value = (double)as.u64; break;
    case TSP_F32:  *value = as.f32[0]; break;
    case TSP_F64:  *value = as.f64[0]; break;
    case TSP_C64:  *value = complex_magnitude(as.f32[0], as.f32[1]); break;
    case TSP_C128: *value = complex_magnitude(as.f64[0], as.f64[1]); break;
    default:       *value = row->info.size == 1 ? small_float_decode(small_float(row), as.u8)
                          : row->info.size == 2 ? small_float_decode(small_float(row), as.u16)
                                                : NAN;
    }
    /* clang-format on */
}

double
dtype_decode(TspDtype dtype, const void *element)
{
    double value = NAN;
    FloatMode mode = float_mode_enter();
    decode(dtype, element, &value);
    float_mode_leave(mode);
    return value;
}
