/* Ranges of elements from any layout, and what it costs to get them from behind `read`. */
#include "oracle.h"

#include <errno.h>
#include <math.h>

static void
assert_same_value(double found, double expected)
{
    g_assert_true(isnan(expected) ? isnan(found)
                                  : found == expected && !signbit(found) == !signbit(expected));
}

static void
check_range(const Sample *sample, const Values *values, size_t first, size_t count)
{
    g_autofree char *own = g_malloc(count * sample->size);
    g_autofree double *reals = g_new(double, count);
    g_autofree double *parts = g_new(double, 2 * count);
    g_assert_cmpint(values_read(values, first, count, sample->dtype, own), ==, 0);
    g_assert_cmpint(values_read(values, first, count, TSP_F64, reals), ==, 0);
    g_assert_cmpint(values_read(values, first, count, TSP_C128, parts), ==, 0);
    const char *expected = sample->bytes + first * sample->size;
    g_assert_cmpmem(own, count * sample->size, expected, count * sample->size);
    for (size_t i = 0; i < count; i++) {
        assert_same_value(reals[i], dtype_decode(sample->dtype, expected + i * sample->size));
        assert_same_value(parts[2 * i], (double)oracle_part(sample, first + i, 0));
        assert_same_value(parts[2 * i + 1], (double)oracle_part(sample, first + i, 1));
    }
}

static void
test_any_range_of_any_layout(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++) {
        for (int round = 0; round < 24; round++) {
            int size = round == 0 ? 60000 : g_rand_int_range(random, 1, 3000);
            g_autoptr(Sample) sample = sample_random(random, dtype, FILL_ANY_BITS, size);
            g_autoptr(StoredSample) stored = stored_random(sample, random);
            int first = g_rand_int_range(random, 0, (int)sample->count);
            check_range(sample, &stored->values, first,
                        g_rand_int_range(random, 0, (int)sample->count - first) + 1);
        }
    }
}

typedef struct {
    const Sample *sample;
    TspDtype dtype;
    uint64_t next;
} Visited;

static void
check_piece(void *context, uint64_t first, size_t count, const void *elements)
{
    Visited *visited = context;
    const Sample *sample = visited->sample;
    g_assert_cmpuint(first, ==, visited->next);
    g_assert_cmpuint(count, <=, TSP_PIECE_ELEMENTS);
    size_t size = dtype_info(visited->dtype)->size;
    for (size_t i = 0; i < count; i++, visited->next++)
        assert_same_value(dtype_decode(visited->dtype, (const char *)elements + i * size),
                          dtype_decode(sample->dtype, sample->bytes + (first + i) * sample->size));
}

static void
test_pieces_come_once_and_in_order(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++) {
        for (unsigned flags = 0; flags <= STORE_FLAGS; flags++) {
            int size = flags == STORE_BEHIND_READ ? 300000 : flags % 2 == 0 ? 40000 : 100;
            g_autoptr(Sample) sample = sample_new(dtype, 2, (int64_t[]){size / 10, 10});
            sample_fill(sample, random, FILL_ANY_BITS);
            const int64_t row_major[] = {10, 1};
            g_autoptr(StoredSample) stored = flags < STORE_FLAGS
                                                 ? stored_new(sample, row_major, flags)
                                                 : stored_random(sample, random);
            Visited visited = {sample, sample->size <= 2 || dtype == TSP_F32 ? TSP_F32 : TSP_F64};
            TspSummary shared = {0}, alone;
            g_assert_cmpint(
                values_visit(&stored->values, visited.dtype, check_piece, &visited, &shared), ==,
                0);
            g_assert_cmpuint(visited.next, ==, sample->count);
            if ((flags & STORE_BEHIND_READ) == 0)
                continue;
            g_assert_cmpint(values_summarize(&stored->values, NULL, &alone, NULL, NULL), ==, 0);
            g_assert_cmpuint(shared.positive, ==, alone.positive);
            assert_same_value(shared.mean, alone.mean);
        }
    }
}

static void
test_every_16_bit_pattern(void)
{
    for (TspDtype dtype = TSP_BOOL; dtype <= TSP_C128; dtype++) {
        if (dtype_info(dtype)->size > 2)
            continue;
        g_autoptr(Sample) sample =
            sample_new(dtype, 1, (int64_t[]){dtype_info(dtype)->size == 1 ? 512 : 65536});
        for (size_t i = 0; i < sample->count * sample->size / 2; i++)
            memcpy(sample->bytes + 2 * i, &(uint16_t){i}, 2);
        Values values = sample_values(sample);
        check_range(sample, &values, 0, sample->count);
    }
}

