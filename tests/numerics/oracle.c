#include "oracle.h"

#include <float.h>
#include <math.h>

bool
skip_without_oracle(void)
{
    if (LDBL_MAX_EXP == DBL_MAX_EXP)
        g_test_skip("long double has no more range than double");
    return LDBL_MAX_EXP == DBL_MAX_EXP;
}

static bool
has_parts(const Sample *sample)
{
    return dtype_info(sample->dtype)->type_class == TSP_CLASS_COMPLEX;
}

long double
oracle_part(const Sample *sample, size_t position, int part)
{
    const void *element = sample->bytes + position * sample->size;
    if (sample->dtype == TSP_C64)
        return ((const float *)element)[part];
    if (sample->dtype == TSP_C128)
        return ((const double *)element)[part];
    if (part == 1)
        return 0;
    if (sample->dtype == TSP_I64)
        return *(const int64_t *)element;
    if (sample->dtype == TSP_U64)
        return *(const uint64_t *)element;
    return dtype_decode(sample->dtype, element);
}

static long double
value_at(const Sample *sample, size_t position)
{
    return has_parts(sample) ? dtype_decode(sample->dtype, sample->bytes + position * sample->size)
                             : oracle_part(sample, position, 0);
}

static void
note(uint64_t *count, int64_t *first, size_t position)
{
    if ((*count)++ == 0)
        *first = (int64_t)position;
}

static int64_t
integer_bits(long double x)
{
    return x < 0 ? (int64_t)x : (int64_t)(uint64_t)x;
}

TspSummary
oracle_summary(const Sample *sample, TspHistogram *histogram)
{
    const TspDtypeInfo *info = dtype_info(sample->dtype);
    TspSummary s = {
        .count = sample->count, .first_nan = -1, .first_pos_inf = -1, .first_neg_inf = -1};
    long double n = 0, mean = 0, scatter = 0, absolute = 0, squares = 0;
    long double min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < sample->count; i++) {
        long double x = value_at(sample, i);
        if (isnan(x))
            note(&s.nan, &s.first_nan, i);
        else if (isinf(x) && x > 0)
            note(&s.pos_inf, &s.first_pos_inf, i);
        else if (isinf(x))
            note(&s.neg_inf, &s.first_neg_inf, i);
        if (!isfinite(x))
            continue;
        s.zero += x == 0;
        s.negative += x < 0;
        s.positive += x > 0;
        s.subnormal += x != 0 && fabsl(x) < info->min_normal;
        min = MIN(min, x);
        max = MAX(max, x);
        long double step = x - mean;
        mean += step / ++n;
        scatter += step * (x - mean);
        absolute += fabsl(x);
        squares += x * x;
        if (histogram != NULL && x != 0)
            (x < 0 ? histogram->negative
                   : histogram->positive)[ilogbl(x) - TSP_HISTOGRAM_MIN_EXPONENT]++;
    }
    s.min = n > 0 ? (double)min : NAN;
    s.max = n > 0 ? (double)max : NAN;
    s.mean = n > 0 ? (double)mean : NAN;
    s.std = (double)sqrtl(scatter / n);
    s.abs_mean = (double)(absolute / n);
    s.l2 = n > 0 ? (double)sqrtl(squares) : NAN;
    if (n > 0 && info->epsilon == 0) {
        s.integer_min = integer_bits(min);
        s.integer_max = integer_bits(max);
    }
    return s;
}

static long double
spacing(const Sample *sample, long double magnitude)
{
    const TspDtypeInfo *info = dtype_info(sample->dtype);
    if (info->epsilon == 0)
        return 1;
    return magnitude < info->min_normal
               ? info->min_subnormal
               : ldexpl(info->epsilon, ilogb((double)fminl(magnitude, DBL_MAX)));
}

static void
note_extreme(TspExtreme *extreme, long double value, size_t position)
{
    if ((double)value > extreme->value)
        *extreme = (TspExtreme){(double)value, (int64_t)position};
}

typedef struct {
    long double rr, aa, ra;
} OracleProducts;

typedef struct {
    long double mean_r[2], mean_a[2], error, error_squares, reference;
    OracleProducts plain, centred;
} OracleSums;

static void
add_part(OracleSums *sums, int part, long double n, long double r, long double a)
{
    long double step_r = r - sums->mean_r[part], step_a = a - sums->mean_a[part];
    sums->mean_r[part] += step_r / n;
    sums->mean_a[part] += step_a / n;
    sums->centred.rr += step_r * (r - sums->mean_r[part]);
    sums->centred.aa += step_a * (a - sums->mean_a[part]);
    sums->centred.ra += step_r * (a - sums->mean_a[part]);
    sums->plain.rr += r * r;
    sums->plain.aa += a * a;
    sums->plain.ra += r * a;
}

static void
finish_comparison(const OracleSums *sums, TspComparison *c)
{
    long double none = c->finite > 0 ? 0 : NAN, slope = sums->centred.ra / sums->centred.rr;
    c->reference_l2 = (double)(sqrtl(sums->plain.rr) + none);
    c->error_l2 = (double)(sqrtl(sums->error_squares) + none);
    c->relative_l2 =
        (double)(sums->error == 0 ? none : sqrtl(sums->error_squares / sums->plain.rr));
    c->cosine = (double)(sums->plain.ra / sqrtl(sums->plain.rr * sums->plain.aa));
    c->pcc = (double)(sums->centred.ra / sqrtl(sums->centred.rr * sums->centred.aa));
    c->slope = (double)slope;
    c->offset = (double)(sums->mean_a[0] - slope * sums->mean_r[0]);
    c->update_ratio = (double)(sums->error / (sums->reference + 1e-9L * c->finite));
}

