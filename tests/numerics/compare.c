/* Comparisons against the oracle, and the cases in which other tools' metrics mislead. */
#include "oracle.h"

#include <errno.h>
#include <math.h>

/* Frees both. */
static TspComparison
compare(Sample *reference, Sample *actual, double rtol, double atol)
{
    Values values[] = {sample_values(reference), sample_values(actual)};
    TspComparison comparison;
    g_assert_cmpint(
        values_compare(&values[0], &values[1], &(TspTolerance){rtol, atol}, NULL, &comparison), ==,
        0);
    sample_free(reference);
    sample_free(actual);
    return comparison;
}

static Sample *
one_integer(TspDtype dtype, uint64_t bits)
{
    Sample *sample = sample_new(dtype, 0, NULL);
    memcpy(sample->bytes, &bits, sizeof bits);
    return sample;
}

/* Mostly the reference's values, some a little off, and a few unrelated. */
static Sample *
damaged_copy(const Sample *reference, TspDtype dtype, GRand *random)
{
    Sample *actual = sample_new(dtype, reference->ndim, reference->shape);
    sample_fill(actual, random, FILL_SOME_NONFINITE);
    for (size_t i = 0; i < reference->count; i++) {
        int dice = g_rand_int_range(random, 0, 100);
        double value = (double)oracle_part(reference, i, 0);
        if (dice > 20 && dtype == reference->dtype)
            memcpy(actual->bytes + i * actual->size, reference->bytes + i * actual->size,
                   actual->size);
        else if (dice > 0 || i % 64 != 0)
            sample_set(actual, i, value * (1 + 0.01 * random_normal(random)));
    }
    return actual;
}

static void
check_random_pair(GRand *random, TspDtype reference_dtype, TspDtype actual_dtype, SampleFill fill,
                  int count)
{
    g_autoptr(Sample) reference = sample_random(random, reference_dtype, fill, count);
    g_autoptr(Sample) actual = damaged_copy(reference, actual_dtype, random);
    g_autoptr(StoredSample) first = stored_random(reference, random);
    g_autoptr(StoredSample) second = stored_random(actual, random);
    TspTolerance tolerance = {g_rand_double(random) / 50, 0};
    if (g_rand_boolean(random))
        tolerance.atol = g_rand_double(random) / 100;
    if (g_rand_int_range(random, 0, 4) == 0)
        tolerance.rtol = 0;
    TspComparison found, expected = oracle_compare(reference, actual, tolerance);
    g_assert_cmpint(values_compare(&first->values, &second->values, &tolerance, NULL, &found), ==,
                    0);
    assert_comparison(&found, &expected);
}

static void
test_every_pair_of_dtypes(void)
{
    if (skip_without_oracle())
        return;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++) {
        for (SampleFill fill = 0; fill < FILLS; fill++)
            check_random_pair(random, dtype, dtype, fill, g_rand_int_range(random, 1, 3000));
        for (TspDtype other = TSP_BOOL; other <= TSP_C128; other++)
            check_random_pair(random, dtype, other, (dtype + other) % FILLS,
                              g_rand_int_range(random, 1, 1200));
    }
}

/* Integers make ties, which must go to the first logical position in any order of walking. */
static void
test_large_strided(void)
{
    if (skip_without_oracle())
        return;
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    static const TspDtype dtypes[] = {TSP_I8, TSP_BOOL, TSP_BF16, TSP_F32, TSP_C64, TSP_I16};
    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++)
        check_random_pair(random, dtypes[i], dtypes[i], FILL_SOME_NONFINITE, 300000);
}

static void
test_misleading_metrics(void)
{
    TspComparison c = compare(SAMPLE(TSP_F64, 1, 1, 1, 1), SAMPLE(TSP_F64, .1, .9, .3, .7), 0, 0);
    g_assert_true(isnan(c.pcc) && isnan(c.slope));
    g_assert_cmpfloat(c.max_abs.value, ==, 0.9);

    c = compare(SAMPLE(TSP_BF16, -0.63671875), SAMPLE(TSP_BF16, -0.6328125), 0.016, 0);
    g_assert_cmpfloat(c.max_ulp.value, ==, 1);
    g_assert_cmpuint(c.outside, ==, 0);

    c = compare(SAMPLE(TSP_F32, 1, 2, 3, 4), SAMPLE(TSP_F32, 3, 5, 7, 9), 0, 0);
    g_assert_true(c.pcc == 1 && c.slope == 2 && c.offset == 1);

    c = compare(SAMPLE(TSP_F16, 0x1p-15, 0x1p-15), SAMPLE(TSP_F16, 0, 0), 1e-3, 0);
    g_assert_true(c.outside == 2 && c.relative_l2 == 1 && c.max_ulp.value == 512);
}

