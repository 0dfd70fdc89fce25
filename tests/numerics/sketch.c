/* The sketch: bit for bit what the manual defines, and a fair estimate of a distance. */
#include "oracle.h"

#include <math.h>

enum {
    LANES = 64,
    BLOCK_LENGTH = 2048,
    CHUNK_LENGTH = 262144
};

static TspSketch
sketch_of(const Values *values)
{
    TspSummary summary;
    TspSketch sketch;
    g_assert_cmpint(values_summarize(values, &(ScanSettings){.jobs = 2}, &summary, &sketch, NULL),
                    ==, 0);
    g_assert_true(summary.sketch == &sketch && (summary.parts & TSP_SUMMARY_SKETCH));
    g_assert_cmpuint(sketch.version, ==, 1);
    return sketch;
}

static double
defined_sign(uint64_t at)
{
    static const uint64_t pi[] = {0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
                                  0x082efa98ec4e6c89};
    return (pi[at / 64 % 4] >> at % 64 & 1) != at / 256 % 2 ? -1 : 1;
}

static void
add_defined_block(const Sample *sample, size_t start, int part, double *lanes)
{
    uint64_t seed = (start / BLOCK_LENGTH + ((uint64_t)part << 56) + 1) * 0x9e3779b97f4a7c15u;
    for (int round = 0; round < 2; round++)
        seed = (seed ^ seed >> 32) * 0xd6e8feb86659fd93u;
    seed ^= seed >> 32;

    double sums[LANES] = {0};
    uint64_t key = seed;
    for (size_t at = start; at < MIN(start + BLOCK_LENGTH, sample->count); at++) {
        if (at % LANES == 0)
            key = key * 6364136223846793005u + 1442695040888963407u;
        size_t slot = at % LANES ^ 8 * (key >> 55 & 7);
        if (isfinite(oracle_part(sample, at, 0) + oracle_part(sample, at, 1)))
            sums[slot] +=
                defined_sign(8 * (key >> 58) + slot) * (double)oracle_part(sample, at, part);
    }
    for (size_t lane = 0; lane < LANES; lane++)
        lanes[lane] += sums[(lane + seed) % LANES];
}

static void
check_definition(const Sample *sample, GRand *random)
{
    double expected[LANES] = {0};
    for (size_t chunk = 0; chunk < sample->count; chunk += CHUNK_LENGTH) {
        double lanes[LANES] = {0};
        for (size_t at = chunk; at < MIN(chunk + CHUNK_LENGTH, sample->count); at += BLOCK_LENGTH) {
            add_defined_block(sample, at, 0, lanes);
            add_defined_block(sample, at, 1, lanes);
        }
        for (size_t lane = 0; lane < LANES; lane++)
            expected[lane] += lanes[lane];
    }
    g_autoptr(StoredSample) stored = stored_random(sample, random);
    TspSketch found = sketch_of(&stored->values);
    g_assert_cmpmem(found.lanes, sizeof found.lanes, expected, sizeof expected);
}

static void
test_definition(void)
{
    static const SampleFill fills[] = {FILL_NORMAL, FILL_FAR_MEAN, FILL_TINY, FILL_SOME_NONFINITE};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++) {
        for (size_t i = 0; i < G_N_ELEMENTS(fills); i++) {
            g_autoptr(Sample) sample =
                sample_random(random, dtype, fills[i], i == 2 ? 3 * dtype : 7000);
            check_definition(sample, random);
        }
    }
    g_autoptr(Sample) large = sample_random(random, TSP_F32, FILL_NORMAL, 600000);
    check_definition(large, random);
}

typedef enum {
    NOISE,
    OFFSET,
    ONE_ELEMENT,
    ONE_COLUMN,
    ROWS_EXCHANGED,
    SIGN_FLIPPED,
    FAULTS
} Fault;

static double
faulty(const double *x, size_t at, size_t width, Fault fault, GRand *random)
{
    switch (fault) {
    case NOISE:
        return x[at] + 0.01 * random_normal(random);
    case OFFSET:
        return x[at] + 0.01;
    case ONE_ELEMENT:
        return x[at] + (at == width);
    case ONE_COLUMN:
        return x[at] + (at % width == 5);
    case ROWS_EXCHANGED:
        return at < width ? x[at + width] : at < 2 * width ? x[at - width] : x[at];
    default:
        return -x[at];
    }
}

static void
test_estimates_the_distance(void)
{
    static const int64_t shapes[][2] = {{2, 64}, {32, 64}, {50, 100}, {128, 256}, {64, 2048}};
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autoptr(Sample) reference = sample_new(TSP_F64, 2, shapes[i]);
        g_autoptr(Sample) actual = sample_new(TSP_F64, 2, shapes[i]);
        Values values[] = {sample_values(reference), sample_values(actual)};
        const double *x = values[0].view.data;
        sample_fill(reference, random, FILL_NORMAL);
        for (Fault fault = 0; fault < FAULTS; fault++) {
            double squares = 0, estimate = 0;
            for (size_t at = 0; at < actual->count; at++) {
                double value = faulty(x, at, shapes[i][1], fault, random);
                sample_set(actual, at, value);
                squares += pow(value - x[at], 2);
            }
            TspSketch sketches[] = {sketch_of(&values[0]), sketch_of(&values[1])};
            for (size_t lane = 0; lane < LANES; lane++)
                estimate += pow(sketches[0].lanes[lane] - sketches[1].lanes[lane], 2);
            g_assert_cmpfloat(sqrt(estimate / squares), >, 0.6);
            g_assert_cmpfloat(sqrt(estimate / squares), <, 1.5);
        }
    }
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_on_every_path("/sketch/definition", test_definition);
    g_test_add_func("/sketch/distance", test_estimates_the_distance);
    return g_test_run();
}
