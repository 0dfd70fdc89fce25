/* Seeded tensors for the tests, and every awkward way of storing one. */
#pragma once

#include "lib/numerics/numerics.h"

#include <glib.h>

/* Row-major elements in native order. */
typedef struct {
    TspDtype dtype;
    int ndim;
    int64_t shape[4];
    size_t count, size;
    char *bytes;
} Sample;

typedef enum {
    FILL_NORMAL,
    FILL_FAR_MEAN, /* 10,000 times the std */
    FILL_HUGE,
    FILL_TINY,
    FILL_SPARSE,
    FILL_TWO_VALUES, /* Rounding errors in a sum all go one way. */
    FILL_OUTLIER_FIRST,
    FILL_CONSTANT,
    FILL_SOME_NONFINITE,
    FILL_ANY_BITS,
    FILLS
} SampleFill;

Sample *sample_new(TspDtype dtype, int ndim, const int64_t *shape);
Sample *sample_of(TspDtype dtype, size_t count, const double *values);
/* About `count` elements in a random shape. */
Sample *sample_random(GRand *random, TspDtype dtype, SampleFill fill, int count);
void sample_fill(Sample *sample, GRand *random, SampleFill fill);
void sample_set(Sample *sample, size_t position, double value);
Values sample_values(const Sample *sample);
void sample_free(Sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_free)

#define SAMPLE(dtype, ...)                                                                         \
    sample_of(dtype, sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__})

/* A sample's elements, laid out differently. Reads are checked against the bounds. */
typedef struct {
    Values values;
    int64_t strides[4];
    char *bytes;
    size_t length;
} StoredSample;

enum {
    STORE_SWAPPED = 1,
    STORE_UNALIGNED = 2,
    STORE_BEHIND_READ = 4,
    STORE_FLAGS = 8
};

StoredSample *stored_new(const Sample *sample, const int64_t *strides, unsigned flags);
/* Any order of dimensions, with gaps and reversals, and any flags. */
StoredSample *stored_random(const Sample *sample, GRand *random);
void stored_free(StoredSample *stored);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredSample, stored_free)

double random_normal(GRand *random);

/* Adds a test once for each path that this processor can run. */
void add_on_every_path(const char *name, void (*test)(void));
