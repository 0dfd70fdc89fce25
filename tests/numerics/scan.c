/* Threads, progress, failures, huge tensors and the caller's floating-point mode. */
#include "samples.h"

#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

/* The linker sends the library's calls here, so that they can be counted or refused. */
static int threads_started, threads_allowed = G_MAXINT;
static int allocations_allowed = G_MAXINT;

#define WRAP(type, name, refused, refusal, parameters, arguments)                                  \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return (refused) ? (refusal) : __real_##name arguments;                                    \
    }
#define OUT_OF_MEMORY (g_atomic_int_add(&allocations_allowed, -1) == 0)

/* clang-format off */
WRAP(int, pthread_create, threads_started++ >= threads_allowed, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *), void *data),
     (thread, options, run, data))
WRAP(void *, malloc, OUT_OF_MEMORY, NULL, (size_t size), (size))
WRAP(void *, calloc, OUT_OF_MEMORY, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, aligned_alloc, OUT_OF_MEMORY, NULL, (size_t alignment, size_t size), (alignment, size))
/* clang-format on */

typedef struct {
    TspSummary summary;
    TspSketch sketch;
    TspHistogram histogram;
    TspComparison comparison;
} ScanResults;

static int
measure(const Values *values, const Values *other, const ScanSettings *settings,
        ScanResults *results)
{
    memset(results, 0, sizeof *results);
    int error = values_summarize(values, settings, &results->summary, &results->sketch,
                                 &results->histogram);
    results->summary.sketch = NULL;
    results->summary.histogram = NULL;
    return error != 0 ? error
                      : values_compare(values, other, &(TspTolerance){0.1, 0}, settings,
                                       &results->comparison);
}

static Sample *
random_matrix(int64_t rows, int64_t columns, SampleFill fill, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Sample *sample = sample_new(TSP_F32, 2, (int64_t[]){rows, columns});
    sample_fill(sample, random, fill);
    return sample;
}

static void
test_jobs_change_no_bit(void)
{
    g_autoptr(Sample) sample = random_matrix(1801, 1803, FILL_NORMAL, 8);
    sample_set(sample, 3000000, NAN);
    g_autoptr(StoredSample) stored = stored_new(sample, (int64_t[]){1, 1801}, STORE_BEHIND_READ);
    Values values[] = {sample_values(sample), stored->values};
    values[0].view.strides = (int64_t[]){1803, -1};
    values[0].view.data = sample->bytes + 1802 * sizeof(float);
    g_autofree ScanResults *results = g_new(ScanResults, 2);
    for (int first = 0; first < 2; first++) {
        threads_started = 0;
        g_assert_cmpint(
            measure(&values[first], &values[!first], &(ScanSettings){.jobs = 1}, results), ==, 0);
        g_assert_cmpint(threads_started, ==, 0);
        for (int jobs = 2; jobs < 1000; jobs *= 30) {
            g_assert_cmpint(measure(&values[first], &values[!first], &(ScanSettings){.jobs = jobs},
                                    results + 1),
                            ==, 0);
            g_assert_cmpmem(results + 1, sizeof *results, results, sizeof *results);
        }
        g_assert_cmpint(threads_started, >, 0);
    }

    threads_allowed = 0;
    g_assert_cmpint(measure(&values[1], &values[0], &(ScanSettings){.jobs = 4}, results + 1), ==,
                    0);
    g_assert_cmpmem(results + 1, sizeof *results, results, sizeof *results);
    threads_allowed = G_MAXINT;
}

/* Bytes that are 0 but for one, and that may fail from some offset on. */
typedef struct {
    uint64_t marked, broken_from;
    uint8_t mark;
} MarkedStream;

static int
read_stream(void *context, uint64_t offset, size_t length, void *buffer)
{
    const MarkedStream *stream = context;
    memset(buffer, 0, length);
    if (stream->marked - offset < length)
        ((uint8_t *)buffer)[stream->marked - offset] = stream->mark;
    return offset + length > stream->broken_from ? EIO : 0;
}

static Values
stream_values(MarkedStream *stream, const int64_t *count)
{
    return (Values){{NULL, TSP_F8E5M2, 1, count, NULL, 0}, read_stream, stream, 0, false};
}

static void
test_no_threads_for_small_or_sequential(void)
{
    TspSummary summary;
    MarkedStream stream = {0, UINT64_MAX, 0};
    Values small = stream_values(&stream, &(int64_t){1000000});
    Values sequential = stream_values(&stream, &(int64_t){9000000});
    sequential.sequential = true;
    threads_started = 0;
    g_assert_cmpint(values_summarize(&small, &(ScanSettings){.jobs = 8}, &summary, NULL, NULL), ==,
                    0);
    g_assert_cmpint(values_summarize(&sequential, &(ScanSettings){.jobs = 8}, &summary, NULL, NULL),
                    ==, 0);
    g_assert_cmpint(threads_started, ==, 0);
}

typedef struct {
    GThread *caller;
    uint64_t done, calls;
} Progress;

static void
note_progress(void *context, uint64_t done, uint64_t total)
{
    Progress *progress = context;
    g_assert_true(g_thread_self() == progress->caller && done > progress->done && done <= total);
    progress->done = done;
    progress->calls++;
}

