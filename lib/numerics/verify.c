/* The constants were set on DistilGPT-2 and ResNet-18, and bench/diagnosis holds the others out. */
#include "lib/numerics/verify.h"

#include "lib/numerics/kernels/kernels.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* In units of an element's scale. One rounding gives at most 1. */
#define ELEMENT_LIMIT 8
/* A block within this of purely relative errors needs no floor under its scale. */
#define PLAIN_ROUNDING 2
/* In roundoffs. A scalar operand and a constant result may each round all elements one way. */
#define GAIN_LIMIT 2
#define STANDARD_ERRORS 4
#define LEAST_RESIDUAL 0.25
/* An element that moves by more roundoffs of its own size comes from terms that cancel. */
#define CANCELLATION 4
/* Neighbours lend no more than this many times their geometric mean, as a few may dwarf the rest.
 */
#define MOST_SKEW 16
/* In units in the last place. It is over a half, so that a tie is no change. */
#define LEAST_CHANGE 0.6

enum {
    PIECE = 8 * BLOCK,
    SHORTEST_ROW = 16,
    FEWEST_POOLED = 8,
    FEWEST_CHANGES = 8
};

/* Two tensors, a piece at a time. A complex element is two numbers. */
typedef struct {
    const Values *sides[2];
    uint64_t parts, total, first;
    size_t count;
    int code;
    double *reference, *actual;
} PieceReader;

static uint64_t
parts_of(const TspView *view)
{
    return dtype_info(view->dtype)->type_class == TSP_CLASS_COMPLEX ? 2 : 1;
}

static PieceReader
reader_new(const Values *reference, const Values *actual)
{
    uint64_t parts = parts_of(&actual->view), total = parts * tsp_view_count(&actual->view);
    size_t capacity = (total < PIECE ? total : PIECE) + PAD;
    double *room = malloc(2 * capacity * sizeof *room);
    return (PieceReader){{reference, actual},
                         parts,
                         total,
                         .code = room != NULL ? 0 : ENOMEM,
                         room,
                         room != NULL ? room + capacity : NULL};
}

static bool
reader_next(PieceReader *reader)
{
    reader->first += reader->count;
    uint64_t left = reader->total - reader->first, parts = reader->parts;
    reader->count = left < PIECE ? left : PIECE;
    for (int side = 0; side < 2 && reader->code == 0 && left > 0; side++) {
        double *out = side == 0 ? reader->reference : reader->actual;
        reader->code = values_read(reader->sides[side], reader->first / parts,
                                   reader->count / parts, parts == 2 ? TSP_C128 : TSP_F64, out);
        memset(out + reader->count, 0, PAD * sizeof *out);
    }
    return reader->code == 0 && left > 0;
}

static int
reader_end(PieceReader *reader)
{
    free(reader->reference);
    return reader->code;
}

/* The sums of the movements in a row or a column, and of those where terms cancel. */
typedef struct {
    double all, cancelling;
    double exponents, count; /* Of those that are not 0. */
} Movement;

struct Sensitivity {
    uint64_t rows, columns;
    int draws;
    double gain; /* Like the movements, a sum over the draws. */
    double *moved;
    Movement whole, *by_row, *by_column; /* NULL where those are too short to say much. */
};

Sensitivity *
sensitivity_new(const TspView *reference)
{
    uint64_t columns = parts_of(reference), total = columns * tsp_view_count(reference);
    for (int32_t dim = reference->ndim; dim-- > 0 && columns < SHORTEST_ROW;)
        columns *= (uint64_t)reference->shape[dim];
    Sensitivity *self = total > 0 ? calloc(1, sizeof *self) : NULL;
    if (self == NULL)
        return NULL;
    *self = (Sensitivity){total / columns, columns, .moved = calloc(total, sizeof(double))};
    bool has_rows = columns >= FEWEST_POOLED, has_columns = self->rows >= FEWEST_POOLED;
    self->by_row = has_rows ? calloc(self->rows, sizeof(Movement)) : NULL;
    self->by_column = has_columns ? calloc(columns, sizeof(Movement)) : NULL;
    if (self->moved != NULL && has_rows == (self->by_row != NULL) &&
        has_columns == (self->by_column != NULL))
        return self;
    sensitivity_free(self);
    return NULL;
}

void
sensitivity_free(Sensitivity *self)
{
    if (self == NULL)
        return;
    free(self->moved);
    free(self->by_row);
    free(self->by_column);
    free(self);
}

static void
movement_add(Movement *sum, Movement more)
{
    sum->all += more.all;
    sum->cancelling += more.cancelling;
    sum->exponents += more.exponents;
    sum->count += more.count;
}

