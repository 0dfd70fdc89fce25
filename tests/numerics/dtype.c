/* Names, limits, and single elements. */
#include "lib/numerics/block-formats.h"
#include "samples.h"

#include <math.h>

static const TspDtype small_floats[] = {TSP_F16,        TSP_BF16,   TSP_F8E4M3FN,
                                        TSP_F8E4M3FNUZ, TSP_F8E5M2, TSP_F8E5M2FNUZ};

static double
decode(TspDtype dtype, unsigned bits)
{
    uint8_t byte = bits;
    uint16_t pair = bits;
    return dtype_decode(dtype, dtype_info(dtype)->size == 1 ? (void *)&byte : (void *)&pair);
}

static double
rounded(TspDtype dtype, double value)
{
    char element[16];
    dtype_encode(dtype, value, element);
    return dtype_decode(dtype, element);
}

static void
test_names(void)
{
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++)
        g_assert_cmpint(dtype_by_name(dtype_info(dtype)->name)->dtype, ==, dtype);
    g_assert_cmpint(dtype_by_name("float32")->dtype, ==, TSP_F32);
    g_assert_cmpint(dtype_by_name("torch.half")->dtype, ==, TSP_F16);
    g_assert_cmpint(dtype_by_name("torch.float8_e4m3fnuz")->dtype, ==, TSP_F8E4M3FNUZ);
    g_assert_cmpint(dtype_by_name("numpy.uint64")->dtype, ==, TSP_U64);
    g_assert_null(dtype_by_name("float33"));
    g_assert_null(dtype_by_name("torch."));
    g_assert_null(dtype_info(1000));
    g_assert_null(dtype_info(-1));
}

static void
test_table(void)
{
    const DtypeRow *row = NULL;
    for (TspDtype dtype = TSP_BOOL; (row = dtype_row(dtype)) != NULL; dtype++) {
        g_assert_cmpint(row->info.dtype, ==, dtype);
        g_assert_true(dtype_or_block_by_name(row->info.name) == &row->info);
        g_assert_true((dtype_by_name(row->info.name) == NULL) == dtype_is_block(dtype));
        g_assert_true((row->decode_block != NULL) == dtype_is_block(dtype));
        g_assert_cmpuint(row->info.block_length, <=, LONGEST_BLOCK);
        g_assert_null(row->aliases[G_N_ELEMENTS(row->aliases) - 1]);
        for (Spelling spelling = 0; spelling < SPELLINGS; spelling++) {
            if (row->spellings[spelling] != NULL)
                g_assert_cmpint(dtype_by_spelling(spelling, row->spellings[spelling]), ==, dtype);
        }
    }
    g_assert_cmpstr(dtype_spelling_in(TSP_F8E4M3FN, "safetensors"), ==, "F8_E4M3");
    g_assert_null(dtype_spelling_in(TSP_C128, "safetensors"));
    g_assert_null(dtype_spelling_in(TSP_F32, "cobol"));
}

static void
test_known_patterns(void)
{
    g_assert_cmpfloat(decode(TSP_BF16, 0x3f80), ==, 1);
    g_assert_cmpfloat(decode(TSP_F16, 0x3f80), ==, 1.875);
    g_assert_cmpfloat(decode(TSP_F8E4M3FN, 0x38), ==, 1);
    g_assert_true(decode(TSP_F8E4M3FN, 0x80) == 0 && signbit(decode(TSP_F8E4M3FN, 0x80)));
    g_assert_true(isnan(decode(TSP_F8E4M3FN, 0x7f)));
    g_assert_cmpfloat(decode(TSP_F8E4M3FNUZ, 0x38), ==, 0.5);
    g_assert_true(isnan(decode(TSP_F8E4M3FNUZ, 0x80)));
    g_assert_cmpfloat(decode(TSP_F8E4M3FNUZ, 0x7f), ==, 240);
    g_assert_cmpfloat(decode(TSP_F8E5M2, 0xfc), ==, -INFINITY);
    g_assert_cmpfloat(decode(TSP_F8E5M2FNUZ, 0xfc), ==, -32768);
}

