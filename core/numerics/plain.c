/* Reads, summaries and comparisons, one element at a time. */
#include "numerics.h"

#include <math.h>

enum {
    PIECE = 512
};

static int
read_raw(const Values *values, uint64_t first, uint64_t count, char *out)
{
    const TspView *view = &values->view;
    const TspDtypeInfo *info = dtype_info(view->dtype);
    int64_t size = info->size;
    uint64_t run = view->strides == NULL ? count : 1;
    for (uint64_t i = 0; i < count; i += run) {
        int64_t at = (int64_t)(first + i);
        if (view->strides != NULL) {
            int64_t index[TSP_MAX_DIMS];
            tsp_view_index(view, at, index);
            at = 0;
            for (int dim = 0; dim < view->ndim; dim++)
                at += index[dim] * view->strides[dim];
        }
        int error = 0;
        if (view->data != NULL)
            memcpy(out + i * size, (const char *)view->data + at * size, run * size);
        else
            error = values->read(values->context, values->offset + at * size, run * size,
                                 out + i * size);
        if (error != 0)
            return error;
    }
    int64_t part = info->type_class == TSP_CLASS_COMPLEX ? size / 2 : size;
    for (char *at = out; (view->flags & TSP_VIEW_SWAPPED) && at < out + count * size; at += part) {
        for (int64_t i = 0; i < part / 2; i++) {
            char byte = at[i];
            at[i] = at[part - 1 - i];
            at[part - 1 - i] = byte;
        }
    }
    return 0;
}

int
values_read(const Values *values, uint64_t first, uint64_t count, TspDtype dtype, void *out)
{
    TspDtype own = values->view.dtype;
    if (dtype == own)
        return read_raw(values, first, count, out);
    double *next = out;
    for (uint64_t done = 0; done < count; done += PIECE) {
        char raw[PIECE * 16];
        uint64_t length = count - done < PIECE ? count - done : PIECE;
        int error = read_raw(values, first + done, length, raw);
        if (error != 0)
            return error;
        for (uint64_t i = 0; i < length; i++) {
            const char *element = raw + i * dtype_info(own)->size;
            bool parts = own == TSP_C64 && dtype == TSP_C128;
            *next++ = dtype_decode(parts ? TSP_F32 : own, element);
            if (dtype == TSP_C128)
                *next++ = parts ? dtype_decode(TSP_F32, element + 4) : 0;
        }
    }
    return 0;
}

static int
read_exact(const Values *values, uint64_t first, uint64_t count, long double *out)
{
    union {
        double f64[PIECE];
        int64_t i64[PIECE];
        uint64_t u64[PIECE];
    } as;
    TspDtype own = values->view.dtype;
    int error =
        values_read(values, first, count, own == TSP_I64 || own == TSP_U64 ? own : TSP_F64, &as);
    for (uint64_t i = 0; error == 0 && i < count; i++)
        out[i] = own == TSP_I64   ? (long double)as.i64[i]
                 : own == TSP_U64 ? (long double)as.u64[i]
                                  : as.f64[i];
    return error;
}

static void
note_position(uint64_t *count, int64_t *first, uint64_t position)
{
    if ((*count)++ == 0)
        *first = (int64_t)position;
}

int
values_summarize(const Values *values, const ScanSettings *settings, TspSummary *summary,
                 TspSketch *sketch, TspHistogram *histogram)
{
    (void)settings;
    const TspDtypeInfo *info = dtype_info(values->view.dtype);
    TspSummary s = {.parts = TSP_SUMMARY_BASIC,
                    .count = tsp_view_count(&values->view),
                    .first_nan = -1,
                    .first_pos_inf = -1,
                    .first_neg_inf = -1,
                    .sketch = sketch,
                    .histogram = histogram};
    if (sketch != NULL) {
        *sketch = (TspSketch){0};
        s.parts |= TSP_SUMMARY_SKETCH;
    }
    if (histogram != NULL) {
        memset(histogram, 0, sizeof *histogram);
        s.parts |= TSP_SUMMARY_HISTOGRAM;
    }
    long double n = 0, mean = 0, m2 = 0, abs_sum = 0, squares = 0, min = INFINITY, max = -INFINITY;
    long double piece[PIECE];
    for (uint64_t at = 0; at < s.count; at++) {
        int error =
            at % PIECE ? 0
                       : read_exact(values, at, s.count - at < PIECE ? s.count - at : PIECE, piece);
        if (error != 0)
            return error;
        long double x = piece[at % PIECE];
        if (isnan(x)) {
            note_position(&s.nan, &s.first_nan, at);
            continue;
        }
        if (isinf(x)) {
            note_position(x > 0 ? &s.pos_inf : &s.neg_inf,
                          x > 0 ? &s.first_pos_inf : &s.first_neg_inf, at);
            continue;
        }
        s.zero += x == 0;
        s.negative += x < 0;
        s.positive += x > 0;
        s.subnormal += x != 0 && fabsl(x) < info->min_normal;
        min = x < min ? x : min;
        max = x > max ? x : max;
        long double delta = x - mean;
        mean += delta / ++n;
        m2 += delta * (x - mean);
        abs_sum += fabsl(x);
        squares += x * x;
        if (histogram != NULL && x != 0)
            (x < 0 ? histogram->negative
                   : histogram->positive)[ilogbl(x) - TSP_HISTOGRAM_MIN_EXPONENT]++;
        if (sketch != NULL) {
            uint64_t hash = (at + 1) * 0x9e3779b97f4a7c15u;
            hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
            sketch->lanes[hash >> 58] += (double)(hash >> 57 & 1 ? -x : x);
        }
    }
    s.min = s.max = s.mean = s.std = s.abs_mean = s.l2 = NAN;
    if (n > 0) {
        s.min = (double)min;
        s.max = (double)max;
        s.mean = (double)mean;
        s.std = (double)sqrtl(m2 / n);
        s.abs_mean = (double)(abs_sum / n);
        s.l2 = (double)sqrtl(squares);
    }
    if (n > 0 && info->epsilon == 0) {
        s.integer_min = min < 0 ? (int64_t)min : (int64_t)(uint64_t)min;
        s.integer_max = max < 0 ? (int64_t)max : (int64_t)(uint64_t)max;
    }
    *summary = s;
    return 0;
}

