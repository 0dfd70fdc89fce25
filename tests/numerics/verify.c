/* The tests of `verify` against a plain oracle, and on faults of known size. */
#include "lib/numerics/verify.h"

#include "lib/numerics/kernels/kernels.h"
#include "samples.h"

#include <float.h>
#include <math.h>

#define assert_near(a, b, share) g_assert_cmpfloat(fabs((a) - (b)), <=, (share)*fabs(b))

static ScoreSums
oracle_scores(const double *reference, const double *actual, const double *noise, size_t count,
              const ScoreRule *rule)
{
    ScoreSums sums = {0};
    for (size_t i = 0; i < count; i++) {
        double r = reference[i], error = actual[i] - r;
        double scale = rule->roundoff * fabs(r) + rule->floor + (noise != NULL ? noise[i] : 0);
        double z = error / scale, q = r / scale;
        sums.largest = fmax(sums.largest, fabs(z));
        sums.ee += error * error;
        sums.rr += r * r;
        if (fabs(r) > rule->min_normal) {
            sums.zz += z * z;
            sums.zq += z * q;
            sums.qq += q * q;
            sums.fitted++;
        }
    }
    return sums;
}

/* Of many sizes, with zeros and subnormals among them. Returns the padded length. */
static size_t
fill_block(GRand *random, double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int kind = g_rand_int_range(random, 0, 10);
        double size = kind == 0 ? 0 : kind == 1 ? 1e-41 : exp(5 * random_normal(random));
        values[i] = size * random_normal(random);
    }
    memset(values + count, 0, PAD * sizeof *values);
    return (count + PAD - 1) / PAD * PAD;
}

static const size_t lengths[] = {1, 2, 7, 8, 9, 31, 100, BLOCK - 1, BLOCK};

static void
test_scores(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const ScoreRule rule = {0x1p-17, FLT_MIN, FLT_MIN};
    double reference[BLOCK + PAD], actual[BLOCK + PAD] = {0}, noise[BLOCK + PAD] = {0};
    for (size_t trial = 0; trial < 8 * G_N_ELEMENTS(lengths); trial++) {
        size_t count = lengths[trial % G_N_ELEMENTS(lengths)];
        size_t padded = fill_block(random, reference, count);
        for (size_t i = 0; i < padded; i++) {
            actual[i] = reference[i] * (1 + 1e-4 * random_normal(random));
            noise[i] = i < count ? 1e-5 * g_rand_double(random) : 0;
        }
        const double *given = trial % 2 ? noise : NULL;
        ScoreSums found, wanted = oracle_scores(reference, actual, given, count, &rule);
        kernels_current()->sum_scores(reference, actual, given, padded, &rule, &found);
        g_assert_cmpuint(found.fitted, ==, wanted.fitted);
        assert_near(found.largest, wanted.largest, 1e-12);
        assert_near(found.zz, wanted.zz, 1e-12);
        assert_near(found.qq, wanted.qq, 1e-12);
        assert_near(found.ee, wanted.ee, 1e-12);
        assert_near(found.rr, wanted.rr, 1e-12);
        g_assert_cmpfloat(fabs(found.zq - wanted.zq), <=, 1e-12 * sqrt(wanted.zz * wanted.qq));
    }
}

/* A logarithm that is linear between powers of two, as the bits of a float are. */
static double
oracle_mean(const double *values, size_t count, double limit)
{
    double sum = 0, counted = 0;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        if (size > 0 && size <= limit) {
            sum += ilogb(size) + scalbn(size, -ilogb(size)) - 1;
            counted++;
        }
    }
    double mean = sum / counted;
    return counted > 0 ? ldexp(1 + mean - floor(mean), (int)floor(mean)) * (1 + 1e-12) : 0;
}

static void
test_typical_magnitude(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    double values[BLOCK + PAD] = {0};
    g_assert_cmpfloat(kernels_current()->typical_magnitude(values, PAD), ==, 0);
    for (size_t trial = 0; trial < 8 * G_N_ELEMENTS(lengths); trial++) {
        size_t count = lengths[trial % G_N_ELEMENTS(lengths)];
        size_t padded = fill_block(random, values, count);
        assert_near(kernels_current()->typical_magnitude(values, padded),
                    2 * oracle_mean(values, count, oracle_mean(values, count, INFINITY)), 1e-5);
    }
}

static TspVerifyRule
rule_of(TspDtype dtype)
{
    return (TspVerifyRule){.roundoff = tsp_dtype_roundoff(dtype_info(dtype))};
}

static double
element(const Sample *sample, size_t position)
{
    return dtype_decode(sample->dtype, sample->bytes + position * sample->size);
}

/* `factor` times the reference, rounded. */
static Sample *
result_of(const Sample *reference, TspDtype dtype, double factor)
{
    Sample *result = sample_new(dtype, reference->ndim, reference->shape);
    for (size_t i = 0; i < result->count; i++)
        sample_set(result, i, factor * element(reference, i));
    return result;
}

/* With both in random layouts. */
static TspVerification
verify(const Sample *reference, const Sample *actual, const Sensitivity *sensitivity, GRand *random)
{
    g_autoptr(StoredSample) left = stored_random(reference, random);
    g_autoptr(StoredSample) right = stored_random(actual, random);
    TspVerifyRule rule = rule_of(actual->dtype);
    TspVerification found;
    g_assert_cmpint(values_verify_errors(&left->values, &right->values, &rule, sensitivity, &found),
                    ==, 0);
    return found;
}

static const TspDtype floats[] = {TSP_BF16, TSP_F16, TSP_F32, TSP_F64};