static void
test_rounding_between_every_two_values(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(small_floats); i++) {
        TspDtype dtype = small_floats[i];
        const TspDtypeInfo *info = dtype_info(dtype);
        g_assert_cmpfloat(decode(dtype, 1), ==, info->min_subnormal);
        g_assert_cmpfloat(decode(dtype, (unsigned)(1 / info->epsilon)), ==, info->min_normal);
        for (unsigned bits = 0; decode(dtype, bits) != info->max; bits++) {
            double low = decode(dtype, bits), high = decode(dtype, bits + 1),
                   tie = (low + high) / 2;
            g_assert_cmpfloat(low, <, high);
            g_assert_cmpfloat(rounded(dtype, -high), ==, -high);
            g_assert_cmpfloat(rounded(dtype, nextafter(tie, 0)), ==, low);
            g_assert_cmpfloat(rounded(dtype, nextafter(tie, INFINITY)), ==, high);
            g_assert_cmpfloat(rounded(dtype, tie), ==, bits % 2 == 0 ? low : high);
        }
        g_assert_true(isnan(rounded(dtype, NAN)));
    }
}

static void
test_overflow(void)
{
    g_assert_cmpfloat(rounded(TSP_F16, 65519), ==, 65504);
    g_assert_cmpfloat(rounded(TSP_F16, 65520), ==, INFINITY);
    g_assert_cmpfloat(rounded(TSP_BF16, -1e300), ==, -INFINITY);
    g_assert_cmpfloat(rounded(TSP_F8E4M3FN, 464), ==, 448);
    g_assert_true(isnan(rounded(TSP_F8E4M3FN, 465)));
    g_assert_true(isnan(rounded(TSP_F8E5M2FNUZ, -INFINITY)));
    g_assert_cmpfloat(rounded(TSP_F8E4M3FNUZ, -1e-30), ==, 0);
}

static void
test_integers(void)
{
    g_assert_cmpfloat(rounded(TSP_I8, -2.9), ==, -2);
    g_assert_cmpfloat(rounded(TSP_I8, -200), ==, -128);
    g_assert_cmpfloat(rounded(TSP_U16, -1), ==, 0);
    g_assert_cmpfloat(rounded(TSP_U32, INFINITY), ==, UINT32_MAX);
    g_assert_cmpfloat(rounded(TSP_I32, NAN), ==, 0);
    g_assert_cmpfloat(rounded(TSP_BOOL, 0.1), ==, 1);
    int64_t element;
    dtype_encode(TSP_I64, 1e19, &element);
    g_assert_cmpint(element, ==, INT64_MAX);
    dtype_encode(TSP_I64, -1e19, &element);
    g_assert_cmpint(element, ==, INT64_MIN);
}

static void
test_complex_magnitudes(void)
{
    g_assert_cmpfloat(dtype_decode(TSP_C64, (float[]){3, -4}), ==, 5);
    g_assert_cmpfloat(dtype_decode(TSP_C128, (double[]){0x3p900, 0x4p900}), ==, 0x5p900);
    g_assert_cmpfloat(dtype_decode(TSP_C128, (double[]){0x3p-1070, 0x4p-1070}), ==, 0x5p-1070);
    g_assert_cmpfloat(dtype_decode(TSP_C128, (double[]){DBL_MAX, DBL_MAX}), ==, DBL_MAX);
    g_assert_cmpfloat(dtype_decode(TSP_C64, (float[]){1, -INFINITY}), ==, INFINITY);
    g_assert_true(isnan(dtype_decode(TSP_C64, (float[]){INFINITY, NAN})));
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dtype/names", test_names);
    g_test_add_func("/dtype/table", test_table);
    g_test_add_func("/dtype/known-patterns", test_known_patterns);
    g_test_add_func("/dtype/rounding", test_rounding_between_every_two_values);
    g_test_add_func("/dtype/overflow", test_overflow);
    g_test_add_func("/dtype/integers", test_integers);
    g_test_add_func("/dtype/complex", test_complex_magnitudes);
    return g_test_run();
}