static long double
spacing(const TspDtypeInfo *info, long double x)
{
    if (info->epsilon == 0)
        return 1;
    return fabsl(x) < info->min_normal ? info->min_subnormal : ldexpl(info->epsilon, ilogbl(x));
}

static void
note_extreme(TspExtreme *extreme, long double value, uint64_t position)
{
    if ((double)value > extreme->value)
        *extreme = (TspExtreme){(double)value, (int64_t)position};
}

int
values_compare(const Values *reference, const Values *actual, const TspTolerance *tolerance,
               const ScanSettings *settings, TspComparison *comparison)
{
    (void)settings;
    TspComparison c = {.count = tsp_view_count(&reference->view),
                       .first_outside = -1,
                       .max_abs = {0, -1},
                       .max_rel = {0, -1},
                       .max_ulp = {0, -1}};
    long double mean_r = 0, mean_a = 0, crr = 0, caa = 0, cra = 0, rr = 0, aa = 0, ra = 0, ee = 0;
    long double abs_e = 0, abs_r = 0, references[PIECE], actuals[PIECE];
    for (uint64_t at = 0; at < c.count; at++) {
        uint64_t length = c.count - at < PIECE ? c.count - at : PIECE;
        int error = at % PIECE ? 0 : read_exact(reference, at, length, references);
        if (error == 0 && at % PIECE == 0)
            error = read_exact(actual, at, length, actuals);
        if (error != 0)
            return error;
        long double r = references[at % PIECE], a = actuals[at % PIECE];
        if (!isfinite(r) || !isfinite(a)) {
            if (isnan(r) && isnan(a)) {
                c.both_nan++;
            } else if (r != a) {
                ++*(isnan(r) || isnan(a) ? &c.nan_differs : &c.inf_differs);
                note_position(&c.outside, &c.first_outside, at);
            }
            continue;
        }
        long double e = fabsl(a - r), n = ++c.finite, dr = r - mean_r, da = a - mean_a;
        if (e > tolerance->atol + tolerance->rtol * fabsl(r))
            note_position(&c.outside, &c.first_outside, at);
        note_extreme(&c.max_abs, e, at);
        note_extreme(&c.max_rel, r != 0 ? e / fabsl(r) : 0, at);
        note_extreme(&c.max_ulp,
                     e / fmaxl(spacing(dtype_info(reference->view.dtype), r),
                               spacing(dtype_info(actual->view.dtype), r)),
                     at);
        mean_r += dr / n;
        mean_a += da / n;
        crr += dr * (r - mean_r);
        caa += da * (a - mean_a);
        cra += dr * (a - mean_a);
        rr += r * r;
        aa += a * a;
        ra += r * a;
        ee += e * e;
        abs_e += e;
        abs_r += fabsl(r);
    }
    c.reference_l2 = c.finite ? (double)sqrtl(rr) : NAN;
    c.error_l2 = c.finite ? (double)sqrtl(ee) : NAN;
    c.relative_l2 = !c.finite ? NAN : ee == 0 ? 0 : (double)sqrtl(ee / rr);
    c.cosine = (double)(ra / sqrtl(rr * aa));
    c.pcc = (double)(cra / sqrtl(crr * caa));
    c.slope = (double)(cra / crr);
    c.offset = (double)(mean_a - cra / crr * mean_r);
    c.update_ratio = (double)(abs_e / (abs_r + 1e-9L * c.finite));
    *comparison = c;
    return 0;
}
