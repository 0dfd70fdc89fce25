/* Turns the differences between two tensors into their comparison. */
#include "differences.h"
#include "float-mode.h"
#include "scan.h"

#include <errno.h>

/* Sums of products: reference with itself, actual with itself, and one with the other. */
typedef struct {
    WideDouble rr, aa, ra;
} ProductSums;

static ProductSums
add_products(ProductSums x, WideDouble rr, WideDouble aa, WideDouble ra)
{
    return (ProductSums){wide_add(x.rr, rr), wide_add(x.aa, aa), wide_add(x.ra, ra)};
}

static double
correlation(ProductSums x)
{
    if (x.rr.value == 0 || x.aa.value == 0)
        return NAN;
    double value = wide_to_double(wide_div(x.ra, wide_sqrt(wide_mul(x.rr, x.aa))));
    return value > 1 ? 1 : value < -1 ? -1 : value;
}

static void
describe_fit(const LinearFit fits[2], TspComparison *comparison)
{
    ProductSums centred = {fits[0].reference.scatter, fits[0].actual.scatter, fits[0].joint};
    centred =
        add_products(centred, fits[1].reference.scatter, fits[1].actual.scatter, fits[1].joint);
    ProductSums plain = centred;
    for (int part = 0; part < 2 && fits[part].reference.count > 0; part++) {
        WideDouble count = wide((double)comparison->finite);
        WideDouble r = fits[part].reference.mean, a = fits[part].actual.mean;
        plain = add_products(plain, wide_mul(count, wide_mul(r, r)),
                             wide_mul(count, wide_mul(a, a)), wide_mul(count, wide_mul(r, a)));
    }
    comparison->cosine = correlation(plain);
    comparison->pcc = correlation(centred);
    comparison->slope = comparison->offset = NAN;
    if (centred.rr.value != 0) {
        WideDouble slope = wide_div(centred.ra, centred.rr);
        comparison->slope = wide_to_double(slope);
        comparison->offset =
            wide_to_double(wide_sub(fits[0].actual.mean, wide_mul(slope, fits[0].reference.mean)));
    }
}

/* A ratio that is too small for a double must not read as "no error". */
static double
error_ratio(WideDouble error, WideDouble size)
{
    if (error.value == 0)
        return 0;
    double ratio = wide_to_double(wide_div(error, size));
    return ratio > 0 ? ratio : DBL_TRUE_MIN;
}

static void
describe(const Differences *found, TspComparison *comparison)
{
    comparison->finite = found->fits[0].reference.count;
    comparison->both_nan = found->both_nan;
    comparison->nan_differs = found->nan_differs;
    comparison->inf_differs = found->inf_differs;
    comparison->outside = found->outside;
    comparison->first_outside = found->first_outside;
    comparison->max_abs = found->largest[ERROR_ABSOLUTE];
    comparison->max_rel = found->largest[ERROR_RELATIVE];
    comparison->max_ulp = found->largest[ERROR_ULP];

    WideDouble reference_l2 = wide_sqrt(found->reference_squares);
    WideDouble error_l2 = wide_sqrt(found->error_squares);
    comparison->reference_l2 = wide_to_double(reference_l2);
    comparison->error_l2 = wide_to_double(error_l2);
    comparison->relative_l2 = error_ratio(error_l2, reference_l2);
    comparison->update_ratio = error_ratio(
        found->error, wide_add(found->reference, wide(1e-9 * (double)comparison->finite)));
    if (comparison->finite == 0)
        comparison->reference_l2 = comparison->error_l2 = comparison->relative_l2 =
            comparison->update_ratio = NAN;
    describe_fit(found->fits, comparison);
}

static double
larger(double a, double b)
{
    return a > b ? a : b;
}

static double
min_spacing(const TspDtypeInfo *info)
{
    return info->epsilon > 0 ? info->min_subnormal : 1;
}

/* A tolerance that is negative or NaN allows nothing, and infinity times 0 must not be NaN. */
static ErrorRule
make_rule(const TspTolerance *tolerance, const TspDtypeInfo *reference, const TspDtypeInfo *actual)
{
    return (ErrorRule){
        .rtol = tolerance->rtol > DBL_MAX ? DBL_MAX : larger(tolerance->rtol, 0),
        .atol = larger(tolerance->atol, 0),
        .epsilon = larger(reference->epsilon, actual->epsilon),
        .min_spacing = larger(min_spacing(reference), min_spacing(actual)),
    };
}

static NOINLINE int
compare(const Values *reference, const Values *actual, const TspTolerance *tolerance,
        const ScanSettings *settings, TspComparison *comparison)
{
    static const Reduction reduction = {sizeof(Differences), differences_measure,
                                        differences_merge};
    const TspDtypeInfo *infos[2] = {dtype_info(reference->view.dtype),
                                    dtype_info(actual->view.dtype)};
    uint64_t count = tsp_view_count(&reference->view);
    if (infos[0] == NULL || infos[0]->size == 0 || infos[1] == NULL || infos[1]->size == 0 ||
        count != tsp_view_count(&actual->view))
        return EINVAL;

    Differences found;
    if (count == 0) {
        differences_init(&found);
    } else {
        Traversal traversal;
        traversal_init(&traversal, reference, actual, false);
        DifferenceTask task = {&traversal,
                               kernels_current(),
                               {infos[0]->dtype, infos[1]->dtype},
                               make_rule(tolerance, infos[0], infos[1])};
        int error = scan_traversal(&traversal, &reduction, &task, settings, &found);
        if (error != 0)
            return error;
    }
    comparison->count = count;
    describe(&found, comparison);
    return 0;
}

int
values_compare(const Values *reference, const Values *actual, const TspTolerance *tolerance,
               const ScanSettings *settings, TspComparison *comparison)
{
    FloatMode mode = float_mode_enter();
    int error = compare(reference, actual, tolerance, settings, comparison);
    float_mode_leave(mode);
    return error;
}
