#include "samples.h"

#include "lib/numerics/kernels/kernels.h"

#include <math.h>

double
random_normal(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * G_PI * g_rand_double(random));
}

Sample *
sample_new(TspDtype dtype, int ndim, const int64_t *shape)
{
    Sample *sample = g_new(Sample, 1);
    *sample = (Sample){.dtype = dtype, .ndim = ndim, .count = 1, .size = dtype_info(dtype)->size};
    for (int dim = 0; dim < ndim; dim++) {
        sample->shape[dim] = shape[dim];
        sample->count *= shape[dim];
    }
    sample->bytes = g_malloc0(MAX(sample->count, 1) * sample->size);
    return sample;
}

void
sample_free(Sample *sample)
{
    g_free(sample->bytes);
    g_free(sample);
}

void
sample_set(Sample *sample, size_t position, double value)
{
    dtype_encode(sample->dtype, value, sample->bytes + position * sample->size);
}

Sample *
sample_of(TspDtype dtype, size_t count, const double *values)
{
    Sample *sample = sample_new(dtype, 1, (int64_t[]){(int64_t)count});
    for (size_t i = 0; i < count; i++)
        sample_set(sample, i, values[i]);
    return sample;
}

Values
sample_values(const Sample *sample)
{
    return (Values){.view = {sample->bytes, sample->dtype, sample->ndim, sample->shape, NULL, 0}};
}

static double
fill_value(GRand *random, const TspDtypeInfo *info, SampleFill fill, size_t i)
{
    static const double nonfinite[] = {NAN, INFINITY, -INFINITY};
    double x = random_normal(random) * (info->epsilon > 0 ? 1 : 20);
    switch (fill) {
    case FILL_FAR_MEAN:
        return info->max > 1e6 ? x + (info->epsilon > 0 ? 1e4 : 2e5) : x + info->max / 2;
    case FILL_HUGE:
        return info->max * g_rand_double_range(random, -0.5, 1);
    case FILL_TINY:
        return x * info->min_normal;
    case FILL_SPARSE:
        return x > 1 ? x : copysign(0, x);
    case FILL_TWO_VALUES:
        return i % 3 == 0 ? -1.1111111 : 1.1111111;
    case FILL_OUTLIER_FIRST:
        return i == 0 ? MIN(info->max, 1e9) : x;
    case FILL_CONSTANT:
        return 3.1;
    case FILL_SOME_NONFINITE:
        return g_rand_int_range(random, 0, 1500) == 0 ? nonfinite[i % 3] : x;
    default:
        return x;
    }
}

void
sample_fill(Sample *sample, GRand *random, SampleFill fill)
{
    const TspDtypeInfo *info = dtype_info(sample->dtype);
    if (fill == FILL_ANY_BITS) {
        for (size_t i = 0; i < sample->count * sample->size; i++)
            sample->bytes[i] = (char)g_rand_int(random);
        return;
    }
    size_t parts = info->type_class == TSP_CLASS_COMPLEX ? 2 : 1;
    TspDtype part = parts == 1 ? info->dtype : info->dtype == TSP_C64 ? TSP_F32 : TSP_F64;
    for (size_t i = 0; i < sample->count * parts; i++)
        dtype_encode(part, fill_value(random, info, fill, i),
                     sample->bytes + i * sample->size / parts);
}

Sample *
sample_random(GRand *random, TspDtype dtype, SampleFill fill, int count)
{
    int64_t shape[4];
    int ndim = g_rand_int_range(random, 1, 5);
    for (int dim = 0; dim < ndim - 1; dim++) {
        shape[dim] = g_rand_int_range(random, 1, (int)sqrt(count) + 1);
        count /= (int)shape[dim];
    }
    shape[ndim - 1] = count;
    Sample *sample = sample_new(dtype, ndim, shape);
    sample_fill(sample, random, fill);
    return sample;
}

