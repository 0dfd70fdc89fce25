/* The element types: their names and limits. */
#include "numerics.h"

#include <float.h>

#define INTEGER(dtype, name, type_class, size, max)                                                \
    [dtype] = {dtype, name, type_class, size, (double)(max), 0, 0, 0}
#define REAL(dtype, name, type_class, size, max, min_normal, epsilon)                              \
    [dtype] = {dtype, name, type_class, size, max, min_normal, (min_normal) * (epsilon), epsilon}

static const TspDtypeInfo infos[] = {
    INTEGER(TSP_OPAQUE, "opaque", TSP_CLASS_OPAQUE, 0, 0),
    INTEGER(TSP_BOOL, "bool", TSP_CLASS_BOOL, 1, 1),
    INTEGER(TSP_I8, "i8", TSP_CLASS_SIGNED, 1, INT8_MAX),
    INTEGER(TSP_I16, "i16", TSP_CLASS_SIGNED, 2, INT16_MAX),
    INTEGER(TSP_I32, "i32", TSP_CLASS_SIGNED, 4, INT32_MAX),
    INTEGER(TSP_I64, "i64", TSP_CLASS_SIGNED, 8, INT64_MAX),
    INTEGER(TSP_U8, "u8", TSP_CLASS_UNSIGNED, 1, UINT8_MAX),
    INTEGER(TSP_U16, "u16", TSP_CLASS_UNSIGNED, 2, UINT16_MAX),
    INTEGER(TSP_U32, "u32", TSP_CLASS_UNSIGNED, 4, UINT32_MAX),
    INTEGER(TSP_U64, "u64", TSP_CLASS_UNSIGNED, 8, UINT64_MAX),
    REAL(TSP_F16, "f16", TSP_CLASS_FLOAT, 2, 65504, 0x1p-14, 0x1p-10),
    REAL(TSP_BF16, "bf16", TSP_CLASS_FLOAT, 2, 0x1.fep127, 0x1p-126, 0x1p-7),
    REAL(TSP_F32, "f32", TSP_CLASS_FLOAT, 4, FLT_MAX, 0x1p-126, 0x1p-23),
    REAL(TSP_F64, "f64", TSP_CLASS_FLOAT, 8, DBL_MAX, DBL_MIN, DBL_EPSILON),
    REAL(TSP_F8E4M3FN, "f8e4m3fn", TSP_CLASS_FLOAT, 1, 448, 0x1p-6, 0x1p-3),
    REAL(TSP_F8E4M3FNUZ, "f8e4m3fnuz", TSP_CLASS_FLOAT, 1, 240, 0x1p-7, 0x1p-3),
    REAL(TSP_F8E5M2, "f8e5m2", TSP_CLASS_FLOAT, 1, 57344, 0x1p-14, 0x1p-2),
    REAL(TSP_F8E5M2FNUZ, "f8e5m2fnuz", TSP_CLASS_FLOAT, 1, 57344, 0x1p-15, 0x1p-2),
    REAL(TSP_C64, "c64", TSP_CLASS_COMPLEX, 8, FLT_MAX, 0x1p-126, 0x1p-23),
    REAL(TSP_C128, "c128", TSP_CLASS_COMPLEX, 16, DBL_MAX, DBL_MIN, DBL_EPSILON),
};

/* NumPy and PyTorch disagree on "float", "int" and "cfloat"; C and PyTorch decide. */
static const struct {
    const char *name;
    TspDtype dtype;
} aliases[] = {
    {"bool_", TSP_BOOL},
    {"int8", TSP_I8},
    {"byte", TSP_I8},
    {"int16", TSP_I16},
    {"short", TSP_I16},
    {"int32", TSP_I32},
    {"int", TSP_I32},
    {"intc", TSP_I32},
    {"int64", TSP_I64},
    {"long", TSP_I64},
    {"longlong", TSP_I64},
    {"uint8", TSP_U8},
    {"ubyte", TSP_U8},
    {"uint16", TSP_U16},
    {"ushort", TSP_U16},
    {"uint32", TSP_U32},
    {"uintc", TSP_U32},
    {"uint64", TSP_U64},
    {"ulonglong", TSP_U64},
    {"float16", TSP_F16},
    {"half", TSP_F16},
    {"bfloat16", TSP_BF16},
    {"float32", TSP_F32},
    {"float", TSP_F32},
    {"single", TSP_F32},
    {"float64", TSP_F64},
    {"double", TSP_F64},
    {"float8_e4m3fn", TSP_F8E4M3FN},
    {"float8_e4m3fnuz", TSP_F8E4M3FNUZ},
    {"float8_e5m2", TSP_F8E5M2},
    {"float8_e5m2fnuz", TSP_F8E5M2FNUZ},
    {"complex64", TSP_C64},
    {"cfloat", TSP_C64},
    {"csingle", TSP_C64},
    {"complex128", TSP_C128},
    {"cdouble", TSP_C128},
};

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])

const TspDtypeInfo *
dtype_info(TspDtype dtype)
{
    return (size_t)dtype < LENGTH(infos) ? &infos[dtype] : NULL;
}

static const char *
without_module(const char *name)
{
    static const char *const modules[] = {"torch.", "numpy.", "np."};
    for (size_t i = 0; i < LENGTH(modules); i++) {
        size_t length = strlen(modules[i]);
        if (strncmp(name, modules[i], length) == 0)
            return name + length;
    }
    return name;
}

const TspDtypeInfo *
dtype_by_name(const char *name)
{
    name = without_module(name);
    for (size_t i = 0; i < LENGTH(infos); i++) {
        if (strcmp(name, infos[i].name) == 0)
            return &infos[i];
    }
    for (size_t i = 0; i < LENGTH(aliases); i++) {
        if (strcmp(name, aliases[i].name) == 0)
            return &infos[aliases[i].dtype];
    }
    return NULL;
}