int
sensitivity_add(Sensitivity *self, const Values *reference, const Values *nudged,
                const TspVerifyRule *rule)
{
    PieceReader reader = reader_new(reference, nudged);
    uint64_t row = 0, column = 0;
    while (reader_next(&reader)) {
        for (size_t i = 0; i < reader.count; i++) {
            double r = reader.reference[i], distance = fabs(reader.actual[i] - r);
            distance = isfinite(distance) ? distance : 0;
            Movement moved = {distance,
                              distance > CANCELLATION * rule->roundoff * fabs(r) ? distance : 0,
                              distance > 0 ? ilogb(distance) + 0.5 : 0, distance > 0};
            self->moved[reader.first + i] += distance;
            movement_add(&self->whole, moved);
            if (self->by_row != NULL)
                movement_add(&self->by_row[row], moved);
            if (self->by_column != NULL)
                movement_add(&self->by_column[column], moved);
            column = column + 1 < self->columns ? column + 1 : 0;
            row += column == 0;
        }
    }
    /* One input, such as a divisor, may scale all elements. */
    TspVerification found = {0};
    int code = reader_end(&reader) ?: values_verify_errors(reference, nudged, rule, NULL, &found);
    self->gain += isfinite(found.gain) ? fabs(found.gain) : 0;
    self->draws++;
    return code;
}

/*
 * An element may stay still by chance, so it also gets what its neighbours move. Only cancellation
 * carries over to them: a mask of -1e9 must not excuse its row.
 */
static double
pooled(const Sensitivity *self, const Movement *sums, uint64_t which, uint64_t length)
{
    Movement sum = sums != NULL ? sums[which] : self->whole;
    double mean = fmin(sum.all, CANCELLATION * sum.cancelling) /
                  (double)(sums != NULL ? length : self->rows * self->columns);
    return mean > 0 ? fmin(mean, MOST_SKEW * self->draws * exp2(sum.exponents / sum.count)) : 0;
}

static void
list_noise(const Sensitivity *self, uint64_t first, size_t count, double *noise)
{
    uint64_t row = first / self->columns, column = first % self->columns;
    for (size_t i = 0; i < count; i++) {
        noise[i] = (self->moved[first + i] + pooled(self, self->by_row, row, self->columns) +
                    pooled(self, self->by_column, column, self->rows)) /
                   self->draws;
        column = column + 1 < self->columns ? column + 1 : 0;
        row += column == 0;
    }
    memset(noise + count, 0, PAD * sizeof *noise);
}

typedef struct {
    const TspVerifyRule *rule;
    const TspDtypeInfo *type;
    ScoreRule plain;
    ScoreSums sums;
    TspVerification *result;
    uint64_t parts;
} ErrorScan;

static void
note_outside(ErrorScan *scan, uint64_t place, double score, double allowed)
{
    TspVerification *result = scan->result;
    if (result->outside++ == 0 || score > result->score) {
        result->position = (int64_t)(place / scan->parts);
        result->score = score;
        result->allowed = allowed;
    }
}

/* Leaves only numbers that the type can hold, since an overflow is right where it must happen. */
static void
settle_extremes(ErrorScan *scan, uint64_t first, double *reference, double *actual, size_t count)
{
    double most = scan->type->max;
    for (size_t i = 0; i < count; i++) {
        double r = reference[i], y = actual[i];
        if (fabs(r) <= most && fabs(y) <= most)
            continue;
        bool agrees = r == y || (isnan(y) && !(fabs(r) <= most)) || (isnan(r) && isinf(y));
        if (!agrees && !scan->rule->skips_nonfinite && !isnan(r) && !isnan(y)) {
            reference[i] = fmax(-most, fmin(r, most));
            actual[i] = fmax(-most, fmin(y, most));
            continue;
        }
        if (!agrees && !scan->rule->skips_nonfinite)
            note_outside(scan, first + i, INFINITY, 0);
        reference[i] = actual[i] = 0;
    }
}

/* A mask among zeros says nothing about the size of an ordinary element. */
static bool
is_only_a_mask(const double *reference, size_t count)
{
    double mask = 0;
    bool has_zeros = false;
    for (size_t i = 0; i < count; i++) {
        if (mask != 0 && reference[i] != 0 && reference[i] != mask)
            return false;
        mask = reference[i] != 0 ? reference[i] : mask;
        has_zeros |= reference[i] == 0;
    }
    return has_zeros && fabs(mask) > 1;
}

/* Takes the last rounding to 8 bits out, which would excuse even a lost element 8 times over. */
static void
undo_coarse_rounding(const TspDtypeInfo *type, const double *reference, double *actual,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double size = fmax(fabs(reference[i]), type->min_normal);
        if (isfinite(size) && fabs(actual[i] - reference[i]) < ldexp(type->epsilon, ilogb(size)))
            actual[i] = reference[i];
    }
}