static void
test_repeated_and_overlapping_elements(void)
{
    g_autoptr(Sample) sample = sample_new(TSP_I32, 4, (int64_t[]){3, 40, 5, 50});
    for (size_t i = 0; i < sample->count; i++) {
        size_t sum_of_indices = i / 250 % 40 + i % 50;
        sample_set(sample, i, (double)sum_of_indices);
    }
    for (unsigned flags = 0; flags < STORE_FLAGS; flags++) {
        g_autoptr(StoredSample) stored = stored_new(sample, (int64_t[]){0, 1, 0, 1}, flags);
        check_range(sample, &stored->values, 7, sample->count - 9);
    }
}

static void
test_bad_requests(void)
{
    g_autoptr(Sample) sample = SAMPLE(TSP_F32, 1, 2);
    Values values = sample_values(sample);
    double out[2];
    g_assert_cmpint(values_read(&values, 2, 0, TSP_F64, out), ==, 0);
    g_assert_cmpint(values_read(&values, 1, 2, TSP_F64, out), ==, EINVAL);
    g_assert_cmpint(values_read(&values, UINT64_MAX, 2, TSP_F64, out), ==, EINVAL);
    g_assert_cmpint(values_read(&values, 0, 1, TSP_I8, out), ==, EINVAL);
}

typedef struct {
    uint64_t reads, bytes_read, longest_read, last_offset, steps_back;
} ReadCounts;

/* A file of zeros that takes no memory. */
static int
read_zeros(void *context, uint64_t offset, size_t length, void *buffer)
{
    ReadCounts *counts = context;
    counts->reads++;
    counts->bytes_read += length;
    counts->longest_read = MAX(counts->longest_read, length);
    counts->steps_back += offset < counts->last_offset;
    counts->last_offset = offset;
    memset(buffer, 0, length);
    return 0;
}

static void
assert_read_economically(const ReadCounts *counts, uint64_t elements, uint64_t elements_a_read)
{
    g_assert_cmpuint(counts->reads, <=, elements / elements_a_read);
    g_assert_cmpuint(counts->bytes_read, <=, 2 * elements * sizeof(float));
    g_assert_cmpuint(counts->longest_read, <=, 256 << 10);
}

static void
test_fortran_order_file(void)
{
    /* Larger than what is held at a time. */
    static const int64_t shapes[][2] = {{3000, 4000}, {6, 2000000}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        ReadCounts counts[4] = {0};
        Values values[4];
        int64_t strides[] = {1, shapes[i][0]};
        for (int use = 0; use < 4; use++)
            values[use] = (Values){{NULL, TSP_F32, 2, shapes[i], use < 3 ? strides : NULL, 0},
                                   read_zeros,
                                   &counts[use],
                                   128,
                                   use == 0};
        TspSummary summary;
        TspSketch sketch;
        TspComparison comparison;

        g_assert_cmpint(
            values_summarize(&values[0], &(ScanSettings){.jobs = 8}, &summary, NULL, NULL), ==, 0);
        assert_read_economically(&counts[0], summary.zero, 50000);
        g_assert_cmpuint(counts[0].steps_back, ==, 0);

        g_assert_cmpint(values_summarize(&values[1], NULL, &summary, &sketch, NULL), ==, 0);
        g_assert_cmpuint(counts[1].reads, <=, summary.zero / 500);
        g_assert_cmpuint(counts[1].longest_read, <=, 256 << 10);

        g_assert_cmpint(
            values_compare(&values[2], &values[3], &(TspTolerance){0, 0}, NULL, &comparison), ==,
            0);
        assert_read_economically(&counts[2], comparison.finite, 500);
        assert_read_economically(&counts[3], comparison.finite, 500);
    }
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_on_every_path("/read/any-range-of-any-layout", test_any_range_of_any_layout);
    add_on_every_path("/read/every-16-bit-pattern", test_every_16_bit_pattern);
    g_test_add_func("/read/pieces", test_pieces_come_once_and_in_order);
    g_test_add_func("/read/repeated-and-overlapping", test_repeated_and_overlapping_elements);
    g_test_add_func("/read/bad-requests", test_bad_requests);
    g_test_add_func("/read/fortran-order-file", test_fortran_order_file);
    return g_test_run();
}