static int
read_stored(void *context, uint64_t offset, size_t length, void *buffer)
{
    StoredSample *stored = context;
    g_assert_true(offset <= stored->length && length <= stored->length - offset);
    memcpy(buffer, stored->bytes + offset, length);
    return 0;
}

StoredSample *
stored_new(const Sample *sample, const int64_t *strides, unsigned flags)
{
    StoredSample *stored = g_new0(StoredSample, 1);
    int64_t size = (int64_t)sample->size, origin = flags & STORE_UNALIGNED ? 1 : 0, above = size;
    for (int dim = 0; dim < sample->ndim; dim++) {
        int64_t span = (sample->shape[dim] - 1) * strides[dim] * size;
        stored->strides[dim] = strides[dim];
        origin += MAX(-span, 0);
        above += MAX(span, 0);
    }
    stored->length = origin + above;
    stored->bytes = memset(g_malloc(stored->length), 0xff, stored->length);

    TspView view = sample_values(sample).view;
    int64_t part = dtype_info(view.dtype)->type_class == TSP_CLASS_COMPLEX ? size / 2 : size;
    int64_t flip = flags & STORE_SWAPPED ? part - 1 : 0;
    for (int64_t position = 0; position < (int64_t)sample->count; position++) {
        int64_t index[4] = {0}, at = origin;
        tsp_view_index(&view, position, index);
        for (int dim = 0; dim < sample->ndim; dim++)
            at += index[dim] * strides[dim] * size;
        for (int64_t byte = 0; byte < size; byte++)
            stored->bytes[at + (byte ^ flip)] = sample->bytes[position * size + byte];
    }

    view.data = flags & STORE_BEHIND_READ ? NULL : stored->bytes + origin;
    view.strides = stored->strides;
    view.flags = flags & STORE_SWAPPED ? TSP_VIEW_SWAPPED : 0;
    stored->values = (Values){view, read_stored, stored, origin, false};
    return stored;
}

StoredSample *
stored_random(const Sample *sample, GRand *random)
{
    int order[4] = {3, 2, 1, 0};
    for (int swaps = g_rand_int_range(random, 0, 4); swaps > 0; swaps--) {
        int other = g_rand_int_range(random, 0, 4), dim = order[swaps];
        order[swaps] = order[other];
        order[other] = dim;
    }
    int64_t strides[4] = {0}, stride = g_rand_int_range(random, 0, 4) == 0 ? 2 : 1;
    for (int i = 0; i < 4; i++) {
        int dim = order[i];
        if (dim >= sample->ndim)
            continue;
        strides[dim] = g_rand_int_range(random, 0, 4) == 0 ? -stride : stride;
        stride *= sample->shape[dim];
        /* Some gaps are too wide to be read across. */
        if (g_rand_int_range(random, 0, 4) == 0)
            stride += stride * 200 > (int64_t)sample->count ? 5000 : 3;
    }
    StoredSample *stored = stored_new(sample, strides, g_rand_int_range(random, 0, STORE_FLAGS));
    stored->values.sequential = g_rand_int_range(random, 0, 4) == 0;
    return stored;
}

void
stored_free(StoredSample *stored)
{
    g_free(stored->bytes);
    g_free(stored);
}

typedef struct {
    const Kernels *kernels;
    void (*test)(void);
} PathTest;

static void
run_on_path(const void *data)
{
    const PathTest *path_test = data;
    kernels_force(path_test->kernels);
    path_test->test();
    kernels_force(NULL);
}

void
add_on_every_path(const char *name, void (*test)(void))
{
    for (const Kernels *const *path = kernels_available(); *path != NULL; path++) {
        g_autofree char *full_name = g_strdup_printf("%s/%s", name, (*path)->name);
        g_test_add_data_func_full(full_name, g_memdup2(&(PathTest){*path, test}, sizeof(PathTest)),
                                  run_on_path, g_free);
    }
}