static void
test_more_than_2_to_the_32(void)
{
    int64_t count = (INT64_C(1) << 32) + 5000;
    MarkedStream stream = {count - 100, UINT64_MAX, 0xfc};
    Values values = stream_values(&stream, &count);
    Progress progress = {g_thread_self(), 0, 0};
    TspSummary summary;
    g_assert_cmpint(values_summarize(&values, &(ScanSettings){4, note_progress, &progress},
                                     &summary, NULL, NULL),
                    ==, 0);
    g_assert_cmpuint(summary.zero, ==, count - 1);
    g_assert_cmpint(summary.first_neg_inf, ==, count - 100);
    g_assert_cmpuint(progress.done, ==, count);
    g_assert_cmpuint(progress.calls, >, 1);

    double value;
    g_assert_cmpint(values_read(&values, count - 100, 1, TSP_F64, &value), ==, 0);
    g_assert_cmpfloat(value, ==, -INFINITY);

    if (g_test_slow()) {
        Values zeros = stream_values(&(MarkedStream){0, UINT64_MAX, 0}, &count);
        TspComparison c;
        stream.mark = 0x3c;
        g_assert_cmpint(
            values_compare(&zeros, &values, &(TspTolerance){0, 0}, &(ScanSettings){.jobs = 4}, &c),
            ==, 0);
        g_assert_true(c.finite == c.count && c.max_abs.position == count - 100);
    }
}

static void
test_read_errors_come_back(void)
{
    int64_t count = 9000000;
    for (uint64_t broken_from = 0; broken_from < (uint64_t)count; broken_from += count / 2 - 1) {
        Values broken = stream_values(&(MarkedStream){0, broken_from, 0}, &count);
        Values whole = stream_values(&(MarkedStream){0, UINT64_MAX, 0}, &count);
        for (int jobs = 1; jobs < 9; jobs += 7) {
            ScanSettings settings = {.jobs = jobs};
            TspSummary summary;
            TspComparison c;
            g_assert_cmpint(values_summarize(&broken, &settings, &summary, NULL, NULL), ==, EIO);
            g_assert_cmpint(values_compare(&whole, &broken, &(TspTolerance){0, 0}, &settings, &c),
                            ==, EIO);
        }
    }
}

static void
test_each_allocation_may_fail(void)
{
    g_autoptr(Sample) sample = random_matrix(600, 500, FILL_NORMAL, 9);
    g_autoptr(StoredSample) columns = stored_new(sample, (int64_t[]){1, 600}, STORE_BEHIND_READ);
    g_autoptr(StoredSample) rows = stored_new(sample, (int64_t[]){500, 1}, STORE_SWAPPED);
    g_autofree ScanResults *results = g_new(ScanResults, 1);
    int failures = 0;
    for (bool refused = true; refused; failures += refused) {
        allocations_allowed = failures;
        int error = measure(&columns->values, &rows->values, NULL, results);
        refused = allocations_allowed < 0;
        allocations_allowed = G_MAXINT;
        g_assert_cmpint(error, ==, refused ? ENOMEM : 0);
    }
    g_assert_cmpint(failures, >, 5);
    g_assert_cmpuint(results->comparison.outside, ==, 0);
}

/* Flushes subnormals, rounds upwards, and where it can, traps on every exception. */
static void
enter_hostile_mode(void)
{
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
#if defined(__x86_64__)
    _mm_setcsr((_mm_getcsr() | 0x8040) & ~0x1fbfu);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(0x1400000)));
#endif
}

/* Not fegetenv(), which also tells where the last instruction was. */
static uint64_t
mode_and_flags(void)
{
    uint64_t control = 0;
#if defined(__x86_64__)
    control = _mm_getcsr();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
#endif
    return control << 32 | (unsigned)fegetround() | (unsigned)fetestexcept(FE_ALL_EXCEPT);
}

static void
test_the_callers_mode_is_ignored_and_kept(void)
{
    g_autoptr(Sample) tiny = random_matrix(1500, 1500, FILL_TINY, 10);
    g_autoptr(Sample) other = sample_new(TSP_F32, 2, tiny->shape);
    sample_set(tiny, 0, 0x1p-149);
    sample_set(tiny, 1, NAN);
    Values values[] = {sample_values(tiny), sample_values(other)};
    g_autofree ScanResults *results = g_new(ScanResults, 2);
    g_assert_cmpint(measure(&values[0], &values[1], NULL, results), ==, 0);
    g_assert_cmpuint(results->summary.subnormal, >, tiny->count / 2);

    fenv_t normal;
    double read, decoded;
    float encoded;
    fegetenv(&normal);
    enter_hostile_mode();
    uint64_t before = mode_and_flags();
    int error = measure(&values[0], &values[1], &(ScanSettings){.jobs = 2}, results + 1) |
                values_read(&values[0], 0, 1, TSP_F64, &read);
    decoded = dtype_decode(TSP_F32, tiny->bytes);
    dtype_encode(TSP_F32, 0x1.1p-149, &encoded);
    uint64_t after = mode_and_flags();
    fesetenv(&normal);

    g_assert_cmpint(error, ==, 0);
    g_assert_cmpmem(results + 1, sizeof *results, results, sizeof *results);
    g_assert_true(read == 0x1p-149 && decoded == 0x1p-149 && encoded == 0x1p-149f);
    g_assert_cmphex(after, ==, before);
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scan/jobs-change-no-bit", test_jobs_change_no_bit);
    g_test_add_func("/scan/no-needless-threads", test_no_threads_for_small_or_sequential);
    g_test_add_func("/scan/more-than-2-to-the-32", test_more_than_2_to_the_32);
    g_test_add_func("/scan/read-errors", test_read_errors_come_back);
    g_test_add_func("/scan/allocation-failures", test_each_allocation_may_fail);
    add_on_every_path("/scan/callers-mode", test_the_callers_mode_is_ignored_and_kept);
    return g_test_run();
}