static void
test_long_integers(void)
{
    uint64_t big = UINT64_C(1) << 53;
    TspComparison c = compare(one_integer(TSP_I64, big), one_integer(TSP_I64, big + 1), 0, 0);
    g_assert_true(c.outside == 1 && c.max_abs.value == 1 && c.error_l2 == 1);
    c = compare(SAMPLE(TSP_F64, 0x1p53), one_integer(TSP_U64, big + 1), 0, 0.5);
    g_assert_true(c.outside == 1 && c.max_abs.value == 1);
    c = compare(one_integer(TSP_I64, -1), one_integer(TSP_U64, -1), 0, 0);
    g_assert_true(c.outside == 1 && c.max_abs.value == 0x1p64);
    c = compare(one_integer(TSP_U64, -1), one_integer(TSP_U64, -2), 0, 1);
    g_assert_true(c.outside == 0 && c.max_ulp.value == 1);
    g_assert_cmpuint(compare(SAMPLE(TSP_I8, 0), one_integer(TSP_I64, big), 0, 0x1p53).outside, ==,
                     0);
    g_assert_cmpuint(compare(SAMPLE(TSP_I8, 0), one_integer(TSP_I64, -big - 1), 0, 0x1p53).outside,
                     ==, 1);
}

static void
test_ends_of_the_range(void)
{
    TspComparison c = compare(SAMPLE(TSP_F64, 1e308), SAMPLE(TSP_F64, -1e308), 1.9, 0);
    g_assert_true(c.outside == 1 && c.max_rel.value == 2 && c.relative_l2 == 2 && c.cosine == -1);
    g_assert_cmpuint(compare(SAMPLE(TSP_F64, 1e308), SAMPLE(TSP_F64, -1e308), 2, 0).outside, ==, 0);

    c = compare(SAMPLE(TSP_F64, 1e308, 0), SAMPLE(TSP_F64, 1e308, 1e-308), 0, 0);
    g_assert_true(c.first_outside == 1 && c.error_l2 == 1e-308 && c.relative_l2 > 0);
    c = compare(SAMPLE(TSP_F64, 1, 0), SAMPLE(TSP_F64, 1, 1e-200), 0, 0);
    g_assert_true(c.outside == 1 && c.error_l2 == 1e-200);

    /* Half of three steps would round to two. */
    c = compare(SAMPLE(TSP_F64, 0x3p-1074, 1), SAMPLE(TSP_F64, 0x5p-1074, 1.25), 0.5, 0);
    g_assert_true(c.outside == 1 && c.first_outside == 0);
}

static void
test_tolerance_rule(void)
{
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 1), SAMPLE(TSP_F32, 1.15), 0.1, 0.1).outside, ==, 0);
    g_assert_cmpuint(compare(SAMPLE(TSP_I32, 10), SAMPLE(TSP_I32, 13), 0.3, 0).outside, ==, 0);
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 2), SAMPLE(TSP_F32, 1), 0.5, 0).outside, ==, 0);
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 1), SAMPLE(TSP_F32, 2), 0.5, 0).outside, ==, 1);
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 0, 1), SAMPLE(TSP_F32, 1, 9), INFINITY, 0).outside, ==,
                     1);
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 1, 1), SAMPLE(TSP_F32, 1, 2), NAN, -1).outside, ==, 1);
    g_assert_cmpuint(compare(SAMPLE(TSP_F32, 0), SAMPLE(TSP_F32, -0.0), 0, 0).outside, ==, 0);
}

static void
test_nonfinite(void)
{
    TspComparison c =
        compare(SAMPLE(TSP_F32, NAN, -INFINITY, INFINITY, NAN, 1),
                SAMPLE(TSP_F16, NAN, -INFINITY, -INFINITY, INFINITY, INFINITY), 1, INFINITY);
    g_assert_true(c.both_nan == 1 && c.nan_differs == 1 && c.inf_differs == 2 && c.finite == 0);
    g_assert_true(c.outside == 3 && c.first_outside == 2 && isnan(c.relative_l2));
}

static void
test_a_wrong_phase_differs(void)
{
    TspComparison c = compare(SAMPLE(TSP_C64, 1, 2), SAMPLE(TSP_C128, -1, -2), 0.1, 0);
    g_assert_true(c.outside == 2 && c.relative_l2 == 2 && c.cosine == -1);
}

static void
test_empty_and_unequal_counts(void)
{
    g_assert_cmpint(
        compare(sample_of(TSP_F32, 0, NULL), sample_of(TSP_I8, 0, NULL), 0, 0).first_outside, ==,
        -1);
    g_autoptr(Sample) one = SAMPLE(TSP_F32, 1);
    g_autoptr(Sample) two = SAMPLE(TSP_F32, 1, 1);
    Values values[] = {sample_values(one), sample_values(two)};
    TspComparison c;
    g_assert_cmpint(values_compare(&values[0], &values[1], &(TspTolerance){0, 0}, NULL, &c), ==,
                    EINVAL);
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_on_every_path("/compare/every-pair-of-dtypes", test_every_pair_of_dtypes);
    add_on_every_path("/compare/misleading-metrics", test_misleading_metrics);
    add_on_every_path("/compare/long-integers", test_long_integers);
    add_on_every_path("/compare/ends-of-the-range", test_ends_of_the_range);
    add_on_every_path("/compare/tolerance-rule", test_tolerance_rule);
    add_on_every_path("/compare/nonfinite", test_nonfinite);
    g_test_add_func("/compare/large-strided", test_large_strided);
    g_test_add_func("/compare/phase", test_a_wrong_phase_differs);
    g_test_add_func("/compare/empty-and-unequal", test_empty_and_unequal_counts);
    return g_test_run();
}