TspComparison
oracle_compare(const Sample *reference, const Sample *actual, TspTolerance tolerance)
{
    TspComparison c = {.count = reference->count, .first_outside = -1};
    c.max_abs = c.max_rel = c.max_ulp = (TspExtreme){0, -1};
    OracleSums sums = {0};
    for (size_t i = 0; i < reference->count; i++) {
        long double r[2] = {oracle_part(reference, i, 0), oracle_part(reference, i, 1)};
        long double a[2] = {oracle_part(actual, i, 0), oracle_part(actual, i, 1)};
        int nans = (isnan(r[0]) || isnan(r[1])) + (isnan(a[0]) || isnan(a[1]));
        if (!isfinite(r[0] + r[1] + a[0] + a[1])) {
            c.both_nan += nans == 2;
            if (nans < 2 && (r[0] != a[0] || r[1] != a[1])) {
                ++*(nans == 1 ? &c.nan_differs : &c.inf_differs);
                note(&c.outside, &c.first_outside, i);
            }
            continue;
        }
        long double size = hypotl(r[0], r[1]), error = hypotl(a[0] - r[0], a[1] - r[1]);
        if (error > tolerance.atol + tolerance.rtol * size)
            note(&c.outside, &c.first_outside, i);
        note_extreme(&c.max_abs, error, i);
        note_extreme(&c.max_rel, size > 0 ? error / size : 0, i);
        note_extreme(&c.max_ulp, error / fmaxl(spacing(reference, size), spacing(actual, size)), i);
        c.finite++;
        for (int part = 0; part < 2; part++)
            add_part(&sums, part, c.finite, r[part], a[part]);
        sums.error += error;
        sums.error_squares += error * error;
        sums.reference += size;
    }
    finish_comparison(&sums, &c);
    return c;
}

static void
assert_within(const char *name, double found, double expected, double bound)
{
    bool same = found == expected || (isnan(found) && isnan(expected));
    if (!same && !(isfinite(expected) && fabs(found - expected) <= bound))
        g_error("%s is %.17g, not %.17g within %g", name, found, expected, bound);
}

#define ASSERT_SAME(member) g_assert_cmpint(found->member, ==, expected->member)
#define ASSERT_WITHIN(member, bound) assert_within(#member, found->member, expected->member, bound)
#define ASSERT_CLOSE(member, share)                                                                \
    ASSERT_WITHIN(member, (share)*fabs(expected->member) + DBL_TRUE_MIN)

void
assert_summary(const TspSummary *found, const TspSummary *expected)
{
    ASSERT_SAME(count);
    ASSERT_SAME(nan);
    ASSERT_SAME(pos_inf);
    ASSERT_SAME(neg_inf);
    ASSERT_SAME(zero);
    ASSERT_SAME(negative);
    ASSERT_SAME(positive);
    ASSERT_SAME(subnormal);
    ASSERT_SAME(first_nan);
    ASSERT_SAME(first_pos_inf);
    ASSERT_SAME(first_neg_inf);
    ASSERT_SAME(integer_min);
    ASSERT_SAME(integer_max);
    ASSERT_WITHIN(min, 0);
    ASSERT_WITHIN(max, 0);
    ASSERT_WITHIN(mean, 1e-6 * expected->abs_mean);
    ASSERT_CLOSE(abs_mean, 1e-6);
    ASSERT_WITHIN(std, 1e-5 * expected->std);
    ASSERT_CLOSE(l2, 1e-5);
}

void
assert_comparison(const TspComparison *found, const TspComparison *expected)
{
    ASSERT_SAME(count);
    ASSERT_SAME(finite);
    ASSERT_SAME(both_nan);
    ASSERT_SAME(nan_differs);
    ASSERT_SAME(inf_differs);
    ASSERT_SAME(outside);
    ASSERT_SAME(first_outside);
    ASSERT_CLOSE(max_abs.value, 1e-15);
    ASSERT_CLOSE(max_rel.value, 1e-15);
    ASSERT_CLOSE(max_ulp.value, 1e-15);
    /* Where the two round a near tie differently, either position is right. */
    if (found->max_abs.value == expected->max_abs.value)
        ASSERT_SAME(max_abs.position);
    if (found->max_rel.value == expected->max_rel.value)
        ASSERT_SAME(max_rel.position);
    if (found->max_ulp.value == expected->max_ulp.value)
        ASSERT_SAME(max_ulp.position);
    ASSERT_CLOSE(reference_l2, 1e-10);
    ASSERT_CLOSE(error_l2, 1e-10);
    ASSERT_CLOSE(relative_l2, 1e-10);
    ASSERT_CLOSE(update_ratio, 1e-10);
    ASSERT_WITHIN(cosine, 1e-10);
    ASSERT_WITHIN(pcc, 1e-10);
    /* An uncorrelated pair's slope is all cancellation. */
    if (!(fabs(expected->pcc) < 1e-3)) {
        ASSERT_CLOSE(slope, 1e-7);
        double size = (expected->reference_l2 * (1 + fabs(expected->slope)) + expected->error_l2);
        ASSERT_WITHIN(offset, isnan(size) ? 0 : 1e-7 * size / sqrt((double)expected->finite));
    }
}
