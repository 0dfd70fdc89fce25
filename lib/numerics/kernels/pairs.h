/* Kernels that compare one block of two tensors. */
#pragma once

#include "vectors.h"

KERNEL double
largest_paired(const double *x, const double *other, size_t count)
{
    Doubles largest = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        Doubles value = load_doubles(x + i);
        value = keep(is_finite(value) & is_finite(load_doubles(other + i)), magnitudes(value));
        largest = max_doubles(largest, value);
    }
    return largest_of(largest);
}

KERNEL void
sum_fit(const double *reference, const double *actual, size_t count, const double shifts[2],
        Lookahead ahead, double *error, FitSums *sums)
{
    Doubles reference_shift = splat(shifts[0]), actual_shift = splat(shifts[1]);
    Doubles sum_r = {0}, sum_a = {0}, rr = {0}, aa = {0}, ra = {0};
    Counter finite = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        look_ahead(&ahead, DOUBLES, 1);
        Doubles r = load_doubles(reference + i), a = load_doubles(actual + i);
        Mask usable = is_finite(a - r);
        AT(Doubles, error + i, 0) = magnitudes(a - r);
        r = keep(usable, r - reference_shift);
        a = keep(usable, a - actual_shift);
        count_passed(finite, usable);
        sum_r += r;
        sum_a += a;
        rr = multiply_add(r, r, rr);
        aa = multiply_add(a, a, aa);
        ra = multiply_add(r, a, ra);
    }
    *sums = (FitSums){total_count(finite), total_of(sum_r), total_of(sum_a),
                      total_of(rr),        total_of(aa),    total_of(ra)};
}

/* Lifts subnormal doubles to where a product rounds as it should, and a spacing has an inverse. */
#define LIFT 0x1p200

typedef struct {
    Doubles rtol, atol, epsilon, min_spacing;
} LiftedRule;

HELPER LiftedRule
lift_rule(const ErrorRule *rule)
{
    return (LiftedRule){splat(rule->rtol), splat(rule->atol * LIFT), splat(rule->epsilon),
                        splat(rule->min_spacing * LIFT)};
}

typedef struct {
    Doubles reference; /* Its magnitude. */
    Doubles of_kind[ERROR_KINDS];
    Mask outside;
} PairErrors;

HELPER PairErrors
pair_errors(Doubles reference, Doubles error, const LiftedRule *rule)
{
    Mask usable = is_less(error, splat(INFINITY));
    reference = keep(usable, magnitudes(reference));
    error = keep(usable, error);

    Doubles lifted_reference = reference * LIFT, lifted_error = error * LIFT;
    Doubles spacing = (Doubles)((Longs)lifted_reference & (INT64_C(0x7ff) << 52)) * rule->epsilon;
    spacing = max_doubles(spacing, rule->min_spacing);
    Doubles per_spacing = (Doubles)((INT64_C(0x7fe) << 52) - (Longs)spacing);
    return (PairErrors){
        .reference = reference,
        .of_kind = {[ERROR_ABSOLUTE] = error,
                    [ERROR_RELATIVE] = keep(is_less(splat(0), reference), error / reference),
                    [ERROR_ULP] = lifted_error * per_spacing},
        .outside = is_less(rule->atol + rule->rtol * lifted_reference, lifted_error),
    };
}

KERNEL void
sum_errors(const double *reference, const double *error, size_t count, const ErrorRule *rule,
           Lookahead ahead, ErrorSums *sums)
{
    LiftedRule lifted = lift_rule(rule);
    Doubles largest[ERROR_KINDS] = {{0}}, sum_e = {0}, sum_r = {0}, ee = {0}, rr = {0};
    Counter outside = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        look_ahead(&ahead, DOUBLES, 1);
        PairErrors pair =
            pair_errors(load_doubles(reference + i), load_doubles(error + i), &lifted);
        UNROLLED
        for (int kind = 0; kind < ERROR_KINDS; kind++)
            largest[kind] = max_doubles(largest[kind], pair.of_kind[kind]);
        count_passed(outside, pair.outside);
        sum_e += pair.of_kind[ERROR_ABSOLUTE];
        sum_r += pair.reference;
        ee = multiply_add(pair.of_kind[ERROR_ABSOLUTE], pair.of_kind[ERROR_ABSOLUTE], ee);
        rr = multiply_add(pair.reference, pair.reference, rr);
    }
    *sums = (ErrorSums){
        .outside = total_count(outside),
        .largest = {largest_of(largest[0]), largest_of(largest[1]), largest_of(largest[2])},
        .error = total_of(sum_e),
        .error_squares = total_of(ee),
        .reference = total_of(sum_r),
        .reference_squares = total_of(rr),
    };
}

KERNEL void
list_errors(const double *reference, const double *error, size_t count, const ErrorRule *rule,
            ErrorKind kind, double *out)
{
    LiftedRule lifted = lift_rule(rule);
    for (size_t i = 0; i < count; i += DOUBLES) {
        PairErrors pair =
            pair_errors(load_doubles(reference + i), load_doubles(error + i), &lifted);
        AT(Doubles, out + i, 0) = kind == ERROR_ABSOLUTE   ? pair.of_kind[ERROR_ABSOLUTE]
                                  : kind == ERROR_RELATIVE ? pair.of_kind[ERROR_RELATIVE]
                                  : kind == ERROR_ULP      ? pair.of_kind[ERROR_ULP]
                                                           : keep(pair.outside, splat(1));
    }
}