static void
test_faults_in_any_layout(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t trial = 0; trial < 3 * G_N_ELEMENTS(floats); trial++) {
        TspDtype dtype = floats[trial % G_N_ELEMENTS(floats)];
        double roundoff = rule_of(dtype).roundoff;
        g_autoptr(Sample) reference =
            sample_random(random, TSP_F64, FILL_NORMAL, trial % 3 ? 3000 : 20 * BLOCK);
        g_autoptr(Sample) actual = result_of(reference, dtype, 1);
        TspVerification found = verify(reference, actual, NULL, random);
        g_assert_cmpuint(found.failed, ==, 0);
        g_assert_cmpfloat(found.score, <=, 1);

        size_t last = actual->count - 1;
        sample_set(actual, last,
                   element(actual, last) + 64 * roundoff * (1 + fabs(element(actual, last))));
        found = verify(reference, actual, NULL, random);
        g_assert_cmpuint(found.failed, ==, TSP_TEST_ELEMENT);
        g_assert_cmpuint(found.outside, ==, 1);
        g_assert_cmpint(found.position, ==, last);

        g_autoptr(Sample) scaled = result_of(reference, dtype, 1 + 4 * roundoff);
        found = verify(reference, scaled, NULL, random);
        g_assert_cmpuint(found.failed, ==, TSP_TEST_GAIN);
        assert_near(found.gain, 4 * roundoff, 0.05);
        assert_near(found.relative_l2, 4 * roundoff, 0.05);
    }
}

static void
test_ends_of_the_range(void)
{
    static const struct {
        double reference, actual;
        bool fails;
    } cases[] = {{NAN, NAN, false},
                 {NAN, 1, true},
                 {1, NAN, true},
                 {-INFINITY, -INFINITY, false},
                 {INFINITY, -INFINITY, true},
                 {1e5, INFINITY, false},
                 {1e5, -INFINITY, true},
                 {65500, INFINITY, false},
                 {6e4, INFINITY, true},
                 {1e-5, 0, true},
                 {1e-8, 0, false},
                 {1e300, 1, true}};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) reference = SAMPLE(TSP_F64, 0, cases[i].reference, 0);
        g_autoptr(Sample) actual = SAMPLE(TSP_F16, 0, cases[i].actual, 0);
        TspVerification found = verify(reference, actual, NULL, random);
        g_assert_cmpint(found.position, ==, cases[i].fails ? 1 : -1);
        g_assert_cmpint(found.failed != 0, ==, cases[i].fails);
    }
}

/* A row whose terms cancel gets more room, and lends a share of it to the columns only. */
static void
test_sensitivity(void)
{
    enum {
        ROWS = 300,
        COLUMNS = 67,
        NOISY = 250 * COLUMNS
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Sample) reference = sample_new(TSP_F64, 2, (int64_t[]){ROWS, COLUMNS});
    sample_fill(reference, random, FILL_NORMAL);
    g_autoptr(Sample) nudged = result_of(reference, TSP_F64, 1);
    g_autoptr(Sample) actual = result_of(reference, TSP_F32, 1);
    for (size_t i = NOISY; i < NOISY + COLUMNS; i++) {
        sample_set(nudged, i, element(reference, i) + 0.01 * (double)(i % 2));
        sample_set(actual, i, element(reference, i) + 0.02);
    }
    g_assert_cmpuint(verify(reference, actual, NULL, random).outside, ==, COLUMNS);

    Values values[] = {sample_values(reference), sample_values(nudged)};
    Sensitivity *sensitivity = sensitivity_new(&values[0].view);
    TspVerifyRule rule = rule_of(TSP_F32);
    g_assert_cmpint(sensitivity_add(sensitivity, &values[0], &values[1], &rule), ==, 0);
    g_assert_cmpuint(verify(reference, actual, sensitivity, random).failed, ==, 0);
    sample_set(actual, NOISY - 1, element(reference, NOISY - 1) + 0.02);
    g_assert_cmpint(verify(reference, actual, sensitivity, random).position, ==, NOISY - 1);
    sensitivity_free(sensitivity);
}

static uint32_t
verify_change(const Sample *reference, const Sample *actual, const Sample *before)
{
    Values values[] = {sample_values(reference), sample_values(actual), sample_values(before)};
    TspVerification found = {0};
    g_assert_cmpint(values_verify_change(&values[0], &values[1], &values[2], &found), ==, 0);
    return found.failed;
}

static void
test_unchanged(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (size_t i = 0; i < 3; i++) {
        double epsilon = dtype_info(floats[i])->epsilon;
        g_autoptr(Sample) before = sample_random(random, floats[i], FILL_NORMAL, 20 * BLOCK);
        g_autoptr(Sample) same = result_of(before, floats[i], 1);
        g_autoptr(Sample) lost = result_of(before, TSP_F64, 1 + epsilon / 4);
        g_autoptr(Sample) moved = result_of(before, TSP_F64, 1 + epsilon);
        g_assert_cmpuint(verify_change(lost, same, before), ==, 0);
        g_assert_cmpuint(verify_change(moved, same, before), ==, TSP_TEST_UNCHANGED);
        sample_set(same, same->count - 1, 100);
        g_assert_cmpuint(verify_change(moved, same, before), ==, 0);
    }
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_on_every_path("/verify/scores", test_scores);
    add_on_every_path("/verify/typical-magnitude", test_typical_magnitude);
    add_on_every_path("/verify/faults-in-any-layout", test_faults_in_any_layout);
    add_on_every_path("/verify/ends-of-the-range", test_ends_of_the_range);
    add_on_every_path("/verify/sensitivity", test_sensitivity);
    g_test_add_func("/verify/unchanged", test_unchanged);
    return g_test_run();
}