static void
score_block(ErrorScan *scan, uint64_t first, double *reference, double *actual, const double *noise,
            size_t count)
{
    const Kernels *kernels = kernels_current();
    size_t padded = (count + PAD - 1) / PAD * PAD;
    ScoreRule rule = scan->plain;
    ScoreSums sums;
    if (scan->type->size == 1) {
        undo_coarse_rounding(scan->type, reference, actual, count);
        rule.floor /= ELEMENT_LIMIT;
    }
    kernels->sum_scores(reference, actual, noise, padded, &rule, &sums);
    if (!(sums.largest <= PLAIN_ROUNDING && isfinite(sums.ee))) {
        settle_extremes(scan, first, reference, actual, count);
        rule.floor +=
            rule.roundoff *
            (is_only_a_mask(reference, count) ? 1 : kernels->typical_magnitude(reference, padded));
        kernels->sum_scores(reference, actual, noise, padded, &rule, &sums);
    }
    for (size_t i = 0; sums.largest > ELEMENT_LIMIT && i < count; i++) {
        double scale = rule.roundoff * fabs(reference[i]) + rule.floor + (noise ? noise[i] : 0);
        double score = fabs(actual[i] - reference[i]) / scale;
        if (score > ELEMENT_LIMIT)
            note_outside(scan, first + i, score, ELEMENT_LIMIT * scale);
    }
    ScoreSums *all = &scan->sums;
    *all = (ScoreSums){fmax(all->largest, sums.largest),
                       all->zz + sums.zz,
                       all->zq + sums.zq,
                       all->qq + sums.qq,
                       all->ee + sums.ee,
                       all->rr + sums.rr,
                       all->fitted + sums.fitted};
}

static void
conclude(const ErrorScan *scan, const Sensitivity *sensitivity)
{
    const ScoreSums *sums = &scan->sums;
    TspVerification *result = scan->result;
    result->score = fmax(result->score, sums->largest);
    result->relative_l2 = sums->ee == 0 ? 0 : sqrt(sums->ee / sums->rr);
    result->failed = result->outside > 0 ? TSP_TEST_ELEMENT : 0;
    if (!(sums->qq > 0))
        return;
    result->gain = sums->zq / sums->qq;
    result->residual = sqrt(fmax(sums->zz - result->gain * sums->zq, 0) / (double)sums->fitted);
    double error = fmax(result->residual, LEAST_RESIDUAL) / sqrt(sums->qq);
    double nudged = sensitivity != NULL ? sensitivity->gain / sensitivity->draws : 0;
    if (fabs(result->gain) > GAIN_LIMIT * scan->rule->roundoff + STANDARD_ERRORS * (error + nudged))
        result->failed |= TSP_TEST_GAIN;
}

/* Devices may flush subnormals to zero, but those of the narrow types are a part of their range. */
static double
least_step(const TspDtypeInfo *type)
{
    return type->min_normal > FLT_MIN ? type->min_subnormal : type->min_normal;
}

int
values_verify_errors(const Values *reference, const Values *actual, const TspVerifyRule *rule,
                     const Sensitivity *sensitivity, TspVerification *verification)
{
    const TspDtypeInfo *type = dtype_info(actual->view.dtype);
    PieceReader reader = reader_new(reference, actual);
    *verification = (TspVerification){.position = -1};
    ErrorScan scan = {rule,
                      type,
                      {rule->roundoff, least_step(type), type->min_normal},
                      .result = verification,
                      reader.parts};
    double noise[BLOCK + PAD];
    while (reader_next(&reader)) {
        for (size_t start = 0; start < reader.count; start += BLOCK) {
            size_t count = reader.count - start < BLOCK ? reader.count - start : BLOCK;
            if (sensitivity != NULL)
                list_noise(sensitivity, reader.first + start, count, noise);
            score_block(&scan, reader.first + start, reader.reference + start,
                        reader.actual + start, sensitivity != NULL ? noise : NULL, count);
        }
    }
    conclude(&scan, sensitivity);
    return reader_end(&reader);
}

static bool
must_change(const TspDtypeInfo *type, double before, double reference)
{
    double distance = fabs(reference - before), size = fmax(fabs(before), fabs(reference));
    return distance >= least_step(type) && size <= type->max &&
           distance > LEAST_CHANGE * ldexp(type->epsilon, ilogb(size));
}

int
values_verify_change(const Values *reference, const Values *actual, const Values *before,
                     TspVerification *verification)
{
    PieceReader reader = reader_new(before, actual);
    bool is_same = true;
    while (is_same && reader_next(&reader))
        is_same = memcmp(reader.reference, reader.actual, reader.count * sizeof(double)) == 0;
    if (reader_end(&reader) != 0 || !is_same)
        return reader.code;

    const TspDtypeInfo *type = dtype_info(actual->view.dtype);
    uint64_t changes = 0, first = 0;
    for (reader = reader_new(reference, actual); reader_next(&reader);) {
        if (memcmp(reader.reference, reader.actual, reader.count * sizeof(double)) == 0)
            continue;
        for (size_t i = 0; i < reader.count; i++) {
            if (must_change(type, reader.actual[i], reader.reference[i]) && changes++ == 0)
                first = reader.first + i;
        }
    }
    if (changes >= FEWEST_CHANGES || verification->failed != 0) {
        verification->failed |= TSP_TEST_UNCHANGED;
        verification->outside = changes > 0 ? changes : verification->outside;
        verification->position =
            changes > 0 ? (int64_t)(first / reader.parts) : verification->position;
    }
    return reader_end(&reader);
}
